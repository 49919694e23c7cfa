//! Vegeta: `vegeta report` as text or JSON, and the results of `vegeta encode` as JSON or CSV.

use serde::Deserialize;

use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Vegeta {
    totals: Totals,
    requests: Option<f64>,
}

/// What a report and the results both tell, besides latencies.
#[derive(Default)]
struct Totals {
    /// Requests sent in a second.
    rate: Option<f64>,
    /// Successes in a second. Old versions do not print it.
    throughput: Option<f64>,
    /// From the first request to the last response.
    seconds: Option<f64>,
    bytes_in: Option<f64>,
    successes: f64,
    socket_errors: f64,
    http_errors: f64,
}

impl Tool for Vegeta {
    const LOOKS_FOR: &str = "`vegeta report` as text or JSON, or the results of `vegeta encode`";
    const ORDER: &str = "rps latency p50 p90 p95 p99 p99.9 min max errors bandwidth";
    const METRICS: MetricTable = &[
        ("rps rate", Some("1/s")),
        ("bandwidth", Some("B/s")),
        ("latency p50 p90 p95 p99 p99.9 min max", Some("s")),
        ("errors socket_errors http_errors requests", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[("mean", "latency"), ("throughput", "rps")];
    const JSON_KEYS: &[&str] = &["\"status_codes\""];
    const RECORDS: Option<fn() -> Box<dyn Records>> = records::<Results>();

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        let Some([title, words, values]) = captures!(line, r"^([A-Za-z ]+?)\s+\[(.+?)\]\s*(.*)")
        else {
            return;
        };
        let cells = words.split(", ").zip(values.split(", "));
        let cell = |word, unit| parse_number(cells.clone().find(|it| it.0 == word)?.1, unit);
        match title {
            "Requests" if words.starts_with("total") => {
                sink.start_run();
                self.requests = cell("total", "");
                self.totals = Totals {
                    rate: cell("rate", ""),
                    throughput: cell("throughput", ""),
                    ..Totals::default()
                };
            }
            "Duration" => self.totals.seconds = cell("total", "s"),
            "Latencies" if self.requests.is_some() => {
                cells.for_each(|it| sink.put_latency(it.0, parse_number(it.1, "s")))
            }
            "Bytes In" => self.totals.bytes_in = cell("total", ""),
            "Status Codes" => {
                for (code, count) in values
                    .split_whitespace()
                    .filter_map(|it| it.split_once(':'))
                {
                    self.totals
                        .count(code.parse().ok(), parse_number(count, ""));
                }
                // Otherwise the line is cut off.
                if self.requests.take() == Some(self.totals.requests()) {
                    self.totals.put(sink);
                }
            }
            _ => {}
        }
    }

    fn parse_json(&mut self, report: &Value, sink: &mut MetricSink) {
        if !report["latencies"].is_object() {
            return;
        }
        sink.start_run();
        for (word, value) in entries(&report["latencies"]) {
            sink.put_latency(word.trim_end_matches("th"), json_to_base(value, "ns"));
        }
        let [attack, wait] = ["duration", "wait"].map(|it| report[it].as_f64());
        let mut totals = Totals {
            rate: report["rate"].as_f64(),
            throughput: report["throughput"].as_f64(),
            seconds: attack.zip(wait).map(|(attack, wait)| (attack + wait) / 1e9),
            bytes_in: report["bytes_in"]["total"].as_f64(),
            ..Totals::default()
        };
        for (code, count) in entries(&report["status_codes"]) {
            totals.count(code.parse().ok(), count.as_f64());
        }
        totals.put(sink);
    }
}

impl Totals {
    fn count(&mut self, code: Option<u16>, requests: Option<f64>) {
        *match code {
            Some(0) => &mut self.socket_errors,
            Some(200..400) => &mut self.successes,
            _ => &mut self.http_errors,
        } += requests.unwrap_or(0.0);
    }

    fn requests(&self) -> f64 {
        self.successes + self.socket_errors + self.http_errors
    }

