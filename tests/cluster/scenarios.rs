//! A Scenario's way from `kubectl apply` to its results.

use serde_json::{Value, json};

use crate::support::{Lab, Object, With, cluster};

const SYSBENCH: &str = r#"sysbench cpu --time=1 --cpu-max-prime={{ prime }} run |
    awk '/events per second/ { print "{\"events\": " $4 "}" }'"#;

/// The rows of `kubectl get benchfold` whose names start so.
fn rows(lab: &Lab, start: &str) -> String {
    let table = lab.kubectl(&["get", "benchfold"]);
    let rows = table.lines().filter(|row| row.starts_with(start));
    rows.collect::<Vec<_>>().join("\n")
}

#[test]
#[ignore = "needs a cluster"]
fn three_steps_with_sysbench_succeed_come_to_rest_and_replay() {
    let lab = Lab::new();
    let measure = lab.measured_step("measure", SYSBENCH);
    let steps = [
        lab.step("prepare", "hold go"),
        measure.with_container("image", cluster::image_of("sysbench")),
        lab.step("clean", "true"),
    ];
    let spec = json!({"parameters": {"prime": 1000}, "steps": steps});
    lab.apply(&lab.manifest("Scenario", "cpu", spec));

    lab.wait_for("scenarios", |each| each.standing() == ("Running", ""));
    let name = lab.only("runs").name().to_owned();
    for (kind, wanted) in [
        ("scenario.", ["Running", &name]),
        ("run.", ["Running", "0/3"]),
        ("benchmarkjob.", ["Running", "prepare"]),
    ] {
        let row = rows(&lab, kind);
        assert!(wanted.iter().all(|cell| row.contains(cell)), "{row}");
    }

    lab.release("go");
    let complete = "--for=condition=Complete";
    lab.kubectl(&["wait", complete, "--timeout=420s", "run", &name]);
    let run = lab.finished_run("cpu", 1);
    assert_eq!(run.standing(), ("Succeeded", ""));
    assert!(matches!(run.samples("events")[..], [rate] if rate > 1.0));
    assert_eq!(run.samples("duration").len(), 3);
    let row = rows(&lab, "run.");
    assert!(row.contains("Succeeded") && row.contains("3/3"), "{row}");

    // A second Scenario is the clock: it takes the controller through watches, timers and writes,
    // before and after a restart. Through all of that nothing of the first may be written.
    let before = lab.writes().len();
    let clock = lab.step("wait", "hold never").with("/timeout", "3s");
    lab.apply_steps("clock", std::slice::from_ref(&clock));
    lab.finished_run("clock", 1);
    lab.stop_controller();
    lab.start_controller();
    lab.apply_steps("clock", &[clock.with("/timeout", "2s")]);
    lab.finished_run("clock", 2);
    let mut since = lab.writes().split_off(before);
    assert!(!since.is_empty(), "the audit log misses our writes");
    since.retain(|write| !write.name.starts_with("clock"));
    assert_eq!(since, []);

    lab.stop_controller();
    let replayed = lab.replay();
    for resource in ["scenarios", "runs", "benchmarkjobs"] {
        for live in lab.list(resource) {
            let twin = replayed.iter().find(|each| each.uid() == live.uid());
            let status = twin.map(|twin| as_floats(&twin["status"]));
            assert_eq!(status, Some(as_floats(&live["status"])), "{}", live.name());
        }
    }
}

/// The API server gives `1.0` back as `1`.
fn as_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(as_floats).collect(),
        Value::Object(map) => map.iter().map(|(key, of)| (key, as_floats(of))).collect(),
        other => other.clone(),
    }
}

#[test]
#[ignore = "needs a cluster"]
fn steps_run_in_order_inherit_parameters_and_are_labelled_down_to_pods() {
    let lab = Lab::new();
    let print = r#"hold go; echo '{"size": {{ size }}, "depth": {{ depth }} }'"#;
    let second = lab.measured_step("second", print);
    let steps = [
        lab.measured_step("first", print),
        second.with("/parameters/size", 2),
    ];
    let spec = json!({"parameters": {"size": 1, "depth": 7}, "steps": steps});
    lab.apply(&lab.manifest("Scenario", "chain", spec));

    lab.wait_for("scenarios", |each| each.standing() == ("Running", ""));
    let run = lab.only("runs");
    assert_eq!(run["metadata"]["labels"]["benchfold.dev/scenario"], "chain");
    for resource in ["benchmarkjobs", "jobs", "pods"] {
        let labels = &lab.only(resource)["metadata"]["labels"];
        assert_eq!(labels["benchfold.dev/scenario"], "chain", "{resource}");
        assert_eq!(labels["benchfold.dev/run"], run.name(), "{resource}");
        assert_eq!(labels["benchfold.dev/step"], "first", "{resource}");
    }
    assert_eq!(lab.only("jobs")["spec"]["backoffLimit"], 0);

    lab.release("go");
    let run = lab.finished_run("chain", 1);
    assert_eq!(lab.starts(), ["first", "second"]);
    assert_eq!(run.samples("size"), [1.0, 2.0]);
    assert_eq!(run.samples("depth"), [7.0, 7.0]);
}

