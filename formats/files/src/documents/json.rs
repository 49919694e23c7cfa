//! Finds the end of a JSON document, on one line or on many.

use benchfold_text::JsonScanner;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{
    APPENDED, BROKEN_OFF, Document, Documents, Fault, LARGEST_BYTES, Piece, Syntax, count_lines,
    indentation,
};
use crate::FileError;

/// serde_json reads no deeper.
const DEEPEST: usize = 127;
/// A parsed value takes 32 bytes or more, and an object over 600, however short its text.
const MOST_VALUES: usize = 4_000_000;
const MOST_COLLECTIONS: usize = 600_000;

enum Halt {
    End,
    LongList,
    TooDeep,
    BrokenOff,
}

impl Piece {
    fn push_json(&mut self, byte: u8, scanner: &mut JsonScanner) -> Option<Halt> {
        let before = &self.text;
        let in_array = before.first() == Some(&b'[');
        let items_depth = if in_array { 1 } else { 2 };
        let in_string = scanner.push(byte);
        let (depth, mut halt) = (scanner.depth, None);
        match byte {
            b'\n' if in_string => return Some(Halt::BrokenOff),
            _ if in_string => {}
            // Where each record has a line, the next must not pass for a value of one that lacks
            // its end.
            b'{' if before.ends_with(b"\n")
                && !matches!(before.get(1), Some(b'\r' | b'\n'))
                && !(self.items_start.is_some() && depth == items_depth + 1) =>
            {
                return Some(Halt::BrokenOff);
            }
            b'{' | b'[' => {
                if byte == b'[' && (depth == 1 || depth == 2 && names_items(before)) {
                    self.items_start = Some(before.len() + 1);
                }
                halt = (depth > DEEPEST).then_some(Halt::TooDeep);
            }
            b'}' | b']' => {
                match self.items_start {
                    Some(_) if depth == items_depth => self.items_end = Some(before.len() + 1),
                    Some(_) if depth < items_depth => self.items_start = None,
                    _ => {}
                }
                halt = (depth == 0).then_some(Halt::End);
            }
            b',' if depth == items_depth
                && self.is_long_list()
                && (self.items_end).is_some_and(|end| before[end..].trim_ascii().is_empty()) =>
            {
                return Some(Halt::LongList);
            }
            _ => {}
        }
        self.text.push(byte);
        halt
    }
}

fn begins(line: &[u8], margin: usize) -> bool {
    let starts = [&b"{"[..], b"apiVersion:", b"object:"];
    indentation(line) <= margin && (starts.iter()).any(|it| line.trim_ascii_start().starts_with(it))
}

fn names_items(before: &[u8]) -> bool {
    let key = before.trim_ascii_end().strip_suffix(b":");
    key.is_some_and(|key| key.trim_ascii_end().ends_with(b"\"items\""))
}

