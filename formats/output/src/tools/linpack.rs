//! HPL, alone or in HPC Challenge, and Intel's LINPACK. The result is the fastest solution, as is
//! the custom; a case is a problem's configuration.

use crate::quantity::read;
use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Linpack {
    /// Its operations per second, and its seconds.
    fastest: Option<(f64, Option<f64>)>,
}

impl Tool for Linpack {
    const WANTED: &str = "a row of HPL's `T/V N NB P Q Time Gflops` table, or of Intel's LINPACK";
    /// The leading space puts the case without a name first.
    const FIRST: &str = " flops time";
    const CASES: &[&str] = &["", "*"];
    const METRICS: Metrics = &[("flops", Some("1/s")), ("time", Some("s"))];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if line.starts_with("HPLinpack ") || line.contains("Timing linear equation") {
            sheet.start();
        } else if regex!(r"\.\.\.+ FAILED|^[1-9]\d* tests completed and failed|^Success=0|^Residual checks FAILED|^\d+ .* FAIL$").is_match(line) {
            sheet.fail("a residual check failed, so the run is not valid", line);
        } else if line.starts_with("HPL ERROR") {
            sheet.stall("HPL reports an error", line);
        } else if let Some([variant, n, block, p, q, time, rate, ..]) =
            groups!(line, r"^(W[RC][0-9A-Z]\S*) +(\d+) +(\d+) +(\d+) +(\d+) +(\S+) +([\d.]+(?:e[-+]\d+)?)(?: |$)")
        {
            self.solved(&format!("{variant}-{n}-{block}-{p}x{q}"), time, rate, sheet);
        } else if let Some([n, time, rate, ..]) = groups!(line, r"^(\d+) +\d+ +\d+ +([\d.]+) +([\d.]+) +\S+e[-+]\d+ +\S+e[-+]\d+(?: +pass)?$") {
            self.solved(n, time, rate, sheet);
        } else if let (None, Some(rate)) = (self.fastest, line.strip_prefix("HPL_Tflops=")) {
            self.fastest = read(rate, "T/s").filter(|rate| *rate > 0.0).map(|rate| (rate, None));
        }
    }

    fn finish(&mut self, sheet: &mut Sheet) {
        if let Some((rate, time)) = self.fastest {
            sheet.case("");
            sheet.put("flops", Some(rate), RATE);
            sheet.put("time", time, MAX_TIME);
        }
    }
}

impl Linpack {
    fn solved(&mut self, case: &str, time: &str, rate: &str, sheet: &mut Sheet) {
        let (time, rate) = (read(time, "s"), read(rate, "G/s"));
        if rate > self.fastest.map(|(rate, _)| rate) {
            self.fastest = rate.map(|rate| (rate, time));
        }
        sheet.repetition(case);
        sheet.put("flops", rate, RATE);
        sheet.put("time", time, MAX_TIME);
        sheet.end();
    }
}
