//! Checks of the final state, once nothing more happens.

use benchfold_events::{Fingerprint, Meta, Object, Phase, Reason, Scenario, Span, Uid, keys};
use benchfold_machine::Experiment;
use itertools::Itertools;

use super::{about, is_current, is_final, placement, reason};
use crate::cluster::FOREGROUND;
use crate::simulator::history::PodRecord;
use crate::simulator::{CheckResult, Fault, Invariant, Violation, World};

/// Longer than any backoff, pause or fault: what has not changed for this long never will.
const STALL_TIMEOUT: Span = Span::seconds(25 * 3600);

impl World {
    pub(crate) fn check_quiescence(&mut self) -> CheckResult {
        let objects = Vec::from_iter(self.cluster.objects().cloned());
        for object in &objects {
            self.check_ended(object).map_err(about(object))?;
        }
        // What a user has deleted is as good as gone.
        for object in objects.iter().filter(|it| it.meta().deleting.is_none()) {
            self.check_automation_ended(object).map_err(about(object))?;
            self.check_store_ended(object).map_err(about(object))?;
            self.check_pruned(object).map_err(about(object))?;
        }
        self.check_overlaps()
    }

    /// Whether all work outside the namespace that `fault` has `broken`, if any, has ended. A stall
    /// there is a violation.
    pub(crate) fn is_rest_done(&self, fault: Fault, broken: &str) -> CheckResult<bool> {
        let objects = self.cluster.objects();
        let mut others = objects.filter(|it| it.meta().namespace != broken);
        match others.try_for_each(|it| self.check_ended(it).map_err(about(it))) {
            Ok(()) => Ok(true),
            Err(_) if self.now < self.history.last_change + STALL_TIMEOUT => Ok(false),
            Err(Violation { detail, .. }) => {
                Invariant::Isolated.violated(format!("while {fault} lasts, {detail}"))
            }
        }
    }

    fn check_ended(&self, object: &Object) -> CheckResult {
        let meta = object.meta();
        if meta.deleting.is_some() {
            return Invariant::Settles.require(self.is_held_by_abandoned_pod(meta), "never goes");
        }
        match object {
            Object::Job(_) if self.is_hidden_by_edit(meta.uid) => Ok(()),
            Object::Pod(pod) if pod.job.is_some_and(|it| self.is_hidden_by_edit(it)) => Ok(()),
            Object::Job(_) if self.is_object_of_step(meta.uid) => {
                Invariant::Settles.require(self.is_late_and_unseen(meta.uid), "outlives its step")
            }
            Object::Job(job) if job.end.is_some() && self.is_late_and_unseen(meta.uid) => Ok(()),
            Object::Job(_) => {
                let known = self.history.adopted_jobs.contains(&meta.uid)
                    || self.history.foreign_jobs.contains(&meta.uid);
                Invariant::Once.require(known, "is a stray, and stays")?;
                let wanted = self.is_kept_for_its_logs(meta.uid).unwrap_or(true);
                Invariant::Settles.require(wanted, "is never cleaned up")
            }
            Object::Pod(pod) => {
                let abandoned = self.history.is_abandoned(meta.uid);
                Invariant::Settles.require(pod.has_stopped() || abandoned, "never stops")
            }
            Object::Lock(_) | Object::Node(_) => Ok(()),
            Object::Application(workload) => self.check_opt_in(workload),
            // The Run's own check says whether it may stay.
            Object::Scenario(_)
                if matches!(
                    reason(object),
                    Some(Reason::Stopping | Reason::WaitingForRun)
                ) && (self.cluster.dependents(meta.uid))
                    .any(|it| it.meta().deleting.is_some()) =>
            {
                Ok(())
            }
            _ => {
                let lasts = matches!(
                    object,
                    Object::AnalysisDefinition(_) | Object::MetricsProvider(_) | Object::Profile(_)
                ) || reason(object) == Some(Reason::Scheduled);
                let ended = is_current(object) && (lasts || is_final(object));
                Invariant::Settles.require(ended, "never ends")?;
                match object {
                    Object::Scenario(scenario) => self.check_scenario(scenario),
                    Object::Profile(profile) => self.check_history(profile),
                    _ => Ok(()),
                }
            }
        }
    }

