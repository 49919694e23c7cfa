//! Trimmed logs, written by the real runner and machine on the model cluster.

use std::time::Duration;

use benchfold_core::{Checkpoint, Log, LogError, Replay, Retention, Runner, records};
use benchfold_log::{MemoryLog, SledLog};
use benchfold_machine::Controller;
use serde_json::Value;

use crate::Sandbox;
use crate::model::ModelBackend;

const JOBS_IN_A_RUN: usize = 5;

fn open(sandbox: &Sandbox) -> SledLog {
    SledLog::open(sandbox.path("log"), "model").unwrap()
}

fn hours(count: u64) -> Retention {
    Retention {
        max_age: Duration::from_secs(count * 3600),
        ..Retention::default()
    }
}

/// Six Runs, an hour apart, in a log that keeps two hours.
fn trimmed() -> (Sandbox, ModelBackend) {
    let (sandbox, mut world) = (Sandbox::new(), ModelBackend::new(1, JOBS_IN_A_RUN));
    let mut runner = world.start(open(&sandbox), hours(2));
    for _ in 0..6 {
        world.now += Duration::from_secs(3600);
        world.round(&mut runner);
    }
    (sandbox, world)
}

fn runs(answer: &Value) -> Vec<&Value> {
    let items = answer["items"].as_array().unwrap().iter();
    items.filter(|item| item["kind"] == "Run").collect()
}

#[test]
fn a_trimmed_log_verifies_says_where_it_starts_and_keeps_every_result() {
    let (sandbox, _) = trimmed();
    let replay = |source| {
        let arguments = ["replay", source, "--all", "--verify", "-o", "json"];
        sandbox
            .run(&arguments)
            .exits(0)
            .says("history starts at record")
            .json()
    };
    let answer = replay("log");
    assert!(answer["verification"]["decisions"].as_u64() > Some(20));
    assert_eq!(runs(&answer).len(), 6);
    for run in runs(&answer) {
        assert_eq!(run["status"]["results"][0]["count"], JOBS_IN_A_RUN, "{run}");
    }
    sandbox
        .run(&["replay", "log", "--until", "5"])
        .exits(2)
        .says("was trimmed");
}

#[test]
fn a_trimmed_log_is_explained_exported_and_imported() {
    let (sandbox, _) = trimmed();
    let replay = |source| {
        let ran = sandbox.run(&["replay", source, "--all", "--verify", "-o", "json"]);
        ran.exits(0).json()
    };
    let answer = replay("log");
    let name = |index: usize| runs(&answer)[index]["metadata"]["name"].as_str().unwrap();
    let oldest = sandbox.run(&["explain", &format!("run/{}", name(0)), "log"]);
    oldest.exits(0).prints("Succeeded").says("history starts");
    for (flags, folder, count) in [(&[][..], "whole", 6), (&["--run", name(5)], "cut", 1)] {
        let export = sandbox.run(&[&["log", "export", "log"], flags].concat());
        sandbox.write("events.jsonl", export.exits(0).stdout);
        sandbox
            .run(&["log", "import", "events.jsonl", "--log", folder])
            .exits(0);
        for source in ["events.jsonl", folder] {
            assert_eq!(runs(&replay(source)).len(), count, "{source}");
        }
    }
    sandbox
        .run(&["log", "export", "--follow", "log"])
        .exits(2)
        .says("URL");
}

/// Keeps every record, and the recap of every checkpoint.
#[derive(Default)]
struct Hoard(MemoryLog, Vec<Vec<Vec<u8>>>);

impl Log for Hoard {
    crate::log::forward_required_methods!();

    fn checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<(), LogError> {
        self.1.push(checkpoint.recap.to_vec()?);
        Ok(())
    }
}

