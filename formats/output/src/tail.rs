//! Keeps the last bytes of an output, for the log.

use std::collections::VecDeque;

use benchfold_events::Output;

#[derive(Default)]
pub(super) struct Tail {
    bytes: VecDeque<u8>,
    cut: bool,
}

impl Tail {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        let excess = (self.bytes.len() + bytes.len()).saturating_sub(Output::MAX_TEXT_BYTES);
        let old = excess.min(self.bytes.len());
        self.cut |= excess > 0;
        self.bytes.drain(..old);
        self.bytes.extend(&bytes[excess - old..]);
    }

    /// Returns the text, and whether its start was cut off.
    pub(super) fn finish(mut self) -> (String, bool) {
        let bytes = self.bytes.make_contiguous();
        let continues_a_character = |byte: &&u8| self.cut && **byte & 0xc0 == 0x80;
        let split = bytes.iter().take(3).take_while(continues_a_character);
        let text = String::from_utf8_lossy(&bytes[split.count()..]);
        // A replacement character is longer than the byte that it replaces.
        let start = text.ceil_char_boundary(text.len().saturating_sub(Output::MAX_TEXT_BYTES));
        (text[start..].to_owned(), self.cut || start > 0)
    }
}
