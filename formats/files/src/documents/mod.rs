//! Splits a stream of JSON or YAML into documents, and a long list into several, to bound memory.

mod json;
mod lines;
mod shell_noise;
mod skipped;
mod yaml;

use std::fmt::Display;
use std::io::Read;

use benchfold_text::JsonScanner;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{FileError, Result, WarningSink, gzip};
use lines::Lines;
use skipped::Skipped;

const MAX_RECORD_MIB: usize = 64;
const MAX_RECORD_BYTES: usize = MAX_RECORD_MIB << 20;
/// Limits a YAML record with the text before it, and the text between two JSON records.
const MAX_LINES: u64 = 1_000_000;
/// The usual cause of corruption in the middle of a file.
const APPENDED_HINT: &str = "as when a recording is appended to after a cut";
pub(crate) const TRUNCATED_MID_FILE: &str =
    "the record breaks off and more follows it, as when a recording is appended to after a cut";
const LONG_LIST_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Json,
    Yaml,
}

pub(crate) struct Document {
    pub(crate) line: u64,
    pub(crate) ending: Ending,
    text: Vec<u8>,
    syntax: Syntax,
}

/// What ended a document. This matters because truncated YAML may still parse.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    /// A closing bracket, a separator or the list's next item.
    Closed,
    /// A line that cannot be part of the document.
    Interrupted,
    EofAtLineEnd,
    EofMidLine,
}

enum ParseError {
    Limit(String),
    /// The line, counted from the document's start, and the cause.
    Invalid(u64, String),
}

/// The text read so far of the current record, without the list items that were already returned.
#[derive(Default)]
struct Chunk {
    line: u64,
    text: Vec<u8>,
    /// Where in `text` the items begin, while they are being read.
    items_start: Option<usize>,
    /// Where the last whole item ends.
    items_end: Option<usize>,
}

pub(crate) struct DocumentReader<'a> {
    name: String,
    lines: Lines<'a>,
    warn: WarningSink,
    /// The line of the next byte, from 1.
    line: u64,
    /// Whether the next byte begins a line or follows a record, so that noise may stand there.
    may_be_noise: bool,
    syntax: Syntax,
    /// The line on which the current record begins. All chunks of a list share it.
    first_line: u64,
    /// The indentation of the whole current record, as in a pasted one.
    base_indent: usize,
    /// The syntax of the previous record. After YAML, a brace also starts YAML.
    last_syntax: Option<Syntax>,
    chunk: Chunk,
    scanner: JsonScanner,
    skipped: Skipped,
    pub(crate) is_truncated: bool,
    /// The line at which the search for this document began.
    search_line: u64,
}

impl Document {
    /// Decodes JSON directly, which is faster than through a `Value`. YAML has no such shortcut,
    /// as compiling its decoder for every type of record takes minutes.
    pub(crate) fn decode_json<T: DeserializeOwned>(&self) -> Option<T> {
        (self.syntax == Syntax::Json).then(|| json::parse(&self.text).ok())?
    }
}

impl<'a> DocumentReader<'a> {
    pub(crate) fn new(name: &str, source: impl Read + 'a, warn: WarningSink) -> Result<Self> {
        let input = gzip::decode(source).map_err(|error| FileError::in_file(name, error))?;
        Ok(Self {
            name: name.to_owned(),
            lines: Lines::new(input),
            warn,
            line: 1,
            may_be_noise: true,
            syntax: Syntax::Json,
            first_line: 1,
            base_indent: 0,
            last_syntax: None,
            chunk: Chunk::default(),
            scanner: JsonScanner::default(),
            skipped: Skipped::default(),
            is_truncated: false,
            search_line: 1,
        })
    }

    pub(crate) fn next(&mut self) -> Result<Option<Document>> {
        self.search_line = self.line;
        while !self.chunk.text.is_empty() || self.find_start()? {
            let document = match self.syntax {
                Syntax::Json => self.read_json()?,
                Syntax::Yaml => self.read_yaml()?,
            };
            if document.is_some() {
                self.last_syntax = Some(self.syntax);
                self.report_skipped();
                return Ok(document);
            }
        }
        if self.lines.is_gzip_truncated {
            self.mark_truncated(self.line);
        }
        self.finish().map(|()| None)
    }

    /// The rest of the current line, without noise. Empty at the end of the file.
    fn buffer(&mut self) -> Result<&[u8]> {
        loop {
            if self.lines.rest().is_empty() {
                let has_more = self.lines.advance();
                if !has_more.map_err(|error| self.error(self.line, error))? {
                    return Ok(&[]);
                }
            }
            if !self.lines.rest().is_empty() && std::mem::take(&mut self.may_be_noise) {
                self.skip_noise();
            }
            if !self.lines.rest().is_empty() {
                return Ok(self.lines.rest());
            }
        }
    }

