//! Prepares a checkpoint or a trim. Nothing here changes the log until the new contents are stored.

use std::sync::Arc;

use benchfold_core::{Checkpoint, Items, Log, Retention, Time};

use super::contents::{ClosedSegment, Contents, FileKind, KeepsakePack, SegmentStart};
use super::database::Database;
use super::disk;
use super::reader::SledReader;
use crate::error::Result;
use crate::pack::{self, FRAME_BYTES};

/// New keepsakes are added to the last pack while it is smaller than this, so that files stay few.
const KEEPSAKE_PACK_BYTES: u64 = 128 << 10;

/// Packs the open segment, writes `checkpoint`, and begins a new segment.
pub(crate) fn close_segment(log: &SledReader, checkpoint: &Checkpoint) -> Result<SledReader> {
    let (opening, end) = (log.contents.open, log.end);
    disk::require_free_space(log.dir.path(), log.contents.snapshot_bytes as usize)?;
    let mut contents = Contents::clone(&log.contents);
    let write = |kind, items: &Items| {
        pack::write(&log.dir.path_of(kind, end), FRAME_BYTES, |add| {
            items.for_each(add)
        })
    };
    let records = log.dir.path_of(FileKind::Records, opening.first);
    let index = log.dir.path_of(FileKind::Index, end);
    contents.closed.push(ClosedSegment {
        opening,
        end,
        ended: checkpoint.at,
        bytes: pack::write(&records, FRAME_BYTES, |add| {
            log.scan(opening.first).try_for_each(|it| add(&it?.1))
        })?,
        // A frame for each part, so that the first is read without the others.
        index_bytes: Some(pack::write(&index, 0, |add| {
            checkpoint.index.iter().try_for_each(|part| add(part))
        })?),
    });
    contents.open = SegmentStart {
        first: end,
        recap_bytes: Some(write(FileKind::Recap, &checkpoint.recap)?),
    };
    contents.snapshot_bytes = write(FileKind::Snapshot, &checkpoint.snapshot)?;
    if !checkpoint.keepsakes.is_empty() {
        let small = (contents.keepsakes.last()).filter(|it| it.bytes < KEEPSAKE_PACK_BYTES);
        let earlier = small.map(|it| log.pack(FileKind::Keepsakes, it.last));
        let earlier: Option<Vec<_>> = earlier.and_then(|items| items.map(Result::ok).collect());
        contents.keepsakes.pop_if(|_| earlier.is_some());
        let new = checkpoint.keepsakes.iter();
        let new = new.map(|keepsake| [&end.0.to_be_bytes()[..], keepsake].concat());
        let items = Vec::from_iter(earlier.into_iter().flatten().chain(new));
        let bytes = write(FileKind::Keepsakes, &items.into())?;
        contents.keepsakes.push(KeepsakePack { last: end, bytes });
    }
    with_new_segment(log, contents)
}

pub(crate) fn with_new_segment(log: &SledReader, contents: Contents) -> Result<SledReader> {
    let end = contents.open.first;
    disk::require_free_space(log.dir.path(), 0)?;
    let database = Database::open(&log.dir.path_of(FileKind::Sled, end))?;
    database.sync()?;
    log.dir.sync(end)?;
    Ok(SledReader {
        contents: Arc::new(contents),
        database: Arc::new(database),
        end,
        ..log.clone()
    })
}

/// The log without the segments and keepsakes that exceed `retention`.
pub(crate) fn trim(log: &SledReader, retention: &Retention, now: Time) -> SledReader {
    let mut contents = Contents::clone(&log.contents);
    // The newest pack stays, however low the limit.
    while contents.keepsakes.len() > 1 && contents.keepsake_bytes() > retention.keepsake_bytes() {
        contents.keepsakes.remove(0);
    }
    let segments = contents.closed.iter().map(ClosedSegment::segment);
    let expired = retention.expired(segments, contents.bytes(), now);
    contents.closed.drain(..expired);
    SledReader {
        contents: Arc::new(contents),
        ..log.clone()
    }
}
