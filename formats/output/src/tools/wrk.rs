//! wrk and wrk2.

use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Wrk {
    /// wrk2's `-U` adds latencies that leave out the time that requests waited to be sent.
    is_uncorrected: bool,
    socket_errors: f64,
    http_errors: f64,
    spectrum: Spectrum,
}

/// wrk2's "Detailed Percentile spectrum". Each row says how many requests took at most some time.
#[derive(Default)]
struct Spectrum {
    histogram: Histogram,
    /// The seconds and the count of the last row.
    last: Option<(f64, u64)>,
    is_broken: bool,
}

impl Spectrum {
    /// A row is up to a tenth of all requests from the one before, so taking its time for all of
    /// them would err by far more than 1%. They are spread evenly between the two instead.
    fn add_row(&mut self, seconds: f64, total: u64) {
        const MAX_STEPS: u64 = 1000;
        let (from, before) = self.last.replace((seconds, total)).unwrap_or((seconds, 0));
        self.is_broken |= seconds < from || total < before;
        let count = total.saturating_sub(before);
        let steps = count.min(MAX_STEPS);
        for step in 1..=steps {
            let [start, end] = [step - 1, step].map(|it| count * it / steps);
            let rest = (count - end) as f64 / count as f64;
            self.histogram
                .record(seconds - (seconds - from) * rest, end - start);
        }
    }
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
        } else if let Some([time, total]) =
            captures!(line, r"^(\d{1,9}\.\d{3}) +[01]\.\d{6} +(\d{1,15}) +\S+$")
        {
            if let Some((seconds, total)) = parse_number(time, "ms").zip(total.parse().ok()) {
                self.spectrum.add_row(seconds, total);
            }
        } else if let Some([total]) = captures!(line, r"^#\[Max .*Total count *= *(\d+)\]") {
            let Spectrum {
                histogram,
                is_broken,
                ..
            } = std::mem::take(&mut self.spectrum);
            if !self.is_uncorrected && !is_broken && total.parse() == Ok(histogram.count()) {
                sink.put_histogram(&histogram);
            }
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
        } else if let Some(rate) = line.strip_prefix("Requests/sec:")
            // oha prints this line too, but no count before it.
            && sink.get("requests").is_some()
        {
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
