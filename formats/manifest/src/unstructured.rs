//! Reads files of other projects' objects, without any schema.

use std::io::Read;
use std::sync::Arc;

use benchfold_events::FieldError;
use serde_json::Value;

use super::node::Node;
use super::{ManifestError, text, yaml};

/// A YAML or JSON file, whatever it holds.
#[derive(Debug, Default)]
pub struct UnstructuredFile {
    /// The documents that are not empty. A `List` is replaced by its items.
    pub documents: Vec<Document>,
    /// An error for each duplicate key. The last value of such a key is used.
    pub duplicate_keys: Vec<ManifestError>,
}

/// One document of a [`UnstructuredFile`].
#[derive(Debug)]
pub struct Document {
    /// The parsed content.
    pub value: Value,
    source: Arc<Node>,
}

impl UnstructuredFile {
    /// Reads `source` to its end, or until it passes a limit.
    pub fn read(source: impl Read) -> Result<Self, ManifestError> {
        let (mut file, text) = (Self::default(), text::read_text(source)?);
        for node in yaml::documents_with_duplicates(&text, &mut file.duplicate_keys)? {
            file.add(&node);
        }
        Ok(file)
    }

    fn add(&mut self, node: &Arc<Node>) {
        let value = node.value();
        let is_list = (value["kind"].as_str()).is_some_and(|kind| kind.ends_with("List"));
        match node.list_items() {
            Some(items) if is_list => items.iter().for_each(|item| self.add(item)),
            _ if value.is_null() => {}
            _ => self.documents.push(Document {
                value,
                source: node.clone(),
            }),
        }
    }
}

impl Document {
    /// Adds its position in the file to `error`.
    pub fn locate(&self, error: &FieldError) -> ManifestError {
        self.source.locate(error)
    }
}
