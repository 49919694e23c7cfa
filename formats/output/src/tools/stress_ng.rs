//! stress-ng's `--metrics` table, or its YAML. A case is a stressor.

use crate::tool_support::*;

const CPU_RATE: MetricKind = MetricKind::new("1/s", Better::Higher, Combine::Mean);
/// In the order of the table's columns.
const FIELDS: &[Field] = &[
    ("bogo-ops", "ops", "", WORK_COUNT),
    ("wall-clock-time", "real", "s", MAX_TIME),
    ("user-time", "user", "s", CPU_TIME),
    ("system-time", "sys", "s", CPU_TIME),
    ("bogo-ops-per-second-real-time", "rate", "", RATE),
    ("bogo-ops-per-second-usr-sys-time", "cpu_rate", "", CPU_RATE),
    ("cpu-usage-per-instance", "cpu", "%", MEAN_COST),
    ("max-rss", "memory", "KiB", MEMORY),
];

#[derive(Default)]
pub(super) struct StressNg {
    has_table: bool,
    is_in_yaml: bool,
}

impl Tool for StressNg {
    const LOOKS_FOR: &str = "the table that stress-ng prints with --metrics or --metrics-brief";
    const ORDER: &str = "rate cpu_rate ops real user sys cpu memory";
    const CASES: &[&str] = &["*"];
    const METRICS: MetricTable = &[
        ("rate cpu_rate", Some("1/s")),
        ("real user sys", Some("s")),
        ("memory", Some("B")),
        ("ops cpu", Some("")),
    ];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        // --log-brief drops the prefix.
        let text = captures!(line, r"^stress-ng: .*?\[\d+\] +(.*)").map_or(line, |[text]| text);
        if line.starts_with("stress-ng: fail:")
            || regex!(r"^(unsuccessful run completed|failed: [1-9]|metrics untrustworthy: [1-9])")
                .is_match(text)
        {
            sink.fail("stress-ng reports a failure", text);
        } else if regex!(r"^stressor +bogo ops").is_match(text) {
            self.has_table = true;
            sink.start_run();
        } else if let Some([name, cells]) =
            captures!(text, r"^([a-z][a-z0-9_-]*)( +\d+(?: +[\d.]+){5,7})$")
        {
            sink.open_case(name);
            for ((_, name, unit, kind), cell) in FIELDS.iter().zip(cells.split_whitespace()) {
                sink.put(name, parse_number(cell, unit), kind.clone());
            }
            sink.end_run();
        } else if regex!(r"^metrics:( +#.*)?$").is_match(line) && !self.has_table {
            self.is_in_yaml = true;
            sink.start_run();
        } else if self.is_in_yaml {
            let line = line.split(" #").next().unwrap_or(line).trim_end();
            let line = &line.replace(['"', '\''], "");
            if let Some(name) = line.strip_prefix("- stressor: ") {
                sink.open_case(name.trim());
            } else if put_field(line, FIELDS, sink) == Some("rate") {
                sink.end_run();
            }
            self.is_in_yaml = !line.ends_with(':') && line != "...";
        }
    }
}
