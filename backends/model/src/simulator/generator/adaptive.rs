//! Turns a Scenario into a search or a capacity test.

use serde_json::{Value, json};

use super::set_random_fields;
use crate::random::Random;
use crate::simulator::Manifest;
use crate::simulator::environment::output::{LOAD, SETTING, SPEED};

/// Returns whether a Scenario was fit for it.
pub(crate) fn extend(manifests: &mut [Manifest], random: &mut Random) -> bool {
    let is_fit = |it: &&mut Value| it["steps"].is_array() && it["investigate"].is_null();
    let Some(spec) = manifests.iter_mut().map(|it| &mut it.spec).find(is_fit) else {
        return false;
    };
    for step in spec["steps"].as_array_mut().into_iter().flatten() {
        if step["name"] == "load" {
            step["results"] = json!({"parser": "json", "expect": [SPEED]});
        }
    }
    let (has_profiles, has_builds) = (spec["tuning"].is_object(), spec["builds"].is_array());
    let dropped = ["stopOnFailure", "repetitions", "best"];
    spec.as_object_mut()
        .into_iter()
        .for_each(|it| it.retain(|name, _| !dropped.contains(&&**name)));
    let analysis = spec.get_mut("analysis").and_then(Value::as_object_mut);
    analysis.map(|it| it.remove("maxRepetitions"));
    // With more groups, a seed would take too long.
    let mut axes = spec["matrix"].as_array().cloned().unwrap_or_default();
    for axis in &mut axes {
        axis["optimize"] = json!(has_profiles || has_builds || random.percent(60));
    }
    let fast = json!({"name": SPEED, "step": "load", "target": {"failure": {"lessThan": {"fixedValue": 30}}}});
    let queries = spec["analysis"]["objectives"]
        .as_array()
        .into_iter()
        .flatten();
    let queries = Vec::from_iter(queries.filter(|it| it["query"].is_string()).cloned());
    if random.percent(60) && (axes.is_empty() || !has_builds) {
        axes.iter_mut().for_each(|it| it["optimize"] = json!(false));
        let mut objectives = [vec![fast], queries].concat();
        objectives.extend(
            (has_builds && random.percent(40))
                .then(|| json!({"name": "capacity", "regression": {}})),
        );
        if spec["analysis"].is_object() || random.percent(55) {
            spec["analysis"] =
                json!({"objectives": objectives, "ingestionDelay": "2s", "deadline": "40s"});
        }
        let (from, to) = random
            .pick([
                (2, 5),
                (3, 6),
                (4, 20),
                (5, 30),
                (8, 24),
                (12, 20),
                (12, 14),
            ])
            .unwrap_or((1, 3));
        spec["capacity"] = json!({"parameter": LOAD, "from": from, "to": to, "resolution": "30%"});
        set_random_fields(random, spec, [(50, "repetitions", json!(1))]);
    } else {
        let setting = match random.percent(50) {
            true => json!({"name": SETTING, "range": {"from": 1, "to": 9}, "optimize": true}),
            false => json!({"name": SETTING, "values": [8, 2, 5, 4, 1], "optimize": true}),
        };
        axes.push(setting);
        let is_within = random.percent(if queries.is_empty() { 50 } else { 90 });
        if is_within && spec["analysis"].is_null() {
            spec["analysis"] = json!({"objectives": [fast]});
        }
        spec["best"] = json!({"step": "load", "metric": SPEED, "better": "higher", "withinObjectives": is_within});
        spec["search"] = json!({"trials": random.between(12, 16), "seed": random.pick([None, Some(1)]).flatten()});
        let mut exclude = spec["exclude"].as_array().cloned().unwrap_or_default();
        exclude.extend(random.percent(40).then(|| json!({SETTING: 5})));
        spec["exclude"] = json!(exclude);
    }
    spec["matrix"] = json!(axes);
    true
}
