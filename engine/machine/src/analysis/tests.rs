//! Tests of Analyses, and of judging.

use benchfold_events::*;
use serde_json::{Value, json};

use crate::harness::{Harness, step};
use crate::judge_values;

fn above(name: &str, limit: Value) -> Value {
    json!({"name": name, "target": {"failure": {"greaterThan": {"fixedValue": limit}}}})
}

fn judged(criteria: &Value, values: &[(&str, f64)], unit: &str) -> Judgement {
    let metric = |&(name, value): &(&str, f64)| Metric {
        name: name.into(),
        value,
        unit: Unit(unit.into()),
        ..Metric::default()
    };
    let criteria = serde_json::from_value(criteria.clone()).unwrap();
    judge_values(&criteria, &Vec::from_iter(values.iter().map(metric)))
}

fn verdict(criteria: Value, values: Value) -> Verdict {
    let values = values.as_object().unwrap().iter();
    let values = Vec::from_iter(values.map(|(name, it)| (&**name, it.as_f64().unwrap())));
    judged(&criteria, &values, "").verdict.unwrap()
}

fn with(mut value: Value, field: &str, content: impl Into<Value>) -> Value {
    value[field] = content.into();
    value
}

#[test]
fn boundaries_are_exact() {
    let total = json!({"passPercentage": 58, "warningPercentage": 10});
    let objectives = [
        with(above("a", json!("700m")), "weight", 29),
        with(above("b", json!(0)), "weight", 21),
    ];
    assert_eq!(
        verdict(
            json!({"objectives": objectives, "totalScore": total}),
            json!({"a": 0.7, "b": 1})
        ),
        Verdict::Pass
    );
}

#[test]
fn missing_data_never_passes_and_never_hides_a_failure() {
    let objectives = [
        with(above("a", json!(5)), "weight", 99),
        above("b", json!(5)),
    ];
    let total = json!({"passPercentage": 90, "warningPercentage": 50});
    for criteria in [
        json!({"objectives": objectives}),
        json!({"objectives": objectives, "totalScore": total}),
    ] {
        assert_eq!(
            verdict(criteria.clone(), json!({"a": 1})),
            Verdict::Inconclusive
        );
        assert_eq!(verdict(criteria, json!({"a": 9})), Verdict::Fail);
    }
}

#[test]
fn a_failed_check_does_not_hide_a_missing_value_of_the_same_objective() {
    let objectives = [
        with(above("a", json!(5)), "weight", 99),
        with(above("b", json!(5)), "metric", "b*"),
    ];
    let total = json!({"passPercentage": 90, "warningPercentage": 50});
    let criteria = json!({"objectives": objectives, "totalScore": total});
    for (value, expected) in [(1.0, Verdict::Pass), (f64::NAN, Verdict::Inconclusive)] {
        let values = [("a", 1.0), ("b1", 9.0), ("b2", value)];
        assert_eq!(judged(&criteria, &values, "").verdict, Some(expected));
    }
}

#[test]
fn information_earns_nothing_and_a_key_objective_vetoes_by_its_result() {
    let total = json!({"passPercentage": 50, "warningPercentage": 40});
    let informed = json!({"objectives": [above("a", json!(5)), {"name": "b", "weight": 9}], "totalScore": total});
    assert_eq!(verdict(informed, json!({"a": 9, "b": 1})), Verdict::Fail);
    assert_eq!(
        verdict(json!({"objectives": [{"name": "b"}]}), json!({"b": 1})),
        Verdict::Inconclusive
    );
    let key = with(
        with(above("b", json!(5)), "keyObjective", true),
        "weight",
        0,
    );
    let keyed = json!({"objectives": [above("a", json!(5)), key], "totalScore": total});
    assert_eq!(
        verdict(keyed.clone(), json!({"a": 1, "b": 1})),
        Verdict::Pass
    );
    assert_eq!(verdict(keyed, json!({"a": 1, "b": 9})), Verdict::Fail);
}

