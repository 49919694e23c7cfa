//! The log in memory, for tests and simulation.

use std::sync::Arc;

use benchfold_core::{Checkpoint, Log, LogError, Position, Retention, Scan, Segment, Stored, Time};

/// A log in memory. Its copies share the records' bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemoryLog {
    start: Position,
    records: Vec<Arc<[u8]>>,
    /// The log's end after each append.
    append_ends: Vec<Position>,
    /// The checkpoints at or after `start`, each with its position.
    checkpoints: Vec<(Position, Arc<StoredCheckpoint>)>,
    /// The keepsakes, each with its checkpoint's position.
    keepsakes: Vec<(Position, Arc<[u8]>)>,
}

#[derive(Debug, PartialEq, Eq)]
struct StoredCheckpoint {
    at: Time,
    snapshot: Vec<u8>,
    recap: Vec<Vec<u8>>,
    index: Vec<Vec<u8>>,
}

impl MemoryLog {
    /// How many appends have stored something, and have not been trimmed.
    pub fn appends(&self) -> usize {
        self.append_ends.len()
    }

    /// The log as it was after the first `appends` of those, like a backup that is restored.
    #[must_use]
    pub fn stale_copy(&self, appends: usize) -> Self {
        let mut copy = self.clone();
        copy.append_ends.truncate(appends);
        let end = copy.append_ends.last().copied().unwrap_or(self.start);
        copy.records.truncate(self.offset(end));
        copy.checkpoints.retain(|(at, _)| *at <= end);
        copy.keepsakes.retain(|(at, _)| *at <= end);
        copy
    }

    fn checkpoint_at(&self, position: Position) -> Option<&StoredCheckpoint> {
        let found = self.checkpoints.iter().find(|(at, _)| *at == position);
        found.map(|(_, checkpoint)| &**checkpoint)
    }

    fn offset(&self, position: Position) -> usize {
        (position.0 - self.start.0) as usize
    }
}

fn bytes<'a>(items: impl IntoIterator<Item = &'a Arc<[u8]>>) -> u64 {
    items.into_iter().map(|item| item.len() as u64).sum()
}

impl Log for MemoryLog {
    fn end(&self) -> Position {
        Position(self.start.0 + self.records.len() as u64)
    }

    fn append(&mut self, records: &[Vec<u8>]) -> Result<(), LogError> {
        if !records.is_empty() {
            let shared = records.iter().map(|record| Arc::from(record.as_slice()));
            self.records.extend(shared);
            self.append_ends.push(self.end());
        }
        Ok(())
    }

    fn scan(&self, from: Position) -> Scan<'_> {
        let positions = (from.max(self.start).0..self.end().0).map(Position);
        Box::new(positions.map(|at| Ok((at, self.records[self.offset(at)].to_vec()))))
    }

    fn start(&self) -> Position {
        self.start
    }

    fn checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<(), LogError> {
        let end = self.end();
        if end > self.last_checkpoint() {
            let kept = StoredCheckpoint {
                at: checkpoint.at,
                snapshot: checkpoint.snapshot.to_vec()?.concat(),
                recap: checkpoint.recap.to_vec()?,
                index: checkpoint.index.clone(),
            };
            let keepsakes = checkpoint.keepsakes.iter().map(|it| (end, it[..].into()));
            self.keepsakes.extend(keepsakes);
            self.checkpoints.push((end, Arc::new(kept)));
        }
        Ok(())
    }

    fn trim(&mut self, retention: &Retention, now: Time) -> Result<(), LogError> {
        let kept = |log: &Self| bytes(log.keepsakes.iter().map(|(_, it)| it));
        while kept(self) > retention.keepsake_bytes() {
            self.keepsakes.remove(0);
        }
        let closing = Vec::from_iter(self.checkpoints.iter().filter(|(at, _)| *at > self.start));
        let mut first = 0;
        let segments = closing.iter().map(|(end, checkpoint)| {
            let end = self.offset(*end);
            Segment {
                bytes: bytes(&self.records[std::mem::replace(&mut first, end)..end]),
                ended: checkpoint.at,
            }
        });
        let total = kept(self) + bytes(&self.records[..self.offset(self.last_checkpoint())]);
        let expired = retention.expired(segments, total, now);
        if let Some(start) = closing[..expired].last().map(|(at, _)| *at) {
            self.records.drain(..self.offset(start));
            self.append_ends.retain(|end| *end > start);
            self.checkpoints.retain(|(at, _)| *at >= start);
            self.start = start;
        }
        Ok(())
    }

    fn last_checkpoint(&self) -> Position {
        self.checkpoints.last().map_or(self.start, |(at, _)| *at)
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        Some(self.checkpoints.last()?.1.snapshot.clone())
    }

    fn recap(&self) -> Stored<'_> {
        self.recap_at(self.start)
    }

    fn keepsakes(&self) -> Stored<'_> {
        let trimmed = self.keepsakes.iter().filter(|(at, _)| *at <= self.start);
        Box::new(trimmed.map(|(_, keepsake)| Ok(keepsake.to_vec())))
    }

    fn checkpoints(&self) -> Result<Vec<Position>, LogError> {
        let all = self.checkpoints.iter().map(|(at, _)| *at);
        Ok(all.filter(|at| *at > self.start).collect())
    }

    fn recap_at(&self, checkpoint: Position) -> Stored<'_> {
        let found = self.checkpoint_at(checkpoint).into_iter();
        Box::new(found.flat_map(|it| &it.recap).cloned().map(Ok))
    }

    fn index(&self, checkpoint: Position, part: usize) -> Result<Option<Vec<u8>>, LogError> {
        Ok((self.checkpoint_at(checkpoint)).and_then(|it| it.index.get(part).cloned()))
    }
}
