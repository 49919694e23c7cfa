//! Checks that a BenchmarkJob's status reports what really happened, and never rewrites it.

use std::sync::Arc;

use benchfold_events::{
    Attempt, BenchmarkJob, BenchmarkJobSpec, BenchmarkJobStatus, Phase, ProcessReport, Reason, Uid,
};
use itertools::Itertools;

use super::{is_object, start_timeout, timeout};
use crate::simulator::environment::output::MARKER;
use crate::simulator::history::PodRecord;
use crate::simulator::{CheckResult, Fault, Invariant, World};

const MAX_DISRUPTIONS: usize = 5;

impl World {
    pub(super) fn check_job(
        &mut self,
        old: Option<&BenchmarkJob>,
        job: &BenchmarkJob,
    ) -> CheckResult {
        if let Ok(spec) = job.spec.get() {
            self.history.specs.insert(job.meta.uid, Arc::clone(spec));
        }
        let before = old.and_then(|it| it.status.as_ref());
        let Some(status) = job.status.as_ref().filter(|it| before != Some(it)) else {
            return Ok(());
        };
        // An edit starts a lone BenchmarkJob afresh.
        let is_same_generation = |old: &&BenchmarkJobStatus| {
            job.meta.owner.is_some()
                || old.common.observed_generation == status.common.observed_generation
        };
        let fresh = BenchmarkJobStatus::default();
        let before = before.filter(is_same_generation).unwrap_or(&fresh);
        check_append_only(before, status)?;
        for (number, attempt) in status.attempts.iter().enumerate() {
            if let Some(uid) = attempt.job_uid
                && self.history.adopted_jobs.insert(uid)
            {
                let made = self.history.object(uid).map(|made| made.meta());
                let owner = made.and_then(|it| it.label(benchfold_events::keys::OWNER_UID));
                let ours = owner.and_then(Uid::parse) == Some(job.meta.uid)
                    && made.is_some_and(|made| made.name == attempt.job);
                Invariant::Ours.require(ours, "adopts a Job that is not its own")?;
            }
            let earlier = before.attempts.get(number);
            let was_open = earlier.is_none_or(|it| it.end.is_none());
            if let Some(end) = attempt.end.as_ref().filter(|_| was_open) {
                *self.history.attempt_ends.entry(end.reason).or_default() += 1;
                if let Some(uid) = attempt.job_uid.filter(|_| end.reason.is_none()) {
                    self.check_tuned(uid)?;
                }
                let Ok(spec) = job.spec.get() else { continue };
                let uid = attempt.job_uid.unwrap_or_default();
                match end.reason {
                    None if !spec.service => self.check_success(job, spec, uid)?,
                    reason => {
                        let is_correct = self.is_true_end(job, spec, attempt);
                        let name = &attempt.job;
                        let detail =
                            format!("ends {name} as {reason:?}, which is not what happened");
                        Invariant::Explained.require(is_correct, detail)?;
                    }
                }
                self.check_agent(job, attempt)?;
                if end.reason.is_some() {
                    self.check_failure(spec, status, attempt)?;
                }
            }
        }
        let spec = job.spec.get();
        if spec.is_ok_and(|it| is_object(it)) && !before.common.phase.is_final() {
            self.check_object_is_gone(job)?;
        }
        if let Ok(spec) = spec
            && status.common.phase.is_final()
            && !before.common.phase.is_final()
        {
            self.check_artifacts(job, spec)?;
        }
        spec.map_or(Ok(()), |spec| check_budgets(spec, status))
    }

    fn check_tuned(&mut self, job: Uid) -> CheckResult {
        if self.cluster.is_custom(job) && !self.is_object_of_step(job) {
            self.history.cover("custom sample");
        }
        let pods = self.history.pods_of(job);
        let Some(is_tuned) = pods.filter_map(|record| record.tuned).min() else {
            return Ok(());
        };
        self.history.cover("tuned trial");
        let holds = is_tuned || self.history.was_deleted(job);
        Invariant::Planned.require(holds, "is measured on nodes that are not tuned for it")
    }

    /// Whether a user or the cluster interfered with a BenchmarkJob's Job or its pods.
    pub(super) fn was_interfered_with(&self, owner: Uid, job: Uid) -> bool {
        let history = &self.history;
        history.was_deleted(job)
            || history.was_deleted(owner)
            || history.suspended.contains(&job)
            || (history.pods_of(job)).any(|it| it.disrupted || history.was_deleted(it.uid))
    }

