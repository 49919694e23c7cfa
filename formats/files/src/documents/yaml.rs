//! Finds the end of a YAML document.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::de::DeserializeOwned;

use super::shell_noise::{self, pattern};
use super::{
    APPENDED, BROKEN_OFF, Document, Documents, Ending, Fault, Piece, Syntax, count_lines,
    indentation,
};
use crate::FileError;

/// Kubernetes' keys begin in lower case, and most lines of prose do not.
static ENTRY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^( ([a-z][\w./-]* | "\w+" | '\w+') \x20* : | - ) (\s | $)"#));

pub(super) fn is_separator(line: &[u8]) -> bool {
    let rest = line.strip_prefix(b"---").or(line.strip_prefix(b"..."));
    rest.map(<[u8]>::trim_ascii)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(b"#"))
}

/// Whether a document can begin with `line`.
pub(super) fn begins(line: &[u8]) -> bool {
    static FLOW: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^( \{ \s* ["']? \w* ["']? \s* (:|$) | \[ \s* (\{|$) )"#));
    ENTRY.is_match(line) || FLOW.is_match(line)
}

fn key(text: &[u8]) -> &[u8] {
    text.split(|byte| *byte == b':').next().unwrap_or_default()
}

/// The line on which the first key comes again after half of another, as in `tyobject:`. That is
/// valid YAML, and would swallow a record.
fn joint(text: &[u8]) -> Option<u64> {
    let (margin, first) = (indentation(text), key(text.trim_ascii_start()));
    let is_joint = |line: &[u8]| {
        let own = line.get(margin..).unwrap_or_default();
        own.first().is_some_and(u8::is_ascii_lowercase) && key(own).ends_with(first)
    };
    let mut lines = (1..).zip(text.split(|byte| *byte == b'\n')).skip(1);
    lines.find(|(_, line)| is_joint(line)).map(|it| it.0)
}

impl Piece {
    pub(super) fn add_yaml(&mut self, line: &[u8], margin: usize) {
        self.text.extend_from_slice(line);
        let own = line.get(margin..).unwrap_or_default();
        if own.trim_ascii_end() == b"items:" {
            self.items_start = Some(self.text.len());
        } else if own.first().is_some_and(u8::is_ascii_alphabetic) {
            self.items_start = None;
        }
    }

    /// Whether a `line` that is not indented belongs to this document. kubectl prints no separator
    /// before its first document, so the first key comes again where outputs were joined.
    fn takes(&self, line: &[u8]) -> bool {
        let first = self.text.trim_ascii_start();
        let is_cut = !line.ends_with(b"\n") && line.iter().all(u8::is_ascii_alphabetic);
        (ENTRY.is_match(line) || is_cut || matches!(line.first(), Some(b'}' | b']')))
            && (first.starts_with(b"-") || key(line) != key(first))
            && shell_noise::classify(line).is_none()
    }

    /// The log of a CI job has lines such as `shell: bash` too.
    fn is_kubernetes(&self) -> bool {
        static KEY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?m) (^[\x20-]* | [{,]\s*) ["']?
                (apiVersion|kind|object|items|metadata|benchfold|entry) ["']? \x20* :"#,
            )
        });
        KEY.is_match(&self.text)
    }
}

impl Documents<'_> {
    /// Nothing, if it turns out to be no record.
    pub(super) fn read_yaml(&mut self) -> Result<Option<Document>, FileError> {
        loop {
            if self.buffer()?.is_empty() {
                return Ok(self.last_yaml());
            }
            let (number, next) = (self.line, self.lines.rest());
            let (indent, own) = (indentation(next), &next[indentation(next)..]);
            let is_outer = indent <= self.margin
                && !matches!(own.first(), None | Some(b'\t' | b'\r' | b'\n' | b'#'));
            if is_outer && is_separator(own) {
                return Ok(self.end_yaml(Ending::Closed));
            }
            if is_outer && indent < self.margin && self.piece.takes(own) {
                // It is the end of a record whose start the file lacks.
                self.skip_piece();
                return Ok(None);
            }
            if is_outer && !self.piece.takes(own) {
                return Ok(self.end_yaml(Ending::Interrupted));
            }
            let begins_item = is_outer && own.starts_with(b"- ");
            let line = self.read_line()?;
            let length = self.piece.text.len();
            let mut items = None;
            if begins_item && self.piece.items_start.is_some_and(|at| at < length) {
                self.piece.items_end = Some(length);
                if self.piece.is_long_list() {
                    items = self.piece.split(Syntax::Yaml, b"", number);
                }
            }
            self.piece.add_yaml(&line, self.margin);
            if items.is_some() {
                return Ok(items);
            }
        }
    }

    fn last_yaml(&mut self) -> Option<Document> {
        if self.piece.text.ends_with(b"\n") {
            return self.end_yaml(Ending::Last);
        }
        // A first document that does not parse is more likely not a recording at all.
        let follows_others = self.last_syntax.is_some() || self.piece.items_end.is_some();
        if follows_others && parse::<serde_json::Value>(&self.piece.text).is_err() {
            self.warn_of_cut(self.line);
            let items = self.piece.split(Syntax::Yaml, b"", self.line);
            self.piece = Piece::default();
            return items;
        }
        self.end_yaml(Ending::MidLine)
    }

    fn end_yaml(&mut self, ending: Ending) -> Option<Document> {
        if !self.piece.is_kubernetes() {
            self.skip_piece();
            return None;
        }
        let is_bracketed = self.piece.text.trim_ascii_start().starts_with(b"{");
        Some(Document {
            ending: if is_bracketed { Ending::Closed } else { ending },
            ..self.piece.take(Syntax::Yaml)
        })
    }

    fn skip_piece(&mut self) {
        let Piece { line, text, .. } = std::mem::take(&mut self.piece);
        let last = line + count_lines(text.trim_ascii_end());
        self.skipped.add(line, last, &text);
    }
}

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Fault> {
    let at = |offset: usize, cause: &str| {
        Fault::Invalid(count_lines(&bytes[..offset]) + 1, cause.to_owned())
    };
    let text = std::str::from_utf8(bytes)
        .map_err(|error| at(error.valid_up_to(), "this is not UTF-8 or UTF-16 text"))?;
    if let Some(line) = joint(bytes) {
        return Err(Fault::Invalid(line, BROKEN_OFF.to_owned()));
    }
    serde_saphyr::from_str(text).map_err(|error| {
        static TAB: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\x20*\t"));
        let cause = error.without_snippet().to_string();
        let cause = cause.split(" at line ").next().unwrap_or_default();
        if let Some(limit) = cause.strip_prefix("budget breached") {
            let cause = format!("with any aliases expanded, a record passes a limit{limit}");
            return Fault::Limit(cause);
        }
        match TAB.find(bytes) {
            Some(tab) => at(
                tab.start(),
                "a tab indents this line, where YAML needs spaces",
            ),
            None => Fault::Invalid(
                error.location().map_or(1, |location| location.line()),
                format!("the record is damaged here (it is not valid YAML), {APPENDED}"),
            ),
        }
    })
}
