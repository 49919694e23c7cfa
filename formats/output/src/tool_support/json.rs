//! Finds a tool's JSON documents among other lines.

use benchfold_text::JsonScanner;
use itertools::Itertools;
use regex::regex;
use serde_json::Value;

use crate::json::quote_non_finite;

pub(crate) const MAX_BYTES: usize = 16 << 20;
/// Each object or list takes hundreds of bytes once it is parsed, however short its text.
const MAX_COLLECTIONS: usize = 500_000;

#[derive(Default)]
pub(crate) struct DocumentScanner {
    keys: &'static [&'static str],
    buffer: String,
    scanner: JsonScanner,
    /// The objects and lists in `buffer`.
    collections: usize,
    /// The depth of the list whose items are being left out.
    unread_depth: Option<usize>,
}

impl DocumentScanner {
    pub(crate) fn new(keys: &'static [&'static str]) -> Self {
        Self {
            keys,
            ..Self::default()
        }
    }

    pub(crate) fn feed_line(&mut self, line: &str, mut take: impl FnMut(Result<Value, String>)) {
        if self.keys.is_empty() {
            return;
        }
        let mut rest = line.trim();
        let expects_value = self.buffer.ends_with(['[', ',', ':']);
        if !expects_value && line.starts_with(['{', '[']) && starts_document(rest) {
            if self.is_cut_off() {
                take(Err("the tool's JSON is cut off".into()));
            }
            self.scanner.depth = 0;
        }
        loop {
            if self.scanner.depth == 0 && starts_document(rest) {
                self.buffer.clear();
                self.collections = 0;
                self.unread_depth = None;
            } else if self.scanner.depth == 0 || !continues_document(rest) {
                // This also skips a warning that landed inside a document.
                return;
            }
            rest = self.scan(rest).trim_start();
            if self.scanner.depth == 0 && self.has_tool_key() {
                take(self.parse());
            }
        }
    }

    fn parse(&self) -> Result<Value, String> {
        if self.buffer.len() > MAX_BYTES {
            return Err("the tool's JSON is larger than 16 MiB".into());
        }
        if self.collections > MAX_COLLECTIONS {
            let limit = format!("the limit of {MAX_COLLECTIONS} objects and lists");
            return Err(format!("the tool's JSON has more than {limit}"));
        }
        let retry = |_| serde_json::from_str(&quote_non_finite(&self.buffer));
        let parsed = serde_json::from_str(&self.buffer).or_else(retry);
        parsed.map_err(|error| {
            // The position is dropped: it refers to our copy, which has no line breaks.
            let error = error.to_string();
            let cause = error.split(" at line").next().unwrap_or_default();
            format!("the tool's JSON is broken: {cause}")
        })
    }

    pub(crate) fn is_cut_off(&self) -> bool {
        self.scanner.depth > 0 && self.has_tool_key()
    }

    fn has_tool_key(&self) -> bool {
        let mut keys = self.keys.iter().filter(|key| !key.ends_with('['));
        keys.any(|key| self.buffer.contains(key))
    }

    /// Buffers `text` up to the end of the document, and returns the rest.
    fn scan<'a>(&mut self, text: &'a str) -> &'a str {
        self.scanner.end_string();
        for (at, c) in text.char_indices() {
            let is_quoted = self.scanner.push(text.as_bytes()[at]);
            self.unread_depth = self.unread_depth.filter(|it| *it <= self.scanner.depth);
            match c {
                _ if self.unread_depth.is_some() => continue,
                _ if is_quoted => {}
                ' ' | '\t' => continue,
                '{' | '[' => self.collections += 1,
                _ => {}
            }
            if self.buffer.len() <= MAX_BYTES {
                self.buffer.push(c);
            }
            if c == '[' && !is_quoted && self.keys.iter().any(|it| self.buffer.ends_with(it)) {
                self.unread_depth = Some(self.scanner.depth);
            }
            if self.scanner.depth == 0 {
                return &text[at + 1..];
            }
        }
        ""
    }
}

fn starts_document(text: &str) -> bool {
    regex!(r#"^(\{\s*("|$)|\[\s*(\{|$))"#).is_match(text)
}

fn continues_document(text: &str) -> bool {
    let mut values = text.trim_start_matches(['[', ' ']).split([',', ']']);
    let first = values.next().unwrap_or_default().trim();
    !text.is_empty()
        && (first.is_empty()
            || first.starts_with(['"', '{', '}'])
            || !text.contains("] ")
                && (first.parse::<f64>().is_ok() || matches!(first, "true" | "false" | "null")))
}

pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(crate) fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = object.as_object().into_iter().flatten();
    all.map(|(key, value)| (key.as_str(), value))
}

/// The items of a list without duplicates. No two real measurements agree in every field.
pub(crate) fn distinct_items(list: &Value) -> impl Iterator<Item = &Value> {
    items(list).unique_by(|item| item.to_string())
}

pub(crate) fn trimmed_str(value: &Value) -> &str {
    value.as_str().unwrap_or_default().trim()
}
