//! Ctrl-C, SIGTERM and SIGHUP.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use benchfold_report::Exit;
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::{Failure, Result};
use crate::terminal::stderr::Stderr;

/// A second signal this soon is the same request: `timeout` signals its child and its group.
const DUPLICATE_WINDOW: Duration = Duration::from_millis(100);
/// After a signal, the process exits if a write to standard output blocks for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

static SIGNALLED: AtomicBool = AtomicBool::new(false);
/// Counts the starts and ends of writes to standard output, so it is odd during one.
static WRITES: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interrupt {
    /// The first signal: cancel the work, and let teardown run.
    Cancel,
    /// A later signal: end at once.
    Abort,
}

/// From now on, signals call `handler` on another thread, and no longer end the process.
pub(crate) fn listen(handler: impl Fn(Interrupt) + Send + 'static) -> Result<()> {
    Stderr::start_thread();
    spawn(handler).map_err(|error| Failure::failed(format!("cannot listen for signals: {error}")))
}

pub(crate) fn was_signalled() -> bool {
    SIGNALLED.load(Ordering::Relaxed)
}

/// Detects blocked writes to standard output, so that a full pipe cannot hold up a signal.
pub(crate) struct Watched<W>(pub(crate) W);

impl<W: Write> Write for Watched<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Small writes let the watchdog tell a slow reader from a stalled one.
        watch(|| self.0.write(&bytes[..bytes.len().min(8192)]))
    }

    fn flush(&mut self) -> io::Result<()> {
        watch(|| self.0.flush())
    }
}

fn watch<T>(write: impl FnOnce() -> T) -> T {
    WRITES.fetch_add(1, Ordering::Relaxed);
    let written = write();
    WRITES.fetch_add(1, Ordering::Relaxed);
    written
}

fn exit_once_stalled() {
    loop {
        let before = WRITES.load(Ordering::Relaxed);
        std::thread::sleep(STALL_TIMEOUT);
        if before % 2 == 1 && before == WRITES.load(Ordering::Relaxed) {
            std::process::exit(Exit::Failed as i32);
        }
    }
}

fn spawn(handler: impl Fn(Interrupt) + Send + 'static) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let entered = runtime.enter();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let hangup = (!is_under_nohup()).then(|| signal(SignalKind::hangup()));
    let mut hangup = hangup.transpose()?;
    drop(entered);
    let listener = async move {
        let mut first: Option<Instant> = None;
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                // A closing terminal sends several SIGHUPs, which must not count as an abort.
                Some(()) = async { hangup.as_mut()?.recv().await }, if first.is_none() => {}
            }
            match first {
                None => {
                    first = Some(Instant::now());
                    SIGNALLED.store(true, Ordering::Relaxed);
                    std::thread::spawn(exit_once_stalled);
                    handler(Interrupt::Cancel);
                }
                Some(time) if time.elapsed() > DUPLICATE_WINDOW => handler(Interrupt::Abort),
                Some(_) => {}
            }
        }
    };
    std::thread::spawn(move || runtime.block_on(listener));
    Ok(())
}

/// Whether SIGHUP, the lowest bit of the mask, is ignored.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & 1 == 1)
}
