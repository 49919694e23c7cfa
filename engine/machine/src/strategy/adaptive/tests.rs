use benchfold_events::{Answer, Kind, Object, Outcome, Phase, Policy, Query, Reason, RunStatus};
use benchfold_statistics::Random;
use serde_json::{Value, json};

use crate::harness::{Harness, step};

fn load() -> Value {
    let mut load = step("load");
    load["results"] = json!({"parser": "json"});
    load
}

fn status(harness: &Harness) -> RunStatus {
    let Object::Run(run) = harness.last(Kind::Run) else {
        unreachable!()
    };
    run.status.unwrap()
}

/// Ends each trial with the sample `qps`, until the Run has ended.
fn finish(harness: &mut Harness, mut sample: impl FnMut() -> f64) -> RunStatus {
    for _ in 0..100 {
        if status(harness).common.phase.is_final() {
            break;
        }
        harness.measure("qps", sample());
        harness.wait(31);
    }
    status(harness)
}

/// A capacity test whose objective is a query, and that gives the load itself.
fn by_query(provider: fn(&Query) -> Outcome) -> Harness {
    let mut harness = Harness::new();
    harness.provider = provider;
    let target = json!({"failure": {"greaterThan": {"fixedValue": 5}}});
    let lag = json!({"name": "lag", "provider": "demo", "query": "{{ rate }}", "reduce": "max", "target": target});
    harness.apply(
        Kind::MetricsProvider,
        &json!({"type": "prometheus", "url": "http://a"}),
    );
    harness.apply(Kind::AnalysisDefinition, &json!({"objectives": [lag]}));
    let capacity = json!({"parameter": "rate", "from": 1, "to": 64});
    harness.apply(
        Kind::Scenario,
        &json!({"steps": [load()], "capacity": capacity, "analysis": {"definition": "demo"}}),
    );
    harness
}

#[test]
fn a_query_limits_the_capacity_and_neither_an_edit_nor_a_lost_log_changes_it() {
    let mut harness = by_query(|it| Outcome::Answered(Answer::Value(it.text.parse().unwrap())));
    harness.measure("qps", 1.0);
    assert_eq!(status(&harness).common.reason, Some(Reason::WaitingForData));
    harness.wait(31);
    harness.apply(
        Kind::AnalysisDefinition,
        &json!({"objectives": [{"name": "duration"}]}),
    );
    harness.lose_log(Policy::default(), |_| true);
    let status = finish(&mut harness, || 1.0);
    let loads = Vec::from_iter(status.progress.choices.iter().map(|it| it.queries[0].value));
    assert_eq!(loads, [1.0, 2.0, 4.0, 8.0, 6.0, 5.0, 6.0, 5.0]);
    let found = &status.summary.capacity[0];
    assert_eq!((found.value, &*found.limited_by), (5.0, "lag"));
    assert_eq!(status.judgement.objectives[0].worst.value, Some(5.0));
}

#[test]
fn a_provider_that_is_down_fails_the_run_and_is_no_limit() {
    let mut harness = by_query(|_| Outcome::Unknown {
        cause: "down".into(),
        retry_after: None,
    });
    harness.measure("qps", 1.0);
    (0..50).for_each(|_| _ = harness.wait(31));
    let status = status(&harness);
    assert_eq!(
        (status.common.phase, status.common.reason),
        (Phase::Failed, Some(Reason::Timeout))
    );
    assert!(status.summary.capacity.is_empty());
}

#[test]
fn equal_cells_are_seldom_told_apart() {
    let clear = (0..60).filter(|seed| {
        let (mut harness, mut random) = (Harness::new(), Random(*seed));
        let spec = json!({
            "steps": [load()],
            "matrix": [{"name": "n", "range": {"from": 1, "to": 100}}],
            "search": {"trials": 24, "seed": seed},
            "best": {"step": "load", "metric": "qps", "better": "higher"},
        });
        harness.apply(Kind::Scenario, &spec);
        !finish(&mut harness, || 100.0 + 3.0 * random.normal())
            .summary
            .best[0]
            .tied
    });
    assert!(clear.count() <= 4);
}
