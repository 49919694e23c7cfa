//! Writes an event file.

use std::io::{self, Write};

use serde::Serialize;

use crate::{Header, Record};

/// Writes an event file. It does not buffer.
pub struct EventWriter<W>(W);

impl<W: Write> EventWriter<W> {
    /// Writes the header.
    pub fn new(out: W, header: &Header) -> io::Result<Self> {
        let mut writer = Self(out);
        writer.line(header).map(|()| writer)
    }

    /// Writes a record.
    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        self.line(record)
    }

    /// The underlying writer.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.0
    }

    /// Also escapes the non-ASCII control characters, which JSON allows and some terminals obey.
    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let text = serde_json::to_string(value)?;
        let mut line = String::with_capacity(text.len() + 1);
        for c in text.chars() {
            match c.is_control() {
                true => line += &format!("\\u{:04x}", u32::from(c)),
                false => line.push(c),
            }
        }
        line.push('\n');
        self.0.write_all(line.as_bytes())
    }
}
