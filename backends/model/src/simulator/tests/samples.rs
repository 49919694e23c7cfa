//! Runs whose status has no room for their results, while someone deletes finished BenchmarkJobs.

use std::collections::BTreeMap;

use benchfold_events::{Kind, Object, Phase, Reason, RunStatus, Span};
use benchfold_log::MemoryLog;
use serde_json::{Value, json};

use super::scale::with_one_step;
use crate::Propagation;
use crate::simulator::environment::output::{MARKER, SPEED};
use crate::simulator::forecast::MAX_STEPS;
use crate::simulator::{Fault, PodTimings, SimEvent, World};

fn world_of(seed: u64, spec: Value) -> World {
    let timings = PodTimings {
        start_up: Span::millis(400),
        step: Span::millis(500),
        steps: BTreeMap::new(),
        spread_percent: 50,
    };
    with_one_step(
        seed,
        spec,
        json!({"parser": "json", "expect": [SPEED]}),
        timings,
    )
}

fn delete_finished(world: &mut World, _: usize) {
    let is_finished = |it: &&Object| it.common().is_some_and(|it| it.phase.is_final());
    let jobs = world
        .cluster
        .objects()
        .filter(|it| it.kind() == Kind::BenchmarkJob);
    for job in Vec::from_iter(jobs.filter(is_finished).map(|it| it.meta().uid)) {
        world.delete_as_user(job, Propagation::Background);
    }
}

fn wipe_log(world: &mut World, _: usize) {
    world.leader().and_then(|pid| world.kill_controller(pid));
    world.count_fault(Fault::WipedLog);
    world.mark_disturbed(Span::seconds(5));
    world.after(
        Span::seconds(5),
        SimEvent::StartController(MemoryLog::default()),
    );
}

fn at(world: &mut World, seconds: u64, callback: fn(&mut World, usize)) {
    world.after(Span::seconds(seconds), SimEvent::Call(callback, 0));
}

fn ending(mut world: World) -> RunStatus {
    world.run(MAX_STEPS).unwrap();
    world.check_quiescence().unwrap();
    let run = world.cluster.objects().find_map(|object| match object {
        Object::Run(run) => run.status.clone(),
        _ => None,
    });
    run.unwrap()
}

fn count(status: &RunStatus) -> u32 {
    let rows = status
        .summary
        .results
        .iter()
        .filter(|it| it.metric == MARKER);
    rows.map(|it| it.count).sum()
}

#[test]
fn samples_outlive_their_benchmark_jobs_and_then_the_log() {
    let mut world = world_of(1, json!({"repetitions": 201}));
    at(&mut world, 60, delete_finished);
    at(&mut world, 90, wipe_log);
    at(&mut world, 120, delete_finished);
    let status = ending(world);
    assert_eq!(status.common.message, "all 201 jobs succeeded");
    assert_eq!(count(&status), 201);
}

#[test]
fn samples_that_go_unseen_and_with_the_log_fail_the_run() {
    let target = json!({"failure": {"lessThan": {"fixedValue": 1}}});
    let analysis = json!({"objectives": [{"name": SPEED, "target": target}]});
    let mut world = world_of(1, json!({"repetitions": 201, "analysis": analysis}));
    at(&mut world, 120, wipe_log);
    at(&mut world, 121, delete_finished);
    let status = ending(world);
    let (common, lost) = (&status.common, status.progress.lost.count());
    assert_eq!(
        (common.phase, common.reason),
        (Phase::Failed, Some(Reason::Lost))
    );
    assert!(lost > 64 && lost + count(&status) == 201, "{lost}");
    let start = format!("the samples of {lost} jobs are lost");
    assert!(common.message.starts_with(&start), "{}", common.message);
    assert!(common.message.contains("verdict Inconclusive"));
}

#[test]
fn a_status_that_has_room_again_does_not_hide_a_loss() {
    let values = Vec::from_iter((0..12).map(|it| format!("{it}{}", "x".repeat(15_000))));
    let mut world = world_of(1, json!({"matrix": [{"name": "long", "values": values}]}));
    at(&mut world, 9, wipe_log);
    at(&mut world, 10, delete_finished);
    let status = ending(world);
    assert_eq!(status.common.reason, Some(Reason::Lost));
    assert_eq!(status.progress.lost.count() + count(&status), 12);
}

#[test]
fn a_run_that_chooses_by_its_samples_keeps_them_all_along() {
    let objective = json!({"name": MARKER, "better": "higher", "regression": {}});
    let analysis = json!({"objectives": [objective], "maxRepetitions": 104});
    let builds = json!([{"name": "base"}, {"name": "head"}]);
    let spec = json!({"builds": builds, "repetitions": 13, "analysis": analysis});
    let mut world = world_of(1, spec);
    at(&mut world, 20, wipe_log);
    at(&mut world, 21, delete_finished);
    let status = ending(world);
    assert_eq!(status.common.phase, Phase::Succeeded);
    assert_eq!(Some(count(&status) / 2), status.progress.repetitions);
}

/// The checks let a sample be lost only with both its BenchmarkJob and a log.
#[test]
fn no_fault_loses_a_sample_in_silence() {
    let faults = [
        Fault::Crash,
        Fault::WipedLog,
        Fault::StaleLog,
        Fault::TwoControllers,
        Fault::DelayedEvents,
        Fault::MissedEvents,
        Fault::LateWrite,
        Fault::MissedThreshold,
    ];
    let long = |letter: &str| letter.repeat(25_000);
    for seed in 1..=24 {
        // Either the jobs are many, or the results are long.
        let spec = match seed % 4 {
            0 => json!({"repetitions": 201, "parallelism": 3}),
            _ => {
                json!({"repetitions": 4, "matrix": [{"name": "v", "values": (["a", "b", "c", "d"].map(long))}]})
            }
        };
        let mut world = world_of(seed, spec);
        let (seconds, steps) = if seed % 4 == 0 { (80, 8000) } else { (20, 800) };
        for fault in faults {
            if world.random.percent(40) {
                world.enable_fault(fault, 1, steps);
            }
        }
        for _ in 0..4 {
            let time = world.random.between(1, seconds);
            at(&mut world, time, delete_finished);
        }
        let status = ending(world);
        let progress = &status.progress;
        let measured = progress.succeeded.count() + progress.measured.count();
        let is_whole = count(&status) + progress.lost.count() == measured;
        assert!(is_whole || status.summary.results_truncated, "seed {seed}");
    }
}
