//! The workload's own failures.

use serde_json::{Value, json};

use crate::support::{Lab, Object, With};

/// Runs a step with another after it, sees the failure climb up, and gives its BenchmarkJob.
#[track_caller]
fn fail(lab: &Lab, step: Value, reason: &str) -> Value {
    lab.apply_steps("failing", &[step, lab.step("later", "true")]);
    let run = lab.finished_run("failing", 1);
    let job = lab.only("benchmarkjobs");
    for object in [&job, &run, &lab.only("scenarios")] {
        assert_eq!(object.standing(), ("Failed", reason), "{}", object.name());
    }
    assert_eq!(run.items("/status/results"), [Value::Null; 0]);
    job
}

#[test]
#[ignore = "needs a cluster"]
fn a_non_zero_exit_is_an_error_with_its_code_and_tail_and_skips_later_steps() {
    let lab = Lab::new();
    let script = r#"echo '{"qps": 1'; echo 'disk on fire' >&2; exit 7"#;
    let job = fail(&lab, lab.measured_step("broken", script), "Error");
    assert_eq!(job["status"]["attempts"][0]["end"]["exitCode"], 7);
    assert!(job.text("/status/outputTail").contains("disk on fire"));
    assert!(lab.only("scenarios").message().contains('7'));
    assert_eq!(lab.starts(), ["broken"]);
    let failed = [
        "wait",
        "--for=condition=Failed",
        "--timeout=0",
        "run",
        "--all",
    ];
    lab.kubectl(&failed);
}

#[test]
#[ignore = "needs a cluster"]
fn running_out_of_memory_is_oom_killed_and_retried() {
    let lab = Lab::new();
    let step = lab.step(
        "hungry",
        "sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M count=1",
    );
    let step = step.with_container("resources", json!({"limits": {"memory": "32Mi"}}));
    let job = fail(&lab, step.with("/retries", 1), "OOMKilled");
    assert_eq!(job.endings(), ["OOMKilled", "OOMKilled"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_timeout_saves_the_tail_before_the_pod_goes_and_is_retried() {
    let lab = Lab::new();
    let step = lab.step("slow", "echo still warming up; hold never");
    let step = step.with("/timeout", "3s").with("/retries", 1);
    let job = fail(&lab, step, "Timeout");
    assert_eq!(job.endings(), ["Timeout", "Timeout"]);
    assert!(job.text("/status/outputTail").contains("still warming up"));
    assert_eq!(lab.running_containers(), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn retries_back_off_and_only_the_last_attempt_gives_a_sample() {
    let lab = Lab::new();
    let script = r#"try=$(wc -l </shared/starts); [ $try = 3 ] && echo "{\"try\": $try}""#;
    let step = lab.measured_step("flaky", script).with("/retries", 5);
    lab.apply_steps("flaky", &[step]);
    lab.wait_for("scenarios", |it| it.standing().1 == "BackOff");

    let run = lab.finished_run("flaky", 1);
    assert_eq!(run.standing(), ("Succeeded", ""));
    assert_eq!(run.samples("try"), [3.0]);
    let job = lab.only("benchmarkjobs");
    assert_eq!(job.endings(), ["Error", "Error", ""]);
    let time = |attempt: usize, field: &str| -> chrono::DateTime<chrono::Utc> {
        let attempt = &job["status"]["attempts"][attempt];
        attempt.text(field).parse().unwrap()
    };
    let rests = [1, 2].map(|next| time(next, "/startTime") - time(next - 1, "/end/time"));
    // A kubelet's times are cut to whole seconds.
    assert!(
        rests[0].num_seconds() >= 4 && rests[1].num_seconds() >= 9,
        "{rests:?}"
    );
}

#[test]
#[ignore = "needs a cluster"]
fn exit_0_without_a_usable_result_is_no_result_and_is_not_retried() {
    let lab = Lab::new();
    let cases = [
        ("silent", "echo all done"),
        ("other", r#"echo '{"latency": 3}'"#),
        ("nan", r#"echo '{"qps": NaN}'"#),
    ];
    for (name, script) in cases {
        let step = lab.measured_step(name, script).with("/retries", 2);
        lab.apply_steps(name, &[step.with("/results/expect", ["qps"])]);
    }
    for (name, _) in cases {
        let run = lab.finished_run(name, 1);
        assert_eq!(run.standing(), ("Failed", "NoResult"), "{name}");
        assert_eq!(run.items("/status/results"), [Value::Null; 0], "{name}");
    }
    assert_eq!(lab.starts().len(), cases.len());
}

#[test]
#[ignore = "needs a cluster"]
fn a_result_with_a_bad_exit_code_is_kept_and_not_retried() {
    let lab = Lab::new();
    let step = lab.measured_step("load", r#"echo '{"p95": 9}'; exit 99"#);
    lab.apply_steps("missed", &[step.with("/retries", 2)]);
    let run = lab.finished_run("missed", 1);
    assert_eq!(run.standing(), ("Failed", "Error"));
    assert_eq!((run.samples("p95"), lab.starts().len()), (vec![9.0], 1));
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_ignores_its_signal_is_gone_before_the_next_trial() {
    let lab = Lab::new();
    let script = "trap '' TERM; while :; do echo {{ trial }} >>/shared/ticks; sleep 0.1; done";
    let step = lab.step("deaf", script).with("/timeout", "2s");
    let step = step.with("/template/spec/terminationGracePeriodSeconds", 0);
    let spec = json!({"steps": [step], "repetitions": 3});
    lab.apply(&lab.manifest("Scenario", "deaf", spec));
    assert_eq!(
        lab.finished_run("deaf", 1).standing(),
        ("Failed", "Timeout")
    );
    assert_eq!(lab.running_containers(), 0);
    let ticks = std::fs::read_to_string(lab.file("shared/ticks")).unwrap();
    assert!(ticks.lines().is_sorted(), "{ticks}");
}

/// A kubelet does not shorten a grace period, so the first deletion must give the short one.
#[test]
#[ignore = "needs a cluster"]
fn whoever_deletes_a_pod_first_gives_it_the_short_grace_period() {
    let lab = Lab::new();
    lab.apply_steps("held", &[lab.step("held", "hold never")]);
    lab.wait_for_starts(1);
    assert_eq!(lab.only("pods")["spec"]["terminationGracePeriodSeconds"], 2);
}
