//! Copies a history into a new log.

use std::time::Duration;

use crate::writer::Writer;
use crate::{Driver, Entry, Log, LogError, Machine, Position, Record, Retention};

const KEEP_ALL: Retention = Retention {
    max_bytes: u64::MAX,
    max_age: Duration::MAX,
};

/// Appends records that were made earlier, and takes the checkpoints that their writer would have.
#[derive(Debug)]
pub struct Importer<M: Machine, L> {
    driver: Driver<M>,
    writer: Writer<M, L>,
    /// Where a trimmed log's own history begins.
    start: Position,
    has_timers: bool,
}

impl<M: Machine, L: Log> Importer<M, L> {
    /// `log` must be empty.
    pub fn new(log: L) -> Self {
        let mut writer = Writer::new(log);
        writer.retention = Some(KEEP_ALL);
        Self {
            driver: Driver::default(),
            writer,
            start: Position::default(),
            has_timers: true,
        }
    }

    /// For a log that is only read: the checkpoints lack the timers, which take a plan of each batch.
    #[must_use]
    pub fn without_timers(self) -> Self {
        let has_timers = false;
        Self { has_timers, ..self }
    }

    /// The log so far.
    pub fn log(&self) -> &L {
        &self.writer.log
    }

    /// Stores the next records, with one append.
    pub fn append(&mut self, records: &[Record<M>]) -> Result<(), LogError> {
        let encoded = self.writer.segment.encode(records)?;
        self.writer.log.append(&encoded)?;
        for record in records {
            match &record.entry {
                Entry::Trimmed(trimmed) => self.start = trimmed.start,
                Entry::Planned(_) if self.has_timers && record.position >= self.start => {
                    self.driver.decide(record.at);
                }
                _ => {}
            }
            self.driver.fold(record);
        }
        match records.last() {
            Some(last) if matches!(last.entry, Entry::Planned(_)) => {
                self.writer.maintain(&mut self.driver, last.at)
            }
            _ => Ok(()),
        }
    }
}
