//! Files of other projects' objects.

use std::io::Read;
use std::sync::Arc;

use benchfold_events::Problem;
use serde_json::Value;

use super::node::{Content, Node};
use super::{ManifestError, text, yaml};

/// A YAML or JSON file, whatever it holds.
#[derive(Debug, Default)]
pub struct ForeignFile {
    /// Its documents that are not empty. The items of a `List` stand in its place.
    pub documents: Vec<Document>,
    /// The keys that repeat an earlier one, and have replaced it.
    pub duplicate_keys: Vec<ManifestError>,
}

/// One document of a [`ForeignFile`].
#[derive(Debug)]
pub struct Document {
    /// What it holds.
    pub value: Value,
    source: Arc<Node>,
}

impl ForeignFile {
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
        let is_list = value["kind"]
            .as_str()
            .is_some_and(|kind| kind.ends_with("List"));
        match node.field("items").map(|(_, items)| &items.content) {
            Some(Content::List(items)) if is_list => items.iter().for_each(|item| self.add(item)),
            _ if value.is_null() => {}
            _ => self.documents.push(Document {
                value,
                source: node.clone(),
            }),
        }
    }
}

impl Document {
    /// Finds `problem` in the file.
    pub fn locate(&self, problem: &Problem) -> ManifestError {
        self.source.locate(problem)
    }
}
