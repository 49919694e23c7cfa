//! Errors, and their positions in a file.

use std::fmt;

/// A line and a column, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// From 1.
    pub line: usize,
    pub(crate) column: usize,
}

/// Why a file of manifests cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ManifestError {
    /// Absent if the error concerns the whole file.
    pub position: Option<Position>,
    /// The field path, if there is one, and what is wrong.
    pub cause: String,
}

impl ManifestError {
    /// The message, prefixed with the name of its `file` and with its position, if it has one.
    pub fn in_file(&self, file: &str) -> String {
        match self.position {
            Some(position) => format!("{file}:{position}: {self}"),
            None => format!("{file}: {self}"),
        }
    }
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    /// Where the text that follows `text` begins.
    pub(crate) fn after(text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        Self {
            line: text.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
        }
    }

    /// Converts a position in a part of the file, which begins at `origin`, to one in the file.
    pub(crate) fn within(self, origin: Self) -> Self {
        let indent = if self.line == 1 { origin.column - 1 } else { 0 };
        Self {
            line: self.line + origin.line - 1,
            column: self.column + indent,
        }
    }

    pub(crate) fn error(self, cause: impl fmt::Display) -> ManifestError {
        ManifestError {
            position: Some(self),
            cause: cause.to_string(),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}
