//! From bytes, however they were saved, to UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// Recordings shrink by less than 200 times, and gzip can reach 1,000.
const GREATEST_RATIO: u64 = 500;
const UNCHECKED_BYTES: u64 = 8 << 20;

/// Unpacks gzip, decodes UTF-16 and drops a byte-order mark.
pub(crate) fn decode<'a>(source: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let (start, source) = peek(source)?;
    let source: Box<dyn Read> = match start[..] {
        [0x1f, 0x8b] => Box::new(Unpacked {
            decoder: MultiGzDecoder::new(Counted { source, bytes: 0 }),
            bytes: 0,
        }),
        _ => Box::new(source),
    };
    let (start, source) = peek(source)?;
    // These files begin with ASCII, so a zero byte tells the encoding where no mark does.
    let mark: &[u8] = match start[..] {
        [1..=0x7f, 0] => &[0xff, 0xfe],
        [0, 1..=0x7f] => &[0xfe, 0xff],
        _ => &[],
    };
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(mark.chain(source));
    Ok(Box::new(BufReader::with_capacity(64 << 10, text)))
}

fn peek<R: Read>(mut source: R) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut start = Vec::new();
    source.by_ref().take(2).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(source)))
}

struct Counted<R> {
    source: R,
    bytes: u64,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.bytes += count as u64;
        Ok(count)
    }
}

struct Unpacked<R> {
    decoder: MultiGzDecoder<Counted<R>>,
    bytes: u64,
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.bytes += count as u64;
        if self.bytes > UNCHECKED_BYTES.max(self.decoder.get_ref().bytes * GREATEST_RATIO) {
            return Err(io::Error::other(format!(
                "it unpacks to more than the limit of {GREATEST_RATIO} times its size; if that is \
                 right, unpack it first"
            )));
        }
        Ok(count)
    }
}
