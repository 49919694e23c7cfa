//! Criterion.rs (its own text, `--output-format bencher`, or cargo-criterion's JSON) and Rust's
//! own harness. A case is a benchmark.

use crate::tool_support::*;

/// A line without a name starts with this many spaces.
const NAME_COLUMNS: usize = 24;

#[derive(Default)]
pub(super) struct Criterion {
    /// The latest name seen. A long name has a line to itself, before its numbers.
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
    const LOOKS_FOR: &str = "lines such as `name time: [1 ns 2 ns 3 ns]` or `test name ... bench:`";
    const ORDER: &str = "time bandwidth rate low high";
    const CASES: &[&str] = &["*"];
    const METRICS: MetricTable = &[
        ("time low high thrpt", None),
        ("bandwidth", Some("B/s")),
        ("rate", Some("1/s")),
    ];
    const JSON_KEYS: &[&str] = &["\"benchmark-complete\""];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"^(Finished .* target\(s\)|running \d+ tests?$)").is_match(line) {
            sink.mark_run_boundary();
        } else if regex!(r"error: bench failed|test result: FAILED|thread 'main'.* panicked at")
            .is_match(line)
        {
            sink.fail("the benchmark failed", line);
        } else if let Some([executable]) =
            captures!(line, r"Running .*[/\\]([^/\\]+)-[0-9a-f]{16}(?:\.exe)?\)?$")
        {
            executable.clone_into(&mut self.executable);
        } else if let Some([name]) = captures!(line, r"^Benchmarking (.+): Analyzing$") {
            name.clone_into(&mut self.name);
        } else if line.starts_with("Benchmarking ") {
            // Standard error may overtake standard output, so this says nothing of what follows.
        } else if let Some([name, gap, low, time, high]) = captures!(
            line,
            r"^(.*?)( *)time: +\[(\S+ +[^\s%]+) +(\S+ +[^\s%]+) +(\S+ +[^\s%]+)\]"
        ) {
            // Text before so wide a gap is a log prefix, not a name.
            sink.open_case(self.case(if gap.len() < NAME_COLUMNS { name } else { "" }));
            match parse_quantity(time, "") {
                Some((time, unit)) => {
                    let [low, high] = [low, high].map(|it| parse_number(it, &unit));
                    put_times([Some(time), low, high], &unit, sink);
                }
                None => sink.fail("an estimate of Criterion is no number", line),
            }
        } else if let Some([rate]) = captures!(
            line,
            r"^(?:thrpt: +)?\[\S+ +[^\s%]+ +(\S+ +[^\s%]+) +\S+ +[^\s%]+\]"
        ) {
            match parse_quantity(rate, "") {
                Some((rate, unit)) if unit == "B/s" => sink.put("bandwidth", Some(rate), BANDWIDTH),
                Some((rate, unit)) if unit == "1/s" => sink.put("rate", Some(rate), RATE),
                // Cycles per byte are a cost. Any other measurement may go either way.
                Some((rate, unit)) if line.starts_with("thrpt:") => match &*unit {
                    "cpb" => sink.put("thrpt", Some(rate), MEAN_COST.in_unit(&unit)),
                    _ => sink.put("thrpt", Some(rate), MetricKind::unknown(&unit)),
                },
                _ => {}
            }
        } else if let Some([name, time, rate]) = captures!(
            line,
            r"^(?:test (.+?) +\.\.\. )?bench: +(\S+ \S+)/iter(?:.* = (\S+ MB/s))?"
        ) {
            sink.open_case(self.case(name));
            let (time, unit) = parse_quantity(time, "").unzip();
            put_times([time, None, None], &unit.unwrap_or_default(), sink);
            sink.put("bandwidth", parse_number(rate, ""), BANDWIDTH);
        } else if let Some([name]) = captures!(line, r"^test (.+?) +\.\.\.") {
            name.clone_into(&mut self.name);
        } else if !regex!(r"^\[?(?i-u:warn|error|note)(?i-u:ing)?[\]:]").is_match(line) {
            line.clone_into(&mut self.name);
        }
    }

    fn parse_json(&mut self, message: &Value, sink: &mut MetricSink) {
        let (name, typical) = (trimmed_str(&message["id"]), &message["typical"]);
        let unit = trimmed_str(&typical["unit"]);
        let times =
            ["estimate", "lower_bound", "upper_bound"].map(|key| json_to_base(&typical[key], unit));
        if name.is_empty() || unit.is_empty() || times[0].is_none() {
            let cause = "a result of Criterion lacks its name, estimate or unit";
            return sink.fail(cause, name);
        }
        sink.open_case(name);
        let unit = base_unit(unit);
        put_times(times, &unit, sink);
        for work in items(&message["throughput"]).filter(|_| unit == "s") {
            let rate = ratio(work["per_iteration"].as_f64(), sink.get("time"));
            if work["unit"] == "bytes" {
                sink.put("bandwidth", rate, BANDWIDTH);
            } else {
                sink.put("rate", rate, RATE);
            }
        }
    }
}

/// Criterion calls its measurement `time`, even if that counts cycles.
fn put_times(values: [Option<f64>; 3], unit: &str, sink: &mut MetricSink) {
    let metrics = [("time", MEAN_TIME), ("low", MIN_TIME), ("high", MAX_TIME)];
    for ((name, kind), value) in metrics.into_iter().zip(values) {
        sink.put(name, value, kind.in_unit(unit));
    }
}
