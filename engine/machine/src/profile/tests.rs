//! Tests of publishing into a Profile.

use benchfold_events::*;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::publish::Publication;
use crate::harness::{Harness, step};

fn scenario(version: u32) -> Value {
    let mut measured = step("load");
    measured["results"] = json!({"parser": "json"});
    let target = json!({"warning": {"lessThan": {"fixedValue": 90}}, "failure": {"lessThan": {"fixedValue": 10}}});
    json!({
        "steps": [measured], "repetitions": 5, "parameters": {"version": version}, "profile": "demo", "historyLimit": 0,
        "analysis": {"objectives": [{"name": "qps", "regression": {}, "better": "higher", "target": target}]},
    })
}

fn run(harness: &mut Harness, version: u32, level: f64) -> (String, Verdict) {
    run_in(harness, version, level, "")
}

fn run_in(harness: &mut Harness, version: u32, level: f64, unit: &str) -> (String, Verdict) {
    harness.apply(Kind::Scenario, &scenario(version));
    for noise in [0.0, 0.5, -0.5, 0.2, -0.2] {
        harness.measure_in("qps", level + noise, unit);
    }
    let Object::Run(run) = harness.last(Kind::Run) else {
        unreachable!()
    };
    (
        run.meta.name,
        run.status.unwrap().judgement.verdict.unwrap(),
    )
}

fn status(harness: &Harness) -> ProfileStatus {
    let Object::Profile(profile) = harness.last(Kind::Profile) else {
        unreachable!()
    };
    profile.status.unwrap()
}

#[test]
fn a_regression_stays_an_alarm_until_it_is_accepted() {
    let mut harness = Harness::new();
    let (first, verdict) = run(&mut harness, 1, 100.0);
    assert_eq!(verdict, Verdict::Inconclusive);
    assert_eq!(run(&mut harness, 2, 100.0).1, Verdict::Pass);
    assert_eq!(run(&mut harness, 3, 80.0).1, Verdict::Fail);
    let (slow, verdict) = run(&mut harness, 4, 80.0);
    let indicator = status(&harness).indicators.remove(0);
    assert_eq!(
        (verdict, status(&harness).common.reason),
        (Verdict::Fail, Some(Reason::Regressed))
    );
    assert_eq!(
        (
            indicator.name.as_str(),
            indicator.history.len(),
            indicator.baseline.unwrap().run
        ),
        ("load/qps", 4, first)
    );
    assert_eq!(
        (indicator.current, indicator.max, indicator.level),
        (Some(80.0), Some(100.0), Some(Level::Degraded))
    );

    harness.annotate(Kind::Profile, keys::ACCEPT, &slow);
    assert_eq!(status(&harness).common.reason, None);
    assert_eq!(run(&mut harness, 5, 80.0).1, Verdict::Warning);
}

#[test]
fn a_new_unit_starts_a_new_history_and_a_bound_must_fit_it() {
    let mut harness = Harness::new();
    run(&mut harness, 1, 100.0);
    assert_eq!(run_in(&mut harness, 2, 1e5, "1/s").1, Verdict::Inconclusive);
    assert_eq!(run_in(&mut harness, 3, 8e4, "1/s").1, Verdict::Fail);
    assert_eq!(status(&harness).indicators[0].history.len(), 2);
    run_in(&mut harness, 4, 1e5, "1/s");
    let indicator = json!({"name": "load/qps", "better": "higher", "broken": "2m"});
    harness.apply(Kind::Profile, &json!({"indicators": [indicator]}));
    let status = status(&harness);
    assert_eq!(
        (status.level, status.common.reason),
        (None, Some(Reason::InvalidSpec))
    );
    assert!(status.common.message.contains("`2m` does not fit"));
}

