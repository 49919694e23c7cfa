//! Decides when a log takes a checkpoint, and when it is trimmed.

use std::cell::Cell;
use std::time::Duration;

use chrono::TimeDelta;

use crate::retention::age;
use crate::{Checkpoint, Driver, Log, LogError, Machine, Retention, Time};

const RETRY_WHEN_FULL: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(crate) struct Maintenance {
    pub(crate) retention: Option<Retention>,
    /// The times of the first and the last record since the last checkpoint.
    record_times: Option<(Time, Time)>,
    /// The total size of those records.
    bytes: u64,
    pub(crate) checkpoint_bytes: u64,
    /// When to check the age limit next.
    pub(crate) due: Option<Time>,
    is_log_full: bool,
}

impl Maintenance {
    pub(crate) fn note_record(&mut self, at: Time, record: &[u8]) {
        self.bytes += record.len() as u64;
        self.record_times = Some((self.record_times.map_or(at, |(first, _)| first), at));
    }

    pub(crate) fn force_checkpoint(&mut self) {
        self.bytes = u64::MAX / 2;
    }

    pub(crate) fn run<M: Machine>(
        &mut self,
        driver: &mut Driver<M>,
        log: &mut impl Log,
        now: Time,
    ) -> Result<(), LogError> {
        let Some(retention) = self.retention else {
            driver.keepsakes.clear();
            return Ok(());
        };
        let is_due = self.due.is_none_or(|due| due <= now);
        if self.is_log_full && !is_due {
            return Ok(());
        }
        let result = match self.checkpoint(driver, log, &retention, now) {
            Ok(false) if !is_due => return Ok(()),
            // Trim even if the checkpoint failed, since that may free the space it needs.
            taken => log.trim(&retention, now).and(taken),
        };
        self.is_log_full = matches!(result, Err(LogError::Full(_)));
        let pause = match self.is_log_full {
            true => RETRY_WHEN_FULL,
            false => retention.segment_age().max(Duration::from_secs(1)),
        };
        let pause = TimeDelta::from_std(pause).unwrap_or(TimeDelta::MAX);
        self.due = Some(now.checked_add_signed(pause).unwrap_or(Time::MAX_UTC));
        match result {
            Ok(_) | Err(LogError::Full(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Takes a checkpoint if one is due, and returns whether it did.
    fn checkpoint<M: Machine>(
        &mut self,
        driver: &mut Driver<M>,
        log: &mut impl Log,
        retention: &Retention,
        now: Time,
    ) -> Result<bool, LogError> {
        let Some((first, last)) = self.record_times else {
            return Ok(false);
        };
        // Waiting for at least the last checkpoint's size keeps checkpoints cheaper than the
        // records between them, however large the state is.
        let min_bytes = retention.segment_bytes().max(self.checkpoint_bytes);
        if self.bytes < min_bytes && age(first, now) < retention.segment_age() {
            return Ok(false);
        }
        let bytes = Cell::new(0);
        match Checkpoint::capture(driver, last, &bytes)? {
            Some(checkpoint) => log.checkpoint(&checkpoint)?,
            None => return Ok(false),
        }
        driver.keepsakes.clear();
        (self.record_times, self.bytes) = (None, 0);
        self.checkpoint_bytes = bytes.get();
        Ok(true)
    }
}
