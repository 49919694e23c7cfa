//! Splits a stream into lines.

/// A carriage return ends a line too, as progress meters use it. Blank lines are skipped.
/// A long line is cut to `MAX_BYTES + 1`, so that the caller can tell that it was too long.
#[derive(Default)]
pub(super) struct Lines<const MAX_BYTES: usize> {
    partial: Vec<u8>,
}

impl<const MAX_BYTES: usize> Lines<MAX_BYTES> {
    pub(super) fn feed(&mut self, bytes: &[u8], mut emit: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let ends_line = matches!(piece.last(), Some(b'\n' | b'\r'));
            let length = piece.len() - usize::from(ends_line);
            let room = MAX_BYTES + 1 - self.partial.len();
            self.partial.extend_from_slice(&piece[..length.min(room)]);
            if ends_line {
                if !self.partial.trim_ascii().is_empty() {
                    emit(&String::from_utf8_lossy(&self.partial));
                }
                self.partial.clear();
            }
        }
    }
}
