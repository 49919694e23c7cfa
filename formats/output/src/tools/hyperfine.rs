//! hyperfine. A case is a command, or its `--command-name`.

use serde_json::Value;

use crate::case::{Case, Qualifier, bounded};
use crate::quantity::read;
use crate::tool_support::*;

const MOST_PARAMETERS: usize = 16;

#[derive(Default)]
pub(super) struct Hyperfine;

impl Tool for Hyperfine {
    const WANTED: &str = "hyperfine's `Time (mean ± σ)`, or its exported JSON";
    const FIRST: &str = "time median stddev min max user sys";
    const CASES: &[&str] = &["*"];
    const METRICS: Metrics = &[
        ("time median stddev min max user sys", Some("s")),
        ("errors", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[("mean", "time"), ("system", "sys")];
    const JSON_KEYS: &[&str] = &["\"command\""];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if let Some([number, command, ..]) = groups!(line, r"^Benchmark #?(\d+): (.+)") {
            if number == "1" {
                sheet.start();
            }
            let case = sheet.numbered(command.into(), number);
            sheet.case(case);
            sheet.expect_more();
        } else if regex!(r"^Error: (Command terminated|The \S+ command terminated|Failed to run)")
            .is_match(line)
        {
            sheet.fail("hyperfine says that a command failed", line);
        } else if let Some([mean, spread, user, system, ..]) = groups!(
            line,
            r"^Time \((?:mean|abs) .*\): +(\S+ \S+)(?: +\S+ +(\S+ \S+))? +\[User: (.+), System: (.+)\]"
        ) {
            sheet.put("time", read(mean, "s"), MEAN_TIME);
            sheet.put("stddev", read(spread, "s"), MAX_TIME);
            sheet.put("user", read(user, "s"), MEAN_TIME);
            sheet.put("sys", read(system, "s"), MEAN_TIME);
            sheet.end();
        } else if let Some([min, max, ..]) =
            groups!(line, r"^Range \(min .* max\): +(\S+ \S+) +\S+ +(\S+ \S+)")
        {
            sheet.put("min", read(min, "s"), MIN_TIME);
            sheet.put("max", read(max, "s"), MAX_TIME);
        }
    }

    fn json(&mut self, export: &Value, sheet: &mut Sheet) {
        if !export["results"].is_array() {
            return;
        }
        sheet.start();
        for (index, result) in distinct(&export["results"]).enumerate() {
            let parameters = entries(&result["parameters"]);
            let case = parameters.take(MOST_PARAMETERS).fold(
                Case::from(trimmed_str(&result["command"])),
                |case, (name, value)| {
                    case.with(Qualifier::Parameter(bounded(name)), trimmed_str(value))
                },
            );
            let case = sheet.numbered(case, &index.to_string());
            sheet.case(case);
            for (key, name, kind) in [
                ("mean", "time", MEAN_TIME),
                ("median", "median", MAX_TIME),
                ("stddev", "stddev", MAX_TIME),
                ("min", "min", MIN_TIME),
                ("max", "max", MAX_TIME),
                ("user", "user", MEAN_TIME),
                ("system", "sys", MEAN_TIME),
            ] {
                sheet.put(name, result[key].as_f64(), kind);
            }
            if sheet.get("time").is_none() {
                sheet.fail(
                    "a result of hyperfine has no number for its `mean`",
                    &result["command"].to_string(),
                );
            }
            let times = items(&result["times"]);
            sheet.samples("time", times.filter_map(Value::as_f64).collect());
            let codes = &result["exit_codes"];
            let failed = Vec::from_iter(items(codes).map(|it| f64::from(it.as_f64() != Some(0.0))));
            let count = failed.iter().fold(0.0, |sum, it| sum + it);
            sheet.put("errors", codes.is_array().then_some(count), ERRORS);
            // A command that fails is often fast, so this must not pass for a mere summary.
            if failed.contains(&1.0) {
                sheet.samples("errors", failed);
            }
            for name in ["median", "stddev", "min", "max", "user", "sys", "errors"] {
                sheet.summary(name);
            }
        }
        sheet.end();
    }
}
