//! Removes what log viewers, build tools and CI put before each line.

use std::sync::LazyLock;

use benchfold_events::Parser;
use regex::bytes::Regex;

use crate::StreamParser;

const MAX_PREFIX_BYTES: usize = 512;

const RFC_3339: &str = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[\d.:+Z-]+";

/// What `kubectl logs` adds. The `regex` parser strips only these, since a user's pattern may match
/// any other prefix.
static KUBECTL_PREFIXES: LazyLock<Regex> = LazyLock::new(|| prefix_regex(&[]));

static ALL_PREFIXES: LazyLock<Regex> = LazyLock::new(|| {
    prefix_regex(&[
        // Compose.
        r"([\w.-]+[-_]\d+|[\w.-]+ ) +\|",
        // sbt and Maven.
        r"\[(?i:info)\]",
        // A node's log file, and `gh run view --log`.
        &format!("{RFC_3339} std(?:out|err) F"),
        &format!(r"[^\t]+\t[^\t]+\t(?:\xef\xbb\xbf)?{RFC_3339}"),
        // Jenkins, `ts`, and loggers.
        &format!(r"\[{RFC_3339}\]"),
        r"\[?(?:\d{4}[-/]\d\d[-/]\d\d )?\d\d:\d\d:\d\d(?:[.,]\d+)?\]?",
        r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)?",
        r"(?:[A-Z][a-z]{2} ){2}[ \d]\d \d\d:\d\d:\d\d \d{4}",
        // BuildKit.
        r"#\d+ \d+\.\d+",
    ])
});

/// Matches any series of kubectl's prefixes and `more`. A capture group is a container's name.
fn prefix_regex(more: &[&str]) -> Regex {
    let all = [more, &[RFC_3339, r"\[(pod/\S*)\]"]].concat().join("|");
    Regex::new(&format!(r"(?-u)^(?:\xef\xbb\xbf)?(?:(?:{all})(?: |$))*")).expect("a valid pattern")
}

pub(super) struct PrefixFilter {
    pattern: &'static LazyLock<Regex>,
    /// The start of the current line, buffered until any prefix must be complete.
    head: Vec<u8>,
    is_past_head: bool,
}

impl PrefixFilter {
    pub(super) fn new(parser: Option<Parser>) -> Self {
        Self {
            pattern: match parser {
                Some(Parser::Regex) => &KUBECTL_PREFIXES,
                _ => &ALL_PREFIXES,
            },
            head: Vec::new(),
            is_past_head: false,
        }
    }

    pub(super) fn strip(&mut self, bytes: &[u8], parser: &mut dyn StreamParser) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let ends_line = matches!(piece.last(), Some(b'\n' | b'\r'));
            let room = match self.is_past_head {
                true => 0,
                false => MAX_PREFIX_BYTES - self.head.len(),
            };
            let (head, rest) = piece.split_at(room.min(piece.len() - usize::from(ends_line)));
            self.head.extend_from_slice(head);
            if ends_line || self.is_past_head || self.head.len() == MAX_PREFIX_BYTES {
                self.flush(parser);
                parser.feed(rest);
                self.is_past_head = !ends_line;
            }
        }
    }

    pub(super) fn flush(&mut self, parser: &mut dyn StreamParser) {
        if self.head.is_empty() {
            return;
        }
        let length = self.pattern.find(&self.head).map_or(0, |it| it.end());
        let (prefix, text) = self.head.split_at(length);
        // Finding groups is slow, and a timestamp has none.
        if prefix.iter().any(|byte| b"|[".contains(byte))
            && let Some(groups) = self.pattern.captures(prefix)
            && let Some(container) = groups.iter().skip(1).flatten().next()
        {
            parser.set_container(container.as_bytes());
        }
        parser.feed(text);
        self.head.clear();
    }
}
