//! Finds a tool's JSON documents among other lines.

use std::collections::BTreeSet;

use benchfold_text::JsonScanner;
use serde_json::Value;

pub(super) const LARGEST_BYTES: usize = 16 << 20;
/// Each takes hundreds of bytes once it is parsed, however short its text.
const MOST_COLLECTIONS: usize = 500_000;

pub(super) struct Documents {
    keys: &'static [&'static str],
    open: String,
    scanner: JsonScanner,
    /// The objects and lists in `open`.
    collections: usize,
}

impl Documents {
    pub(super) fn new(keys: &'static [&'static str]) -> Self {
        Self {
            keys,
            open: String::new(),
            scanner: JsonScanner::default(),
            collections: 0,
        }
    }

    pub(super) fn line(&mut self, line: &str, mut take: impl FnMut(Result<Value, String>)) {
        if self.keys.is_empty() {
            return;
        }
        let mut rest = line.trim();
        let expects_value = self.open.ends_with(['[', ',', ':']);
        if self.scanner.depth > 0 && !expects_value && line.starts_with(['{', '[']) && opens(rest) {
            if self.is_cut_off() {
                take(Err("the tool's JSON is cut off".into()));
            }
            self.scanner.depth = 0;
        }
        // Anything else is a warning that landed within the document.
        while if self.scanner.depth == 0 {
            opens(rest)
        } else {
            continues(rest)
        } {
            if self.scanner.depth == 0 {
                self.open.clear();
                self.collections = 0;
            }
            rest = self.scan(rest).trim_start();
            if self.scanner.depth == 0 && self.is_the_tools() {
                take(if self.open.len() > LARGEST_BYTES {
                    Err("the tool's JSON is larger than 16 MiB".into())
                } else if self.collections > MOST_COLLECTIONS {
                    Err(
                        "the tool's JSON has more than the limit of 500000 objects and lists"
                            .into(),
                    )
                } else {
                    serde_json::from_str(&self.open).map_err(|error| {
                        // Its place would be one in our copy, which has no line ends.
                        let error = error.to_string();
                        let cause = error.split(" at line").next().unwrap_or_default();
                        format!("the tool's JSON is broken: {cause}")
                    })
                });
            }
        }
    }

    pub(super) fn is_cut_off(&self) -> bool {
        self.scanner.depth > 0 && self.is_the_tools()
    }

    fn is_the_tools(&self) -> bool {
        self.keys.iter().any(|key| self.open.contains(key))
    }

    /// Keeps `text` up to the end of the document, and returns the rest.
    fn scan<'a>(&mut self, text: &'a str) -> &'a str {
        self.scanner.end_string();
        let mut skip_to = 0;
        for (at, c) in text.char_indices() {
            let has_room = self.open.len() <= LARGEST_BYTES;
            match c {
                _ if at < skip_to => continue,
                _ if self.scanner.push(text.as_bytes()[at]) => {}
                ' ' | '\t' => continue,
                '{' | '[' => self.collections += 1,
                _ => {
                    if let Some(word) = not_finite(&text[at..]).filter(|_| has_room) {
                        skip_to = at + word;
                        self.open.push_str("null");
                        continue;
                    }
                }
            }
            if has_room {
                self.open.push(c);
            }
            if self.scanner.depth == 0 {
                return &text[at + 1..];
            }
        }
        ""
    }
}

/// The length of a word that C prints where JSON has no number.
fn not_finite(text: &str) -> Option<usize> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let word = ["NaN", "nan", "Infinity", "inf"]
        .into_iter()
        .find(|word| unsigned.starts_with(word))?;
    Some(text.len() - unsigned.len() + word.len())
}

fn opens(text: &str) -> bool {
    let next = |bracket| {
        text.strip_prefix(bracket)
            .map(|rest: &str| rest.trim_start().chars().next())
    };
    matches!(next('{'), Some(None | Some('"'))) || matches!(next('['), Some(None | Some('{')))
}

fn continues(text: &str) -> bool {
    let first = text
        .trim_start_matches(['[', ' '])
        .split([',', ']'])
        .next()
        .unwrap_or_default()
        .trim();
    !text.is_empty()
        && (first.is_empty()
            || first.starts_with(['"', '{', '}'])
            || !text.contains("] ")
                && (first.parse::<f64>().is_ok() || matches!(first, "true" | "false" | "null")))
}

/// The items of a list, each once. No two real measurements agree in every field.
pub(super) fn distinct(list: &Value) -> impl Iterator<Item = &Value> {
    let mut seen = BTreeSet::new();
    let items = list.as_array().into_iter().flatten();
    items.filter(move |item| seen.insert(item.to_string()))
}

/// A name or a keyword; empty if there is none.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default().trim()
}