#[test]
fn the_cause_quotes_the_worst_value_in_the_unit_of_its_bound() {
    let values = [("a", 0.3), ("b", 2.5), ("c", 0.04), ("d", 0.9)];
    let range = json!({"notInRange": {"lowBound": "100ms", "highBound": "2s"}});
    for (failure, cause, worst) in [
        (
            json!({"greaterThan": {"fixedValue": "250ms"}}),
            "t: b is 2500ms, which is above 250ms",
            2.5,
        ),
        (
            json!({"lessThan": {"fixedValue": 1}}),
            "t: c is 0.04 s, which is below 1 s",
            0.04,
        ),
        (
            range,
            "t: c is 40ms, which is not between 100ms and 2000ms",
            0.04,
        ),
        (
            json!({"greaterThan": {"fixedValue": "3s"}}),
            "every objective is met",
            2.5,
        ),
    ] {
        let objective = json!({"name": "t", "metric": "*", "target": {"failure": failure}});
        let found = judged(&json!({"objectives": [objective]}), &values, "s");
        assert_eq!(
            (&*found.verdict_cause, found.objectives[0].worst.value),
            (cause, Some(worst))
        );
    }
}

#[test]
fn a_target_in_another_unit_than_its_metrics_judges_nothing() {
    for (parser, unit, limit, expected) in [
        ("json", "s", "5Gi", Verdict::Inconclusive),
        ("json", "s", "2m", Verdict::Inconclusive),
        ("json", "s", "2s", Verdict::Pass),
        ("json", "", "2s", Verdict::Pass),
        ("wrk", "", "2s", Verdict::Inconclusive),
    ] {
        let mut harness = Harness::new();
        let steps = [with(step("a"), "results", json!({"parser": parser}))];
        let analysis = json!({"objectives": [above("m", json!(limit))]});
        harness.apply(
            Kind::Run,
            &json!({"scenario": {"steps": steps, "analysis": analysis}}),
        );
        harness.measure_in("m", 1.0, unit);
        let found = status(&harness).judgement;
        assert_eq!(found.verdict, Some(expected), "{parser} {unit} {limit}");
        let names_it = found
            .verdict_cause
            .contains(&format!("`{limit}` does not fit"));
        assert_eq!(names_it, expected == Verdict::Inconclusive);
    }
}

#[test]
fn the_largest_regression_is_the_worst_and_builds_in_unlike_units_are_not_compared() {
    let mut harness = Harness::new();
    let builds = [
        ("base", 100.0, "1/s"),
        ("odd", 900.0, "B/s"),
        ("slow", 80.0, "1/s"),
        ("slowest", 50.0, "1/s"),
    ];
    let scenario = json!({
        "steps": [with(step("a"), "results", json!({"parser": "json"}))],
        "builds": builds.map(|(name, ..)| json!({"name": name})),
        "repetitions": 3,
        "analysis": {"objectives": [{"name": "qps", "regression": {}, "better": "higher"}]},
    });
    harness.apply(Kind::Run, &json!({"scenario": scenario}));
    for _ in 0..12 {
        let Object::BenchmarkJob(job) = harness.last(Kind::BenchmarkJob) else {
            unreachable!()
        };
        let path = job.spec.get().unwrap().placement.clone().unwrap();
        let build = builds.iter().find(|it| Some(it.0) == path.build.as_deref());
        harness.measure_in("qps", build.unwrap().1, build.unwrap().2);
    }
    let found = status(&harness).judgement.objectives.remove(0);
    assert_eq!(found.worst.change, Some(-0.5));
    assert_eq!(
        found.checks[2].message,
        "qps (odd) cannot be compared: the base has another unit"
    );
}

/// Runs base and head with these values in each round, until the Run ends.
fn compared(analysis: Value, base: &[f64], head: &[f64]) -> RunStatus {
    let mut harness = Harness::new();
    let scenario = json!({
        "steps": [with(step("a"), "results", json!({"parser": "json"}))],
        "builds": [{"name": "base"}, {"name": "head"}],
        "repetitions": 4,
        "analysis": with(analysis, "objectives", json!([{"name": "qps", "regression": {}, "better": "higher"}])),
    });
    harness.apply(Kind::Run, &json!({"scenario": scenario}));
    loop {
        let (Object::Run(run), Object::BenchmarkJob(job)) =
            (harness.last(Kind::Run), harness.last(Kind::BenchmarkJob))
        else {
            unreachable!()
        };
        if let Some(status) = run.status.filter(|status| status.common.phase.is_final()) {
            return status;
        }
        let path = job.spec.get().unwrap().placement.clone().unwrap();
        let values = if path.build.unwrap() == "base" {
            base
        } else {
            head
        };
        harness.measure("qps", values[(path.repetition as usize - 1) % values.len()]);
    }
}

