//! Measures memory, replay and time travel with long logs, which the real runner and machine write on
//! the model cluster.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use benchfold_core::{Checkpoint, Log, Position, Retention, records};
use benchfold_log::SledLog;
use benchfold_machine::Controller;
use itertools::Itertools;

use crate::counts::record_bytes;
use crate::model::ModelBackend;
use crate::process::{BINARY, median_seconds, memory_mib, output};
use crate::release::binaries;
use crate::table::{print_pair, print_row};
use crate::time_travel;

/// As many records of format 1 as fill one of its segments.
const FORMAT_1_SEGMENT_RECORDS: usize = 9_500;
pub(crate) const MILLION: u64 = 1_000_000;
const KEEP_ALL: Retention = Retention {
    max_bytes: 64 << 30,
    max_age: Duration::from_secs(3650 * 86_400),
};

pub(crate) fn measure() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("history");
    let log = SledLog::open(&folder, "model").unwrap();
    let mut backend = ModelBackend::new(50, 5);
    let mut runner = backend.start(log, KEEP_ALL);
    let copy = |name: &str| {
        let copy = root.path().join(name);
        output(Command::new("cp").arg("-r").arg(&folder).arg(&copy));
        copy
    };
    // Grows the log to `end` records. Returns the peak memory meanwhile, and a copy of the log.
    let mut grow = |end: u64| {
        let mut highest = 0.0;
        while runner.log().end().0 < end {
            backend.round(&mut runner);
            highest = memory_mib(std::process::id(), "VmRSS:")
                .unwrap()
                .max(highest);
        }
        (highest, copy(&end.to_string()))
    };
    let ((early, short), (late, long)) = (grow(MILLION), grow(10 * MILLION));
    print_row(
        "Memory over ten million records of churn, times that over the first million",
        late / early,
        format!("{early:.0} and {late:.0} MiB, on the model cluster"),
    );
    let released = root.path().join("format-1");
    copy_in_format_1(&short, &released);
    replay(&short, &released);
    time_travel::measure(&short, &released, &long);
}

/// The same records, as the release stores them.
pub(crate) fn copy_in_format_1(from: &Path, to: &Path) {
    let from = SledLog::read(from).unwrap();
    let mut to = SledLog::open(to, from.world()).unwrap();
    let all = records::<Controller>(&from, Position(0)).map(Result::unwrap);
    for segment in &all.chunks(FORMAT_1_SEGMENT_RECORDS) {
        let (times, encoded): (Vec<_>, Vec<_>) =
            segment.map(|it| (it.at, it.encode().unwrap())).unzip();
        to.append(&encoded).unwrap();
        let at = times[times.len() - 1];
        to.checkpoint(&Checkpoint {
            at,
            ..Checkpoint::default()
        })
        .unwrap();
    }
}

fn replay(ours: &Path, released: &Path) {
    let logs = [ours, released].map(|it| SledLog::read(it).unwrap());
    let count = logs[0].end().0 as f64;
    print_pair(
        "Bytes a record, before compression",
        logs.map(|it| record_bytes(&it) / count),
        "",
    );
    let time = |binary, log, flags: &[&str]| {
        median_seconds(
            if log == ours { 3 } else { 1 },
            Command::new(binary).arg("replay").arg(log).args(flags),
        )
    };
    let seconds = [time(BINARY, ours, &[]), time(binaries()[1], released, &[])];
    print_pair(
        "`replay` of a million records, s",
        seconds,
        "it starts at the last checkpoint",
    );
    for flag in ["--all", "--verify"] {
        let rates = [(BINARY, ours), (binaries()[1], released)]
            .map(|(binary, log)| count / time(binary, log, &[flag]) / 1e3);
        let note = format!(
            "{:.1} times; {:.0} with the log of 0.1.0",
            rates[0] / rates[1],
            count / time(BINARY, released, &[flag]) / 1e3
        );
        print_pair(
            &format!("`replay {flag}` of a million records, thousands a second"),
            rates,
            note,
        );
    }
}