    /// Such a pod holds the claims that it mounts, and they hold their owners' foreground deletion.
    fn is_held_by_abandoned_pod(&self, meta: &Meta) -> bool {
        let holds_it = |pod: &Object| matches!(pod, Object::Pod(pod) if pod.claims.contains(&meta.name) && self.history.is_abandoned(pod.meta.uid));
        let is_held = |it: &Meta| it.deleting.is_some() && self.is_held_by_abandoned_pod(it);
        self.cluster.objects().any(holds_it)
            || meta.finalizers == [FOREGROUND]
                && (self.cluster.dependents(meta.uid).map(Object::meta)).any(is_held)
    }

    /// Custom resources are not watched, so only a pod tells of one that a late write creates after
    /// its step. This one had none, or someone else took them away.
    fn is_late_and_unseen(&self, object: Uid) -> bool {
        let was_taken = |pod: &PodRecord| {
            (pod.disrupted || self.history.was_deleted(pod.uid))
                && self.cluster.object(pod.uid).is_none()
        };
        self.cluster.is_custom(object)
            && !self.history.adopted_jobs.contains(&object)
            && self.history.pods_of(object).all(was_taken)
            && [Fault::LateWrite, Fault::SlowRequest, Fault::TwoControllers]
                .into_iter()
                .any(|it| self.has_happened(it))
    }

    /// Whether this custom resource is lost to the controller: an edit made its BenchmarkJob's
    /// spec, and so its kind, unreadable before any status had named it.
    fn is_hidden_by_edit(&self, object: Uid) -> bool {
        let owner = self.history.owner(object);
        let owner = owner.and_then(|it| self.history.benchmark_job(it));
        self.cluster.is_custom(object)
            && !self.history.adopted_jobs.contains(&object)
            && owner.is_some_and(|it| it.spec.get().is_err())
    }

    /// Only the last attempt's Job may stay, and not even that if its Run asks to clean up.
    fn is_kept_for_its_logs(&self, job: Uid) -> Option<bool> {
        let owner = self.history.benchmark_job(self.history.owner(job)?)?;
        let status = owner.status.as_ref()?;
        let cleans_up = placement(owner).is_some_and(|it| it.clean_up)
            && status.common.phase == Phase::Succeeded;
        Some(status.attempts.last()?.job_uid == Some(job) && !cleans_up && !self.mounts_claim(job))
    }

    /// Checks that the last Run matches the current spec and rerun, and that old Runs are pruned.
    fn check_scenario(&self, scenario: &Scenario) -> CheckResult {
        let status = scenario.status.clone().unwrap_or_default();
        let spec = scenario.spec.get().ok();
        let Some(spec) = spec.filter(|it| Experiment::check(&scenario.meta.name, it).is_ok())
        else {
            let says_so = status.common.reason == Some(Reason::InvalidSpec);
            return Invariant::Explained.require(says_so, "is invalid, and does not say so");
        };
        let latest = status.latest_run.and_then(|it| self.history.object(it.uid));
        let rerun = scenario.meta.annotation(keys::RERUN).map(Fingerprint::of);
        Invariant::Settles.require(self.has_latest_build(scenario), "misses the latest build")?;
        // With a schedule, an edit takes effect at the next slot, which may not have come.
        let was_scheduled = self.history.scheduled.contains(&scenario.meta.uid);
        let has_run = match (latest, status.request) {
            (None, Some(request)) => was_scheduled && request.number == 0 && rerun.is_none(),
            (Some(Object::Run(run)), Some(request)) => {
                run.spec.get().is_ok_and(|it| {
                    it.number == request.number
                        && (was_scheduled || it.revision == scenario.fingerprint)
                }) && self.history.owner(run.meta.uid) == Some(scenario.meta.uid)
                    && request.rerun == rerun
            }
            _ => false,
        };
        Invariant::Settles.require(has_run, "never runs what was last asked for")?;
        let existing = latest.filter(|it| self.cluster.object(it.meta().uid).is_some());
        let shown = existing.and_then(Object::common);
        let mirrored = shown.is_none_or(|it| it.phase == status.common.phase);
        Invariant::Explained.require(mirrored, "does not show how its Run ended")?;
        let max = spec.history_limit.unwrap_or(10).max(1) as usize;
        let runs = self.cluster.dependents(scenario.meta.uid);
        let counts = runs.counts_by(|it| {
            self.history
                .scenario_of(it.meta().uid)
                .is_some_and(|it| it.bisect.is_some())
        });
        let pruned = counts.values().all(|count| *count <= max);
        Invariant::Settles.require(pruned || self.is_store_down(), "keeps too many Runs")
    }
}