#[test]
#[ignore = "needs a cluster"]
fn deleting_a_scenario_removes_all_below_it() {
    let lab = Lab::new();
    let steps = [lab.step("done", "true"), lab.step("busy", "hold never")];
    lab.apply_steps("gone", &steps);
    lab.wait_for_starts(2);

    lab.kubectl(&["delete", "scenario", "gone"]);
    for resource in ["runs", "benchmarkjobs", "jobs", "pods"] {
        lab.wait_until(&format!("no {resource}"), || lab.list(resource).is_empty());
    }
    assert_eq!(lab.starts(), ["done", "busy"]);
}

#[test]
#[ignore = "needs a cluster"]
fn invalid_and_undecodable_objects_say_why_and_disturb_no_other() {
    let lab = Lab::new();
    let good = lab.step("good", "true");
    let bad = lab.step("bad", "true");
    let cases = [
        (
            "field",
            vec![bad.clone().with_container("comand", "x")],
            "command",
        ),
        ("type", vec![bad.clone().with_container("args", 3)], "args"),
        (
            "name",
            vec![lab.step("bad", "echo {{ nowhere }}")],
            "nowhere",
        ),
        (
            "twins",
            vec![bad.clone(), bad.clone()],
            "spec.steps[1].name",
        ),
        // The CRD's pattern admits this, but it does not decode.
        (
            "ages",
            vec![bad.clone().with("/timeout", "99999999d")],
            "timeout",
        ),
        // Only the API server knows this rule.
        (
            "mount",
            vec![bad.clone().with("/template/spec/volumes", json!([]))],
            "shared",
        ),
    ];
    for (name, steps, _) in &cases {
        lab.apply_steps(name, steps);
    }
    lab.apply_alone(bad.with("/timeout", "99999999d"));
    lab.apply_steps("good", std::slice::from_ref(&good));

    for (name, _, hint) in cases {
        let scenario = lab.wait_for("scenarios", |each| each.name() == name && each.is_final());
        assert_eq!(scenario.standing(), ("Failed", "InvalidSpec"), "{name}");
        assert!(scenario.message().contains(hint), "{}", scenario.message());
    }
    let alone = lab.wait_for("benchmarkjobs", |job| job.name() == "bad" && job.is_final());
    assert_eq!(alone.standing(), ("Failed", "InvalidSpec"));
    assert_eq!(lab.finished_run("good", 1).standing(), ("Succeeded", ""));

    lab.apply_steps("ages", &[good]);
    assert_eq!(lab.finished_run("ages", 1).standing(), ("Succeeded", ""));
    assert_eq!(lab.starts(), ["good", "good"]);
}

#[test]
#[ignore = "needs a cluster"]
fn the_api_server_refuses_an_unknown_field_and_a_wrong_type() {
    let lab = Lab::without_controller();
    for (field, value) in [("retrys", json!(1)), ("retries", json!("many"))] {
        let step = lab.step("one", "true").with(&format!("/{field}"), value);
        let manifest = lab.manifest("Scenario", "typo", json!({"steps": [step]}));
        let refusal = lab.try_kubectl(&["apply", "-f", "-"], &manifest.to_string());
        assert!(refusal.unwrap_err().contains(&format!("steps[0].{field}")));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn two_names_of_253_characters_that_differ_only_at_the_end_both_run() {
    let lab = Lab::new();
    // The cuts of derived names fall on dots and hyphens.
    let names = ["1", "2"].map(|end| format!("{}{end}", "a.b-".repeat(63)));
    for name in &names {
        let step = lab.measured_step("load", r#"echo '{"qps": 1}'"#);
        let spec = json!({"steps": [step], "locks": ["shared"], "profile": name});
        lab.apply(&lab.manifest("Scenario", name, spec));
    }
    for name in &names {
        let scenario = lab.wait_for("scenarios", |it| it.name() == name && it.is_final());
        assert_eq!(scenario.standing(), ("Succeeded", ""));
        lab.wait_for("events", |it| {
            it.text("/involvedObject/name") == name && it["reason"] == "RunSucceeded"
        });
        let report = ["report", &format!("scenario/{name}"), "-o", "csv"];
        let report = lab.benchfold(&report).output().unwrap();
        assert!(String::from_utf8_lossy(&report.stdout).contains("qps"));
    }
    assert_eq!(lab.starts().len(), 2);
}
