//! Tests of a Scenario's life.

use benchfold_events::*;
use serde_json::{Value, json};

use crate::harness::{Harness, above, step};

fn spec(version: u32) -> Value {
    json!({"steps": [step("measure")], "parameters": {"version": version}, "historyLimit": 1})
}

fn started() -> Harness {
    let mut harness = Harness::new();
    assert_eq!(
        writes(harness.apply(Kind::Scenario, &spec(1))),
        ["create Run 1"]
    );
    harness
}

/// All but the Scenario's own statuses.
fn writes(actions: Vec<String>) -> Vec<String> {
    above(Kind::Scenario, actions)
        .into_iter()
        .filter(|action| !action.starts_with("Scenario is") && action != "look")
        .collect()
}

#[test]
fn an_edit_ends_the_unfinished_run_before_the_next_is_created() {
    let actions = started().apply(Kind::Scenario, &spec(2));
    let at = |action: &str| actions.iter().position(|done| done == action).unwrap();
    assert!(
        at("stop Run Superseded") < at("Run is Cancelled Superseded"),
        "{actions:?}"
    );
    assert!(
        at("Run is Cancelled Superseded") < at("create Run 2"),
        "{actions:?}"
    );
}

#[test]
fn it_says_that_its_run_is_being_deleted_for_as_long_as_that_takes() {
    let mut harness = started();
    let mut run = harness.last(Kind::Run);
    run.meta_mut().deleting = Some(harness.now());
    assert_eq!(harness.see(run), ["Scenario is Pending Stopping"]);
    let actions = above(Kind::Scenario, harness.remove(Kind::Run));
    assert_eq!(actions, ["Scenario is Cancelled Deleted"]);
}

#[test]
fn finished_runs_are_pruned_to_the_history_limit_whose_edit_starts_nothing() {
    let mut harness = started();
    harness.finish(0);
    assert_eq!(
        writes(harness.apply(Kind::Scenario, &spec(2))),
        ["create Run 2"]
    );
    assert_eq!(writes(harness.finish(0)), ["delete Run"]);
    let mut edited = spec(2);
    edited["historyLimit"] = 5.into();
    assert_eq!(
        above(Kind::Scenario, harness.apply(Kind::Scenario, &edited)),
        ["Scenario is Succeeded"]
    );
}

#[test]
fn a_lower_history_limit_takes_effect_at_once() {
    let mut harness = started();
    harness.finish(0);
    let mut edited = spec(2);
    edited["historyLimit"] = 5.into();
    harness.apply(Kind::Scenario, &edited);
    assert_eq!(writes(harness.finish(0)), [""; 0]);
    assert_eq!(
        writes(harness.apply(Kind::Scenario, &spec(2))),
        ["delete Run"]
    );
}

#[test]
fn an_invalid_edit_and_its_undoing_leave_the_run_alone() {
    let mut harness = started();
    assert_eq!(
        harness.apply(Kind::Scenario, &json!({"steps": []})),
        ["Scenario is Failed InvalidSpec", "announce InvalidSpec"]
    );
    assert_eq!(
        harness.apply(Kind::Scenario, &spec(1)),
        ["Scenario is Pending Starting"]
    );
}

#[test]
fn a_rerun_waits_for_the_run_under_way_and_happens_once() {
    let mut harness = started();
    assert_eq!(
        harness.annotate(Kind::Scenario, keys::RERUN, "a"),
        ["Scenario is Pending WaitingForRun"]
    );
    assert_eq!(writes(harness.finish(0)), ["create Run 2"]);
    harness.finish(0);
    assert_eq!(harness.annotate(Kind::Scenario, keys::RERUN, "a"), [""; 0]);
}

#[test]
fn a_deleted_run_is_not_created_again() {
    assert_eq!(
        started().remove(Kind::Run),
        ["Scenario is Cancelled Deleted", "announce RunCancelled"]
    );
}

const NOTHING: [&str; 0] = [];

fn hourly(version: u32, overlap: &str) -> Value {
    let mut spec = spec(version);
    spec["historyLimit"] = 9.into();
    spec["steps"][0]["startTimeout"] = "9h".into();
    spec["schedule"] = json!({"cron": "@hourly", "overlap": overlap});
    spec
}

#[test]
fn a_schedule_runs_only_at_its_slots_and_makes_up_for_many_with_one() {
    let mut harness = Harness::new();
    assert_eq!(
        harness.apply(Kind::Scenario, &hourly(1, "Skip")),
        ["Scenario is Pending Scheduled"]
    );
    assert_eq!(
        writes(harness.apply(Kind::Scenario, &hourly(2, "Skip"))),
        NOTHING
    );
    assert_eq!(writes(harness.wait(3500)), NOTHING);
    assert_eq!(writes(harness.wait(5 * 3600)), ["create Run 1"]);
    assert_eq!(writes(harness.finish(0)), NOTHING);

    let mut late = hourly(2, "Skip");
    late["schedule"]["startWithin"] = "10m".into();
    harness.apply(Kind::Scenario, &late);
    assert_eq!(
        harness.wait(1800),
        ["Scenario is Succeeded", "announce RunSkipped"]
    );
}

