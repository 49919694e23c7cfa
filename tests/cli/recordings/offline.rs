//! What the machine would do about our own kinds in a recording.

use serde_json::{Value, json};

use super::{json_lines, outcomes, replay};
use crate::Sandbox;

fn ours(kind: &str, spec: Value) -> Value {
    let metadata = json!({"name": "demo", "uid": "demo"});
    json!({"apiVersion": "benchfold.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}

fn template() -> Value {
    json!({"spec": {"containers": [{"name": "main", "image": "busybox"}]}})
}

fn planned(answer: &Value, verb: &str) -> Option<Value> {
    let mut actions = answer["actions"].as_array().unwrap().iter();
    actions.find_map(|it| it["action"].get(verb).cloned())
}

#[test]
fn a_new_scenario_would_get_a_run() {
    let file = ours(
        "Scenario",
        json!({"steps": [{"name": "one", "template": template()}]}),
    )
    .to_string();
    let answer = replay(&[&file]).exits(0).json();
    assert_eq!(answer["items"][0]["status"]["phase"], "Pending");
    assert_eq!(planned(&answer, "createRun").unwrap()["spec"]["number"], 1);
    let ran = Sandbox::new().run_with_input(&["replay", "-"], &file);
    ran.exits(0)
        .prints("Scenario/demo  createRun")
        .says("holds no Run");
}

#[test]
fn a_benchmark_job_gets_the_status_that_its_recorded_pod_earns() {
    let owner = ours("BenchmarkJob", json!({"template": template()}));
    let new = planned(&replay(&[owner.to_string()]).json(), "createJob").unwrap();
    let job = json!({"kind": "Job", "metadata": {
        "name": new["name"], "labels": new["labels"], "ownerReferences": [new["owner"]],
    }});
    let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
    let pod = json!({
        "kind": "Pod",
        "metadata": {"name": "pod", "labels": new["labels"], "ownerReferences": [{"kind": "Job", "name": new["name"]}]},
        "status": {"phase": "Failed", "containerStatuses": [{"name": "main", "state": killed}]},
    });
    let file = json_lines(&[pod, job, owner]);
    assert_eq!(
        outcomes(replay(&[&file])),
        ["BenchmarkJob demo Failed OOMKilled"]
    );
    assert_eq!(planned(&replay(&[&file]).json(), "createJob"), None);
}

#[test]
fn an_invalid_provider_gets_the_status_that_says_so() {
    let provider = ours(
        "MetricsProvider",
        json!({"type": "prometheus", "url": "nonsense"}),
    );
    assert_eq!(
        outcomes(replay(&[provider.to_string()])),
        ["MetricsProvider demo Failed InvalidSpec"]
    );
}
