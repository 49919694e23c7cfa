//! The controller's main loop, which runs while this replica is the leader.

use std::sync::Arc;

use benchfold_core::{Backend, Batch, Log, LogError, Runner, Task, Time};
use benchfold_kubernetes::Leadership;
use benchfold_log::{LogView, PostgresLog, SledLog};
use benchfold_machine::Controller;
use benchfold_metrics::{LoopMetrics, Monitor};
use benchfold_results::Location;
use benchfold_web::{CommitUrl, ServedStore, Server};

use super::action_logger::ActionLogger;
use super::log_waiter::LogWaiter;
use crate::failure::{Failure, Result};
use crate::flags::listen::{Authentication, ListenFlags};

pub(super) trait ControllerLog: Log {
    fn view(&self) -> LogView;

    fn bytes(&self) -> u64;

    /// Records the URL at which the log is served, for readers who find its folder locked.
    fn advertise(&self, _url: &str) -> Result<(), LogError> {
        Ok(())
    }
}

impl ControllerLog for SledLog {
    fn view(&self) -> LogView {
        self.view()
    }

    fn bytes(&self) -> u64 {
        self.bytes()
    }

    fn advertise(&self, url: &str) -> Result<(), LogError> {
        self.advertise(url)
    }
}

impl ControllerLog for PostgresLog {
    fn view(&self) -> LogView {
        self.view()
    }

    fn bytes(&self) -> u64 {
        self.bytes()
    }
}

/// One period of leadership. Without leader election, it is the life of the process.
pub(super) struct LeaderTerm<'a> {
    pub(super) listen: &'a ListenFlags,
    pub(super) commit_url: Option<&'a CommitUrl>,
    pub(super) store: Option<&'a Location>,
    pub(super) leadership: Option<&'a Leadership<'a>>,
    pub(super) monitor: &'a Monitor,
    pub(super) waiter: &'a Arc<LogWaiter>,
}

impl LeaderTerm<'_> {
    /// Runs the loop until a signal or the loss of the Lease interrupts the cluster client.
    pub(super) fn run<B: Backend<Controller>>(
        &self,
        mut runner: Runner<Controller, impl ControllerLog>,
        backend: impl FnOnce() -> Result<B>,
    ) -> Result<()> {
        let server = self.serve(runner.log())?;
        let mut backend = SupervisedBackend {
            backend: backend()?,
            leadership: self.leadership,
            monitor: self.monitor,
            metrics: LoopMetrics::new(self.monitor),
        };
        self.monitor.watchdog().begin();
        let mut logger = ActionLogger::default();
        loop {
            let turn = self.waiter.retry_while_full(|| runner.turn(&mut backend))?;
            let Some(records) = turn.flatten() else {
                return Ok(());
            };
            let (log, machine) = (runner.log(), runner.driver().machine());
            if let Some(server) = &server {
                server.publish(log.view());
            }
            backend
                .metrics
                .end_batch(&records, machine, log, || log.bytes());
            logger.log_records(&records, machine);
        }
    }

    fn serve(&self, log: &impl ControllerLog) -> Result<Option<Server>> {
        let Some(listener) = self.listen.bind(Authentication::for_controller())? else {
            return Ok(None);
        };
        let (origin, url) = (listener.origin(), listener.url());
        let store = self
            .store
            .map(|it| ServedStore::new(it.clone(), self.commit_url.cloned()));
        let server = Server::start(listener, log.view(), store)
            .map_err(|error| Failure::failed(format!("cannot serve {origin}: {error}")))?;
        log.advertise(&url)?;
        tracing::info!("serving the web page and the log at {url}");
        Ok(Some(server))
    }
}

/// Wraps the backend to hold each batch back until the Lease is confirmed, to wake the loop when
/// metrics are due, and to tell the watchdog when the loop is only waiting.
struct SupervisedBackend<'a, B> {
    backend: B,
    leadership: Option<&'a Leadership<'a>>,
    monitor: &'a Monitor,
    metrics: LoopMetrics<'a>,
}

impl<B: Backend<Controller>> Backend<Controller> for SupervisedBackend<'_, B> {
    fn wait(&mut self, deadline: Option<Time>) -> Option<Batch<Controller>> {
        let deadline = itertools::chain(deadline, self.metrics.next_wakeup()).min();
        let batch = self.monitor.watchdog().during_wait(|| {
            let batch = self.backend.wait(deadline);
            batch.filter(|_| self.leadership.is_none_or(Leadership::confirm))
        })?;
        self.metrics.begin_batch(batch.inputs.len());
        Some(batch)
    }

    fn dispatch(&mut self, task: Task<Controller>) {
        self.backend.dispatch(task);
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use chrono::Utc;

    use super::*;

    fn is_stuck_after(seconds: u64, monitor: &Monitor) -> bool {
        monitor
            .watchdog()
            .is_stuck(Instant::now() + Duration::from_secs(seconds))
    }

    struct Idle<'a>(&'a Monitor);

    impl Backend<Controller> for Idle<'_> {
        fn wait(&mut self, _: Option<Time>) -> Option<Batch<Controller>> {
            assert!(!is_stuck_after(3600, self.0));
            let (now, inputs) = (Utc::now(), Vec::new());
            Some(Batch { now, inputs })
        }

        fn dispatch(&mut self, _: Task<Controller>) {}
    }

    #[test]
    fn the_loop_can_be_stuck_anywhere_but_before_it_begins_and_where_it_waits() {
        let (monitor, folder) = (Monitor::new(false), tempfile::tempdir().unwrap());
        let log = SledLog::open(folder.path(), "test").unwrap();
        let mut runner = Runner::<Controller, _>::open(log, Utc::now()).unwrap();
        monitor.watchdog().during_wait(|| ());
        assert!(!is_stuck_after(3600, &monitor));

        let mut backend = SupervisedBackend {
            backend: Idle(&monitor),
            leadership: None,
            monitor: &monitor,
            metrics: LoopMetrics::new(&monitor),
        };
        monitor.watchdog().begin();
        // The first turn stores the start, and does not wait.
        for _ in 0..2 {
            let records = runner.turn(&mut backend).unwrap().unwrap();
            backend
                .metrics
                .end_batch(&records, runner.driver().machine(), runner.log(), || 0);
            assert!(is_stuck_after(31, &monitor));
        }
    }
}
