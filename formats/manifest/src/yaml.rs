//! Builds documents from the YAML parser's events, within limits. JSON is read as YAML.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::{FieldPath, PathSegment};
use serde_json::Value;
use serde_saphyr::granit_parser::{
    self, ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag,
};

use super::node::{Content, Fields, Node, depth};
use super::{ManifestError, Position, Result, hints, json_stream, scalar};

const MAX_DEPTH: usize = 64;
const MAX_KEY_BYTES: usize = 1024;
/// For the whole file, with aliases expanded.
const MAX_VALUES: usize = 500_000;
const MAX_TEXT_MIB: usize = 8;

pub(super) fn documents(text: &str) -> Result<Vec<Arc<Node>>> {
    let mut duplicates = Vec::new();
    let unfenced = super::text::strip_markdown_fence(text);
    let documents = documents_with_duplicates(unfenced.as_deref().unwrap_or(text), &mut duplicates);
    duplicates.into_iter().next().map_or(documents, Err)
}

/// Collects duplicate keys in `duplicates`, and uses the last value of each, as Go's readers do.
pub(super) fn documents_with_duplicates(
    text: &str,
    duplicates: &mut Vec<ManifestError>,
) -> Result<Vec<Arc<Node>>> {
    let mut documents = Vec::new();
    let (mut origin, mut total) = (Position::START, Size::default());
    let objects = json_stream::split_objects(text, MAX_VALUES);
    for text in &objects.unwrap_or_else(|| vec![text.to_owned()]) {
        let options = granit_parser::options! { emit_comments: false };
        let mut builder = Builder {
            parser: Parser::new_from_str_with_options(text, options),
            text,
            origin,
            anchors: BTreeMap::new(),
            path: FieldPath::default(),
            total,
            duplicates,
        };
        builder.read_documents(&mut documents)?;
        (origin, total) = (Position::after(text).within(origin), builder.total);
    }
    Ok(documents)
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    text_bytes: usize,
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    /// Where `text` begins in the file.
    origin: Position,
    anchors: BTreeMap<usize, (Arc<Node>, Size)>,
    /// The path of the node being built.
    path: FieldPath,
    total: Size,
    duplicates: &'a mut Vec<ManifestError>,
}

