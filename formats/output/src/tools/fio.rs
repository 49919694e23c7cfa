//! fio 2 and 3. A case is `JOB/DIRECTION`; the clones of `numjobs` make one, as do those on
//! the servers of `--client`.

use std::collections::{BTreeMap, BTreeSet};

use crate::tool_support::*;

const PERCENTILES: [f64; 5] = [50.0, 90.0, 95.0, 99.0, 99.9];
/// The sum over all servers, which comes last.
const ALL_CLIENTS: &str = "All clients";
const FAILED: &str = "fio reports an error";

#[derive(Default)]
pub(super) struct Fio {
    job: Option<String>,
    /// The unit of the percentiles that follow.
    unit: Option<String>,
    has_reported: bool,
    /// With `--client`, each server reports by itself.
    servers: usize,
    reports: usize,
    /// The jobs of this report, with their processes.
    processes: BTreeSet<(String, String)>,
    /// The latest group of each job.
    groups: BTreeMap<String, String>,
}

impl Fio {
    /// Jobs of one name in different groups are no clones, so they do not add up.
    fn enter_job(&mut self, job: &str, group: &str, sink: &mut MetricSink) {
        let known = self.groups.get(&fit_name(job));
        if known.is_some_and(|known| known != group) {
            sink.start_run();
        }
        if sink.try_reserve() {
            self.groups.insert(fit_name(job), fit_name(group));
        }
    }
}

