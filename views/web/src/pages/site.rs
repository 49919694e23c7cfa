//! Holds the log index that the pages read, and keeps it up to date.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use benchfold_core::{Log, LogError, Position};
use benchfold_files::Header;
use benchfold_log::LogView;
use tokio::sync::Mutex;

use crate::log_index::{LogIndex, LogState};

/// The index is freed after this long without a request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
/// A controller's page waits this long for the Runs that were deleted, and then says what it lacks.
const CONTROLLER_PATIENCE: Duration = Duration::from_millis(600);

type LogSource = dyn Fn(Freshness) -> Result<LogView, LogError> + Send + Sync;

/// Which view of its log a [`Site`] asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// The last one will do, if a new one is costly.
    Any,
    /// The last one could not be read, as when it has been trimmed since.
    New,
}

/// The state that all pages share. It costs nothing until a page is requested.
pub struct Site {
    header: Header,
    log: Box<LogSource>,
    /// With the time of the last request. One page is made at a time, which leaves the other cores
    /// to the engine.
    index: Arc<Mutex<Option<(LogIndex, Instant)>>>,
    pub(super) patience: Duration,
    is_live: AtomicBool,
}

impl Site {
    /// A site that shows whatever view `log` gives at each request.
    pub fn new(
        header: Header,
        log: impl Fn(Freshness) -> Result<LogView, LogError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            header,
            log: Box::new(log),
            index: Arc::default(),
            patience: Duration::MAX,
            is_live: AtomicBool::new(false),
        }
    }

    pub(crate) fn of_controller(log: tokio::sync::watch::Receiver<LogView>) -> Self {
        let header = Header::new(log.borrow().world());
        Self {
            patience: CONTROLLER_PATIENCE,
            is_live: AtomicBool::new(true),
            ..Self::new(header, move |_| Ok(log.borrow().clone()))
        }
    }

    /// Sets whether more records may come, in which case pages poll for them.
    pub fn set_live(&self, is_live: bool) {
        self.is_live.store(is_live, Ordering::Relaxed);
    }

    pub(super) fn is_live(&self) -> bool {
        self.is_live.load(Ordering::Relaxed)
    }

    pub(super) fn end(&self) -> Result<Position, LogError> {
        Ok((self.log)(Freshness::Any)?.end())
    }

    /// The error is for the visitor.
    pub(super) async fn read<T: Send + 'static>(
        self: Arc<Self>,
        at: Option<Position>,
        patience: Duration,
        answer: impl Fn(&LogState) -> T + Send + 'static,
    ) -> Result<T, String> {
        // A visitor who leaves while waiting here costs no work.
        let mut cache = Arc::clone(&self.index).lock_owned().await;
        let weak = Arc::downgrade(&self.index);
        let work = tokio::task::spawn_blocking(move || {
            loop {
                let log = (self.log)(Freshness::Any)?;
                let (index, last_request) = cache.get_or_insert_with(|| {
                    tokio::spawn(free_when_idle(weak.clone()));
                    (
                        LogIndex::new(self.header.clone(), log.clone()),
                        Instant::now(),
                    )
                });
                *last_request = Instant::now();
                index.set_log(log.clone());
                match index.at(at, patience, &answer) {
                    // Trimming has overtaken this view.
                    Err(_) if (self.log)(Freshness::New)?.start() != log.start() => {
                        *index = LogIndex::new(self.header.clone(), log);
                    }
                    answer => return answer,
                }
            }
        });
        match work.await {
            Ok(answer) => answer.map_err(|error| format!("The log cannot be read: {error}")),
            Err(error) => Err(format!("The page cannot be made: {error}")),
        }
    }
}

async fn free_when_idle(cache: Weak<Mutex<Option<(LogIndex, Instant)>>>) {
    loop {
        tokio::time::sleep(IDLE_TIMEOUT / 10).await;
        let Some(cache) = cache.upgrade() else { return };
        let mut cache = cache.lock().await;
        cache.take_if(|(_, last_request)| last_request.elapsed() > IDLE_TIMEOUT);
        if cache.is_none() {
            return;
        }
    }
}
