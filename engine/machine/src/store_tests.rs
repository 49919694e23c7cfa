//! Tests of what goes into the results store, and of the baselines and alerts that come out.

use benchfold_events::*;
use serde_json::{Value, json};

use crate::Experiment;
use crate::harness::{Harness, step};

fn policy() -> Policy {
    Policy {
        store: true,
        triggers: [TriggerKind::ConfigMap].into(),
        ..Policy::default()
    }
}

fn with_store() -> Harness {
    let mut harness = Harness::new();
    harness.allow(policy());
    harness
}

/// A Scenario with one parsed step, and these other fields.
fn spec(mut fields: Value) -> Value {
    fields["steps"] = json!([step("load")]);
    fields["steps"][0]["results"] = json!({"parser": "json"});
    fields
}

fn run_status(harness: &Harness) -> RunStatus {
    match harness.last(Kind::Run) {
        Object::Run(run) => run.status.unwrap(),
        _ => unreachable!(),
    }
}

/// The last record's scope, and the commit and name of each series of `qps`.
fn stored(harness: &Harness) -> String {
    let record = harness.records.last().unwrap();
    let run = harness.last(Kind::Run).meta().name.clone();
    let Scope {
        suite,
        branch,
        testbed,
    } = &record.scope;
    let results = record.results.iter().filter(|it| it.series.metric == "qps");
    let results = results.map(|it| format!(" {}:{}", record.commits[it.commit], it.series));
    format!("{suite}/{branch}/{testbed}{}", String::from_iter(results)).replace(&run, "RUN")
}

fn down(_: &StoreRequest) -> Option<Outcome> {
    Some(unknown())
}

fn unknown() -> Outcome {
    let (cause, retry_after) = ("refused".to_owned(), None);
    Outcome::Unknown { cause, retry_after }
}

#[test]
fn results_go_to_the_scope_and_commits_that_the_spec_names() {
    let builds =
        json!([{"name": "a", "parameters": {"sha": 1}}, {"name": "b", "parameters": {"sha": 2}}]);
    let history = json!({"suite": "{{ scenario }}s", "branch": "v{{ line }}", "testbed": "arm", "commit": "{{ line }}.1"});
    for (fields, jobs, expected) in [
        (json!({}), 1, "demo/main/default RUN:load/qps"),
        (
            json!({"parameters": {"line": 2}, "history": history}),
            1,
            "demos/v2/arm 2.1:load/qps",
        ),
        (
            json!({"builds": builds}),
            2,
            "demo/main/default RUN:load/build=a/qps RUN:load/qps",
        ),
        (
            json!({"builds": builds, "history": {"commit": "c{{ sha }}"}}),
            2,
            "demo/main/default c1:load/qps c2:load/qps",
        ),
        (
            json!({"builds": [{"name": "a", "commit": "old"}, {"name": "b"}]}),
            2,
            "demo/main/default old:load/qps RUN:load/qps",
        ),
    ] {
        let mut harness = with_store();
        harness.apply(Kind::Scenario, &spec(fields));
        (0..jobs).for_each(|_| drop(harness.measure("qps", 5.0)));
        assert_eq!((harness.records.len(), &*stored(&harness)), (1, expected));
    }
}

#[test]
fn a_triggers_build_is_the_commit_unless_the_spec_names_one() {
    let trigger = json!({"kind": "ConfigMap", "name": "builds"});
    let source: Trigger = serde_json::from_value(trigger.clone()).unwrap();
    let build = |name| source.probe_result(&[json!({"data": {source.parameter(): name}})]);
    for (history, expected) in [
        (json!({}), "demo/main/default v1:load/qps v2:load/qps"),
        (
            json!({"commit": "x{{ build }}"}),
            "demo/main/default xv1:load/qps xv2:load/qps",
        ),
        (json!({"commit": "same"}), "demo/main/default same:load/qps"),
    ] {
        let mut harness = with_store();
        harness.sight = build("v1");
        harness.apply(
            Kind::Scenario,
            &spec(json!({"triggers": [trigger], "history": history})),
        );
        harness.measure("qps", 5.0);
        harness.show(Kind::Scenario, build("v2"));
        (0..2).for_each(|_| drop(harness.measure("qps", 5.0)));
        assert_eq!(stored(&harness), expected);
    }
}

