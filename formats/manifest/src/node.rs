//! A parsed document, with the position of each value. An alias shares its anchor's node.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::json::children;
use benchfold_events::{FieldError, PathSegment};
use serde_json::Value;

use super::{ManifestError, Position};

#[derive(Debug)]
pub(super) struct Node {
    pub(super) position: Position,
    pub(super) content: Content,
}

#[derive(Debug)]
pub(super) enum Content {
    Text(String),
    /// A number, a boolean or null, and how it was written.
    Typed(Value, String),
    List(Vec<Arc<Node>>),
    Map(Fields),
}

/// Each value with the position of its key.
pub(super) type Fields = BTreeMap<String, (Position, Arc<Node>)>;

impl Node {
    pub(super) fn value(&self) -> Value {
        match &self.content {
            Content::Text(text) => text.as_str().into(),
            Content::Typed(value, _) => value.clone(),
            Content::List(items) => items.iter().map(|item| item.value()).collect(),
            Content::Map(fields) => fields.iter().map(|(key, it)| (key, it.1.value())).collect(),
        }
    }

    pub(super) fn field(&self, name: &str) -> Option<&(Position, Arc<Self>)> {
        match &self.content {
            Content::Map(fields) => fields.get(name),
            _ => None,
        }
    }

    /// The `items` of a Kubernetes list.
    pub(super) fn list_items(&self) -> Option<&[Arc<Self>]> {
        match &self.field("items")?.1.content {
            Content::List(items) => Some(items),
            _ => None,
        }
    }

    /// Positions `error` at the deepest part of its path that exists in the file.
    pub(super) fn locate(&self, error: &FieldError) -> ManifestError {
        let (mut position, mut node) = (self.position, self);
        for segment in &error.path.0 {
            let child = match (segment, &node.content) {
                (PathSegment::Field(name), _) => node.field(name).map(|(key, field)| (*key, field)),
                (PathSegment::Item(index), Content::List(items)) => {
                    items.get(*index).map(|item| (item.position, item))
                }
                _ => None,
            };
            let Some(child) = child else {
                return position.error(error);
            };
            (position, node) = (child.0, child.1);
        }
        position.error(node.with_source_text(error.to_string()))
    }

    /// Adjusts advice to quote a value, so that it shows the text as written and not as parsed.
    fn with_source_text(&self, message: String) -> String {
        match &self.content {
            Content::Typed(_, written) if written.is_empty() => message,
            Content::Typed(_, written) if message.contains(": expected a string") => {
                format!("{message}; put it in quotes: \"{written}\"")
            }
            Content::Typed(value, written) => match message.strip_suffix(&format!("\"{value}\"")) {
                Some(advice) => format!("{advice}\"{written}\""),
                None => message,
            },
            _ => message,
        }
    }
}

pub(super) fn depth(value: &Value) -> usize {
    let below = children(value).map(depth).max().unwrap_or(0);
    below + usize::from(value.is_array() || value.is_object())
}