#[test]
fn a_run_that_ended_before_it_was_admitted_leaves_its_number_to_the_next() {
    let mut harness = Harness::new();
    run(&mut harness, 1, 100.0);
    let Object::Run(first) = harness.last(Kind::Run) else {
        unreachable!()
    };
    let mut spec = json!(first.spec.get().unwrap());
    (spec["number"], spec["cancel"]) = (2.into(), true.into());
    let meta = Meta {
        name: "early".into(),
        uid: Uid::parse(&"f".repeat(32)).unwrap(),
        ..first.meta
    };
    let actions = harness.see(Object::from_spec(Kind::Run, meta, &spec));
    assert_eq!(actions[0], "Run is Cancelled Cancelled");
    harness.remove(Kind::Run);
    run(&mut harness, 2, 100.0);
    assert_eq!(status(&harness).indicators[0].history.len(), 2);
}

#[test]
fn the_spec_overrides_a_source_and_what_no_source_declares_goes() {
    let mut harness = Harness::new();
    run(&mut harness, 1, 100.0);
    harness.apply(
        Kind::Profile,
        &json!({"indicators": [{"name": "load/qps", "better": "higher", "broken": 200}]}),
    );
    assert_eq!(status(&harness).level, Some(Level::Broken));
    harness.apply(Kind::Profile, &json!({}));
    assert_eq!(status(&harness).level, Some(Level::Ideal));
    assert_eq!(harness.wait(7 * 86_400), ["Profile is Running Stale"]);
    harness.remove(Kind::Scenario);
    assert_eq!(status(&harness).indicators, []);
}

#[test]
fn a_query_is_polled_on_its_interval_and_goes_stale_when_it_falls_silent() {
    let mut harness = Harness::new();
    harness.apply(
        Kind::MetricsProvider,
        &json!({"type": "prometheus", "url": "http://localhost"}),
    );
    harness.apply(Kind::Profile, &json!({"indicators": [{"name": "up", "provider": "demo", "query": "up", "interval": "10s"}]}));
    assert_eq!(harness.wait(9), [""; 0]);
    assert_eq!(harness.wait(1), ["query up", "Profile is Running"]);
    harness.provider = |_| Outcome::Answered(Answer::NoData("no series".into()));
    assert_eq!(harness.wait(10), ["query up", "Profile is Running Stale"]);
    assert_eq!(harness.wait(10), ["query up"]);
    harness.wait(10);
    let indicator = status(&harness).indicators.remove(0);
    assert_eq!((indicator.stale, indicator.sum), (true, Some(2.0)));
}

#[test]
fn a_poll_covers_only_what_its_provider_has_taken_in() {
    let mut harness = Harness::new();
    harness.provider = |query| Outcome::Answered(Answer::Value(query.to.timestamp() as f64));
    let provider = json!({"type": "dynatrace", "url": "http://localhost"});
    harness.apply(Kind::MetricsProvider, &provider);
    let indicator = json!({"name": "up", "provider": "demo", "query": "up", "interval": "10s"});
    harness.apply(Kind::Profile, &json!({"indicators": [indicator]}));
    assert_eq!(harness.wait(10)[0], "query up");
    let (known, delay) = (status(&harness).indicators.remove(0), Span::seconds(120));
    let end = delay.before(harness.now());
    assert_eq!(
        (known.current, known.time, known.ingestion_delay),
        (Some(end.timestamp() as f64), Some(end), Some(delay))
    );
    assert_eq!((known.history.len(), known.stale), (2, false));
}

#[test]
fn a_workload_opts_in_and_out_and_may_declare_bounds() {
    let mut harness = Harness::new();
    harness.apply(Kind::Deployment, &json!({}));
    assert_eq!(
        harness.annotate(Kind::Deployment, keys::PROFILE, "true")[0],
        "create Profile demo-deployment"
    );
    harness.annotate(
        Kind::Deployment,
        keys::INDICATORS,
        r#"[{"name": "latency", "better": "lower", "ideal": "20ms"}]"#,
    );
    assert_eq!(status(&harness).indicators[0].targets.ideal, Some(0.02));
    assert!(
        harness
            .annotate(Kind::Deployment, keys::PROFILE, "false")
            .contains(&"delete Profile".to_owned())
    );
}

