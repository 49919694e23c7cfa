//! Random schedules, triggers, locks, tuning, webhooks and custom resources.

use benchfold_events::{Kind, Span};
use serde_json::{Value, json};

use super::set_random_fields;
use crate::random::Random;
use crate::simulator::{Callback, Manifest, SimEvent, World};

pub(crate) fn extend(manifests: &mut Vec<Manifest>, random: &mut Random) {
    let first = manifests[0].clone();
    if first.kind == Kind::Scenario && random.percent(60) {
        // More Scenarios, to compete for the locks.
        let small = json!({"steps": [first.spec["steps"].as_array().and_then(|it| it.last())]});
        for name in ["r", "s"].into_iter().take(random.between(1, 2) as usize) {
            let (name, spec) = (name.to_owned(), small.clone());
            manifests.push(Manifest {
                name,
                spec,
                ..first.clone()
            });
        }
    }
    for Manifest { kind, spec, .. } in manifests {
        if *kind == Kind::BenchmarkJob {
            make_custom(spec);
        }
        if !spec["steps"].is_array() {
            continue;
        }
        let locks = [
            json!(["a"]),
            json!(["b"]),
            json!(["a", "b"]),
            json!(["b", "a"]),
        ];
        let overlap = random.pick(["Skip", "Queue", "Replace"]);
        let options = [
            (70, "locks", json!(random.pick(locks))),
            (
                20,
                "schedule",
                json!({"cron": "* * * * *", "overlap": overlap}),
            ),
            (
                20,
                "triggers",
                json!([{"kind": "ConfigMap", "name": "builds"}]),
            ),
            (20, "notify", json!({"secretName": "hook"})),
        ];
        set_random_fields(random, spec, options);
        if random.percent(25) {
            spec["matrix"] = json!([{"name": "profile", "values": ["fast", "default"]}]);
            spec["tuning"] =
                json!({"axis": "profile", "nodeSelector": {"pool": "bench"}, "settle": "2s"});
            spec["parallelism"] = json!(1);
        }
        if let Some(last) = spec["steps"].as_array_mut().and_then(|it| it.last_mut())
            && random.percent(25)
        {
            make_custom(last);
        }
    }
}

fn make_custom(step: &mut Value) {
    let Some(fields) = step.as_object_mut() else {
        return;
    };
    fields.retain(|field, _| field != "replicas" && field != "completions");
    let job = json!({"spec": {"template": fields.remove("template")}});
    let spec = json!({"replicatedJobs": [{"name": "workers", "template": job}]});
    let manifest =
        json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "spec": spec});
    step["resource"] = json!({"manifest": manifest, "preset": "JobSet"});
}

impl World {
    /// Queues new builds, and edits that pause each schedule and finally remove it.
    pub(crate) fn queue_automation_edits(&mut self) {
        for index in 0..self.manifests.len() {
            let spec = &self.manifests[index].spec;
            let mut callbacks: Vec<Callback> = Vec::new();
            if spec["triggers"].is_array() {
                callbacks.extend([publish_build as Callback; 2]);
            }
            if spec["schedule"].is_object() {
                callbacks.extend([
                    |_, _| {},
                    |_, _| {},
                    toggle_suspend,
                    toggle_suspend,
                    unschedule,
                ] as [Callback; 5]);
            }
            let mut delay = 0;
            for callback in callbacks {
                delay += self.random.between(3000, 60_000);
                self.after(Span::millis(delay), SimEvent::Call(callback, index));
            }
        }
    }
}

fn publish_build(world: &mut World, _: usize) {
    world.external.builds += 1;
}

fn toggle_suspend(world: &mut World, index: usize) {
    let spec = &mut world.manifests[index].spec;
    spec["suspend"] = json!(spec["suspend"] != true);
    world.apply(index);
}

pub(crate) fn unschedule(world: &mut World, index: usize) {
    world.manifests[index].spec["schedule"] = Value::Null;
    world.apply(index);
}
