//! Measures the replay of a gigabyte of `kubectl get jobs,pods -w --output-watch-events -o json`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::process::{BINARY, Process};
use crate::table::print_row;

const BYTES: usize = 1_000_000_000;
/// Objects from a real cluster.
const SAMPLES: [(&str, &str, &str); 2] = [
    (
        "batch/v1",
        "Job",
        include_str!("../../proto-events/src/normalise/jobs.jsonl"),
    ),
    (
        "v1",
        "Pod",
        include_str!("../../proto-events/src/normalise/pods.jsonl"),
    ),
];

pub(crate) fn measure() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("watch.json");
    write(&path);
    let (jq, _) = time(Command::new("jq").args(["-c", ".type"]).arg(&path));
    let (ours, peak) = time(Command::new(BINARY).arg("replay").arg(&path));
    print_row(
        "Replay of a 1 GB recording, times as fast as `jq -c .type`",
        jq / ours,
        format!("{ours:.1} and {jq:.1} s; at most {peak:.0} MiB"),
    );
}

/// Writes the recording. Each object is added, modified twice and deleted.
fn write(path: &Path) {
    let objects = SAMPLES.into_iter().flat_map(|(api_version, kind, lines)| {
        lines.lines().map(move |line| {
            let mut change = json!({"object": serde_json::from_str::<Value>(line).unwrap()});
            change["object"]["apiVersion"] = json!(api_version);
            change["object"]["kind"] = json!(kind);
            change
        })
    });
    let mut file = BufWriter::new(File::create(path).unwrap());
    let (mut written, mut version) = (0, 0);
    for (number, mut change) in Vec::from_iter(objects).into_iter().cycle().enumerate() {
        change["object"]["metadata"]["uid"] = json!(format!("{number:032x}"));
        change["object"]["metadata"]["name"] = json!(format!("load-{number}"));
        for kind in ["ADDED", "MODIFIED", "MODIFIED", "DELETED"] {
            version += 1;
            change["type"] = json!(kind);
            change["object"]["metadata"]["resourceVersion"] = json!(version.to_string());
            let line = change.to_string();
            writeln!(file, "{line}").unwrap();
            written += line.len() + 1;
        }
        if written >= BYTES {
            return file.flush().unwrap();
        }
    }
}

/// Runs `command`, and returns its seconds and its peak memory in MiB.
fn time(command: &mut Command) -> (f64, f64) {
    let (began, mut peak) = (Instant::now(), 0.0);
    let mut process = Process::start(command.stdout(Stdio::null()));
    while let Some(now) = process.peak_mib() {
        peak = now;
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(process.0.wait().unwrap().success(), "{command:?} failed");
    (began.elapsed().as_secs_f64(), peak)
}
