//! Decodes the bytes of a file as text.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Streams `source` without its byte-order mark, and as UTF-8 if the mark says UTF-16. Any other
/// bytes pass unchanged, so the caller decides what an invalid one means.
pub fn decode<R: Read>(source: R) -> io::Result<impl BufRead + use<R>> {
    let decoder = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let mut text = BufReader::with_capacity(64 << 10, decoder);
    // UTF-16 without a mark can be valid UTF-8, in which a pattern would read 12 as 1 and 2.
    if let [0, 1..=255, ..] | [1..=255, 0, ..] = text.fill_buf()? {
        let cause = "this is not UTF-8, nor UTF-16 with a byte-order mark; save the file as UTF-8";
        return Err(io::Error::new(ErrorKind::InvalidData, cause));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> io::Result<Vec<u8>> {
        decode(bytes)?.bytes().collect()
    }

    #[test]
    fn a_mark_decides_the_encoding_and_other_bytes_pass_unchanged() {
        for bytes in [
            &b"1\xc2\xb5"[..],
            b"\xef\xbb\xbf1\xc2\xb5",
            b"\xff\xfe1\0\xb5\0",
            b"\xfe\xff\x001\0\xb5",
        ] {
            assert_eq!(read(bytes).unwrap(), "1µ".as_bytes(), "{bytes:?}");
        }
        for bytes in [&b""[..], b"1", b"1\xb5", b"\0\0\0 1"] {
            assert_eq!(read(bytes).unwrap(), bytes);
        }
    }

    #[test]
    fn utf_16_without_a_mark_is_refused() {
        for bytes in [b"1\x002\0", b"\x001\x002"] {
            let cause = read(bytes).unwrap_err().to_string();
            assert!(cause.contains("byte-order mark"), "{cause}");
        }
    }
}
