//! BenchmarkDotNet's summary table, on the console, as Markdown or as CSV, or its JSON. Each launch
//! of a process is a sample.

mod label;
mod table;

use std::collections::{BTreeMap, BTreeSet};

use self::label::Label;
use self::table::Table;
use crate::tool_support::*;

/// Each time's heading in the table, its key in the JSON, and its metric's name and kind.
const TIMES: [(&str, &str, &str, MetricKind); 5] = [
    ("Mean", "Mean", "time", MEAN_TIME),
    ("Median", "Median", "median", MAX_TIME),
    ("StdDev", "StandardDeviation", "stddev", MAX_TIME),
    ("Min", "Min", "min", MIN_TIME),
    ("Max", "Max", "max", MAX_TIME),
];
const ALLOCATED: MetricKind = MetricKind::new("B", Better::Lower, Combine::Mean);

const FAILED: &str = "BenchmarkDotNet has no result for a benchmark";

#[derive(Default)]
pub(super) struct Benchmarkdotnet {
    table: Option<Table>,
    tables: usize,
    /// The cases of the open table or document.
    listed: BTreeSet<Case>,
    /// The class of the benchmark that the console's log named last.
    class: String,
    log: Log,
}

/// How far the console's log has come.
#[derive(Clone, Copy, Default, PartialEq)]
enum Log {
    #[default]
    Absent,
    Running,
    Ended,
}

impl Tool for Benchmarkdotnet {
    const LOOKS_FOR: &str = "BenchmarkDotNet's table with `Method` and `Mean`, or its CSV or JSON";
    const ORDER: &str = "time median stddev min max bytes";
    const CASES: &[&str] = &["*"];
    const METRICS: MetricTable = &[
        ("time median stddev min max", Some("s")),
        ("bytes", Some("B")),
    ];
    const RENAMED: &[(&str, &str)] = &[("Mean", "time"), ("mean", "time"), ("Allocated", "bytes")];
    const JSON_KEYS: &[&str] = &["\"HostEnvironmentInfo\"", "\"DisplayInfo\""];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if line.starts_with("// ") {
            self.table = None;
            self.read_log_line(line, sink);
        } else if line == "Benchmarks with issues:" {
            sink.fail(FAILED, line);
        } else if self.log == Log::Ended {
            // An export that is printed after the log only repeats it.
        } else if let Some(table) = Table::of(line) {
            self.table = Some(table);
            self.tables += 1;
            self.listed.clear();
            sink.mark_incomplete();
        } else if let Err(cause) = self.table_row(line, sink) {
            sink.fail(cause, line);
        }
    }

    /// Each class has a file of its own, so a document does not start a run.
    fn parse_json(&mut self, report: &Value, sink: &mut MetricSink) {
        self.listed.clear();
        for result in items(&report["Benchmarks"]) {
            let name = trimmed_str(&result["DisplayInfo"]);
            if let Err(cause) = self.json_result(result, sink) {
                sink.fail(cause, name);
            }
        }
    }
}

impl Benchmarkdotnet {
    fn read_log_line(&mut self, line: &str, sink: &mut MetricSink) {
        if line.contains("* BenchmarkRunner: Start") {
            self.log = Log::Running;
            sink.start_run();
        } else if let Some([class]) = captures!(line, r"^// Benchmark: ([^.]+)\.") {
            (self.class, self.log) = (class.to_owned(), Log::Running);
            sink.mark_incomplete();
        } else if line.contains("* BenchmarkRunner: End") && self.log == Log::Running {
            self.log = Log::Ended;
            sink.end_run();
        } else if line == "// * Summary *" && self.log == Log::Ended {
            self.log = Log::Running;
        }
    }

    fn table_row(&mut self, line: &str, sink: &mut MetricSink) -> Result<(), &'static str> {
        let Some(row) = self
            .table
            .as_ref()
            .and_then(|it| it.row(line))
            .transpose()?
        else {
            return Ok(());
        };
        let case = row.label(&self.class).case();
        let times = TIMES.map(|(heading, ..)| row.quantity(heading, "s"));
        let bytes = row.quantity("Allocated", "B")?;
        self.list(&case, sink)?;
        // An export does not name its class, so only its position tells it from another.
        let case = sink.with_position(case, &self.tables.to_string());
        sink.open_case(case);
        for ((.., name, kind), seconds) in TIMES.into_iter().zip(times) {
            sink.put(name, seconds?, kind);
        }
        sink.put("bytes", bytes, ALLOCATED);
        if self.log == Log::Absent {
            sink.end_run();
        }
        sink.get("time").map(drop).ok_or(FAILED)
    }

    fn json_result(&mut self, result: &Value, sink: &mut MetricSink) -> Result<(), &'static str> {
        let case = Label::of_json(result).case();
        self.list(&case, sink)?;
        sink.open_case(case);
        for (_, key, name, kind) in TIMES {
            let seconds = json_to_base(&result["Statistics"][key], "ns");
            // A single iteration has no deviation.
            let is_known = name != "stddev" || result["Statistics"]["N"] != 1;
            sink.put(name, seconds.filter(|_| is_known), kind);
            if name != "time" {
                sink.mark_summary(name);
            }
        }
        let bytes = &result["Memory"]["BytesAllocatedPerOperation"];
        sink.put("bytes", bytes.as_f64(), ALLOCATED);
        sink.set_samples("time", launches(result));
        sink.get("time").map(drop).ok_or(FAILED)
    }

    /// Results may be sorted by time, so their order cannot tell those of one name apart.
    fn list(&mut self, case: &Case, sink: &mut MetricSink) -> Result<(), &'static str> {
        match sink.try_reserve() && !self.listed.insert(case.clone()) {
            true => Err(
                "two benchmarks have one name; give each job an id, and each argument a \
                         `ToString` of its own",
            ),
            false => Ok(()),
        }
    }
}

/// The mean of each launch. Iterations in one process are correlated, so only launches show the
/// real noise.
fn launches(result: &Value) -> Vec<f64> {
    let mut sums = BTreeMap::<_, (f64, f64)>::new();
    for it in items(&result["Measurements"]).filter(|it| it["IterationStage"] == "Result") {
        if let Some(time) = ratio(it["Nanoseconds"].as_f64(), it["Operations"].as_f64()) {
            let (sum, count) = sums.entry(it["LaunchIndex"].as_u64()).or_default();
            (*sum, *count) = (*sum + time, *count + 1.0);
        }
    }
    let means = sums.values().map(|(sum, count)| to_base(sum / count, "ns"));
    means.filter(|it| it.is_finite()).collect()
}
