//! JMH's final table, its CSV or its JSON. A case is `Class.method`, with `/name=value` for each
//! parameter. Each fork is a sample.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;

use crate::tool_support::*;

/// Each mode's name in the table, its name in the log, and its metric's name and kind.
static MODES: [(&str, &str, &str, MetricKind); 4] = [
    ("thrpt", "Throughput", "rate", RATE),
    ("avgt", "Average time", "time", MEAN_TIME),
    ("sample", "Sampling time", "sample", MEAN_TIME),
    ("ss", "Single shot", "single", MEAN_TIME),
];

#[derive(Default)]
pub(super) struct Jmh {
    /// The table's parameters, each with the column in which its values end.
    parameters: Vec<(String, usize)>,
    csv: Option<CsvHeader>,
    /// What the log above the table says of the running benchmark.
    running: LoggedBenchmark,
    logged: BTreeMap<(String, String), VecDeque<LoggedBenchmark>>,
    /// The thread count of the table's current benchmark.
    threads: String,
}

#[derive(Default)]
struct LoggedBenchmark {
    benchmark: String,
    mode: String,
    threads: String,
    parameters: String,
    /// The scores of each fork's iterations.
    forks: Vec<Vec<f64>>,
    is_warming_up: bool,
}

struct Score<'a> {
    /// The name of a profiler's score or a percentile. Empty for the benchmark's own score.
    secondary: &'a str,
    value: Option<f64>,
    unit: &'a str,
    /// The mean of each fork, in `unit`.
    forks: Vec<f64>,
}

impl Tool for Jmh {
    const LOOKS_FOR: &str = "a score with digits in JMH's final table, or its CSV or JSON";
    const ORDER: &str = "rate time sample single p50 p90 p95 p99 p99.9";
    const CASES: &[&str] = &["*"];
    const METRICS: MetricTable = &[
        ("rate", Some("1/s")),
        ("time sample single p# min max", Some("s")),
    ];
    const HAS_CUSTOM_METRICS: bool = true;
    const RENAMED: &[(&str, &str)] = &[("thrpt", "rate"), ("avgt", "time")];
    const JSON_KEYS: &[&str] = &["\"primaryMetric\""];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if line.starts_with("<failure") || line.starts_with("<forked VM failed") {
            sink.fail("JMH reports a failure", line);
        } else if line.starts_with("# Run progress:") {
            sink.mark_incomplete();
        } else if let Some([names]) = captures!(line, r"^(Benchmark .*)Mode +(Cnt|Samples) ") {
            let ends = names.match_indices(')').map(|(at, _)| &names[..at]);
            let parameter = |before: &str| {
                let name = before.rsplit('(').next().unwrap_or_default();
                (name.to_owned(), before.chars().count() + 1)
            };
            (self.parameters, self.csv) = (ends.map(parameter).collect(), None);
            self.end_benchmark();
            sink.start_run();
        } else if let Some(header) = CsvHeader::of(line, "benchmark", "score") {
            self.csv = Some(header);
            sink.start_run();
        } else if let Some(row) = self.csv.as_ref().and_then(|it| it.row(line, sink)) {
            csv_row(&row, line, sink);
        } else if !self.table_row(line, sink) {
            self.read_log_line(line, sink);
        }
    }

    fn parse_json(&mut self, report: &Value, sink: &mut MetricSink) {
        let results = match report.is_array() {
            true => Vec::from_iter(distinct_items(report)),
            // As `jq '.[]'` gives it.
            false => vec![report],
        };
        sink.start_run();
        // These count only if they vary within a file. Between files they change harmlessly.
        let mut settings = vec!["jdkVersion", "vmName", "jvmArgs"];
        settings.retain(|key| !results.iter().map(|it| as_text(&it[key])).all_equal());
        for result in &results {
            let parameters = entries(&result["params"]).map(|(name, it)| (name, as_text(it)));
            let [name, mode] = ["benchmark", "mode"].map(|key| trimmed_str(&result[key]));
            let mut case = case(name, parameters, mode, &as_text(&result["threads"]));
            for key in &settings {
                case = case.with(Qualifier::Setting(key), &as_text(&result[key]));
            }
            sink.open_case(case);
            let primary = std::iter::once(("", &result["primaryMetric"]));
            for (secondary, metric) in primary.chain(entries(&result["secondaryMetrics"])) {
                let score = Score {
                    secondary,
                    value: metric["score"].as_f64(),
                    unit: trimmed_str(&metric["scoreUnit"]),
                    forks: forks(metric),
                };
                score.put(mode, name, sink);
            }
        }
        sink.end_run();
    }
}

