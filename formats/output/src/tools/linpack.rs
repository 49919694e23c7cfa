//! HPL, alone or in HPC Challenge, and Intel's LINPACK. The result is the fastest solution, as is
//! the custom; a case is a problem's configuration.

use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Linpack {
    /// The fastest solution's operations per second, and its time in seconds.
    fastest: Option<(f64, Option<f64>)>,
}

impl Tool for Linpack {
    const LOOKS_FOR: &str =
        "a row of HPL's `T/V N NB P Q Time Gflops` table, or of Intel's LINPACK";
    /// The leading space puts the case without a name first.
    const ORDER: &str = " flops time";
    const CASES: &[&str] = &["", "*"];
    const METRICS: MetricTable = &[("flops", Some("1/s")), ("time", Some("s"))];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if line.starts_with("HPLinpack ") || line.contains("Timing linear equation") {
            sink.start_run();
        } else if regex!(r"\.\.\.+ FAILED|^[1-9]\d* tests completed and failed|^Success=0|^Residual checks FAILED|^\d+ .* FAIL$").is_match(line) {
            sink.fail("a residual check failed, so the run is not valid", line);
        } else if line.starts_with("HPL ERROR") {
            sink.fail_run("HPL reports an error", line);
        } else if let Some([variant, n, block, p, q, time, rate]) =
            captures!(line, r"^(W[RC][0-9A-Z]\S*) +(\d+) +(\d+) +(\d+) +(\d+) +(\S+) +([\d.]+(?:e[-+]\d+)?)(?: |$)")
        {
            self.put_solution(&format!("{variant}-{n}-{block}-{p}x{q}"), time, rate, sink);
        } else if let Some([n, time, rate]) = captures!(line, r"^(\d+) +\d+ +\d+ +([\d.]+) +([\d.]+) +\S+e[-+]\d+ +\S+e[-+]\d+(?: +pass)?$") {
            self.put_solution(n, time, rate, sink);
        } else if let (None, Some(rate)) = (self.fastest, line.strip_prefix("HPL_Tflops=")) {
            self.fastest = parse_number(rate, "T/s").filter(|rate| *rate > 0.0).map(|rate| (rate, None));
        }
    }

    fn finish(&mut self, sink: &mut MetricSink) {
        if let Some((rate, time)) = self.fastest {
            sink.open_case("");
            sink.put("flops", Some(rate), RATE);
            sink.put("time", time, MAX_TIME);
        }
    }
}

impl Linpack {
    fn put_solution(&mut self, case: &str, time: &str, rate: &str, sink: &mut MetricSink) {
        let (time, rate) = (parse_number(time, "s"), parse_number(rate, "G/s"));
        if rate > self.fastest.map(|(rate, _)| rate) {
            self.fastest = rate.map(|rate| (rate, time));
        }
        sink.open_repetition(case);
        sink.put("flops", rate, RATE);
        sink.put("time", time, MAX_TIME);
        sink.end_run();
    }
}
