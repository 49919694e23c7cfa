//! Standard error for a process that handles signals. A thread of its own writes, so that a full
//! pipe holds up neither the work nor its cancellation.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long a caller waits for its line, to keep that in order with standard output.
const WRITE_TIMEOUT: Duration = Duration::from_millis(250);
/// When more is queued, the oldest lines are dropped.
const MAX_QUEUED_BYTES: usize = 4 << 20;

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    lines: VecDeque::new(),
    bytes: 0,
    has_thread: false,
    is_stalled: false,
});
static CHANGED: Condvar = Condvar::new();

struct Queue {
    lines: VecDeque<Vec<u8>>,
    /// The size of `lines`, plus that of the line that is being written.
    bytes: usize,
    has_thread: bool,
    /// Callers do not wait for their lines until the reader has caught up.
    is_stalled: bool,
}

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each write is one line. It never fails, since there would be nowhere to report that.
pub(crate) struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = queue();
        if !queue.has_thread {
            drop(queue);
            io::stderr().write_all(line).ok();
            return Ok(line.len());
        }
        while queue.bytes > MAX_QUEUED_BYTES
            && let Some(oldest) = queue.lines.pop_front()
        {
            queue.bytes -= oldest.len();
        }
        queue.bytes += line.len();
        queue.lines.push_back(line.to_vec());
        CHANGED.notify_all();
        if !queue.is_stalled {
            wait_until_written(queue);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stderr {
    /// From now on, no write blocks for long.
    pub(crate) fn start_thread() {
        if !std::mem::replace(&mut queue().has_thread, true) {
            std::thread::spawn(write_queued);
        }
    }

    /// Waits for the reader to take what is left, unless a signal asks the process to end.
    pub(crate) fn finish(is_interrupted: impl Fn() -> bool) {
        while !wait_until_written(queue()) && !is_interrupted() {}
    }
}

fn wait_until_written(queue: MutexGuard<Queue>) -> bool {
    let waited = CHANGED.wait_timeout_while(queue, WRITE_TIMEOUT, |it| it.bytes > 0);
    let (mut queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
    queue.is_stalled = queue.bytes > 0;
    !queue.is_stalled
}

fn write_queued() {
    loop {
        let waited = CHANGED.wait_while(queue(), |it| it.lines.is_empty());
        let mut waited = waited.unwrap_or_else(PoisonError::into_inner);
        let line = waited.lines.pop_front().unwrap_or_default();
        drop(waited);
        io::stderr().write_all(&line).ok();
        let mut queue = queue();
        queue.bytes -= line.len();
        queue.is_stalled &= queue.bytes > 0;
        CHANGED.notify_all();
    }
}
