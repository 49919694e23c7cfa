//! A year of scheduled Runs, with crashes and lost logs around each slot.

use std::collections::BTreeMap;

use benchfold_events::{Kind, Object, Phase, Span};
use serde_json::json;

use crate::random::Random;
use crate::simulator::generator::automation::unschedule;
use crate::simulator::{Callback, Fault, Manifest, PodTimings, START_TIME, SimEvent, World};

#[test]
fn a_year_of_nightly_runs_has_one_run_a_night_in_flat_memory() {
    const DAY: u64 = 86_400;
    let step = json!({"name": "load", "template": {"spec": {"containers": [{"name": "main"}]}}});
    // With daylight saving, 02:30 is skipped in spring and comes twice in autumn.
    let schedule = json!({"cron": "30 2 * * *", "timeZone": "Europe/Berlin"});
    let manifest = Manifest {
        kind: Kind::Scenario,
        namespace: "a".to_owned(),
        name: "nightly".to_owned(),
        spec: json!({"steps": [step], "schedule": schedule, "locks": ["nodes"], "historyLimit": 3}),
    };
    let timings = PodTimings {
        start_up: Span::seconds(2),
        step: Span::seconds(60),
        steps: BTreeMap::new(),
        spread_percent: 50,
    };
    let mut world = World::new(Random::new(7), vec![manifest], timings);
    let crash: Callback = |world, _| world.inject(Fault::Crash);
    let wipe: Callback = |world, _| world.inject(Fault::WipedLog);
    let measure_state: Callback = |world, _| {
        let process = &world.processes[&world.leader().unwrap()];
        let bytes = process.runner.driver().snapshot().unwrap().len();
        world.trace(|| format!("weighs {bytes}"));
    };
    for day in 0..365 {
        // The faults fall around the slot, in both summer and winter time.
        for slot in [1800, 3600, 5400] {
            let callback = world.random.pick([crash, wipe]).unwrap();
            let within = world
                .random
                .pick([0..=200, 59_990..=60_060, 0..=200_000])
                .unwrap();
            let at = (day * DAY + slot - 60) * 1000
                + world.random.between(*within.start(), *within.end());
            if world.random.percent(30) {
                world.after(Span::millis(at), SimEvent::Call(callback, 0));
            }
        }
        world.after(
            Span::seconds(day * DAY + DAY / 2),
            SimEvent::Call(measure_state, 0),
        );
    }
    world.after(Span::seconds(365 * DAY), SimEvent::Call(unschedule, 0));
    world.trace = Some(Vec::new());
    world
        .run(1_000_000)
        .and_then(|()| world.check_quiescence())
        .unwrap();

    let mut nights: Vec<_> = (world.history.objects().filter(|it| it.kind() == Kind::Run))
        .inspect(|run| assert_eq!(run.common().unwrap().phase, Phase::Succeeded))
        .map(|run: &Object| (run.meta().created - START_TIME).num_days())
        .collect();
    nights.sort_unstable();
    assert_eq!(nights, Vec::from_iter(0..365));
    assert!(world.faults[&Fault::Crash] > 100 && world.faults[&Fault::WipedLog] > 100);
    let lines = world.trace.iter().flatten();
    let sizes: Vec<usize> = lines
        .filter_map(|it| it.split_once("weighs ")?.1.parse().ok())
        .collect();
    let (january, later) = sizes.split_at(31);
    let (january, later) = (january.iter().max().unwrap(), later.iter().max().unwrap());
    println!("the state weighs at most {january} bytes in January, and {later} after it");
    assert!(*later < january + january / 4);
}