#[test]
fn a_slower_head_fails_and_the_same_build_twice_passes() {
    let base = [100.0, 101.0, 99.0, 100.5];
    let slower = compared(json!({}), &base, &[80.0, 81.5, 79.0, 80.0]);
    assert_eq!(
        (slower.common.phase, slower.judgement.verdict),
        (Phase::Succeeded, Some(Verdict::Fail))
    );
    let worst = &slower.judgement.objectives[0].worst;
    assert!(
        (worst.change.unwrap() + 0.2).abs() < 0.01 && worst.build.as_deref() == Some("head"),
        "{worst:?}"
    );
    assert_eq!(
        compared(json!({}), &base, &[100.2, 100.7, 99.4, 100.0])
            .judgement
            .verdict,
        Some(Verdict::Pass)
    );
}

#[test]
fn repetitions_are_added_only_while_the_comparison_is_unsettled() {
    let (base, noisy) = ([100.0, 101.0, 99.0, 100.0], [104.0, 96.0, 103.0, 97.0]);
    assert_eq!(
        compared(json!({}), &base, &noisy).judgement.verdict,
        Some(Verdict::Inconclusive)
    );
    let longer = compared(json!({"maxRepetitions": 64}), &base, &noisy);
    assert_eq!(longer.judgement.verdict, Some(Verdict::Pass));
    assert!(
        (8..64).contains(&longer.summary.results[0].count),
        "{:?}",
        longer.progress
    );
    assert_eq!(
        compared(
            json!({"maxRepetitions": 64}),
            &base,
            &[100.1, 101.0, 99.1, 100.0]
        )
        .progress
        .jobs,
        "8/8"
    );
}

#[test]
fn slow_trials_that_only_head_has_add_repetitions_and_then_fail() {
    let (base, head) = ([100.0, 101.0, 99.0], [100.0, 10.0, 101.0, 99.0, 100.0]);
    let status = compared(json!({"maxRepetitions": 64}), &base, &head);
    let cause = status.judgement.verdict_cause;
    assert_eq!(status.judgement.verdict, Some(Verdict::Fail), "{cause}");
}

#[test]
fn samples_in_unlike_units_are_not_pooled() {
    let mut harness = Harness::new();
    let steps = [with(step("a"), "results", json!({"parser": "json"}))];
    let analysis = json!({"objectives": [above("m", json!(5))]});
    let scenario = json!({"steps": steps, "repetitions": 4, "analysis": analysis});
    harness.apply(Kind::Run, &json!({"scenario": scenario}));
    for (value, unit) in [(1.0, "s"), (2.0, "B"), (3.0, "s"), (4.0, "B")] {
        harness.measure_in("m", value, unit);
        harness.wait(2);
    }
    let run = harness.last(Kind::Run).to_manifest();
    let results = run["status"]["results"].as_array().unwrap().iter();
    let results = results.filter(|it| it["metric"] != "duration");
    assert_eq!(
        json!(Vec::from_iter(
            results.map(|it| [&it["metric"], &it["samples"]])
        )),
        json!([["m", [1.0, 3.0]], ["m (B)", [2.0, 4.0]]])
    );
    assert_eq!(run["status"]["verdict"], "Inconclusive");
}

#[test]
fn a_metric_that_only_some_trials_gave_is_no_pass() {
    let mut harness = Harness::new();
    let steps = [with(step("a"), "results", json!({"parser": "json"}))];
    let scenario = json!({"steps": steps, "repetitions": 2, "analysis": {"objectives": [above("latency", json!(5))]}});
    harness.apply(Kind::Run, &json!({"scenario": scenario}));
    harness.measure("latency", 1.0);
    harness.measure("other", 1.0);
    let judgement = status(&harness).judgement;
    assert_eq!(
        (judgement.verdict, judgement.verdict_cause.as_str()),
        (
            Some(Verdict::Inconclusive),
            "latency: latency has a value from only 1 of 2 trials"
        )
    );
}

fn query(name: &str) -> Value {
    let objective = with(
        with(above(name, json!(5)), "provider", "demo"),
        "reduce",
        "max",
    );
    with(
        objective,
        "query",
        name.to_owned() + r#"{pod="{{ pod }}"}[{{ window }}]"#,
    )
}