#[test]
fn a_run_with_its_own_parameters_is_a_one_off_unless_it_says_where_it_belongs() {
    let builds = json!([{"name": "only", "commit": "{{ sha }}"}]);
    for (parameters, history, expected) in [
        (
            json!({"size": 2}),
            json!({}),
            "demo/one-off/default a:load/qps",
        ),
        (
            json!({"sha": "b"}),
            json!({}),
            "demo/main/default b:load/qps",
        ),
        (
            json!({"size": 2}),
            json!({"branch": "{{ x }}"}),
            "demo/{{ x }}/default a:load/qps",
        ),
    ] {
        let mut harness = with_store();
        let fields = json!({"parameters": {"size": 1, "sha": "a"}, "builds": builds});
        harness.apply(Kind::Scenario, &spec(fields));
        harness.measure("qps", 5.0);
        let set = json!({"rerun": "1", "parameters": parameters});
        let history = json!({"rerun": "1", "history": history});
        harness.annotate(Kind::Scenario, keys::SET, &set.to_string());
        harness.annotate(Kind::Scenario, keys::HISTORY, &history.to_string());
        harness.annotate(Kind::Scenario, keys::RERUN, "1");
        harness.measure("qps", 5.0);
        assert_eq!(stored(&harness), expected);
    }
}

#[test]
fn a_failed_run_keeps_what_it_measured_and_a_cancelled_one_is_only_a_gap() {
    for (reason, samples) in [(Reason::Error, 2), (Reason::Cancelled, 0)] {
        let mut harness = with_store();
        harness.apply(Kind::Scenario, &spec(json!({"repetitions": 2})));
        harness.measure("qps", 5.0);
        harness.output.metrics.clear();
        harness.output.no_result = Some("it crashed".to_owned());
        match reason {
            Reason::Error => harness.finish(1),
            _ => harness.annotate(Kind::Run, keys::STOP, StopReason::Cancelled.as_str()),
        };
        let [record] = &harness.records[..] else {
            panic!("{:?}", harness.records)
        };
        let count = record.results.iter().flat_map(|it| &it.samples).count();
        assert_eq!(
            (record.failure.as_ref().unwrap().0, count),
            (reason, samples)
        );
    }
}

#[test]
fn a_duration_alerts_only_if_it_is_what_is_measured() {
    let judged = json!({"analysis": {"objectives": [{"name": "duration"}]}});
    for (spec, expected) in [
        (spec(json!({})), Alerting::Off),
        (spec(judged), Alerting::Unchanged),
        (json!({"steps": [step("load")]}), Alerting::Unchanged),
    ] {
        let mut harness = with_store();
        harness.apply(Kind::Scenario, &spec);
        harness.measure("qps", 5.0);
        let mut results = harness.records[0].results.iter();
        let duration = results.find(|it| it.series.metric == "duration").unwrap();
        assert_eq!((duration.alerting, duration.resolution), (expected, 1.0));
    }
}

#[test]
fn a_record_lacks_no_sample_in_silence_after_a_lost_log() {
    let mut harness = with_store();
    harness.store = down;
    let metric = |number| Metric {
        name: format!("m{number}"),
        ..Metric::default()
    };
    let values = Vec::from_iter(0..8);
    harness.apply(
        Kind::Scenario,
        &spec(json!({"matrix": [{"name": "n", "values": values}]})),
    );
    harness.output.metrics = (0..400).map(metric).collect();
    values.iter().for_each(|_| drop(harness.finish(0)));
    assert!(run_status(&harness).summary.results_truncated);
    let whole = harness.records.pop().unwrap();
    assert_eq!((whole.results.len(), &whole.failure), (8 * 401, &None));

    harness.lose_log(policy(), |_| true);
    assert_eq!(harness.records.pop(), Some(whole));
    let actions = harness.lose_log(policy(), |it| {
        matches!(it.kind(), Kind::Scenario | Kind::Run)
    });
    assert!(
        actions.contains(&"get BenchmarkJob".to_owned()),
        "{actions:?}"
    );
    assert_eq!(
        harness.records.pop().unwrap().failure.unwrap().0,
        Reason::Lost
    );
}

