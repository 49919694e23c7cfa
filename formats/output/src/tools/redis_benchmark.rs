//! redis-benchmark and valkey-benchmark: full, with `-q` or with `--csv`. A case is a test.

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
    const LOOKS_FOR: &str = "redis-benchmark's requests per second";
    const ORDER: &str = "rps latency p50 p95 p99 min max";
    const CASES: &[&str] = &["*"];
    const METRICS: MetricTable = &[
        ("rps", Some("1/s")),
        ("latency p50 p95 p99 min max", Some("s")),
    ];
    const RENAMED: &[(&str, &str)] = &[("avg", "latency")];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"^(Error from server|Error:|Could not connect to|Error writing to)")
            .is_match(line)
        {
            sink.fail_run("redis-benchmark reports an error", line);
        } else if let Some([title]) = captures!(line, r"====== (.+) ======$") {
            *self = Self::default();
            self.is_in_test = true;
            sink.open_case(case(title));
            sink.mark_incomplete();
        } else if let Some(header) = CsvHeader::of(line, "test", "rps") {
            self.csv = Some(header);
            sink.start_run();
        } else if let Some(row) = self.csv.as_ref().and_then(|it| it.row(line, sink)) {
            csv_row(&row, line, sink);
        } else if let Some([title, rate]) = captures!(line, r#"^"(.+)","([^"]+)"$"#) {
            // Before version 6.2 there is no header, and only the rate.
            if !title.contains("\",\"") {
                sink.open_case(case(title));
                put_rate(parse_number(rate, ""), line, sink);
            }
        } else if let Some([title, rate, median]) = captures!(
            line,
            r"^(?:(.+): )?([\d.,]+|inf) requests per second(?:, p50=(\S+) msec)?"
        ) {
            if !matches!(title, "" | "throughput summary") {
                sink.open_case(case(title));
            } else if !std::mem::take(&mut self.is_in_test) {
                return;
            }
            put_rate(parse_number(rate, ""), line, sink);
            sink.put_latency("p50", parse_number(median, "ms"));
            for percent in [50.0, 95.0, 99.0] {
                let bound = self.distribution.iter().find(|it| it.0 >= percent);
                sink.put_latency(&percent.to_string(), bound.map(|(_, seconds)| *seconds));
            }
            self.distribution.clear();
        } else if let Some([share, time]) = captures!(line, r"^([\d.]+)% <= ([\d.]+) milliseconds$")
        {
            // Only the first rows to pass each percentile matter.
            let row = parse_number(share, "").zip(parse_number(time, "ms"));
            let last = self.distribution.last().map_or(0.0, |it| it.0.floor());
            let row = row.filter(|(share, _)| share.floor() > last && *share <= 100.0);
            self.distribution.extend(row);
        } else if line.starts_with("avg ") && sink.get("rps").is_some() {
            self.columns = line.split_whitespace().map(str::to_owned).collect();
            sink.mark_incomplete();
        } else if !self.columns.is_empty() && regex!(r"^[\d.]+( +[\d.]+){5}$").is_match(line) {
            for (word, cell) in self.columns.iter().zip(line.split_whitespace()) {
                sink.put_latency(word, parse_number(cell, "ms"));
            }
            self.columns.clear();
            sink.end_run();
        } else if line.contains(": rps=") {
            sink.mark_incomplete();
        }
    }
}

fn csv_row(row: &CsvRow<'_>, line: &str, sink: &mut MetricSink) {
    if row.text("test").is_empty() {
        sink.fail("a row of redis-benchmark names no test", line);
    }
    sink.open_case(case(row.text("test")));
    put_rate(row.number("rps"), line, sink);
    for column in row.columns() {
        let word = column.split(['_', ' ']).next().unwrap_or_default();
        match row.quantity(column, "ms") {
            None if latency_statistic(word).is_some() => {
                sink.fail("a latency of redis-benchmark is no number", line);
            }
            seconds => sink.put_latency(word, seconds),
        }
    }
}

fn put_rate(rate: Option<f64>, line: &str, sink: &mut MetricSink) {
    if rate.is_none() {
        let cause = "redis-benchmark gave no number for a rate; if it is `inf`, raise -n";
        sink.fail(cause, line);
    }
    sink.put("rps", rate, RATE);
    sink.end_run();
}

/// `MSET (10 keys)` is `MSET`, and the LPUSH that fills the list for LRANGE is a case of its own.
fn case(title: &str) -> &str {
    match title.split_once(" (") {
        Some(("LPUSH", _)) => "LRANGE_SETUP",
        Some((name, _)) if !name.contains(' ') => name,
        _ => title,
    }
}
