//! The best cell among those that meet the objectives.

use serde_json::{Value, json};

use super::{manifest, measuring, with};
use crate::Sandbox;

/// The more clients, the more requests a second, and the more errors.
fn sweep(most_errors: i32) -> Value {
    let script = r#"echo '{"qps": {{ clients * 100 }}, "errors": {{ clients - 1 }} }'"#;
    let target = json!({"failure": {"greaterThan": {"fixedValue": most_errors}}});
    json!({
        "matrix": [{"name": "clients", "values": [1, 2, 3, 4]}],
        "steps": [measuring("load", script)],
        "analysis": {"objectives": [{"name": "clean", "metric": "errors", "target": target}]},
        "best": {"step": "load", "metric": "qps", "better": "higher", "withinObjectives": true},
    })
}

#[test]
fn faster_cells_that_miss_an_objective_are_named_and_do_not_win() {
    let sandbox = Sandbox::new();
    let run = sandbox.run_scenario(sweep(1), &["-o", "json"]).exits(1);
    let best = &run.json()["status"]["best"][0];
    assert_eq!(best["parameters"], json!({"clients": 2}));
    assert_eq!(best["runnerUp"], json!({"clients": 1}));
    let rejected = |n: u32| json!({"parameters": {"clients": n}, "value": f64::from(n * 100), "objective": "clean"});
    assert_eq!(best["rejected"], json!([rejected(4), rejected(3)]));
    let ran = sandbox.run_scenario(sweep(1), &[]);
    ran.prints("clients=2 with 200")
        .prints("clients=4 with 400");
}

#[test]
fn what_if_chooses_the_best_by_its_own_objectives() {
    let sandbox = Sandbox::new();
    sandbox.run_scenario(sweep(1), &["--log", "log"]).exits(1);
    sandbox.write("laxer.json", manifest("Scenario", sweep(2)));
    let words = "what-if scenario/test log --analysis laxer.json -o json";
    let run = sandbox.run(&Vec::from_iter(words.split(' '))).exits(1);
    let best = &run.json()["status"]["best"][0];
    assert_eq!(best["parameters"], json!({"clients": 3}));
}

#[test]
fn no_cell_is_the_best_if_each_misses_an_objective() {
    let ran = Sandbox::new().run_scenario(sweep(-1), &[]).exits(1);
    assert!(!ran.stdout.contains("  best\n"), "{}", ran.stdout);
    ran.prints("no cell");
}

#[test]
fn a_cell_is_held_to_the_objectives_of_its_setup() {
    let mut spec = sweep(1);
    let fill = measuring("fill", r#"echo '{"errors": {{ clients - 2 }} }'"#);
    spec["setup"] = json!([with(fill, json!({"forEach": ["clients"]}))]);
    spec["analysis"]["objectives"][0]["step"] = json!("fill");
    let run = Sandbox::new().run_scenario(spec, &["-o", "json"]).exits(1);
    let best = &run.json()["status"]["best"][0];
    assert_eq!(best["parameters"], json!({"clients": 3}));
}

#[test]
fn it_needs_objectives() {
    let mut spec = sweep(1);
    spec.as_object_mut().unwrap().remove("analysis");
    let ran = Sandbox::new().run_scenario(spec, &[]);
    ran.exits(2).says("spec.best.withinObjectives");
}