impl Jmh {
    fn read_log_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"^# (Threads|Benchmark|Benchmark mode): ").is_match(line) {
            self.end_benchmark();
        }
        let running = &mut self.running;
        if let Some([threads]) = captures!(line, r"^# Threads: (\d+)") {
            running.threads = fit_name(threads);
        } else if let Some(label) = line.strip_prefix("# Benchmark mode: ") {
            let mode = MODES.iter().find(|mode| label.starts_with(mode.1));
            running.mode = mode.map_or("", |mode| mode.0).to_owned();
        } else if let Some(name) = line.strip_prefix("# Benchmark: ") {
            running.benchmark = fit_name(name);
        } else if let Some([list]) = captures!(line, r"^# Parameters: \((.*)\)$") {
            running.parameters =
                fit_name(&format!("/{}", list.replace(", ", "/").replace(" = ", "=")));
        } else if let Some([warmup]) = captures!(line, r"^# (Warmup )?Fork: ") {
            running.is_warming_up = !warmup.is_empty();
            if warmup.is_empty() && sink.try_reserve() {
                running.forks.push(Vec::new());
            }
        } else if let Some([score]) = captures!(
            line,
            r"^Iteration +\d+: (\d+[.,]\d+) (?:\S+\) \S+ )?\S+/\S+$"
        ) && let Some(fork) = running.forks.last_mut()
            && !running.is_warming_up
            && sink.try_reserve()
        {
            fork.extend(number(score));
        }
    }

    fn end_benchmark(&mut self) {
        if !self.running.forks.is_empty() {
            let ended = std::mem::take(&mut self.running);
            let name = format!("{}{}", split_package(&ended.benchmark).1, ended.parameters);
            let same = self.logged.entry((name, ended.mode.clone())).or_default();
            same.push_back(ended);
        }
    }

    /// Records `line` if it is a row of the final table, and returns whether it was.
    fn table_row(&mut self, line: &str, sink: &mut MetricSink) -> bool {
        let Some([start, label, values, mode, score, unit]) = captures!(
            line,
            r"^((\S+)(.*)) (thrpt|avgt|sample|ss) +(?:\d+ +)?(\d+[.,]\d+) (?:.* )?(\S+)$"
        ) else {
            return false;
        };
        let Some(values) = self.values(start, values) else {
            sink.fail("a row does not fit the heading of JMH's table", line);
            return true;
        };
        let (name, secondary) = label.split_once(':').unwrap_or((label, ""));
        let parameters = self.parameters.iter().map(|(name, _)| &**name).zip(values);
        let mut case = case(name, parameters, mode, "");
        let mut forks = Vec::new();
        if secondary.is_empty() {
            // Benchmarks of one name run in the order of their rows.
            let same = self.logged.get_mut(&(case.name.clone(), mode.to_owned()));
            let logged = same.and_then(VecDeque::pop_front).unwrap_or_default();
            self.threads = logged.threads;
            forks.extend(logged.forks.iter().filter_map(|fork| mean(fork)));
        }
        if !is_mean_of(number(score), &forks) {
            forks.clear();
        }
        case = case.with(Qualifier::Setting("threads"), &self.threads);
        let score = Score {
            secondary,
            value: number(score),
            unit,
            forks,
        };
        score.put_row(case, mode, line, sink);
        true
    }

    /// The parameters of a row, which are in `values` at the end of its `start`.
    fn values(&self, start: &str, values: &str) -> Option<Vec<String>> {
        // Columns are two spaces apart, and a value may hold one.
        let apart = values.split("  ").map(|it| it.trim().to_owned());
        let apart = Vec::from_iter(apart.filter(|it| !it.is_empty()));
        if apart.len() == self.parameters.len() {
            return Some(apart);
        }
        // A value is empty or holds two spaces, so only the heading shows where each one is.
        let start = Vec::from_iter(start.chars());
        let mut from = start.len() - values.chars().count();
        let mut cell = |end: usize| {
            let cell = start.get(std::mem::replace(&mut from, end)..end)?;
            let is_apart = cell.is_empty() || cell.starts_with(&[' ', ' ']);
            is_apart.then(|| String::from_iter(cell).trim().to_owned())
        };
        let cells: Option<Vec<_>> = self.parameters.iter().map(|(_, end)| cell(*end)).collect();
        cells.filter(|_| start[from..].iter().all(|it| *it == ' '))
    }
}

fn csv_row(row: &CsvRow<'_>, line: &str, sink: &mut MetricSink) {
    let (label, mode) = (row.text("benchmark"), row.text("mode"));
    let (name, secondary) = label.split_once(':').unwrap_or((label, ""));
    let parameters = row.columns().filter_map(|column| {
        let (word, name) = column.split_once(':')?;
        let value = row.text(column);
        (word.eq_ignore_ascii_case("param") && !value.is_empty())
            .then(|| (name.trim_matches([' ', '_']), value.to_owned()))
    });
    let score = Score {
        secondary,
        value: row.number("score"),
        unit: row.text("unit"),
        forks: Vec::new(),
    };
    let case = case(name, parameters, mode, row.text("threads"));
    score.put_row(case, mode, line, sink);
}

