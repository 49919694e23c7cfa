//! Checks that a BenchmarkJob's status reports what really happened, and never rewrites it.

use std::collections::BTreeSet;
use std::sync::Arc;

use benchfold_events::{
    Attempt, BenchmarkJob, BenchmarkJobSpec, BenchmarkJobStatus, Object, Phase, Reason, Span, Uid,
};

use crate::simulator::environment::output::MARKER;
use crate::simulator::history::PodRecord;
use crate::simulator::{CheckResult, Fault, Invariant, World};

const MAX_DISRUPTIONS: usize = 5;

pub(super) fn timeout(spec: &BenchmarkJobSpec) -> Span {
    spec.timeout.unwrap_or(Span::seconds(24 * 3600))
}

pub(super) fn start_timeout(spec: &BenchmarkJobSpec) -> Span {
    spec.start_timeout.unwrap_or(Span::seconds(600))
}

impl World {
    pub(super) fn check_benchmark_job(
        &mut self,
        old: Option<&Object>,
        object: &Object,
    ) -> CheckResult {
        let Object::BenchmarkJob(job) = object else {
            return Ok(());
        };
        if let Ok(spec) = job.spec.get() {
            self.history.specs.insert(job.meta.uid, Arc::clone(spec));
        }
        let Some(status) = &job.status else {
            return Ok(());
        };
        // An edit starts a lone BenchmarkJob afresh.
        let generation = status.common.observed_generation;
        let is_same_generation = |old: &&BenchmarkJobStatus| {
            job.meta.owner.is_some() || old.common.observed_generation == generation
        };
        let fresh = BenchmarkJobStatus::default();
        let before = match old {
            Some(Object::BenchmarkJob(old)) if old.status == job.status => return Ok(()),
            Some(Object::BenchmarkJob(old)) => old.status.as_ref().filter(is_same_generation),
            _ => None,
        };
        let before = before.unwrap_or(&fresh);
        check_append_only(object, before, status)?;
        for (number, attempt) in status.attempts.iter().enumerate() {
            if let Some(uid) = attempt.job_uid
                && self.history.adopted_jobs.insert(uid)
            {
                let made = self.history.object(uid).map(|made| made.meta());
                let owner = made.and_then(|it| it.label(benchfold_events::keys::OWNER_UID));
                let ours = owner.and_then(Uid::parse) == Some(job.meta.uid)
                    && made.is_some_and(|made| made.name == attempt.job);
                Invariant::Ours.require(ours, object, "adopts a Job that is not its own")?;
            }
            let earlier = before.attempts.get(number);
            let was_open = earlier.is_none_or(|it| it.end.is_none());
            if let Some(end) = attempt.end.as_ref().filter(|_| was_open) {
                *self.history.attempt_ends.entry(end.reason).or_default() += 1;
                if let Some(uid) = attempt.job_uid.filter(|_| end.reason.is_none()) {
                    self.check_tuned(object, uid)?;
                }
                self.check_end_reason(object, job, attempt, end.reason)?;
                if end.reason.is_some() {
                    self.check_failure(object, job, attempt)?;
                }
            }
        }
        self.check_budgets(object, job, status)
    }

    /// A sample is measured on nodes that are tuned for it.
    fn check_tuned(&mut self, object: &Object, job: Uid) -> CheckResult {
        if self.cluster.is_custom(job) {
            self.history.cover("custom sample");
        }
        let pods = self.history.pods_of(job);
        let Some(is_tuned) = pods.filter_map(|(_, record)| record.tuned).min() else {
            return Ok(());
        };
        self.history.cover("tuned trial");
        let counts = !self.history.was_deleted(job);
        Invariant::Planned.require(
            is_tuned || !counts,
            object,
            "is measured on nodes that are not tuned for it",
        )
    }

