//! redis-benchmark and valkey-benchmark: full, with `-q` or with `--csv`. A case is a test.

use crate::quantity::read;
use crate::tool_support::*;

#[derive(Default)]
pub(super) struct RedisBenchmark {
    /// The statistics in the rows that follow.
    columns: Vec<String>,
    csv: Option<CsvHeader>,
    is_in_test: bool,
    /// Before version 6.2 there is no summary of latencies, only this distribution.
    distribution: Vec<(f64, f64)>,
}

impl Tool for RedisBenchmark {
    const WANTED: &str = "redis-benchmark's requests per second";
    const FIRST: &str = "rps latency p50 p95 p99 min max";
    const CASES: &[&str] = &["*"];
    const METRICS: Metrics = &[
        ("rps", Some("1/s")),
        ("latency p50 p95 p99 min max", Some("s")),
    ];
    const RENAMED: &[(&str, &str)] = &[("avg", "latency")];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if regex!(r"^(Error from server|Error:|Could not connect to|Error writing to)")
            .is_match(line)
        {
            sheet.stall("redis-benchmark reports an error", line);
        } else if let Some([title, ..]) = groups!(line, r"====== (.+) ======$") {
            *self = Self {
                is_in_test: true,
                ..Self::default()
            };
            sheet.case(case(title));
            sheet.expect_more();
        } else if let Some(header) = CsvHeader::of(line, "test", "rps") {
            self.csv = Some(header);
            sheet.start();
        } else if let Some(row) = self.csv.as_ref().and_then(|it| it.row(line, sheet)) {
            csv_row(&row, line, sheet);
        } else if let Some([title, rate, ..]) = groups!(line, r#"^"(.+)","([^"]+)"$"#) {
            // Before version 6.2 there is no header, and only the rate.
            if !title.contains("\",\"") {
                sheet.case(case(title));
                put_rate(read(rate, ""), line, sheet);
            }
        } else if let Some([title, rate, median, ..]) = groups!(
            line,
            r"^(?:(.+): )?([\d.,]+|inf) requests per second(?:, p50=(\S+) msec)?"
        ) {
            if !matches!(title, "" | "throughput summary") {
                sheet.case(case(title));
            } else if !std::mem::take(&mut self.is_in_test) {
                return;
            }
            put_rate(read(rate, ""), line, sheet);
            sheet.statistic("p50", read(median, "ms"));
            for percent in [50.0, 95.0, 99.0] {
                let bound = self
                    .distribution
                    .iter()
                    .find(|(share, _)| *share >= percent);
                sheet.statistic(&percent.to_string(), bound.map(|(_, seconds)| *seconds));
            }
            self.distribution.clear();
        } else if let Some([share, time, ..]) =
            groups!(line, r"^([\d.]+)% <= ([\d.]+) milliseconds$")
        {
            // Only the first rows to pass each percentile matter.
            let row = read(share, "").zip(read(time, "ms"));
            let last = self
                .distribution
                .last()
                .map_or(0.0, |(share, _)| share.floor());
            self.distribution
                .extend(row.filter(|(share, _)| share.floor() > last && *share <= 100.0));
        } else if line.starts_with("avg ") && sheet.get("rps").is_some() {
            self.columns = line.split_whitespace().map(str::to_owned).collect();
            sheet.expect_more();
        } else if !self.columns.is_empty() && regex!(r"^[\d.]+( +[\d.]+){5}$").is_match(line) {
            for (word, cell) in self.columns.iter().zip(line.split_whitespace()) {
                sheet.statistic(word, read(cell, "ms"));
            }
            self.columns.clear();
            sheet.end();
        } else if line.contains(": rps=") {
            sheet.expect_more();
        }
    }
}

fn csv_row(row: &CsvRow<'_>, line: &str, sheet: &mut Sheet) {
    if row.text("test").is_empty() {
        sheet.fail("a row of redis-benchmark names no test", line);
    }
    sheet.case(case(row.text("test")));
    put_rate(row.number("rps"), line, sheet);
    for column in row.columns() {
        let word = column.split(['_', ' ']).next().unwrap_or_default();
        match row.quantity(column, "ms") {
            None if statistic(word).is_some() => {
                sheet.fail("a latency of redis-benchmark is no number", line);
            }
            seconds => sheet.statistic(word, seconds),
        }
    }
}

fn put_rate(rate: Option<f64>, line: &str, sheet: &mut Sheet) {
    match rate {
        None => sheet.fail(
            "redis-benchmark gave no number for a rate; if it is `inf`, raise -n",
            line,
        ),
        rate => sheet.put("rps", rate, RATE),
    }
    sheet.end();
}

/// `MSET (10 keys)` is `MSET`, and the LPUSH that fills the list for LRANGE is not the test of LPUSH.
fn case(title: &str) -> &str {
    match title.split_once(" (") {
        Some(("LPUSH", _)) => "LRANGE_SETUP",
        Some((name, _)) if !name.contains(' ') => name,
        _ => title,
    }
}
