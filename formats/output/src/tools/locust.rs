//! Locust's final tables, its `_stats.csv` or its `--json`. A case is a request's type and name;
//! the row `Aggregated` has none.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::tool_support::*;

/// What Locust reports by default.
const PERCENTS: [f64; 10] = [50.0, 66.0, 75.0, 80.0, 90.0, 95.0, 98.0, 99.0, 99.9, 99.99];
const MAX_ROWS: usize = 100_000;

#[derive(Default)]
pub(super) struct Locust {
    /// The latest table of requests. Only the percentiles after it show that it is the final one.
    rows: Vec<Row>,
    /// The headings of the open table of percentiles.
    percents: Vec<String>,
    /// Whether the latest run was read from its tables.
    has_tables: bool,
    csv: Option<CsvHeader>,
}

struct Row {
    case: String,
    requests: Option<f64>,
    errors: Option<f64>,
    rate: Option<f64>,
    /// The mean, the least and the greatest.
    milliseconds: [Option<f64>; 3],
}

impl Tool for Locust {
    const LOOKS_FOR: &str = "Locust's final tables, its `_stats.csv` or its `--json`";
    // The leading space puts the case without a name first.
    const ORDER: &str = " rps latency p50 p90 p95 p99 max errors requests";
    const CASES: &[&str] = &["", "*"];
    const METRICS: MetricTable = &[
        ("rps", Some("1/s")),
        ("latency p# min max", Some("s")),
        ("errors requests", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[("avg", "latency"), ("fails", "errors")];
    const JSON_KEYS: &[&str] = &["\"num_reqs_per_sec\""];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"^(Type +)?Name +# reqs +# fails").is_match(line) {
            *self = Self::default();
            sink.start_run();
        } else if regex!(r"/locust\.main: Starting Locust").is_match(line) {
            sink.mark_incomplete();
        } else if let Some(row) = Row::of_table(line) {
            match self.rows.len() {
                MAX_ROWS => sink.fail(&format!("a table has more than {MAX_ROWS} rows"), ""),
                _ => self.rows.push(row),
            }
        } else if let Some([headings]) = captures!(line, r"^Type +Name +((?:[\d.]+% +)+)# reqs$") {
            self.percents = headings.split_whitespace().map(str::to_owned).collect();
            self.has_tables = true;
            self.rows.drain(..).for_each(|row| row.put(sink));
            // Without a request, the table of percentiles has no row to end it.
            if sink.get("requests") == Some(0.0) {
                end_run(sink);
            }
        } else if let Some(header) = CsvHeader::of(line, "name", "request count") {
            // A file that is printed after the tables repeats them with more digits.
            if std::mem::take(self).has_tables {
                sink.discard_run();
            }
            self.csv = Some(header);
            sink.start_run();
        } else if let Some(header) = &self.csv {
            if header.row(line, sink).is_some_and(|it| csv_row(&it, sink)) {
                self.csv = None;
            }
        } else if !self.percents.is_empty() {
            self.percentile_row(line, sink);
        }
    }

    fn parse_json(&mut self, report: &Value, sink: &mut MetricSink) {
        let all = Vec::from_iter(items(report));
        if all.is_empty() {
            return;
        }
        // The test's start is not there. An entry starts with its first response.
        let start = numbers(&all, "start_time").reduce(f64::min);
        let end = numbers(&all, "last_request_timestamp").reduce(f64::max);
        let seconds = end.zip(start).map(|(end, start)| end - start);
        let seconds = seconds.filter(|it| *it >= 1.0);
        sink.start_run();
        for entry in &all {
            let [kind, name] = ["method", "name"].map(|key| trimmed_str(&entry[key]));
            put_entries(case(&format!("{kind} {name}")), &[entry], seconds, sink);
        }
        put_entries(String::new(), &all, seconds, sink);
        end_run(sink);
    }
}

impl Locust {
    fn percentile_row(&mut self, line: &str, sink: &mut MetricSink) -> Option<()> {
        let words = Vec::from_iter(line.split_whitespace());
        // The last cell is the number of requests.
        let (label, cells) = words.split_at(words.len().checked_sub(self.percents.len() + 1)?);
        let cells: Option<Vec<f64>> = cells.iter().map(|it| it.parse().ok()).collect();
        let (case, cells) = (case(&label.join(" ")), cells?);
        sink.resume_case(case.as_str().into());
        for (percent, milliseconds) in self.percents.iter().zip(cells) {
            put_latency(&case, percent, Some(milliseconds), sink);
        }
        if case.is_empty() {
            self.percents.clear();
            end_run(sink);
        }
        Some(())
    }
}

