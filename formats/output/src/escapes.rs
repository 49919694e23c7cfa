//! Removes colour codes and other terminal sequences from a stream.

use anstream::adapter::StripBytes;

const ESCAPE: u8 = 0x1b;

#[derive(Default)]
pub(super) struct EscapeFilter {
    stripper: StripBytes,
    /// The byte after the last escape. It is `]` in a title or a link.
    introducer: Option<u8>,
}

impl EscapeFilter {
    /// Passes the runs of plain text in `bytes` to `keep`. Only the sequences go through
    /// `StripBytes`, which also drops invalid UTF-8: a code page's `µs` would become `s`.
    pub(super) fn strip(&mut self, mut bytes: &[u8], mut keep: impl FnMut(&[u8])) {
        while let Some(&byte) = bytes.first() {
            let mut used = 1;
            // A stray escape must not swallow a result, but a title may quote one.
            let ends_sequence =
                matches!(byte, b'\n' | b'\r') || byte == b'{' && self.introducer != Some(b']');
            if ends_sequence || byte != ESCAPE && self.stripper == StripBytes::new() {
                self.stripper = StripBytes::new();
                used = bytes.iter().take_while(|byte| **byte != ESCAPE).count();
                keep(&bytes[..used]);
            } else {
                self.introducer = self.introducer.or(Some(byte)).filter(|_| byte != ESCAPE);
                self.stripper.strip_next(&[byte]).for_each(&mut keep);
            }
            bytes = &bytes[used..];
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_sequences_are_removed_however_the_stream_is_split() {
        let text = b"\x1b[1m1 \xb5s\x1b[0m\x08\t\x1b]0;{\xc3\xa9}\x1b\\a\x1b]open\nb\x1b[{";
        for size in 1..=text.len() {
            let (mut escapes, mut plain) = (super::EscapeFilter::default(), Vec::new());
            for piece in text.chunks(size) {
                escapes.strip(piece, |run| plain.extend_from_slice(run));
            }
            assert_eq!(plain, b"1 \xb5s\x08\ta\nb{");
        }
    }
}
