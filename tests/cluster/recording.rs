//! `record`, kubectl's own recordings, and what an export must not hold.

use std::fs;

use serde_json::{Value, json};

use crate::support::{BUSYBOX, Lab, Object, Process, With, benchfold, cluster};

/// Runs the binary with no cluster in reach, and gives what it printed.
#[track_caller]
fn offline(lab: &Lab, arguments: &[&str]) -> String {
    let output = benchfold()
        .args(arguments)
        .current_dir(lab.file(""))
        .output()
        .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(
        output.status.success() && !stderr.contains("will not verify"),
        "{stdout}{stderr}"
    );
    stdout
}

fn standings(lab: &Lab, files: &[&str]) -> Vec<String> {
    let answer = offline(lab, &[&["replay", "-o", "json"], files].concat());
    let answer: Value = serde_json::from_str(&answer).unwrap();
    let describe = |it: &Value| format!("{} {} {}", it.name(), it.standing().0, it.standing().1);
    let mut all: Vec<_> = answer.items("/items").iter().map(describe).collect();
    all.sort();
    all
}

#[test]
#[ignore = "needs a cluster"]
fn record_and_kubectl_tell_the_same_story_of_plain_jobs() {
    let lab = Lab::without_controller();
    let mut record = Process::start(&mut lab.benchfold(&["record"]), &lab.file("record"));
    let watch = |resource: &str, format: &str| {
        let mut command = cluster::kubectl();
        command.args([
            "get",
            resource,
            "-n",
            &lab.namespace,
            "-w",
            "--output-watch-events",
            "-o",
            format,
        ]);
        Process::start(&mut command, &lab.file(resource))
    };
    let watches = [watch("jobs", "json"), watch("pods", "yaml")];
    for (name, script, cpu) in [
        ("good", "true", "0"),
        ("bad", "exit 7", "0"),
        ("big", "true", "999"),
    ] {
        let container = json!({
            "name": "main", "image": BUSYBOX, "command": ["sh", "-c", script],
            "resources": {"requests": {"cpu": cpu}},
        });
        let pod = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
        lab.apply(&json!({
            "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
            "spec": {"backoffLimit": 0, "template": pod},
        }));
    }
    let expected = [
        "bad Failed Error",
        "big Pending Unschedulable",
        "good Succeeded ",
    ];
    lab.wait_until("both Jobs to end in all recordings", || {
        let has_ends =
            |text: String| text.contains("completionTime") && text.contains("BackoffLimitExceeded");
        has_ends(watches[0].stdout())
            && record.stdout().contains("BackoffLimitExceeded")
            && watches[1].stdout().contains("Unschedulable")
            && standings(&lab, &["record.out"]) == expected
    });
    record.signal("INT");
    assert_eq!(record.exit_code(), Some(0), "{}", record.stderr());
    drop(watches);
    for format in ["json", "yaml"] {
        let list = lab.kubectl(&["get", "jobs,pods,events", "-o", format]);
        fs::write(lab.file(format), list).unwrap();
    }
    for files in [
        &["record.out"][..],
        &["pods.out", "jobs.out"],
        &["json"],
        &["yaml"],
    ] {
        assert_eq!(standings(&lab, files), expected, "{files:?}");
    }
    assert_eq!(lab.writes().len(), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_recording_hides_secrets_and_replays_to_the_same_phases_and_reasons() {
    let lab = Lab::new();
    let record = |name: &str, flags: &[&str]| {
        let mut command = lab.benchfold(&["record"]);
        Process::start(command.args(flags), &lab.file(name))
    };
    let mut recorders = [record("hidden", &[]), record("kept", &["--keep-secrets"])];
    let env = json!([{"name": "KEY", "value": "CANARY"}]);
    let step = lab.step("load", "echo $KEY; exit 7");
    lab.apply_steps("leaky", &[step.with_container("env", env)]);
    let run = lab.finished_run("leaky", 1);
    for file in ["hidden.out", "kept.out"] {
        let failed = format!("{} Failed Error", run.name());
        lab.wait_until("the Run's end", || {
            fs::read_to_string(lab.file(file))
                .unwrap()
                .contains(r#""phase":"Failed""#)
                && standings(&lab, &[file]).contains(&failed)
        });
    }
    for recorder in &mut recorders {
        recorder.signal("INT");
        assert_eq!(recorder.exit_code(), Some(0), "{}", recorder.stderr());
    }
    assert_eq!(
        recorders.map(|it| it.stdout().contains("CANARY")),
        [false, true]
    );
    assert_eq!(
        standings(&lab, &["hidden.out"]),
        standings(&lab, &["kept.out"])
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_troubled_run_is_exported_without_its_secrets_and_verifies() {
    let lab = Lab::new();
    lab.kubectl(&[
        "create",
        "secret",
        "generic",
        "key",
        "--from-literal=KEY=CANARY-secret",
    ]);
    lab.forbid_by_quota("pods");
    let step = lab
        .step("load", r#"[ "$KEY" ] && echo "$LITERAL"; hold never"#)
        .with_container("envFrom", json!([{"secretRef": {"name": "key"}}]))
        .with_container(
            "env",
            json!([{"name": "LITERAL", "value": "CANARY-literal"}]),
        )
        .with("/timeout", "25s");
    lab.apply_steps("troubled", &[step]);
    lab.apply_steps(
        "bystander",
        &[lab.step("idle", "true").with("/startTimeout", "1s")],
    );
    lab.finished_run("bystander", 1);
    lab.wait_for("runs", |run| {
        !run.is_final() && run.standing().1 == "QuotaExceeded"
    });
    lab.kubectl(&["delete", "quota", "none"]);
    lab.wait_for_starts(1);
    let pod = lab.wait_for("pods", |pod| pod.name().starts_with("troubled"));
    lab.evict(pod.name());
    let run = lab.finished_run("troubled", 1);
    lab.stop_controller();

    let kept = offline(&lab, &["log", "export", "log", "--keep-secrets"]);
    assert!(kept.contains(r#""outputTail":"CANARY-literal"#));
    assert!(!(kept + &lab.controller_output()).contains("CANARY-secret"));
    for flags in [&[][..], &["--run", run.name()]] {
        let file = offline(&lab, &[&["log", "export", "log"], flags].concat());
        assert!(!file.contains("CANARY") && file.contains("QuotaExceeded"));
        assert_eq!(file.contains("bystander"), flags.is_empty());
        fs::write(lab.file("export.jsonl"), file).unwrap();
        let story = offline(
            &lab,
            &["explain", &format!("run/{}", run.name()), "export.jsonl"],
        );
        let places =
            ["(QuotaExceeded)", "(Disrupted)", "attempt 2 (Timeout)"].map(|it| story.find(it));
        assert!(places[0].is_some() && places.is_sorted(), "{story}");
        let answer = offline(&lab, &["replay", "export.jsonl", "--verify", "-o", "json"]);
        let answer: Value = serde_json::from_str(&answer).unwrap();
        let mut items = answer.items("/items").iter();
        let job =
            items.find(|it| it["kind"] == "BenchmarkJob" && it.name().starts_with("troubled"));
        assert_eq!(job.unwrap().endings(), ["Disrupted", "Timeout"]);
    }
}
