//! Random steps that need the agent.

use serde_json::{Value, json};

use super::set_random_fields;
use crate::random::Random;
use crate::simulator::Manifest;

pub(crate) fn extend(manifests: &mut [Manifest], random: &mut Random) {
    for spec in manifests.iter_mut().map(|it| &mut it.spec) {
        match spec.get_mut("steps").and_then(Value::as_array_mut) {
            Some(steps) => steps.iter_mut().for_each(|it| extend_step(it, random)),
            None => extend_step(spec, random),
        }
    }
}

fn extend_step(step: &mut Value, random: &mut Random) {
    if !step["template"].is_object() || step["service"] == true {
        return;
    }
    step["template"]["spec"]["containers"][0]["command"] = json!(["bench"]);
    if step["results"].is_object() && random.percent(30) {
        step["results"]["file"] = json!("/out/result.json");
    }
    if step["completions"].is_null() && random.percent(40) {
        (step["replicas"], step["startTogether"]) = (json!(2), json!(true));
    }
    let options = [
        (30, "artifacts", json!(["/out/*.svg"])),
        (15, "agent", json!(true)),
    ];
    set_random_fields(random, step, options);
}
