//! Google Benchmark, as text, CSV or JSON. A case is a benchmark; its repetitions are averaged.

use std::collections::{BTreeMap, BTreeSet};

use crate::tool_support::*;

const FAILED: &str = "Google Benchmark reports an error";
const UNITS: [&str; 4] = ["ns", "us", "ms", "s"];
/// The fields of a row that are not counters.
const SETTINGS: &str = "name family_index per_family_instance_index repetitions repetition_index \
    threads iterations real_time cpu_time time_unit label error_occurred error_message";

#[derive(Default)]
pub(super) struct GoogleBenchmark {
    executable: String,
    /// The counters that have columns of their own in the table.
    columns: Vec<String>,
    csv: Option<CsvHeader>,
    /// The current table's rows. They are buffered because aggregates show only among the others.
    rows: Vec<Row>,
}

struct Row {
    case: Case,
    /// `None` for text and CSV, which do not say.
    is_aggregate: Option<bool>,
    iterations: Option<f64>,
    times: [Option<f64>; 2],
    counters: Vec<(String, Option<f64>)>,
}

impl Tool for GoogleBenchmark {
    const LOOKS_FOR: &str = "Google Benchmark's table, CSV or JSON";
    const ORDER: &str = "time cpu bandwidth rate";
    const CASES: &[&str] = &["*"];
    const METRICS: MetricTable = &[
        ("time cpu", Some("s")),
        ("bandwidth", Some("B/s")),
        ("rate", Some("1/s")),
    ];
    const HAS_CUSTOM_METRICS: bool = true;
    const RENAMED: &[(&str, &str)] = &[
        ("real_time", "time"),
        ("cpu_time", "cpu"),
        ("bytes_per_second", "bandwidth"),
        ("items_per_second", "rate"),
    ];
    const JSON_KEYS: &[&str] = &["\"benchmarks\""];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if let Some([path]) = captures!(line, r"^Running (\S+)$") {
            file_name(path).clone_into(&mut self.executable);
        } else if let Some([columns]) = captures!(line, r"^Benchmark +Time +CPU +Iterations(.*)") {
            let columns = columns.split_whitespace();
            self.columns = Vec::from_iter(columns.filter(|it| !it.ends_with("...")).map(fit_name));
            self.begin(None, sink);
        } else if let Some(header) = CsvHeader::of(line, "name", "real_time") {
            self.begin(Some(header), sink);
        } else if line.contains("ERROR OCCURRED: ") {
            sink.fail(FAILED, line);
        } else if let Some(row) = self.csv_row(line, sink).or_else(|| self.text_row(line)) {
            self.push_row(row, line, sink);
        }
    }

    fn parse_json(&mut self, report: &Value, sink: &mut MetricSink) {
        self.begin(None, sink);
        file_name(trimmed_str(&report["context"]["executable"])).clone_into(&mut self.executable);
        for row in distinct_items(&report["benchmarks"]) {
            if row["error_occurred"] == true {
                sink.fail(FAILED, trimmed_str(&row["error_message"]));
            }
            if row["skipped"] == true || row.get("big_o").or(row.get("rms")).is_some() {
                continue;
            }
            let is_aggregate = match trimmed_str(&row["run_type"]) {
                "iteration" => Some(false),
                _ => row.get("aggregate_name").map(|_| true),
            };
            let name = trimmed_str(&row["name"]);
            let name = match (is_aggregate, name.strip_suffix("_mean")) {
                (Some(true), Some(name)) => name,
                (Some(true), None) => continue,
                _ => name,
            };
            let mut case = self.case(name);
            // Two source files may each register a function of one name.
            if let Some(family) = row.get("family_index") {
                case = sink.with_position(case, &family.to_string());
            }
            let unit = row["time_unit"].as_str().unwrap_or("ns");
            let counters = entries(row).map(|(name, it)| (name.to_owned(), it.as_f64()));
            let row = Row {
                case,
                is_aggregate,
                iterations: row["iterations"].as_f64(),
                times: ["real_time", "cpu_time"]
                    .map(|key| json_to_base(&row[key], unit).filter(|_| UNITS.contains(&unit))),
                counters: counters.collect(),
            };
            self.push_row(row, name, sink);
        }
    }

    /// An aggregate counts only if it is a mean whose repetitions are hidden.
    fn finish(&mut self, sink: &mut MetricSink) {
        let mut rows = std::mem::take(&mut self.rows);
        find_aggregates(&mut rows);
        let plain = rows.iter().filter(|it| it.is_aggregate != Some(true));
        let listed = BTreeSet::from_iter(plain.map(|it| it.case.clone()));
        for row in rows {
            if row.is_aggregate == Some(true) && listed.contains(&row.case) {
                continue;
            }
            sink.open_repetition(row.case);
            sink.put("time", row.times[0], MEAN_TIME);
            sink.put("cpu", row.times[1], MEAN_TIME);
            for (name, value) in row.counters {
                put_counter(&name, value, sink);
            }
        }
    }
}

impl GoogleBenchmark {
    fn begin(&mut self, csv: Option<CsvHeader>, sink: &mut MetricSink) {
        self.finish(sink);
        self.csv = csv;
        sink.mark_run_boundary();
    }

    fn case(&self, name: &str) -> Case {
        Case::from(name).with(Qualifier::Package, &self.executable)
    }

