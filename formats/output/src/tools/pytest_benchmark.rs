//! pytest-benchmark's table or JSON. A case is a test. Its rounds share one process and do not
//! show the noise between processes, so they make one sample.

use std::collections::BTreeSet;

use crate::tool_support::*;

/// Each statistic's key in the JSON and heading in the table, and its metric's name and kind.
const STATISTICS: [(&str, &str, MetricKind); 5] = [
    ("mean", "time", MEAN_TIME),
    ("median", "median", MAX_TIME),
    ("stddev", "stddev", MAX_TIME),
    ("min", "min", MIN_TIME),
    ("max", "max", MAX_TIME),
];

#[derive(Default)]
pub(super) struct PytestBenchmark {
    /// The open table's headings after the name's, and its unit.
    columns: Vec<String>,
    unit: String,
    /// The cases in the tables of this session.
    listed: BTreeSet<Case>,
    repeated: Option<String>,
}

impl Tool for PytestBenchmark {
    const LOOKS_FOR: &str = "pytest-benchmark's table of times, or its `--benchmark-json`";
    const ORDER: &str = "time median stddev min max";
    const CASES: &[&str] = &["*"];
    const METRICS: MetricTable = &[("time median stddev min max", Some("s"))];
    const RENAMED: &[(&str, &str)] = &[("mean", "time")];
    const JSON_KEYS: &[&str] = &["\"machine_info\"", "\"fullname\"", "\"data\":["];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"^=+ test session starts =+$").is_match(line) {
            self.end_tables();
            sink.start_run();
        } else if let Some([unit, headings]) = captures!(line, r"^Name \(time in (\w+)\) (.+)") {
            // `OPS (Kops/s)` is one heading.
            let headings = headings.split_whitespace().filter(|it| !is_aside(it));
            self.columns = headings.map(str::to_lowercase).collect();
            self.unit = unit.to_owned();
            sink.mark_incomplete();
        } else if line == "Legend:" && !self.columns.is_empty() {
            self.end_tables();
            sink.end_run();
        } else if line == "Performance has regressed:" {
            sink.fail_threshold("the threshold of `--benchmark-compare-fail` is crossed", "");
        } else if regex!(r"^!+ .*(Interrupt|Exit)").is_match(line) {
            sink.fail("pytest was interrupted", line);
        } else if let Some([counts]) = captures!(line, r"^(?:=+ )?(\d+ [\w, ]+) in [\d.]+ ?s") {
            match regex!(r" (failed|errors?)\b").is_match(counts) {
                true => sink.fail("pytest says that a test failed", line),
                false => sink.end_run(),
            }
        } else if !self.columns.is_empty() {
            self.table_row(line, sink);
        }
    }

    fn parse_json(&mut self, report: &Value, sink: &mut MetricSink) {
        if !report["benchmarks"].is_array() {
            return;
        }
        sink.start_run();
        for (index, result) in distinct_items(&report["benchmarks"]).enumerate() {
            // One test may use several benchmarks, or a plugin may repeat it.
            let name = trimmed_str(&result["fullname"]);
            let case = sink.with_position(case(name), &index.to_string());
            sink.open_case(case);
            put_statistics(|key| result["stats"][key].as_f64(), sink);
            if sink.get("time").is_none() {
                sink.fail("a benchmark has no number for its `mean`", name);
            }
        }
        sink.end_run();
    }

    fn finish(&mut self, sink: &mut MetricSink) {
        if let Some(name) = &self.repeated {
            // Rows are sorted by time, so their order cannot tell them apart.
            let cause = "two rows have one name; use `--benchmark-name=long` or `--benchmark-json`";
            sink.fail_run(cause, name);
        }
    }
}

impl PytestBenchmark {
    fn end_tables(&mut self) {
        self.columns.clear();
        self.listed.clear();
    }

    fn table_row(&mut self, line: &str, sink: &mut MetricSink) -> Option<()> {
        // A name may hold anything, so the cells are taken from the right.
        let (mut name, mut cells) = (line, Vec::new());
        while cells.len() < self.columns.len() {
            let (rest, cell) = name.rsplit_once(' ')?;
            name = rest.trim_end();
            if !is_aside(cell) {
                cells.push(regex!(r"^[\d,.;]+$").find(cell)?.as_str());
            }
        }
        // `--benchmark-compare` adds the rows of saved runs, as `test_a (0001_name)`.
        let name = name.strip_suffix(" (NOW)").unwrap_or(name);
        if name.ends_with(')') || regex!(r"^\d{4}$").is_match(name) || !sink.try_reserve() {
            return None;
        }
        if !self.listed.insert(case(name)) {
            self.repeated = Some(name.to_owned());
        }
        sink.open_case(case(name));
        let seconds = |key: &str| {
            let index = self.columns.iter().rev().position(|it| it == key)?;
            parse_number(&cells[index].replace(',', ""), &self.unit)
        };
        put_statistics(seconds, sink);
        Some(())
    }
}

/// Whether `word` only remarks on the one before it, as the ratio in `2.5000 (1.25)` does.
fn is_aside(word: &str) -> bool {
    word.starts_with('(') && word.ends_with(')')
}

/// `name` may start with the test's file and class: `test_a.py::TestB::test_c[x::y]`.
fn case(name: &str) -> Case {
    let path = name.split('[').next().unwrap_or_default();
    let Some(at) = path.rfind("::") else {
        return name.into();
    };
    let package = path[..at].replacen(".py", "", 1).replace("::", ".");
    Case::from(&name[at + 2..]).with(Qualifier::Package, &package)
}

fn put_statistics(seconds: impl Fn(&str) -> Option<f64>, sink: &mut MetricSink) {
    for (key, name, kind) in STATISTICS {
        // A single round shows a deviation of 0.
        let value = seconds(key).filter(|it| *it > 0.0 || key != "stddev");
        sink.put(name, value, kind);
    }
}
