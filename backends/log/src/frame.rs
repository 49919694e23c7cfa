//! A batch of records as one zstd frame with a checksum.
//!
//! Most batches are small and much like the ones before them, and would hardly shrink alone. So
//! frames come in groups, and each is compressed against the earlier content of its group. A
//! group can be read, or dropped, without any other.

use std::io;

use zstd::bulk::Compressor;
use zstd::zstd_safe::{self, CParameter, DCtx};

/// A group is closed once it holds this much. That bounds the work of a seek.
const GROUP_BYTES: usize = 256 << 10;
/// A frame is compressed against only so much of its group, since zstd indexes that for each one.
const PREFIX_BYTES: usize = 32 << 10;
const LEVEL: i32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Frame {
    /// Whether it can be read without the frames before it.
    pub(crate) opens_group: bool,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) fn compressor(level: i32) -> io::Result<Compressor<'static>> {
    let mut compressor = Compressor::new(level)?;
    compressor.set_parameter(CParameter::ChecksumFlag(true))?;
    Ok(compressor)
}

/// Adds a record to what a frame will hold.
pub(crate) fn push(content: &mut Vec<u8>, record: &[u8]) {
    // The length starts with zeros, so no group starts with the magic number of a zstd dictionary.
    content.extend((record.len() as u64).to_be_bytes());
    content.extend(record);
}

pub(crate) struct Encoder {
    compressor: Compressor<'static>,
    group: Vec<u8>,
    /// How much of `group` is in frames that were stored.
    stored_bytes: usize,
}

impl Encoder {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self {
            compressor: compressor(LEVEL)?,
            group: Vec::new(),
            stored_bytes: 0,
        })
    }

    /// Later frames build on this one only if [`confirm`](Self::confirm) is called next.
    pub(crate) fn encode(&mut self, records: &[Vec<u8>]) -> io::Result<Frame> {
        self.group.truncate(self.stored_bytes);
        for record in records {
            push(&mut self.group, record);
        }
        let (earlier, content) = self.group.split_at(self.stored_bytes);
        let prefix = &earlier[earlier.len().saturating_sub(PREFIX_BYTES)..];
        Ok(Frame {
            opens_group: earlier.is_empty(),
            bytes: self.compressor.compress_with_prefix(content, prefix)?,
        })
    }

    /// Notes that the last frame was stored.
    pub(crate) fn confirm(&mut self) {
        if self.group.len() >= GROUP_BYTES {
            self.close_group();
        }
        self.stored_bytes = self.group.len();
    }

    pub(crate) fn close_group(&mut self) {
        (self.group, self.stored_bytes) = (Vec::new(), 0);
    }
}

#[derive(Default)]
pub(crate) struct Decoder {
    context: DCtx<'static>,
    group: Vec<u8>,
}

impl Decoder {
    /// Frames must come in order, from one that opens a group.
    pub(crate) fn decode(&mut self, frame: &Frame) -> Result<Vec<Vec<u8>>, &'static str> {
        if frame.opens_group {
            self.group.clear();
        }
        let mut content = Vec::new();
        zstd_safe::get_frame_content_size(&frame.bytes)
            .ok()
            .and_then(|size| usize::try_from(size?).ok())
            .and_then(|size| content.try_reserve_exact(size).ok())
            .ok_or("its size is unreadable")?;
        self.context
            .decompress_using_dict(&mut content, &frame.bytes, &self.group)
            .map_err(zstd_safe::get_error_name)?;
        self.group.extend(&content);
        split(&content).ok_or("its records' lengths do not add up")
    }
}

fn split(mut content: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut records = Vec::new();
    loop {
        let (length, rest) = content.split_first_chunk()?;
        let length = usize::try_from(u64::from_be_bytes(*length)).ok()?;
        let (record, rest) = rest.split_at_checked(length)?;
        records.push(record.to_vec());
        if rest.is_empty() {
            return Some(records);
        }
        content = rest;
    }
}
