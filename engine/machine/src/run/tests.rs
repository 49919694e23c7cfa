//! Tests of a Run's life.

use benchfold_events::*;
use serde_json::{Value, json};

use crate::harness::{Harness, above, exit, main_container, step};

fn started(scenario: Value) -> (Harness, Vec<String>) {
    let mut harness = Harness::new();
    let actions = creates(harness.apply(Kind::Run, &json!({"scenario": scenario})));
    (harness, actions)
}

/// All but the statuses on the way.
fn creates(actions: Vec<String>) -> Vec<String> {
    let mut actions = above(Kind::Run, actions);
    actions.retain(|action| !action.contains("is Pending") && !action.contains("is Running"));
    actions
}

fn status(harness: &Harness) -> RunStatus {
    let Object::Run(run) = harness.last(Kind::Run) else {
        unreachable!()
    };
    run.status.unwrap()
}

#[test]
fn a_run_goes_through_its_steps_in_order() {
    let target = json!({"failure": {"greaterThan": {"fixedValue": 9}}});
    let (mut harness, first) = started(json!({
        "locks": ["rig"],
        "setup": [step("up")], "steps": [step("load")], "teardown": [step("down")],
        "analysis": {"objectives": [{"name": "duration", "target": target}]},
        "notify": {"secretName": "hook", "when": "Finished"},
    }));
    assert_eq!(
        first,
        [
            r#"set finalizers ["benchfold.dev/teardown"]"#,
            "take benchfold-lock-rig",
            "create up"
        ]
    );
    assert_eq!(creates(harness.finish(0)), ["create load"]);
    assert_eq!(creates(harness.finish(0)), ["create down"]);
    assert_eq!(
        creates(harness.finish(0)),
        [
            "delete Lease",
            "create Analysis",
            "Analysis is Succeeded",
            "Run is Succeeded",
            "set finalizers []",
            "post",
            "Run is Succeeded"
        ]
    );
}

#[test]
fn each_step_starts_when_the_one_before_has_succeeded() {
    let (mut harness, first) = started(json!({"steps": [step("a"), step("b")]}));
    assert_eq!(first, ["create a"]);
    assert_eq!(creates(harness.finish(0)), ["create b"]);
    assert_eq!(creates(harness.finish(0)), ["Run is Succeeded"]);
}

#[test]
fn a_step_that_left_no_trace_is_not_repeated_while_a_later_one_runs() {
    for scenario in [
        json!({"steps": [step("a"), step("b")]}),
        json!({"setup": [step("a")], "steps": [step("b")]}),
    ] {
        let (mut harness, _) = started(scenario);
        let run = harness.last(Kind::Run);
        harness.finish(0);
        let mut without_log = Harness::new();
        without_log.see(harness.last(Kind::BenchmarkJob));
        let actions = creates(without_log.see(run));
        assert!(!actions.contains(&"create a".to_owned()), "{actions:?}");
        assert_eq!(status(&without_log).progress.failure, Some(Reason::Lost));
    }
}

#[test]
fn a_failed_step_skips_the_rest_of_its_trial_and_the_other_trials_go_on() {
    let (mut harness, _) = started(json!({"steps": [step("a"), step("b")], "repetitions": 2}));
    assert_eq!(creates(harness.finish(1)), ["create a"]);
    assert_eq!(creates(harness.finish(0)), ["create b"]);
    assert_eq!(creates(harness.finish(0)), ["Run is Failed Error"]);
    let status = status(&harness);
    assert_eq!(
        status.common.message,
        "step a of trial 1: container main exited with code 1"
    );
    assert_eq!(
        status
            .summary
            .results
            .iter()
            .map(|result| result.count)
            .collect::<Vec<_>>(),
        [1, 1]
    );
}

