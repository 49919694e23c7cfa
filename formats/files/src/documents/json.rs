//! Finds the end of a JSON document, on one line or on many.

use benchfold_text::JsonScanner;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{
    APPENDED_HINT, Chunk, Document, DocumentReader, MAX_RECORD_BYTES, ParseError, Syntax,
    TRUNCATED_MID_FILE, count_lines, indentation,
};
use crate::{FileError, Result};

/// serde_json reads no deeper.
const MAX_DEPTH: usize = 127;
/// A parsed value takes 32 bytes or more, and an object over 600, however short its text.
const MAX_VALUES: usize = 4_000_000;
const MAX_COLLECTIONS: usize = 600_000;

enum Stop {
    End,
    LongList,
    TooDeep,
    Truncated,
}

impl Chunk {
    fn push_json(&mut self, byte: u8, scanner: &mut JsonScanner) -> Option<Stop> {
        let before = &self.text;
        let in_array = before.first() == Some(&b'[');
        let items_depth = if in_array { 1 } else { 2 };
        let in_string = scanner.push(byte);
        let (depth, mut stop) = (scanner.depth, None);
        match byte {
            b'\n' if in_string => return Some(Stop::Truncated),
            _ if in_string => {}
            // In JSON Lines, the next record must not be taken for a value of a truncated one.
            b'{' if before.ends_with(b"\n")
                && !matches!(before.get(1), Some(b'\r' | b'\n'))
                && !(self.items_start.is_some() && depth == items_depth + 1) =>
            {
                return Some(Stop::Truncated);
            }
            b'{' | b'[' => {
                if byte == b'[' && (depth == 1 || depth == 2 && ends_with_items_key(before)) {
                    self.items_start = Some(before.len() + 1);
                }
                stop = (depth > MAX_DEPTH).then_some(Stop::TooDeep);
            }
            b'}' | b']' => {
                match self.items_start {
                    Some(_) if depth == items_depth => self.items_end = Some(before.len() + 1),
                    Some(_) if depth < items_depth => self.items_start = None,
                    _ => {}
                }
                stop = (depth == 0).then_some(Stop::End);
            }
            b',' if depth == items_depth
                && self.is_long_list()
                && (self.items_end).is_some_and(|end| before[end..].trim_ascii().is_empty()) =>
            {
                return Some(Stop::LongList);
            }
            _ => {}
        }
        self.text.push(byte);
        stop
    }
}

fn starts_record(line: &[u8], base_indent: usize) -> bool {
    let starts = [&b"{"[..], b"apiVersion:", b"object:"];
    indentation(line) <= base_indent
        && (starts.iter()).any(|it| line.trim_ascii_start().starts_with(it))
}

fn ends_with_items_key(before: &[u8]) -> bool {
    let key = before.trim_ascii_end().strip_suffix(b":");
    key.is_some_and(|key| key.trim_ascii_end().ends_with(b"\"items\""))
}

