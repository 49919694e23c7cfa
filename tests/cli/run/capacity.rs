//! `capacity`.

use serde_json::{Value, json};

use super::{measuring, samples, with};
use crate::Sandbox;

/// The latency passes 100 above the rate `limit`.
const LOAD: &str = r#"echo '{"p99": {{ 100 * rate / limit }}, "errors": 0}'"#;

fn objectives(more: &[Value]) -> Value {
    let at_most = |name, bound| json!({"name": name, "target": {"failure": {"greaterThan": {"fixedValue": bound}}}});
    json!({"objectives": ([&[at_most("errors", 0), at_most("p99", 100)], more].concat())})
}

fn test(limit: u32, script: &str, more: Value) -> Value {
    let spec = json!({
        "parameters": {"limit": limit},
        "capacity": {"parameter": "rate", "from": 100, "to": 100_000, "resolution": "5%"},
        "analysis": objectives(&[]),
        "steps": [measuring("load", script)],
    });
    with(spec, more)
}

#[track_caller]
fn assert_found(found: &Value, limit: f64, limited_by: &str) {
    let [value, above] = ["value", "failsAt"].map(|it| found[it].as_f64().unwrap());
    assert!(
        value <= limit && limit < above && above <= 1.05 * value,
        "{found}"
    );
    assert_eq!(found["limitedBy"], limited_by);
}

fn run(spec: Value, code: i32) -> Value {
    Sandbox::new()
        .run_scenario(spec, &["-ojson"])
        .exits(code)
        .json()
}

#[test]
fn it_finds_the_edge_and_plots_each_objective() {
    let sandbox = Sandbox::new();
    let flags = ["--log=log", "--report=r.html", "--report=r.json"];
    let ran = sandbox
        .run_scenario(test(1234, LOAD, json!({})), &flags)
        .exits(0);
    ran.prints("objective p99 gives way");
    let run: Value = serde_json::from_str(&sandbox.text("r.json")).unwrap();
    let found = &run["status"]["capacity"][0];
    assert_found(found, 1234.0, "p99");
    assert_eq!(samples(&run, "capacity"), json!([[found["value"]]]));
    assert_eq!(run["status"]["verdict"], "Pass");
    let edge = format!("capacity {}", found["value"].as_f64().unwrap());
    assert_eq!(sandbox.text("r.html").matches(&edge).count(), 2);
    sandbox.write(
        "events.jsonl",
        sandbox.run(&["log", "export", "log"]).exits(0).stdout,
    );
    sandbox
        .run(&["replay", "events.jsonl", "--verify"])
        .exits(0);
}

#[test]
fn it_says_when_the_edge_is_outside_the_range() {
    let beyond = &run(test(200_000, LOAD, json!({})), 0)["status"]["capacity"][0];
    assert_eq!(
        *beyond,
        json!({"parameters": {}, "value": 100_000.0, "limitedBy": "to"})
    );
    let below = &run(test(99, LOAD, json!({})), 1)["status"]["capacity"][0];
    assert_eq!(
        (&below["value"], &below["limitedBy"]),
        (&json!(0.0), &json!("from"))
    );
}

#[test]
fn a_step_that_fails_under_load_does_not_pass_and_an_accident_is_outvoted() {
    let script =
        format!("[ {{{{ rate }}}} -le 900 ] && [ {{{{ trial }}}} != 2 ] || exit 1; {LOAD}");
    for analysis in [objectives(&[]), json!(null)] {
        let run = run(test(5000, &script, json!({"analysis": analysis})), 0);
        assert_found(&run["status"]["capacity"][0], 900.0, "step load");
    }
}

#[test]
fn steps_that_never_succeed_fail_the_run_and_store_no_capacity() {
    let run = run(test(5000, "exit 1 # {{ rate }}", json!({})), 3);
    assert_eq!(run["status"]["capacity"][0]["limitedBy"], "from");
    assert!(!run["status"]["results"].to_string().contains("capacity"));
}

#[test]
fn a_missing_value_is_not_taken_for_a_limit() {
    let script = r#"echo '{"errors": 0, "{{ 'p99' if rate <= limit else 'other' }}": 1}'"#;
    let sandbox = Sandbox::new();
    sandbox
        .run_scenario(test(300, script, json!({})), &[])
        .exits(0)
        .prints("objective p99 has no value");
    let ran = sandbox.run_scenario(test(5, script, json!({})), &["--store=s.db"]);
    ran.exits(3).prints("not even the lowest load works");
    let shown = sandbox
        .run(&["history", "show", "--store=s.db", "-ojson"])
        .json();
    assert_eq!(shown["series"], json!([]));
}

