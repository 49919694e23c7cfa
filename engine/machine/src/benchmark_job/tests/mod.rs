//! Tests of a BenchmarkJob's life.

use benchfold_events::*;
use serde_json::{Value, json};

mod companions;

use crate::harness::{Harness, exit, step};

const NOTHING: [&str; 0] = [];

fn spec(mut fields: Value) -> Value {
    fields["template"] = step("")["template"].take();
    fields
}

fn running(fields: Value) -> Harness {
    let mut harness = Harness::new();
    assert_eq!(
        harness.apply(Kind::BenchmarkJob, &spec(fields)),
        ["create Job 1.1", "BenchmarkJob is Pending Starting"]
    );
    assert_eq!(
        harness.container(ContainerState::Running(harness.now())),
        ["BenchmarkJob is Running"]
    );
    harness
}

fn status(harness: &Harness) -> BenchmarkJobStatus {
    let Object::BenchmarkJob(job) = harness.last(Kind::BenchmarkJob) else {
        unreachable!()
    };
    job.status.unwrap()
}

#[test]
fn a_job_is_not_deleted_with_unsaved_output_before_its_pods_are_listed() {
    let policy = Policy {
        artifacts: Some("s3://bucket".into()),
        ..Policy::default()
    };
    let mut harness = running(json!({}));
    harness.allow(policy.clone());
    harness.delivery = |_| Outcome::Unknown {
        cause: "the storage is down".into(),
        retry_after: None,
    };
    assert!(harness.finish(0).contains(&"save artifacts".to_owned()));
    let actions = harness.lose_log(policy, |it| it.kind() != Kind::Pod);
    let at = |action: &str| actions.iter().position(|done| done == action).unwrap();
    assert!(at("survey") < at("delete Job"), "{actions:?}");
}

#[test]
fn a_finished_container_is_read_once_and_its_metrics_stored() {
    let mut harness = running(json!({"results": {"parser": "json"}}));
    harness.output.metrics = vec![Metric {
        name: "qps".into(),
        value: 12.0,
        ..Metric::default()
    }];
    assert_eq!(
        harness.finish(0),
        ["read output", "BenchmarkJob is Succeeded"]
    );
    assert_eq!(
        status(&harness)
            .metrics
            .iter()
            .map(|(metric, _)| &metric.name)
            .collect::<Vec<_>>(),
        ["qps", "duration"]
    );
    assert_eq!(harness.wait(1_000_000), NOTHING);
}

#[test]
fn a_missing_metric_is_no_success() {
    let mut harness =
        running(json!({"results": {"parser": "json", "expect": ["qps"]}, "retries": 3}));
    assert_eq!(
        harness.finish(0),
        ["read output", "BenchmarkJob is Failed NoResult"]
    );
}

#[test]
fn a_failure_is_retried_after_a_back_off_until_the_retries_are_spent() {
    let mut harness = running(json!({"retries": 1}));
    harness.output.text = "no such table\n".into();
    assert_eq!(
        harness.finish(3),
        [
            "read output",
            "BenchmarkJob is Running BackOff",
            "delete Job"
        ]
    );
    assert_eq!(harness.wait(4), NOTHING);
    assert_eq!(
        harness.wait(1),
        ["create Job 1.2", "BenchmarkJob is Running Starting"]
    );
    assert_eq!(
        harness.finish(3),
        ["read output", "BenchmarkJob is Failed Error"]
    );
    assert_eq!(status(&harness).output_tail, "no such table");
}

#[test]
fn a_timeout_stores_the_tail_before_the_pod_is_deleted() {
    let mut harness = running(json!({"timeout": "1m"}));
    assert_eq!(harness.wait(59), NOTHING);
    assert_eq!(
        harness.wait(1),
        [
            "survey",
            "read output",
            "BenchmarkJob is Running Timeout",
            "delete Job",
            "delete Pod",
            "survey",
            "BenchmarkJob is Running Timeout",
            "survey",
            "BenchmarkJob is Failed Timeout"
        ]
    );
}

#[test]
fn a_survey_from_before_the_deadline_confirms_no_timeout() {
    let mut harness = running(json!({"timeout": "1m"}));
    harness.skip(59);
    harness.latency = 3;
    let actions = harness.remove(Kind::Job);
    assert_eq!(actions[..3], ["survey", "survey", "read output"]);
}