    fn push_row(&mut self, mut row: Row, source: &str, sink: &mut MetricSink) {
        let is_setting = |name: &str| is_listed(&normalize_heading(name), SETTINGS);
        row.counters
            .retain(|(name, value)| value.is_some() && !is_setting(name) && sink.try_reserve());
        if row.times.contains(&None) || row.case.name.is_empty() {
            let cause = "a row of Google Benchmark lacks its name, its times or their unit";
            sink.fail(cause, source);
        } else if sink.try_reserve() {
            self.rows.push(row);
        }
    }

    fn csv_row(&self, line: &str, sink: &mut MetricSink) -> Option<Row> {
        let row = self.csv.as_ref()?.row(line, sink)?;
        if row.text("error_occurred").eq_ignore_ascii_case("true") {
            sink.fail(FAILED, line);
        }
        let (name, unit) = (row.text("name"), &*normalize_heading(row.text("time_unit")));
        // A skipped benchmark has only a message, and an estimate of complexity no unit.
        let is_complexity = name.ends_with("_BigO") || name.ends_with("_RMS");
        if is_complexity || !row.text("error_message").is_empty() {
            return None;
        }
        let time = |column| row.quantity(column, unit).filter(|_| UNITS.contains(&unit));
        let counters = row.columns().filter(|name| !name.is_empty());
        Some(Row {
            case: self.case(name),
            is_aggregate: None,
            iterations: row.number("iterations"),
            times: ["real_time", "cpu_time"].map(time),
            counters: counters.map(|it| (it.clone(), row.number(it))).collect(),
        })
    }

    fn text_row(&self, line: &str) -> Option<Row> {
        let [name, time, cpu, iterations, rest] = captures!(
            line,
            r"^(.+?) +(\d\S* [num]?s) +(\d\S* [num]?s)(?: +(\d+)(.*))?$"
        )?;
        // Before version 1.5, the two rates had no names.
        let rest = rest.replace(" items/s", "items/s");
        let counter = |(index, cell): (usize, &str)| {
            let rate = |name, unit| Some((name, cell.strip_suffix(unit)?));
            let unnamed = rate("bytes_per_second", "B/s").or(rate("items_per_second", "items/s"));
            let column = self.columns.get(index).map(|name| (name.as_str(), cell));
            let (name, text) = cell.split_once('=').or(unnamed).or(column)?;
            Some((fit_name(name), parse_counter(name, text)))
        };
        let cells = rest.split_whitespace().enumerate();
        Some(Row {
            case: self.case(name),
            is_aggregate: None,
            iterations: parse_number(iterations, ""),
            times: [parse_number(time, "s"), parse_number(cpu, "s")],
            counters: cells.filter_map(counter).collect(),
        })
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Marks and renames the means, and drops the other aggregates. A benchmark's own name may end in
/// `_mean` too, but only a real mean comes with a `_stddev`.
fn find_aggregates(rows: &mut Vec<Row>) {
    let unmarked = || rows.iter().filter(|it| it.is_aggregate.is_none());
    let names = BTreeSet::from_iter(unmarked().map(|it| &*it.case.name));
    let are_all_means = names.iter().all(|name| name.ends_with("_mean"));
    let mean = |row: &Row| {
        let name = row.case.name.strip_suffix("_mean")?;
        let is_mean = are_all_means || names.contains(&*format!("{name}_stddev"));
        is_mean.then(|| (name.to_owned(), row.iterations))
    };
    let means = BTreeMap::from_iter(unmarked().filter_map(mean));
    rows.retain_mut(|row| {
        let parts = row.case.name.rsplit_once('_');
        let Some((name, word)) = parts.filter(|_| row.is_aggregate.is_none()) else {
            return true;
        };
        match (means.get(name), word) {
            (Some(_), "mean") => {
                row.case.name.truncate(name.len());
                row.is_aggregate = Some(true);
                true
            }
            (Some(_), "median" | "stddev" | "cv") => false,
            // The benchmark's own statistics show the number of repetitions, as the mean does.
            (Some(repetitions), _) => *repetitions != row.iterations,
            (None, _) => true,
        }
    });
}

/// A counter as the table writes it, such as `1.2Gi/s` or `30u`.
fn parse_counter(name: &str, text: &str) -> Option<f64> {
    let text = text.trim_end_matches('s').trim_end_matches('/');
    let small = [('m', 3), ('u', 6), ('n', 9), ('p', 12), ('f', 15)];
    let number = match small.iter().find(|(letter, _)| text.ends_with(*letter)) {
        Some((_, power)) => &format!("{}e-{power}", &text[..text.len() - 1]),
        // Bytes were always counted in 1024s, though older versions print no `i`.
        None if name == "bytes_per_second" && text.ends_with(['k', 'K', 'M', 'G', 'T']) => {
            &format!("{text}i")
        }
        None => text,
    };
    parse_number(number, "")
}

fn put_counter(name: &str, value: Option<f64>, sink: &mut MetricSink) {
    match &*normalize_heading(name) {
        "bytes_per_second" => sink.put("bandwidth", value, BANDWIDTH),
        "items_per_second" => sink.put("rate", value, RATE),
        _ if is_listed(name, GoogleBenchmark::ORDER) => {
            sink.put(&format!("counter/{name}"), value, MetricKind::unknown(""))
        }
        _ => sink.put(name, value, MetricKind::unknown("")),
    }
}
