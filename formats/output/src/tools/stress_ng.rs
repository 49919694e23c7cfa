//! stress-ng's `--metrics` table, or its YAML. A case is a stressor.

use benchfold_events::{Better, Combine};

use crate::quantity::read;
use crate::tool_support::*;

/// In the order of the table's columns.
const FIELDS: &[Field] = &[
    ("bogo-ops", "ops", "", WORK),
    ("wall-clock-time", "real", "s", MAX_TIME),
    ("user-time", "user", "s", CPU_TIME),
    ("system-time", "sys", "s", CPU_TIME),
    ("bogo-ops-per-second-real-time", "rate", "", RATE),
    (
        "bogo-ops-per-second-usr-sys-time",
        "cpu_rate",
        "",
        Kind::new("1/s", Better::Higher, Combine::Mean),
    ),
    ("cpu-usage-per-instance", "cpu", "%", MEAN_COST),
    ("max-rss", "memory", "KiB", MEMORY),
];

#[derive(Default)]
pub(super) struct StressNg {
    has_table: bool,
    is_in_yaml: bool,
}

impl Tool for StressNg {
    const WANTED: &str = "the table that stress-ng prints with --metrics or --metrics-brief";
    const FIRST: &str = "rate cpu_rate ops real user sys cpu memory";
    const CASES: &[&str] = &["*"];
    const METRICS: Metrics = &[
        ("rate cpu_rate", Some("1/s")),
        ("real user sys", Some("s")),
        ("memory", Some("B")),
        ("ops cpu", Some("")),
    ];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        // --log-brief drops the prefix.
        let text = groups!(line, r"^stress-ng: .*?\[\d+\] +(.*)").map_or(line, |[text, ..]| text);
        if line.starts_with("stress-ng: fail:")
            || regex!(r"^(unsuccessful run completed|failed: [1-9]|metrics untrustworthy: [1-9])")
                .is_match(text)
        {
            sheet.fail("stress-ng reports a failure", text);
        } else if regex!(r"^stressor +bogo ops").is_match(text) {
            self.has_table = true;
            sheet.start();
        } else if let Some([name, cells, ..]) =
            groups!(text, r"^([a-z][a-z0-9_-]*)( +\d+(?: +[\d.]+){5,7})$")
        {
            sheet.case(name);
            for ((_, name, unit, kind), cell) in FIELDS.iter().zip(cells.split_whitespace()) {
                sheet.put(name, read(cell, unit), kind.clone());
            }
            sheet.end();
        } else if regex!(r"^metrics:( +#.*)?$").is_match(line) && !self.has_table {
            self.is_in_yaml = true;
            sheet.start();
        } else if self.is_in_yaml {
            let line = line.split(" #").next().unwrap_or(line).trim_end();
            let line = &line.replace(['"', '\''], "");
            if let Some(name) = line.strip_prefix("- stressor: ") {
                sheet.case(name.trim());
            } else if field(line, FIELDS, sheet) == Some("rate") {
                sheet.end();
            }
            self.is_in_yaml = !line.ends_with(':') && line != "...";
        }
    }
}
