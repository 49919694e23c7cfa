//! The points of `--out json` and `--out csv`: a line for each value of each metric.

use std::borrow::Cow;
use std::collections::BTreeMap;

use benchfold_events::Metric;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{PHASES, Statistic, TIMES, put_counter, put_ratio};
use crate::distribution::percent_of;
use crate::tool_support::*;

/// The only sub-metric that k6 makes by itself.
const EXPECTED_DURATION: &str = "http_req_duration{expected_response:true}";
/// What a metric counts for against [`MAX_BUCKETS`], before its first value.
const SERIES_SIZE: usize = 250;

#[derive(Default)]
pub(super) struct Points {
    series: BTreeMap<String, Series>,
    /// For each metric, its sub-metrics, such as `http_req_duration{status:200}`.
    submetrics: BTreeMap<String, Vec<Submetric>>,
    /// The columns of the CSV, once its header has come.
    header: Option<Header>,
    /// Empty for CSV, whose times are in whole seconds.
    times: TimeRange,
    size: usize,
    failure: Option<&'static str>,
}

struct Header {
    expected_response: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Counter,
    Gauge,
    Rate,
    Trend,
    /// CSV does not say what a script's own metric is.
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Default)]
struct Series {
    kind: Kind,
    is_time: bool,
    values: Tally,
    /// The values taken for milliseconds. Only the summary may tell which of the two is wanted.
    seconds: Tally,
    nonzero: u64,
    last: f64,
}

#[derive(Deserialize)]
struct Line<Data> {
    metric: String,
    data: Data,
}

#[derive(Deserialize)]
struct Definition {
    #[serde(rename = "type")]
    kind: Kind,
    contains: Option<String>,
    submetrics: Option<Vec<Submetric>>,
}

#[derive(Deserialize)]
struct Submetric {
    name: String,
    tags: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Point<'a> {
    time: &'a str,
    value: f64,
    tags: Option<&'a RawValue>,
}

/// Borrowed from the line, unless it has an escape.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Records for Points {
    fn parse_line(&mut self, line: &str) -> bool {
        let read = if line.starts_with(r#"{"type":"Metric""#) {
            self.define(line)
        } else if regex!(r#"^\{("metric":"[^"]*",)?"type":"Point""#).is_match(line) {
            self.json_point(line)
        } else if line.starts_with("metric_name,timestamp,metric_value") {
            let expected_response = line.split(',').position(|it| it == "expected_response");
            self.header = Some(Header { expected_response });
            Some(())
        } else if self.header.is_some() && regex!(r"^[A-Za-z0-9_]+,[0-9]{4}[^, ]{6}").is_match(line)
        {
            self.csv_point(line)
        } else {
            return false;
        };
        if read.is_none() {
            self.failure.get_or_insert(
                "one of k6's points is cut off, or broken by other text; write them to a file",
            );
        }
        true
    }

    fn finish(mut self: Box<Self>, sink: &mut MetricSink) {
        self.series.retain(|_, it| it.tally().histogram.count() > 0);
        match (sink.case_runs.is_empty(), self.failure) {
            (true, Some(cause)) => sink.fail(cause, ""),
            (true, None) if !self.series.is_empty() => self.summarise(sink),
            (false, None) if self.agrees_with_summary(sink) => self.add_to_summary(sink),
            _ => {}
        }
    }
}

impl Points {
    fn define(&mut self, line: &str) -> Option<()> {
        if !self.reserve(line.len()) {
            return Some(());
        }
        let Line::<Definition> { metric, data } = serde_json::from_str(line).ok()?;
        let submetrics = data.submetrics.unwrap_or_default();
        for name in submetrics.iter().map(|it| &it.name).chain([&metric]) {
            if let Some(series) = self.series_of(name) {
                series.kind = data.kind;
                series.is_time = data.contains.as_deref() == Some("time");
            }
        }
        if !submetrics.is_empty() {
            self.submetrics.insert(metric, submetrics);
        }
        Some(())
    }

    fn json_point(&mut self, line: &str) -> Option<()> {
        let Line::<Point<'_>> { metric, data } = serde_json::from_str(line).ok()?;
        let time = nanoseconds_of(data.time)?;
        self.times.include(time);
        // A point has the time of its end, and the test began with its first iteration.
        if metric == "iteration_duration" {
            self.times
                .include(time.saturating_sub((data.value * 1e6) as i64));
        }
        self.record(&metric, data.value);
        if let Some((submetrics, tags)) = self.submetrics.get(&metric).zip(data.tags) {
            let tags: BTreeMap<Text<'_>, Text<'_>> = serde_json::from_str(tags.get()).ok()?;
            let has = |(key, value): (&String, &String)| {
                tags.get(&Text(key.into())).is_some_and(|it| it.0 == *value)
            };
            let matching = submetrics.iter().filter(|it| it.tags.iter().all(has));
            for name in Vec::from_iter(matching.map(|it| it.name.clone())) {
                self.record(&name, data.value);
            }
        }
        Some(())
    }

