//! JSON that is safe to print on a terminal.

use std::io::{self, Write};

use serde::Serialize;

/// Writes `value` as indented JSON, and a line break.
pub fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(EscapedJson(&mut *out), value)?;
    writeln!(out)
}

/// Escapes the control characters above ASCII, which JSON allows and some terminals obey.
/// serde_json writes whole characters, and these only within strings.
struct EscapedJson<W>(W);

impl<W: Write> Write for EscapedJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_control = |pair: &[u8]| matches!(pair, [0xc2, 0x80..=0x9f]);
        match bytes.windows(2).position(is_control) {
            Some(0) => write!(self.0, "\\u{:04x}", bytes[1]).map(|()| 2),
            next => {
                let plain = &bytes[..next.unwrap_or(bytes.len())];
                self.0.write_all(plain).map(|()| plain.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
