//! Random `forEach`, objects that steps use, `sameNode` and `best`.

use serde_json::{Value, json};

use super::{named, service, set_random_fields, step};
use crate::random::Random;
use crate::simulator::Manifest;
use crate::simulator::environment::output::SPEED;

pub(crate) fn extend(manifests: &mut [Manifest], random: &mut Random) {
    let scenarios = manifests.iter_mut().map(|it| &mut it.spec);
    for spec in scenarios.filter(|it| it["steps"].is_array()) {
        let is_judged = spec["analysis"].is_object();
        let best =
            json!({"step": "load", "metric": SPEED, "better": "lower", "withinObjectives": true});
        let options = [
            (
                40 * u64::from(spec["builds"].is_array()),
                "sameNode",
                json!(true),
            ),
            (30 * u64::from(is_judged), "best", best),
        ];
        set_random_fields(random, spec, options);
        if !random.percent(30) {
            continue;
        }
        if spec["matrix"].is_null() && !is_judged {
            spec["matrix"] = json!([{"name": "size", "values": [1, 2]}]);
        }
        if random.percent(40) {
            push(spec, "setup", named("fill", step(random)));
        }
        let axis = spec["matrix"][0]["name"]
            .as_str()
            .unwrap_or("build")
            .to_owned();
        let choices = [vec![], vec![&*axis], vec![&*axis], vec!["build"]];
        if random.percent(70) {
            let (list, object) = (random.pick(["setup", "setup", "steps"]), object(random));
            let at = list.unwrap_or("setup");
            let is_claim = object["resource"]["manifest"]["kind"] == "PersistentVolumeClaim";
            let steps = spec["steps"].as_array_mut().into_iter().flatten();
            steps.filter(|_| is_claim).for_each(mount_claim);
            spec[at] = [object].into_iter().chain(items(spec, at)).collect();
        }
        for list in ["setup", "teardown"] {
            let steps = spec.get_mut(list).and_then(Value::as_array_mut);
            for step in steps.into_iter().flatten() {
                step["forEach"] = json!(random.pick(&choices));
            }
        }
    }
}

fn items(spec: &Value, list: &str) -> Vec<Value> {
    spec[list].as_array().cloned().unwrap_or_default()
}

fn push(spec: &mut Value, list: &str, step: Value) {
    spec[list] = items(spec, list).into_iter().chain([step]).collect();
}

fn object(random: &mut Random) -> Value {
    let mut step = service("object", random);
    let template = step["template"].take();
    let manifest = match random.between(0, 9) {
        0..=5 => json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"}),
        6 => json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"of": "{{ step }}"}}),
        7 => json!({"apiVersion": "v1", "kind": "Service"}),
        _ => json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": template}}),
    };
    if let Some(fields) = step.as_object_mut() {
        fields.retain(|field, _| field != "template" && field != "replicas");
    }
    step["resource"] = json!({"manifest": manifest});
    step
}

fn mount_claim(step: &mut Value) {
    let in_job_set = "/resource/manifest/spec/replicatedJobs/0/template/spec/template/spec";
    let pod = if step["resource"].is_null() {
        "/template/spec"
    } else {
        in_job_set
    };
    if let Some(pod) = step.pointer_mut(pod) {
        let claim = json!({"claimName": "{{ services.object.name }}"});
        pod["volumes"] = json!([{"name": "data", "persistentVolumeClaim": claim}]);
    }
}