impl Row {
    fn of_table(line: &str) -> Option<Self> {
        let [label, numbers @ ..]: [_; 7] = captures!(
            line,
            r"^(.+?) +(\d+) +(\d+)\([\d.]+%\) +\| *(\d+) +(\d+) +(\d+) +\d+ +\| +([\d.]+) +[\d.]+$"
        )?;
        let [requests, errors, mean, min, max, rate] = numbers.map(|it| it.parse().ok());
        Some(Self {
            case: case(label),
            requests,
            errors,
            rate,
            milliseconds: [mean, min, max],
        })
    }

    fn put(&self, sink: &mut MetricSink) {
        sink.open_case(&*self.case);
        sink.put("rps", self.rate, RATE);
        sink.put("errors", self.errors, ERRORS);
        sink.put("requests", self.requests, WORK_COUNT);
        for (word, time) in ["mean", "min", "max"].into_iter().zip(self.milliseconds) {
            put_latency(&self.case, word, time, sink);
        }
    }
}

/// Returns whether the row is the last.
fn csv_row(row: &CsvRow<'_>, sink: &mut MetricSink) -> bool {
    // A row that is cut off may end within a number.
    if row
        .columns()
        .last()
        .is_none_or(|it| row.text(it).is_empty())
    {
        return false;
    }
    let time = |word| row.number(&format!("{word} response time"));
    let read = Row {
        case: case(&format!("{} {}", row.text("type"), row.text("name"))),
        requests: row.number("request count"),
        errors: row.number("failure count"),
        rate: row.number("requests/s"),
        milliseconds: ["average", "min", "max"].map(time),
    };
    read.put(sink);
    for percent in row.columns().filter(|it| it.ends_with('%')) {
        put_latency(&read.case, percent, row.number(percent), sink);
    }
    if read.case.is_empty() {
        end_run(sink);
    }
    read.case.is_empty()
}

fn numbers(all: &[&Value], key: &str) -> impl Iterator<Item = f64> {
    all.iter().filter_map(move |it| it[key].as_f64())
}

/// Works out the row for some entries of the JSON, which holds only sums and histograms.
fn put_entries(case: String, all: &[&Value], seconds: Option<f64>, sink: &mut MetricSink) {
    let sum = |key| numbers(all, key).reduce(|sum, it| sum + it);
    let mut histogram = BTreeMap::<u64, f64>::new();
    for (time, count) in all.iter().flat_map(|it| entries(&it["response_times"])) {
        if let (Ok(time), Some(count)) = (time.parse::<f64>(), count.as_f64()) {
            *histogram.entry(time as u64).or_default() += count;
        }
    }
    // A request need not have a time.
    let timed: f64 = histogram.values().sum();
    let min = numbers(all, "min_response_time").reduce(f64::min);
    let max = numbers(all, "max_response_time").reduce(f64::max);
    let row = Row {
        case,
        requests: sum("num_requests"),
        errors: sum("num_failures"),
        rate: ratio(sum("num_requests"), seconds),
        milliseconds: [ratio(sum("total_response_time"), Some(timed)), min, max],
    };
    row.put(sink);
    for percent in PERCENTS {
        let mut faster = (timed * to_base(percent, "%")).floor();
        let bin = histogram.iter().find(|(_, count)| {
            faster -= *count;
            faster < 0.0
        });
        // Times are rounded for the histogram, which may take them past the extremes.
        let time = bin.and_then(|(time, _)| Some((*time as f64).max(min?).min(max?)));
        put_latency(&row.case, &percent.to_string(), time, sink);
    }
}

fn case(label: &str) -> String {
    match label.split_whitespace().join(" ") {
        name if name == "Aggregated" || name == "None Aggregated" => String::new(),
        name => fit_name(&name),
    }
}

fn put_latency(case: &str, word: &str, milliseconds: Option<f64>, sink: &mut MetricSink) {
    // Cases get fewer statistics than the whole, so that more of them fit the limit on metrics.
    let word = word.trim_end_matches('%');
    let is_wanted = word != "100" && (case.is_empty() || is_listed(word, "mean 50 95 99 max"));
    // Locust prints 0 for no time, and for any below a millisecond.
    let milliseconds = milliseconds.filter(|it| is_wanted && *it > 0.0);
    sink.put_latency(word, milliseconds.map(|it| to_base(it, "ms")));
}

/// Call this after the row `Aggregated`.
fn end_run(sink: &mut MetricSink) {
    match sink.get("requests") > sink.get("errors") {
        true => sink.end_run(),
        false => sink.fail_run("no request of Locust succeeded", ""),
    }
}
