//! Finds the end of a JSON document, on one line or on many.

use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Document, Documents, LARGEST_BYTES, Piece, Syntax};
use crate::FileError;

/// serde_json reads no deeper.
const DEEPEST: usize = 127;
/// A parsed value takes 32 bytes or more, and an object over 600, however short its text.
const MOST_VALUES: usize = 4_000_000;
const MOST_COLLECTIONS: usize = 600_000;

#[derive(Default)]
pub(super) struct Scanner {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

enum Halt {
    End,
    LongList,
    TooDeep,
    BrokenOff,
}

impl Scanner {
    /// Takes the next byte. A string's opening quote is within it, and its closing quote is not.
    fn is_in_string(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            _ => {}
        }
        self.in_string
    }

    fn push(&mut self, byte: u8, piece: &mut Piece) -> Option<Halt> {
        let before = &piece.text;
        let in_array = before.first() == Some(&b'[');
        let items_depth = if in_array { 1 } else { 2 };
        let mut halt = None;
        match byte {
            b'\n' if self.in_string => return Some(Halt::BrokenOff),
            _ if self.is_in_string(byte) => {}
            // Where each record has a line, the next must not pass for a value of one that lacks
            // its end.
            b'{' if before.ends_with(b"\n")
                && !matches!(before.get(1), Some(b'\r' | b'\n'))
                && !(piece.items_start.is_some() && self.depth == items_depth) =>
            {
                return Some(Halt::BrokenOff);
            }
            b'{' | b'[' => {
                if byte == b'[' && (self.depth == 0 || self.depth == 1 && names_items(before)) {
                    piece.items_start = Some(before.len() + 1);
                }
                self.depth += 1;
                halt = (self.depth > DEEPEST).then_some(Halt::TooDeep);
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                match piece.items_start {
                    Some(_) if self.depth == items_depth => {
                        piece.items_end = Some(before.len() + 1)
                    }
                    Some(_) if self.depth < items_depth => piece.items_start = None,
                    _ => {}
                }
                halt = (self.depth == 0).then_some(Halt::End);
            }
            b',' if self.depth == items_depth
                && piece.is_long_list()
                && piece
                    .items_end
                    .is_some_and(|end| before[end..].trim_ascii().is_empty()) =>
            {
                return Some(Halt::LongList);
            }
            _ => {}
        }
        piece.text.push(byte);
        halt
    }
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
            let error = |error| FileError::at(&self.name, self.line, error);
            let (mut count, mut halt) = (0, None);
            for &byte in self.input.fill_buf().map_err(error)? {
                count += 1;
                halt = self.scanner.push(byte, &mut self.piece);
                if halt.is_some() {
                    break;
                }
                self.line += u64::from(byte == b'\n');
            }
            self.input.consume(count);
            let fault = match halt {
                Some(Halt::End) => return Ok(Some(self.piece.take(Syntax::Json))),
                Some(Halt::LongList) => return Ok(self.whole_items()),
                // An editor may have added a line break to a file that was cut off.
                Some(Halt::BrokenOff)
                    if self.buffer()?.trim_ascii().is_empty() && self.is_at_end()? =>
                {
                    return self.end_early();
                }
                Some(Halt::BrokenOff) => {
                    let line = self.line - u64::from(!self.scanner.in_string);
                    self.error(line, "the record breaks off, and others follow it")
                }
                Some(Halt::TooDeep) => self.error(
                    self.line,
                    format!("a record is nested deeper than the limit of {DEEPEST} levels"),
                ),
                None if self.piece.text.len() > LARGEST_BYTES => self.too_large(),
                None => continue,
            };
            return Err(self.earlier_damage().unwrap_or(fault));
        }
    }

    fn is_at_end(&mut self) -> Result<bool, FileError> {
        let count = self.buffer()?.len();
        self.input.consume(count);
        Ok(self.buffer()?.is_empty())
    }

    fn whole_items(&mut self) -> Option<Document> {
        let in_array = self.piece.text.starts_with(b"[");
        let closing: &[u8] = if in_array { b"]" } else { b"]}" };
        self.piece.split(Syntax::Json, closing, self.line)
    }

    fn end_early(&mut self) -> Result<Option<Document>, FileError> {
        if let Some(damage) = self.earlier_damage() {
            return Err(damage);
        }
        self.warn_of_cut(self.line);
        let items = self.whole_items();
        self.piece = Piece::default();
        Ok(items)
    }

    /// A record that lacks a bracket swallows those after it, and must not pass for a cut.
    fn earlier_damage(&self) -> Option<FileError> {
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
        (!error.is_eof()).then(|| self.error(self.piece.line + line.saturating_sub(1), cause))
    }
}

/// The error has the line within `text`.
pub(super) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, (u64, String)> {
    // A shorter text cannot pass a limit.
    if text.len() > 2 * MOST_COLLECTIONS {
        count_values(text).map_err(|cause| (1, cause))?;
    }
    serde_json::from_slice(text).map_err(|error| describe(&error))
}

/// Empty objects and lists take no memory of their own, and count as plain values.
fn count_values(text: &[u8]) -> Result<(), String> {
    let (mut values, mut collections, mut last) = (0, 0, 0);
    let mut scanner = Scanner::default();
    for &byte in text {
        if scanner.is_in_string(byte) || byte.is_ascii_whitespace() {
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
