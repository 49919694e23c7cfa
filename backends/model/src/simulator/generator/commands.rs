//! Calls of `benchfold run`, which create a copy of a Scenario and wait for it, or are killed.

use benchfold_events::{Heartbeat, Kind, Span, keys};
use benchfold_machine::Experiment;
use serde_json::json;

use crate::simulator::history::Command;
use crate::simulator::{Fault, SimEvent, World};

impl World {
    pub(crate) fn queue_commands(&mut self) {
        let scenarios = self.manifests.iter().enumerate();
        let scenarios = scenarios.filter(|(_, it)| it.spec["steps"].is_array());
        let index = self.random.pick(scenarios.map(|(index, _)| index));
        if let Some(index) = index.filter(|_| self.random.percent(15)) {
            for _ in 0..self.random.between(1, 3) {
                self.after_random(0, 20_000, SimEvent::Call(start, index));
            }
        }
    }
}

fn start(world: &mut World, index: usize) {
    let (manifest, number) = (world.manifests[index].clone(), world.history.commands.len());
    let mut spec = manifest.spec;
    (spec["schedule"], spec["triggers"]) = (json!(null), json!([]));
    spec["historyLimit"] = json!(1);
    let decoded = serde_json::from_value(spec.clone());
    let is_valid = decoded.is_ok_and(|it| Experiment::check(&manifest.name, &it).is_ok());
    if !is_valid || world.is_active(Fault::NamespaceDeletion, &manifest.namespace) {
        return;
    }
    let spec = json!({"scenario": spec, "copyOf": manifest.name, "oneOff": true});
    let (now, name) = (world.timestamp(), format!("copy-{number}"));
    let run = (world.cluster).apply(now, Kind::Run, &manifest.namespace, &name, &spec);
    world.history.commands.push(Command { run, gone: None });
    beat(world, number);
}

fn beat(world: &mut World, number: usize) {
    let uid = world.history.commands[number].run;
    let Some(run) = world.cluster.object(uid) else {
        return;
    };
    let has_ended = run.common().is_some_and(|it| it.phase.is_final());
    let has_begun = run.meta().annotation(keys::HEARTBEAT).is_some();
    // A command that waited for as long as a namespace can be broken would take too many steps.
    let is_tired = run.meta().created + Span::seconds(900) < world.now;
    if has_ended || is_tired || has_begun && world.random.percent(8) {
        world.history.commands[number].gone = Some(world.now);
        return;
    }
    if !has_begun || !world.is_active(Fault::Outage, "") {
        world
            .cluster
            .annotate(uid, keys::HEARTBEAT, &world.steps.to_string());
    }
    world.after(Heartbeat::INTERVAL, SimEvent::Call(beat, number));
}
