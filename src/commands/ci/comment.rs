//! Keeps one comment on a pull request up to date, through GitHub's or GitLab's REST API.

use std::time::Duration;

use benchfold_text::safe_line;
use benchfold_tls::Trust;
use reqwest::{Client, Method, StatusCode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

const TIMEOUT: Duration = Duration::from_secs(30);
/// The most that either API allows.
const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Forge {
    GitHub,
    GitLab,
}

/// The comments of one pull request.
pub(super) struct Thread {
    pub(super) forge: Forge,
    pub(super) api: String,
    pub(super) project: String,
    pub(super) number: u64,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    #[serde(alias = "user")]
    author: Option<User>,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    #[serde(default)]
    r#type: String,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

/// A request that did not succeed.
struct Error {
    status: Option<StatusCode>,
    cause: String,
}

impl Thread {
    /// Makes `text` the comment that is known by `key`.
    pub(super) fn keep_comment(&self, key: &str, text: &str) -> Result<(), String> {
        let (variable, advice) = match self.forge {
            Forge::GitHub => (
                "GITHUB_TOKEN",
                "a fork's token cannot comment, and any other needs `pull-requests: write`; the job's summary has the report",
            ),
            Forge::GitLab => ("GITLAB_TOKEN", "the token needs the scope `api`"),
        };
        let token = std::env::var(variable).ok().filter(|it| !it.is_empty());
        let token = token.ok_or(format!("there is no comment, as {variable} is not set"))?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let kept = runtime.map_err(Error::other).and_then(|runtime| {
            let session = Session::new(self, token.trim())?;
            runtime.block_on(session.keep(&format!("<!-- benchfold {key} -->"), text))
        });
        kept.map_err(|Error { status, cause }| match status {
            Some(StatusCode::FORBIDDEN) => format!("there is no comment: {cause}; {advice}"),
            _ => format!("the comment is not up to date: {cause}"),
        })
    }
}

impl Error {
    fn other(error: impl std::error::Error) -> Self {
        // reqwest's own message only says that the request failed.
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
        Self {
            status: None,
            cause: itertools::join(causes, ": "),
        }
    }
}

struct Session<'a> {
    thread: &'a Thread,
    token: &'a str,
    client: Client,
}

impl<'a> Session<'a> {
    fn new(thread: &'a Thread, token: &'a str) -> Result<Self, Error> {
        let client = Client::builder()
            .tls_backend_preconfigured(Trust::System.client_config().map_err(Error::other)?)
            .user_agent(concat!("benchfold/", env!("CARGO_PKG_VERSION")))
            .timeout(TIMEOUT);
        Ok(Self {
            thread,
            token,
            client: client.build().map_err(Error::other)?,
        })
    }

    async fn keep(&self, marker: &str, text: &str) -> Result<(), Error> {
        let Thread {
            project, number, ..
        } = self.thread;
        let (all, one, update) = match self.thread.forge {
            Forge::GitHub => (
                format!("repos/{project}/issues/{number}/comments"),
                format!("repos/{project}/issues/comments"),
                Method::PATCH,
            ),
            Forge::GitLab => {
                let notes = format!("projects/{project}/merge_requests/{number}/notes");
                (notes.clone(), notes, Method::PUT)
            }
        };
        let (method, path) = match self.find(&all, marker).await? {
            Some(id) => (update, format!("{one}/{id}")),
            None => (Method::POST, all),
        };
        let body = format!("{marker}\n{text}");
        (self.send::<IgnoredAny>(method, &path, Some(&body)).await).map(drop)
    }

    /// Anyone can paste the marker, so the author must be the token's user too.
    async fn find(&self, path: &str, marker: &str) -> Result<Option<u64>, Error> {
        let me = match self.send::<User>(Method::GET, "user", None).await {
            Ok(user) => Some(user.id),
            // A workflow's or an app's token is no user's, and comments as a bot.
            Err(it) if it.status == Some(StatusCode::FORBIDDEN) => None,
            Err(error) => return Err(error),
        };
        let is_me = |user: &User| me.map_or(user.r#type == "Bot", |id| id == user.id);
        let is_ours = |it: &&Comment| {
            it.author.as_ref().is_some_and(is_me)
                && it.body.as_ref().is_some_and(|it| it.starts_with(marker))
        };
        for page in 1..=MAX_PAGES {
            let path = format!("{path}?per_page={PAGE_SIZE}&page={page}");
            let comments: Vec<Comment> = self.send(Method::GET, &path, None).await?;
            let ours = comments.iter().find(is_ours).map(|it| it.id);
            if ours.is_some() || comments.len() < PAGE_SIZE {
                return Ok(ours);
            }
        }
        Ok(None)
    }

    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        comment: Option<&str>,
    ) -> Result<T, Error> {
        let url = format!("{}/{path}", self.thread.api);
        let mut request = self.client.request(method, &url).bearer_auth(self.token);
        if self.thread.forge == Forge::GitHub {
            request = request.header("accept", "application/vnd.github+json");
        }
        if let Some(text) = comment {
            request = request.header("content-type", "application/json");
            request = request.body(json!({"body": text}).to_string());
        }
        let reply = request.send().await.map_err(Error::other)?;
        let (status, body) = (reply.status(), reply.bytes().await.map_err(Error::other)?);
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(Error::other);
        }
        let said = serde_json::from_slice(&body).map(|it: Refusal| format!(" ({})", it.message));
        Err(Error {
            status: Some(status),
            cause: safe_line(format!(
                "{url} answered {status}{}",
                said.unwrap_or_default()
            )),
        })
    }
}
