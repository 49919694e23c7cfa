//! Why a query has no value, or a webhook was not delivered.

use std::fmt::Display;
use std::time::Duration;

use benchfold_events::{Answer, Outcome, RefusalReason, Span};

const MAX_MESSAGE_BYTES: usize = 400;

pub(crate) type Result<T, E = ProviderError> = std::result::Result<T, E>;

/// The message may quote the server, so it leaves the crate only through [`Self::into_outcome`].
pub(crate) enum ProviderError {
    /// The query has no value, and a retry would not change that.
    NoData(String),
    /// Somebody has to change the provider, its Secret or its rights.
    Refused(String),
    /// A retry may succeed. The server may have said how long to wait.
    Unavailable(String, Option<Span>),
}

impl ProviderError {
    pub(crate) fn map_message(mut self, change: impl Fn(&str) -> String) -> Self {
        let (Self::NoData(text) | Self::Refused(text) | Self::Unavailable(text, _)) = &mut self;
        *text = change(text);
        self
    }

    /// `redact` removes the credentials from the message, before that is shortened.
    pub(crate) fn into_outcome(self, redact: impl Fn(&str) -> String) -> Outcome {
        match self.map_message(|message| one_line(&redact(message))) {
            Self::NoData(message) => Outcome::Answered(Answer::NoData(message)),
            Self::Refused(message) => Outcome::Refused(RefusalReason::Forbidden, message),
            Self::Unavailable(cause, retry_after) => Outcome::Unknown { cause, retry_after },
        }
    }
}

pub(crate) fn unavailable(message: impl Display) -> ProviderError {
    ProviderError::Unavailable(message.to_string(), None)
}

pub(crate) fn refused(message: impl Display) -> ProviderError {
    ProviderError::Refused(message.to_string())
}

pub(crate) fn unexpected(fault: &str) -> ProviderError {
    refused(format!("the reply {fault}; check `type` and `url`"))
}

pub(crate) fn rejected(message: &str) -> ProviderError {
    no_data(format!("the provider rejects the query: {message}"))
}

/// A number computed from part of the data would look real, so it is not used.
pub(crate) fn partial(cause: impl Display) -> ProviderError {
    no_data(format!("the answer is partial: {cause}"))
}

pub(crate) fn warned(warning: &str) -> ProviderError {
    no_data(format!("the provider warns: {warning}"))
}

pub(crate) fn no_data(message: impl Display) -> ProviderError {
    ProviderError::NoData(message.to_string())
}

pub(crate) async fn with_timeout<T>(
    limit: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let seconds = limit.as_secs_f64();
    let timed_out = |_| unavailable(format!("no answer in {seconds} s"));
    tokio::time::timeout(limit, work).await.map_err(timed_out)?
}

fn one_line(text: &str) -> String {
    let end = text.floor_char_boundary(MAX_MESSAGE_BYTES);
    let more = if end < text.len() { "…" } else { "" };
    text[..end].trim().replace(char::is_control, " ") + more
}
