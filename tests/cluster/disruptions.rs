//! Pods and Jobs that are taken away. None of these steps has `retries`.

use serde_json::{Value, json};

use crate::support::{BUSYBOX, Lab, Object, With, run};

/// Prints how often it has been started. Like many tools, it reports and exits with 0 when it is
/// told to stop, and that result must not count.
const POLITE: &str = r#"
    try=$(wc -l </shared/starts)
    report() { echo "{\"try\": $try}"; exit 0; }
    trap '[ -z $LINGER ] || hold go; report' TERM
    touch /shared/armed-$try
    [ $try -gt 1 ] || hold go
    report"#;

fn start() -> Lab {
    start_with(|step| step)
}

fn start_with(edit: impl FnOnce(Value) -> Value) -> Lab {
    let lab = Lab::new();
    lab.apply_steps("shaken", &[edit(lab.measured_step("polite", POLITE))]);
    lab.wait_for("benchmarkjobs", |job| job.standing() == ("Running", ""));
    lab.wait_until("the script", || lab.file("shared/armed-1").exists());
    lab
}

#[track_caller]
fn repeated_after(lab: &Lab, reason: &str) {
    let run = lab.finished_run("shaken", 1);
    assert_eq!(run.standing(), ("Succeeded", ""));
    assert_eq!(lab.only("benchmarkjobs").endings(), [reason, ""]);
    assert_eq!(run.samples("try"), [2.0]);
}

#[test]
#[ignore = "needs a cluster"]
fn an_evicted_pod_is_disrupted_and_its_sample_dropped() {
    let lab = start();
    lab.evict(lab.only("pods").name());
    repeated_after(&lab, "Disrupted");
    let report = |format| run(&mut lab.benchfold(&["report", "-o", format]), "").unwrap();
    for (format, image) in [
        ("text", format!("{BUSYBOX} (sha256:")),
        ("html", "sha256:".to_owned()),
    ] {
        let (report, image) = (report(format), format!("Image of polite: {image}"));
        for part in [
            "Nodes: node.",
            &image,
            "Disrupted: 1 attempt was repeated, of polite.",
        ] {
            assert!(report.contains(part), "no {part} in {report}");
        }
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_preempted_pod_is_disrupted() {
    // Both pods want one port of the one node.
    let ports = json!([{"containerPort": 80, "hostPort": 8080}]);
    // Only the pod tells why it goes, so it stays until that has been read.
    let linger = json!([{"name": "LINGER", "value": "yes"}]);
    let lab = start_with(|step| {
        step.with_container("ports", ports.clone())
            .with_container("env", linger)
    });
    let spec = json!({
        "priorityClassName": "system-cluster-critical",
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": BUSYBOX, "command": ["true"], "ports": ports}],
    });
    let urgent = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "urgent"}});
    lab.apply(&urgent.with("/spec", spec));
    lab.wait_for("benchmarkjobs", |job| {
        job.endings().first() == Some(&"Disrupted")
    });
    lab.release("go");
    repeated_after(&lab, "Disrupted");
    let job = lab.only("benchmarkjobs");
    let message = job.text("/status/attempts/0/end/message");
    assert!(message.to_lowercase().contains("preempt"), "{message}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_deleted_pod_is_disrupted() {
    let lab = start();
    lab.kubectl(&["delete", "pod", lab.only("pods").name(), "--wait=false"]);
    repeated_after(&lab, "Disrupted");
}

#[test]
#[ignore = "needs a cluster"]
fn disruptions_have_a_bounded_budget() {
    let lab = Lab::new();
    lab.apply_steps("hounded", &[lab.step("victim", "hold never")]);
    for attempt in 1..=6 {
        lab.wait_for_starts(attempt);
        lab.kubectl(&["delete", "pods", "--all", "--wait=false"]);
    }
    let run = lab.finished_run("hounded", 1);
    assert_eq!(run.standing(), ("Failed", "Disrupted"));
    assert_eq!(lab.only("benchmarkjobs").endings(), ["Disrupted"; 6]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_deleted_by_hand_is_lost_and_repeated() {
    let lab = start();
    lab.kubectl(&["delete", "job", lab.only("jobs").name()]);
    repeated_after(&lab, "Lost");
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_ended_and_went_while_we_were_down_is_lost_and_repeated() {
    let lab = start();
    lab.kill_controller();
    lab.release("go");
    let job = lab.wait_for("jobs", |job| job["status"]["succeeded"] == 1);
    lab.kubectl(&["delete", "job", job.name()]);
    lab.wait_until("its pod to go", || lab.list("pods").is_empty());
    lab.start_controller();
    repeated_after(&lab, "Lost");
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_deleted_after_its_result_was_stored_does_not_run_again() {
    let lab = Lab::new();
    let steps = [
        lab.measured_step("first", r#"echo '{"qps": 9}'"#),
        lab.step("second", "hold go"),
    ];
    lab.apply_steps("kept", &steps);
    lab.wait_for_starts(2);
    lab.kill_controller();
    let first = ["-l", "benchfold.dev/step=first"];
    let deleted = lab.kubectl(&["delete", "jobs", first[0], first[1], "-o", "name"]);
    assert_eq!(deleted.lines().count(), 1);
    std::fs::remove_dir_all(lab.file("log")).unwrap();
    lab.start_controller();
    lab.release("go");

    assert_eq!(lab.finished_run("kept", 1).samples("qps"), [9.0]);
    assert_eq!(lab.starts(), ["first", "second"]);
}
