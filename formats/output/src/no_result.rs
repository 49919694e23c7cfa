//! Why an output gives no measurement.

use crate::ParsedMetric;

/// The error of every parser. It becomes the message of a step's `NoResult` failure.
pub(crate) struct NoResult {
    /// Never contains any of the output.
    pub(crate) cause: String,
    /// A piece of the output, which is shown only if output may be captured.
    pub(crate) quote: String,
    /// The metrics, if the only failure is that they cross one of the tool's own thresholds.
    pub(crate) measured: Vec<ParsedMetric>,
}

impl NoResult {
    const MAX_QUOTE_CHARS: usize = 160;

    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            quote: String::new(),
            measured: Vec::new(),
        }
    }

    pub(crate) fn not_found(wanted: &str) -> Self {
        Self::new(format!("looked for {wanted}, and the output has none"))
    }

    /// Log rotation lost the start of the output. `found` says what is wrong with the rest.
    pub(crate) fn rotated(found: &str) -> Self {
        Self::new(format!(
            "the output is incomplete: its start was lost to log rotation, and {found}; \
             print less, print the result last, or raise the kubelet's containerLogMaxSize"
        ))
    }

    pub(crate) fn quoting(mut self, text: &str) -> Self {
        let visible = text.trim().chars().filter(|c| !c.is_control());
        self.quote = visible.take(Self::MAX_QUOTE_CHARS).collect();
        self
    }

    pub(crate) fn message(&self, captures: bool) -> String {
        match captures && !self.quote.is_empty() {
            true => format!("{}, at `{}`", self.cause, self.quote),
            false => self.cause.clone(),
        }
    }
}
