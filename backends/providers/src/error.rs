//! Why a query has no value.

use benchfold_events::{Answer, Outcome, Refusal, Span};

use crate::Credentials;

const MAX_MESSAGE_BYTES: usize = 400;

/// Its message may quote the server, so it leaves the crate only through [`ProviderError::outcome`].
pub(crate) enum ProviderError {
    /// It never will have one.
    NoData(String),
    /// Somebody has to change the provider, its Secret or its rights.
    Refused(String),
    /// It may pass by itself, perhaps after this long.
    Unavailable(String, Option<Span>),
}

impl ProviderError {
    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::Unavailable(message.into(), None)
    }

    pub(crate) fn unexpected(lack: &str) -> Self {
        Self::Refused(format!("the reply {lack}; check `type` and `url`"))
    }

    pub(crate) fn outcome(self, credentials: &Credentials) -> Outcome {
        let shown = |message: String| one_line(&credentials.redact(&message));
        match self {
            Self::NoData(message) => Outcome::Answered(Answer::NoData(shown(message))),
            Self::Refused(message) => Outcome::Refused(Refusal::Forbidden, shown(message)),
            Self::Unavailable(message, retry_after) => Outcome::Unknown {
                cause: shown(message),
                retry_after,
            },
        }
    }
}

fn one_line(text: &str) -> String {
    let end = text.floor_char_boundary(MAX_MESSAGE_BYTES);
    let more = if end < text.len() { "…" } else { "" };
    text[..end].trim().replace(char::is_control, " ") + more
}
