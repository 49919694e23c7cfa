//! The error with which an import fails.

use benchfold_manifest::ManifestError;

/// Why the files cannot be imported, with the position of each cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(pub String);

impl ImportError {
    /// Prefixes `error` with the file's name and, if it has one, its line and column.
    pub(crate) fn in_file(file: &str, error: &ManifestError) -> Self {
        Self(error.in_file(file))
    }
}
