//! Writes an event file.

use std::io::{self, Write};

use benchfold_text::escape_unprintable;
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

    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let line = escape_unprintable(&serde_json::to_string(value)?) + "\n";
        self.0.write_all(line.as_bytes())
    }
}
