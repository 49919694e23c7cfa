//! Tests of a capacity test that asks a provider about each trial.

use benchfold_events::*;
use serde_json::json;

use crate::harness::{Harness, step};

/// Its first trial runs.
fn started(provider: fn(&Query) -> Outcome) -> Harness {
    let mut harness = Harness::new();
    harness.provider = provider;
    let source = json!({"type": "prometheus", "url": "http://localhost"});
    harness.apply(Kind::MetricsProvider, &source);
    let target = json!({"failure": {"greaterThan": {"fixedValue": 5}}});
    let objective = json!({"name": "lag", "provider": "demo", "query": "lag", "reduce": "max", "target": target});
    let mut load = step("load");
    load["template"]["spec"]["containers"][0]["args"] = json!(["{{ rate }}"]);
    let scenario = json!({
        "steps": [load], "teardown": [step("clean")],
        "capacity": {"parameter": "rate", "from": 1, "to": 8},
        "analysis": {"objectives": [objective], "deadline": "20s"},
    });
    harness.apply(Kind::Run, &json!({"scenario": scenario}));
    harness
}

/// Ends the newest Job, and lets the provider take in its data.
fn finish(harness: &mut Harness, code: i32) {
    harness.finish(code);
    harness.wait(1);
    harness.wait(60);
}

fn status(harness: &Harness) -> RunStatus {
    let Object::Run(run) = harness.last(Kind::Run) else {
        unreachable!()
    };
    run.status.unwrap()
}

fn answer(_: &Query) -> Outcome {
    Outcome::Answered(Answer::Value(1.0))
}

#[test]
fn late_answers_do_not_pass_a_run_that_failed_for_lack_of_them() {
    for teardown_code in [0, 1] {
        let mut harness = started(|_| Outcome::Answered(Answer::NoData("no series".into())));
        finish(&mut harness, 0);
        finish(&mut harness, 0);
        harness.provider = answer;
        finish(&mut harness, teardown_code);
        let judgement = status(&harness).judgement;
        assert_eq!(judgement.verdict, Some(Verdict::Inconclusive));
        let cause = judgement.verdict_cause;
        assert!(cause.contains("not even the lowest load works"), "{cause}");
    }
}

#[test]
fn a_failed_teardown_leaves_the_verdict_alone() {
    let mut harness = started(answer);
    while harness.last(Kind::Job).meta().label(keys::STEP) == Some("load") {
        finish(&mut harness, 0);
    }
    finish(&mut harness, 1);
    let status = status(&harness);
    assert_eq!(
        (status.common.phase, status.judgement.verdict),
        (Phase::Failed, Some(Verdict::Pass))
    );
}

#[test]
fn the_deadline_holds_when_a_provider_that_fails_is_deleted() {
    let mut harness = started(|_| Outcome::Unknown {
        cause: "connection refused".into(),
        retry_after: None,
    });
    finish(&mut harness, 0);
    assert_eq!(status(&harness).common.reason, Some(Reason::Unavailable));
    harness.remove(Kind::MetricsProvider);
    harness.wait(20);
    assert_eq!(
        status(&harness).progress.failure_message,
        "the deadline passed: there is no MetricsProvider demo"
    );
}
