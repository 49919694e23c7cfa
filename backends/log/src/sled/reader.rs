//! Reads a log on disk, from its packs and from sled.

use std::sync::Arc;

use benchfold_core::{Log, LogError, Position, Scan, Stored};

use super::batches::Batches;
use super::contents::{ClosedSegment, Contents, FileKind};
use super::database::Database;
use super::folder::LogDir;
use crate::error::{read_only_error, truncated_error, until_error};
use crate::pack;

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
    pub(crate) fn pack(&self, kind: FileKind, position: Position) -> Stored<'_> {
        let error = match pack::open(self.dir.path_of(kind, position)) {
            Ok(items) => return Box::new(items),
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
        let all = (closed.opening.first.0..closed.end.0).map(read);
        Box::new(all.filter(move |it| !it.as_ref().is_ok_and(|(at, _)| *at < from)))
    }

    fn scan_open(&self, from: Position) -> Scan<'_> {
        let mut batches = match Batches::around(&self.database, self.contents.open.first, from) {
            Ok(batches) => batches,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        let mut batch = (0..).zip(Vec::new());
        Box::new(std::iter::from_fn(move || {
            loop {
                if let Some((position, record)) = batch.find(|(position, _)| *position >= from.0) {
                    return Some(Ok((Position(position), record)));
                }
                let first = Some(batches.position()).filter(|first| *first < self.end)?;
                match batches.read() {
                    Ok(Some(records)) => batch = (first.0..).zip(records),
                    Ok(None) => return Some(Err(truncated_error(first, self.end))),
                    Err(error) => return Some(Err(error)),
                }
            }
        }))
    }
}

impl Log for SledReader {
    fn end(&self) -> Position {
        self.end
    }

    fn append(&mut self, _: &[Vec<u8>]) -> Result<(), LogError> {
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
        self.contents.open.recap_bytes?;
        pack::snapshot(self.pack(FileKind::Snapshot, self.last_checkpoint()))
    }

    fn recap(&self) -> Stored<'_> {
        let opening = self.contents.oldest_start();
        let recap = opening
            .recap_bytes
            .map(|_| self.pack(FileKind::Recap, opening.first));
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
            // Keepsakes never expire, so failing on a damaged one would keep the rest unreadable
            // for good.
            Err(LogError::Damaged(cause)) => {
                tracing::warn!("some results from before the log's start are lost: {cause}");
                None
            }
            Err(error) => Some(Err(error)),
        });
        Box::new(until_error(kept))
    }
}
