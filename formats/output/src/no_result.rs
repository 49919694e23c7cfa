//! Why an output gives no measurement.

use crate::Measured;

/// Why an output is no success.
pub(crate) struct NoResult {
    /// In our own words alone.
    pub(crate) cause: String,
    /// A piece of the output, which is shown only if output may be captured.
    pub(crate) quote: Option<String>,
    /// What the tool measured, if all that is wrong is that this fails a threshold of its own.
    pub(crate) measured: Vec<Measured>,
}

impl NoResult {
    const MAX_QUOTE_CHARS: usize = 160;

    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            quote: None,
            measured: Vec::new(),
        }
    }

    /// The start of the output is gone, and with it perhaps the result or a part of it.
    pub(crate) fn rotated(found: &str) -> Self {
        Self::new(format!(
            "the output is incomplete: its start was lost to log rotation, and {found}; \
             print less, print the result last, or raise the kubelet's containerLogMaxSize"
        ))
    }

    pub(crate) fn quoting(mut self, text: &str) -> Self {
        let visible = text.trim().chars().filter(|c| !c.is_control());
        self.quote = Some(visible.take(Self::MAX_QUOTE_CHARS).collect());
        self
    }

    pub(crate) fn message(self, captures: bool) -> String {
        match self.quote.filter(|quote| captures && !quote.is_empty()) {
            Some(quote) => format!("{}, at `{quote}`", self.cause),
            None => self.cause,
        }
    }
}
