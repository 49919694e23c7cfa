//! Joins a driver to a log and a backend. Decisions are stored before they are carried out.

use crate::maintenance::Maintenance;
use crate::{
    Backend, Driver, Log, LogError, Machine, Position, Record, Retention, Step, Time, records,
};

/// Runs a machine. Call [`turn`](Self::turn) in a loop.
#[derive(Debug)]
pub struct Runner<M: Machine, L> {
    driver: Driver<M>,
    log: L,
    /// A step that has been folded but not stored, so its tasks have not been dispatched.
    unsaved: Option<(Time, Step<M>)>,
    maintenance: Maintenance,
}

impl<M: Machine, L: Log> Runner<M, L> {
    /// Rebuilds the state from `log`, using its last snapshot if possible, and continues.
    pub fn open(log: L, now: Time) -> Result<Self, LogError> {
        let mut maintenance = Maintenance::default();
        let checkpoint = log.last_checkpoint();
        let snapshot = log.snapshot().unwrap_or_default();
        maintenance.checkpoint_bytes = snapshot.len() as u64;
        let restored = Driver::restore(&snapshot).filter(|driver| driver.end() == checkpoint);
        let mut driver = match restored {
            Some(driver) => driver,
            None if checkpoint == Position::default() => Driver::default(),
            None => {
                maintenance.force_checkpoint();
                fold_up_to(&log, checkpoint)?
            }
        };
        for stored in log.scan(checkpoint) {
            let (position, bytes) = stored?;
            let record = Record::decode(position, &bytes)?;
            driver.fold(&record);
            maintenance.note_record(record.at, &bytes);
        }
        let unsaved = Some((now, driver.start(now)));
        Ok(Self {
            driver,
            log,
            unsaved,
            maintenance,
        })
    }

    /// Turns on checkpoints, and trims the log to `retention`. Without this the log only grows.
    #[must_use]
    pub fn retaining(mut self, retention: Retention) -> Self {
        self.maintenance.retention = Some(retention);
        self
    }

    /// The state so far.
    pub fn driver(&self) -> &Driver<M> {
        &self.driver
    }

    /// The log that is being written.
    pub fn log(&self) -> &L {
        &self.log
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
        let deadline = [self.driver.next_wake(), self.maintenance.due];
        let (now, step) = match self.unsaved.take() {
            Some(unsaved) => unsaved,
            None => match backend.wait(deadline.into_iter().flatten().min()) {
                Some(batch) => (batch.now, self.driver.step(batch)),
                None => return Ok(None),
            },
        };
        if let Err(error) = self.store(now, &step.records) {
            self.unsaved = Some((now, step));
            return Err(error);
        }
        for task in step.tasks {
            backend.dispatch(task);
        }
        self.maintenance.run(&mut self.driver, &mut self.log, now)?;
        Ok(Some(step.records))
    }

    fn store(&mut self, now: Time, records: &[Record<M>]) -> Result<(), LogError> {
        if records.is_empty() {
            return Ok(());
        }
        let encoded = records.iter().map(Record::encode);
        let encoded = encoded.collect::<Result<Vec<_>, _>>()?;
        self.log.append(&encoded)?;
        encoded
            .iter()
            .for_each(|it| self.maintenance.note_record(now, it));
        Ok(())
    }
}

/// Folds the records up to a checkpoint whose snapshot cannot be used.
fn fold_up_to<M: Machine>(log: &impl Log, checkpoint: Position) -> Result<Driver<M>, LogError> {
    let mut driver = Driver::default();
    let recap = log.recap().map(|bytes| Record::decode_recap(&bytes?));
    let count = checkpoint.0.saturating_sub(log.start().0) as usize;
    let kept = records(log, log.start()).take(count);
    for record in recap.chain(kept) {
        driver.fold(&record?);
        // The checkpoints hold these already.
        driver.keepsakes.clear();
    }
    Ok(driver)
}
