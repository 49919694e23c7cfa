//! hyperfine. A case is a command, or its `--command-name`.

use crate::tool_support::*;

const MAX_PARAMETERS: usize = 16;

#[derive(Default)]
pub(super) struct Hyperfine;

impl Tool for Hyperfine {
    const LOOKS_FOR: &str = "hyperfine's `Time (mean ± σ)`, or its exported JSON";
    const ORDER: &str = "time median stddev min max user sys";
    const CASES: &[&str] = &["*"];
    const METRICS: MetricTable = &[
        ("time median stddev min max user sys", Some("s")),
        ("errors", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[("mean", "time"), ("system", "sys")];
    const JSON_KEYS: &[&str] = &["\"command\""];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if let Some([number, command]) = captures!(line, r"^Benchmark #?(\d+): (.+)") {
            if number == "1" {
                sink.start_run();
            }
            let case = sink.with_position(command.into(), number);
            sink.open_case(case);
            sink.mark_incomplete();
        } else if regex!(r"^Error: (Command terminated|The \S+ command terminated|Failed to run)")
            .is_match(line)
        {
            sink.fail("hyperfine says that a command failed", line);
        } else if let Some([mean, spread, user, system]) = captures!(
            line,
            r"^Time \((?:mean|abs) .*\): +(\S+ \S+)(?: +\S+ +(\S+ \S+))? +\[User: (.+), System: (.+)\]"
        ) {
            sink.put("time", parse_number(mean, "s"), MEAN_TIME);
            sink.put("stddev", parse_number(spread, "s"), MAX_TIME);
            sink.put("user", parse_number(user, "s"), MEAN_TIME);
            sink.put("sys", parse_number(system, "s"), MEAN_TIME);
            sink.end_run();
        } else if let Some([min, max]) =
            captures!(line, r"^Range \(min .* max\): +(\S+ \S+) +\S+ +(\S+ \S+)")
        {
            sink.put("min", parse_number(min, "s"), MIN_TIME);
            sink.put("max", parse_number(max, "s"), MAX_TIME);
        }
    }

    fn parse_json(&mut self, export: &Value, sink: &mut MetricSink) {
        if !export["results"].is_array() {
            return;
        }
        sink.start_run();
        for (index, result) in distinct_items(&export["results"]).enumerate() {
            let mut case = Case::from(trimmed_str(&result["command"]));
            for (name, value) in entries(&result["parameters"]).take(MAX_PARAMETERS) {
                case = case.with(Qualifier::Parameter(fit_name(name)), trimmed_str(value));
            }
            let case = sink.with_position(case, &index.to_string());
            sink.open_case(case);
            for (key, name, kind) in [
                ("mean", "time", MEAN_TIME),
                ("median", "median", MAX_TIME),
                ("stddev", "stddev", MAX_TIME),
                ("min", "min", MIN_TIME),
                ("max", "max", MAX_TIME),
                ("user", "user", MEAN_TIME),
                ("system", "sys", MEAN_TIME),
            ] {
                sink.put(name, result[key].as_f64(), kind);
            }
            if sink.get("time").is_none() {
                let cause = "a result of hyperfine has no number for its `mean`";
                sink.fail(cause, &result["command"].to_string());
            }
            let times = items(&result["times"]);
            sink.set_samples("time", times.filter_map(Value::as_f64).collect());
            let codes = &result["exit_codes"];
            let failed = Vec::from_iter(items(codes).map(|it| f64::from(it.as_f64() != Some(0.0))));
            let count = failed.iter().fold(0.0, |sum, it| sum + it);
            sink.put("errors", codes.is_array().then_some(count), ERRORS);
            // A command that fails is often fast, so this must not pass for a mere summary.
            if failed.contains(&1.0) {
                sink.set_samples("errors", failed);
            }
            for name in ["median", "stddev", "min", "max", "user", "sys", "errors"] {
                sink.mark_summary(name);
            }
        }
        sink.end_run();
    }
}
