//! k6's summary: as text, from `--summary-export`, as `handleSummary` gets it, or in its versioned
//! form. A case is one of k6's metrics.
//!
//! k6 prints zeros for a metric that has a threshold and got no sample. They are left out.

mod points;

use crate::tool_support::*;

const GAUGE_TIME: MetricKind = MetricKind::new("s", Better::Lower, Combine::Unknown);
const THRESHOLD_CROSSED: &str = "k6 says that a threshold was crossed";
/// The built-in trends that are times, besides `http_req_*`.
const TIMES: &str = "iteration_duration group_duration grpc_req_duration ws_session_duration \
    ws_connecting ws_ping";
/// Parts of a request that may take no time at all.
const PHASES: &str = "http_req_blocked http_req_connecting http_req_tls_handshaking \
    http_req_sending http_req_receiving";

#[derive(Default)]
pub(super) struct K6 {
    /// The metric that `{ tag:value }` rows belong to.
    parent: String,
    /// A full summary repeats the metrics for each group and scenario.
    is_in_group: bool,
    is_in_thresholds: bool,
    has_requests: bool,
    /// Phases whose statistics are all zero. They count only once a request is known to exist.
    idle_phases: Vec<(String, Vec<Statistic>)>,
}

/// One statistic of a trend or a gauge, such as `p(95)`.
struct Statistic {
    word: String,
    value: f64,
    is_time: bool,
}

impl Tool for K6 {
    const LOOKS_FOR: &str = "k6's end-of-test summary, as text or JSON, or its points";
    const ORDER: &str = "http_reqs http_req_duration http_req_failed checks iterations \
        iteration_duration rate count mean p50 p90 p95 p99 p99.9 value min max";
    const CASES: &[&str] = &["*"];
    const METRICS: MetricTable = &[("rate count mean p# value min max", None)];
    const RENAMED: &[(&str, &str)] = &[("avg", "mean"), ("med", "p50")];
    const JSON_KEYS: &[&str] = &["\"root_group\"", "\"k6Version\""];
    const RECORDS: Option<fn() -> Box<dyn Records>> = records::<points::Points>();

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if line.ends_with("TOTAL RESULTS") || line.starts_with("execution: ") {
            *self = Self::default();
            sink.start_run();
        } else if line.ends_with("THRESHOLDS") {
            self.is_in_thresholds = true;
        } else if self.is_in_thresholds && line.starts_with("✗ '") {
            sink.fail_threshold(THRESHOLD_CROSSED, line);
        } else if line.starts_with("running (") {
            sink.mark_run_boundary();
        } else if regex!(r"^\S+ (GROUP|SCENARIO): ").is_match(line) {
            self.is_in_group = true;
        } else if regex!(r"thresholds on metrics .* crossed|some thresholds have failed")
            .is_match(line)
        {
            sink.fail_threshold(THRESHOLD_CROSSED, line);
        } else if let Some([mark, name, cells]) = captures!(
            line,
            r"^(?:([✓✗]) )?([A-Za-z_][A-Za-z0-9_]*|\{.*\})\.{2,}: (.+)"
        ) && !self.is_in_group
        {
            if mark == "✗" {
                sink.fail_threshold(THRESHOLD_CROSSED, line);
            }
            let case = if let Some(tags) = name.strip_prefix('{') {
                format!("{}{{{}}}", self.parent, tags.trim_end_matches('}').trim())
            } else {
                self.parent = name.replace("checks_succeeded", "checks");
                self.parent.clone()
            };
            self.row(&case, cells, sink);
            sink.end_run();
        }
    }

    fn parse_json(&mut self, summary: &Value, sink: &mut MetricSink) {
        let results = &summary["results"];
        let listed = distinct_items(&results["metrics"])
            .chain(distinct_items(&results["checks"]["metrics"]));
        let listed = listed.map(|it| (trimmed_str(&it["name"]), it));
        let metrics = Vec::from_iter(entries(&summary["metrics"]).chain(listed));
        if metrics.is_empty() {
            return;
        }
        *self = Self::default();
        sink.start_run();
        for (case, metric) in metrics {
            let case = &case.replace("checks_succeeded", "checks");
            for (threshold, state) in entries(&metric["thresholds"]) {
                if *state == true || state["ok"] == false {
                    sink.fail_threshold(THRESHOLD_CROSSED, &format!("{case}: {threshold}"));
                }
            }
            let values = metric.get("values").unwrap_or(metric);
            let number = |key: &str| values[key].as_f64();
            let tried = number("passes").zip(number("fails")).map(|(a, b)| a + b);
            if let Some(all) = tried.or(number("total")) {
                put_ratio(case, number("rate").or(number("value")), Some(all), sink);
            } else if values.get("rate").is_some() || metric["type"] == "counter" {
                let rate = ratio(number("count"), summary["config"]["duration"].as_f64());
                self.counter(case, [number("count"), number("rate").or(rate)], sink);
            } else {
                // An exported summary does not say which of a script's own trends are times.
                let is_time = match metric.get("contains") {
                    Some(contains) => contains == "time",
                    None => case.starts_with("http_req_") || is_listed(strip_tags(case), TIMES),
                };
                let statistic = |(word, value): (&str, &Value)| {
                    let is_time = is_time && word != "count";
                    Some(Statistic {
                        word: word.to_owned(),
                        value: json_to_base(value, if is_time { "ms" } else { "" })?,
                        is_time,
                    })
                };
                self.trend(case, entries(values).filter_map(statistic).collect(), sink);
            }
        }
        sink.end_run();
    }
}