    fn put(&self, sink: &mut MetricSink) {
        let rps = self
            .throughput
            .or(ratio(Some(self.successes), self.seconds));
        sink.put("rps", rps, RATE);
        sink.put("rate", self.rate, RATE);
        sink.put("requests", Some(self.requests()), WORK_COUNT);
        sink.put(
            "errors",
            Some(self.socket_errors + self.http_errors),
            ERRORS,
        );
        sink.put("socket_errors", Some(self.socket_errors), ERRORS);
        sink.put("http_errors", Some(self.http_errors), ERRORS);
        sink.put("bandwidth", ratio(self.bytes_in, self.seconds), BANDWIDTH);
        match self.requests() > self.socket_errors {
            true => sink.end_run(),
            false => sink.fail_run("vegeta got no response", ""),
        }
    }
}

/// The lines of `vegeta encode`, one for each request.
#[derive(Default)]
struct Results {
    totals: Totals,
    latencies: Tally,
    starts: TimeRange,
    starts_and_ends: TimeRange,
    failure: Option<&'static str>,
}

#[derive(Deserialize)]
struct Request<Time> {
    timestamp: Time,
    code: u16,
    /// In nanoseconds.
    latency: u64,
    bytes_in: u64,
}

impl Records for Results {
    fn parse_line(&mut self, line: &str) -> bool {
        let request = if regex!(r#"^\{\s*"(attack"|code":\d+,"timestamp")"#).is_match(line) {
            json_request(line)
        } else if regex!(r"^[0-9]{19},").is_match(line) {
            csv_request(line)
        } else {
            // The binary stream starts with the names of its fields, each after its length.
            if line.contains("\u{1}\u{6}Attack\u{1}") {
                self.failure =
                    Some("vegeta's results are binary; pipe them through `vegeta encode`");
            }
            return false;
        };
        let Some(request) = request else {
            self.failure.get_or_insert(
                "one of vegeta's results is cut off, or broken by other text; write them to a \
                 file, and leave out large bodies with -max-body",
            );
            return true;
        };
        let start = request.timestamp;
        self.starts.include(start);
        self.starts_and_ends.include(start);
        self.starts_and_ends
            .include(start.saturating_add_unsigned(request.latency));
        self.latencies.record(request.latency as f64 / 1e9, 1);
        self.totals.count(Some(request.code), Some(1.0));
        *self.totals.bytes_in.get_or_insert(0.0) += request.bytes_in as f64;
        true
    }

    fn finish(mut self: Box<Self>, sink: &mut MetricSink) {
        let requests = self.totals.requests();
        match (sink.reopen_case(""), self.failure) {
            // Results of another attack, or of a part of this one, must not give its percentiles.
            (true, _) if sink.get("requests") == Some(requests) => {
                sink.put_latencies(&self.latencies);
            }
            (false, Some(cause)) => sink.fail(cause, ""),
            (false, None) if requests > 0.0 => {
                sink.put_latencies(&self.latencies);
                self.totals.rate = ratio(Some(requests), self.starts.seconds());
                self.totals.seconds = self.starts_and_ends.seconds();
                self.totals.put(sink);
            }
            _ => {}
        }
    }
}

fn json_request(line: &str) -> Option<Request<i64>> {
    let request: Request<&str> = serde_json::from_str(line).ok()?;
    Some(Request {
        timestamp: nanoseconds_of(request.timestamp)?,
        code: request.code,
        latency: request.latency,
        bytes_in: request.bytes_in,
    })
}

fn csv_request(line: &str) -> Option<Request<i64>> {
    let mut cells = line.split(',');
    let request = Request {
        timestamp: cells.next()?.parse().ok()?,
        code: cells.next()?.parse().ok()?,
        latency: cells.next()?.parse().ok()?,
        bytes_in: cells.nth(1)?.parse().ok()?,
    };
    // Without a further cell, the last number may be cut off.
    cells.next().map(|_| request)
}
