//! Tells a loop that is stuck from one that waits.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock;

/// A batch takes milliseconds, and the checkpoint of a large state a few seconds.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Watches nothing until the loop begins, so neither a standby nor the fold of a long log is stuck.
#[derive(Default)]
pub struct Watchdog(Mutex<State>);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Starting,
    Waiting,
    WorkingSince(Instant),
}

impl Watchdog {
    pub fn begin(&self) {
        *lock(&self.0) = State::WorkingSince(Instant::now());
    }

    /// Whether the loop waits for input, its Lease or its log, which no restart would bring sooner.
    pub fn set_waiting(&self, is_waiting: bool) {
        let mut state = lock(&self.0);
        *state = match (*state, is_waiting) {
            (State::Starting, _) => State::Starting,
            (_, true) => State::Waiting,
            (_, false) => State::WorkingSince(Instant::now()),
        };
    }

    pub fn during_wait<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.set_waiting(true);
        let result = wait();
        self.set_waiting(false);
        result
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        matches!(*lock(&self.0), State::WorkingSince(since) if now - since > STALL_TIMEOUT)
    }
}
