//! Checks of the objects that steps use, such as claims.

use benchfold_events::{
    Attempt, BenchmarkJob, BenchmarkJobSpec, Job, Object, Reason, Span, Time, Uid, Unbound,
};

use super::{MAX_LAG, is_object, start_timeout, timeout};
use crate::simulator::{CheckResult, Fault, Invariant, World};

/// How long a claim that a pod holds is waited for.
const DELETE_TIMEOUT: Span = Span::seconds(300);

impl World {
    pub(super) fn is_object_of_step(&self, uid: Uid) -> bool {
        let spec = self
            .history
            .owner(uid)
            .and_then(|it| self.history.specs.get(&it));
        self.cluster.is_custom(uid) && spec.is_some_and(|it| is_object(it))
    }

    /// Whether a pod of this Job has mounted a claim.
    pub(super) fn mounts_claim(&self, job: Uid) -> bool {
        let mut pods = self
            .history
            .pods_of(job)
            .filter_map(|it| self.cluster.pod(it.uid));
        pods.any(|pod| !pod.claims.is_empty())
    }

    /// Whether the reason for which an object's attempt ended is what really happened.
    pub(super) fn is_true_end_of_object(
        &self,
        job: &BenchmarkJob,
        spec: &BenchmarkJobSpec,
        attempt: &Attempt,
    ) -> bool {
        let uid = attempt.job_uid.unwrap_or_default();
        let lasted =
            |span| attempt.due_time + span <= self.now || self.has_happened(Fault::ClockJump);
        let has_pod_trouble = self.history.pods_of(uid).any(|it| {
            it.ended.is_some() || it.crashed.is_some() || it.disrupted || it.blocker.is_some()
        });
        let interfered = self.was_interfered_with(job.meta.uid, uid);
        match attempt.end.as_ref().and_then(|it| it.reason) {
            None => self.history.object(uid).is_some(),
            Some(Reason::Lost) => interfered || self.is_disturbed(),
            Some(Reason::Timeout) => lasted(timeout(spec)),
            Some(Reason::ConfigError) => {
                lasted(start_timeout(spec))
                    && (has_pod_trouble || self.history.unbound.contains(&uid))
            }
            Some(Reason::Error | Reason::OOMKilled | Reason::Disrupted) => {
                has_pod_trouble || interfered
            }
            Some(_) => true,
        }
    }

    /// A claim that does not bind says so, and not for longer than its `startTimeout`.
    pub(super) fn check_object_wait(
        job: &BenchmarkJob,
        object: &Job,
        spec: &BenchmarkJobSpec,
        now: Time,
    ) -> CheckResult {
        if !matches!(object.unbound, Some(Unbound::Failing(_))) {
            return Ok(());
        }
        let is_shown = job
            .status
            .iter()
            .any(|it| it.common.reason == Some(Reason::ConfigError));
        Invariant::Explained.require(is_shown, "does not show why its claim is not bound")?;
        let attempts = job.status.iter().flat_map(|it| it.attempts.last());
        let since = attempts
            .map(|it| it.due_time)
            .fold(object.meta.created, Ord::max);
        Invariant::Explained.require(
            since + start_timeout(spec) + MAX_LAG >= now,
            "is past its deadline",
        )
    }

    /// Once a BenchmarkJob has ended, its object is gone.
    pub(super) fn check_object_is_gone(&mut self, job: &BenchmarkJob) -> CheckResult {
        let attempts = job
            .status
            .iter()
            .filter(|it| it.common.phase.is_final())
            .flat_map(|it| &it.attempts);
        for uid in attempts.filter_map(|it| it.job_uid) {
            let is_given_up = |it: &Object| {
                (it.meta().deleting).is_some_and(|it| {
                    it + DELETE_TIMEOUT <= self.now || self.has_happened(Fault::ClockJump)
                })
            };
            let is_gone = self.cluster.object(uid).is_none_or(is_given_up);
            Invariant::Settles.require(is_gone, "ends, and leaves its object")?;
            self.history.cover("deleted object");
        }
        Ok(())
    }
}
