//! Removes colour codes and other terminal sequences from a stream.

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

/// Unlike a terminal, this ends every sequence at the end of its line, so that a stray escape
/// byte in binary output cannot swallow a result.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Escapes {
    #[default]
    Text,
    Begun,
    /// After `ESC [`, as for a colour.
    Control,
    /// After `ESC ]`, as for a title or a link.
    Command,
}

impl Escapes {
    /// Passes the runs of plain text in `bytes` to `keep`.
    pub(super) fn strip(&mut self, mut bytes: &[u8], mut keep: impl FnMut(&[u8])) {
        if *self == Self::Text && !bytes.contains(&ESCAPE) {
            return keep(bytes);
        }
        while let Some(&byte) = bytes.first() {
            let (next, used) = match (*self, byte) {
                (_, ESCAPE) => (Self::Begun, 1),
                (Self::Text, _) => {
                    let run = bytes.iter().take_while(|byte| **byte != ESCAPE).count();
                    keep(&bytes[..run]);
                    (Self::Text, run)
                }
                (_, b'\n' | b'\r') | (Self::Begun | Self::Control, b'{') => (Self::Text, 0),
                (Self::Begun, b'[') => (Self::Control, 1),
                (Self::Begun, b']') => (Self::Command, 1),
                (Self::Begun, b' '..=b'/') | (Self::Control, b' '..=b'?') => (*self, 1),
                (Self::Begun | Self::Control, _) | (Self::Command, BELL) => (Self::Text, 1),
                (Self::Command, _) => (Self::Command, 1),
            };
            *self = next;
            bytes = &bytes[used..];
        }
    }
}