impl DocumentReader<'_> {
    pub(super) fn read_json(&mut self) -> Result<Option<Document>> {
        loop {
            if self.buffer()?.is_empty() {
                return self.finish_truncated();
            }
            let (mut count, mut stop) = (0, None);
            for &byte in self.lines.rest() {
                stop = self.chunk.push_json(byte, &mut self.scanner);
                count += usize::from(!matches!(stop, Some(Stop::Truncated)));
                if stop.is_some() {
                    break;
                }
            }
            self.consume(count);
            let error = match stop {
                Some(Stop::End) => {
                    self.may_be_noise = true;
                    return Ok(Some(self.chunk.take(Syntax::Json)));
                }
                Some(Stop::LongList) => return Ok(self.take_complete_items()),
                Some(Stop::Truncated) => {
                    let line = self.line - u64::from(!self.scanner.in_string());
                    // An editor may have added a line break to a file that was cut off.
                    if self.is_at_end()? {
                        return self.finish_truncated();
                    }
                    let cause = TRUNCATED_MID_FILE.to_owned();
                    let (line, cause) = self.find_syntax_error().unwrap_or((line, cause));
                    return Err(self.corrupt_until_next_record(line, cause));
                }
                Some(Stop::TooDeep) => self.error(
                    self.line,
                    format!("a record is nested deeper than the limit of {MAX_DEPTH} levels"),
                ),
                None if self.chunk.text.len() > MAX_RECORD_BYTES => self.too_large(),
                None => continue,
            };
            return Err(match self.find_syntax_error() {
                Some((line, cause)) => self.corrupt_until_next_record(line, cause),
                None => error,
            });
        }
    }

    /// Skips blank lines first.
    fn is_at_end(&mut self) -> Result<bool> {
        self.search_line = self.line;
        while self.buffer()?.trim_ascii().is_empty() {
            if self.read_line()?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An error that advises deleting everything up to the next line on which a record begins.
    fn corrupt_until_next_record(&mut self, line: u64, cause: String) -> FileError {
        let mut read = (self.chunk.line..).zip(self.chunk.text.split(|byte| *byte == b'\n'));
        let next =
            read.find(|(number, text)| *number > line && starts_record(text, self.base_indent));
        let last = match next {
            Some((next, _)) => next - 1,
            None => self.skip_to_record(line),
        };
        self.corrupt_record(line, cause, last)
    }

    /// Skips to the first line after `line` on which a record begins. Returns the line before it.
    pub(super) fn skip_to_record(&mut self, line: u64) -> u64 {
        let (mut last, base_indent) = (self.line - u64::from(self.line > line), self.base_indent);
        self.chunk = Chunk::default();
        loop {
            let number = self.line;
            let is_record_start =
                |next: &[u8]| next.is_empty() || number > line && starts_record(next, base_indent);
            if self.buffer().map_or(true, is_record_start) || self.read_line().is_err() {
                return last;
            }
            last = number;
        }
    }

    fn take_complete_items(&mut self) -> Option<Document> {
        let in_array = self.chunk.text.starts_with(b"[");
        let closing: &[u8] = if in_array { b"]" } else { b"]}" };
        self.chunk.split(Syntax::Json, closing, self.line)
    }

    fn finish_truncated(&mut self) -> Result<Option<Document>> {
        if let Some((line, cause)) = self.find_syntax_error() {
            return Err(self.corrupt_until_next_record(line, cause));
        }
        self.mark_truncated(self.chunk.line + count_lines(self.chunk.text.trim_ascii_end()));
        let items = self.take_complete_items();
        self.chunk = Chunk::default();
        Ok(items)
    }

    /// The line and cause of a syntax error before the end of the chunk. A record that lacks a
    /// bracket swallows those after it, and must not be mistaken for a truncated file.
    fn find_syntax_error(&self) -> Option<(u64, String)> {
        let text = self.chunk.text.trim_ascii_end();
        let text = text.strip_suffix(b"^C").unwrap_or(text);
        // Ignore the last token, since a truncated number or character is a syntax error too.
        let may_be_partial =
            |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte) || *byte > 0x7f;
        let partial = text.iter().rev().take_while(|byte| may_be_partial(byte));
        let complete = text.len() - partial.count();
        let error = serde_json::from_slice::<IgnoredAny>(&text[..complete]).err()?;
        let (mut line, cause) = line_and_cause(&error);
        if error.column() == 1 && line > 1 {
            line -= 1;
        }
        let cause = format!("the record is damaged ({cause}), {APPENDED_HINT}");
        (!error.is_eof()).then(|| (self.chunk.line + line.saturating_sub(1), cause))
    }
}

pub(super) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, ParseError> {
    // A shorter text cannot pass a limit.
    if text.len() > 2 * MAX_COLLECTIONS {
        check_value_counts(text).map_err(ParseError::Limit)?;
    }
    serde_json::from_slice(text).map_err(|error| {
        let (line, cause) = line_and_cause(&error);
        ParseError::Invalid(line, format!("the record is not valid JSON ({cause})"))
    })
}

/// Empty objects and lists take no memory of their own, and count as plain values.
fn check_value_counts(text: &[u8]) -> Result<(), String> {
    let (mut values, mut collections, mut last) = (0, 0, 0);
    let mut scanner = JsonScanner::default();
    for &byte in text {
        if scanner.push(byte) || byte.is_ascii_whitespace() {
            continue;
        }
        let begins = matches!(last, b'{' | b'[') && !matches!(byte, b'}' | b']');
        collections += usize::from(begins);
        values += usize::from(begins || byte == b',');
        last = byte;
        if values > MAX_VALUES || collections > MAX_COLLECTIONS {
            return Err(format!(
                "a record has more than the limit of {MAX_VALUES} values, or of \
                 {MAX_COLLECTIONS} objects and lists"
            ));
        }
    }
    Ok(())
}

fn line_and_cause(error: &serde_json::Error) -> (u64, String) {
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(&*text, |(it, _)| it);
    (error.line() as u64, cause.to_owned())
}
