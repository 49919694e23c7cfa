//! `go test -bench`. A case is a benchmark; the repetitions of `-count` are averaged.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::Better::{Higher, Lower};
use itertools::Itertools;

use crate::lines::Lines;
use crate::tool_support::*;

/// A larger number that ends a name is more likely a size, as in `sha-256`.
const MAX_PROCESSORS: u64 = 255;

#[derive(Default)]
pub(super) struct GoBench {
    has_started: bool,
    package: String,
    /// The name that awaits its numbers. The benchmark's own output may come in between.
    name: Option<String>,
    /// Whether names end in the number of processors. Only `-v` tells, as it first prints each name
    /// without that suffix.
    has_cpu_suffixes: Option<bool>,
    /// What `Unit` lines say, by metric.
    directions: BTreeMap<String, Better>,
    /// `-json` cuts the same text into events.
    events: Lines<MAX_LINE_BYTES>,
}

impl Tool for GoBench {
    const LOOKS_FOR: &str = "lines such as `BenchmarkName 1000 52 ns/op`";
    const ORDER: &str = "time bandwidth bytes allocs";
    const CASES: &[&str] = &["*Benchmark*"];
    const METRICS: MetricTable = &[
        ("time", Some("s")),
        ("bandwidth", Some("B/s")),
        ("bytes", Some("B")),
        ("allocs", Some("")),
    ];
    const HAS_CUSTOM_METRICS: bool = true;
    const RENAMED: &[(&str, &str)] = &[
        ("ns/op", "time"),
        ("MB/s", "bandwidth"),
        ("B/op", "bytes"),
        ("allocs/op", "allocs"),
    ];
    const JSON_KEYS: &[&str] = &["\"Action\""];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        let mut numbers = line;
        if line.starts_with("goos: ") {
            self.has_started = true;
            sink.mark_run_boundary();
        } else if let Some(package) = line.strip_prefix("pkg: ") {
            package.trim().clone_into(&mut self.package);
        } else if let Some([unit, word]) = captures!(
            line,
            r"^Unit\s+(\S+)\s(?:.*\s)?better=(higher|lower)(?:\s|$)"
        ) {
            let better = if word == "higher" { Higher } else { Lower };
            // Go's own tools call these by their base units.
            let unit = match unit {
                "sec/op" => "ns/op",
                "B/s" => "MB/s",
                _ => unit,
            };
            if sink.try_reserve() {
                self.directions.insert(fit_name(&metric_name(unit)), better);
            }
        } else if regex!(r"--- FAIL: |^FAIL(\s|$)|^panic: ").is_match(line) {
            sink.fail("go test reports a failure", line);
        } else if line == "PASS" {
            sink.end_run();
        } else if let Some([name, rest]) =
            captures!(line, r"^(Benchmark(?:[^a-z\s]\S*)?)(?:\s+(.*)|$)")
        {
            let announced = self.name.replace(name.to_owned());
            let end = announced.and_then(|it| Some(name.strip_prefix(&it)?.to_owned()));
            if let Some(end) = end.filter(|end| end.is_empty() || cpu_suffix(name) == Some(end)) {
                self.has_cpu_suffixes = Some(!end.is_empty());
            }
            numbers = rest;
            sink.mark_incomplete();
        }
        if let Some([pairs]) = captures!(
            numbers,
            r"^\d+((?:\s+(?:-?[\d.,]+(?:e[-+]?\d+)?|NaN|[-+]Inf)\s+\S+)+)$"
        ) && (pairs.contains('/') || numbers != line)
            && let Some(name) = self.name.take()
        {
            sink.open_repetition(Case::from(&*name).with(Qualifier::Package, &self.package));
            for (value, unit) in pairs.split_whitespace().tuples() {
                put(value, unit, sink);
            }
            sink.end_run();
        } else if self.has_started && regex!(r"^\d+\s+[\d.]+ ns/op").is_match(line) {
            let cause = "the output is incomplete: a benchmark's name is missing, as when the log \
                         is rotated while it runs";
            sink.fail(cause, line);
        }
    }

    fn parse_json(&mut self, event: &Value, sink: &mut MetricSink) {
        let mut lines = std::mem::take(&mut self.events);
        let output = event["Output"].as_str().unwrap_or_default();
        lines.feed(output.as_bytes(), |line| self.parse_line(line.trim(), sink));
        self.events = lines;
    }

    /// Go ends each name with the number of processors, unless that is 1. It depends on the node,
    /// so it is removed unless it varies.
    fn finish(&mut self, sink: &mut MetricSink) {
        let names = BTreeSet::from_iter(sink.case_runs.iter().map(|it| &*it.case.name));
        let shared = names.first().and_then(|name| cpu_suffix(name));
        let shared = shared.filter(|end| names.iter().all(|name| cpu_suffix(name) == Some(end)));
        let is_processors = |end: &&str| {
            // Only the part after a `/` can hold a `-` of its own.
            let is_plausible = end[1..].parse().is_ok_and(|it: u64| it <= MAX_PROCESSORS);
            names.iter().any(|name| !name.contains('/'))
                || self.has_cpu_suffixes.unwrap_or(is_plausible)
        };
        let end = shared.filter(is_processors).unwrap_or_default().to_owned();
        for run in &mut sink.case_runs {
            let Case { name, qualifiers } = &mut run.case;
            name.truncate(name.len() - end.len());
            qualifiers.insert(Qualifier::Processors, end.clone());
            for metric in run.metrics.iter_mut().map(|it| &mut it.metric) {
                metric.better = self.directions.get(&metric.name).copied().or(metric.better);
            }
        }
    }
}

fn cpu_suffix(name: &str) -> Option<&str> {
    captures!(name, r"(-(?:[2-9]|[1-9]\d+))$").map(|[end]| end)
}

fn metric_name(unit: &str) -> String {
    match GoBench::RENAMED.iter().find(|(theirs, _)| *theirs == unit) {
        Some((_, ours)) => (*ours).to_owned(),
        None if is_listed(unit, GoBench::ORDER) => format!("counter/{unit}"),
        None => unit.to_owned(),
    }
}

fn put(value: &str, unit: &str, sink: &mut MetricSink) {
    let Some((value, base)) = parse_quantity(value, unit) else {
        return;
    };
    let kind = match unit {
        "B/op" => MEAN_COST.in_unit("B"),
        "allocs/op" => MEAN_COST,
        _ => MetricKind::of_unit(&base),
    };
    sink.put(&metric_name(unit), Some(value), kind);
}
