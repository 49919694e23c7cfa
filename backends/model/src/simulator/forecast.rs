//! The simulator's public interface: simulates one manifest, and sums up the result.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{AnalysisSpec, CommonStatus, Kind, Object, Reason, Span};
use serde_json::{Value, json};

use super::environment::provider::provider_spec;
use super::{Fault, Manifest, PodTimings, START_TIME, Violation, World};
use crate::random::Random;

/// Far more steps than the largest Scenario takes.
pub(super) const MAX_STEPS: u64 = 50_000_000;

/// One manifest to simulate, and the conditions to simulate it under.
#[derive(Clone, Debug)]
pub struct Simulation {
    /// The object to apply.
    pub manifest: Manifest,
    /// How long its pods take.
    pub timings: PodTimings,
    /// The faults to enable.
    pub faults: BTreeSet<Fault>,
    /// The seed of all random choices.
    pub seed: u64,
    /// Whether to keep a line for each thing that happens.
    pub trace: bool,
}

/// The result of a [`Simulation`].
#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// From the apply until the last Run or lone BenchmarkJob ended.
    pub duration: Span,
    /// The same without any fault.
    pub fault_free_duration: Span,
    /// How the manifest's object ended, unless it was deleted.
    pub status: Option<CommonStatus>,
    /// How many Runs were created.
    pub runs: usize,
    /// How many Jobs were created.
    pub jobs: usize,
    /// How many attempts ended for each reason; `None` stands for success.
    pub attempts: BTreeMap<Option<Reason>, u64>,
    /// How often each fault happened.
    pub faults: BTreeMap<Fault, u64>,
    /// The first invariant that was violated. The simulation ends there.
    pub violation: Option<Violation>,
    /// A line for each event, if a trace was asked for.
    pub trace: Vec<String>,
}

impl Simulation {
    /// Simulates without faults and then, if any are enabled, again with faults throughout.
    pub fn run(&self) -> Forecast {
        let (fault_free, steps) = self.run_with(&BTreeSet::new(), 0);
        if self.faults.is_empty() || fault_free.violation.is_some() {
            return fault_free;
        }
        Forecast {
            fault_free_duration: fault_free.duration,
            ..self.run_with(&self.faults, steps).0
        }
    }

    fn run_with(&self, faults: &BTreeSet<Fault>, horizon: u64) -> (Forecast, u64) {
        let mut manifests = vec![self.manifest.clone()];
        // Only one Run is simulated, so it must start at once.
        if let Some(spec) = manifests[0].spec.as_object_mut() {
            spec.retain(|field, _| field != "schedule" && field != "suspend");
        }
        // Made-up metrics would miss any target, and end a search or a capacity test at once.
        let spec = &mut manifests[0].spec;
        if spec["search"].is_object() || spec["capacity"].is_object() {
            let objectives = spec
                .pointer_mut("/analysis/objectives")
                .and_then(Value::as_array_mut);
            let objectives = objectives
                .into_iter()
                .flatten()
                .filter_map(Value::as_object_mut);
            objectives.for_each(|it| _ = it.remove("target"));
        }
        manifests.extend(stubs(&self.manifest));
        let mut world = World::new(Random::new(self.seed), manifests, self.timings.clone());
        world.trace = self.trace.then(Vec::new);
        world.keeps_logs = faults.contains(&Fault::Crash) || faults.contains(&Fault::StaleLog);
        for fault in faults {
            world.enable_fault(*fault, 1, horizon);
        }
        let checked = world.run(MAX_STEPS).and_then(|()| world.check_quiescence());
        let applied = self.manifest.find_in(&world.cluster);
        let status = applied.and_then(Object::common).cloned();
        let history = &world.history;
        let count = |kind| history.objects().filter(|it| it.kind() == kind).count();
        let ends = history.objects().filter_map(|object| match object {
            Object::Run(run) => run.status.as_ref()?.completion_time,
            Object::BenchmarkJob(job) => job.status.as_ref()?.completion_time,
            _ => None,
        });
        let duration = Span::between(START_TIME, ends.max().unwrap_or(world.now).min(world.now));
        let forecast = Forecast {
            duration,
            fault_free_duration: duration,
            status: status.map(without_verdict),
            runs: count(Kind::Run),
            jobs: count(Kind::Job),
            attempts: world.history.attempt_ends,
            faults: world.faults,
            violation: checked.err(),
            trace: world.trace.unwrap_or_default(),
        };
        (forecast, world.steps)
    }
}

/// A verdict on made-up metrics would mislead.
fn without_verdict(mut status: CommonStatus) -> CommonStatus {
    if let Some((outcome, _)) = status.message.split_once("; verdict ") {
        status.message = format!("{outcome}; only a real Run can give the verdict");
    }
    status
}

/// Stubs of the definition and providers that `manifest` names, so that it does not wait for them.
fn stubs(manifest: &Manifest) -> Vec<Manifest> {
    let analysis = serde_json::from_value(manifest.spec["analysis"].clone());
    let analysis: AnalysisSpec = analysis.unwrap_or_default();
    let stub = |kind, name, spec| Manifest {
        kind,
        namespace: manifest.namespace.clone(),
        name,
        spec,
    };
    let providers = analysis.objectives.into_iter().filter_map(|it| it.provider);
    let providers = BTreeSet::from_iter(providers).into_iter();
    let criteria = json!({"objectives": [{"name": "duration"}]});
    let definition = analysis.definition;
    providers
        .map(|name| stub(Kind::MetricsProvider, name, provider_spec()))
        .chain(definition.map(|name| stub(Kind::AnalysisDefinition, name, criteria)))
        .collect()
}