#[test]
fn an_evicted_pod_gives_no_sample_even_if_it_exits_with_zero() {
    let mut harness = running(json!({}));
    let pod = Pod {
        disruption: Some(Cause::default()),
        ..harness.pod(exit(0, harness.now()))
    };
    let actions = harness.see(Object::Pod(Box::new(pod)));
    assert_eq!(
        actions[..3],
        ["survey", "BenchmarkJob is Running Disrupted", "delete Job"]
    );
    assert!(
        actions.contains(&"create Job 1.2".to_owned()),
        "{actions:?}"
    );
    assert!(status(&harness).metrics.is_empty());
}

#[test]
fn a_wait_shows_its_cause_at_once_and_ends_at_the_start_timeout() {
    let mut harness = Harness::new();
    harness.apply(
        Kind::BenchmarkJob,
        &spec(json!({"startTimeout": "30s", "retries": 3})),
    );
    let cause = Cause {
        reason: "ErrImagePull".into(),
        message: "not found".into(),
    };
    assert_eq!(
        harness.container(ContainerState::Waiting(cause)),
        ["BenchmarkJob is Pending ImagePull"]
    );
    assert_eq!(harness.wait(29), NOTHING);
    assert_eq!(
        harness.wait(1).last().unwrap(),
        "BenchmarkJob is Failed ImagePull"
    );
}

#[test]
fn the_stage_of_a_start_is_written_only_once_the_start_is_slow() {
    let mut harness = Harness::new();
    harness.apply(Kind::BenchmarkJob, &spec(json!({})));
    let creating = ContainerState::Waiting(Cause::bounded("ContainerCreating", ""));
    assert_eq!(harness.container(creating), NOTHING);
    assert_eq!(harness.wait(9), NOTHING);
    assert_eq!(harness.wait(1), ["BenchmarkJob is Pending Starting"]);
    assert!(status(&harness).common.message.starts_with("pod "));
}

#[test]
fn time_in_a_queue_does_not_count() {
    let mut harness = Harness::new();
    harness.apply(Kind::BenchmarkJob, &spec(json!({})));
    let Object::Job(job) = harness.last(Kind::Job) else {
        unreachable!()
    };
    assert_eq!(
        harness.see(Object::Job(Box::new(Job {
            suspended: true,
            ..*job.clone()
        }))),
        ["BenchmarkJob is Pending Suspended"]
    );
    assert_eq!(harness.wait(1_000_000), NOTHING);
    assert_eq!(
        harness.see(Object::Job(job)),
        ["BenchmarkJob is Pending Starting"]
    );
}

#[test]
fn an_edit_replaces_the_job_and_metadata_changes_nothing() {
    let mut harness = running(json!({}));
    harness.finish(0);
    assert_eq!(
        harness.annotate(Kind::BenchmarkJob, "benchfold.dev/note", "x"),
        NOTHING
    );
    assert_eq!(
        harness.apply(Kind::BenchmarkJob, &spec(json!({"retries": 1}))),
        [
            "delete Job",
            "BenchmarkJob is Pending Stopping",
            "survey",
            "create Job 2.1",
            "BenchmarkJob is Pending Starting"
        ]
    );
}

#[test]
fn a_whole_result_with_a_bad_exit_code_is_kept_and_never_retried() {
    for (parser, code, is_measured) in [
        ("json", 99, true),
        ("json", 1, true),
        ("json", 139, false),
        ("time", 1, false),
    ] {
        let mut harness = running(json!({"results": {"parser": parser}, "retries": 3}));
        harness.output.metrics = vec![Metric {
            name: "p95".into(),
            value: 0.9,
            ..Metric::default()
        }];
        harness.finish(code);
        let status = status(&harness);
        let wanted = match is_measured {
            true => (Some(Reason::Error), Some(0.9)),
            false => (Some(Reason::BackOff), None),
        };
        assert_eq!((status.common.reason, status.metrics.get("p95")), wanted);
    }
}

#[test]
fn the_result_of_one_pod_of_several_does_not_pass_for_the_steps() {
    let mut harness = Harness::new();
    let fields = json!({"results": {"parser": "json"}, "retries": 3, "replicas": 2});
    harness.apply(Kind::BenchmarkJob, &spec(fields));
    harness.output.metrics = vec![Metric {
        name: "rps".into(),
        value: 5.0,
        combine: Combine::Rate,
        ..Metric::default()
    }];
    harness.finish(99);
    let status = status(&harness);
    assert_eq!(status.common.phase, Phase::Failed);
    assert_eq!(
        ["rps", "rps[0]"].map(|it| status.metrics.get(it)),
        [None, Some(5.0)]
    );
}

