//! Packs: the write-once format of closed segments and of the parts of a checkpoint.
//!
//! A pack is a list of items. It is stored as zstd frames, each preceded by its length, and ends
//! with a length of zero.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use benchfold_core::{LogError, Stored};

use crate::error::{IoContext, Result};
use crate::frame::{self, Decoder, Frame};
use crate::scan::paged;

/// The uncompressed size of one frame. Writers and readers hold one frame at a time.
pub(crate) const FRAME_BYTES: usize = 512 << 10;

/// Adds an item to the pack that is being written.
type Add<'a> = &'a mut dyn FnMut(&[u8]) -> Result;

/// Writes what `fill` adds to `output`. A frame ends once it holds `frame_bytes`. `name` is for error messages.
pub(crate) fn write_to<W: Write>(
    name: &Path,
    mut output: W,
    frame_bytes: usize,
    fill: impl FnOnce(Add) -> Result,
) -> Result<W> {
    let (mut compressor, mut content) = (frame::compressor(3).at(name)?, Vec::new());
    let mut end_frame = |content: &mut Vec<u8>| {
        let frame = compressor.compress(content).at(name)?;
        content.clear();
        let length = (frame.len() as u64).to_be_bytes();
        output.write_all(&[&length[..], &frame].concat()).at(name)
    };
    fill(&mut |item| {
        frame::push(&mut content, item);
        match content.len() >= frame_bytes {
            true => end_frame(&mut content),
            false => Ok(()),
        }
    })?;
    if !content.is_empty() {
        end_frame(&mut content)?;
    }
    output.write_all(&[0; 8]).at(name)?;
    Ok(output)
}

/// Writes a file durably, and gives its size.
pub(crate) fn write(
    path: &Path,
    frame_bytes: usize,
    fill: impl FnOnce(Add) -> Result,
) -> Result<u64> {
    let file = write_to(path, File::create(path).at(path)?, frame_bytes, fill)?;
    file.sync_all().at(path)?;
    Ok(file.metadata().at(path)?.len())
}

pub(crate) fn open(path: PathBuf) -> Result<Stored<'static>> {
    match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(damaged(&path, "it is missing")),
        file => Ok(read(path.clone(), BufReader::new(file.at(&path)?))),
    }
}

/// The items of a pack, up to its first error. `name` is for error messages.
pub(crate) fn read(name: PathBuf, mut input: impl Read + 'static) -> Stored<'static> {
    let mut decoder = Decoder::default();
    Box::new(paged(move || {
        let mut read_exactly = |length: u64| {
            let mut bytes = Vec::new();
            let mut part = (&mut input).take(length);
            part.read_to_end(&mut bytes).at(&name)?;
            match bytes.len() as u64 == length {
                true => Ok(bytes),
                false => Err(damaged(&name, "it is cut short")),
            }
        };
        let length = read_exactly(8)?.try_into().unwrap_or_default();
        let bytes = read_exactly(u64::from_be_bytes(length))?;
        let items = match bytes.is_empty() {
            false => decoder.decode(&Frame {
                opens_group: true,
                bytes,
            }),
            true if matches!(input.read(&mut [0]), Ok(0)) => Ok(Vec::new()),
            true => Err("it has a hole"),
        };
        items.map_err(|cause| damaged(&name, cause))
    }))
}

/// The pieces of a snapshot, with a warning if one is damaged.
pub(crate) fn snapshot_pieces(pieces: Stored) -> Stored {
    let warn =
        |error: &_| tracing::warn!("the snapshot is not used, which only costs time: {error}");
    Box::new(pieces.map(move |piece| piece.inspect_err(warn)))
}

/// `None` if there is no piece, or a damaged one.
pub(crate) fn join(pieces: Stored) -> Option<Vec<u8>> {
    let pieces = pieces.collect::<Result<Vec<_>>>().ok()?;
    (!pieces.is_empty()).then(|| pieces.concat())
}

fn damaged(name: &Path, cause: &str) -> LogError {
    LogError::Damaged(format!("{}: {cause}", name.display()))
}
