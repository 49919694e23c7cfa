//! Reads a file that may be gzipped as text.

use std::io::{self, BufRead, Cursor, Read, Take};

use flate2::read::MultiGzDecoder;

/// Recordings shrink by less than 200 times, and gzip can reach 1,000.
const MAX_RATIO: u64 = 500;
/// Output up to this size is allowed at any ratio.
const UNCHECKED_BYTES: u64 = 8 << 20;

/// [`benchfold_text::decode`], after decompressing `source` if it is gzipped.
pub(crate) fn decode<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let mut magic = Vec::new();
    source.by_ref().take(2).read_to_end(&mut magic)?;
    let is_gzip = magic == [0x1f, 0x8b];
    let source = Cursor::new(magic).chain(source);
    let source: Box<dyn Read> = match is_gzip {
        true => Box::new(LimitedDecoder {
            decoder: MultiGzDecoder::new(source.take(u64::MAX)),
            output_bytes: 0,
        }),
        false => Box::new(source),
    };
    Ok(Box::new(benchfold_text::decode(source)?))
}

/// Fails on a decompression bomb.
struct LimitedDecoder<R> {
    /// The `Take` only counts the compressed bytes, down from `u64::MAX`.
    decoder: MultiGzDecoder<Take<R>>,
    output_bytes: u64,
}

impl<R: Read> Read for LimitedDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.output_bytes += count as u64;
        let input_bytes = u64::MAX - self.decoder.get_ref().limit();
        if self.output_bytes > UNCHECKED_BYTES.max(input_bytes * MAX_RATIO) {
            return Err(io::Error::other(format!(
                "it unpacks to more than the limit of {MAX_RATIO} times its size; if that is \
                 right, unpack it first"
            )));
        }
        Ok(count)
    }
}