    fn check_end_reason(
        &self,
        object: &Object,
        job: &BenchmarkJob,
        attempt: &Attempt,
        reason: Option<Reason>,
    ) -> CheckResult {
        let (uid, Ok(spec)) = (attempt.job_uid.unwrap_or_default(), job.spec.get()) else {
            return Ok(());
        };
        let records = self.history.pods_of(uid);
        let any =
            |holds: &dyn Fn(&PodRecord) -> bool| records.clone().any(|(_, record)| holds(record));
        let ended_with = |planned_fault| any(&|record| record.ended_with(Some(planned_fault)));
        let lasted = |since, until: Option<_>, span| {
            since + span <= until.unwrap_or(self.now) || self.has_happened(Fault::ClockJump)
        };
        let interfered = self.history.was_deleted(uid)
            || self.history.was_deleted(job.meta.uid)
            || self.history.suspended.contains(&uid)
            || records
                .clone()
                .any(|(pod, record)| record.disrupted || self.history.was_deleted(pod));
        let is_correct = match reason {
            None if spec.service => any(&|record| record.started.is_some()),
            None => {
                // If a pod was deleted or disrupted, only its operator's report is left to go by.
                let failures = [Fault::Error, Fault::MissedThreshold, Fault::OutOfMemory];
                let hides = (failures.into_iter().any(ended_with)
                    || any(&PodRecord::has_server_crash))
                    && !interfered;
                Invariant::Once.require(!hides, object, "succeeds, though a pod failed")?;
                let sample = job.status.as_ref().and_then(|it| it.metrics.get(MARKER));
                let whole = records.clone().map(|(_, record)| record).filter(|record| {
                    record.ended_with(None)
                        || spec.results.parser.is_none() && record.ended_with(Some(Fault::NoResult))
                });
                let pods = spec.completions.or(spec.replicas).unwrap_or(1);
                let traced = sample.is_some() == spec.results.parser.is_some()
                    && markers_sum_to(&whole.collect::<Vec<_>>(), pods, sample);
                let detail = "has a sample that is not that of its Job's whole pods";
                return Invariant::Once.require(traced, object, detail);
            }
            // If a pod was deleted or disrupted, only its operator's report is left to go by.
            Some(Reason::Error) if interfered && spec.resource.is_some() => true,
            Some(Reason::Error) if any(&|it| it.crashed.is_some() || it.over_storage_limit) => true,
            Some(Reason::ImageChanged) => {
                let images = records
                    .clone()
                    .filter_map(|(_, record)| record.pulled_image.as_ref());
                BTreeSet::from_iter(images).len() > 1
            }
            // A pod whose measured container has ended holds up no other.
            Some(Reason::Starting) if spec.resource.is_none() && !interfered => {
                let lingers = |(pod, record): (Uid, &PodRecord)| {
                    record.ended_with(None)
                        && self.cluster.pod(pod).is_some_and(|it| !it.has_stopped())
                };
                !records.clone().all(lingers)
                    || records.clone().next().is_none()
                    || self.history.disturbed_until > self.now
            }
            Some(Reason::Error) => [Fault::Error, Fault::MissedThreshold, Fault::InitError]
                .into_iter()
                .any(ended_with),
            Some(Reason::OOMKilled) => ended_with(Fault::OutOfMemory),
            Some(Reason::NoResult) => ended_with(Fault::NoResult),
            Some(Reason::ServiceEnded) => {
                ended_with(Fault::NoResult) || ended_with(Fault::ServiceEnd)
            }
            // The custom resource must end within the timeout, whatever its containers have done.
            Some(Reason::Timeout) if spec.resource.is_some() => {
                let starts = records.clone().filter_map(|(_, record)| record.started);
                let start = starts.min().unwrap_or(attempt.due_time);
                lasted(start, None, timeout(spec))
            }
            Some(Reason::Timeout) => any(&|record| {
                record
                    .started
                    .is_some_and(|it| lasted(it, record.ended, timeout(spec)))
            }),
            // An injected container that fails after the measurement makes the Job delete the other
            // pods.
            Some(Reason::Disrupted)
                if spec.replicas.is_some() && any(&|it| it.crashed.is_some()) =>
            {
                true
            }
            Some(Reason::Disrupted) => interfered,
            Some(Reason::Lost) => {
                let unreadable =
                    any(&|record| record.output_lost) || self.history.disturbed_until > self.now;
                interfered || unreadable
            }
            Some(reason @ (Reason::ImagePull | Reason::ConfigError | Reason::Unschedulable)) => {
                let made = self.history.object(uid);
                let created = made.map_or(self.now, |it| it.meta().created);
                any(&|record| record.blocker.is_some_and(|(shown, _)| shown == reason))
                    && lasted(created, None, start_timeout(spec))
            }
            Some(Reason::NameTaken) => self.has_happened(Fault::NameTaken),
            Some(Reason::Suspended) => false,
            Some(_) => true,
        };
        let detail = format_args!(
            "ends {} as {reason:?}, which is not what happened",
            attempt.job
        );
        Invariant::Explained.require(is_correct, object, detail)
    }

