//! A log of any sort, for reading.

use std::sync::Arc;

use benchfold_core::{Log, LogError, Position, Scan, Stored};

use crate::error::read_only_error;

/// A log as it was at one moment. It can be read on any thread while the log is written, and keeps
/// nothing from being trimmed.
#[derive(Clone)]
pub struct LogView {
    world: Arc<str>,
    log: Arc<dyn Log + Send + Sync>,
}

impl LogView {
    pub(crate) fn new(world: Arc<str>, log: impl Log + Send + Sync + 'static) -> Self {
        let log = Arc::new(log);
        Self { world, log }
    }

    /// What the log records.
    pub fn world(&self) -> &str {
        &self.world
    }
}

impl Log for LogView {
    fn end(&self) -> Position {
        self.log.end()
    }

    fn append(&mut self, _: &[Vec<u8>]) -> Result<(), LogError> {
        Err(read_only_error())
    }

    fn scan(&self, from: Position) -> Scan<'_> {
        self.log.scan(from)
    }

    fn start(&self) -> Position {
        self.log.start()
    }

    fn last_checkpoint(&self) -> Position {
        self.log.last_checkpoint()
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        self.log.snapshot()
    }

    fn recap(&self) -> Stored<'_> {
        self.log.recap()
    }

    fn keepsakes(&self) -> Stored<'_> {
        self.log.keepsakes()
    }
}
