//! Runs of 10,000 jobs. The checks bound every status on the way.

use std::collections::BTreeMap;

use benchfold_events::{Kind, Object, Phase, Span, Summary};
use benchfold_machine::summarise;
use serde_json::{Value, json};

use crate::random::Random;
use crate::simulator::environment::output::MARKER;
use crate::simulator::forecast::MAX_STEPS;
use crate::simulator::{Manifest, PodTimings, World};

/// A world with one Scenario, of `spec` and a step that has these `results`.
pub(super) fn with_one_step(
    seed: u64,
    mut spec: Value,
    results: Value,
    timings: PodTimings,
) -> World {
    let pod = json!({"spec": {"containers": [{"name": "main", "image": "bench"}]}});
    spec["steps"] = json!([{"name": "load", "template": pod, "results": results}]);
    let manifest = Manifest {
        kind: Kind::Scenario,
        namespace: "a".to_owned(),
        name: "large".to_owned(),
        spec,
    };
    World::new(Random::new(seed), vec![manifest], timings)
}

/// What the Run's status says, and what a command makes of its BenchmarkJobs.
fn stored_and_whole(mut spec: Value) -> (Summary, Summary) {
    spec["best"] = json!({"step": "load", "metric": MARKER, "better": "higher"});
    let timings = PodTimings {
        start_up: Span::millis(100),
        step: Span::millis(100),
        steps: BTreeMap::new(),
        spread_percent: 0,
    };
    let mut world = with_one_step(1, spec, json!({"parser": "json"}), timings);
    world.keeps_logs = false;
    world.run(MAX_STEPS).unwrap();
    world.check_quiescence().unwrap();

    let run = world.cluster.objects().find_map(|object| match object {
        Object::Run(run) => Some(run),
        _ => None,
    });
    let jobs = world.cluster.objects().filter_map(|object| match object {
        Object::BenchmarkJob(job) => Some(&**job),
        _ => None,
    });
    let status = run.unwrap().status.clone().unwrap();
    assert_eq!(status.common.phase, Phase::Succeeded);
    assert_eq!(status.progress.jobs, "10000/10000");
    (status.summary, summarise(run.unwrap(), jobs))
}

fn samples(summary: &Summary) -> Vec<usize> {
    let markers = summary.results.iter().filter(|it| it.metric == MARKER);
    markers.map(|result| result.samples.len()).collect()
}

#[test]
fn ten_thousand_cells_keep_their_best_in_the_status_and_their_detail_beside_it() {
    let axis = |name| json!({"name": name, "values": Vec::from_iter(0..100)});
    let (stored, whole) = stored_and_whole(json!({"matrix": [axis("x"), axis("y")]}));
    assert!(stored.results_truncated && !whole.results_truncated);
    assert_eq!(samples(&whole), [1; 10_000]);
    assert_eq!((stored.best.len(), &stored.best), (1, &whole.best));
}

#[test]
fn ten_thousand_repetitions_all_count() {
    let (stored, whole) = stored_and_whole(json!({"repetitions": 10_000}));
    assert_eq!(samples(&whole), [10_000]);
    assert!(stored.results.iter().all(|result| result.count == 10_000));
    assert_eq!(stored.results[0].mean, whole.results[0].mean);
}