impl Tool for Fio {
    const LOOKS_FOR: &str = "fio's report of a job that did I/O, as text or JSON";
    const ORDER: &str = "iops bandwidth latency p50 p90 p95 p99 p99.9 min max";
    const CASES: &[&str] = &["*/read", "*/write", "*/trim", "*/sync", "*/mixed"];
    const METRICS: MetricTable = &[
        ("iops", Some("1/s")),
        ("bandwidth", Some("B/s")),
        ("latency p50 p90 p95 p99 p99.9 min max", Some("s")),
    ];
    const RENAMED: &[(&str, &str)] = &[("bw", "bandwidth"), ("lat", "latency")];
    const JSON_KEYS: &[&str] = &["\"fio version\""];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"^Starting \d+ (process|thread)").is_match(line) {
            *self = Self::default();
            sink.start_run();
        } else if regex!(r"^hostname=.*, fio=").is_match(line) {
            // Each server prints this line, so only one after a report is known to start a new run.
            if !self.groups.is_empty() {
                *self = Self::default();
                sink.start_run();
            }
            self.servers += 1;
        } else if regex!(r"^fio: (pid=\d+, err=|io_u error|terminating on signal)").is_match(line) {
            sink.fail(FAILED, line);
        } else if let Some([job, group, error, process]) = captures!(
            line,
            r"^(.+): \(groupid=(\d+), jobs=\d+\): err= *(-?\d+)(?:.*: pid=(\d{1,20}))?"
        ) {
            if job != ALL_CLIENTS && std::mem::take(&mut self.has_reported) {
                self.reports += 1;
                self.processes.clear();
                // With --status-interval, the report comes again and again.
                if self.reports.is_multiple_of(self.servers.max(1)) {
                    sink.start_run();
                }
            }
            if job == ALL_CLIENTS && self.reports >= self.servers.max(1) {
                let cause = "fio's servers gave more reports than the output names servers; use \
                             --output-format=json";
                sink.fail(cause, "");
            }
            if error != "0" {
                sink.fail(FAILED, line);
            }
            self.enter_job(job, group, sink);
            let is_new = process.is_empty()
                || job == ALL_CLIENTS
                || sink.try_reserve() && self.processes.insert((fit_name(job), process.to_owned()));
            self.job = is_new.then(|| job.to_owned());
            sink.mark_incomplete();
        } else if line.starts_with("Run status group")
            || line.starts_with("cpu ") && self.job.as_deref() == Some(ALL_CLIENTS)
        {
            (self.job, self.has_reported) = (None, true);
            sink.end_run();
        }
        let Some(job) = &self.job else { return };
        if let Some([direction, key]) = captures!(line, r"^(read|write|trim|mixed) *: (IOPS|io)=") {
            // Version 2 writes `KB` for 1024 bytes.
            let read_rate = match key {
                "io" => parse_binary_units,
                _ => parse_number,
            };
            let value = |key: &str| {
                let at = line.to_lowercase().find(key)?;
                line.get(at + key.len()..)?.split([',', '(']).next()
            };
            let moved = captures!(line, r"io=([^,]+),|\(([^()/]+)/\d+msec\)");
            let moved = moved.and_then(|[old, new]| read_rate(&format!("{old}{new}"), "B"));
            sink.open_worker(&format!("{job}/{direction}"), moved);
            let iops = value("iops=").and_then(|it| parse_number(it, ""));
            sink.put("iops", iops, RATE);
            let bandwidth = value("bw=").and_then(|it| read_rate(it, ""));
            sink.put("bandwidth", bandwidth, BANDWIDTH);
        } else if let Some([what, unit, min, max, mean]) = captures!(
            line,
            r"^(lat|sync) \(([num]sec)\): min=([^,]+), max=([^,]+), avg=([^,]+)"
        ) {
            if what == "sync" {
                sink.open_worker(&format!("{job}/sync"), None);
            }
            for (word, value) in [("min", min), ("max", max), ("mean", mean)] {
                sink.put_latency(word, parse_number(value, unit));
            }
        } else if let (true, Some(unit)) = (line.starts_with('|'), &self.unit) {
            for cell in line.split(',') {
                if let Some([percent, value]) = captures!(cell, r"([\d.]+)th=\[(.+)\]") {
                    put_percentile(percent, parse_number(value, unit), sink);
                }
            }
        } else if line.contains("percentiles") {
            let heading = captures!(line, r"^(?:c?lat|sync) percentiles \(([num]sec)\)");
            self.unit = heading.map(|[unit]| unit.to_owned());
        }
    }

    fn parse_json(&mut self, report: &Value, sink: &mut MetricSink) {
        let Some(list) = report.get("jobs").or(report.get("client_stats")) else {
            return;
        };
        let has_clones = |options: &Value| options.get("numjobs").is_some();
        let jobs: Vec<_> = match has_clones(&report["global options"])
            || items(list).any(|job| has_clones(&job["job options"]))
        {
            true => items(list).collect(),
            false => distinct_items(list).collect(),
        };
        self.groups.clear();
        sink.start_run();
        for job in jobs {
            let name = trimmed_str(&job["jobname"]);
            self.enter_job(name, &job["groupid"].to_string(), sink);
            if job["error"].as_i64().is_some_and(|error| error != 0) {
                sink.fail(FAILED, &format!("{name}: error {}", job["error"]));
            }
            for direction in ["read", "write", "trim", "mixed", "sync"] {
                let io = &job[direction];
                let is_zero = |it: &Value| it.as_f64().unwrap_or(0.0) == 0.0;
                if is_zero(&io["io_bytes"]) && is_zero(&io["lat_ns"]["N"]) {
                    continue;
                }
                if direction != "sync" && !io["iops"].is_number() {
                    sink.fail("a job of fio has no number for its `iops`", name);
                }
                let work = io["total_ios"].as_f64().or(io["io_bytes"].as_f64());
                sink.open_worker(&format!("{name}/{direction}"), work);
                sink.put("iops", io["iops"].as_f64(), RATE);
                let bandwidth = io["bw_bytes"].as_f64().or(json_to_base(&io["bw"], "KiB/s"));
                sink.put("bandwidth", bandwidth, BANDWIDTH);
                let (total, completion, unit) = match io.get("lat_ns") {
                    Some(total) => (total, &io["clat_ns"], "ns"),
                    None => (&io["lat"], &io["clat"], "us"),
                };
                // With disable_lat, these are all zero.
                if total["max"].as_f64() > Some(0.0) {
                    for word in ["min", "max", "mean"] {
                        sink.put_latency(word, json_to_base(&total[word], unit));
                    }
                }
                let ranked = match total["percentile"].is_object() {
                    true => total,
                    false => completion,
                };
                for (percent, value) in entries(&ranked["percentile"]) {
                    put_percentile(percent, json_to_base(value, unit), sink);
                }
                // The bins of version 2 go by their indexes, not by their latencies.
                if let Some(histogram) = read_bins(&ranked["bins"]).filter(|_| unit == "ns") {
                    sink.put_histogram(&histogram);
                }
            }
        }
        sink.end_run();
    }
}

/// The histogram of `json+`, whose keys are the middles of fio's buckets in nanoseconds.
fn read_bins(bins: &Value) -> Option<Histogram> {
    let mut histogram = Histogram::default();
    for (latency, count) in entries(bins) {
        histogram.record(latency.parse::<u64>().ok()? as f64 / 1e9, count.as_u64()?);
    }
    (histogram.count() > 0).then_some(histogram)
}

fn put_percentile(percent: &str, seconds: Option<f64>, sink: &mut MetricSink) {
    if percent.parse().is_ok_and(|it| PERCENTILES.contains(&it)) {
        sink.put_latency(percent, seconds);
    }
}