fn publication() -> impl Strategy<Value = Publication> {
    let names = proptest::collection::btree_set("[a-e]", 0..5);
    ("[xy]", "[1-9]", any::<[bool; 2]>(), names).prop_map(
        |(source, run, [is_complete, may_be_baseline], names)| {
            let history = vec![HistoryPoint {
                run: Some(run.clone()),
                ..HistoryPoint::default()
            }];
            let baseline = Some(Baseline {
                run: run.clone(),
                samples: vec![1.0],
            });
            let indicator = |name| IndicatorStatus {
                name,
                history: history.clone(),
                baseline: baseline.clone(),
                ..IndicatorStatus::default()
            };
            Publication {
                source,
                number: run.parse().unwrap(),
                run,
                is_complete,
                may_be_baseline,
                indicators: names.into_iter().map(indicator).collect(),
                left_out: 0,
            }
        },
    )
}

proptest! {
    #[test]
    fn merging_twice_equals_merging_once_and_leaves_other_sources_alone(publications in proptest::collection::vec(publication(), 1..8)) {
        let mut indicators = Vec::new();
        for publication in publications {
            let of_others = |all: &[IndicatorStatus]| all.iter().filter(|it| it.source != publication.source).cloned().collect::<Vec<_>>();
            let others = of_others(&indicators);
            publication.merge_into(&mut indicators);
            let once = indicators.clone();
            publication.merge_into(&mut indicators);
            prop_assert_eq!(&indicators, &once);
            prop_assert_eq!(of_others(&indicators), others);
        }
    }
}

#[test]
fn a_scenario_that_goes_while_it_does_not_decode_takes_its_indicators_along() {
    let mut harness = Harness::new();
    run(&mut harness, 1, 100.0);
    harness.apply(Kind::Scenario, &json!({"steps": "undecodable"}));
    assert_eq!(status(&harness).indicators.len(), 1);
    harness.remove(Kind::Scenario);
    assert_eq!(status(&harness).indicators, []);
}

#[test]
fn a_slip_in_the_spec_loses_no_history() {
    let mut harness = Harness::new();
    let spec = json!({"indicators": [{"name": "load/duration"}]});
    harness.apply(Kind::Profile, &spec);
    run(&mut harness, 1, 100.0);
    harness.apply(Kind::Profile, &json!({"indicators": "undecodable"}));
    run(&mut harness, 2, 100.0);
    let indicators = status(&harness).indicators;
    let lengths: Vec<_> = indicators.iter().map(|it| it.history.len()).collect();
    assert_eq!(lengths, [2, 2]);
}

/// Runs a Scenario whose step gives `count` metrics, and returns its judgement.
fn run_wide(harness: &mut Harness, spec: &Value, version: u32, count: u32, last: f64) -> Judgement {
    let mut spec = spec.clone();
    spec["parameters"]["version"] = version.into();
    harness.apply(Kind::Scenario, &spec);
    for noise in [0.0, 0.5, -0.5, 0.2, -0.2] {
        let metric = |index| Metric {
            name: format!("m{index}"),
            value: if index == count { last } else { 100.0 } + noise / 3.0,
            ..Metric::default()
        };
        harness.output.metrics = (1..=count).map(metric).collect();
        harness.finish(0);
    }
    let Object::Run(run) = harness.last(Kind::Run) else {
        unreachable!()
    };
    run.status.unwrap().judgement
}

fn gate_on_all() -> Value {
    let mut spec = scenario(0);
    let objective = json!({"name": "all", "metric": "m*", "regression": {}, "better": "higher"});
    spec["analysis"]["objectives"] = json!([objective]);
    spec
}

