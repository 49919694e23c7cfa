//! From bytes to text.

/// UTF-8 or UTF-16. The error is the text before the fault.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    // Our files start with ASCII, so the zero bytes tell the encoding where no mark does.
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, ..] | [_, 0, 0, 0, ..] => Err(String::new()),
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, ..] => utf16(bytes, u16::from_be_bytes),
        _ => str::from_utf8(bytes)
            .map(str::to_owned)
            .map_err(|error| String::from_utf8_lossy(&bytes[..error.valid_up_to()]).into_owned()),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::new();
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        match character {
            Ok(character) => text.push(character),
            Err(_) => return Err(text),
        }
    }
    if odd.is_empty() { Ok(text) } else { Err(text) }
}