#[test]
fn a_log_verifies_from_wherever_it_is_trimmed() {
    let mut world = ModelBackend::new(1, JOBS_IN_A_RUN);
    let mut runner = world.start(Hoard::default(), hours(0));
    (0..3).for_each(|_| world.round(&mut runner));
    let Hoard(log, recaps) = runner.log();
    assert!(recaps.len() > 50);
    for recap in recaps {
        let mut replay = Replay::<Controller>::default();
        for record in recap {
            replay
                .verify(&serde_json::from_slice(record).unwrap())
                .unwrap();
        }
        for record in records(log, replay.driver().end()) {
            replay.verify(&record.unwrap()).unwrap();
        }
        assert_eq!(replay.coverage().unverifiable, 0);
        assert!(replay.driver().machine() == runner.driver().machine());
    }
}

#[test]
fn a_changed_decision_is_never_called_verified() {
    let (sandbox, _) = trimmed();
    let export = sandbox.run(&["log", "export", "log", "--keep-secrets"]);
    let lines = export.exits(0).stdout;
    let mut lines = Vec::from_iter(lines.lines().map(|it| it.parse::<Value>().unwrap()));
    let last = lines
        .iter_mut()
        .filter_map(|it| it.pointer_mut("/entry/planned/0"));
    let last = last
        .filter(|it| it["action"]["writeStatus"].is_array())
        .last()
        .unwrap();
    last["action"]["writeStatus"][0]["version"] = 1.into();
    let key = last["key"].clone();
    let verify = |lines: &[Value]| {
        let text = String::from_iter(lines.iter().map(|it| format!("{it}\n")));
        sandbox.run_with_input(&["replay", "-", "--verify"], text)
    };
    verify(&lines).exits(1).prints("Diverged");
    // Logic 1 did not restate all that it knew of an object.
    for trimmed in lines
        .iter_mut()
        .filter_map(|it| it.pointer_mut("/entry/trimmed"))
    {
        trimmed["partial"] = [key.clone()].into();
    }
    verify(&lines)
        .exits(4)
        .prints("Not verified")
        .prints("(not 1 more");
}

#[test]
fn a_record_of_a_newer_format_is_called_newer() {
    let header = r#"{"benchfold":"events","format":1,"world":"local"}"#;
    let record = |position, entry: &str| {
        format!(r#"{{"position":{position},"at":"2026-01-01T00:00:00Z","entry":{entry}}}"#)
    };
    let started = record(0, r#"{"started":{"format":1,"logic":99}}"#);
    for (records, cause) in [
        (vec![record(0, r#"{"started":{"format":7}}"#)], "format 7"),
        (
            vec![started, record(1, r#"{"event":{"listing":"Novelty"}}"#)],
            "newer format",
        ),
    ] {
        let sandbox = Sandbox::new();
        let bytes = Vec::from_iter(records.iter().map(|it| it.clone().into_bytes()));
        open(&sandbox).append(&bytes).unwrap();
        sandbox.write(
            "events.jsonl",
            format!("{header}\n{}\n", records.join("\n")),
        );
        for source in ["log", "events.jsonl"] {
            let ran = sandbox.run(&["replay", source]).says(cause).says("upgrade");
            assert!(ran.code != Some(0) && !ran.stderr.contains("damaged"));
        }
    }
}

#[test]
fn without_its_snapshot_a_log_gives_the_same_state_and_gets_a_new_one() {
    let (sandbox, mut world) = trimmed();
    let runner = world.start(open(&sandbox), hours(99));
    let objects = |runner: &Runner<Controller, _>| {
        runner
            .driver()
            .machine()
            .objects()
            .cloned()
            .collect::<Vec<_>>()
    };
    let (expected, checkpoint) = (objects(&runner), runner.log().last_checkpoint());
    drop(runner);
    let snapshot = format!("log/log.current/snapshot-{checkpoint}");
    assert!(sandbox.path(&snapshot).exists());
    sandbox.write(&snapshot, "damaged");
    let mut runner = world.start(open(&sandbox), hours(99));
    assert_eq!(objects(&runner), expected);
    world.round(&mut runner);
    assert!(runner.log().snapshot().is_some());
    drop(runner);
    let answer = sandbox.run(&["replay", "log", "--all", "--verify", "-o", "json"]);
    assert_eq!(runs(&answer.exits(0).json()).len(), 7);
}
