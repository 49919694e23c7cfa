//! Finds the end of a YAML document.

use regex::bytes::regex;
use serde_json::Value;

use super::{
    APPENDED_HINT, Chunk, Document, DocumentReader, Ending, ParseError, Syntax, TRUNCATED_MID_FILE,
    count_lines, indentation, shell_noise,
};
use crate::Result;

/// Kubernetes' keys begin in lower case, and most lines of prose do not.
fn is_entry(line: &[u8]) -> bool {
    regex!(r#"(?x-u)^( ([a-z][\w./-]* | "\w+" | '\w+') \x20* : | - ) (\s | $)"#).is_match(line)
}

pub(super) fn is_separator(line: &[u8]) -> bool {
    let rest = line.strip_prefix(b"---").or(line.strip_prefix(b"..."));
    rest.map(<[u8]>::trim_ascii)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(b"#"))
}

pub(super) fn starts_document(line: &[u8]) -> bool {
    let flow = regex!(r#"(?x-u)^( \{ \s* ["']? \w* ["']? \s* (:|$) | \[ \s* (\{|$) )"#);
    is_entry(line) || flow.is_match(line)
}

fn key(text: &[u8]) -> &[u8] {
    text.split(|byte| *byte == b':').next().unwrap_or_default()
}

/// The line on which a new record was appended to half a key, as in `tyobject:`. That is valid
/// YAML, and would swallow the new record.
fn find_splice(text: &[u8]) -> Option<u64> {
    let (base_indent, first) = (indentation(text), key(text.trim_ascii_start()));
    let is_splice = |line: &[u8]| {
        let content = line.get(base_indent..).unwrap_or_default();
        content.first().is_some_and(u8::is_ascii_lowercase) && key(content).ends_with(first)
    };
    let mut lines = (1..).zip(text.split(|byte| *byte == b'\n')).skip(1);
    lines.find(|(_, line)| is_splice(line)).map(|it| it.0)
}

impl Chunk {
    pub(super) fn add_yaml(&mut self, line: &[u8], base_indent: usize) {
        self.text.extend_from_slice(line);
        let content = line.get(base_indent..).unwrap_or_default();
        if content.trim_ascii_end() == b"items:" {
            self.items_start = Some(self.text.len());
        } else if content.first().is_some_and(u8::is_ascii_alphabetic) {
            self.items_start = None;
        }
    }

    /// Whether a `line` that is not indented belongs to this document. kubectl prints no separator
    /// before its first document, so the first key comes again where outputs were joined.
    fn continues_with(&self, line: &[u8]) -> bool {
        let first = self.text.trim_ascii_start();
        let is_partial_key = !line.ends_with(b"\n") && line.iter().all(u8::is_ascii_alphabetic);
        (is_entry(line) || is_partial_key || matches!(line.first(), Some(b'}' | b']')))
            && (first.starts_with(b"-") || key(line) != key(first))
            && shell_noise::classify(line).is_none()
    }

    /// Whether it has a key of a Kubernetes object. CI logs also have YAML, such as `shell: bash`.
    fn is_kubernetes(&self) -> bool {
        let key = regex!(
            r#"(?mx-u) (^[\x20-]* | [{,]\s*) ["']?
            (apiVersion|kind|object|items|metadata|benchfold|entry) ["']? \x20* :"#
        );
        key.is_match(&self.text)
    }
}

impl DocumentReader<'_> {
    /// Returns `None` if the text turns out not to be a record.
    pub(super) fn read_yaml(&mut self) -> Result<Option<Document>> {
        loop {
            if self.buffer()?.is_empty() {
                return Ok(self.end_yaml_at_eof());
            }
            let (number, next) = (self.line, self.lines.rest());
            let (indent, content) = (indentation(next), &next[indentation(next)..]);
            let is_top_level = indent <= self.base_indent
                && !matches!(content.first(), None | Some(b'\t' | b'\r' | b'\n' | b'#'));
            if is_top_level && is_separator(content) {
                return Ok(self.end_yaml(Ending::Closed));
            }
            if is_top_level && indent < self.base_indent && self.chunk.continues_with(content) {
                // It is the end of a record whose start the file lacks.
                self.skip_chunk();
                return Ok(None);
            }
            if is_top_level && !self.chunk.continues_with(content) {
                return Ok(self.end_yaml(Ending::Interrupted));
            }
            let begins_item = is_top_level && content.starts_with(b"- ");
            let line = self.read_line()?;
            let length = self.chunk.text.len();
            let mut items = None;
            if begins_item && self.chunk.items_start.is_some_and(|at| at < length) {
                self.chunk.items_end = Some(length);
                if self.chunk.is_long_list() {
                    items = self.chunk.split(Syntax::Yaml, b"", number);
                }
            }
            self.chunk.add_yaml(&line, self.base_indent);
            if items.is_some() {
                return Ok(items);
            }
        }
    }

    fn end_yaml_at_eof(&mut self) -> Option<Document> {
        if self.chunk.text.ends_with(b"\n") {
            return self.end_yaml(Ending::EofAtLineEnd);
        }
        // A first document that does not parse is more likely not a recording at all.
        let follows_others = self.last_syntax.is_some() || self.chunk.items_end.is_some();
        if follows_others && parse(&self.chunk.text).is_err() {
            self.mark_truncated(self.line);
            let items = self.chunk.split(Syntax::Yaml, b"", self.line);
            self.chunk = Chunk::default();
            return items;
        }
        self.end_yaml(Ending::EofMidLine)
    }

    fn end_yaml(&mut self, ending: Ending) -> Option<Document> {
        if !self.chunk.is_kubernetes() {
            self.skip_chunk();
            return None;
        }
        let is_bracketed = self.chunk.text.trim_ascii_start().starts_with(b"{");
        Some(Document {
            ending: if is_bracketed { Ending::Closed } else { ending },
            ..self.chunk.take(Syntax::Yaml)
        })
    }

    fn skip_chunk(&mut self) {
        let Chunk { line, text, .. } = std::mem::take(&mut self.chunk);
        let last = line + count_lines(text.trim_ascii_end());
        self.skipped.add(line, last, &text);
    }
}

pub(super) fn parse(bytes: &[u8]) -> Result<Value, ParseError> {
    let at = |offset: usize, cause: &str| {
        ParseError::Invalid(count_lines(&bytes[..offset]) + 1, cause.to_owned())
    };
    let text = std::str::from_utf8(bytes)
        .map_err(|error| at(error.valid_up_to(), "this is not UTF-8 or UTF-16 text"))?;
    if let Some(line) = find_splice(bytes) {
        return Err(ParseError::Invalid(line, TRUNCATED_MID_FILE.to_owned()));
    }
    serde_saphyr::from_str(text).map_err(|error| {
        let cause = error.without_snippet().to_string();
        let cause = cause.split(" at line ").next().unwrap_or_default();
        if let Some(limit) = cause.strip_prefix("budget breached") {
            let cause = format!("with any aliases expanded, a record passes a limit{limit}");
            return ParseError::Limit(cause);
        }
        if let Some(tab) = regex!(r"(?m)^ *\t").find(bytes) {
            let cause = "a tab indents this line, where YAML needs spaces";
            return at(tab.start(), cause);
        }
        let cause = format!("the record is damaged here (it is not valid YAML), {APPENDED_HINT}");
        ParseError::Invalid(error.location().map_or(1, |it| it.line()), cause)
    })
}
