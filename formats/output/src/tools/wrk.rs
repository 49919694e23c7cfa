//! wrk and wrk2.

use crate::quantity::{read, read_binary};
use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Wrk {
    /// wrk2's `-U` adds latencies that leave out the time that requests waited to be sent.
    is_uncorrected: bool,
    socket_errors: f64,
    http_errors: f64,
}

impl Tool for Wrk {
    const WANTED: &str = "wrk's report, with its `Requests/sec`";
    const FIRST: &str = "rps latency p50 p75 p90 p99 max errors bandwidth";
    const METRICS: Metrics = &[
        ("rps", Some("1/s")),
        ("bandwidth", Some("B/s")),
        (
            "latency p50 p75 p90 p99 p99.9 p99.99 p99.999 max",
            Some("s"),
        ),
        ("errors socket_errors http_errors requests", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[("avg", "latency")];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if regex!(r"^(Running \S+ test @|Thread Stats )").is_match(line) {
            *self = Self::default();
            sheet.start();
        } else if line.starts_with("unable to connect to") {
            sheet.stall("wrk could not connect", line);
        } else if line.starts_with("Latency Distribution") {
            self.is_uncorrected = line.contains("Uncorrected");
        } else if let Some([mean, max, ..]) = groups!(line, r"^Latency +(\S+) +\S+ +(\S+) +\S+%$") {
            sheet.statistic("mean", read(mean, "s"));
            sheet.statistic("max", read(max, "s"));
        } else if let Some([percent, time, ..]) = groups!(line, r"^([\d.]+)% +(\S+[smh])$") {
            // wrk counts in whole microseconds, and prints 0 where it has too few requests.
            let time = read(time, "s").filter(|time| *time > 0.0);
            let is_wanted = !self.is_uncorrected && !percent.starts_with("100");
            sheet.statistic(percent, time.filter(|_| is_wanted));
        } else if let Some([count, ..]) = groups!(line, r"^(\d+) requests in ") {
            sheet.put("requests", read(count, ""), WORK);
        } else if let Some(counts) = line.strip_prefix("Socket errors:") {
            self.socket_errors = counts.split([' ', ',']).filter_map(|it| read(it, "")).sum();
        } else if let Some(count) = line.strip_prefix("Non-2xx or 3xx responses:") {
            self.http_errors = read(count, "").unwrap_or_default();
        } else if let Some(rate) = line.strip_prefix("Requests/sec:") {
            sheet.put("rps", read(rate, ""), RATE);
            let errors = Some(self.socket_errors + self.http_errors);
            sheet.put("errors", errors, ERRORS);
            sheet.put("socket_errors", Some(self.socket_errors), ERRORS);
            sheet.put("http_errors", Some(self.http_errors), ERRORS);
            sheet.end_if_positive("rps", "wrk completed no request");
        } else if let Some(rate) = line.strip_prefix("Transfer/sec:") {
            sheet.put("bandwidth", read_binary(rate, "B"), BANDWIDTH);
        }
    }
}
