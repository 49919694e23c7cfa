//! A read-only view of a log.

use std::sync::Arc;

use benchfold_core::{Log, LogError};

use crate::error::read_only_error;

/// A log as it was at one moment. It can be read on any thread while the log is written, and keeps
/// nothing from being trimmed.
#[derive(Clone)]
pub struct LogView {
    world: Arc<str>,
    log: Arc<dyn Log + Send + Sync>,
}

impl LogView {
    /// A view of any log that does not change.
    pub fn new(world: Arc<str>, log: impl Log + Send + Sync + 'static) -> Self {
        let log = Arc::new(log);
        Self { world, log }
    }

    /// The name of the cluster or backend that the log records.
    pub fn world(&self) -> &str {
        &self.world
    }
}

impl Log for LogView {
    delegate_reads!(log);

    fn append(&mut self, _: &[Vec<u8>]) -> Result<(), LogError> {
        Err(read_only_error())
    }
}