/// JMH never groups digits, so a comma is a decimal mark.
fn number(text: &str) -> Option<f64> {
    parse_number(&text.replace(',', "."), "")
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).join(" "),
        _ => value.to_string(),
    }
}

fn split_package(name: &str) -> (&str, &str) {
    match name.rmatch_indices('.').nth(1) {
        Some((dot, _)) => (&name[..dot], &name[dot + 1..]),
        None => ("", name),
    }
}

fn case<'a>(
    name: &str,
    parameters: impl Iterator<Item = (&'a str, String)>,
    mode: &str,
    threads: &str,
) -> Case {
    let (package, name) = split_package(name);
    let given = BTreeMap::from_iter(parameters.filter(|(_, value)| value != "N/A"));
    let name = given.iter().fold(name.to_owned(), |case, (name, value)| {
        format!("{case}/{name}={value}")
    });
    Case::from(&*name)
        .with(Qualifier::Package, package)
        .with(Qualifier::Setting("mode"), mode)
        .with(Qualifier::Setting("threads"), threads)
}

fn mean(values: &[f64]) -> Option<f64> {
    weighted_mean(values.iter().map(|it| (*it, 1.0)))
}

/// Whether `score` is roughly the mean of `forks`. JMH weights forks slightly differently.
fn is_mean_of(score: Option<f64>, forks: &[f64]) -> bool {
    (mean(forks).zip(score)).is_some_and(|(mean, score)| (mean - score).abs() <= 0.05 * score.abs())
}

fn weighted_mean(values: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), (value, weight)| {
        (sum + value * weight, count + weight)
    });
    Some(sum / count).filter(|it| it.is_finite())
}

/// The mean of each fork. Iterations in one JVM are correlated, so only forks show the real noise.
fn forks(metric: &Value) -> Vec<f64> {
    let plain = items(&metric["rawData"])
        .map(|fork| weighted_mean(items(fork).filter_map(|it| Some((it.as_f64()?, 1.0)))));
    let sampled = items(&metric["rawDataHistogram"]).map(|fork| {
        let bins = items(fork).flat_map(items);
        weighted_mean(bins.filter_map(|bin| bin[0].as_f64().zip(bin[1].as_f64())))
    });
    plain.chain(sampled).flatten().collect()
}

impl Score<'_> {
    /// A secondary score follows its benchmark's row, unless someone has sorted the rows.
    fn put_row(self, case: Case, mode: &str, line: &str, sink: &mut MetricSink) {
        sink.resume_case(case);
        self.put(mode, line, sink);
        sink.end_run();
    }

    fn put(self, mode: &str, source: &str, sink: &mut MetricSink) {
        // The profilers' megabyte is 1024 × 1024 bytes.
        let unit = self.unit.replace("MB", "MiB");
        let (value, base) = (self.value.map(|it| to_base(it, &unit)), base_unit(&unit));
        let secondary = self.secondary.rsplit('·').next().unwrap_or_default();
        let percent = captures!(secondary, r"^p([01]\.\d+)$")
            .and_then(|[it]| parse_number(&format!("{it}e2"), ""));
        let known = MODES.iter().find(|it| it.0.eq_ignore_ascii_case(mode));
        let (name, kind) = match percent {
            Some(0.0) => return sink.put_latency("min", value),
            Some(100.0) => return sink.put_latency("max", value),
            Some(percent) => return sink.put_latency(&percent.to_string(), value),
            None if secondary.starts_with("gc.") => (secondary, MEAN_COST.in_unit(&base)),
            None if !secondary.is_empty() => (secondary, MetricKind::of_unit(&base)),
            None if value.is_none() => return sink.fail("a score of JMH is no number", source),
            None if let Some((.., name, kind)) = known.filter(|it| it.3.unit == base) => {
                (*name, kind.clone())
            }
            None => return sink.fail("a score of JMH has no known mode with its unit", source),
        };
        let name = match !secondary.is_empty() && MODES.iter().any(|it| it.2 == name) {
            true => format!("counter/{name}"),
            false => name.to_owned(),
        };
        let forks = Vec::from_iter(self.forks.iter().map(|it| to_base(*it, &unit)));
        sink.put(&name, value, kind);
        // These grow with the work done, so a faster benchmark would look worse.
        let is_by_product = secondary.starts_with("gc.") && !secondary.ends_with(".norm");
        if is_by_product {
            sink.mark_summary(&name);
        } else if secondary.is_empty() || is_mean_of(value, &forks) {
            sink.set_samples(&name, forks);
        }
    }
}