fn alone(harness: &mut Harness, fields: Value) -> Vec<String> {
    harness.apply(
        Kind::MetricsProvider,
        &json!({"type": "prometheus", "url": "http://localhost"}),
    );
    harness.apply(
        Kind::Analysis,
        &with(with(fields, "recent", "1m"), "args", json!({"pod": "a"})),
    )
}

fn status(harness: &Harness) -> AnalysisStatus {
    let Object::Analysis(analysis) = harness.last(Kind::Analysis) else {
        unreachable!()
    };
    analysis.status.unwrap()
}

#[test]
fn it_waits_for_its_definition_and_for_the_data_and_then_keeps_what_it_froze() {
    let mut harness = Harness::new();
    assert_eq!(
        alone(&mut harness, json!({"definition": "demo"})),
        ["Analysis is Pending MissingReference"]
    );
    assert!(
        harness
            .apply(
                Kind::AnalysisDefinition,
                &json!({"objectives": [query("old")]})
            )
            .contains(&"Analysis is Pending WaitingForData".to_owned())
    );
    harness.apply(
        Kind::AnalysisDefinition,
        &json!({"objectives": [query("new")]}),
    );
    assert_eq!(harness.wait(29), [""; 0]);
    assert_eq!(harness.wait(1)[0], r#"query old{pod="a"}[60s]"#);
    assert_eq!(status(&harness).judgement.verdict, Some(Verdict::Pass));
}

#[test]
fn only_what_is_missing_is_asked_again_until_the_deadline() {
    let mut harness = Harness::new();
    harness.provider = |query| match query.text.starts_with("up") {
        true => Outcome::Answered(Answer::Value(1.0)),
        false => Outcome::Unknown {
            cause: "connection refused".into(),
            retry_after: None,
        },
    };
    alone(
        &mut harness,
        json!({"objectives": [query("up"), query("down")]}),
    );
    assert_eq!(
        harness.wait(30).last().unwrap(),
        "Analysis is Running Unavailable"
    );
    assert_eq!(harness.wait(60), [r#"query down{pod="a"}[60s]"#]);
    assert_eq!(harness.wait(540), ["Analysis is Failed Timeout"]);
    let judgement = status(&harness).judgement;
    let results: Vec<_> = judgement
        .objectives
        .iter()
        .map(|objective| objective.worst.result)
        .collect();
    assert_eq!(
        (judgement.verdict, results),
        (
            Some(Verdict::Inconclusive),
            vec![Grade::Pass, Grade::NoData]
        )
    );
    assert_eq!(
        judgement.verdict_cause,
        "down: down has no value: MetricsProvider demo: connection refused"
    );
}

#[test]
fn it_waits_as_long_as_its_provider_needs_unless_it_says_otherwise() {
    for (mut provider, mut spec, seconds) in [
        (json!({"type": "dynatrace"}), json!({}), 120),
        (
            json!({"type": "dql", "ingestionDelay": "5m"}),
            json!({}),
            300,
        ),
        (
            json!({"type": "dynatrace"}),
            json!({"ingestionDelay": "5s"}),
            5,
        ),
    ] {
        let mut harness = Harness::new();
        provider["url"] = "http://localhost".into();
        harness.apply(Kind::MetricsProvider, &provider);
        spec["objectives"] = json!([with(query("up"), "query", "up")]);
        harness.apply(Kind::Analysis, &with(spec, "recent", "1m"));
        let words = format!("get {} more", Span::seconds(seconds));
        assert!(status(&harness).common.message.contains(&words));
        assert_eq!(harness.wait(seconds - 1), [""; 0]);
        assert_eq!(harness.wait(1)[0], "query up");
    }
}

#[test]
fn an_objective_that_names_no_step_is_refused() {
    let spec = json!({"steps": [step("load")], "analysis": {"objectives": [{"name": "duration", "step": "laod"}]}});
    let problem =
        crate::Experiment::check("demo", &serde_json::from_value(spec).unwrap()).unwrap_err();
    assert_eq!(
        problem.to_string(),
        "spec.analysis.objectives[0].step: unknown step `laod`; did you mean `load`?"
    );
}

fn verdict_of_run(harness: &Harness) -> Option<Verdict> {
    let Object::Run(run) = harness.last(Kind::Run) else {
        unreachable!()
    };
    run.status?.judgement.verdict
}

#[test]
fn the_trials_that_succeeded_do_not_pass_for_one_that_failed() {
    let mut harness = Harness::new();
    let analysis = json!({"objectives": [above("duration", json!(5))]});
    let scenario = json!({"steps": [step("a")], "repetitions": 2, "analysis": analysis});
    harness.apply(Kind::Run, &json!({"scenario": scenario}));
    harness.finish(0);
    harness.finish(1);
    harness.wait(1);
    assert_eq!(verdict_of_run(&harness), Some(Verdict::Inconclusive));
}

#[test]
fn a_trial_whose_job_was_deleted_still_has_its_window() {
    let mut harness = Harness::new();
    let provider = json!({"type": "prometheus", "url": "http://localhost"});
    harness.apply(Kind::MetricsProvider, &provider);
    let analysis = json!({"objectives": [query("up")], "args": {"pod": "a"}});
    let scenario =
        json!({"steps": [step("a")], "repetitions": 2, "pause": "5s", "analysis": analysis});
    harness.apply(Kind::Run, &json!({"scenario": scenario}));
    harness.finish(0);
    harness.remove(Kind::BenchmarkJob);
    harness.wait(5);
    harness.finish(0);
    harness.wait(1);
    harness.wait(60);
    assert_eq!(verdict_of_run(&harness), Some(Verdict::Pass));
    let values: Vec<_> = status(&harness).queries.iter().map(|it| it.value).collect();
    assert_eq!(values, [Some(1.0); 2]);
}

#[test]
fn past_the_deadline_a_provider_that_fails_is_not_tried_for_each_query() {
    let mut harness = Harness::new();
    harness.provider = |_| Outcome::Unknown {
        cause: "timed out".into(),
        retry_after: None,
    };
    let objectives: Vec<_> = (0..20).map(|n| query(&format!("q{n}"))).collect();
    alone(&mut harness, json!({"objectives": objectives}));
    let done = harness.wait(1000);
    assert_eq!(done.iter().filter(|it| it.starts_with("query")).count(), 8);
    assert_eq!(done.last().unwrap(), "Analysis is Failed Timeout");
}

#[test]
fn the_decision_to_add_no_repetitions_is_stored_before_teardown_starts() {
    let mut harness = Harness::new();
    let analysis = json!({"objectives": [above("duration", json!(5))], "maxRepetitions": 2});
    let scenario = json!({"steps": [step("a")], "teardown": [step("z")], "analysis": analysis});
    harness.apply(Kind::Run, &json!({"scenario": scenario}));
    let done = crate::harness::above(Kind::Run, harness.finish(0));
    assert_eq!(done[..2], ["Run is Running", "create z"]);
}

#[test]
fn judging_again_takes_a_recorded_answer_only_for_the_same_question() {
    let mut asked = with(above("load", json!(5)), "provider", "demo");
    (asked["query"], asked["reduce"]) = ("up".into(), "max".into());
    let mut harness = Harness::new();
    let provider = json!({"type": "prometheus", "url": "http://prometheus"});
    harness.apply(Kind::MetricsProvider, &provider);
    let spec = json!({"steps": [step("a")], "analysis": {"objectives": [asked]}});
    harness.apply(Kind::Scenario, &spec);
    harness.finish(0);
    harness.wait(300);
    let (Object::Run(run), Object::Analysis(analysis)) =
        (harness.last(Kind::Run), harness.last(Kind::Analysis))
    else {
        unreachable!()
    };
    for (field, value, cause) in [
        ("name", "renamed", "every objective is met"),
        ("reduce", "p99", "keeps the max of the query's points"),
        ("query", "down", "did not ask this query"),
        ("step", "a", "another `step`"),
    ] {
        let criteria = json!({"objectives": [with(asked.clone(), field, value)]});
        let criteria = serde_json::from_value(criteria).unwrap();
        let judgement = crate::rejudge_run(
            &criteria,
            &run,
            &[],
            Some(&analysis),
            crate::Reference::None,
        )
        .unwrap();
        assert!(judgement.verdict_cause.contains(cause), "{judgement:?}");
    }
}
