//! wrk and wrk2.

use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Wrk {
    /// wrk2's `-U` adds latencies that leave out the time that requests waited to be sent.
    is_uncorrected: bool,
    socket_errors: f64,
    http_errors: f64,
}

impl Tool for Wrk {
    const LOOKS_FOR: &str = "wrk's report, with its `Requests/sec`";
    const ORDER: &str = "rps latency p50 p75 p90 p99 max errors bandwidth";
    const METRICS: MetricTable = &[
        ("rps", Some("1/s")),
        ("bandwidth", Some("B/s")),
        ("latency p50 p75 p90 p99 p99.9 p99.99 p99.999", Some("s")),
        ("max", Some("s")),
        ("errors socket_errors http_errors requests", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[("avg", "latency")];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"^(Running \S+ test @|Thread Stats )").is_match(line) {
            *self = Self::default();
            sink.start_run();
        } else if line.starts_with("unable to connect to") {
            sink.fail_run("wrk could not connect", line);
        } else if line.starts_with("Latency Distribution") {
            self.is_uncorrected = line.contains("Uncorrected");
        } else if let Some([mean, max]) = captures!(line, r"^Latency +(\S+) +\S+ +(\S+) +\S+%$") {
            sink.put_latency("mean", parse_number(mean, "s"));
            sink.put_latency("max", parse_number(max, "s"));
        } else if let Some([percent, time]) = captures!(line, r"^([\d.]+)% +(\S+[smh])$") {
            // wrk counts in whole microseconds, and prints 0 where it has too few requests.
            let time = parse_number(time, "s").filter(|time| *time > 0.0);
            let is_wanted = !self.is_uncorrected && !percent.starts_with("100");
            sink.put_latency(percent, time.filter(|_| is_wanted));
        } else if let Some([count]) = captures!(line, r"^(\d+) requests in ") {
            sink.put("requests", parse_number(count, ""), WORK_COUNT);
        } else if let Some(counts) = line.strip_prefix("Socket errors:") {
            let words = counts.split([' ', ',']);
            self.socket_errors = words.filter_map(|it| parse_number(it, "")).sum();
        } else if let Some(count) = line.strip_prefix("Non-2xx or 3xx responses:") {
            self.http_errors = parse_number(count, "").unwrap_or_default();
        } else if let Some(rate) = line.strip_prefix("Requests/sec:") {
            sink.put("rps", parse_number(rate, ""), RATE);
            let errors = Some(self.socket_errors + self.http_errors);
            sink.put("errors", errors, ERRORS);
            sink.put("socket_errors", Some(self.socket_errors), ERRORS);
            sink.put("http_errors", Some(self.http_errors), ERRORS);
            sink.end_run_if_positive("rps", "wrk completed no request");
        } else if let Some(rate) = line.strip_prefix("Transfer/sec:") {
            sink.put("bandwidth", parse_binary_units(rate, "B"), BANDWIDTH);
        }
    }
}
