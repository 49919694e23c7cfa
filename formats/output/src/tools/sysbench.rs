//! sysbench 0.4 to 1.1: cpu, memory, fileio, OLTP and scripts.

use crate::tool_support::*;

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
    ("total number of events", "events", "", WORK_COUNT),
    ("ignored errors", "errors", "", ERRORS),
    ("deadlocks", "errors", "", ERRORS),
    ("reconnects", "reconnects", "", ERRORS),
];

#[derive(Default)]
pub(super) struct Sysbench {
    /// The unit of the latencies that follow.
    unit: Option<String>,
}

impl Tool for Sysbench {
    const LOOKS_FOR: &str = "the statistics that `sysbench run` prints at its end";
    const ORDER: &str = "tps qps bandwidth read/iops write/iops read/bandwidth write/bandwidth \
        eps latency p95 p99 min max errors";
    const CASES: &[&str] = &["", "read", "write", "fsync"];
    const METRICS: MetricTable = &[
        ("eps tps qps iops", Some("1/s")),
        ("bandwidth", Some("B/s")),
        ("latency p# min max time", Some("s")),
        ("events errors reconnects", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[("avg", "latency")];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"^(Threads started!|CPU speed:|SQL statistics:|OLTP test statistics:|File operations:|Total operations:|Operations performed:)").is_match(line) {
            self.unit = None;
            sink.start_run();
        }
        if line.starts_with("FATAL:") {
            sink.fail_run("sysbench reports a fatal error", line);
        } else if let Some([rate]) = captures!(
            line,
            r"^(?:Total operations|Operations performed): +\d+ \( *(\S+) "
        ) {
            sink.put("eps", parse_number(rate, ""), RATE);
        } else if let Some([rate]) = captures!(line, r"transferred .*\((\S+ ?[KMG]?i?[Bb]/sec)\)$")
        {
            let bandwidth = parse_binary_units(&rate.replace("b/", "B/"), "");
            sink.put("bandwidth", bandwidth, BANDWIDTH);
        } else if let Some([rate]) = captures!(line, r"^(\S+) Requests/sec executed") {
            sink.put("eps", parse_number(rate, ""), RATE);
        } else if let Some([what, rate]) = captures!(
            line,
            r"^(transactions|queries|read/write requests): +\d+ +\((\S+) per sec"
        ) {
            let name = if what == "transactions" { "tps" } else { "qps" };
            sink.put(name, parse_number(rate, ""), RATE);
        } else if let Some([what, iops, bandwidth]) = captures!(
            line,
            r"^(read|write|fsync): +IOPS=([\d.]+)(?: (\S+ MiB/s)|$)"
        ) {
            sink.put(&format!("{what}/iops"), parse_number(iops, ""), RATE);
            let bandwidth = parse_number(bandwidth, "");
            sink.put(&format!("{what}/bandwidth"), bandwidth, BANDWIDTH);
        } else if let Some([unit]) = captures!(
            line,
            r"^(?:Latency \((.+)\)|response time|per-request statistics):$"
        ) {
            self.unit = Some(unit.to_owned());
        } else if let Some([word, percent]) = captures!(
            line,
            r"^(?:(min|avg|max)|(?:approx\. +)?([\d.]+)(?:th)? percentile):"
        ) {
            if let (Some(unit), Some((_, value))) = (&self.unit, key_value(line)) {
                let seconds = parse_number(first_word(value), unit);
                sink.put_latency(&format!("{word}{percent}"), seconds);
            }
            if !matches!(word, "min" | "avg")
                && let Some(rate) = ratio(sink.get("events"), sink.get("time"))
            {
                if sink.get("eps").is_none() {
                    sink.put("eps", Some(rate), RATE);
                }
                sink.end_run();
            }
        } else if line.starts_with("events/s (eps)") && sink.get("eps").is_some() {
            // Version 1.1 repeats the rate that the test itself has printed.
        } else if put_field(line, FIELDS, sink) == Some("events") && sink.get("events") == Some(0.0)
        {
            sink.fail("sysbench completed no event", line);
        }
    }
}
