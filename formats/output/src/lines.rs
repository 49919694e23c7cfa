//! Splits a stream into lines.

/// A carriage return ends a line too, as progress meters use it. Blank lines are left out.
pub(super) struct Lines {
    open: Vec<u8>,
    longest_bytes: usize,
}

impl Lines {
    /// A longer line is passed on cut, and still longer than `longest_bytes`.
    pub(super) fn new(longest_bytes: usize) -> Self {
        Self {
            open: Vec::new(),
            longest_bytes,
        }
    }

    pub(super) fn feed(&mut self, bytes: &[u8], mut take: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let ends_line = matches!(piece.last(), Some(b'\n' | b'\r'));
            let length = piece.len() - usize::from(ends_line);
            let room = self.longest_bytes + 1 - self.open.len();
            self.open.extend_from_slice(&piece[..length.min(room)]);
            if ends_line {
                if !self.open.trim_ascii().is_empty() {
                    take(&String::from_utf8_lossy(&self.open));
                }
                self.open.clear();
            }
        }
    }
}
