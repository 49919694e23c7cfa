//! Keeps following cheap for the benchmark's node.

use std::time::Duration;

use tokio::time::Instant;

use super::rotation::LOG_FILE_BYTES;

/// A file's records are longer than the lines that we get.
const NEARLY_FULL_BYTES: f64 = LOG_FILE_BYTES * 0.75;
/// Chunks that come closer together than this stem from one wakeup of the kubelet.
const WAKEUP_GAP: Duration = Duration::from_millis(2);
const MAX_WAKEUPS_PER_SECOND: f64 = 50.0;
const WINDOW: Duration = Duration::from_secs(2);
const MIN_PAUSE: Duration = Duration::from_secs(10);

/// Each write to a followed log costs its node about half a millisecond. So a log of many writes is
/// left alone while it is far from full, and then read again from its start, which costs far less.
pub(super) struct Throttle {
    /// When the log was first seen.
    since: Instant,
    /// When the window began, and the bytes by then.
    window: (Instant, u64),
    last_wakeup: Instant,
    wakeups: u32,
}

impl Throttle {
    pub(super) fn new(since: Instant, now: Instant) -> Self {
        Self {
            since,
            window: (now, 0),
            last_wakeup: now,
            wakeups: 0,
        }
    }

    /// How long to disconnect for, if at all, now that a chunk has brought the log to `bytes`.
    pub(super) fn pause(&mut self, now: Instant, bytes: u64) -> Option<Duration> {
        if now - self.last_wakeup >= WAKEUP_GAP {
            (self.last_wakeup, self.wakeups) = (now, self.wakeups + 1);
        }
        let (began, before) = self.window;
        if now - began < WINDOW {
            return None;
        }
        let seconds = (now - began).as_secs_f64();
        let is_costly = f64::from(self.wakeups) > MAX_WAKEUPS_PER_SECOND * seconds;
        (self.window, self.wakeups) = ((now, bytes), 0);
        let until_full = (NEARLY_FULL_BYTES - bytes as f64) / (bytes - before) as f64 * seconds;
        // The rate may rise, so pause for half the time, and for no longer than the log has existed.
        let pause = Duration::try_from_secs_f64(until_full / 2.0).ok()?;
        let pause = pause.min((now - self.since).max(MIN_PAUSE));
        (is_costly && pause >= MIN_PAUSE).then_some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_log_of_many_writes_that_is_far_from_full_is_left_alone() {
        for (case, age, start, micros_apart, line_bytes, seconds) in [
            ("a few lines", 0, 0, 100_000, 80, None),
            ("chatter", 0, 0, 1000, 80, Some(10)),
            ("old chatter", 600, 0, 1000, 80, Some(48)),
            ("chatter that fills a file soon", 0, 0, 1000, 1000, None),
            ("chatter in a full file", 600, 8 << 20, 1000, 80, None),
        ] {
            let since = Instant::now();
            let began = since + Duration::from_secs(age);
            let mut throttle = Throttle::new(since, began);
            let pause = (1..10_000).find_map(|line| {
                let now = began + Duration::from_micros(line * micros_apart);
                throttle.pause(now, start + line * line_bytes)
            });
            assert_eq!(pause.map(|it| it.as_secs()), seconds, "{case}");
        }
    }
}
