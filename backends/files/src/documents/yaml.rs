//! Finds the end of a YAML document.

use serde::de::DeserializeOwned;

use super::{CHATTER, Document, Documents, Piece, Syntax};
use crate::FileError;

pub(super) fn is_separator(line: &[u8]) -> bool {
    let rest = line.strip_prefix(b"---").or(line.strip_prefix(b"..."));
    rest.map(<[u8]>::trim_ascii)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(b"#"))
}

impl Piece {
    pub(super) fn add_yaml(&mut self, line: &[u8]) {
        // An empty line in its place keeps the line numbers right.
        let line = if CHATTER.is_match(line) { b"\n" } else { line };
        self.text.extend_from_slice(line);
        if line.trim_ascii_end() == b"items:" {
            self.items_start = Some(self.text.len());
        } else if line.first().is_some_and(u8::is_ascii_alphabetic) {
            self.items_start = None;
        }
    }
}

impl Documents<'_> {
    pub(super) fn read_yaml(&mut self) -> Result<Option<Document>, FileError> {
        loop {
            let number = self.line;
            let line = self.read_line()?;
            if is_separator(&line) {
                return Ok(Some(self.piece.take(Syntax::Yaml)));
            }
            if line.is_empty() {
                return Ok(self.last_yaml());
            }
            let length = self.piece.text.len();
            let mut items = None;
            if line.starts_with(b"- ") && self.piece.items_start.is_some_and(|at| at < length) {
                self.piece.items_end = Some(length);
                if self.piece.is_long_list() {
                    items = self.piece.split(Syntax::Yaml, b"", number);
                }
            }
            self.piece.add_yaml(&line);
            if items.is_some() {
                return Ok(items);
            }
        }
    }

    fn last_yaml(&mut self) -> Option<Document> {
        let may_be_cut = !self.piece.text.ends_with(b"\n");
        // A first document that does not parse is more likely not a recording at all.
        let follows_others = self.piece.line > 1 || self.piece.items_end.is_some();
        if may_be_cut && follows_others && parse::<serde_json::Value>(&self.piece.text).is_err() {
            self.warn_of_cut(self.line);
            let items = self.piece.split(Syntax::Yaml, b"", self.line);
            self.piece = Piece::default();
            return items;
        }
        Some(Document {
            may_be_cut,
            is_last_yaml: true,
            ..self.piece.take(Syntax::Yaml)
        })
    }
}

/// The error has the line within `text`.
pub(super) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, (u64, String)> {
    let text = std::str::from_utf8(text).map_err(|error| {
        let lines = text[..error.valid_up_to()].split(|byte| *byte == b'\n');
        (
            lines.count() as u64,
            "this is not UTF-8 or UTF-16 text".to_owned(),
        )
    })?;
    serde_saphyr::from_str(text).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        let cause = error.without_snippet().to_string();
        let cause = cause.split(" at line ").next().unwrap_or_default();
        (
            line,
            cause.replace(
                "budget breached",
                "with any aliases expanded, a record passes a limit",
            ),
        )
    })
}
