//! Generates random Scenarios and lone BenchmarkJobs. They are small, so that many seeds can run.

pub(super) mod adaptive;
pub(super) mod agent;
mod analyses;
pub(super) mod automation;
mod commands;
pub(super) mod history;
pub(super) mod investigations;
pub(super) mod setup;

use benchfold_events::Kind;
use serde_json::{Value, json};

use super::Manifest;
use crate::random::Random;

pub(super) fn manifests(random: &mut Random) -> Vec<Manifest> {
    let count = random.pick([1, 1, 1, 2, 2, 3]).unwrap_or(1);
    // Names of the maximum length, which differ only in their last character.
    let stem = "n".repeat(if random.percent(10) { 252 } else { 0 });
    let manifest = |index: usize| {
        let (kind, spec) = match random.between(0, 19) {
            0 => (Kind::Scenario, json!({"steps": "undecodable"})),
            1..=5 => (Kind::BenchmarkJob, step(random)),
            _ => (Kind::Scenario, scenario(random, count)),
        };
        // The first two have the same name, in two namespaces.
        let (namespace, name) = [("a", "x"), ("b", "x"), ("a", "y")][index];
        let (namespace, name) = (namespace.to_owned(), format!("{stem}{name}"));
        Manifest {
            kind,
            namespace,
            name,
            spec,
        }
    };
    let mut manifests = (0..count).map(manifest).collect();
    if random.percent(25) {
        analyses::extend(&mut manifests, random);
    } else if random.percent(30) {
        automation::extend(&mut manifests, random);
    }
    manifests
}

fn scenario(random: &mut Random, neighbours: usize) -> Value {
    let mut steps = vec![named("load", step(random))];
    if random.percent(25) {
        steps.insert(0, service("server", random));
    }
    if random.percent(25) {
        steps.push(named("check", step(random)));
    }
    let mut spec = json!({"steps": steps});
    let doublings = [
        ("repetitions", json!(2)),
        ("warmup", json!(1)),
        ("matrix", json!([{"name": "size", "values": [1, 2]}])),
        (
            "builds",
            json!([{"name": "base"}, {"name": "head", "parameters": {"tag": "{{ build }}"}}]),
        ),
    ];
    for _ in 0..random.between(0, if neighbours == 1 { 2 } else { 1 }) {
        if let Some((field, value)) = random.pick(&doublings) {
            spec[field] = value.clone();
        }
    }
    let setup = match random.percent(30) {
        true => service("shared", random),
        false => named("prepare", step(random)),
    };
    let mut teardown = vec![named("clean", step(random))];
    if random.percent(20) {
        teardown.push(named("sweep", step(random)));
    }
    let options = [
        (35, "parallelism", json!(random.between(2, 3))),
        (15, "pause", json!("3s")),
        (15, "stopOnFailure", json!(true)),
        (40, "historyLimit", json!(random.between(0, 2))),
        (20, "setup", json!([setup])),
        (30, "teardown", json!(teardown)),
    ];
    set_random_fields(random, &mut spec, options);
    spec
}

fn step(random: &mut Random) -> Value {
    let container = match random.percent(30) {
        true => json!({"name": "main", "image": "loaded", "imagePullPolicy": "Never"}),
        false => json!({"name": "main", "image": "bench"}),
    };
    let mut step = json!({
        "template": {"spec": {"containers": [container]}},
        "timeout": format!("{}s", random.between(8, 60)),
        "startTimeout": format!("{}s", random.between(8, 60)),
    });
    let options = [
        (85, "results", json!({"parser": "json"})),
        (35, "retries", json!(random.between(1, 2))),
        (15, "replicas", json!(2)),
        (10, "completions", json!(random.between(2, 3))),
    ];
    set_random_fields(random, &mut step, options);
    step
}

fn service(name: &str, random: &mut Random) -> Value {
    let mut step = named(name, step(random));
    if let Some(fields) = step.as_object_mut() {
        fields.retain(|field, _| !matches!(field.as_str(), "results" | "completions"));
    }
    step["service"] = json!(true);
    step["timeout"] = json!("20m");
    step
}

fn named(name: &str, mut step: Value) -> Value {
    step["name"] = json!(name);
    step
}

/// Sets each field with its chance in percent.
pub(super) fn set_random_fields<const N: usize>(
    random: &mut Random,
    spec: &mut Value,
    all: [(u64, &str, Value); N],
) {
    for (chance, field, value) in all {
        if random.percent(chance) {
            spec[field] = value;
        }
    }
}
