//! Reads a log on disk, from its packs and from sled.

use std::path::Path;
use std::sync::Arc;

use benchfold_core::{Log, LogError, Position, Scan, Stored};
use itertools::Itertools;

use super::batches::Batches;
use super::contents::{ClosedSegment, Contents, FileKind};
use super::database::Database;
use super::folder::LogDir;
use crate::error::{Result, read_only_error, truncated_error};
use crate::pack;
use crate::scan::{paged, starting_at, until_error};

/// A [`SledLog`](crate::SledLog) as it was at one moment.
#[derive(Clone)]
pub(crate) struct SledReader {
    pub(crate) dir: LogDir,
    pub(crate) world: Arc<str>,
    pub(crate) contents: Arc<Contents>,
    pub(crate) database: Arc<Database>,
    pub(crate) end: Position,
}

impl SledReader {
    /// The log up to its high-water mark.
    pub(crate) fn open(
        dir: LogDir,
        world: String,
        open_database: impl FnOnce(&Path) -> Result<Database>,
    ) -> Result<Self> {
        let (end, contents) = (dir.acknowledged()?, Arc::new(dir.contents()?));
        let database = open_database(&dir.path_of(FileKind::Sled, contents.open.first))?;
        Ok(Self {
            dir,
            world: world.into(),
            contents,
            database: Arc::new(database),
            end,
        })
    }

    /// The end of sled's complete batches. After a crash, those beyond the high-water mark count.
    pub(crate) fn stored_end(&self) -> Result<Position> {
        let mut batches =
            Batches::around(&self.database, self.last_checkpoint(), Position(u64::MAX))?;
        while batches.read()?.is_some() {}
        Ok(batches.next)
    }

    pub(crate) fn pack(&self, kind: FileKind, position: Position) -> Stored<'_> {
        let error = match pack::open(self.dir.path_of(kind, position)) {
            Ok(items) => return items,
            Err(error) => error,
        };
        let name = kind.name(position);
        let error = match self.dir.contents() {
            Ok(now) if !now.names().any(|it| it == name) => {
                LogError::Unusable("the log was trimmed while it was being read; try again".into())
            }
            _ => error,
        };
        Box::new(std::iter::once(Err(error)))
    }

    fn scan_closed(&self, closed: ClosedSegment, from: Position) -> Scan<'_> {
        let mut records = self.pack(FileKind::Records, closed.opening.first);
        let read = move |position| match records.next() {
            Some(record) => Ok((Position(position), record?)),
            None => Err(truncated_error(Position(position), closed.end)),
        };
        starting_at(from, (closed.opening.first.0..closed.end.0).map(read))
    }

    fn scan_open(&self, from: Position) -> Scan<'_> {
        let mut batches = match Batches::around(&self.database, self.contents.open.first, from) {
            Ok(batches) => batches,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        let records = paged(move || {
            let first = batches.next;
            if first >= self.end {
                return Ok(Vec::new());
            }
            let records = (batches.read()?).ok_or_else(|| truncated_error(first, self.end))?;
            Ok((first.0..).map(Position).zip(records).collect())
        });
        starting_at(from, records)
    }
}

impl Log for SledReader {
    fn end(&self) -> Position {
        self.end
    }

    fn append(&mut self, _: &[Vec<u8>]) -> Result {
        Err(read_only_error())
    }

    fn scan(&self, from: Position) -> Scan<'_> {
        let closed = self.contents.closed.iter().filter(move |it| it.end > from);
        let closed = closed.flat_map(move |it| self.scan_closed(*it, from));
        let open = std::iter::once_with(move || self.scan_open(from)).flatten();
        Box::new(until_error(closed.chain(open)))
    }

    fn start(&self) -> Position {
        self.contents.oldest_start().first
    }

    fn last_checkpoint(&self) -> Position {
        self.contents.open.first
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        pack::join(self.snapshot_pieces())
    }

    fn snapshot_pieces(&self) -> Stored<'_> {
        let open = self.contents.open;
        let pack = (open.recap_bytes).map(|_| self.pack(FileKind::Snapshot, open.first));
        pack::snapshot_pieces(Box::new(pack.into_iter().flatten()))
    }

    fn checkpoints(&self) -> Result<Vec<Position>> {
        Ok(self.contents.closed.iter().map(|it| it.end).collect())
    }

    fn recap_at(&self, checkpoint: Position) -> Stored<'_> {
        self.pack(FileKind::Recap, checkpoint)
    }

    fn index(&self, checkpoint: Position, part: usize) -> Result<Option<Vec<u8>>> {
        let closed = &self.contents.closed;
        match closed.binary_search_by_key(&checkpoint, |it| it.end) {
            Ok(found) if closed[found].index_bytes.is_some() => {
                let parts = self.pack(FileKind::Index, checkpoint);
                parts.process_results(|mut parts| parts.nth(part))
            }
            _ => Ok(None),
        }
    }

    fn recap(&self) -> Stored<'_> {
        let start = self.contents.oldest_start();
        let recap = (start.recap_bytes).map(|_| self.pack(FileKind::Recap, start.first));
        Box::new(recap.into_iter().flatten())
    }

    fn keepsakes(&self) -> Stored<'_> {
        let packs = self.contents.keepsakes.iter();
        let items = packs.flat_map(|it| self.pack(FileKind::Keepsakes, it.last));
        let kept = items.filter_map(|item| match item {
            Ok(item) => {
                let (checkpoint, keepsake) = item.split_first_chunk()?;
                let is_trimmed = u64::from_be_bytes(*checkpoint) <= self.start().0;
                is_trimmed.then(|| Ok(keepsake.to_vec()))
            }
            // Keepsakes never expire, so a damaged one must not keep the rest unreadable.
            Err(LogError::Damaged(cause)) => {
                tracing::warn!("some results from before the log's start are lost: {cause}");
                None
            }
            Err(error) => Some(Err(error)),
        });
        Box::new(until_error(kept))
    }
}
