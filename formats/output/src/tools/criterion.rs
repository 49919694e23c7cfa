//! Criterion.rs (its own text, `--output-format bencher`, or cargo-criterion's JSON) and Rust's
//! own harness. A case is a benchmark.

use serde_json::Value;

use crate::case::{Case, Qualifier};
use crate::quantity::{base, convert, read, with_unit};
use crate::tool_support::*;
use crate::unit::tidy;

/// A line without a name starts with this many spaces.
const NAME_COLUMNS: usize = 24;

#[derive(Default)]
pub(super) struct Criterion {
    /// A long name has a line to itself.
    name: String,
    executable: String,
}

impl Criterion {
    fn case(&self, name: &str) -> Case {
        let name = if name.is_empty() { &self.name } else { name };
        Case::from(name).with(Qualifier::Package, &self.executable)
    }
}

impl Tool for Criterion {
    const WANTED: &str = "lines such as `name time: [1 ns 2 ns 3 ns]` or `test name ... bench:`";
    const FIRST: &str = "time bandwidth rate low high";
    const CASES: &[&str] = &["*"];
    const METRICS: Metrics = &[
        ("time low high thrpt", None),
        ("bandwidth", Some("B/s")),
        ("rate", Some("1/s")),
    ];
    const JSON_KEYS: &[&str] = &["\"benchmark-complete\""];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if regex!(r"^(Finished .* target\(s\)|running \d+ tests?$)").is_match(line) {
            sheet.nothing_is_lost_after_this();
        } else if regex!(r"error: bench failed|test result: FAILED|thread 'main'.* panicked at")
            .is_match(line)
        {
            sheet.fail("the benchmark failed", line);
        } else if let Some([executable, ..]) =
            groups!(line, r"Running .*[/\\]([^/\\]+)-[0-9a-f]{16}(?:\.exe)?\)?$")
        {
            executable.clone_into(&mut self.executable);
        } else if let Some([name, ..]) = groups!(line, r"^Benchmarking (.+): Analyzing$") {
            name.clone_into(&mut self.name);
        } else if line.starts_with("Benchmarking ") {
            // Standard error may overtake standard output, so this says nothing of what follows.
        } else if let Some([name, gap, low, time, high, ..]) = groups!(
            line,
            r"^(.*?)( *)time: +\[(\S+ +[^\s%]+) +(\S+ +[^\s%]+) +(\S+ +[^\s%]+)\]"
        ) {
            // What stands before so wide a gap is a prefix of every line.
            sheet.case(self.case(if gap.len() < NAME_COLUMNS { name } else { "" }));
            match with_unit(time, "") {
                Some((time, unit)) => {
                    let times = [Some(time), read(low, &unit), read(high, &unit)];
                    put_times(times, &unit, sheet);
                }
                None => sheet.fail("an estimate of Criterion is no number", line),
            }
        } else if let Some([rate, ..]) = groups!(
            line,
            r"^(?:thrpt: +)?\[\S+ +[^\s%]+ +(\S+ +[^\s%]+) +\S+ +[^\s%]+\]"
        ) {
            match with_unit(rate, "") {
                Some((rate, unit)) if unit == "B/s" => {
                    sheet.put("bandwidth", Some(rate), BANDWIDTH)
                }
                Some((rate, unit)) if unit == "1/s" => sheet.put("rate", Some(rate), RATE),
                // Cycles per byte are a cost. Any other measurement may go either way.
                Some((rate, unit)) if line.starts_with("thrpt:") => {
                    let kind = match &*unit {
                        "cpb" => MEAN_COST.in_unit(&unit),
                        _ => Kind::unknown(&unit),
                    };
                    sheet.put("thrpt", Some(rate), kind);
                }
                _ => {}
            }
        } else if let Some([name, time, rate, ..]) = groups!(
            line,
            r"^(?:test (.+?) +\.\.\. )?bench: +(\S+ \S+)/iter(?:.* = (\S+ MB/s))?"
        ) {
            sheet.case(self.case(name));
            let (time, unit) = with_unit(time, "").unzip();
            put_times([time, None, None], &unit.unwrap_or_default(), sheet);
            sheet.put("bandwidth", read(rate, ""), BANDWIDTH);
        } else if let Some([name, ..]) = groups!(line, r"^test (.+?) +\.\.\.") {
            name.clone_into(&mut self.name);
        } else if !regex!(r"^\[?(?i-u:warn|error|note)(?i-u:ing)?[\]:]").is_match(line) {
            line.clone_into(&mut self.name);
        }
    }

    fn json(&mut self, message: &Value, sheet: &mut Sheet) {
        let (name, typical) = (trimmed_str(&message["id"]), &message["typical"]);
        let unit = trimmed_str(&typical["unit"]);
        let times =
            ["estimate", "lower_bound", "upper_bound"].map(|key| convert(&typical[key], unit));
        if name.is_empty() || unit.is_empty() || times[0].is_none() {
            return sheet.fail(
                "a result of Criterion lacks its name, estimate or unit",
                name,
            );
        }
        sheet.case(name);
        let unit = base(unit);
        put_times(times, &unit, sheet);
        let throughput = message["throughput"].as_array().filter(|_| unit == "s");
        for work in throughput.into_iter().flatten() {
            let rate = work["per_iteration"]
                .as_f64()
                .zip(sheet.get("time"))
                .map(|(work, time)| tidy(work / time));
            if work["unit"] == "bytes" {
                sheet.put("bandwidth", rate, BANDWIDTH);
            } else {
                sheet.put("rate", rate, RATE);
            }
        }
    }
}

/// Criterion calls its measurement `time`, even if that counts cycles.
fn put_times(values: [Option<f64>; 3], unit: &str, sheet: &mut Sheet) {
    let metrics = [("time", MEAN_TIME), ("low", MIN_TIME), ("high", MAX_TIME)];
    for ((name, kind), value) in metrics.into_iter().zip(values) {
        sheet.put(name, value, kind.in_unit(unit));
    }
}
