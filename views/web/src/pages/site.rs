//! Holds the log index that the pages read, and keeps it up to date.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use benchfold_core::{Log, LogError, Position};
use benchfold_files::{Header, Record, records};
use benchfold_log::LogView;
use tokio::sync::{Mutex, watch};

use crate::log_index::LogIndex;

/// A controller frees its index after this long without a request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
/// A long log is read in pieces, between which the visitor sees how far it is.
const RECORDS_PER_REQUEST: u64 = 25_000;

/// The state that all pages share.
pub struct Site {
    /// One page is made at a time, which leaves the other cores to the engine.
    cache: Arc<Mutex<IndexCache>>,
    log: Option<watch::Receiver<LogView>>,
    is_live: AtomicBool,
}

#[derive(Default)]
struct IndexCache {
    index: LogIndex,
    /// Where the log started when it was first read.
    start: Position,
    last_request: Option<Instant>,
}

impl Site {
    /// A site that shows the records given to [`add`](Self::add).
    pub fn from_header(header: &Header) -> Arc<Self> {
        Self::new(LogIndex::from_header(header), None)
    }

    pub(super) fn empty() -> Arc<Self> {
        Self::new(LogIndex::default(), None)
    }

    /// A site that reads a controller's log when a page is requested, and costs nothing until then.
    pub(crate) fn for_log(log: watch::Receiver<LogView>) -> Arc<Self> {
        Self::new(LogIndex::default(), Some(log))
    }

    fn new(index: LogIndex, log: Option<watch::Receiver<LogView>>) -> Arc<Self> {
        let cache = IndexCache {
            index,
            ..IndexCache::default()
        };
        Arc::new(Self {
            cache: Arc::new(Mutex::new(cache)),
            is_live: AtomicBool::new(log.is_some()),
            log,
        })
    }

    /// Adds the next record, and skips one that it already has. Do not call it from async code.
    pub fn add(&self, record: &Record) {
        let index = &mut self.cache.blocking_lock().index;
        if record.position >= index.end() {
            index.add(record);
        }
    }

    /// Sets whether more records may come, in which case pages poll for them.
    pub fn set_live(&self, is_live: bool) {
        self.is_live.store(is_live, Ordering::Relaxed);
    }

    pub(super) fn is_live(&self) -> bool {
        self.is_live.load(Ordering::Relaxed)
    }

    pub(super) async fn read(
        self: Arc<Self>,
        answer: impl FnOnce(&LogIndex) -> Response + Send + 'static,
    ) -> Response {
        // A visitor who leaves while waiting here costs no work.
        let mut cache = Arc::clone(&self.cache).lock_owned().await;
        if cache.last_request.replace(Instant::now()).is_none() && self.log.is_some() {
            tokio::spawn(free_when_idle(Arc::downgrade(&self.cache)));
        }
        let view = self.log.as_ref().map(|log| log.borrow().clone());
        let work = tokio::task::spawn_blocking(move || {
            if let Some(log) = view {
                cache.catch_up(&log)?;
                let (read, all) = (cache.index.end(), log.end());
                if read < all {
                    let text = format!("Reading the log: at record {read} of {all}");
                    return Ok(([(header::REFRESH, "0")], unavailable(text)).into_response());
                }
            }
            Ok::<_, LogError>(answer(&cache.index))
        });
        match work.await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => unavailable(format!("The log cannot be read: {error}")),
            Err(error) => unavailable(format!("The page cannot be made: {error}")),
        }
    }
}

fn unavailable(text: String) -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, text + "\n").into_response()
}

impl IndexCache {
    fn catch_up(&mut self, log: &LogView) -> Result<(), LogError> {
        // After a trim the index is rebuilt, or it would grow for ever.
        if std::mem::replace(&mut self.start, log.start()) != log.start() {
            self.index = LogIndex::default();
        }
        let from = self.index.end();
        if from >= log.end() {
            return Ok(());
        }
        // The records that replace the trimmed part can only be read in one pass.
        let until = Position(from.max(log.start()).0 + RECORDS_PER_REQUEST);
        for record in records(log, from) {
            let record = record.inspect_err(|_| self.index = LogIndex::default())?;
            if record.position >= until {
                break;
            }
            self.index.add(&record);
        }
        Ok(())
    }
}

async fn free_when_idle(cache: Weak<Mutex<IndexCache>>) {
    loop {
        tokio::time::sleep(IDLE_TIMEOUT / 10).await;
        let Some(cache) = cache.upgrade() else { return };
        let mut cache = cache.lock().await;
        if (cache.last_request).is_none_or(|it| it.elapsed() > IDLE_TIMEOUT) {
            return *cache = IndexCache::default();
        }
    }
}
