//! Reads from the cgroup how often the container has hit its limits.

use std::fs;

/// The scheduler's periods in which the container ran, and those in which it was throttled.
#[derive(Clone, Copy)]
pub(crate) struct Periods {
    all: u64,
    throttled: u64,
}

impl Periods {
    pub(crate) fn read() -> Option<Self> {
        let [all, throttled] = counters("cpu", "cpu.stat", ["nr_periods ", "nr_throttled "])?;
        Some(Self { all, throttled })
    }

    /// The share of the periods since `before`. Without a limit there are none, and it is 0.
    pub(crate) fn throttled_since(before: Option<Self>) -> Option<f64> {
        let (before, now) = before.zip(Self::read())?;
        let all = now.all.saturating_sub(before.all).max(1);
        Some((now.throttled.saturating_sub(before.throttled) as f64 / all as f64).min(1.0))
    }
}

/// How many of its processes the kernel has killed for lack of memory.
pub(crate) fn oom_kills() -> Option<u64> {
    // Version 1 has the first file, and version 2 the second.
    let mut files = ["memory.oom_control", "memory.events"].into_iter();
    files.find_map(|file| Some(counters("memory", file, ["oom_kill "])?[0]))
}

fn counters<const N: usize>(controller: &str, file: &str, names: [&str; N]) -> Option<[u64; N]> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    groups.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        // Version 2 names no controller. A container sees its own group as the root.
        let has_it = (controllers.split(',')).any(|it| it == controller || it.is_empty());
        let read = |path| fs::read_to_string(format!("/sys/fs/cgroup/{controllers}{path}/{file}"));
        let text = has_it.then(|| read(path).or_else(|_| read("")))?.ok()?;
        let count = |name| (text.lines()).find_map(|it| it.strip_prefix(name)?.parse().ok());
        let counts: Option<Vec<u64>> = names.into_iter().map(count).collect();
        counts?.try_into().ok()
    })
}
