//! Joins a driver to a log and a backend. Decisions are stored before they are carried out.

use crate::snapshot_reader::SnapshotReader;
use crate::writer::Writer;
use crate::{
    Backend, Driver, Log, LogError, Machine, Position, Record, Retention, Step, Time, recap,
    records,
};

/// Runs a machine. Call [`turn`](Self::turn) in a loop.
#[derive(Debug)]
pub struct Runner<M: Machine, L> {
    driver: Driver<M>,
    writer: Writer<M, L>,
    unsaved: Option<Unsaved<M>>,
}

/// A step that has been folded but not stored, so its tasks have not been dispatched.
#[derive(Debug)]
struct Unsaved<M: Machine> {
    now: Time,
    step: Step<M>,
    /// Empty until its records are encoded, which happens only once.
    encoded: Vec<Vec<u8>>,
}

impl<M: Machine> Unsaved<M> {
    fn new(now: Time, step: Step<M>) -> Self {
        let encoded = Vec::new();
        Self { now, step, encoded }
    }
}

impl<M: Machine, L: Log> Runner<M, L> {
    /// Rebuilds the state from `log`, using its last snapshot if possible, and continues.
    pub fn open(log: L, now: Time) -> Result<Self, LogError> {
        let mut writer = Writer::new(log);
        let checkpoint = writer.log.last_checkpoint();
        let mut snapshot = SnapshotReader::new(writer.log.snapshot_pieces());
        let restored = Driver::read_snapshot(&mut snapshot).filter(|it| it.end() == checkpoint);
        writer.checkpoint_bytes = snapshot.bytes_read;
        drop(snapshot);
        let mut driver = match restored {
            Some(driver) => driver,
            None if checkpoint == Position::default() => Driver::default(),
            None => {
                writer.segment.force_checkpoint();
                fold_up_to(&writer.log, checkpoint)?
            }
        };
        let mut codec = M::codec();
        for stored in writer.log.scan(checkpoint) {
            let (position, bytes) = stored?;
            let record = Record::read_at(&mut *codec, position, &bytes)?;
            driver.fold(&record);
            writer.segment.add(&record, &bytes);
        }
        let unsaved = Some(Unsaved::new(now, driver.start(now)));
        Ok(Self {
            driver,
            writer,
            unsaved,
        })
    }

    /// Turns on checkpoints, and trims the log to `retention`. Without this the log only grows.
    #[must_use]
    pub fn retaining(mut self, retention: Retention) -> Self {
        self.writer.retention = Some(retention);
        self
    }

    /// The state so far.
    pub fn driver(&self) -> &Driver<M> {
        &self.driver
    }

    /// The log that is being written.
    pub fn log(&self) -> &L {
        &self.writer.log
    }

    /// Waits for a batch, folds it, plans, stores, and only then dispatches. Gives the stored
    /// records, or `None` once the backend has stopped.
    ///
    /// If storing fails, nothing has been dispatched, and the next turn tries the same records
    /// again. A checkpoint that finds no room is put off, and is no error.
    pub fn turn(
        &mut self,
        backend: &mut impl Backend<M>,
    ) -> Result<Option<Vec<Record<M>>>, LogError> {
        let deadline = [self.driver.next_wake(), self.writer.due];
        let mut unsaved = match self.unsaved.take() {
            Some(unsaved) => unsaved,
            None => match backend.wait(deadline.into_iter().flatten().min()) {
                Some(batch) => Unsaved::new(batch.now, self.driver.step(batch)),
                None => return Ok(None),
            },
        };
        if let Err(error) = self.store(&mut unsaved) {
            self.unsaved = Some(unsaved);
            return Err(error);
        }
        for task in unsaved.step.tasks {
            backend.dispatch(task);
        }
        self.writer.maintain(&mut self.driver, unsaved.now)?;
        Ok(Some(unsaved.step.records))
    }

    fn store(&mut self, unsaved: &mut Unsaved<M>) -> Result<(), LogError> {
        if unsaved.step.records.is_empty() {
            return Ok(());
        }
        if unsaved.encoded.is_empty() {
            unsaved.encoded = self.writer.segment.encode(&unsaved.step.records)?;
        }
        self.writer.log.append(&unsaved.encoded)
    }
}

/// Folds the records up to a checkpoint whose snapshot cannot be used.
fn fold_up_to<M: Machine>(log: &impl Log, checkpoint: Position) -> Result<Driver<M>, LogError> {
    let mut driver = Driver::default();
    let count = checkpoint.0.saturating_sub(log.start().0) as usize;
    let kept = records(log, log.start()).take(count);
    for record in recap(log, log.start()).chain(kept) {
        driver.fold(&record?);
        // The checkpoints hold these already.
        driver.keepsakes.clear();
    }
    Ok(driver)
}
