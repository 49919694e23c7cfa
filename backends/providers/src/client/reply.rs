//! Turns an HTTP response into JSON, or into the error that its status and body describe.

use benchfold_events::Span;
use chrono::{DateTime, Utc};
use http::header;
use serde_json::Value;

use crate::error::{ProviderError, Result, no_data, refused, rejected, unexpected};

pub(crate) const MAX_REPLY_BYTES: usize = 4 << 20;
/// Where the APIs put an error's message, the most specific first.
const ERROR_MESSAGE_POINTERS: [&str; 7] = [
    "/error/root_cause/0/reason",
    "/error/reason",
    "/error/details/errorMessage",
    "/error/message",
    "/error_description",
    "/error",
    "/errors/0",
];

pub(super) struct Reply {
    response: reqwest::Response,
    body: Vec<u8>,
}

impl Reply {
    /// Stops reading once the body is over the limit.
    pub(super) async fn read(mut response: reqwest::Response) -> reqwest::Result<Self> {
        let mut body = Vec::new();
        while body.len() <= MAX_REPLY_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(Self { response, body })
    }

    pub(super) fn json(&self) -> Result<Value> {
        if !self.response.status().is_success() {
            return Err(self.error());
        }
        if self.body.len() > MAX_REPLY_BYTES {
            return Err(no_data(format!(
                "the reply is larger than the limit of {} MiB; aggregate the query to one series",
                MAX_REPLY_BYTES >> 20
            )));
        }
        serde_json::from_slice(&self.body).map_err(|_| unexpected("is not JSON"))
    }

    /// Checks only the status, as for a webhook.
    pub(super) fn check_status(&self) -> Result<()> {
        match self.error() {
            _ if self.response.status().is_success() => Ok(()),
            ProviderError::NoData(_) => Err(refused(self.response.status())),
            error => Err(error),
        }
    }

    fn retry_after(&self) -> Option<Span> {
        let headers = self.response.headers();
        let header = (headers.get(header::RETRY_AFTER)).or(headers.get("x-ratelimit-reset"));
        let text = header?.to_str().ok()?;
        match text.parse::<u32>() {
            Ok(seconds) => Some(Span::seconds(seconds.into())),
            Err(_) => {
                let until = DateTime::parse_from_rfc2822(text).ok()?;
                Some(Span::between(Utc::now(), until.to_utc()))
            }
        }
    }

    fn error(&self) -> ProviderError {
        let json = serde_json::from_slice(&self.body).unwrap_or_default();
        let (status, api_message) = (self.response.status(), error_message(&json));
        let text = String::from_utf8_lossy(&self.body);
        let message = match api_message.unwrap_or(text.trim()) {
            page if page.is_empty() || page.starts_with(['<', '{']) => status.to_string(),
            text => format!("{status}: {text}"),
        };
        match (status.as_u16(), api_message) {
            // Without a message in the API's own format, a proxy or the wrong server has replied.
            (400 | 422, Some(message)) => rejected(message),
            (300..400, _) => refused(format!(
                "{status}: redirects are not followed; give the final address as `url`"
            )),
            (408 | 429 | 499.., _) => ProviderError::Unavailable(message, self.retry_after()),
            _ => refused(message),
        }
    }
}

pub(crate) fn error_message(reply: &Value) -> Option<&str> {
    let mut pointers = ERROR_MESSAGE_POINTERS.iter();
    pointers.find_map(|pointer| reply.pointer(pointer)?.as_str().filter(|it| !it.is_empty()))
}
