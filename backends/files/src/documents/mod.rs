//! Splits a stream of JSON or YAML into documents. A long list comes as several shorter ones.

mod json;
mod yaml;

use std::io::{BufRead, ErrorKind, Read};
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::de::DeserializeOwned;

use crate::{FileError, Warn, text};

const LARGEST_MIB: usize = 64;
const LARGEST_BYTES: usize = LARGEST_MIB << 20;
/// For a record of YAML, with whatever stands before it; and for what stands between those of JSON.
const MOST_LINES: u64 = 1_000_000;
/// A list is split once it is this long.
const PIECE_BYTES: usize = 256 << 10;

/// What kubectl writes on standard error, and a terminal for Ctrl-C.
static CHATTER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(Warning: |[IWEF][0-9]{4} [0-9]{2}:|error: |Error from server|No resources found|Unable to connect to the server|The connection to the server|\^C)";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Json,
    Yaml,
}

pub(crate) struct Document {
    /// Where it begins.
    pub(crate) line: u64,
    /// Whether it is YAML that ends the file in mid-line. That may parse, and still be cut off.
    pub(crate) may_be_cut: bool,
    pub(crate) is_last_yaml: bool,
    text: Vec<u8>,
    syntax: Syntax,
}

/// The part of a list that has been read, less the items that have been given out.
#[derive(Default)]
struct Piece {
    line: u64,
    text: Vec<u8>,
    /// Where in `text` the items begin, while they are being read.
    items_start: Option<usize>,
    /// Where the last whole item ends.
    items_end: Option<usize>,
}

pub(crate) struct Documents<'a> {
    name: String,
    input: Box<dyn BufRead + 'a>,
    warn: Warn,
    /// Of the next byte, from 1.
    line: u64,
    /// That of the first document.
    syntax: Option<Syntax>,
    piece: Piece,
    scanner: json::Scanner,
    /// Whether a gzip stream has broken off.
    broken_off: bool,
    has_warned: bool,
    /// The line at which the search for this document began.
    search_line: u64,
}

impl<'a> Documents<'a> {
    pub(crate) fn new(name: &str, source: impl Read + 'a, warn: Warn) -> Result<Self, FileError> {
        Ok(Self {
            name: name.to_owned(),
            input: text::decode(source).map_err(|error| FileError::of(name, error))?,
            warn,
            line: 1,
            syntax: None,
            piece: Piece::default(),
            scanner: json::Scanner::default(),
            broken_off: false,
            has_warned: false,
            search_line: 1,
        })
    }

    pub(crate) fn next(&mut self) -> Result<Option<Document>, FileError> {
        self.search_line = self.line;
        let document = match self.piece.text.is_empty() {
            true => self.find_start()?,
            false => true,
        };
        let document = match (document, self.syntax) {
            (false, _) => None,
            (true, Some(Syntax::Json)) => self.read_json()?,
            (true, _) => self.read_yaml()?,
        };
        if document.is_none() && self.broken_off {
            self.warn_of_cut(self.line);
        }
        Ok(document)
    }

    /// Passes over what stands between documents. Says whether one follows.
    fn find_start(&mut self) -> Result<bool, FileError> {
        let mut passed_bytes = 0;
        loop {
            self.piece.line = self.line;
            if passed_bytes > LARGEST_BYTES {
                let cause = format!("no record begins within the limit of {LARGEST_MIB} MiB");
                return Err(self.error(self.search_line, cause));
            }
            let is_json = self.syntax != Some(Syntax::Yaml);
            match self.buffer()?.first() {
                None => return Ok(false),
                Some(b'{' | b'[') if is_json => {
                    self.syntax = Some(Syntax::Json);
                    return Ok(true);
                }
                // Files that were joined hold byte-order marks, or DOS's end of file.
                Some(b' ' | b'\t' | b'\r' | 0xef | 0xbb | 0xbf | 0x1a) if is_json => {
                    self.input.consume(1);
                    passed_bytes += 1;
                    continue;
                }
                Some(_) => {}
            }
            let line = self.read_line()?;
            passed_bytes += line.len();
            let content = line.trim_ascii();
            if content.is_empty()
                || content.starts_with(b"#")
                || content.starts_with(b"//")
                || yaml::is_separator(&line)
                || CHATTER.is_match(&line)
            {
                continue;
            }
            if self.syntax == Some(Syntax::Json) {
                return Err(self.error(self.piece.line, "expected a JSON object"));
            }
            self.syntax = Some(Syntax::Yaml);
            self.piece.add_yaml(&line);
            return Ok(true);
        }
    }