impl Documents<'_> {
    pub(super) fn read_json(&mut self) -> Result<Option<Document>, FileError> {
        loop {
            if self.buffer()?.is_empty() {
                return self.end_early();
            }
            let (mut count, mut halt) = (0, None);
            for &byte in self.lines.rest() {
                halt = self.piece.push_json(byte, &mut self.scanner);
                count += usize::from(!matches!(halt, Some(Halt::BrokenOff)));
                if halt.is_some() {
                    break;
                }
            }
            self.consume(count);
            let fault = match halt {
                Some(Halt::End) => {
                    self.may_be_noise = true;
                    return Ok(Some(self.piece.take(Syntax::Json)));
                }
                Some(Halt::LongList) => return Ok(self.whole_items()),
                Some(Halt::BrokenOff) => {
                    let line = self.line - u64::from(!self.scanner.in_string());
                    // An editor may have added a line break to a file that was cut off.
                    if self.is_at_end()? {
                        return self.end_early();
                    }
                    let cause = BROKEN_OFF.to_owned();
                    let (line, cause) = self.earlier_damage().unwrap_or((line, cause));
                    return Err(self.damage_before_next(line, cause));
                }
                Some(Halt::TooDeep) => self.error(
                    self.line,
                    format!("a record is nested deeper than the limit of {DEEPEST} levels"),
                ),
                None if self.piece.text.len() > LARGEST_BYTES => self.too_large(),
                None => continue,
            };
            return Err(match self.earlier_damage() {
                Some((line, cause)) => self.damage_before_next(line, cause),
                None => fault,
            });
        }
    }

    /// Passes over blank lines.
    fn is_at_end(&mut self) -> Result<bool, FileError> {
        self.search_line = self.line;
        while self.buffer()?.trim_ascii().is_empty() {
            if self.read_line()?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Damage that reaches up to the next line on which a record begins.
    fn damage_before_next(&mut self, line: u64, cause: String) -> FileError {
        let mut read = (self.piece.line..).zip(self.piece.text.split(|byte| *byte == b'\n'));
        let next = read.find(|(number, text)| *number > line && begins(text, self.margin));
        let last = match next {
            Some((next, _)) => next - 1,
            None => self.skip_to_record(line),
        };
        self.damage(line, cause, last)
    }

    /// Goes to the first line after `line` on which a record begins. Gives the line before that.
    pub(super) fn skip_to_record(&mut self, line: u64) -> u64 {
        let (mut last, margin) = (self.line - u64::from(self.line > line), self.margin);
        self.piece = Piece::default();
        loop {
            let number = self.line;
            let is_there = |next: &[u8]| next.is_empty() || number > line && begins(next, margin);
            if self.buffer().map_or(true, is_there) || self.read_line().is_err() {
                return last;
            }
            last = number;
        }
    }

    fn whole_items(&mut self) -> Option<Document> {
        let in_array = self.piece.text.starts_with(b"[");
        let closing: &[u8] = if in_array { b"]" } else { b"]}" };
        self.piece.split(Syntax::Json, closing, self.line)
    }

    fn end_early(&mut self) -> Result<Option<Document>, FileError> {
        if let Some((line, cause)) = self.earlier_damage() {
            return Err(self.damage_before_next(line, cause));
        }
        self.warn_of_cut(self.piece.line + count_lines(self.piece.text.trim_ascii_end()));
        let items = self.whole_items();
        self.piece = Piece::default();
        Ok(items)
    }

    /// A record that lacks a bracket swallows those after it, and must not pass for a cut.
    fn earlier_damage(&self) -> Option<(u64, String)> {
        let text = self.piece.text.trim_ascii_end();
        let text = text.strip_suffix(b"^C").unwrap_or(text);
        // A cut number is no valid one, and neither is half a character.
        let is_cut =
            |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte) || *byte > 0x7f;
        let whole = text.len() - text.iter().rev().take_while(|byte| is_cut(byte)).count();
        let error = serde_json::from_slice::<IgnoredAny>(&text[..whole]).err()?;
        let (mut line, cause) = describe(&error);
        if error.column() == 1 && line > 1 {
            line -= 1;
        }
        let cause = format!("the record is damaged ({cause}), {APPENDED}");
        (!error.is_eof()).then(|| (self.piece.line + line.saturating_sub(1), cause))
    }
}

pub(super) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, Fault> {
    // A shorter text cannot pass a limit.
    if text.len() > 2 * MOST_COLLECTIONS {
        count_values(text).map_err(Fault::Limit)?;
    }
    serde_json::from_slice(text).map_err(|error| {
        let (line, cause) = describe(&error);
        Fault::Invalid(line, format!("the record is not valid JSON ({cause})"))
    })
}

/// Empty objects and lists take no memory of their own, and count as plain values.
fn count_values(text: &[u8]) -> Result<(), String> {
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
        if values > MOST_VALUES || collections > MOST_COLLECTIONS {
            return Err(format!(
                "a record has more than the limit of {MOST_VALUES} values, or of \
                 {MOST_COLLECTIONS} objects and lists"
            ));
        }
    }
    Ok(())
}

fn describe(error: &serde_json::Error) -> (u64, String) {
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(&*text, |(it, _)| it);
    (error.line() as u64, cause.to_owned())
}
