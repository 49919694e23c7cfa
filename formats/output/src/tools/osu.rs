//! The OSU micro-benchmarks. A case is a message size in bytes.

use crate::tool_support::*;

const INVALID: &str = "the benchmark's validation failed";
const PERCENTAGE: MetricKind = MetricKind::new("", Better::Higher, Combine::Mean);

#[derive(Default)]
pub(super) struct Osu {
    /// Such as `Size` and `Avg Latency(us)`.
    columns: Vec<String>,
    /// Such as `Allreduce Latency`.
    test: String,
    datatype: String,
}

impl Tool for Osu {
    const LOOKS_FOR: &str =
        "a table of the OSU micro-benchmarks, under a heading such as `# Size Latency (us)`";
    const ORDER: &str = "bandwidth latency rate p50 p90 p95 p99 min max";
    const CASES: &[&str] = &["*", ""];
    const METRICS: MetricTable = &[
        ("bandwidth", Some("B/s")),
        ("rate", Some("1/s")),
        ("latency p# min max", Some("s")),
    ];
    const HAS_CUSTOM_METRICS: bool = true;

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        let cells: Vec<_> = line.split_whitespace().collect();
        if let Some([test]) = captures!(line, r"^# OSU (?:MPI\S* )?(.+?) Test\b") {
            (self.test, self.datatype) = (test.to_owned(), String::new());
        } else if let Some([datatype]) = captures!(line, r"^# Datatype: (\w+)") {
            datatype.clone_into(&mut self.datatype);
        } else if regex!(r"^(# *(Size |Avg Latency)|#? *Overall\()").is_match(line) {
            self.columns = headings(line.trim_start_matches('#'));
            sink.start_run();
        } else if line.contains("DATA VALIDATION ERROR") {
            sink.fail(INVALID, line);
        } else if cells.len() == self.columns.len() && cells[0].parse::<f64>().is_ok() {
            self.row(&cells, line, sink);
        }
    }
}

impl Osu {
    fn row(&self, cells: &[&str], line: &str, sink: &mut MetricSink) {
        let is_value = |cell: &&str| *cell == "Pass" || cell.parse::<f64>().is_ok();
        if cells.contains(&"Fail") {
            sink.fail(INVALID, line);
        } else if cells.iter().all(is_value) {
            let has_size = self.columns[0] == "Size";
            let case = Case::from(if has_size { cells[0] } else { "" })
                .with(Qualifier::Setting("test"), &self.test)
                .with(Qualifier::Setting("datatype"), &self.datatype);
            sink.open_case(case);
            for (heading, cell) in self.columns.iter().zip(cells) {
                put(heading, cell, sink);
            }
            sink.end_run();
        }
    }
}

/// A heading may have several words, and then ends with its unit.
fn headings(line: &str) -> Vec<String> {
    let is_last = |word: &&str| {
        word.ends_with(')')
            || word.ends_with("/s")
            || ["Size", "Iterations", "Validation"].contains(word)
    };
    let words: Vec<_> = line.split_whitespace().collect();
    Vec::from_iter(words.split_inclusive(is_last).map(|it| it.join(" ")))
}

fn put(heading: &str, cell: &str, sink: &mut MetricSink) {
    let parts = heading.trim_end_matches(')').split_once('(');
    let (words, unit) = parts.unwrap_or(("", heading));
    let (words, value) = (words.trim(), parse_number(cell, unit));
    let own_name = words.to_lowercase().replace('.', "").replace(' ', "_");
    let statistic = latency_statistic(words.split(' ').next().unwrap_or_default());
    match (base_unit(unit).as_str(), statistic) {
        ("B/s", Some((name, _))) if name != "latency" => {
            sink.put(&format!("{name}_bandwidth"), value, BANDWIDTH)
        }
        ("B/s", _) => sink.put("bandwidth", value, BANDWIDTH),
        ("1/s", _) => sink.put("rate", value, RATE),
        ("s", Some((name, kind))) => sink.put(&name, value, kind),
        ("s", None) => sink.put(&own_name, value, MEAN_TIME),
        ("", _) => sink.put(&own_name, value, PERCENTAGE),
        _ => {}
    }
}