    fn check_success(&self, job: &BenchmarkJob, spec: &BenchmarkJobSpec, uid: Uid) -> CheckResult {
        let pods = || self.history.pods_of(uid);
        let failures = [Fault::Error, Fault::MissedThreshold, Fault::OutOfMemory];
        let has_failed = |pod: &PodRecord| {
            failures.iter().any(|it| pod.ended_with(Some(*it))) || pod.has_server_crash()
        };
        // If a pod was deleted or disrupted, only its operator's report is left to go by.
        let holds = !pods().any(has_failed) || self.was_interfered_with(job.meta.uid, uid);
        Invariant::Once.require(holds, "succeeds, though a pod failed")?;
        let sample = job.status.as_ref().and_then(|it| it.metrics.get(MARKER));
        let parses = spec.results.parser.is_some();
        let whole = pods()
            .filter(|it| it.ended_with(None) || !parses && it.ended_with(Some(Fault::NoResult)));
        let traced = sample.is_some() == parses
            && markers_sum_to(&Vec::from_iter(whole), pod_count(spec), sample);
        let detail = "has a sample that is not that of its Job's whole pods";
        Invariant::Once.require(traced, detail)
    }

    /// Whether the reason for which `attempt` ended is what really happened.
    fn is_true_end(&self, job: &BenchmarkJob, spec: &BenchmarkJobSpec, attempt: &Attempt) -> bool {
        if is_object(spec) {
            return self.is_true_end_of_object(job, spec, attempt);
        }
        let uid = attempt.job_uid.unwrap_or_default();
        let pods = || self.history.pods_of(uid);
        let Some(reason) = attempt.end.as_ref().and_then(|it| it.reason) else {
            return pods().any(|it| it.started.is_some());
        };
        let ended_with = |fault| pods().any(|it| it.ended_with(Some(fault)));
        let lasted = |since, until: Option<_>, span| {
            since + span <= until.unwrap_or(self.now) || self.has_happened(Fault::ClockJump)
        };
        let interfered = self.was_interfered_with(job.meta.uid, uid);
        let crashed = pods().any(|it| it.crashed.is_some());
        let reports = || pods().filter_map(|it| it.stopped_by_agent.as_ref());
        match reason {
            Reason::Disrupted if reports().any(|it| matches!(it, ProcessReport::Late(_))) => true,
            // The controller could not tell the pods when to start.
            Reason::Disrupted if spec.start_together && self.is_disturbed() => true,
            // Without the agent's report, only the exit code is known.
            Reason::Error
                if reports().next().is_some()
                    && (interfered
                        || self.is_disturbed()
                        || self.has_happened(Fault::SlowOutput)
                        || pods().any(|it| it.output_lost)) =>
            {
                true
            }
            // If a pod was deleted or disrupted, only its operator's report is left to go by.
            Reason::Error if interfered && spec.resource.is_some() => true,
            Reason::Error => {
                let faults = [Fault::Error, Fault::MissedThreshold, Fault::InitError];
                crashed
                    || pods().any(|it| it.over_storage_limit)
                    || faults.into_iter().any(ended_with)
            }
            Reason::ImageChanged => !pods().flat_map(|it| &it.pulled_image).all_equal(),
            // A pod whose measured container has ended holds up no other.
            Reason::Starting if spec.resource.is_none() && !interfered => {
                let is_up = |uid| self.cluster.pod(uid).is_some_and(|it| !it.has_stopped());
                !pods().all(|it| it.ended_with(None) && is_up(it.uid))
                    || pods().next().is_none()
                    || self.is_disturbed()
            }
            Reason::OOMKilled => ended_with(Fault::OutOfMemory),
            Reason::NoResult => ended_with(Fault::NoResult),
            Reason::ServiceEnded => ended_with(Fault::NoResult) || ended_with(Fault::ServiceEnd),
            // The custom resource must end within the timeout, whatever its containers have done.
            Reason::Timeout if spec.resource.is_some() => {
                let start = pods().filter_map(|it| it.started).min();
                lasted(start.unwrap_or(attempt.due_time), None, timeout(spec))
            }
            Reason::Timeout => pods()
                .any(|pod| (pod.started).is_some_and(|it| lasted(it, pod.ended, timeout(spec)))),
            // A container that fails after the measurement makes the Job delete the other pods.
            Reason::Disrupted => interfered || spec.replicas.is_some() && crashed,
            Reason::Lost => interfered || pods().any(|it| it.output_lost) || self.is_disturbed(),
            Reason::ImagePull if pods().any(|it| it.lacks_image) => true,
            Reason::ImagePull | Reason::ConfigError | Reason::Unschedulable => {
                let made = self.history.object(uid);
                let created = made.map_or(self.now, |it| it.meta().created);
                pods().any(|it| it.blocker.is_some_and(|(shown, _)| shown == reason))
                    && lasted(created, None, start_timeout(spec))
            }
            Reason::NameTaken => self.has_happened(Fault::NameTaken),
            Reason::Suspended => false,
            _ => true,
        }
    }

