//! The errors of a log.

use crate::FORMAT;

/// Why a log could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    /// There is no room. Nothing was stored, and the same append may be tried again.
    #[error("no room for the log: {0}")]
    Full(String),
    /// The stored data is corrupt or incomplete.
    #[error("the log is damaged: {0}")]
    Damaged(String),
    /// A later release wrote the log, in this format.
    #[error("the log has format {0}, and this version reads up to format {FORMAT}; upgrade")]
    NewerFormat(u32),
    /// Anything else; the text says what to do.
    #[error("{0}")]
    Unusable(String),
}
