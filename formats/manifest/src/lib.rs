//! Reads files of manifests as kubectl does, and remembers where each value stood.

mod encoding;
mod envelope;
mod foreign;
mod hints;
mod json_stream;
mod node;
mod scalar;
mod setting;
mod spelling;
mod tidy;
mod yaml;

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::sync::Arc;

use benchfold_events::{Kind, Problem};
use serde_json::Value;

pub use foreign::{Document, ForeignFile};
use node::Node;
pub use setting::Setting;
pub use tidy::to_tidy_yaml;

/// What a YAML or JSON file holds.
#[derive(Debug, Default)]
pub struct ManifestFile {
    /// Its objects of our kinds, in order, but for Runs and what they own.
    pub manifests: Vec<Manifest>,
    /// Its other objects, each as `KIND/NAME`.
    pub passed_over: Vec<(Position, String)>,
    /// The first few values that kubectl would read otherwise.
    pub warnings: Vec<ManifestError>,
}

/// An object of one of our kinds, checked but for its spec.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// Its kind.
    pub kind: Kind,
    /// Its name.
    pub name: String,
    /// Its namespace, if it names one.
    pub namespace: Option<String>,
    /// All of its labels.
    pub labels: BTreeMap<String, String>,
    /// Its annotations, without kubectl's copy of the last manifest.
    pub annotations: BTreeMap<String, String>,
    /// Its spec, as a cluster would hold it.
    pub spec: Value,
    source: Arc<Node>,
}

/// A line and a column, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// From 1.
    pub line: usize,
    column: usize,
}

/// Why a file of manifests cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ManifestError {
    /// Absent if the file as a whole is at fault.
    pub position: Option<Position>,
    /// The place in the manifest, if there is one, and what is wrong.
    pub cause: String,
}

impl ManifestFile {
    /// Reads `source` to its end, or until it passes a limit.
    pub fn read(source: impl Read) -> Result<Self, ManifestError> {
        let mut file = Self::default();
        for document in yaml::documents(&encoding::read_text(source)?)? {
            file.add(&document)?;
        }
        file.keep_spellings()?;
        Ok(file)
    }
}

impl Manifest {
    /// Finds `problem` in the file.
    pub fn locate(&self, problem: &Problem) -> ManifestError {
        self.source.locate(problem)
    }
}

impl Position {
    const START: Self = Self { line: 1, column: 1 };

    /// Where the text that follows `text` begins.
    fn after(text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        Self {
            line: text.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
        }
    }

    /// This position in a piece of text, as one in the file where that piece begins at `origin`.
    fn within(self, origin: Self) -> Self {
        let indent = if self.line == 1 { origin.column - 1 } else { 0 };
        Self {
            line: self.line + origin.line - 1,
            column: self.column + indent,
        }
    }

    fn error(self, cause: impl fmt::Display) -> ManifestError {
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

/// The one YAML or JSON document of a file; null if there is none.
pub fn read_document(source: impl Read) -> Result<Value, ManifestError> {
    match yaml::documents(&encoding::read_text(source)?)?.as_slice() {
        [] => Ok(Value::Null),
        [only] => Ok(only.value()),
        [_, second, ..] => Err(second
            .position
            .error("expected one document, and found a second")),
    }
}

/// The documents of a YAML or JSON text, whatever they hold.
pub fn json_values(text: &str) -> Result<Vec<Value>, ManifestError> {
    Ok(yaml::documents(text)?.iter().map(|it| it.value()).collect())
}

/// YAML that kubectl reads back as `value`.
pub fn to_yaml(value: &Value) -> Result<String, impl std::error::Error + use<>> {
    serde_saphyr::to_string(value)
}

#[cfg(test)]
mod tests;
