//! Starts one of a Run's jobs, once nothing is in its way.

use benchfold_events::{Action, AgentKind, Metric, Phase, Reason, Uid, keys};

use super::Scheduler;
use crate::experiment::JobSlot;
use crate::inspect::owner_of_pod;
use crate::judge::objective::metric_of;
use crate::run::tuning::Tuner;
use crate::state::RequestKey;
use crate::status::Report;
use crate::template::Meter;
use crate::workload::WorkloadSpec;

impl Scheduler<'_, '_> {
    pub(super) fn start(&mut self, slot: &JobSlot) {
        let what = self.experiment.describe(slot);
        if let Some(blocker) = self.blocker() {
            return self.wait(Reason::Stopping, format!("{what} waits for {blocker}"));
        }
        match self.tune(slot) {
            Err(it) if let (Phase::Failed, Some(reason)) = (it.phase, it.reason) => {
                return self.fail(slot, reason, &it.message);
            }
            Err(report) => return self.reports.push(report),
            Ok(()) => {}
        }
        let services = self.experiment.services_for(slot).into_iter();
        let services =
            services.filter_map(|it| Some((it.step.name.clone(), self.service(it.index)?.clone())));
        let (run, meter) = (&self.run.meta, Meter::for_template());
        let new = self
            .experiment
            .benchmark_job(run, slot, services.collect(), &meter);
        let mut new = match new {
            Ok(new) => new,
            Err(error) => return self.fail(slot, Reason::InvalidSpec, &error.to_string()),
        };
        self.pin_images(&mut new);
        if let Some(placement) = &mut new.spec.placement {
            placement.nodes = self.nodes_of_partner(slot).unwrap_or_default();
            placement.timed = self.is_timed(slot);
        }
        match self.planner.backoff(&RequestKey::Create(new.name.clone())) {
            None => self.wait(Reason::Starting, format!("{what} is starting")),
            Some(backoff) => {
                let (name, cause) = (&new.name, &backoff.message);
                let message = format!("cannot create BenchmarkJob {name}: {cause}");
                self.wait(backoff.reason, format!("{what}: {message}"));
                let timeout = WorkloadSpec::new(run, &new.spec).start_timeout();
                if backoff.is_permanent() || backoff.has_failed_for(timeout) {
                    return self.fail(slot, backoff.reason, &message);
                }
            }
        }
        self.actions.push(Action::CreateBenchmarkJob(Box::new(new)));
    }

    /// Whether the step's `duration` decides something, and would be whole seconds without the agent.
    fn is_timed(&self, slot: &JobSlot) -> bool {
        let (state, spec, step) = (self.planner.state, &self.experiment.spec, slot.step);
        if state.policy.agent != Some(AgentKind::InPod) || step.service || slot.trial.is_none() {
            return false;
        }
        let criteria = (spec.analysis.as_ref())
            .and_then(|it| state.criteria(&self.run.meta.namespace, it).ok());
        let objectives = criteria.iter().flat_map(|it| &it.objectives);
        let judged = objectives.filter(|it| it.query.is_none());
        let judged = judged.map(|it| (it.step.as_ref(), metric_of(it)));
        let best = spec.best.iter().map(|it| (Some(&it.step), &*it.metric));
        let bisected = spec.bisect.iter().flat_map(|it| &it.metrics);
        let bisected = bisected.map(|it| (it.step.as_ref(), &*it.metric));
        let mut all = judged.chain(best).chain(bisected);
        all.any(|(name, metric)| {
            metric == Metric::DURATION && name.is_none_or(|it| *it == step.name)
        })
    }

    /// Gets the nodes ready for the trial that `slot` begins.
    fn tune(&mut self, slot: &JobSlot) -> Result<(), Report> {
        let (planner, run, spec) = (&mut *self.planner, self.run, &*self.experiment.spec);
        let trial = slot.trial.filter(|_| slot.index == slot.group.start);
        let Some((tuning, trial)) = spec.tuning.as_ref().zip(trial) else {
            return Ok(());
        };
        let cell = self.experiment.cell_of(slot);
        let profile = cell.0.get(&tuning.axis).and_then(|it| it.as_str());
        let mut tuner = Tuner {
            planner,
            run,
            spec,
            tuning,
        };
        let status = &mut self.progress.tuning;
        tuner.prepare(status, trial.number + 1, profile.unwrap_or_default())
    }

    /// What would disturb a job that started now, or delete it at once.
    pub(super) fn blocker(&self) -> Option<String> {
        let (state, meta) = (self.planner.state, &self.run.meta);
        let is_foreground = meta.finalizers.iter().any(|it| it == "foregroundDeletion");
        if meta.deleting.is_some() && is_foreground {
            return Some("the garbage collector".to_owned());
        }
        let is_open = |owner: Uid| self.open.values().any(|job| job.meta.uid == owner);
        let mut pods = state.live_pods(meta, keys::RUN);
        let left_behind = pods.find(|pod| !owner_of_pod(&pod.meta).is_some_and(is_open));
        left_behind.map(|pod| format!("pod {} to go", pod.meta.name))
    }
}
