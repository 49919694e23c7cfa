//! Errors that all logs share, and the conversion of I/O errors.

use std::io::{self, ErrorKind};
use std::path::Path;

use benchfold_core::{LogError, Position};

pub(crate) type Result<T = (), E = LogError> = std::result::Result<T, E>;

/// Adds the path to an I/O error.
pub(crate) trait IoContext<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| io_error(&error, format!("cannot use {}: {error}", path.display())))
    }
}

pub(crate) fn io_error(error: &io::Error, message: String) -> LogError {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => LogError::Full(message),
        _ => LogError::Unusable(message),
    }
}

pub(crate) fn truncated_error(end: Position, acknowledged: Position) -> LogError {
    LogError::Damaged(format!(
        "{acknowledged} records were stored, and only the first {end} are left"
    ))
}

pub(crate) fn read_only_error() -> LogError {
    LogError::Unusable("the log is open for reading".into())
}

pub(crate) fn damaged_batch(first: Position, cause: &str) -> LogError {
    LogError::Damaged(format!("the batch at record {first}: {cause}"))
}
