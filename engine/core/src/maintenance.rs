//! Decides when a log takes a checkpoint, and when it is trimmed.

use std::cell::Cell;
use std::time::Duration;

use chrono::TimeDelta;

use crate::retention::age;
use crate::{Checkpoint, Driver, Log, LogError, Machine, Retention, Time};

const RETRY_WHEN_FULL: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(crate) struct Upkeep {
    pub(crate) retention: Option<Retention>,
    /// The times of the first and the last record since the last checkpoint.
    span: Option<(Time, Time)>,
    /// The size of those records.
    bytes: u64,
    /// Of the last checkpoint.
    pub(crate) checkpoint_bytes: u64,
    /// When ages are next to be looked at.
    due: Option<Time>,
    is_short_of_room: bool,
}

impl Upkeep {
    pub(crate) fn count(&mut self, at: Time, record: &[u8]) {
        self.bytes += record.len() as u64;
        self.span = Some((self.span.map_or(at, |(first, _)| first), at));
    }

    /// Has the next chance for a checkpoint taken.
    pub(crate) fn hurry(&mut self) {
        self.bytes = u64::MAX / 2;
    }

    pub(crate) fn due(&self) -> Option<Time> {
        self.due
    }

    pub(crate) fn perform<M: Machine>(
        &mut self,
        driver: &mut Driver<M>,
        log: &mut impl Log,
        now: Time,
    ) -> Result<(), LogError> {
        let Some(retention) = self.retention else {
            driver.keepsakes.clear();
            return Ok(());
        };
        let is_time = self.due.is_none_or(|due| due <= now);
        if self.is_short_of_room && !is_time {
            return Ok(());
        }
        let result = match self.checkpoint(driver, log, &retention, now) {
            Ok(false) if !is_time => return Ok(()),
            // Trimming may well make the room that a checkpoint lacks.
            taken => log.trim(&retention, now).and(taken),
        };
        self.is_short_of_room = matches!(result, Err(LogError::Full(_)));
        let pause = match self.is_short_of_room {
            true => RETRY_WHEN_FULL,
            false => retention.stretch_age().max(Duration::from_secs(1)),
        };
        let pause = TimeDelta::from_std(pause).unwrap_or(TimeDelta::MAX);
        self.due = Some(now.checked_add_signed(pause).unwrap_or(Time::MAX_UTC));
        match result {
            Ok(_) | Err(LogError::Full(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Says whether one was due and taken.
    fn checkpoint<M: Machine>(
        &mut self,
        driver: &mut Driver<M>,
        log: &mut impl Log,
        retention: &Retention,
        now: Time,
    ) -> Result<bool, LogError> {
        let Some((first, last)) = self.span else {
            return Ok(false);
        };
        // However large the state is, checkpoints cost less than the records between them.
        let enough = retention.stretch_bytes().max(self.checkpoint_bytes);
        if self.bytes < enough && age(first, now) < retention.stretch_age() {
            return Ok(false);
        }
        let bytes = Cell::new(0);
        match Checkpoint::of(driver, last, &bytes)? {
            Some(checkpoint) => log.checkpoint(&checkpoint)?,
            None => return Ok(false),
        }
        driver.keepsakes.clear();
        (self.span, self.bytes) = (None, 0);
        self.checkpoint_bytes = bytes.get();
        Ok(true)
    }
}
