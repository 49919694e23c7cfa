//! Encodes records into a log, indexes them, and decides when the log takes a checkpoint and when
//! it is trimmed.

use std::cell::Cell;
use std::time::Duration;

use chrono::TimeDelta;

use crate::retention::age;
use crate::{Checkpoint, Codec, Driver, Indexer, Log, LogError, Machine, Record, Retention, Time};

const RETRY_WHEN_FULL: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct Writer<M: Machine, L> {
    pub(crate) log: L,
    pub(crate) retention: Option<Retention>,
    pub(crate) segment: OpenSegment<M>,
    pub(crate) checkpoint_bytes: u64,
    /// When to check the age limit next.
    pub(crate) due: Option<Time>,
    is_log_full: bool,
}

/// The records since the last checkpoint.
#[derive(Debug)]
pub(crate) struct OpenSegment<M: Machine> {
    codec: Box<dyn Codec<M>>,
    indexer: Option<Box<dyn Indexer<M>>>,
    /// The times of the first and the last.
    times: Option<(Time, Time)>,
    bytes: u64,
}

impl<M: Machine> OpenSegment<M> {
    fn new() -> Self {
        Self {
            codec: M::codec(),
            indexer: M::indexer(),
            times: None,
            bytes: 0,
        }
    }

    /// Counts a record that is in the log, or will be.
    pub(crate) fn add(&mut self, record: &Record<M>, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.times = Some((self.times.map_or(record.at, |it| it.0), record.at));
        self.indexer.iter_mut().for_each(|it| it.add(record));
    }

    pub(crate) fn force_checkpoint(&mut self) {
        self.bytes = u64::MAX / 2;
    }

    /// Later records refer to these, so the result must be appended before any other.
    pub(crate) fn encode(&mut self, records: &[Record<M>]) -> Result<Vec<Vec<u8>>, LogError> {
        let encode = |record: &Record<M>| {
            let bytes = record.write(&mut *self.codec)?;
            self.add(record, &bytes);
            Ok(bytes)
        };
        let encoded: Result<_, _> = records.iter().map(encode).collect();
        encoded.inspect_err(|_| self.codec = M::codec())
    }
}

impl<M: Machine, L: Log> Writer<M, L> {
    pub(crate) fn new(log: L) -> Self {
        Self {
            log,
            retention: None,
            segment: OpenSegment::new(),
            checkpoint_bytes: 0,
            due: None,
            is_log_full: false,
        }
    }

    /// Takes a checkpoint and trims, if either is due. `driver` has folded all that is stored.
    pub(crate) fn maintain(&mut self, driver: &mut Driver<M>, now: Time) -> Result<(), LogError> {
        let Some(retention) = self.retention else {
            driver.keepsakes.clear();
            self.segment.indexer = None;
            return Ok(());
        };
        let is_due = self.due.is_none_or(|due| due <= now);
        if self.is_log_full && !is_due {
            return Ok(());
        }
        let result = match self.checkpoint(driver, &retention, now) {
            Ok(false) if !is_due => return Ok(()),
            // Trim even if the checkpoint failed, since that may free the space it needs.
            taken => self.log.trim(&retention, now).and(taken),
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
    fn checkpoint(
        &mut self,
        driver: &mut Driver<M>,
        retention: &Retention,
        now: Time,
    ) -> Result<bool, LogError> {
        let Some((first, last)) = self.segment.times else {
            return Ok(false);
        };
        // Waiting for at least the last checkpoint's size keeps checkpoints cheaper than the
        // records between them, however large the state is.
        let min_bytes = retention.segment_bytes().max(self.checkpoint_bytes);
        if self.segment.bytes < min_bytes && age(first, now) < retention.segment_age() {
            return Ok(false);
        }
        let (bytes, indexer) = (Cell::new(0), self.segment.indexer.as_deref());
        let Some(checkpoint) = Checkpoint::capture(driver, indexer, last, &bytes)? else {
            return Ok(false);
        };
        // A checkpoint that reports a failure may be stored all the same.
        self.segment.codec = M::codec();
        self.log.checkpoint(&checkpoint)?;
        drop(checkpoint);
        driver.keepsakes.clear();
        (self.segment, self.checkpoint_bytes) = (OpenSegment::new(), bytes.get());
        Ok(true)
    }
}