#[test]
fn a_mistake_in_history_is_named_by_its_path() {
    for (fields, expected) in [
        (
            json!({"history": {"testbed": "{{ namespace }}", "commit": "{{ run }}"}}),
            None,
        ),
        (
            json!({"history": {"suite": " "}}),
            Some("spec.history.suite: must not be empty"),
        ),
        (
            json!({"history": {"branch": "{{ run }}"}}),
            Some("spec.history.branch: "),
        ),
        (
            json!({"history": {"against": "a\nb"}}),
            Some("spec.history.against: has a control"),
        ),
        (
            json!({"builds": [{"name": "a", "commit": "{{ sha }}"}]}),
            Some("spec.builds[0].commit: "),
        ),
        (
            json!({"history": {"commit": "{{ n }}"}, "matrix": [{"name": "n", "values": [1]}]}),
            Some("spec.history.commit: "),
        ),
    ] {
        let spec = serde_json::from_value(spec(fields)).unwrap();
        let error = Experiment::check("demo", &spec)
            .err()
            .map(|it| it.to_string());
        let start = error
            .as_deref()
            .map(|it| &it[..expected.map_or(it.len(), str::len)]);
        assert_eq!(start, expected, "{error:?}");
    }
}

/// Only `qps` has points, at 100.
fn history(request: &StoreRequest) -> Option<Outcome> {
    let StoreRequest::ReadBaselines(request) = request else {
        return Some(Outcome::Accepted);
    };
    assert_eq!(request.scope.branch, "main");
    let baseline = |series: &SeriesKey| SeriesBaseline {
        points: [99.9, 100.0, 100.1].repeat(if series.metric == "qps" { 4 } else { 0 }),
        samples_per_point: 1,
        ..SeriesBaseline::default()
    };
    Some(Outcome::Baselines(
        request.series.iter().map(baseline).collect(),
    ))
}

#[test]
fn a_gate_judges_by_a_branch_and_waits_for_it_only_until_the_deadline() {
    use Verdict::{Fail, Inconclusive, Pass};
    type Store = fn(&StoreRequest) -> Option<Outcome>;
    let cases: [(Store, &[(&str, f64)], _, _); 7] = [
        (
            history,
            &[("qps", 50.0)],
            Fail,
            "against the branch's last 12 points",
        ),
        (history, &[("qps", 100.0)], Pass, "every objective is met"),
        (
            history,
            &[("qps", 100.0), ("q-new", 20.0)],
            Pass,
            "every objective is met",
        ),
        (
            history,
            &[("q-new", 20.0)],
            Inconclusive,
            "the branch has no points",
        ),
        (
            down,
            &[("qps", 100.0)],
            Inconclusive,
            "cannot read the results store: refused",
        ),
        (
            |_| None,
            &[("qps", 100.0)],
            Inconclusive,
            "the results store does not answer",
        ),
        (down, &[("qps", 1.0)], Fail, "below 10"),
    ];
    let target = json!({"failure": {"lessThan": {"fixedValue": 10}}});
    let objectives = json!([
        {"name": "speed", "metric": "q*", "better": "higher", "regression": {}},
        {"name": "floor", "metric": "q*", "target": target},
    ]);
    let analysis = json!({"deadline": "1m", "objectives": objectives});
    let spec = spec(json!({"analysis": analysis, "history": {"branch": "pr", "against": "main"}}));
    for (store, values, verdict, cause) in cases {
        let mut harness = with_store();
        harness.store = store;
        harness.apply(Kind::Scenario, &spec);
        let metric = |&(name, value): &(&str, f64)| Metric {
            name: name.into(),
            value,
            ..Metric::default()
        };
        harness.output.metrics = values.iter().map(metric).collect();
        harness.finish(0);
        harness.wait(60);
        let found = run_status(&harness).judgement;
        assert_eq!(found.verdict, Some(verdict), "{}", found.verdict_cause);
        assert!(
            found.verdict_cause.contains(cause),
            "{}",
            found.verdict_cause
        );
    }
}

