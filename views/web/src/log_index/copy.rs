//! A compressed log in memory, which gives an event file checkpoints and indexes.

use std::sync::Arc;

use benchfold_core::{Checkpoint, Importer, Log, LogError, Position, Scan, Stored};
use benchfold_files::Record;
use benchfold_log::LogView;
use benchfold_machine::Controller;
use itertools::Itertools;
use serde::Deserialize;

/// So many records are compressed together, and more until their batch ends.
const CHUNK_RECORDS: usize = 200;
/// A recording has no batches.
const MAX_CHUNK_RECORDS: usize = 2000;

/// The records of a SOURCE that is no log. Their positions may have gaps.
pub struct LogCopy {
    importer: Importer<Controller, CompressedLog>,
    pending: Vec<Record>,
    end: Position,
}

impl Default for LogCopy {
    fn default() -> Self {
        Self {
            importer: Importer::new(CompressedLog::default()).without_timers(),
            pending: Vec::new(),
            end: Position::default(),
        }
    }
}

impl LogCopy {
    /// Adds the next record, and skips one that it already has.
    pub fn add(&mut self, record: Record) -> Result<(), LogError> {
        if record.position < self.end {
            return Ok(());
        }
        self.end = record.position.next();
        let limit = match record.entry {
            benchfold_core::Entry::Planned(_) => CHUNK_RECORDS,
            _ => MAX_CHUNK_RECORDS,
        };
        self.pending.push(record);
        match self.pending.len() >= limit {
            true => self.flush(),
            false => Ok(()),
        }
    }

    /// All records so far.
    pub fn view(&mut self) -> Result<LogView, LogError> {
        self.flush()?;
        Ok(LogView::new("a copy".into(), self.importer.log().clone()))
    }

    fn flush(&mut self) -> Result<(), LogError> {
        self.importer.append(&std::mem::take(&mut self.pending))
    }
}

#[derive(Clone, Default)]
struct CompressedLog {
    /// The positions and the records of each append.
    chunks: Vec<(Arc<[Position]>, Lines)>,
    checkpoints: Vec<Arc<StoredCheckpoint>>,
}

struct StoredCheckpoint {
    position: Position,
    recap: Lines,
    index: Vec<Lines>,
}

#[derive(Clone)]
struct Lines(Arc<[u8]>);

fn failed(cause: impl std::fmt::Display) -> LogError {
    LogError::Unusable(format!("the records cannot be kept in memory: {cause}"))
}

impl Lines {
    fn new(lines: &[Vec<u8>]) -> Result<Self, LogError> {
        let compressed = zstd::bulk::compress(&lines.join(&b'\n'), 1);
        compressed.map(|it| Self(it.into())).map_err(failed)
    }

    fn joined(&self) -> Result<Vec<u8>, LogError> {
        zstd::decode_all(&*self.0).map_err(failed)
    }

    fn split(&self) -> Stored<'static> {
        let split = |all: Vec<u8>| {
            all.split(|it| *it == b'\n')
                .map(<[u8]>::to_vec)
                .collect_vec()
        };
        Box::new([self.joined().map(split)].into_iter().flatten_ok())
    }
}

impl CompressedLog {
    fn checkpoint_at(&self, position: Position) -> Option<&StoredCheckpoint> {
        (self.checkpoints.iter().map(|it| &**it)).find(|it| it.position == position)
    }
}

impl Log for CompressedLog {
    fn start(&self) -> Position {
        self.chunks.first().map(|it| it.0[0]).unwrap_or_default()
    }

    fn end(&self) -> Position {
        let last = self.chunks.last().and_then(|it| it.0.last());
        last.map(|it| it.next()).unwrap_or_default()
    }

    fn append(&mut self, records: &[Vec<u8>]) -> Result<(), LogError> {
        #[derive(Deserialize)]
        struct Positioned {
            position: Position,
        }
        if !records.is_empty() {
            let read = records
                .iter()
                .map(|it| serde_json::from_slice::<Positioned>(it));
            let positions = read
                .map_ok(|it| it.position)
                .try_collect()
                .map_err(failed)?;
            self.chunks.push((positions, Lines::new(records)?));
        }
        Ok(())
    }

    fn scan(&self, from: Position) -> Scan<'_> {
        let first = (self.chunks).partition_point(|it| it.0.last() < Some(&from));
        let all = self.chunks[first..]
            .iter()
            .flat_map(|(positions, records)| {
                (positions.iter().zip(records.split()))
                    .map(|(position, record)| Ok((*position, record?)))
            });
        Box::new(all.filter_ok(move |(position, _)| *position >= from))
    }

    fn checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<(), LogError> {
        self.checkpoints.push(Arc::new(StoredCheckpoint {
            position: self.end(),
            recap: Lines::new(&checkpoint.recap.to_vec()?)?,
            index: checkpoint.index.chunks(1).map(Lines::new).try_collect()?,
        }));
        Ok(())
    }

    fn last_checkpoint(&self) -> Position {
        self.checkpoints
            .last()
            .map_or(self.start(), |it| it.position)
    }

    fn checkpoints(&self) -> Result<Vec<Position>, LogError> {
        Ok(self.checkpoints.iter().map(|it| it.position).collect())
    }

    fn recap_at(&self, checkpoint: Position) -> Stored<'_> {
        Box::new((self.checkpoint_at(checkpoint).into_iter()).flat_map(|it| it.recap.split()))
    }

    fn index(&self, checkpoint: Position, part: usize) -> Result<Option<Vec<u8>>, LogError> {
        let found = self
            .checkpoint_at(checkpoint)
            .and_then(|it| it.index.get(part));
        found.map(Lines::joined).transpose()
    }
}
