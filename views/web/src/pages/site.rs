//! Keeps the archive that the pages read up to date.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use benchfold_core::{Log, LogError, Position, records};
use benchfold_files::{Header, Record};
use benchfold_log::LogView;
use tokio::sync::{Mutex, watch};

use crate::log_index::Archive;

/// A controller frees its archive once nobody has looked for so long.
const LONGEST_IDLE: Duration = Duration::from_secs(600);
/// A long log is read in pieces, between which the visitor sees how far it is.
const RECORDS_PER_REQUEST: u64 = 25_000;

pub struct Site {
    /// One page is made at a time, which leaves the other cores to the engine.
    held: Arc<Mutex<Held>>,
    log: Option<watch::Receiver<LogView>>,
    is_live: AtomicBool,
}

#[derive(Default)]
struct Held {
    archive: Archive,
    /// Where the log started when it was first read.
    start: Position,
    last_visit: Option<Instant>,
}

impl Site {
    /// It shows what it is [given](Self::add).
    pub fn of(header: &Header) -> Arc<Self> {
        Self::new(Archive::of(header), None)
    }

    /// It reads a controller's log when a page is asked for, and costs nothing until then.
    pub(crate) fn of_log(log: watch::Receiver<LogView>) -> Arc<Self> {
        Self::new(Archive::default(), Some(log))
    }

    fn new(archive: Archive, log: Option<watch::Receiver<LogView>>) -> Arc<Self> {
        let held = Held {
            archive,
            ..Held::default()
        };
        Arc::new(Self {
            held: Arc::new(Mutex::new(held)),
            is_live: AtomicBool::new(log.is_some()),
            log,
        })
    }

    /// Passes over a record that it has already.
    pub fn add(&self, record: &Record) {
        let archive = &mut self.held.blocking_lock().archive;
        if record.position >= archive.end() {
            archive.add(record);
        }
    }

    pub fn set_live(&self, is_live: bool) {
        self.is_live.store(is_live, Ordering::Relaxed);
    }

    pub(super) fn is_live(&self) -> bool {
        self.is_live.load(Ordering::Relaxed)
    }

    pub(super) async fn read(
        self: Arc<Self>,
        answer: impl FnOnce(&Archive) -> Response + Send + 'static,
    ) -> Response {
        // A visitor who leaves while waiting here costs no work.
        let mut held = Arc::clone(&self.held).lock_owned().await;
        if held.last_visit.replace(Instant::now()).is_none() && self.log.is_some() {
            tokio::spawn(free_when_idle(Arc::downgrade(&self.held)));
        }
        let view = self.log.as_ref().map(|log| log.borrow().clone());
        let work = tokio::task::spawn_blocking(move || {
            if let Some(log) = view {
                held.catch_up(&log)?;
                let (read, all) = (held.archive.end(), log.end());
                if read < all {
                    let text = format!("Reading the log: at record {read} of {all}");
                    return Ok(([(header::REFRESH, "0")], unavailable(text)).into_response());
                }
            }
            Ok::<_, LogError>(answer(&held.archive))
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

impl Held {
    fn catch_up(&mut self, log: &LogView) -> Result<(), LogError> {
        // It forgets what the log forgets, or it would grow for ever.
        if std::mem::replace(&mut self.start, log.start()) != log.start() {
            self.archive = Archive::default();
        }
        let from = self.archive.end();
        if from >= log.end() {
            return Ok(());
        }
        // What stands for the trimmed part can be read only in one go.
        let until = Position(from.max(log.start()).0 + RECORDS_PER_REQUEST);
        for record in records(log, from) {
            let record = record.inspect_err(|_| self.archive = Archive::default())?;
            if record.position >= until {
                break;
            }
            self.archive.add(&record);
        }
        Ok(())
    }
}

async fn free_when_idle(held: Weak<Mutex<Held>>) {
    loop {
        tokio::time::sleep(LONGEST_IDLE / 10).await;
        let Some(held) = held.upgrade() else { return };
        let mut held = held.lock().await;
        if held.last_visit.is_none_or(|it| it.elapsed() > LONGEST_IDLE) {
            return *held = Held::default();
        }
    }
}