/// Reports one alert, and returns what is done about it.
fn report(harness: &mut Harness, sent: bool) -> Vec<String> {
    let series = SeriesChange {
        name: "load/".to_owned() + &"x".repeat(300_000),
        change: 0.2,
    };
    let alert = AlertSummary {
        id: "a1".to_owned(),
        series: vec![series],
        last_good: "c1".to_owned(),
        first_bad: "c2".to_owned(),
        sent,
        ..AlertSummary::default()
    };
    let suite = Some("demo".to_owned());
    let list = AlertList {
        scope: Scope::of(&History {
            suite,
            ..History::default()
        }),
        alerts: vec![alert],
        stale_series: 0,
    };
    let scenario = harness.last(Kind::Scenario).meta().uid;
    deliveries(harness.given(vec![Event::Alerts(scenario, Box::new(list))]))
}

fn deliveries(mut actions: Vec<String>) -> Vec<String> {
    actions.retain(|it| it.to_lowercase().contains("alert"));
    actions
}

#[test]
fn an_alert_is_announced_posted_and_marked_and_each_step_is_retried_alone() {
    let [event, post, mark] = [
        "announce Alert",
        "post alert a1",
        "record that alert a1 was sent",
    ];
    type Delivery = fn(&Action) -> Outcome;
    let cases: [(Delivery, &[&str], &[&str]); 4] = [
        (|_| Outcome::Accepted, &[event, post, mark], &[]),
        (|_| unknown(), &[event], &[event, post, mark]),
        (
            |action| match action {
                Action::Announce(_) => Outcome::Accepted,
                _ => unknown(),
            },
            &[event, post],
            &[post, mark],
        ),
        (
            |action| match action {
                Action::Announce(_) => Outcome::Refused(RefusalReason::Forbidden, String::new()),
                _ => Outcome::Accepted,
            },
            &[event, post, mark],
            &[],
        ),
    ];
    for (delivery, first, later) in cases {
        let mut harness = with_store();
        harness.apply(
            Kind::Scenario,
            &spec(json!({"notify": {"secretName": "hook"}})),
        );
        harness.delivery = delivery;
        assert_eq!(report(&mut harness, false), first);
        harness.delivery = |_| Outcome::Accepted;
        assert_eq!(deliveries(harness.wait(1)), later);
        harness.lose_log(policy(), |_| true);
        assert_eq!(report(&mut harness, true), [""; 0]);
    }
}

#[test]
fn an_investigation_runs_only_what_is_known_to_be_the_alerts_commits() {
    let investigating = |commit: &str, image: &str| {
        let mut spec = spec(
            json!({"parameters": {"commit": "c9"}, "history": {"commit": commit}, "investigate": {}}),
        );
        spec["steps"][0]["template"]["spec"]["containers"][0]["image"] = json!(image);
        spec
    };
    let same = serde_json::from_value(investigating("{{ commit }}", "app:nightly")).unwrap();
    let error = Experiment::check("demo", &same).unwrap_err().to_string();
    assert!(
        error.contains("every candidate would measure the same"),
        "{error}"
    );

    for (commit, is_investigated) in [("{{commit}}", true), ("v-{{ commit }}", false)] {
        let mut harness = with_store();
        harness.apply(Kind::Scenario, &investigating(commit, "app:{{ commit }}"));
        harness.measure("qps", 5.0);
        report(&mut harness, true);
        let Object::Scenario(scenario) = harness.last(Kind::Scenario) else {
            unreachable!()
        };
        let status = scenario.status.unwrap();
        assert_eq!(status.investigations.len(), usize::from(is_investigated));
        assert_eq!(
            status.alerts[0]
                .message
                .contains("nothing tells which builds"),
            !is_investigated
        );
    }
}