#[test]
fn a_slot_that_meets_a_run_skips_queues_or_replaces() {
    for (overlap, at_the_slots, afterwards) in [
        ("Skip", &[][..], &[][..]),
        ("Queue", &[], &["create Run 2"]),
        (
            "Replace",
            &[
                "stop Run Replaced",
                "create Run 2",
                "stop Run Replaced",
                "create Run 3",
            ],
            &[],
        ),
    ] {
        let mut harness = Harness::new();
        harness.apply(Kind::Scenario, &hourly(1, overlap));
        harness.wait(3600);
        assert_eq!(
            writes([harness.wait(3600), harness.wait(3600)].concat()),
            at_the_slots
        );
        assert_eq!(writes(harness.finish(0)), afterwards, "{overlap}");
    }
}

#[test]
fn editing_the_controls_starts_and_cancels_nothing_and_suspended_slots_are_not_made_up() {
    let (mut harness, mut spec) = (Harness::new(), hourly(1, "Replace"));
    harness.apply(Kind::Scenario, &spec);
    harness.wait(3600);
    for (field, value) in [
        ("suspend", json!(true)),
        ("suspend", json!(false)),
        ("schedule", Value::Null),
    ] {
        spec[field] = value;
        assert_eq!(writes(harness.apply(Kind::Scenario, &spec)), NOTHING);
        assert_eq!(
            writes(harness.wait(if spec["suspend"] == true { 7200 } else { 60 })),
            NOTHING
        );
    }
}

#[test]
fn what_is_asked_of_a_suspended_scenario_waits_visibly() {
    let (mut harness, mut spec) = (Harness::new(), spec(1));
    spec["suspend"] = true.into();
    assert_eq!(
        harness.apply(Kind::Scenario, &spec),
        ["Scenario is Pending Suspended"]
    );
    spec["suspend"] = false.into();
    assert_eq!(
        writes(harness.apply(Kind::Scenario, &spec)),
        ["create Run 1"]
    );
}

#[test]
fn builds_that_come_during_a_run_give_one_run_against_the_last_that_was_measured() {
    let (mut harness, mut spec) = (Harness::new(), spec(1));
    let trigger = json!({"kind": "ConfigMap", "name": "builds"});
    spec["triggers"] = json!([trigger]);
    let trigger: Trigger = serde_json::from_value(trigger).unwrap();
    let offer = |harness: &mut Harness, image: &str| {
        writes(harness.show(
            Kind::Scenario,
            trigger.probe_result(&[json!({"data": {"image": image}})]),
        ))
    };
    assert_eq!(
        harness.apply(Kind::Scenario, &spec)[0],
        "Scenario is Failed InvalidSpec"
    );
    let policy = Policy {
        triggers: [TriggerKind::ConfigMap].into(),
        ..Policy::default()
    };
    assert_eq!(
        harness.allow(policy),
        ["look", "Scenario is Pending MissingReference"]
    );
    assert_eq!(offer(&mut harness, "{{ a }}/é"), ["create Run 1"]);
    assert_eq!(
        [offer(&mut harness, "b"), offer(&mut harness, "c")].concat(),
        NOTHING
    );
    assert_eq!(writes(harness.finish(0)), ["create Run 3"]);
    let builds = |harness: &Harness| match harness.last(Kind::Run) {
        Object::Run(run) => Vec::from_iter(
            run.spec
                .get()
                .unwrap()
                .scenario
                .builds
                .iter()
                .map(|it| it.name.clone()),
        ),
        _ => unreachable!(),
    };
    assert_eq!(builds(&harness), ["{{ a }}/é", "c"]);

    // One that fails is no base, and a Run with its own parameters stands for no new build.
    let overrides = json!({"rerun": "r", "parameters": {"version": 9}}).to_string();
    harness.annotate(Kind::Scenario, keys::SET, &overrides);
    harness.annotate(Kind::Scenario, keys::RERUN, "r");
    offer(&mut harness, "d");
    for (head, version) in [("c", 9), ("d", 1)] {
        harness.finish(0);
        harness.finish(1);
        assert_eq!(builds(&harness), ["{{ a }}/é", head]);
        let run = harness.last(Kind::Run).to_manifest();
        assert_eq!(run["spec"]["scenario"]["parameters"]["version"], version);
    }
}

#[test]
fn an_edit_of_a_suspended_scenario_lets_its_run_go_on() {
    let (mut harness, mut spec) = (started(), spec(2));
    spec["suspend"] = true.into();
    assert_eq!(writes(harness.apply(Kind::Scenario, &spec)), NOTHING);
    assert_eq!(writes(harness.finish(0)), NOTHING);
}

#[test]
fn a_lock_whose_run_is_gone_and_has_orphaned_it_is_freed() {
    let (mut harness, mut spec) = (Harness::new(), spec(1));
    spec["locks"] = json!(["nodes"]);
    let meta = Meta {
        name: "benchfold-lock-nodes".into(),
        labels: Labels::from_iter([(keys::HOLDER, Uid::MAX.to_string())]),
        ..Meta::default()
    };
    harness.see(Object::Lock(Box::new(Lock { meta })));
    assert_eq!(
        writes(harness.apply(Kind::Scenario, &spec)),
        ["create Run 1", "delete Lease", "take benchfold-lock-nodes"]
    );
}

#[test]
fn a_run_from_a_late_write_is_stopped_although_the_scenario_is_invalid() {
    let mut harness = started();
    let mut stray = harness.last(Kind::Run);
    harness.finish(0);
    harness.apply(Kind::Scenario, &json!({"steps": []}));
    harness.remove(Kind::Run);
    stray.meta_mut().uid = Uid::parse(&"f".repeat(32)).unwrap();
    let actions = harness.see(stray);
    assert!(
        actions.contains(&"stop Run Superseded".to_owned()),
        "{actions:?}"
    );
}
