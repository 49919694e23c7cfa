//! sysbench 0.4 to 1.1: cpu, memory, fileio, OLTP and scripts.

use crate::quantity::{read, read_binary};
use crate::tool_support::*;
use crate::unit::tidy;

const FIELDS: &[Field] = &[
    ("events per second", "eps", "", RATE),
    ("events/s (eps)", "eps", "", RATE),
    ("reads/s", "read/iops", "", RATE),
    ("writes/s", "write/iops", "", RATE),
    ("fsyncs/s", "fsync/iops", "", RATE),
    ("read, MiB/s", "read/bandwidth", "MiB/s", BANDWIDTH),
    ("written, MiB/s", "write/bandwidth", "MiB/s", BANDWIDTH),
    ("total time", "time", "s", MAX_TIME),
    ("time elapsed", "time", "s", MAX_TIME),
    ("total number of events", "events", "", WORK),
    ("ignored errors", "errors", "", ERRORS),
    ("deadlocks", "errors", "", ERRORS),
    ("reconnects", "reconnects", "", ERRORS),
];

#[derive(Default)]
pub(super) struct Sysbench {
    /// Of the latencies that follow.
    unit: Option<String>,
}

impl Tool for Sysbench {
    const WANTED: &str = "the statistics that `sysbench run` prints at its end";
    const FIRST: &str = "tps qps bandwidth read/iops write/iops read/bandwidth write/bandwidth \
        eps latency p95 p99 min max errors";
    const CASES: &[&str] = &["", "read", "write", "fsync"];
    const METRICS: Metrics = &[
        ("eps tps qps iops", Some("1/s")),
        ("bandwidth", Some("B/s")),
        ("latency p# min max time", Some("s")),
        ("events errors reconnects", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[("avg", "latency")];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if regex!(r"^(Threads started!|CPU speed:|SQL statistics:|OLTP test statistics:|File operations:|Total operations:|Operations performed:)").is_match(line) {
            self.unit = None;
            sheet.start();
        }
        if line.starts_with("FATAL:") {
            sheet.stall("sysbench reports a fatal error", line);
        } else if let Some([rate, ..]) = groups!(
            line,
            r"^(?:Total operations|Operations performed): +\d+ \( *(\S+) "
        ) {
            sheet.put("eps", read(rate, ""), RATE);
        } else if let Some([rate, ..]) =
            groups!(line, r"transferred .*\((\S+ ?[KMG]?i?[Bb]/sec)\)$")
        {
            let bandwidth = read_binary(&rate.replace("b/", "B/"), "");
            sheet.put("bandwidth", bandwidth, BANDWIDTH);
        } else if let Some([rate, ..]) = groups!(line, r"^(\S+) Requests/sec executed") {
            sheet.put("eps", read(rate, ""), RATE);
        } else if let Some([what, rate, ..]) = groups!(
            line,
            r"^(transactions|queries|read/write requests): +\d+ +\((\S+) per sec"
        ) {
            let name = if what == "transactions" { "tps" } else { "qps" };
            sheet.put(name, read(rate, ""), RATE);
        } else if let Some([what, iops, bandwidth, ..]) = groups!(
            line,
            r"^(read|write|fsync): +IOPS=([\d.]+)(?: (\S+ MiB/s)|$)"
        ) {
            sheet.put(&format!("{what}/iops"), read(iops, ""), RATE);
            sheet.put(&format!("{what}/bandwidth"), read(bandwidth, ""), BANDWIDTH);
        } else if let Some([unit, ..]) = groups!(
            line,
            r"^(?:Latency \((.+)\)|response time|per-request statistics):$"
        ) {
            self.unit = Some(unit.to_owned());
        } else if let Some([word, percent, ..]) = groups!(
            line,
            r"^(?:(min|avg|max)|(?:approx\. +)?([\d.]+)(?:th)? percentile):"
        ) {
            if let (Some(unit), Some((_, value))) = (&self.unit, pair(line)) {
                sheet.statistic(&format!("{word}{percent}"), read(first_word(value), unit));
            }
            if !matches!(word, "min" | "avg")
                && let Some((events, time)) = sheet.get("events").zip(sheet.get("time"))
            {
                if sheet.get("eps").is_none() {
                    sheet.put("eps", Some(tidy(events / time)), RATE);
                }
                sheet.end();
            }
        } else if line.starts_with("events/s (eps)") && sheet.get("eps").is_some() {
            // Version 1.1 repeats the rate that the test itself has printed.
        } else if field(line, FIELDS, sheet) == Some("events") && sheet.get("events") == Some(0.0) {
            sheet.fail("sysbench completed no event", line);
        }
    }
}
