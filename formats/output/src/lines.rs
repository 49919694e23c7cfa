//! Splits a stream into lines.

/// A line splitter. A carriage return ends a line too, as progress meters use it. Blank lines are
/// skipped.
pub(super) struct Lines {
    partial: Vec<u8>,
    max_bytes: usize,
}

impl Lines {
    /// A longer line is cut to `max_bytes + 1`, so that the caller can tell that it was too long.
    pub(super) fn new(max_bytes: usize) -> Self {
        Self {
            partial: Vec::new(),
            max_bytes,
        }
    }

    pub(super) fn feed(&mut self, bytes: &[u8], mut emit: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let ends_line = matches!(piece.last(), Some(b'\n' | b'\r'));
            let length = piece.len() - usize::from(ends_line);
            let room = self.max_bytes + 1 - self.partial.len();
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