impl K6 {
    fn row(&mut self, case: &str, cells: &str, sink: &mut MetricSink) {
        if let Some([percent, some, others, all]) = captures!(
            cells,
            r"^(\S+%)(?: +(?:✓ )?(\d+) +(?:✗ (\d+)|out of (\d+)))?"
        ) {
            // The counts have more digits than the percentage.
            let [some, others, all] = [some, others, all].map(|it| parse_number(it, ""));
            let all = all.or(some.zip(others).map(|(a, b)| a + b));
            let value = ratio(some, all).or(parse_number(percent, ""));
            put_ratio(case, value, all, sink);
        } else if let Some([count, rate]) =
            captures!(cells, r"^(\S+(?: [kMGT]?B)?) +(\S+(?: [kMGT]?B)?)/s$")
        {
            self.counter(case, [count, rate].map(|it| parse_number(it, "")), sink);
        } else {
            let statistic = |cell: &str| {
                let (word, text) = cell.split_once('=').unwrap_or(("value", cell));
                let (value, unit) = parse_quantity(text, "")?;
                Some(Statistic {
                    word: word.to_owned(),
                    value,
                    is_time: unit == "s",
                })
            };
            // A size has a space before its unit.
            let sizes = ["B", "kB", "MB", "GB", "TB"].iter();
            let cells = sizes.fold(cells.to_owned(), |cells, it| {
                cells.replace(&format!(" {it}"), it)
            });
            let statistics = cells.split_whitespace().filter_map(statistic);
            self.trend(case, statistics.collect(), sink);
        }
    }

    fn counter(&mut self, case: &str, [count, rate]: [Option<f64>; 2], sink: &mut MetricSink) {
        put_counter(case, count, rate, sink);
        if case == "http_reqs" && count > Some(0.0) {
            self.has_requests = true;
            for (case, statistics) in std::mem::take(&mut self.idle_phases) {
                self.trend(&case, statistics, sink);
            }
        }
    }

    fn trend(&mut self, case: &str, mut statistics: Vec<Statistic>, sink: &mut MetricSink) {
        // A gauge may well be zero.
        let is_empty = (statistics.iter()).all(|it| it.value == 0.0 && it.word != "value");
        if is_empty && !is_listed(case, PHASES) {
            statistics.retain(|it| it.word == "count");
        } else if is_empty && !self.has_requests {
            self.idle_phases.retain(|(known, _)| known != case);
            return self.idle_phases.push((case.to_owned(), statistics));
        }
        sink.open_case(case);
        statistics.iter().for_each(|it| it.put(sink));
    }
}

fn strip_tags(case: &str) -> &str {
    case.split('{').next().unwrap_or_default()
}

fn direction(case: &str) -> Option<Better> {
    match strip_tags(case) {
        "checks" | "checks_total" | "iterations" | "http_reqs" | "data_sent" | "data_received" => {
            Some(Better::Higher)
        }
        "checks_failed" | "http_req_failed" | "dropped_iterations" => Some(Better::Lower),
        _ => None,
    }
}

fn put_counter(case: &str, count: Option<f64>, rate: Option<f64>, sink: &mut MetricSink) {
    let (of_count, of_rate) = match strip_tags(case) {
        "data_sent" | "data_received" => (BYTES_MOVED, BANDWIDTH),
        _ => (WORK_COUNT, RATE),
    };
    let better = direction(case);
    sink.open_case(case);
    sink.put("rate", rate, MetricKind { better, ..of_rate });
    sink.put("count", count, MetricKind { better, ..of_count });
}

fn put_ratio(case: &str, value: Option<f64>, of: Option<f64>, sink: &mut MetricSink) {
    let mut kind = ERROR_RATIO;
    kind.better = direction(case);
    sink.open_case(case);
    sink.put("rate", value.filter(|_| of != Some(0.0)), kind);
}

impl Statistic {
    fn new(word: &str, value: f64, is_time: bool) -> Self {
        let word = word.to_owned();
        Self {
            word,
            value,
            is_time,
        }
    }

    fn put(&self, sink: &mut MetricSink) {
        let (name, mut kind) = match (latency_statistic(&self.word), &*self.word) {
            (Some((name, kind)), _) => (name.replace("latency", "mean"), kind),
            (None, "count") => (self.word.clone(), WORK_COUNT),
            (None, "value") => (self.word.clone(), GAUGE_TIME),
            (None, _) => return,
        };
        if !self.is_time {
            (kind.unit, kind.better) = ("".into(), None);
        }
        sink.put(&name, Some(self.value), kind);
    }
}
