//! The costs that can be counted: writes, records and bytes. Times are in `benches/performance`.

use benchfold_core::{Log, Position, Retention, records};
use benchfold_events::{Action, Kind};
use benchfold_log::SledLog;
use benchfold_machine::Controller;

use crate::Sandbox;
use crate::counts::{actions, record_bytes, status_bytes};
use crate::model::ModelBackend;

/// Checks a Run's writes, and gives its bytes of records, of statuses and on disk.
fn costs(jobs: usize) -> [f64; 3] {
    let (sandbox, mut world) = (Sandbox::new(), ModelBackend::new(1, jobs));
    let log = SledLog::open(sandbox.path("log"), "model").unwrap();
    let (began, mut runner) = (world.now, world.start(log, Retention::default()));
    world.round(&mut runner);
    let (log, seconds) = (runner.log(), (world.now - began).num_seconds() as usize);

    let (mut creates, mut deletes, mut statuses) = (0, 0, Vec::new());
    for action in actions(log) {
        match action {
            Action::CreateBenchmarkJob(_) | Action::CreateJob(_) => creates += 1,
            Action::Delete(..) => deletes += 1,
            Action::WriteStatus(target, _) => statuses.push(target.kind),
            Action::CreateRun(_) | Action::Announce(_) | Action::ReadOutput(_) => {}
            other => panic!("an untroubled Run has no need of {other:?}"),
        }
    }
    let of = |kind| statuses.iter().filter(|it| **it == kind).count();
    assert_eq!((creates, of(Kind::BenchmarkJob)), (2 * jobs, 3 * jobs));
    assert_eq!(deletes, jobs - 1, "the last trial's Job stays");
    assert!(of(Kind::Run).max(of(Kind::Scenario)) <= seconds + 5);
    assert!(log.end().0 <= 20 * jobs as u64, "{} records", log.end());
    let whole = records::<Controller>(log, Position(0))
        .take(5000)
        .map(|it| it.unwrap().encode().unwrap().len());
    let stored = log
        .scan(Position(0))
        .take(5000)
        .map(|it| it.unwrap().1.len());
    assert!(
        2 * stored.sum::<usize>() < whole.sum(),
        "format 2 halves a record"
    );
    [record_bytes(log), status_bytes(log), log.bytes() as f64]
}

#[test]
fn a_job_costs_a_fixed_number_of_writes_and_bytes_however_large_its_run() {
    let ([records, statuses, _], large) = (costs(1_000), costs(10_000));
    assert!(large[0] <= 12.0 * records, "{records} and {large:?}");
    assert!(large[1] <= 12.0 * statuses, "{statuses} and {large:?}");
    assert!(large[2] <= 10_000.0 * 4096.0, "{large:?}");
}

/// The most memory that a command has had when it begins to print, in bytes.
#[cfg(target_os = "linux")]
fn peak_memory(sandbox: &Sandbox, arguments: &[&str]) -> f64 {
    use std::io::Read;
    use std::process::Stdio;

    let mut command = sandbox.command(&[arguments, &["-o", "json"]].concat());
    let command = command.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut output = child.stdout.take().unwrap();
    // It has more to print than the pipe holds, so it is still there.
    output.read_exact(&mut [0]).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    std::io::copy(&mut output, &mut std::io::sink()).unwrap();
    assert!(child.wait().unwrap().success());
    let (_, rest) = status.split_once("VmHWM:").unwrap();
    1024.0
        * rest
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
}

/// 400 MiB for 5,000 jobs with 500 metrics each is 168 bytes for a value.
#[test]
#[cfg(target_os = "linux")]
fn a_value_takes_little_memory_in_a_run_and_in_its_replay() {
    let peaks = |jobs: u32| {
        let metrics = (0..500).map(|it| (format!("a/metric/with/a/long/name/{it}"), it));
        let step = crate::run::measuring("load", "cat result");
        let spec = serde_json::json!({"steps": [step], "repetitions": jobs, "parallelism": 4});
        let sandbox = Sandbox::new();
        sandbox.write("result", serde_json::Value::from_iter(metrics).to_string());
        sandbox.write("test.json", crate::run::manifest("Scenario", spec));
        [
            &["run", "test.json", "--log", "log"][..],
            &["replay", "log"],
        ]
        .map(|command| peak_memory(&sandbox, command))
    };
    for (small, large) in peaks(201).into_iter().zip(peaks(601)) {
        let each = (large - small) / (400.0 * 500.0);
        assert!(each < 168.0, "{each} bytes");
    }
}
