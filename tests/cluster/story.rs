//! A bad night, told the next morning from an export, with no cluster in reach.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Lab, Object, With, benchfold};

#[track_caller]
fn offline(lab: &Lab, arguments: &[&str]) -> String {
    let mut command = benchfold();
    let output = command.args(arguments).current_dir(lab.file("")).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs a cluster"]
fn explain_tells_of_a_quota_an_eviction_and_a_timeout_in_order() {
    let lab = Lab::new();
    lab.forbid_by_quota("pods");
    let load = lab.step("load", "[ $(wc -l </shared/starts) -gt 1 ] || hold never");
    let query = lab.step("query", "echo waiting for a lock on orders; hold never");
    lab.apply_steps("nightly", &[load, query.with("/timeout", "5s")]);
    lab.wait_for("runs", |run| run.standing().1 == "QuotaExceeded");
    lab.kubectl(&["delete", "quota", "none"]);
    lab.wait_for("benchmarkjobs", |job| job.standing() == ("Running", ""));
    lab.wait_for_starts(1);
    lab.evict(lab.only("pods").name());
    let run = lab.finished_run("nightly", 1);
    lab.stop_controller();

    let export = offline(&lab, &["log", "export", "log", "--run", run.name()]);
    fs::write(lab.file("nightly.jsonl"), export).unwrap();
    offline(&lab, &["replay", "nightly.jsonl", "--verify"]);
    let explain = ["explain", "scenario/nightly", "nightly.jsonl"];
    let story = offline(&lab, &explain);
    let mut rest = story.as_str();
    for part in [
        "Failed (Timeout)",
        "RECORD",
        "Pending (QuotaExceeded)",
        "the pod is admitted",
        "container main runs",
        "EvictionByEvictionAPI",
        "end attempt 1 (Disrupted)",
        "for attempt 2",
        "container main exited with code 0",
        "Succeeded",
        "container main runs",
        "timer",
        "end attempt 1 (Timeout)",
        "Failed (Timeout)",
        "QUEUED",
    ] {
        let found = rest.split_once(part);
        (_, rest) = found.unwrap_or_else(|| panic!("no {part:?} in its place in\n{story}"));
    }
    assert!(
        story.lines().all(|line| line.chars().count() <= 100),
        "{story}"
    );

    let account = offline(&lab, &[&explain[..], &["-o", "json"]].concat());
    let account: Value = serde_json::from_str(&account).unwrap();
    let timeline = account.items("/timeline");
    for line in timeline.iter().filter(|line| line["cause"].is_object()) {
        let is_cause = |other: &Value| other["position"] == line["cause"]["record"];
        assert!(timeline.iter().any(is_cause), "{line} in\n{story}");
    }
    let jobs = account.items("/jobs").iter();
    let ends: Vec<_> = jobs.map(|job| [&job["about"], &job["phase"]]).collect();
    assert_eq!(
        json!(ends),
        json!([["load", "Succeeded"], ["query", "Failed"]])
    );
    // An export hides output, and the log has it.
    let told = offline(&lab, &["explain", "scenario/nightly", "log"]);
    assert!(told.contains("| waiting for a lock") && !story.contains("waiting for a lock"));
}