    /// A failed attempt keeps what its tool has measured, and nothing else.
    fn check_failure(
        &mut self,
        object: &Object,
        job: &BenchmarkJob,
        attempt: &Attempt,
    ) -> CheckResult {
        let (Ok(spec), Some(status)) = (job.spec.get(), &job.status) else {
            return Ok(());
        };
        let records = self.history.pods_of(attempt.job_uid.unwrap_or_default());
        let has_missed = |record: &PodRecord| record.ended_with(Some(Fault::MissedThreshold));
        let whole = records.clone().map(|(_, record)| record);
        let whole = Vec::from_iter(whole.filter(|it| it.ended_with(None) || has_missed(it)));
        let own = |it: &PodRecord| {
            status.metrics.get(&format!("{MARKER}[{}]", it.index)) == Some(it.marker)
        };
        let pods = spec.completions.or(spec.replicas).unwrap_or(1);
        let is_correct = match status.metrics.get(MARKER) {
            Some(sample) => {
                whole.iter().any(|it| has_missed(it)) && markers_sum_to(&whole, pods, Some(sample))
            }
            None => status.metrics.is_empty() || whole.iter().any(|it| has_missed(it) && own(it)),
        };
        Invariant::Once.require(is_correct, object, "fails with a sample that no pod gave")?;
        let is_lost = |(pod, record): (Uid, &PodRecord)| {
            record.output_lost || self.cluster.pod(pod).is_none()
        };
        // While a replacement pod runs, the controller does not wait for a failed pod's slow
        // output.
        let is_hurried = spec.resource.is_some()
            && records.clone().count() > 1
            && self.has_happened(Fault::SlowOutput);
        let is_readable = records.filter(|it| is_lost(*it)).count() == 0
            && self.history.disturbed_until < self.now
            && !is_hurried;
        let has_measured =
            attempt.end.iter().any(|it| it.exit_code == Some(99)) && spec.results.parser.is_some();
        let is_due = has_measured && is_readable;
        if is_due {
            self.history.cover("measured failure");
        }
        let no_retry = attempt.end.iter().any(|it| it.no_retry);
        let has_cause = !status.metrics.is_empty() || !is_readable;
        Invariant::Planned.require(has_cause || !no_retry, object, "forgoes a retry")?;
        Invariant::Once.require(
            no_retry || !has_measured,
            object,
            "may retry a measured failure",
        )?;
        let kept = !is_due || !status.metrics.is_empty();
        Invariant::Final.require(kept, object, "drops what its tool has measured")
    }

    fn check_budgets(
        &self,
        object: &Object,
        job: &BenchmarkJob,
        status: &BenchmarkJobStatus,
    ) -> CheckResult {
        let Ok(spec) = job.spec.get() else {
            return Ok(());
        };
        let is_own =
            |it: &Reason| matches!(it, Reason::Error | Reason::OOMKilled | Reason::Timeout);
        let is_disruption =
            |it: &Reason| matches!(it, Reason::Disrupted | Reason::Lost | Reason::NameTaken);
        let repeated = status.attempts.iter().rev().skip(1);
        let reasons: Vec<_> = repeated.filter_map(|it| it.end.as_ref()?.reason).collect();
        let retries = reasons.iter().filter(|it| is_own(it)).count();
        let repeats = reasons.iter().filter(|it| is_disruption(it)).count();
        let within = retries <= spec.retries as usize
            && repeats <= MAX_DISRUPTIONS
            && retries + repeats == status.attempts.len().saturating_sub(1);
        Invariant::Once.require(within, object, "repeats an attempt that it may not repeat")?;
        // Later steps hold a service's address, so one that has served is not repeated.
        let gave_up = status.common.phase == Phase::Failed
            && status.service.is_none()
            && !(status.attempts.iter().flat_map(|it| &it.end)).any(|end| end.no_retry);
        let too_soon = status.common.reason.is_some_and(|reason| {
            is_own(&reason) && retries < spec.retries as usize
                || is_disruption(&reason) && repeats < MAX_DISRUPTIONS
        });
        Invariant::Planned.require(!(gave_up && too_soon), object, "gives up too soon")
    }
}

fn check_append_only(
    object: &Object,
    before: &BenchmarkJobStatus,
    after: &BenchmarkJobStatus,
) -> CheckResult {
    let outcome = |it: &BenchmarkJobStatus| (it.common.phase, it.common.reason, it.attempts.len());
    let final_kept = !before.common.phase.is_final() || outcome(before) == outcome(after);
    Invariant::Final.require(final_kept, object, "changes its final phase")?;
    let attempts_kept = before.attempts.len() <= after.attempts.len()
        && std::iter::zip(&before.attempts, &after.attempts).all(|(old, new)| {
            (old.end.is_none() || old == new)
                && (old.job_uid.is_none() || old.job_uid == new.job_uid)
        });
    let sample_kept = before.metrics.is_empty()
        || (&before.metrics, before.attempts.len()) == (&after.metrics, after.attempts.len());
    Invariant::Final.require(attempts_kept && sample_kept, object, "rewrites an attempt")
}

/// Whether one pod for each of the first `count` indexes can be chosen so that their markers sum to
/// `sample`.
fn markers_sum_to(whole: &[&PodRecord], count: u32, sample: Option<f64>) -> bool {
    let Some(index) = count.checked_sub(1) else {
        return sample.is_none_or(|rest| rest == 0.0);
    };
    let mut candidates = whole.iter().filter(|record| record.index == index);
    candidates.any(|record| markers_sum_to(whole, index, sample.map(|sum| sum - record.marker)))
}