    /// A failed attempt keeps what its tool has measured, and nothing else.
    fn check_failure(
        &mut self,
        spec: &BenchmarkJobSpec,
        status: &BenchmarkJobStatus,
        attempt: &Attempt,
    ) -> CheckResult {
        let pods = || self.history.pods_of(attempt.job_uid.unwrap_or_default());
        let has_missed = |pod: &PodRecord| pod.ended_with(Some(Fault::MissedThreshold));
        let whole = Vec::from_iter(pods().filter(|it| it.ended_with(None) || has_missed(it)));
        let own = |it: &PodRecord| {
            status.metrics.get(&format!("{MARKER}[{}]", it.index)) == Some(it.marker)
        };
        let is_correct = match status.metrics.get(MARKER) {
            None => status.metrics.is_empty() || pods().any(|it| has_missed(it) && own(it)),
            sample => pods().any(has_missed) && markers_sum_to(&whole, pod_count(spec), sample),
        };
        Invariant::Once.require(is_correct, "fails with a sample that no pod gave")?;
        // While the next pod or a replacement runs, the controller does not wait for slow output.
        let is_hurried = (spec.resource.is_some() || pods().any(PodRecord::is_running))
            && pods().count() > 1
            && self.has_happened(Fault::SlowOutput);
        let is_readable = pods().all(|it| self.has_output(it))
            && self.history.disturbed_until < self.now
            && !is_hurried;
        let has_measured =
            attempt.end.iter().any(|it| it.exit_code == Some(99)) && spec.results.parser.is_some();
        if has_measured && is_readable {
            self.history.cover("measured failure");
        }
        let no_retry = attempt.end.iter().any(|it| it.no_retry);
        let is_kept = !status.metrics.is_empty() || !is_readable;
        Invariant::Planned.require(is_kept || !no_retry, "forgoes a retry")?;
        if has_measured {
            Invariant::Once.require(no_retry, "may retry a measured failure")?;
            Invariant::Final.require(is_kept, "drops what its tool has measured")?;
        }
        Ok(())
    }
}

fn check_budgets(spec: &BenchmarkJobSpec, status: &BenchmarkJobStatus) -> CheckResult {
    let is_own = |it: &Reason| matches!(it, Reason::Error | Reason::OOMKilled | Reason::Timeout);
    let is_disruption =
        |it: &Reason| matches!(it, Reason::Disrupted | Reason::Lost | Reason::NameTaken);
    let repeated = status.attempts.iter().rev().skip(1);
    let reasons = repeated.filter_map(|it| it.end.as_ref()?.reason);
    let retries = reasons.clone().filter(is_own).count();
    let repeats = reasons.filter(is_disruption).count();
    let within = retries <= spec.retries as usize
        && repeats <= MAX_DISRUPTIONS
        && retries + repeats == status.attempts.len().saturating_sub(1);
    Invariant::Once.require(within, "repeats an attempt that it may not repeat")?;
    // Later steps hold a service's address, so one that has served is not repeated.
    let gave_up = status.common.phase == Phase::Failed
        && status.service.is_none()
        && !(status.attempts.iter().flat_map(|it| &it.end)).any(|end| end.no_retry);
    let too_soon = status.common.reason.is_some_and(|reason| {
        is_own(&reason) && retries < spec.retries as usize
            || is_disruption(&reason) && repeats < MAX_DISRUPTIONS
    });
    Invariant::Planned.require(!(gave_up && too_soon), "gives up too soon")
}

fn pod_count(spec: &BenchmarkJobSpec) -> u32 {
    spec.completions.or(spec.replicas).unwrap_or(1)
}

fn check_append_only(before: &BenchmarkJobStatus, after: &BenchmarkJobStatus) -> CheckResult {
    let outcome = |it: &BenchmarkJobStatus| (it.common.phase, it.common.reason, it.attempts.len());
    let final_kept = !before.common.phase.is_final() || outcome(before) == outcome(after);
    Invariant::Final.require(final_kept, "changes its final phase")?;
    let attempts_kept = before.attempts.len() <= after.attempts.len()
        && std::iter::zip(&before.attempts, &after.attempts).all(|(old, new)| {
            // Its artifacts are saved after its end.
            let artifacts = old.artifacts.clone().or(new.artifacts.clone());
            (old.end.is_none()
                || Attempt {
                    artifacts,
                    ..old.clone()
                } == *new)
                && (old.start_at.is_none() || old.start_at == new.start_at)
                && (old.job_uid.is_none() || old.job_uid == new.job_uid)
        });
    let sample_kept = before.metrics.is_empty()
        || (&before.metrics, before.attempts.len()) == (&after.metrics, after.attempts.len());
    Invariant::Final.require(attempts_kept && sample_kept, "rewrites an attempt")
}

/// Whether the markers of one pod for each of the first `count` indexes can sum to `sample`.
fn markers_sum_to(whole: &[&PodRecord], count: u32, sample: Option<f64>) -> bool {
    let Some(index) = count.checked_sub(1) else {
        return sample.is_none_or(|rest| rest == 0.0);
    };
    let mut candidates = whole.iter().filter(|record| record.index == index);
    candidates.any(|record| markers_sum_to(whole, index, sample.map(|sum| sum - record.marker)))
}
