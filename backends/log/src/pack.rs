//! Packs: the write-once format of closed segments and of the parts of a checkpoint.
//!
//! A pack is a list of items. It is stored as zstd frames, each preceded by its length, and ends
//! with a length of zero.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use benchfold_core::LogError;
use zstd::bulk::Compressor;

use crate::error::IoContext;
use crate::frame::{self, Decoder, Frame};

/// The uncompressed size of one frame. Writers and readers hold one frame at a time.
const FRAME_BYTES: usize = 512 << 10;

pub(crate) struct PackWriter<'a, W> {
    /// The name that error messages use.
    name: &'a Path,
    output: W,
    compressor: Compressor<'static>,
    content: Vec<u8>,
}

impl<W: Write> PackWriter<'_, W> {
    pub(crate) fn add(&mut self, item: &[u8]) -> Result<(), LogError> {
        frame::push(&mut self.content, item);
        match self.content.len() >= FRAME_BYTES {
            true => self.end_frame(),
            false => Ok(()),
        }
    }

    fn end_frame(&mut self) -> Result<(), LogError> {
        let frame = self.compressor.compress(&self.content).at(self.name)?;
        self.content.clear();
        let length = (frame.len() as u64).to_be_bytes();
        let framed = [&length[..], &frame].concat();
        self.output.write_all(&framed).at(self.name)
    }
}

/// Writes what `fill` adds to `output`.
pub(crate) fn write_to<W: Write>(
    name: &Path,
    output: W,
    fill: impl FnOnce(&mut PackWriter<W>) -> Result<(), LogError>,
) -> Result<W, LogError> {
    let mut packer = PackWriter {
        name,
        output,
        compressor: frame::compressor(3).at(name)?,
        content: Vec::new(),
    };
    fill(&mut packer)?;
    if !packer.content.is_empty() {
        packer.end_frame()?;
    }
    packer.output.write_all(&[0; 8]).at(name)?;
    Ok(packer.output)
}

/// Writes a file durably, and gives its size.
pub(crate) fn write(
    path: &Path,
    fill: impl FnOnce(&mut PackWriter<File>) -> Result<(), LogError>,
) -> Result<u64, LogError> {
    let file = write_to(path, File::create(path).at(path)?, fill)?;
    file.sync_all().at(path)?;
    Ok(file.metadata().at(path)?.len())
}

/// The items of a pack. It ends after its first error.
pub(crate) struct PackReader<R> {
    /// The name that error messages use.
    name: PathBuf,
    /// `None` at the end.
    input: Option<R>,
    decoder: Decoder,
    frame: std::vec::IntoIter<Vec<u8>>,
}

pub(crate) fn open(path: PathBuf) -> Result<PackReader<BufReader<File>>, LogError> {
    match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(damaged(&path, "it is missing")),
        other => Ok(PackReader::new(&path, BufReader::new(other.at(&path)?))),
    }
}

impl<R: Read> PackReader<R> {
    pub(crate) fn new(name: impl Into<PathBuf>, input: R) -> Self {
        Self {
            name: name.into(),
            input: Some(input),
            decoder: Decoder::default(),
            frame: Default::default(),
        }
    }

    fn read(&self, input: &mut R, length: u64) -> Result<Vec<u8>, LogError> {
        let mut bytes = Vec::new();
        input.take(length).read_to_end(&mut bytes).at(&self.name)?;
        match bytes.len() as u64 == length {
            true => Ok(bytes),
            false => Err(damaged(&self.name, "it is cut short")),
        }
    }

    fn read_frame(&mut self, mut input: R) -> Result<(), LogError> {
        let length = self.read(&mut input, 8)?.try_into().unwrap_or_default();
        let bytes = self.read(&mut input, u64::from_be_bytes(length))?;
        if bytes.is_empty() {
            return match input.read(&mut [0]) {
                Ok(0) => Ok(()),
                _ => Err(damaged(&self.name, "it has a hole")),
            };
        }
        let items = self.decoder.decode(&Frame {
            opens_group: true,
            bytes,
        });
        self.frame = items
            .map_err(|cause| damaged(&self.name, cause))?
            .into_iter();
        self.input = Some(input);
        Ok(())
    }
}

impl<R: Read> Iterator for PackReader<R> {
    type Item = Result<Vec<u8>, LogError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(item) = self.frame.next() {
                return Some(Ok(item));
            }
            let input = self.input.take()?;
            if let Err(error) = self.read_frame(input) {
                return Some(Err(error));
            }
        }
    }
}

/// Joins the pieces of a snapshot. If one is damaged, it warns and gives `None`.
pub(crate) fn snapshot(
    mut pieces: impl Iterator<Item = Result<Vec<u8>, LogError>>,
) -> Option<Vec<u8>> {
    let mut whole = Vec::new();
    let read = pieces.try_for_each(|piece| piece.map(|piece| whole.extend(piece)));
    let warn =
        |error: &_| tracing::warn!("the snapshot is not used, which only costs time: {error}");
    read.inspect_err(warn).ok().map(|()| whole)
}

fn damaged(name: &Path, cause: &str) -> LogError {
    LogError::Damaged(format!("{}: {cause}", name.display()))
}
