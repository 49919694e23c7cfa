//! EEMBC CoreMark.

use crate::tool_support::*;

const FIELDS: &[Field] = &[
    ("Iterations/Sec", "rate", "", RATE),
    ("Total time (secs)", "time", "s", MAX_TIME),
    ("Iterations", "iterations", "", WORK_COUNT),
];

#[derive(Default)]
pub(super) struct Coremark;

impl Tool for Coremark {
    const LOOKS_FOR: &str = "CoreMark's `Iterations/Sec`";
    const ORDER: &str = "rate time";
    const METRICS: MetricTable = &[
        ("rate", Some("1/s")),
        ("time", Some("s")),
        ("iterations", Some("")),
    ];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if line.starts_with("CoreMark Size") {
            sink.start_run();
        } else if regex!(r"^((\[\d+\])?ERROR! |Errors detected)").is_match(line) {
            sink.fail("CoreMark says that the run is not valid", line);
        } else if line.starts_with("Cannot validate operation") {
            sink.fail("CoreMark could not validate the run", line);
        } else if line.starts_with("Correct operation validated") {
            sink.end_run_if_positive("rate", "CoreMark gave no rate");
        } else {
            put_field(line, FIELDS, sink);
        }
    }
}
