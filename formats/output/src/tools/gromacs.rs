//! `gmx mdrun`: its standard error, or `md.log`.

use crate::tool_support::*;

/// Kept in the customary ns/day: in base units, it would be seconds per second.
const SIMULATED: MetricKind = MetricKind::new("ns/day", Better::Higher, Combine::Rate);

#[derive(Default)]
pub(super) struct Gromacs {
    /// Which number of the `Performance:` row is in ns/day. Versions differ.
    column: Option<usize>,
}

impl Tool for Gromacs {
    const LOOKS_FOR: &str = "the `Performance:` row of gmx mdrun, under its `(ns/day)` heading";
    const ORDER: &str = "performance time cpu";
    const METRICS: MetricTable = &[("performance", Some("ns/day")), ("time cpu", Some("s"))];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"^(starting mdrun|Core t \(s\)|NODE \(s\))").is_match(line) {
            sink.start_run();
        } else if regex!(r"^(Fatal error:|Received the .* signal)").is_match(line) {
            sink.fail("mdrun failed or was stopped", line);
        } else if let Some([cpu, wall]) = captures!(line, r"^Time: +([\d.]+) +([\d.]+) +[\d.]+$") {
            sink.put("time", parse_number(wall, "s"), MAX_TIME);
            sink.put("cpu", parse_number(cpu, "s"), CPU_TIME);
        } else if line.starts_with('(') && line.contains("(ns/day)") {
            self.column = line.split_whitespace().position(|it| it == "(ns/day)");
        } else if let (Some(cells), Some(column)) = (line.strip_prefix("Performance:"), self.column)
        {
            let cell = cells.split_whitespace().nth(column).unwrap_or_default();
            sink.put("performance", parse_number(cell, ""), SIMULATED);
            sink.end_run_if_positive("performance", "mdrun simulated no time");
        }
    }
}
