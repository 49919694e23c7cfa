//! oha's summary, as text or JSON. The metrics are named as wrk's.

use crate::tool_support::*;

/// The error of requests that were under way when the time of `-z` was up.
const DEADLINE: &str = "aborted due to deadline";

#[derive(Default)]
pub(super) struct Oha {
    /// `None` before the first summary.
    counts: Option<Counts>,
    heading: String,
    /// The least time that the summary's rounded `Total` can stand for.
    min_seconds: f64,
}

#[derive(Default)]
struct Counts {
    /// oha's own rate, which includes requests without a response.
    attempts_per_second: Option<f64>,
    attempts: f64,
    responses: f64,
    http_errors: f64,
    socket_errors: f64,
}

impl Tool for Oha {
    const LOOKS_FOR: &str = "oha's summary, with its `Success rate`, or its JSON";
    const ORDER: &str = "rps latency p50 p75 p90 p95 p99 p99.9 p99.99 min max errors bandwidth";
    const METRICS: MetricTable = &[
        ("rps", Some("1/s")),
        ("bandwidth", Some("B/s")),
        ("latency p10 p25 p50 p75 p90 p95 p99 p99.9", Some("s")),
        ("p99.99 min max", Some("s")),
        ("errors socket_errors http_errors requests", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[
        ("average", "latency"),
        ("fastest", "min"),
        ("slowest", "max"),
    ];
    const JSON_KEYS: &[&str] = &["\"successRate\""];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"^Success rate:\s+([\d.]+|NaN)%?$").is_match(line) {
            self.finish(sink);
            self.counts = Some(Counts::default());
            sink.start_run();
        }
        let Some(counts) = &mut self.counts else {
            return;
        };
        if regex!(r"^[\w ]+ (distribution|histogram).*:$").is_match(line) {
            self.heading = line.to_owned();
            return;
        }
        match (&*self.heading, key_value(line)) {
            ("", Some(("Total", text))) => {
                let (count, unit) = text.split_once(' ').unwrap_or_default();
                let count = parse_number(count, "").unwrap_or_default() - 1e-4;
                self.min_seconds = seconds(&format!("{count} {unit}")).unwrap_or_default();
            }
            ("", Some(("Average", text))) => sink.put_latency("mean", seconds(text)),
            ("", Some(("Fastest", text))) => sink.put_latency("min", seconds(text)),
            ("", Some(("Slowest", text))) => sink.put_latency("max", seconds(text)),
            ("", Some(("Requests/sec", text))) => {
                counts.attempts_per_second = parse_number(text, "");
            }
            ("", Some(("Size/sec", text))) => {
                sink.put("bandwidth", parse_number(text, "B"), BANDWIDTH);
            }
            ("Response time distribution:" | "Latency distribution:", _) => {
                if let Some([percent, text]) = captures!(line, r"^([\d.]+)% in (.+)") {
                    sink.put_latency(percent, seconds(text));
                }
            }
            ("Status code distribution:", _) => {
                if let Some([status, count]) = captures!(line, r"^\[(\d+)\] (\d+) responses$") {
                    counts.add_status(status, parse_number(count, ""));
                }
            }
            ("Error distribution:", _) => {
                if let Some([count, error]) = captures!(line, r"^\[(\d+)\] (.+)") {
                    counts.add_error(error, parse_number(count, ""));
                }
            }
            _ => {}
        }
    }

    fn parse_json(&mut self, report: &Value, sink: &mut MetricSink) {
        let summary = &report["summary"];
        if !summary.is_object() {
            return;
        }
        sink.start_run();
        for (key, word) in [("average", "mean"), ("fastest", "min"), ("slowest", "max")] {
            sink.put_latency(word, summary[key].as_f64());
        }
        for (percent, time) in entries(&report["latencyPercentiles"]) {
            sink.put_latency(percent, time.as_f64());
        }
        sink.put("bandwidth", summary["sizePerSec"].as_f64(), BANDWIDTH);
        let mut counts = Counts {
            attempts_per_second: summary["requestsPerSec"].as_f64(),
            ..Counts::default()
        };
        for (status, count) in entries(&report["statusCodeDistribution"]) {
            counts.add_status(status, count.as_f64());
        }
        for (error, count) in entries(&report["errorDistribution"]) {
            counts.add_error(error, count.as_f64());
        }
        counts.put(sink);
    }

    fn finish(&mut self, sink: &mut MetricSink) {
        let ended = std::mem::take(self);
        // No line ends the summary, so only its sums show whether it is entire.
        if let Some(counts) = ended.counts
            && let Some(rate) = counts.attempts_per_second
            && counts.attempts >= ((rate - 1e-4) * ended.min_seconds - 0.5).max(1.0)
        {
            counts.put(sink);
        }
    }
}

impl Counts {
    fn add_status(&mut self, status: &str, count: Option<f64>) {
        let count = count.unwrap_or_default();
        self.attempts += count;
        self.responses += count;
        if parse_number(status, "") >= Some(400.0) {
            self.http_errors += count;
        }
    }

    fn add_error(&mut self, error: &str, count: Option<f64>) {
        let count = count.unwrap_or_default();
        self.attempts += count;
        if error != DEADLINE {
            self.socket_errors += count;
        }
    }

    fn put(&self, sink: &mut MetricSink) {
        // Refused connections are quick, and would make a server that is down look fast.
        let answered = self.attempts_per_second.map(|it| it * self.responses);
        sink.put("rps", ratio(answered, Some(self.attempts)), RATE);
        sink.put("requests", Some(self.responses), WORK_COUNT);
        let errors = self.socket_errors + self.http_errors;
        sink.put("errors", Some(errors), ERRORS);
        sink.put("socket_errors", Some(self.socket_errors), ERRORS);
        sink.put("http_errors", Some(self.http_errors), ERRORS);
        sink.end_run_if_positive("rps", "oha got no response");
    }
}

/// One of oha's units is ten seconds, as in `1.5000 10 sec`. A time that rounds to 0 is left out.
fn seconds(text: &str) -> Option<f64> {
    parse_number(&text.replace(" 10 ", "e1 "), "s").filter(|it| *it > 0.0)
}