    fn consume(&mut self, count: usize) {
        if self.lines.rest()[..count].ends_with(b"\n") {
            self.line += 1;
            self.may_be_noise = true;
        }
        self.lines.consume(count);
    }

    /// Reads the rest of the line, with its line break if it has one.
    fn read_line(&mut self) -> Result<Vec<u8>> {
        if self.line - self.search_line > MAX_LINES {
            let cause = format!("no record ends within the limit of {MAX_LINES} lines");
            return Err(self.error(self.search_line, cause));
        }
        let mut line = Vec::new();
        loop {
            let part = self.buffer()?;
            let count = part.len();
            line.extend_from_slice(part);
            self.consume(count);
            if line.len() + self.chunk.text.len() > MAX_RECORD_BYTES {
                return Err(self.too_large());
            }
            if line.ends_with(b"\n") || count == 0 {
                return Ok(line);
            }
        }
    }

    pub(crate) fn parse(&self, document: &Document) -> Result<Value> {
        let parsed = match document.syntax {
            Syntax::Json => json::parse(&document.text),
            Syntax::Yaml => yaml::parse(&document.text),
        };
        parsed.map_err(|error| match error {
            ParseError::Limit(cause) => self.error(document.line, cause),
            ParseError::Invalid(line, cause) => {
                self.corrupt(document, document.line + line.saturating_sub(1), cause)
            }
        })
    }

    /// An error in the latest document, with advice on what to delete.
    pub(crate) fn corrupt(&self, document: &Document, line: u64, cause: impl Display) -> FileError {
        let last = document.line + count_lines(document.text.trim_ascii_end());
        match self.chunk.text.is_empty() {
            true => self.corrupt_record(line, cause, last),
            false => self.error(line, format!("{cause}; mend it, or delete that item")),
        }
    }

    /// An error in the current record, which ends at the line `last`.
    fn corrupt_record(&self, line: u64, cause: impl Display, last: u64) -> FileError {
        let lines = line_range(self.first_line, last);
        let text = format!("{cause}; mend it, or delete {lines}");
        self.error(line, text.replace("?; mend", "? Mend"))
    }

    pub(crate) fn error(&self, line: u64, cause: impl Display) -> FileError {
        FileError::at_line(&self.name, line, cause)
    }

    fn too_large(&self) -> FileError {
        let cause = format!("a record is larger than the limit of {MAX_RECORD_MIB} MiB");
        self.error(self.chunk.line, cause)
    }

    pub(crate) fn warn(&self, line: u64, text: impl Display) {
        (self.warn)(self.error(line, text).to_string());
    }

    pub(crate) fn mark_truncated(&mut self, line: u64) {
        if !std::mem::replace(&mut self.is_truncated, true) {
            let text = "the file is cut off in mid-record; it was read up to there";
            self.warn(line, text);
        }
    }
}

fn count_lines(text: &[u8]) -> u64 {
    text.iter().filter(|byte| **byte == b'\n').count() as u64
}

fn indentation(line: &[u8]) -> usize {
    line.iter().take_while(|byte| **byte == b' ').count()
}

fn line_range(first: u64, last: u64) -> String {
    match first < last {
        true => format!("lines {first} to {last}"),
        false => format!("line {first}"),
    }
}

impl Chunk {
    /// Each chunk repeats the list's head, so the items must be longer, or the cost is quadratic.
    fn is_long_list(&self) -> bool {
        let is_long = |start: usize| self.text.len() > LONG_LIST_BYTES.max(2 * start);
        self.items_start.is_some_and(is_long)
    }

    fn take(&mut self, syntax: Syntax) -> Document {
        let Self { line, text, .. } = std::mem::take(self);
        Document {
            line,
            ending: Ending::Closed,
            text,
            syntax,
        }
    }

    /// Returns the complete items as a document, and keeps the list's head for the items from
    /// `next_line` on.
    fn split(&mut self, syntax: Syntax, closing: &[u8], next_line: u64) -> Option<Document> {
        let (start, end) = self.items_start.zip(self.items_end)?;
        let head = self.text[..start].to_vec();
        let mut document = self.take(syntax);
        document.text.truncate(end);
        document.text.extend_from_slice(closing);
        self.line = next_line.saturating_sub(count_lines(&head));
        (self.text, self.items_start) = (head, Some(start));
        Some(document)
    }
}
