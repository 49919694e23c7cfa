//! A search and a capacity test, across kills of the controller.

use serde_json::{Value, json};

use crate::support::{Lab, Object};

/// Runs `script` in each trial. The controller is killed in the third, and in the sixth it loses its
/// log as well. Gives the Run, and the values that its trials really ran with.
fn run_through_kills(script: &str, name: &str, mut spec: Value) -> (Value, Vec<String>) {
    let lab = Lab::new();
    let script = format!(
        "echo {{{{ {name} }}}} >>/shared/values
        case {{{{ trial }}}} in 3 | 6) hold {{{{ trial }}}}; esac
        {script}"
    );
    spec["steps"] = json!([lab.measured_step("load", &script)]);
    lab.apply(&lab.manifest("Scenario", "test", spec));
    for trial in [3, 6] {
        lab.wait_for_starts(trial);
        lab.kill_controller();
        lab.release(&trial.to_string());
        if trial == 6 {
            std::fs::remove_dir_all(lab.file("log")).unwrap();
        }
        lab.start_controller();
    }
    let run = lab.finished_run("test", 1);
    assert_eq!(run.standing(), ("Succeeded", ""));
    let values = std::fs::read_to_string(lab.file("shared/values")).unwrap();
    (run, values.lines().map(str::to_owned).collect())
}

#[test]
#[ignore = "needs a cluster"]
fn a_search_runs_each_chosen_trial_once() {
    let spec = json!({
        "matrix": [{"name": "n", "range": {"from": 0, "to": 6}}],
        "search": {"trials": 9, "seed": 1},
        "best": {"step": "load", "metric": "qps", "better": "higher"},
    });
    let script = r#"[ {{ n }} != 6 ] && echo '{"qps": {{ 100 + n }} }'"#;
    let (run, values) = run_through_kills(script, "n", spec);
    let choices = run.items("/status/progress/choices").iter();
    assert_eq!(
        values,
        Vec::from_iter(choices.map(|it| it["cell"][0].to_string()))
    );
    let best = &run["status"]["best"][0];
    assert_eq!((values.len(), &best["parameters"]), (9, &json!({"n": 5})));
    assert_eq!(best["value"].as_f64(), Some(105.0));
}

#[test]
#[ignore = "needs a cluster"]
fn a_capacity_test_runs_each_chosen_load_once() {
    let target = json!({"failure": {"greaterThan": {"fixedValue": 50}}});
    let spec = json!({
        "capacity": {"parameter": "rate", "from": 10, "to": 1000, "resolution": "30%"},
        "analysis": {"objectives": [{"name": "p99", "target": target}]},
    });
    let script = r#"[ {{ rate }} -lt 80 ] && echo '{"p99": {{ rate }} }'"#;
    let (run, values) = run_through_kills(script, "rate", spec);
    assert_eq!(values, ["10", "20", "40", "80", "57", "48", "57", "48"]);
    let found = &run["status"]["capacity"][0];
    assert_eq!(
        (found["value"].as_f64(), found.text("/limitedBy")),
        (Some(48.0), "p99")
    );
    assert_eq!(run["status"]["verdict"], "Pass");
}
