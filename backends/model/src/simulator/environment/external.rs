//! What the controller looks at or posts to: sources of builds, Tuned, other kinds and webhooks.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_core::Input;
use benchfold_events::{
    AgentKind, Event, FieldPath, Kind, Labels, LatestBuild, Policy, Probe, ProbeRequest,
    ProbeResult, ScenarioSpec, TriggerKind, Tuning, Uid, decode, keys,
};
use serde_json::json;

use crate::simulator::history::PodRecord;
use crate::simulator::{Pid, SimEvent, World};

/// The node that Tuned reports on. For the other node, the controller only waits out `settle`.
const TUNED_NODE: &str = "node-1";

#[derive(Default)]
pub(crate) struct External {
    pub(crate) policy: Policy,
    /// How many builds there have been after the first.
    pub(crate) builds: u64,
    pub(crate) applied_profile: Option<String>,
    /// The labels that each node began with.
    pub(crate) nodes: BTreeMap<Uid, Labels>,
    pub(crate) posted_runs: BTreeSet<Uid>,
}

impl World {
    /// Sets a policy that allows what the manifests need, and adds nodes if any of them tunes.
    pub(crate) fn set_up_external(&mut self) {
        let mut labels = BTreeMap::new();
        for manifest in &self.manifests {
            let mut spec = manifest.spec.clone();
            if manifest.kind == Kind::BenchmarkJob {
                spec["name"] = json!("alone");
                spec = json!({"steps": [spec]});
            }
            let spec: ScenarioSpec = decode(&spec, &FieldPath::spec()).unwrap_or_default();
            let steps = spec.all_steps();
            let kinds = steps.filter_map(|(it, path)| it.resource.as_ref()?.kind(&path).ok());
            let policy = &mut self.external.policy;
            policy.kinds.extend(kinds.map(|it| it.to_string()));
            let triggers = spec.triggers.iter().map(|it| it.kind);
            policy.triggers.extend(triggers);
            policy.store |= spec.history.is_some();
            labels.extend(spec.tuning.into_iter().flat_map(|it| it.node_selector));
        }
        self.external.policy.agent = Some(AgentKind::InPod);
        self.external.policy.node_tuning = !labels.is_empty();
        if labels.is_empty() {
            return;
        }
        for name in [TUNED_NODE, "node-2"] {
            let now = self.timestamp();
            let node = self.cluster.add_node(now, name, labels.iter().collect());
            self.external.nodes.insert(node, labels.iter().collect());
            labels.insert(keys::TUNING_PROFILE.to_owned(), "usual".to_owned());
        }
    }

    pub(crate) fn latest_build(&self) -> String {
        format!("cache:{} \"é\"", self.external.builds)
    }

    pub(crate) fn probe_results(&self, look: &ProbeRequest) -> Vec<ProbeResult> {
        let applied = self.external.applied_profile.as_deref();
        let result = |probe: &Probe| match probe {
            Probe::Build(trigger) => {
                let (mut trigger, key) = (trigger.clone(), trigger.parameter().to_owned());
                let source = trigger.source();
                (trigger.kind, trigger.key) = (TriggerKind::ConfigMap, None);
                match trigger.probe_result(&[json!({"data": {key: self.latest_build()}})]) {
                    ProbeResult::Build(found) => {
                        ProbeResult::Build(LatestBuild { source, ..found })
                    }
                    other => other,
                }
            }
            Probe::Objects(_) => self.cluster.custom_objects(look.subject),
            Probe::Tuned(node) if node == TUNED_NODE => ProbeResult::Tuned {
                profile: applied.unwrap_or("stock").to_owned(),
                applied: true,
                message: String::new(),
            },
            Probe::Tuned(_) => ProbeResult::Absent,
            Probe::Node(name) => ProbeResult::Node(format!("kind of {name}")),
            Probe::Run(name) => {
                let run = self.cluster.find(Kind::Run, &look.namespace, name);
                run.map_or(ProbeResult::Absent, |run| ProbeResult::Run(run.meta().uid))
            }
        };
        look.probes.iter().map(result).collect()
    }

    /// Notifies each process of its open looks whose result has changed.
    pub(crate) fn notify_changed_looks(&mut self) {
        let mut changed_looks = Vec::new();
        for (pid, process) in &self.processes {
            let looks = process.looks.values();
            let changed = looks.filter(|(look, seen)| self.probe_results(look) != *seen);
            changed_looks.extend(changed.map(|(look, _)| (*pid, look.subject)));
        }
        for (pid, subject) in changed_looks {
            if let Some(process) = self.processes.get_mut(&pid) {
                process.looks.remove(&subject);
                process.in_flight += 1;
            }
            let delay = self.latency();
            self.after(delay, SimEvent::NotifyChange(pid, subject));
        }
    }

    pub(crate) fn deliver_change(&mut self, pid: Pid, subject: Uid) {
        if let Some(process) = self.processes.get_mut(&pid) {
            process.in_flight -= 1;
        }
        self.trace(|| format!("{} sees   a change for ({:.4})", pid.0, subject.to_string()));
        self.send_inputs(pid, vec![Input::Event(Event::Stirred(subject))]);
    }

    /// Whether the nodes are tuned as the pod's trial needs. `None` if it needs no tuning.
    pub(crate) fn is_tuned_for(&self, record: &PodRecord) -> Option<bool> {
        let run = record.placement()?.node_selector.get(keys::HOLDER)?;
        let scenario = self.history.scenario_of(Uid::parse(run)?)?;
        let axis = &scenario.tuning.as_ref()?.axis;
        let wanted = record.spec.parameters.0.get(axis)?.as_str();
        let wanted = wanted.filter(|it| *it != Tuning::DEFAULT_PROFILE);
        let is_labelled = self.external.nodes.iter().all(|(uid, before)| {
            let before = before.get(keys::TUNING_PROFILE);
            self.cluster.meta(*uid).is_some_and(|node| {
                node.label(keys::HOLDER) == Some(run)
                    && node.label(keys::TUNING_PROFILE) == wanted.or(before)
            })
        });
        Some(is_labelled && self.external.applied_profile.as_deref() == wanted)
    }

    pub(crate) fn apply_tuning(&mut self) {
        let node = self.cluster.find(Kind::Node, "", TUNED_NODE);
        let profile = node.and_then(|it| it.meta().label(keys::TUNING_PROFILE));
        self.external.applied_profile = profile.map(str::to_owned);
    }
}
