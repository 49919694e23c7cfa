//! Checks of common starts, precise durations and artifacts.

use benchfold_events::{
    AgentTask, Attempt, BenchmarkJob, BenchmarkJobSpec, Metric, Object, ProcessReport, Reason,
    Span, Time,
};
use itertools::Itertools;

use super::{start_timeout, timeout};
use crate::simulator::history::PodRecord;
use crate::simulator::{CheckResult, Fault, Invariant, World};

/// How long the controller lets a pod's measured container run.
pub(super) fn time_limit(pod: &PodRecord) -> Span {
    let barrier = u64::from(pod.spec.start_together) * start_timeout(&pod.spec).as_millis();
    let extra = u64::from(pod.has_agent) * AgentTask::COLLECT_TIMEOUT.as_millis() + barrier;
    Span::millis(timeout(&pod.spec).as_millis() + extra)
}

impl World {
    /// A pod is told a start only when all have started, and all are told the same.
    pub(super) fn check_common_start(&self, pod: &Object, start: Time) -> CheckResult {
        let Some(record) = self.history.pods.get(&pod.meta().uid) else {
            return Ok(());
        };
        let started = self
            .history
            .pods_of(record.job)
            .filter(|it| it.started.is_some());
        let are_ready = started.count() >= record.spec.replicas.unwrap_or(1) as usize;
        Invariant::Planned.require(are_ready, "is told to start before the others are ready")?;
        let status = self
            .history
            .benchmark_job(record.benchmark_job)
            .and_then(|it| it.status.as_ref());
        let mut attempts = status.iter().flat_map(|it| &it.attempts);
        let own = attempts.find(|it| it.job_uid == Some(record.job));
        let is_stored = own.is_none_or(|it| it.start_at == Some(start));
        Invariant::Once.require(is_stored, "is told a start that its attempt has not stored")
    }

    /// For an attempt that has just ended.
    pub(super) fn check_agent(&mut self, job: &BenchmarkJob, attempt: &Attempt) -> CheckResult {
        let pods = || self.history.pods_of(attempt.job_uid.unwrap_or_default());
        let reason = attempt.end.as_ref().and_then(|it| it.reason);
        let stopped = Vec::from_iter(pods().filter_map(|it| it.stopped_by_agent.clone()));
        let whole = Vec::from_iter(pods().filter(|it| it.has_agent && it.ran_to_end));
        let case = match (reason, stopped.first(), whole.first()) {
            (Some(Reason::Timeout), Some(ProcessReport::TimedOut), _) => "timeout by the agent",
            (Some(Reason::Disrupted), Some(ProcessReport::Late(_)), _) => "missed start",
            (None, _, Some(first)) => {
                let duration = job
                    .status
                    .as_ref()
                    .and_then(|it| it.metrics.get(Metric::DURATION));
                let is_precise = whole.iter().any(|it| Some(it.duration()) == duration);
                Invariant::Once.require(is_precise, "has a duration that no agent reported")?;
                let began = whole
                    .iter()
                    .filter_map(|it| it.began)
                    .minmax()
                    .into_option();
                let is_close =
                    began.is_some_and(|(first, last)| last < first + AgentTask::MAX_START_DELAY);
                let is_together = first.spec.start_together;
                Invariant::Planned
                    .require(is_close || !is_together, "succeeds without a common start")?;
                if is_together {
                    "common start"
                } else {
                    "precise duration"
                }
            }
            _ => return Ok(()),
        };
        self.history.cover(case);
        Ok(())
    }

    /// For a BenchmarkJob that has just become final: every attempt that ran says what was kept.
    pub(super) fn check_artifacts(
        &mut self,
        job: &BenchmarkJob,
        spec: &BenchmarkJobSpec,
    ) -> CheckResult {
        let attempts = job.status.iter().flat_map(|it| &it.attempts);
        for attempt in attempts
            .filter(|_| self.external.policy.artifacts.is_some())
            .collect_vec()
        {
            let (uid, name) = (attempt.job_uid.unwrap_or_default(), &attempt.job);
            let reason = attempt.end.as_ref().and_then(|it| it.reason);
            let files = attempt.artifacts.as_ref().map(|it| it.files);
            let saved = self.history.saved.get(name).copied();
            let is_true = files.is_none_or(|it| it <= saved.unwrap_or(0));
            Invariant::Explained.require(is_true, format_args!("claims artifacts of {name}"))?;
            match (reason, files) {
                (Some(_), Some(1..)) => self.history.cover("saved failure"),
                (None, Some(0)) => self.history.cover("measured without artifacts"),
                _ => {}
            }
            let pods = || self.history.pods_of(uid);
            let has_run = matches!(reason, None | Some(Reason::NoResult | Reason::OOMKilled));
            // A Job removes the other pods of one that fails.
            if !has_run
                || spec.resource.is_some()
                || self.was_interfered_with(job.meta.uid, uid)
                || spec.replicas.is_some()
                    && pods().count() > 1
                    && (reason.is_some()
                        || pods().any(|it| it.crashed.is_some() || it.containers.len() > 1))
            {
                continue;
            }
            Invariant::Final.require(
                files.is_some(),
                format_args!("has not tried to save {name}"),
            )?;
            let may_fail = pods()
                .any(|it| it.output_lost || self.history.disturbed_until > it.created)
                || self.has_happened(Fault::ArtifactOutage);
            Invariant::Final.require(
                may_fail || files > Some(0),
                format_args!("has lost the output of {name}"),
            )?;
        }
        Ok(())
    }
}
