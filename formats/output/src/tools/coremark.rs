//! EEMBC CoreMark.

use crate::tool_support::*;

const FIELDS: &[Field] = &[
    ("Iterations/Sec", "rate", "", RATE),
    ("Total time (secs)", "time", "s", MAX_TIME),
    ("Iterations", "iterations", "", WORK),
];

#[derive(Default)]
pub(super) struct Coremark;

impl Tool for Coremark {
    const WANTED: &str = "CoreMark's `Iterations/Sec`";
    const FIRST: &str = "rate time";
    const METRICS: Metrics = &[
        ("rate", Some("1/s")),
        ("time", Some("s")),
        ("iterations", Some("")),
    ];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if line.starts_with("CoreMark Size") {
            sheet.start();
        } else if regex!(r"^((\[\d+\])?ERROR! |Errors detected)").is_match(line) {
            sheet.fail("CoreMark says that the run is not valid", line);
        } else if line.starts_with("Cannot validate operation") {
            sheet.fail("CoreMark could not validate the run", line);
        } else if line.starts_with("Correct operation validated") {
            sheet.end_if_positive("rate", "CoreMark gave no rate");
        } else {
            field(line, FIELDS, sheet);
        }
    }
}