#[test]
fn no_verdict_rests_on_what_lies_within_the_resolution_or_above_to() {
    let at_least = |bound| json!({"analysis": objectives(&[json!({"name": "capacity", "target": {"failure": {"lessThan": {"fixedValue": bound}}}})])});
    let sandbox = Sandbox::new();
    sandbox
        .run_scenario(test(410, LOAD, at_least(400)), &[])
        .exits(0);
    sandbox
        .run_scenario(test(410, LOAD, at_least(405)), &[])
        .exits(4)
        .prints("finer");
    sandbox
        .run_scenario(test(410, LOAD, at_least(430)), &[])
        .exits(1);
    sandbox
        .run_scenario(test(900_000, LOAD, at_least(200_000)), &[])
        .exits(4)
        .prints("`capacity.to`");
    let builds = |head| {
        json!({
            "builds": [{"name": "base"}, {"name": "head", "parameters": {"limit": head}}],
            "analysis": objectives(&[json!({"name": "capacity", "regression": {}})]),
        })
    };
    sandbox
        .run_scenario(test(900_000, LOAD, builds(200_000)), &[])
        .exits(4)
        .prints("`capacity.to`");
    let none = run(test(400, LOAD, builds(1)), 1);
    assert_eq!(none["status"]["objectives"][2]["low"], -1.0);
}

#[test]
fn builds_are_compared_on_it_in_each_cell() {
    let compared = |head: u32, code| {
        let builds = json!([{"name": "base"}, {"name": "head", "parameters": {"limit": head}}]);
        let analysis = objectives(&[json!({"name": "capacity", "regression": {}})]);
        let matrix = json!([{"name": "size", "values": [1, 2]}]);
        let script = LOAD.replace("rate", "rate * size");
        run(
            test(
                1000,
                &script,
                json!({"builds": builds, "matrix": matrix, "analysis": analysis, "parallelism": 4}),
            ),
            code,
        )
    };
    let slower = compared(600, 1);
    for (at, limit) in [1000.0, 600.0, 500.0, 300.0].into_iter().enumerate() {
        assert_found(&slower["status"]["capacity"][at], limit, "p99");
    }
    assert_eq!(
        slower["status"]["objectives"][2]["comparison"],
        "Regression"
    );
    assert_eq!(compared(1001, 0)["status"]["verdict"], "Pass");
}

#[test]
fn it_goes_into_the_history_and_is_judged_by_it() {
    let sandbox = Sandbox::new();
    let run = |limit, commit: &str, more| {
        let flags = ["--store=s.db", "--commit", commit];
        sandbox.run_scenario(test(limit, LOAD, more), &flags)
    };
    for commit in ["a", "b", "c"] {
        run(400, commit, json!({})).exits(0);
    }
    let shown = sandbox
        .run(&["history", "show", "--store=s.db", "-ojson"])
        .json();
    let [series] = &shown["series"].as_array().unwrap()[..] else {
        panic!("{shown}")
    };
    assert_eq!(
        (&series["name"], &series["better"]),
        (&json!("load/capacity"), &json!("higher"))
    );
    assert_eq!(series["points"][2]["value"], 400.0);
    let analysis = objectives(&[json!({"name": "capacity", "regression": {}})]);
    let gated = json!({"analysis": analysis, "history": {"branch": "pr", "against": "main"}});
    run(200, "d", gated)
        .exits(1)
        .prints("capacity regressed by -50.0%");
}

#[test]
fn what_cannot_be_tested_is_refused_with_its_place() {
    let capacity =
        |more| json!({"capacity": with(json!({"parameter": "rate", "from": 1, "to": 9}), more)});
    let latency = json!({"name": "slower", "metric": "p99", "better": "lower", "regression": {}});
    for (more, error) in [
        (
            capacity(json!({"from": 0})),
            "spec.capacity.from: must be above 0",
        ),
        (
            capacity(json!({"to": 1})),
            "spec.capacity.to: must be above `from`",
        ),
        (
            capacity(json!({"resolution": 0.05})),
            "a percentage such as 5%",
        ),
        (
            capacity(json!({"resolution": "0%"})),
            "must be from 0.1% to 100%",
        ),
        (
            json!({"matrix": [{"name": "rate", "values": [1]}]}),
            "is also an axis",
        ),
        (json!({"repetitions": 1000}), "status has room for"),
        (json!({"search": {}}), "does not go with `search`"),
        (
            json!({"analysis": objectives(&[latency]), "profile": "p"}),
            "compare the metric `capacity`",
        ),
    ] {
        Sandbox::new()
            .run_scenario(test(5, LOAD, more), &[])
            .exits(2)
            .says(error);
    }
}