impl<'a> Builder<'a> {
    fn read_documents(&mut self, documents: &mut Vec<Arc<Node>>) -> Result<()> {
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(()),
                (event, position) if event.is_node() => documents.push(self.node(event, position)?),
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Position)> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.position(&span.start))),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Ok((Event::stream_end(), self.origin)),
        }
    }

    fn node(&mut self, event: Event<'a>, position: Position) -> Result<Arc<Node>> {
        let (anchor, before) = (event.anchor_id(), self.total);
        let (values, mut text_bytes) = (1, 0);
        let content = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, position),
            Event::Scalar {
                value, style, tag, ..
            } => {
                text_bytes = value.len();
                scalar_content(value.into_owned(), style, tag.as_deref())
                    .map_err(|cause| self.error(position, cause))?
            }
            _ if self.path.0.len() >= MAX_DEPTH => return Err(too_deep(position)),
            Event::SequenceStart { .. } => Content::List(self.items()?),
            Event::MappingStart { .. } => Content::Map(self.fields()?),
            _ => return Err(self.error(position, "expected a value")),
        };
        self.add_size(Size { values, text_bytes }, position)?;
        let node = Arc::new(Node { position, content });
        if let Some(anchor) = anchor {
            let size = Size {
                values: self.total.values - before.values,
                text_bytes: self.total.text_bytes - before.text_bytes,
            };
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, position: Position) -> Result<Arc<Node>> {
        let Some((node, size)) = self.anchors.get(&anchor).cloned() else {
            return Err(self.error(position, "an alias cannot stand inside its own anchor"));
        };
        self.add_size(size, position)?;
        if self.path.0.len() + depth(&node.value()) > MAX_DEPTH {
            return Err(too_deep(position));
        }
        Ok(node)
    }

    fn items(&mut self) -> Result<Vec<Arc<Node>>> {
        let mut items = Vec::new();
        loop {
            let (event, position) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                return Ok(items);
            }
            self.path.0.push(PathSegment::Item(items.len()));
            items.push(self.node(event, position)?);
            self.path.0.pop();
        }
    }

    fn fields(&mut self) -> Result<Fields> {
        let (mut own, mut merged) = (Fields::new(), Fields::new());
        loop {
            let (event, position) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                merged.append(&mut own);
                return Ok(merged);
            }
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.key(event, position)?;
            self.path.0.push(PathSegment::Field(key.clone()));
            let (event, start) = self.next()?;
            let value = self.node(event, start)?;
            if merges {
                merge(&value, &own, &mut merged).map_err(|cause| self.error(position, cause))?;
            } else if let Some((first, _)) = own.insert(key, (position, value)) {
                let cause = format!("duplicate key; the first is on line {}", first.line);
                self.duplicates.push(self.error(position, cause));
            }
            self.path.0.pop();
        }
    }

    fn key(&mut self, event: Event<'a>, position: Position) -> Result<String> {
        match event {
            Event::MappingStart { .. } => return Err(self.error(position, hints::QUOTE_TEMPLATE)),
            Event::SequenceStart { .. } => return Err(self.error(position, "a key must be text")),
            _ => {}
        }
        let cause = match &self.node(event, position)?.content {
            Content::Text(key) if key.len() > MAX_KEY_BYTES => {
                format!("a key is longer than the limit of {MAX_KEY_BYTES} bytes")
            }
            Content::Text(key) if key.starts_with(hints::is_unusual_space) => {
                hints::UNUSUAL_SPACE.to_owned()
            }
            Content::Text(key) => return Ok(key.clone()),
            Content::Typed(value, written) => match value.to_string() {
                read if read == *written && !value.is_null() => return Ok(read),
                read => format!(
                    "kubectl reads the key `{written}` as {read}; put it in quotes: \"{written}\""
                ),
            },
            _ => "a key must be text".to_owned(),
        };
        Err(self.error(position, cause))
    }

    fn add_size(&mut self, size: Size, position: Position) -> Result<()> {
        self.total.values += size.values;
        self.total.text_bytes += size.text_bytes;
        let limit = if self.total.values > MAX_VALUES {
            format!("{MAX_VALUES} keys and values")
        } else if self.total.text_bytes > MAX_TEXT_MIB << 20 {
            format!("{MAX_TEXT_MIB} MiB of text")
        } else {
            return Ok(());
        };
        let cause = format!("with any aliases expanded, the file passes the limit of {limit}");
        Err(position.error(cause))
    }

    fn position(&self, marker: &Marker) -> Position {
        let (line, column) = (marker.line().max(1), marker.col() + 1);
        Position { line, column }.within(self.origin)
    }

    fn error(&self, position: Position, cause: impl Into<String>) -> ManifestError {
        position.error(self.path.error(cause))
    }

    fn syntax_error(&self, error: &ScanError) -> ManifestError {
        let position = self.position(error.marker());
        if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
            return too_deep(position);
        }
        let hint = hints::for_line(self.text, error.marker().line());
        let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
        position.error(format!("not valid YAML or JSON: {}{hint}", error.info()))
    }
}

fn too_deep(position: Position) -> ManifestError {
    let cause = format!("nested deeper than the limit of {MAX_DEPTH} levels");
    position.error(cause)
}

fn scalar_content(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Result<Content, String> {
    let matches_tag: fn(&Value) -> bool = match tag.map(Tag::original).as_deref() {
        None if matches!(style, ScalarStyle::Plain { .. }) => |_| true,
        None | Some("!" | "!!str" | "!!timestamp") => return Ok(Content::Text(text)),
        Some("!!int") => Value::is_i64,
        Some("!!float") => Value::is_number,
        Some("!!bool") => Value::is_boolean,
        Some("!!null") => Value::is_null,
        Some(tag) => {
            return Err(format!(
                "unknown tag `{tag}`; put it in quotes if it is text"
            ));
        }
    };
    // kubectl takes these for booleans, but people use them as names.
    if tag.is_none() && matches!(text.as_str(), "y" | "Y" | "n" | "N") {
        return Ok(Content::Text(text));
    }
    match (scalar::resolve(&text)?.filter(matches_tag), tag) {
        (Some(value), _) => Ok(Content::Typed(value, text)),
        (None, None) => Ok(Content::Text(text)),
        (None, Some(tag)) => Err(format!("`{text}` is not a {}", tag.original())),
    }
}

/// Adds the maps of a `<<` merge key to `merged`. In a list of maps, the first wins.
fn merge(value: &Arc<Node>, own: &Fields, merged: &mut Fields) -> Result<(), String> {
    let sources = match &value.content {
        Content::List(sources) => &sources[..],
        _ => std::slice::from_ref(value),
    };
    for source in sources.iter().rev() {
        let Content::Map(fields) = &source.content else {
            return Err("expected a map, or a list of maps, to merge".to_owned());
        };
        // YAML lets a map's own key win wherever it stands; kubectl only below the `<<`.
        if let Some(key) = fields.keys().find(|key| own.contains_key(*key)) {
            return Err(format!(
                "kubectl would let this override the `{key}` above it; move `<<` to the top"
            ));
        }
        merged.extend(fields.clone());
    }
    Ok(())
}