#[test]
fn a_gate_over_all_metrics_of_a_step_passes_and_catches_the_last() {
    for count in [51, 500] {
        let (mut harness, spec) = (Harness::new(), gate_on_all());
        let verdicts = [(1, 100.0), (2, 100.0), (3, 50.0)]
            .map(|(version, last)| run_wide(&mut harness, &spec, version, count, last).verdict);
        let wanted = [Verdict::Inconclusive, Verdict::Pass, Verdict::Fail];
        assert_eq!(verdicts, wanted.map(Some));
        assert!(status(&harness).indicators.last().unwrap().regressed);
    }
}

#[test]
fn what_a_profile_has_no_room_for_is_counted_and_the_gate_says_so() {
    let (mut harness, mut spec) = (Harness::new(), gate_on_all());
    spec["matrix"] = json!([{"name": "text", "values": ["x".repeat(250)]}]);
    run_wide(&mut harness, &spec, 1, 500, 100.0);
    let cause = run_wide(&mut harness, &spec, 2, 500, 100.0).verdict_cause;
    assert!(cause.contains("the Profile has no room"), "{cause}");
    let status = status(&harness);
    let left_out = status.publishers[0].left_out;
    assert_eq!(status.indicators.len() as u32 + left_out, 500);
    assert!(
        status
            .common
            .message
            .contains(&format!("no room for {left_out} more"))
    );

    let mut harness = Harness::new();
    spec.as_object_mut().unwrap().remove("analysis");
    run_wide(&mut harness, &spec, 1, 60, 100.0);
    assert_eq!(self::status(&harness).publishers[0].left_out, 11);
}

#[test]
fn a_metric_that_a_run_lacks_is_broken_work_and_keeps_its_history_and_baseline() {
    let (mut harness, spec) = (Harness::new(), gate_on_all());
    run_wide(&mut harness, &spec, 1, 2, 100.0);
    let lacking = run_wide(&mut harness, &spec, 2, 1, 100.0);
    assert!(lacking.unmeasured && lacking.verdict_cause.contains("m2 has a baseline"));
    assert_eq!(status(&harness).indicators[1].missing_since, Some(2));
    let back = run_wide(&mut harness, &spec, 3, 2, 50.0);
    assert_eq!(back.verdict, Some(Verdict::Fail));
    let indicator = status(&harness).indicators.remove(1);
    assert_eq!(
        (indicator.history.len(), indicator.missing_since),
        (2, None)
    );
}

#[test]
fn a_metric_that_is_gone_goes_when_that_is_accepted_or_after_ten_runs() {
    let (mut harness, spec) = (Harness::new(), gate_on_all());
    run_wide(&mut harness, &spec, 1, 3, 100.0);
    run_wide(&mut harness, &spec, 2, 2, 100.0);
    let name = harness.last(Kind::Run).meta().name.clone();
    harness.annotate(Kind::Profile, keys::ACCEPT, &name);
    for version in 3..13 {
        assert_eq!(status(&harness).indicators.len(), 2, "{version}");
        run_wide(&mut harness, &spec, version, 1, 100.0);
    }
    assert_eq!(status(&harness).indicators.len(), 1);
    let with_new = run_wide(&mut harness, &spec, 13, 2, 100.0);
    assert_eq!(with_new.verdict, Some(Verdict::Pass));
}

#[test]
fn a_run_with_parameters_of_its_own_is_judged_by_the_baseline_and_not_published() {
    let mut harness = Harness::new();
    run(&mut harness, 1, 100.0);
    let before = status(&harness).indicators;
    let overrides = json!({"rerun": "r", "parameters": {"version": 9}}).to_string();
    harness.annotate(Kind::Scenario, keys::SET, &overrides);
    harness.annotate(Kind::Scenario, keys::RERUN, "r");
    for _ in 0..5 {
        harness.measure("qps", 50.0);
    }
    assert_eq!(
        harness.last(Kind::Run).to_manifest()["status"]["verdict"],
        "Fail"
    );
    assert_eq!(status(&harness).indicators, before);
    assert_eq!(run(&mut harness, 2, 100.0).1, Verdict::Pass);
    assert_eq!(status(&harness).indicators[0].history.len(), 2);
}
