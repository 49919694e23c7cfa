//! Separates a structured logger's lines from other JSON. They are mostly on standard error, so
//! they may land anywhere in the merged output, even inside the result.

use regex::bytes::regex;
use serde_json::{Map, Value};

use super::scan::ObjectScanner;
use crate::unit::is_listed;

/// A longer line is never taken for a log line.
const MAX_BYTES: usize = 64 << 10;
const LEVEL_KEYS: &str = "level lvl l severity levelname log.level loglevel";
const LEVELS: &str = "trace debug info notice warn err crit fatal panic";
pub(super) const TIME_KEYS: &str = "time ts t timestamp asctime";

/// The last plain object and the last log line of one stream.
#[derive(Default)]
pub(super) struct StreamObjects {
    pub(super) plain: ObjectScanner,
    pub(super) logged: Option<LogLine>,
    /// The current line, buffered until it is known whether it is a log line.
    pending: Vec<u8>,
    is_too_long: bool,
}

pub(super) struct LogLine {
    pub(super) object: Vec<u8>,
    /// A line without a level may also be a result that has a message.
    pub(super) has_level: bool,
    /// How many plain objects came before it.
    pub(super) after: usize,
}

impl StreamObjects {
    pub(super) fn feed(&mut self, text: &[u8]) {
        for piece in text.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let ends_line = matches!(piece.last(), Some(b'\n' | b'\r'));
            self.is_too_long |= self.pending.len() + piece.len() > MAX_BYTES;
            if self.is_too_long {
                self.plain.feed(&std::mem::take(&mut self.pending));
                self.plain.feed(piece);
                self.is_too_long = !ends_line;
                continue;
            }
            self.pending.extend_from_slice(piece);
            if ends_line {
                self.end_line();
            }
        }
    }

    /// Returns whether the stream held a plain object, even a broken one.
    pub(super) fn end(&mut self, whole: bool) -> bool {
        self.end_line();
        // A log line is the result only if no other object exists, which a lost start leaves
        // unknown.
        self.logged.take_if(|_| !whole);
        self.plain.end()
    }

    fn end_line(&mut self) {
        if self.pending.trim_ascii_end().ends_with(b"}")
            && !self.plain.awaits_value()
            && let Some(line) = parse_log_line(&self.pending, self.plain.count)
        {
            self.logged = Some(line);
        } else {
            self.plain.feed(&self.pending);
        }
        self.pending.clear();
    }
}

fn parse_log_line(line: &[u8], after: usize) -> Option<LogLine> {
    let (before, object) = line.split_at(line.iter().position(|byte| *byte == b'{')?);
    if !before.is_empty() && !regex!(r"(?-u)\b(DEBUG|INFO|WARN|WARNING|ERROR)\b").is_match(before) {
        return None;
    }
    let fields: Map<String, Value> = serde_json::from_slice(object).ok()?;
    // loguru nests all of its fields.
    let record = fields.get("record").and_then(Value::as_object);
    let get = |keys: &str| {
        let is_wanted = |key: &str| is_listed(&key.trim_start_matches('@').to_lowercase(), keys);
        let mut all = fields.iter().chain(record.into_iter().flatten());
        all.find(|(key, _)| is_wanted(key)).map(|it| it.1)
    };
    let has_text = |keys| get(keys).is_some_and(Value::is_string);
    let has_level = !before.is_empty()
        || has_text("mt")
        || get(LEVEL_KEYS).is_some_and(|level| match level.as_str().or(level["name"].as_str()) {
            Some(word) => (LEVELS.split(' ')).any(|it| word.to_lowercase().starts_with(it)),
            // pino and bunyan number their levels.
            None => get("pid").is_some(),
        });
    let has_message = has_text("msg") || has_text("message event") && get(TIME_KEYS).is_some();
    (has_level || has_message).then(|| LogLine {
        object: object.to_vec(),
        has_level,
        after,
    })
}