#[test]
fn stopping_on_failure_goes_straight_to_teardown() {
    let (mut harness, first) = started(
        json!({"steps": [step("a")], "repetitions": 9, "stopOnFailure": true, "teardown": [step("down")]}),
    );
    assert_eq!(
        first,
        [r#"set finalizers ["benchfold.dev/teardown"]"#, "create a"]
    );
    assert_eq!(creates(harness.finish(1)), ["create down"]);
    assert_eq!(
        creates(harness.finish(0)),
        ["Run is Failed Error", "set finalizers []"]
    );
}

#[test]
fn a_cancelled_run_stops_its_job_and_still_tears_down() {
    let (mut harness, _) =
        started(json!({"steps": [step("a"), step("b")], "teardown": [step("down")]}));
    assert_eq!(
        creates(harness.annotate(Kind::Run, keys::STOP, "Cancelled")),
        ["stop BenchmarkJob Cancelled", "create down"]
    );
    assert_eq!(creates(harness.finish(0))[0], "Run is Cancelled Cancelled");
}

#[test]
fn a_service_is_ready_before_the_next_step_and_stopped_after_it() {
    let mut server = step("server");
    server["service"] = true.into();
    let (mut harness, first) = started(json!({"steps": [server, step("load")]}));
    assert_eq!(first, ["create server"]);
    assert_eq!(
        creates(harness.container(ContainerState::Running(harness.now()))),
        ["create load"]
    );
    let Object::BenchmarkJob(load) = harness.last(Kind::BenchmarkJob) else {
        unreachable!()
    };
    assert_eq!(
        load.spec
            .get()
            .unwrap()
            .placement
            .as_ref()
            .unwrap()
            .services["server"]
            .host,
        "10.0.0.1"
    );
    assert_eq!(
        creates(harness.finish(0)),
        ["stop BenchmarkJob Released", "Run is Succeeded"]
    );
}

#[test]
fn a_setup_service_that_dies_takes_the_last_sample_along() {
    let (mut server, mut load) = (step("server"), step("load"));
    server["service"] = true.into();
    load["results"] = json!({"parser": "json"});
    let (mut harness, _) = started(json!({"setup": [server], "steps": [load], "repetitions": 5}));
    harness.container(ContainerState::Running(harness.now()));
    let Object::Pod(mut server) = harness.last(Kind::Pod) else {
        unreachable!()
    };
    harness.measure("qps", 100.0);
    harness.measure("qps", 3.0);
    server.containers[0].state = crate::harness::exit(1, harness.now());
    harness.see(Object::Pod(server));
    let status = status(&harness);
    assert_eq!(status.common.phase, Phase::Failed);
    assert_eq!(status.summary.results[0].samples, [100.0]);
}

#[test]
fn the_next_trial_waits_for_the_pause() {
    let (mut harness, _) = started(json!({"steps": [step("a")], "repetitions": 2, "pause": "30s"}));
    assert_eq!(
        above(Kind::Run, harness.finish(0)),
        ["Run is Running Pausing"]
    );
    assert_eq!(creates(harness.wait(29)), [""; 0]);
    assert_eq!(creates(harness.wait(1)), ["create a"]);
}

#[test]
fn deleting_a_finished_benchmark_job_neither_reruns_it_nor_loses_its_sample() {
    let (mut harness, _) = started(json!({"steps": [step("a")], "repetitions": 2, "pause": "30s"}));
    harness.finish(0);
    assert_eq!(creates(harness.remove(Kind::BenchmarkJob)), [""; 0]);
    harness.wait(30);
    harness.finish(0);
    assert_eq!(status(&harness).summary.results[0].count, 2);
}

#[test]
fn the_best_is_worked_out_from_all_samples_and_says_when_it_is_a_tie() {
    let mut measured = step("a");
    measured["results"] = json!({"parser": "json"});
    let (mut harness, _) = started(json!({
        "steps": [measured], "repetitions": 2,
        "matrix": [{"name": "setting", "values": ["A", "B"], "optimize": true}],
        "best": {"step": "a", "metric": "qps", "better": "higher"},
    }));
    for value in [100.0, 80.0, 50.0, 80.0] {
        harness.measure("qps", value);
    }
    let best = &status(&harness).summary.best[0];
    assert_eq!(
        (
            &best.parameters.0["setting"],
            best.value,
            best.runner_up_value,
            best.tied
        ),
        (&json!("B"), 80.0, Some(75.0), true)
    );
}

/// [`Harness`] refuses to store a status of over 256 KiB.
#[test]
fn long_values_and_many_objectives_leave_every_status_within_its_limit() {
    let target = json!({"failure": {"greaterThan": {"fixedValue": -1}}});
    let objective = |index| json!({"name": format!("o{index}"), "metric": "*", "target": target});
    for letter in ["x", "<", "\u{1}", "\""] {
        let mut measured = step("load");
        measured["results"] = json!({"parser": "json"});
        let long = letter.repeat(40_000);
        let (mut harness, _) = started(json!({
            "steps": [measured],
            "builds": [{"name": long}],
            "matrix": [{"name": "text", "values": [long, format!("{long}2")]}],
            "analysis": {"objectives": Vec::from_iter((0..50).map(objective))},
        }));
        harness.measure(&letter.repeat(200), 1.0);
        harness.measure(&letter.repeat(200), 2.0);
        let judgement = status(&harness).judgement;
        assert_eq!(judgement.verdict, Some(Verdict::Fail));
        assert_eq!(judgement.objectives.len(), 50);
    }
}

#[test]
fn a_run_ends_although_its_analysis_cannot_store_a_verdict() {
    let target = json!({"failure": {"greaterThan": {"fixedValue": 9}}});
    let analysis = json!({"objectives": [{"name": "duration", "target": target}]});
    let (mut harness, _) = started(json!({"steps": [step("a")], "analysis": analysis}));
    harness.too_large = Some(Kind::Analysis);
    harness.finish(0);
    harness.wait(1);
    let status = status(&harness);
    assert_eq!(status.judgement.verdict, Some(Verdict::Inconclusive));
    assert!(status.common.message.ends_with("request is too large"));
}

#[test]
fn a_measured_failure_gives_its_sample_but_is_not_the_best() {
    let mut measured = step("load");
    measured["results"] = json!({"parser": "json"});
    let (mut harness, _) = started(json!({
        "steps": [measured],
        "matrix": [{"name": "rate", "values": [1, 2]}],
        "best": {"step": "load", "metric": "rps", "better": "higher"},
    }));
    harness.measure("rps", 10.0);
    harness.output.metrics[0].value = 20.0;
    harness.finish(99);
    let RunStatus {
        common, summary, ..
    } = status(&harness);
    let rates = summary.results.iter().filter(|it| it.metric == "rps");
    assert_eq!(Vec::from_iter(rates.map(|it| it.mean)), [10.0, 20.0]);
    assert_eq!((common.phase, summary.best[0].value), (Phase::Failed, 10.0));
}

#[test]
fn a_run_that_stops_early_lists_only_so_many_of_its_gaps() {
    let target = json!({"failure": {"lessThan": {"fixedValue": -1}}});
    let criteria = json!({"objectives": [{"name": "all", "metric": "*", "target": target}]});
    let matrix = json!([{"name": "n", "values": Vec::from_iter(0..1500)}]);
    let (mut harness, _) =
        started(json!({"steps": [step("a")], "matrix": matrix, "stopOnFailure": true}));
    harness.finish(0);
    harness.finish(1);
    let Object::Run(run) = harness.last(Kind::Run) else {
        unreachable!()
    };
    let (criteria, results) = (
        serde_json::from_value(criteria).unwrap(),
        status(&harness).summary.results,
    );
    let judgement =
        crate::rejudge_run(&criteria, &run, &results, None, crate::Reference::None).unwrap();
    assert_eq!(judgement.verdict, Some(Verdict::Inconclusive));
    assert_eq!(judgement.objectives[0].checks.len(), 1001);
}

fn step_with_image(image: &str) -> Value {
    let mut step = step("a");
    step["template"]["spec"]["containers"][0]["image"] = image.into();
    step
}

fn finish_with(harness: &mut Harness, image: &str, digest: &str, pullable: bool) {
    let mut pod = harness.pod(crate::harness::exit(0, harness.now()));
    pod.containers[0].digest = Some(ImageDigest {
        image: image.into(),
        digest: digest.into(),
        pullable,
    });
    harness.see(Object::Pod(Box::new(pod)));
}

fn next_image(harness: &Harness) -> Value {
    let Object::BenchmarkJob(job) = harness.last(Kind::BenchmarkJob) else {
        unreachable!()
    };
    let workload = crate::preview_standalone_job(&job.meta, job.spec.get().unwrap()).unwrap();
    workload.manifest()["spec"]["template"]["spec"]["containers"][0]["image"].take()
}

#[test]
fn later_jobs_pull_an_image_by_its_first_digest_even_after_the_log_is_lost() {
    let (mut harness, _) = started(json!({"steps": [step_with_image("app:1")], "repetitions": 2}));
    assert_eq!(next_image(&harness), "app:1");
    finish_with(&mut harness, "app:1", "sha256:a", true);
    assert_eq!(next_image(&harness), "app:1@sha256:a");

    let mut without_log = Harness::new();
    without_log.see(harness.last(Kind::Run));
    assert_eq!(next_image(&without_log), "app:1@sha256:a");
}

#[test]
fn a_loaded_image_that_changes_fails_its_job_and_joins_no_result() {
    let (mut harness, _) = started(json!({"steps": [step_with_image("app:1")], "repetitions": 3}));
    for digest in ["sha256:a", "sha256:b", "sha256:a"] {
        assert_eq!(next_image(&harness), "app:1");
        finish_with(&mut harness, "app:1", digest, false);
    }
    let status = status(&harness);
    assert_eq!(status.common.reason, Some(Reason::ImageChanged));
    assert_eq!(
        Vec::from_iter(status.summary.results[0].jobs.iter()),
        [0, 2]
    );
}

#[test]
fn a_change_is_noticed_among_more_images_than_the_status_lists() {
    let matrix = json!([{"name": "tag", "values": Vec::from_iter(0..102)}]);
    let steps = [step_with_image("app:{{ tag }}")];
    let (mut harness, _) = started(json!({"steps": steps, "matrix": matrix, "repetitions": 2}));
    for job in 0..204 {
        let digest = if job == 203 { "sha256:b" } else { "sha256:a" };
        finish_with(&mut harness, &format!("app:{}", job % 102), digest, false);
    }
    let progress = status(&harness).progress;
    assert_eq!(progress.digests.len(), 100);
    assert_eq!(Vec::from_iter(progress.failed.iter()), [203]);
}

#[test]
fn a_bisection_gives_its_lock_up_after_a_pair_once_its_pods_have_stopped() {
    let mut load = step("load");
    load["results"] = json!({"parser": "json"});
    load["template"]["spec"]["containers"][0]["image"] = json!("{{ commit }}");
    let metrics = json!([{"metric": "qps", "better": "higher"}]);
    let bisect = json!({"candidates": ["a", "b"], "parameter": "commit", "metrics": metrics, "maxTrials": 20});
    let (mut harness, _) = started(json!({"locks": ["rig"], "steps": [load], "bisect": bisect}));
    assert_eq!(creates(harness.measure("qps", 9.0)), ["create load"]);
    let mut stray = harness.pod(ContainerState::Running(harness.now()));
    (stray.meta.name, stray.meta.owner, stray.job) = ("stray".into(), None, None);
    stray.meta.labels.set(keys::OWNER_UID, None);
    stray.meta.deleting = Some(harness.now());
    harness.see(Object::Pod(Box::new(stray.clone())));
    assert_eq!(creates(harness.measure("qps", 9.0)), [""; 0]);
    assert_eq!(status(&harness).progress.bisection.unwrap().pairs.len(), 2);
    stray.containers = vec![main_container(exit(0, harness.now()))];
    let next = creates(harness.see(Object::Pod(Box::new(stray))));
    assert_eq!(
        next,
        ["delete Lease", "take benchfold-lock-rig", "create load"]
    );
}
