//! Detects a controller loop that is stuck, as opposed to one that waits.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock;

/// A batch takes milliseconds, and the checkpoint of a large state a few seconds.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Times the loop's work. It is idle until [`begin`](Self::begin), so neither a standby nor the
/// replay of a long log counts as stuck.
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
    /// Call it when the loop starts.
    pub fn begin(&self) {
        *lock(&self.0) = State::WorkingSince(Instant::now());
    }

    /// Sets whether the loop waits for input, its Lease or its log. A restart would not help with
    /// those, so waiting never counts as stuck.
    pub fn set_waiting(&self, is_waiting: bool) {
        let mut state = lock(&self.0);
        *state = match (*state, is_waiting) {
            (State::Starting, _) => State::Starting,
            (_, true) => State::Waiting,
            (_, false) => State::WorkingSince(Instant::now()),
        };
    }

    /// Runs `wait` with the loop marked as waiting.
    pub fn during_wait<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.set_waiting(true);
        let result = wait();
        self.set_waiting(false);
        result
    }

    /// Whether the loop has worked for too long without waiting.
    pub fn is_stuck(&self, now: Instant) -> bool {
        matches!(*lock(&self.0), State::WorkingSince(since) if now - since > STALL_TIMEOUT)
    }
}
