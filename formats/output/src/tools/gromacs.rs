//! `gmx mdrun`: its standard error, or `md.log`.

use benchfold_events::{Better, Combine};

use crate::quantity::read;
use crate::tool_support::*;

/// The field's own unit: in base units, it would be seconds per second.
const SIMULATED: Kind = Kind::new("ns/day", Better::Higher, Combine::Rate);

#[derive(Default)]
pub(super) struct Gromacs {
    /// Which number of the `Performance:` row is in ns/day. Versions differ.
    column: Option<usize>,
}

impl Tool for Gromacs {
    const WANTED: &str = "the `Performance:` row of gmx mdrun, under its `(ns/day)` heading";
    const FIRST: &str = "performance time cpu";
    const METRICS: Metrics = &[("performance", Some("ns/day")), ("time cpu", Some("s"))];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if regex!(r"^(starting mdrun|Core t \(s\)|NODE \(s\))").is_match(line) {
            sheet.start();
        } else if regex!(r"^(Fatal error:|Received the .* signal)").is_match(line) {
            sheet.fail("mdrun failed or was stopped", line);
        } else if let Some([cpu, wall, ..]) = groups!(line, r"^Time: +([\d.]+) +([\d.]+) +[\d.]+$")
        {
            sheet.put("time", read(wall, "s"), MAX_TIME);
            sheet.put("cpu", read(cpu, "s"), CPU_TIME);
        } else if line.starts_with('(') && line.contains("(ns/day)") {
            self.column = line
                .split_whitespace()
                .position(|heading| heading == "(ns/day)");
        } else if let (Some(cells), Some(column)) = (line.strip_prefix("Performance:"), self.column)
        {
            let cell = cells.split_whitespace().nth(column).unwrap_or_default();
            sheet.put("performance", read(cell, ""), SIMULATED);
            sheet.end_if_positive("performance", "mdrun simulated no time");
        }
    }
}
