//! A log's state at any record.
//!
//! What is alive there is folded from the nearest checkpoint. What was deleted before it comes from
//! the indexes of the earlier segments.

mod copy;
mod cursor;
mod record_summary;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use benchfold_core::{Log, LogError, Position};
use benchfold_files::Header;
use benchfold_log::LogView;
use benchfold_replay::{Segment, state_at};
use itertools::Itertools;

pub use copy::LogCopy;
use cursor::Cursor;
pub(crate) use record_summary::RecordSummary;
pub use state::{LogState, ObjectState};

/// Gives the state [`at`](Self::at) any record of a log, and keeps what makes the next one cheaper.
pub struct LogIndex {
    header: Header,
    log: LogView,
    segments: Vec<Arc<Segment>>,
    cursor: Option<Cursor>,
    /// The thread that reads the indexes of segments, while one does.
    loader: Option<mpsc::Receiver<Result<(), LogError>>>,
}

impl LogIndex {
    /// Reads nothing yet.
    pub fn new(header: Header, log: LogView) -> Self {
        Self {
            header,
            log,
            segments: Vec::new(),
            cursor: None,
            loader: None,
        }
    }

    /// Takes a later view of the same log.
    pub(crate) fn set_log(&mut self, log: LogView) {
        // A loader of the earlier view may fail on what has been trimmed since.
        self.loader.take_if(|_| log.start() != self.log.start());
        self.log = log;
    }

    /// Calls `read` with the state after the record at `position` or the nearest one, or else at the
    /// log's end. After `patience`, it goes without the indexes that are not read yet.
    pub fn at<T>(
        &mut self,
        position: Option<Position>,
        patience: Duration,
        read: impl FnOnce(&LogState) -> T,
    ) -> Result<T, LogError> {
        self.list_segments()?;
        let (start, end) = (self.log.start(), self.log.end());
        let last = Position(end.0.saturating_sub(1));
        let target = position.map_or(last, |it| it.max(start).min(last));
        let count = self.segments.partition_point(|it| it.range.start <= target);
        let number = match start < end {
            true => count - 1,
            false => count,
        };
        let deadline = Instant::now().checked_add(patience);
        // The indexes are read while the cursor moves.
        self.start_loader(number);
        let (cursor, damage) = self.seek(number, target)?;
        let earlier = (self.segments).partition_point(|it| it.range.end <= cursor.segment_start);
        self.await_loader(earlier, deadline)?;
        let cursor = self.cursor.insert(cursor);
        LogState::new(
            &self.log,
            &self.header,
            &self.segments,
            earlier,
            cursor,
            damage,
        )
        .read(read)
    }

    fn await_loader(&mut self, count: usize, deadline: Option<Instant>) -> Result<(), LogError> {
        while let Some(loader) = &self.loader {
            match loader.recv_timeout(deadline.map_or(Duration::MAX, |it| it - Instant::now())) {
                Err(mpsc::RecvTimeoutError::Timeout) => break,
                loaded => {
                    self.loader = None;
                    loaded.map_err(|it| LogError::Unusable(it.to_string()))??;
                    self.start_loader(count);
                }
            }
        }
        Ok(())
    }

    /// Keeps the segments that have not changed, with their indexes.
    fn list_segments(&mut self) -> Result<(), LogError> {
        let known = self
            .segments
            .drain(..)
            .map(|it| ((it.range.start, it.range.end), it));
        let mut known = BTreeMap::from_iter(known);
        let keep =
            |it: Segment| (known.remove(&(it.range.start, it.range.end))).unwrap_or(Arc::new(it));
        self.segments = Segment::all(&self.log)?.into_iter().map(keep).collect();
        Ok(())
    }

    /// Has the first `count` segments' indexes read, the latest first.
    fn start_loader(&mut self, count: usize) {
        let missing = self.segments[..count]
            .iter()
            .filter(|it| it.blocks().is_none());
        let missing = missing.rev().cloned().collect_vec();
        if self.loader.is_none() && !missing.is_empty() {
            let ((done, loader), log) = (mpsc::channel(), self.log.clone());
            std::thread::spawn(move || {
                done.send(missing.iter().try_for_each(|it| it.load_blocks(&log)))
            });
            self.loader = Some(loader);
        }
    }

    /// A cursor at `target` in the segment `number`, or else before the damage on the way there.
    fn seek(
        &mut self,
        number: usize,
        target: Position,
    ) -> Result<(Cursor, Option<String>), LogError> {
        let (log, start) = (&self.log, self.log.start());
        let Some(segment) = self.segments.get(number) else {
            return Ok((Cursor::new(start, state_at(log, start)?), None));
        };
        let previous = self.segments[..number]
            .last()
            .map(|it| it.range.start)
            .filter(|it| *it >= start);
        let advance = |mut cursor: Cursor| match cursor.advance(log, &self.header, segment, target)
        {
            Ok(()) => Ok((cursor, None)),
            Err(LogError::Damaged(cause)) => Ok((cursor, Some(cause))),
            Err(error) => Err(error),
        };
        let from = |checkpoint| advance(Cursor::new(checkpoint, state_at(log, checkpoint)?));
        let is_near = |it: &Cursor| {
            (previous.unwrap_or(segment.range.start)..=target.next()).contains(&it.end())
                && it.segment_start <= segment.range.start
        };
        if let Some(cursor) = self.cursor.take().filter(is_near)
            && let found @ Ok((_, None)) = advance(cursor)
        {
            return found;
        }
        match (from(segment.range.start), previous) {
            (Ok(found), Some(previous)) if !found.0.knows_what_came_before() => Ok(from(previous)
                .ok()
                .filter(|it| it.0.end() == found.0.end())
                .unwrap_or(found)),
            (found, _) => found,
        }
    }
}
