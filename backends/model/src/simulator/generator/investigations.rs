//! Makes a Scenario investigate its alerts, and gives it builds faster than it can run them.

use benchfold_events::Span;
use serde_json::{Value, json};

use super::{named, set_random_fields, step};
use crate::random::Random;
use crate::simulator::environment::output::SPEED;
use crate::simulator::{Manifest, SimEvent, World};

/// For a controller that has a results store. Returns whether a Scenario was fit for it.
pub(crate) fn extend(manifests: &mut Vec<Manifest>, random: &mut Random) -> bool {
    let is_plain =
        |it: &Value| it["steps"].is_array() && it["analysis"].is_null() && it["tuning"].is_null();
    let Some(manifest) = manifests.iter_mut().find(|it| is_plain(&it.spec)) else {
        return false;
    };
    let spec = &mut manifest.spec;
    let mut load = named("load", step(random));
    load["results"] = json!({"parser": "json", "expect": [SPEED]});
    load["template"]["metadata"] = json!({"annotations": {"of": "{{ image }}"}});
    let mut investigate = json!({"maxTrials": random.pick([8, 24, 40])});
    let listing = json!({"template": step(random)["template"], "timeout": "60s"});
    let options = [(40, "candidates", listing), (60, "maxPerDay", json!(1))];
    set_random_fields(random, &mut investigate, options);
    let mut compile = named("compile", step(random));
    compile["forEach"] = json!(["build"]);
    let mut setup = spec["setup"].as_array().cloned().unwrap_or_default();
    if random.percent(60) {
        setup.insert(random.between(0, setup.len() as u64) as usize, compile);
    }
    let commit = random.pick([json!(null), json!("{{ sha }}-{{ build }}")]);
    let is_listed = investigate["candidates"].is_object();
    let kept = [
        "parameters",
        "matrix",
        "warmup",
        "teardown",
        "locks",
        "notify",
        "historyLimit",
        "sameNode",
    ];
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|name, _| kept.contains(&&**name));
    }
    spec["history"] = json!({"commit": commit.filter(|_| !is_listed)});
    (spec["setup"], spec["steps"]) = (json!(setup), json!([load]));
    (spec["triggers"], spec["investigate"]) = (
        json!([{"kind": "ConfigMap", "name": "builds"}]),
        investigate,
    );
    if random.percent(50) {
        spec["locks"] = json!(["a"]);
        let rival = Manifest {
            name: "rival".to_owned(),
            spec: json!({"steps": [named("load", step(random))], "locks": ["a"]}),
            ..manifest.clone()
        };
        manifests.push(rival);
    }
    true
}

impl World {
    pub(crate) fn queue_builds_to_investigate(&mut self) {
        if self
            .manifests
            .iter()
            .any(|it| it.spec["investigate"].is_object())
        {
            let start = self.random.between(5000, 30_000);
            for index in 0..self.random.between(1, 9) {
                let delay = Span::millis(start + 700 * index);
                self.after(
                    delay,
                    SimEvent::Call(|world, _| world.external.builds += 1, 0),
                );
            }
        }
    }
}
