//! This version goes on with a log that a release left in the middle of a Run. The cluster tests
//! start a whole controller on each log.

use std::collections::VecDeque;

use benchfold_core::{Backend, Batch, Entry, Input, Log, Retention, Runner, Task, Time};
use benchfold_events::Action;
use benchfold_log::SledLog;
use benchfold_machine::Controller;
use serde_json::json;

use super::{pinned, replay, whole};
use crate::Sandbox;
use crate::fixture::{Fixture, assert_keeps};

/// The cluster, as the release's next controller found it.
#[derive(Default)]
struct Recorded {
    batches: VecDeque<Batch<Controller>>,
    dispatched: Vec<Action>,
}

impl Backend<Controller> for Recorded {
    fn wait(&mut self, _: Option<Time>) -> Option<Batch<Controller>> {
        self.batches.pop_front()
    }

    fn dispatch(&mut self, task: Task<Controller>) {
        self.dispatched.push(task.action);
    }
}

/// Takes the place of the controller that finished the Run, and must do what that one did. `log` is
/// the fixture's `interrupted`, and `place` is where it is.
pub(super) fn finish(fixture: &Fixture, log: impl Log, place: &str) {
    let name = format!("{}/log", fixture.name);
    let decides_alike = pinned(&name).starts_with("Verified");
    let (mut cluster, mut inputs, mut actions) = (Recorded::default(), Vec::new(), Vec::new());
    let mut rest = whole(fixture);
    rest.retain(|it| it.position >= log.end());
    for record in rest {
        match record.entry {
            Entry::Event(event) => inputs.push(Input::Event(event)),
            // Those would answer other actions than the ones that this version plans.
            Entry::Reply { .. } if !decides_alike => break,
            Entry::Reply { to, outcome } => inputs.push(Input::Reply(to, outcome)),
            Entry::Planned(decisions) => {
                let (now, inputs) = (record.at, std::mem::take(&mut inputs));
                cluster.batches.push_back(Batch { now, inputs });
                actions.extend(decisions.into_iter().map(|it| it.action));
            }
            _ => {}
        }
    }
    let start = cluster.batches.pop_front().unwrap().now;
    let runner = Runner::open(log, start).unwrap();
    let mut runner = runner.retaining(Retention::default());
    while runner.turn(&mut cluster).unwrap().is_some() {}
    drop(runner);

    let name = format!("{}, resumed", fixture.name);
    let answer = replay(&name, place);
    assert!(!cluster.dispatched.is_empty(), "{name}: nothing is done");
    if decides_alike {
        let (dispatched, actions) = (json!(cluster.dispatched), json!(actions));
        assert_keeps(&dispatched, &actions, &format!("{name}: actions"));
        let items = &fixture.answer("log")["items"];
        assert_keeps(&answer["items"], items, &format!("{name}: items"));
    }
}

#[test]
fn a_run_that_a_crash_interrupted_is_finished_as_its_release_finished_it() {
    let mut resumed = 0;
    for fixture in Fixture::all() {
        for (_, path) in fixture.existing(&["interrupted"], "") {
            let log = SledLog::open(&path, &fixture.world()).unwrap();
            finish(&fixture, log, &path);
            resumed += 1;
        }
    }
    assert_ne!(resumed, 0);
}

#[test]
fn a_local_run_goes_on_with_the_log_of_one_that_was_killed() {
    let mut fixtures = Fixture::all();
    fixtures.retain(|it| it.world() == "local");
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        let (sandbox, log) = (Sandbox::new(), fixture.path("log").display().to_string());
        let container = json!({"name": "main", "image": "busybox", "command": ["true"]});
        let job = json!({
            "apiVersion": "benchfold.dev/v1alpha1", "kind": "BenchmarkJob", "metadata": {"name": "next"},
            "spec": {"template": {"spec": {"containers": [container]}}},
        });
        // Else the age of the fixture would have its history trimmed.
        let run = ["run", "-", "--log", &log, "--log-max-age", "3650d"];
        sandbox.run_with_input(&run, job.to_string()).exits(0);

        let items = replay(&fixture.name, &log)["items"].take();
        let mut items = items.as_array().unwrap().iter();
        assert!(items.any(|it| it["metadata"]["name"] == "next"));
        let mut released = fixture.answer("log");
        let end = released["position"].to_string();
        let then = sandbox.run(&["replay", &log, "--all", "--until", &end, "-o", "json"]);
        let items = released["items"].take();
        assert_keeps(&then.exits(0).json()["items"], &items, &fixture.name);
    }
}