    /// Empty at the end.
    fn buffer(&mut self) -> Result<&[u8], FileError> {
        while !self.broken_off {
            match self.input.fill_buf() {
                Ok([]) => break,
                Ok(_) => {
                    let error = |error| FileError::at(&self.name, self.line, error);
                    return self.input.fill_buf().map_err(error);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => self.broken_off = true,
                Err(error) => return Err(self.error(self.line, error)),
            }
        }
        Ok(&[])
    }

    /// With its line break, if it has one.
    fn read_line(&mut self) -> Result<Vec<u8>, FileError> {
        if self.line - self.search_line > MOST_LINES {
            let cause = format!("no record ends within the limit of {MOST_LINES} lines");
            return Err(self.error(self.search_line, cause));
        }
        let mut line = Vec::new();
        loop {
            let buffer = self.buffer()?;
            // Reading from a slice cannot fail.
            let count = { buffer }.read_until(b'\n', &mut line).unwrap_or_default();
            let has_ended = line.ends_with(b"\n");
            self.input.consume(count);
            if line.len() + self.piece.text.len() > LARGEST_BYTES {
                return Err(self.too_large());
            }
            if has_ended || count == 0 {
                self.line += u64::from(has_ended);
                return Ok(line);
            }
        }
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, document: &Document) -> Result<T, FileError> {
        let parsed = match document.syntax {
            Syntax::Json => json::parse(&document.text),
            Syntax::Yaml => yaml::parse(&document.text),
        };
        parsed.map_err(|(line, cause)| self.error(document.line + line.saturating_sub(1), cause))
    }

    pub(crate) fn error(&self, line: u64, cause: impl std::fmt::Display) -> FileError {
        FileError::at(&self.name, line, cause)
    }

    fn too_large(&self) -> FileError {
        let cause = format!("a record is larger than the limit of {LARGEST_MIB} MiB");
        self.error(self.piece.line, cause)
    }

    pub(crate) fn warn(&self, line: u64, text: impl std::fmt::Display) {
        (self.warn)(self.error(line, text).to_string());
    }

    pub(crate) fn warn_of_cut(&mut self, line: u64) {
        if !std::mem::replace(&mut self.has_warned, true) {
            self.warn(
                line,
                "the file is cut off in mid-record; it was read up to there",
            );
        }
    }
}

impl Piece {
    /// Each piece repeats the list's head, so its items must outweigh that.
    fn is_long_list(&self) -> bool {
        let is_long = |start: usize| self.text.len() > PIECE_BYTES.max(2 * start);
        self.items_start.is_some_and(is_long)
    }

    fn take(&mut self, syntax: Syntax) -> Document {
        let Self { line, text, .. } = std::mem::take(self);
        Document {
            line,
            may_be_cut: false,
            is_last_yaml: false,
            text,
            syntax,
        }
    }

    /// Gives out the whole items, and keeps the list's head for those from `next_line` on.
    fn split(&mut self, syntax: Syntax, closing: &[u8], next_line: u64) -> Option<Document> {
        let (start, end) = self.items_start.zip(self.items_end)?;
        let head = self.text[..start].to_vec();
        let mut document = self.take(syntax);
        document.text.truncate(end);
        document.text.extend_from_slice(closing);
        let head_lines = head.iter().filter(|byte| **byte == b'\n').count();
        self.line = next_line.saturating_sub(head_lines as u64);
        (self.text, self.items_start) = (head, Some(start));
        Some(document)
    }
}
