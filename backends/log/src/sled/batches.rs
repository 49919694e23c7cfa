//! Stores frames as sled's keys and values.
//!
//! A key is the position of the batch's first record and a part number, both big-endian. A value is
//! a byte of flags and a piece of the frame. Most batches have one part. A batch exists only once
//! its last part does, which makes an append of any size atomic.

use benchfold_core::Position;

use super::database::{Database, call_sled};
use crate::error::{Result, damaged_batch};
use crate::frame::{Decoder, Frame};

/// The largest piece of a frame in one value. sled moves a page of over 2 MiB to a "blob" file,
/// which it never syncs, and a page holds up to 17 values.
const PART_BYTES: usize = 64 << 10;
const OPENS_GROUP: u8 = 1;
const LAST_PART: u8 = 2;

fn key(first: Position, part: u32) -> Vec<u8> {
    [&first.0.to_be_bytes()[..], &part.to_be_bytes()].concat()
}

/// Hands a frame to sled. It is not durable yet.
pub(crate) fn insert(database: &Database, first: Position, frame: &Frame) -> Result {
    let mut pieces = (0..).zip(frame.bytes.chunks(PART_BYTES)).peekable();
    while let Some((part, piece)) = pieces.next() {
        let flags = (u8::from(frame.opens_group && part == 0) * OPENS_GROUP)
            | (u8::from(pieces.peek().is_none()) * LAST_PART);
        let value = [&[flags], piece].concat();
        call_sled(|| database.tree().insert(key(first, part), value))?;
    }
    Ok(())
}

/// Removes what an interrupted append left at `end`.
pub(crate) fn remove_from(database: &Database, end: Position) -> Result {
    let tree = database.tree();
    while let Some((key, _)) = call_sled(|| tree.range(key(end, 0)..).next_back().transpose())? {
        call_sled(|| tree.remove(key))?;
    }
    Ok(())
}

/// Reads whole batches in order, and checks that each begins where the one before it ended.
pub(crate) struct Batches {
    entries: sled::Iter,
    decoder: Decoder,
    /// The position of the first record that has not been read.
    pub(crate) next: Position,
}

impl Batches {
    /// Begins with the group that holds `position`, in the segment that begins at `start`.
    pub(crate) fn around(database: &Database, start: Position, position: Position) -> Result<Self> {
        let tree = database.tree();
        let mut earlier = tree.range(..=key(position, 0));
        let mut next = start;
        while let Some((key, value)) = call_sled(|| earlier.next_back().transpose())? {
            if let (Some(first), Some(flags)) = (key.first_chunk(), value.first())
                && flags & OPENS_GROUP != 0
            {
                next = Position(u64::from_be_bytes(*first));
                break;
            }
        }
        Ok(Self {
            entries: tree.range(key(next, 0)..),
            decoder: Decoder::default(),
            next,
        })
    }

    /// The records of the next batch. One that lacks its last part was never acknowledged.
    pub(crate) fn read(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        let first = self.next;
        let mut frame = Frame::default();
        for part in 0.. {
            let Some((found, value)) = call_sled(|| self.entries.next().transpose())? else {
                return Ok(None);
            };
            let (flags, piece) = value
                .split_first()
                .filter(|_| found == key(first, part))
                .ok_or_else(|| damaged_batch(first, "it is missing, whole or in part"))?;
            frame.opens_group |= flags & OPENS_GROUP != 0;
            frame.bytes.extend(piece);
            if flags & LAST_PART != 0 {
                break;
            }
        }
        let decoded = self.decoder.decode(&frame);
        let records = decoded.map_err(|cause| damaged_batch(first, cause))?;
        self.next = Position(first.0.saturating_add(records.len() as u64));
        Ok(Some(records))
    }
}
