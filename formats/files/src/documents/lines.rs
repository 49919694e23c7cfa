//! A stream of text, one line at a time. A very long line comes in parts.

use std::io::{self, BufRead, ErrorKind, Read};
use std::ops::Range;

use super::shell_noise;

const MAX_PART_BYTES: u64 = 64 << 10;

pub(super) struct Lines<'a> {
    input: Box<dyn BufRead + 'a>,
    text: Vec<u8>,
    rest: Range<usize>,
    /// Whether lines end in a lone carriage return. The first part of the file decides it.
    ends_in_cr: Option<bool>,
    pub(super) is_gzip_truncated: bool,
}

impl<'a> Lines<'a> {
    pub(super) fn new(input: Box<dyn BufRead + 'a>) -> Self {
        Self {
            input,
            text: Vec::new(),
            rest: 0..0,
            ends_in_cr: None,
            is_gzip_truncated: false,
        }
    }

    pub(super) fn rest(&self) -> &[u8] {
        &self.text[self.rest.clone()]
    }

    pub(super) fn consume(&mut self, count: usize) {
        self.rest.start += count;
    }

    /// Moves to the next line or part, and returns whether there is one.
    pub(super) fn advance(&mut self) -> io::Result<bool> {
        let mut start = self.rest.end;
        if start == self.text.len() {
            (start, self.rest) = (0, 0..0);
            if !self.fill()? {
                return Ok(false);
            }
        }
        let mut length = self.text.len() - start;
        if self.ends_in_cr == Some(true) {
            length = (&self.text[start..]).skip_until(b'\n')?;
        }
        self.rest = start..start + length;
        Ok(true)
    }

    fn fill(&mut self) -> io::Result<bool> {
        self.text.clear();
        if !self.is_gzip_truncated {
            let mut part = self.input.by_ref().take(MAX_PART_BYTES);
            match part.read_until(b'\n', &mut self.text) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    self.is_gzip_truncated = true
                }
                result => drop(result?),
            }
        }
        let has_more = !self.text.is_empty();
        let lacks_lf = || self.text.contains(&b'\r') && !self.text.ends_with(b"\n");
        if *self.ends_in_cr.get_or_insert_with(lacks_lf) {
            let ends = self.text.iter_mut().filter(|byte| **byte == b'\r');
            ends.for_each(|byte| *byte = b'\n');
        }
        shell_noise::remove_styling(&mut self.text);
        Ok(has_more)
    }
}
