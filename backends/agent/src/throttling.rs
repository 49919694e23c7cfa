//! Reads from the cgroup how often the container has hit its CPU limit.

use std::fs;

/// The scheduler's periods in which the container ran, and those in which it was throttled.
#[derive(Clone, Copy)]
pub(crate) struct Periods {
    all: u64,
    throttled: u64,
}

impl Periods {
    pub(crate) fn read() -> Option<Self> {
        let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
        groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            // Version 2 names no controller. A container sees its own group as the root.
            let has_cpu = controllers.split(',').any(|it| matches!(it, "cpu" | ""));
            let read =
                |path| fs::read_to_string(format!("/sys/fs/cgroup/{controllers}{path}/cpu.stat"));
            let stat = has_cpu.then(|| read(path).or_else(|_| read("")))?.ok()?;
            let count = |name| {
                stat.lines()
                    .find_map(|it| it.strip_prefix(name)?.parse().ok())
            };
            Some(Self {
                all: count("nr_periods ")?,
                throttled: count("nr_throttled ")?,
            })
        })
    }

    /// The share of the periods since `before`. Without a limit there are none, and it is 0.
    pub(crate) fn throttled_since(before: Option<Self>) -> Option<f64> {
        let (before, now) = before.zip(Self::read())?;
        let all = now.all.saturating_sub(before.all).max(1);
        Some((now.throttled.saturating_sub(before.throttled) as f64 / all as f64).min(1.0))
    }
}
