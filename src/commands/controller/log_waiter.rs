//! Keeps the controller waiting, instead of failing, while its log is full or unreachable.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use benchfold_core::LogError;
use benchfold_kubernetes::Cluster;
use benchfold_log::RetryPolicy;
use benchfold_metrics::Monitor;
use benchfold_text::safe_line;

const LOG_RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct LogWaiter {
    cluster: Arc<Cluster>,
    monitor: Monitor,
    is_waiting: AtomicBool,
}

impl LogWaiter {
    pub(super) fn new(cluster: Arc<Cluster>, monitor: Monitor) -> Self {
        Self {
            cluster,
            monitor,
            is_waiting: AtomicBool::new(false),
        }
    }

    /// Repeats `attempt` while the disk is full. Returns `None` if it is interrupted meanwhile.
    pub(super) fn retry_while_full<T>(
        &self,
        mut attempt: impl FnMut() -> Result<T, LogError>,
    ) -> Result<Option<T>, LogError> {
        loop {
            match attempt() {
                Ok(done) => {
                    self.recovered();
                    return Ok(Some(done));
                }
                Err(full @ LogError::Full(_)) if self.wait(&full.to_string()) => {}
                Err(error) => return self.ignore_if_interrupted(error).map(|()| None),
            }
        }
    }

    /// Discards `error` if it only came from interrupting a wait, which is a normal shutdown.
    pub(super) fn ignore_if_interrupted(&self, error: LogError) -> Result<(), LogError> {
        let was_waiting = self.is_waiting.load(Ordering::Relaxed);
        let is_shutdown = was_waiting && self.cluster.is_interrupted();
        if is_shutdown { Ok(()) } else { Err(error) }
    }
}

impl RetryPolicy for LogWaiter {
    fn wait(&self, cause: &str) -> bool {
        if !self.is_waiting.swap(true, Ordering::Relaxed) {
            let cause = safe_line(cause);
            tracing::error!("{cause}; nothing is done until the log can be written");
        }
        self.monitor.set_log_writable(false);
        let pause = || self.cluster.pause(LOG_RETRY_INTERVAL);
        self.monitor.watchdog().during_wait(pause)
    }

    fn awaiting(&self, is_awaiting: bool) {
        self.monitor.watchdog().set_waiting(is_awaiting);
    }

    fn recovered(&self) {
        if self.is_waiting.swap(false, Ordering::Relaxed) {
            tracing::info!("the log can be written again");
            self.monitor.set_log_writable(true);
        }
    }
}
