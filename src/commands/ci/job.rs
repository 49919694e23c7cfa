//! The CI job that this process runs in, as its variables describe it.

use std::env;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use benchfold_events::short_commit;
use benchfold_report::escape_markdown;
use benchfold_web::CommitUrl;
use serde::Deserialize;

use super::comment::{Forge, Thread};
use crate::checkout::{self, variable};
use crate::failure::{Failure, Result};

pub(super) struct Job {
    /// Absent on a laptop, and in any other CI system.
    forge: Option<Forge>,
    pub(super) default_branch: String,
    pub(super) pull_request: Option<PullRequest>,
}

#[derive(Default)]
pub(super) struct PullRequest {
    target: String,
    /// A commit of the target, from which the checkout has branched off.
    base: Option<String>,
    /// Its own latest commit. The checkout may be a merge of that.
    head: Option<String>,
    /// A group in a merge queue has none.
    number: Option<u64>,
}

/// The parts that are needed of GitHub's file `GITHUB_EVENT_PATH`.
#[derive(Deserialize)]
struct Event {
    pull_request: Option<EventPullRequest>,
    merge_group: Option<MergeGroup>,
    repository: Option<EventRepository>,
}

#[derive(Deserialize)]
struct EventPullRequest {
    number: u64,
    base: Branch,
    head: Branch,
}

#[derive(Deserialize)]
struct Branch {
    r#ref: String,
    sha: String,
}

#[derive(Deserialize)]
struct MergeGroup {
    base_ref: String,
    base_sha: String,
}

#[derive(Deserialize)]
struct EventRepository {
    default_branch: String,
}

impl Job {
    pub(super) fn from_environment() -> Result<Self> {
        if variable("GITHUB_ACTIONS").is_some() {
            return Self::on_github();
        }
        let pull_request = checkout::target_branch().map(|target| PullRequest {
            target,
            base: variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA CI_MERGE_REQUEST_DIFF_BASE_SHA"),
            head: variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"),
            number: checkout::pull_request(),
        });
        Ok(Self {
            forge: variable("GITLAB_CI").map(|_| Forge::GitLab),
            default_branch: variable("CI_DEFAULT_BRANCH").unwrap_or_else(checkout::default_branch),
            pull_request,
        })
    }

    fn on_github() -> Result<Self> {
        if variable("GITHUB_EVENT_NAME").is_some_and(|it| it == "pull_request_target") {
            return Err(Failure::bad_input(
                "pull_request_target either measures the target branch, or gives a fork's code your \
                 secrets; start the workflow on pull_request",
            ));
        }
        let path = env::var("GITHUB_EVENT_PATH").unwrap_or_default();
        let event = (fs::read(&path).map_err(|it| it.to_string()))
            .and_then(|it| serde_json::from_slice::<Event>(&it).map_err(|it| it.to_string()))
            .map_err(|it| Failure::bad_input(format!("GITHUB_EVENT_PATH `{path}`: {it}")))?;
        let in_queue = event.merge_group.map(|it| PullRequest {
            target: checkout::short(it.base_ref),
            base: Some(it.base_sha),
            ..PullRequest::default()
        });
        let pull_request = event.pull_request.map(|it| {
            // By default the checkout is a merge, whose first parent may be newer than the event says.
            let merge = variable("GITHUB_SHA").filter(|sha| *sha != it.head.sha);
            let is_merge = merge.is_some() && merge == checkout::hash_of("HEAD");
            PullRequest {
                target: it.base.r#ref,
                base: Some(if is_merge {
                    "HEAD^".to_owned()
                } else {
                    it.base.sha
                }),
                head: Some(it.head.sha),
                number: Some(it.number),
            }
        });
        Ok(Self {
            forge: Some(Forge::GitHub),
            default_branch: (event.repository)
                .map_or_else(checkout::default_branch, |it| it.default_branch),
            pull_request: pull_request.or(in_queue),
        })
    }

    pub(super) fn target(&self) -> Option<String> {
        Some(self.pull_request.as_ref()?.target.clone())
    }

    /// A laptop's results must not join those of the runners by accident.
    pub(super) fn default_store(&self) -> &Path {
        Path::new(self.forge.map_or("benchfold.db", |_| "git:origin"))
    }

    /// The revisions of `branch` among whose ancestors the base commit is.
    pub(super) fn bases(&self, branch: &str) -> Vec<String> {
        let own = self.pull_request.as_ref().filter(|it| it.target == branch);
        match own.and_then(|it| it.base.clone()) {
            Some(base) => vec![base],
            None => vec![format!("origin/{branch}"), branch.to_owned()],
        }
    }

    fn project_url(&self) -> Option<String> {
        match self.forge? {
            Forge::GitHub => {
                Some(variable("GITHUB_SERVER_URL")? + "/" + &variable("GITHUB_REPOSITORY")?)
            }
            Forge::GitLab => Some(variable("CI_PROJECT_URL")? + "/-"),
        }
    }

    pub(super) fn commit_url(&self) -> Option<CommitUrl> {
        (self.project_url()? + "/commit/").parse().ok()
    }

    /// Which commit was measured, and by which job, in Markdown.
    pub(super) fn footer(&self) -> Option<String> {
        let head = self.pull_request.as_ref().and_then(|it| it.head.clone());
        let commit = escape_markdown(short_commit(&head.or(checkout::hash_of("HEAD"))?));
        let page = match self.forge? {
            Forge::GitHub => format!("actions/runs/{}", variable("GITHUB_RUN_ID")?),
            Forge::GitLab => format!("jobs/{}", variable("CI_JOB_ID")?),
        };
        let project = self.project_url()?;
        Some(format!(
            "Commit {commit}, measured by [this job]({project}/{page})."
        ))
    }

    pub(super) fn add_to_summary(&self, text: &str) -> Result<(), String> {
        let Some(path) = env::var_os("GITHUB_STEP_SUMMARY") else {
            return Ok(());
        };
        let file = OpenOptions::new().append(true).create(true).open(path);
        (file.and_then(|mut it| writeln!(it, "{text}")))
            .map_err(|error| format!("cannot write the job's summary: {error}"))
    }

    /// The comments of the pull request.
    pub(super) fn thread(&self) -> Option<Thread> {
        let (forge, number) = (self.forge?, self.pull_request.as_ref()?.number?);
        // The project is the target's, also where the job runs in a fork.
        let (api, project) = match forge {
            Forge::GitHub => ("GITHUB_API_URL", "GITHUB_REPOSITORY"),
            Forge::GitLab => ("CI_API_V4_URL", "CI_MERGE_REQUEST_PROJECT_ID"),
        };
        Some(Thread {
            forge,
            api: variable(api)?,
            project: variable(project)?,
            number,
        })
    }
}
