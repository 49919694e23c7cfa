//! Reads files of manifests as kubectl does, and keeps each value's position for error messages.

mod error;
mod hints;
mod json_stream;
mod metadata;
mod node;
mod overrides;
mod parameter_literals;
mod pretty;
mod scalar;
mod text;
mod unstructured;
mod yaml;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use benchfold_events::{FieldError, Kind};
use serde_json::Value;

pub use error::{ManifestError, Position};
use node::Node;
pub use overrides::{ParameterOverride, SpecOverrides};
pub use pretty::to_pretty_yaml;
pub use unstructured::{Document, UnstructuredFile};

type Result<T, E = ManifestError> = std::result::Result<T, E>;

/// The manifests in a YAML or JSON file.
#[derive(Debug, Default)]
pub struct ManifestFile {
    /// The objects of Benchfold's kinds, in order, except Runs and what they own.
    pub manifests: Vec<Manifest>,
    /// All other objects, each as `KIND/NAME`.
    pub skipped_objects: Vec<(Position, String)>,
    /// Warnings about the first few values that kubectl would read differently.
    pub warnings: Vec<ManifestError>,
}

/// An object of one of Benchfold's kinds. Everything except its spec has been validated.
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

impl ManifestFile {
    /// Reads `source` to its end, or until it passes a limit.
    pub fn read(source: impl Read) -> Result<Self> {
        let mut file = Self::default();
        for document in yaml::documents(&text::read_text(source)?)? {
            file.add(&document)?;
        }
        file.preserve_parameter_literals()?;
        Ok(file)
    }
}

impl Manifest {
    /// Adds its position in the file to `error`.
    pub fn locate(&self, error: &FieldError) -> ManifestError {
        self.source.locate(error)
    }
}

/// Reads a file that holds one YAML or JSON document. An empty file gives null.
pub fn read_document(source: impl Read) -> Result<Value> {
    match yaml::documents(&text::read_text(source)?)?.as_slice() {
        [] => Ok(Value::Null),
        [only] => Ok(only.value()),
        [_, second, ..] => Err(second
            .position
            .error("expected one document, and found a second")),
    }
}

/// Parses all documents of a YAML or JSON text, whatever they hold.
pub fn parse_documents(text: &str) -> Result<Vec<Value>> {
    Ok(yaml::documents(text)?.iter().map(|it| it.value()).collect())
}

/// YAML that kubectl reads back as `value`.
pub fn to_yaml(value: &Value) -> Result<String, impl std::error::Error + use<>> {
    serde_saphyr::to_string(value)
}

#[cfg(test)]
mod tests;