    fn csv_point(&mut self, line: &str) -> Option<()> {
        let mut is_quoted = false;
        let mut cells = line.split(|c| {
            is_quoted ^= c == '"';
            c == ',' && !is_quoted
        });
        let (metric, value) = (cells.next()?, cells.nth(1)?);
        let value = value.parse().ok().filter(|it: &f64| it.is_finite())?;
        // Without a further cell, the value may be cut off.
        let mut tags = std::iter::once(cells.next()?).chain(cells);
        self.record(metric, value);
        if metric == "http_req_duration"
            && let Some(column) = self.header.as_ref()?.expected_response
            && tags.nth(column - 3)? == "true"
        {
            self.record(EXPECTED_DURATION, value);
        }
        Some(())
    }

    fn record(&mut self, name: &str, value: f64) {
        if let Some(series) = self.series_of(name) {
            let buckets = series.record(value);
            self.reserve(buckets);
        }
    }

    fn series_of(&mut self, name: &str) -> Option<&mut Series> {
        if !self.series.contains_key(name) && self.reserve(SERIES_SIZE + name.len()) {
            self.series.insert(name.to_owned(), Series::new(name));
        }
        self.series.get_mut(name).filter(|_| self.failure.is_none())
    }

    fn reserve(&mut self, size: usize) -> bool {
        self.size = self.size.saturating_add(size);
        if self.size > MAX_BUCKETS {
            self.failure
                .get_or_insert("k6's points are of too many metrics");
        }
        self.failure.is_none()
    }

    /// Gives what k6's summary would.
    fn summarise(&self, sink: &mut MetricSink) {
        for (case, series) in &self.series {
            let (tally, is_time) = (series.tally(), series.is_time);
            let put = |(word, value): (&str, f64), sink: &mut MetricSink| {
                Statistic::new(word, value, is_time).put(sink);
            };
            match series.kind {
                Kind::Counter => {
                    let count = Some(round_significant(tally.sum));
                    put_counter(case, count, ratio(count, self.times.seconds()), sink);
                }
                Kind::Rate => {
                    let all = Some(tally.histogram.count() as f64);
                    put_ratio(case, ratio(Some(series.nonzero as f64), all), all, sink);
                }
                Kind::Gauge => {
                    sink.open_case(&**case);
                    let unit = if is_time { "ms" } else { "" };
                    put(("value", to_base(series.last, unit)), sink);
                    let ends = tally.statistics().filter(|it| is_listed(it.0, "min max"));
                    ends.for_each(|it| put(it, sink));
                }
                Kind::Trend => {
                    sink.open_case(&**case);
                    tally.statistics().for_each(|it| put(it, sink));
                    sink.put_histogram(&tally.histogram);
                }
                Kind::Unknown => {}
            }
        }
        sink.end_run();
    }

    /// Points of another run, or of a part of this one, must not stand in for its percentiles.
    fn agrees_with_summary(&self, sink: &mut MetricSink) -> bool {
        ["http_reqs", "iterations"].into_iter().all(|case| {
            let counted = self.series.get(case).map_or(0.0, |it| it.values.sum);
            sink.reopen_case(case);
            sink.get("count").unwrap_or(0.0) == counted
        })
    }

    /// Gives each trend of the summary its histogram, and the percentiles that it lacks.
    fn add_to_summary(&self, sink: &mut MetricSink) {
        let metrics: usize = sink.case_runs.iter().map(|it| it.metrics.len()).sum();
        let mut room = Metric::MAX_PER_STEP.saturating_sub(metrics);
        for (case, series) in &self.series {
            sink.reopen_case(case);
            let is_of_trend = |it: &&Metric| it.name == "mean" || percent_of(&it.name).is_some();
            let Some(is_time) = sink.metrics().find(is_of_trend).map(|it| it.unit.0 == "s") else {
                continue;
            };
            let tally = if is_time {
                &series.seconds
            } else {
                &series.values
            };
            for (word, value) in tally.statistics() {
                if room > 0 && percent_of(word).is_some() && sink.get(word).is_none() {
                    room -= 1;
                    Statistic::new(word, value, is_time).put(sink);
                }
            }
            sink.put_histogram(&tally.histogram);
        }
    }
}

impl Series {
    /// With the kind that a built-in metric has.
    fn new(name: &str) -> Self {
        const COUNTERS: &str = "http_reqs iterations dropped_iterations data_sent data_received \
            ws_sessions ws_msgs_sent ws_msgs_received";
        let is_time = matches!(
            name,
            "http_req_duration" | "http_req_waiting" | EXPECTED_DURATION
        ) || is_listed(name, PHASES)
            || is_listed(name, TIMES);
        let kind = match name {
            _ if is_time => Kind::Trend,
            _ if is_listed(name, COUNTERS) => Kind::Counter,
            "checks" | "http_req_failed" => Kind::Rate,
            "vus" | "vus_max" => Kind::Gauge,
            _ => Kind::Unknown,
        };
        Self {
            kind,
            is_time,
            ..Self::default()
        }
    }

    /// Returns how many buckets it grew by.
    fn record(&mut self, value: f64) -> usize {
        self.nonzero += u64::from(value != 0.0);
        self.last = value;
        let mut buckets = self.values.record(value, 1);
        if self.is_time || self.kind == Kind::Unknown {
            buckets += self.seconds.record(value / 1e3, 1);
        }
        buckets
    }

    fn tally(&self) -> &Tally {
        match self.is_time && self.kind != Kind::Counter {
            true => &self.seconds,
            false => &self.values,
        }
    }
}