#[test]
fn a_tools_own_objection_fails_the_step_with_its_metrics_whatever_the_exit_code() {
    let mut harness = running(json!({"results": {"parser": "k6"}, "retries": 3}));
    harness.output.no_result = Some("a threshold was crossed".into());
    let actions = harness.measure("p95", 0.9);
    assert_eq!(actions, ["read output", "BenchmarkJob is Failed NoResult"]);
    assert_eq!(status(&harness).metrics.get("p95"), Some(0.9));
}

#[test]
fn a_stop_waits_only_a_moment_for_a_slow_output() {
    let mut harness = running(json!({"results": {"parser": "json"}}));
    harness.is_output_stalled = true;
    assert_eq!(harness.finish(0), ["read output"]);
    let stop = harness.annotate(Kind::BenchmarkJob, keys::STOP, "Cancelled");
    assert_eq!(stop, NOTHING);
    let actions = harness.wait(2);
    assert_eq!(
        actions.last().unwrap(),
        "BenchmarkJob is Cancelled Cancelled"
    );
}

#[test]
fn a_slow_output_shows_in_the_status_and_is_asked_for_once() {
    let mut harness = running(json!({"results": {"parser": "json"}}));
    harness.is_output_stalled = true;
    harness.finish(0);
    assert_eq!(harness.wait(10), ["BenchmarkJob is Running"]);
    assert!(
        status(&harness)
            .common
            .message
            .starts_with("reading the output")
    );
    assert_eq!(harness.wait(1000), NOTHING);
}

#[test]
fn a_timeout_gives_up_on_a_slow_tail() {
    let mut harness = running(json!({"timeout": "1m"}));
    harness.is_output_stalled = true;
    assert_eq!(harness.wait(60), ["survey", "read output"]);
    let actions = harness.wait(10);
    assert!(actions.contains(&"delete Pod".to_owned()), "{actions:?}");
    assert_eq!(actions.last().unwrap(), "BenchmarkJob is Failed Timeout");
}

#[test]
fn a_warning_counts_by_its_meaning_and_not_by_its_words() {
    let mut harness = Harness::new();
    harness.apply(Kind::BenchmarkJob, &spec(json!({})));
    let job = harness.last(Kind::Job).meta().uid;
    let mut warning = Warning::new(job, Version(1), Cause::bounded("", "exceeded quota"));
    warning.cause.message = "(hidden)".into();
    assert_eq!(
        harness.warn(warning),
        ["BenchmarkJob is Pending QuotaExceeded"]
    );
}

#[test]
fn metrics_that_no_status_could_hold_are_no_result() {
    let mut harness = running(json!({"results": {"parser": "json"}}));
    let metric = |index| Metric {
        name: format!("{index}{}", "<".repeat(190)),
        ..Metric::default()
    };
    harness.output.metrics = (0..500).map(metric).collect();
    assert_eq!(
        harness.finish(0).last().unwrap(),
        "BenchmarkJob is Failed NoResult"
    );
}

#[test]
fn an_eviction_after_a_failure_does_not_repeat_it() {
    let mut harness = running(json!({}));
    let mut pod = harness.pod(exit(99, harness.now()));
    pod.disruption = Some(Cause::default());
    pod.meta.deleting = Some(harness.now() + Span::seconds(1));
    let actions = harness.see(Object::Pod(Box::new(pod)));
    assert_eq!(actions.last().unwrap(), "BenchmarkJob is Failed Error");
}

#[test]
fn the_objection_of_one_pod_of_several_ends_the_step_at_once() {
    let mut harness = Harness::new();
    let fields = json!({"results": {"parser": "k6"}, "retries": 3, "replicas": 2});
    harness.apply(Kind::BenchmarkJob, &spec(fields));
    harness.output.no_result = Some("a threshold was crossed".into());
    harness.measure("p95", 0.9);
    let status = status(&harness);
    assert_eq!(status.common.phase, Phase::Failed);
    assert_eq!(status.metrics.get("p95[0]"), Some(0.9));
}

#[test]
fn a_pod_that_passes_its_own_storage_limit_has_failed() {
    let mut harness = running(json!({}));
    let pod = Pod {
        phase: PodPhase::Failed,
        cause: Some(Cause::bounded("Evicted", "")),
        over_storage_limit: true,
        ..harness.pod(exit(0, harness.now()))
    };
    let actions = harness.see(Object::Pod(Box::new(pod)));
    assert_eq!(actions.last().unwrap(), "BenchmarkJob is Failed Error");
    assert_eq!(status(&harness).attempts.len(), 1);
}
