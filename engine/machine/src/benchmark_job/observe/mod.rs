//! Works out the state of an attempt whose Job has been created.

mod agent;
mod collect;
mod custom;
mod object;
mod progress;

use benchfold_events::{
    Attempt, ImageDigest, Job, JobEnd, Metric, Pod, Reason, Service, Span, Time, Uid,
};

use super::children::Children;
use super::companions;
use super::pod::{PodFailure, PodState, detail, state_of};
use crate::images;
use crate::planner::Planner;
use crate::state::RequestKey;
use crate::status::Report;
use crate::workload::{WorkloadSpec, deadline};

type Pods<'a> = [(&'a Pod, PodState<'a>)];

pub(super) enum Observation {
    /// A read has to answer first. The status stays as it is.
    AwaitingRead,
    InProgress(Report),
    /// A service that can be used.
    Serving(Report, Service),
    Measured(Sample),
    Failed(Failure),
}

#[derive(Default)]
pub(super) struct Sample {
    pub(super) metrics: Vec<Metric>,
    pub(super) nodes: Vec<String>,
    pub(super) images: Vec<String>,
    pub(super) candidates: Vec<String>,
    /// Whether a failed attempt may have measured something that cannot be read.
    pub(super) is_unread: bool,
}

pub(super) struct Failure {
    pub(super) reason: Reason,
    pub(super) message: String,
    pub(super) exit_code: Option<i32>,
    pub(super) tail: String,
    /// What it measured despite the failure, as when a tool fails a threshold of its own.
    pub(super) sample: Box<Sample>,
}

impl Observation {
    fn deleted(what: &str) -> Self {
        let message = format!("{what} was deleted before its result was stored");
        Self::failed(Reason::Lost, message)
    }

    fn suspended(what: &str) -> Self {
        let message =
            format!("{what} is suspended; it waits for a queueing system or a person to resume it");
        Self::waiting(Reason::Suspended, message)
    }

    pub(super) fn waiting(reason: Reason, message: impl Into<String>) -> Self {
        Self::InProgress(Report::waiting(reason, message))
    }

    pub(super) fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(
            reason,
            message.into(),
            String::new(),
            Sample::default(),
        ))
    }
}

impl Failure {
    fn new(reason: Reason, message: String, tail: String, sample: Sample) -> Self {
        Self {
            reason,
            message,
            exit_code: None,
            tail,
            sample: Box::new(sample),
        }
    }
}

pub(super) struct Observer<'a, 's> {
    pub(super) planner: &'a mut Planner<'s>,
    pub(super) workload: WorkloadSpec<'a>,
    pub(super) children: &'a Children<'a>,
    /// What the stored status says.
    pub(super) before: &'a Report,
    /// Where later steps find it, if it is a service that has been ready.
    pub(super) served: Option<&'a Service>,
    /// Whether the stored status knows the attempt's Job.
    pub(super) knew_job: bool,
    /// Since when the observation has waited for an output, if it does.
    pub(super) reading_since: Option<Time>,
    pub(super) attempt_number: usize,
    pub(super) digests: Vec<ImageDigest>,
}

impl Observer<'_, '_> {
    pub(super) fn observe(&mut self, attempt: &mut Attempt, job_uid: Uid) -> Observation {
        if let Some(custom) = &self.children.custom {
            let what = format!("{} {}", custom.kind.kind, attempt.job);
            let unread = custom.blocking_read_failure();
            let unread = unread.map(|it| Report::retrying(&format!("cannot read {what}"), it));
            return match (unread, self.served) {
                (Some(report), Some(service)) => Observation::Serving(report, service.clone()),
                (Some(report), None) => Observation::InProgress(report),
                _ if self.workload.is_object() => {
                    self.observe_object(custom, attempt, job_uid, what)
                }
                _ => self.observe_custom(custom, attempt, job_uid, what),
            };
        }
        let container = self.workload.container();
        let warning = |pod: &Pod| self.planner.state.warning(pod.meta.uid);
        let pods = current_pods(self.children, job_uid);
        let pods = Vec::from_iter(pods.map(|it| (it, state_of(it, &container, warning(it)))));
        let started = pods.iter().filter_map(|(_, state)| times(state).0).min();
        attempt.start_time = attempt.start_at.or(started).or(attempt.start_time);

        let mut finished = Vec::from_iter(pods.iter().filter(|it| it.1.is_finished()));
        finished.dedup_by_key(|(pod, _)| pod.index);
        let counts = [self.workload.completions(), self.workload.replicas()];
        if let Some(observation) = self
            .mixed_images(&pods)
            .or_else(|| (pods.iter()).find_map(|it| self.companion_failure(it, &container)))
            .or_else(|| self.own_failure(&pods, &container, attempt))
            .or_else(|| self.collect(&finished, &container, attempt, counts))
        {
            return observation;
        }
        let what = format!("Job {}", attempt.job);
        let job = self.children.job(job_uid);
        let Some(job) = job.filter(|job| job.meta.deleting.is_none()) else {
            return self.once_confirmed(Observation::deleted(&what));
        };
        if job.suspended && self.served.is_none() {
            return Observation::suspended(&what);
        }
        match self.disruption(job, &pods) {
            Some(observation) => self.once_confirmed(observation),
            None => self.progress(job, &pods, attempt),
        }
    }

    fn once_confirmed(&mut self, observation: Observation) -> Observation {
        self.confirm(None).unwrap_or(observation)
    }

    /// The observation to report until a direct read, from `since` or later, confirms our view.
    fn confirm(&mut self, since: Option<Time>) -> Option<Observation> {
        if self.children.are_confirmed(self.planner, since) {
            return None;
        }
        let waiting =
            |it| Observation::InProgress(Report::retrying("cannot list its Jobs and pods", it));
        let backoff = self.planner.backoff(&RequestKey::Survey);
        Some(backoff.map_or(Observation::AwaitingRead, waiting))
    }

    /// Records the pods' digests, and fails if they differ for one tag.
    fn mixed_images(&mut self, pods: &Pods) -> Option<Observation> {
        let counted = pods.iter().filter(|(_, state)| !state.is_disrupted());
        let containers = counted.flat_map(|(pod, _)| &pod.containers);
        for found in containers.filter_map(|it| it.digest.as_ref()) {
            if let Some(change) = images::change(&self.digests, std::slice::from_ref(found)) {
                return Some(Observation::failed(Reason::ImageChanged, change));
            }
            if self.digests.iter().all(|it| it.image != found.image) {
                self.digests.push(found.clone());
            }
        }
        None
    }

    /// Checked first, since a dead companion makes the measured container's result worthless.
    fn companion_failure(
        &mut self,
        (pod, state): &(&Pod, PodState),
        container: &str,
    ) -> Option<Observation> {
        // These end all containers, in no order.
        match state {
            PodState::Disrupted(_) => return None,
            PodState::Failed(it) if it.reason == Reason::Timeout || it.exit.is_none() => {
                return None;
            }
            _ => {}
        }
        let failure = companions::first_failure(pod, container, self.workload.spec)?;
        Some(self.fail_with_tail(pod, container, failure, Sample::default()))
    }

    /// Checked before disruptions, since the Job controller deletes the other pods when one fails.
    fn own_failure(
        &mut self,
        pods: &Pods,
        container: &str,
        attempt: &Attempt,
    ) -> Option<Observation> {
        let timeout = self.workload.timeout();
        for (pod, state) in pods {
            let limit = self.time_limit(pod, container);
            let failed = |reason, what: &str| {
                PodFailure::new(reason, format!("container {container} {what}"), None)
            };
            let overran = format!("ran longer than the timeout of {timeout}");
            let failure = match (state, times(state)) {
                (PodState::Failed(failure), _) => failure.clone(),
                (PodState::Finished(..), _) if self.workload.spec.service => {
                    let what = "exited, but a service must run until it is stopped";
                    failed(Reason::ServiceEnded, what)
                }
                (_, (Some(start), Some(end))) if end > deadline(start, limit) => {
                    failed(Reason::Timeout, &overran)
                }
                (PodState::Running(start), _)
                    if self.planner.has_passed(deadline(*start, limit)) =>
                {
                    // It may have finished in time, unseen.
                    if let Some(pending) = self.confirm(Some(deadline(*start, limit))) {
                        return Some(pending);
                    }
                    failed(Reason::Timeout, &overran)
                }
                _ => continue,
            };
            let (all, completions) = (Vec::from_iter(pods), self.workload.completions());
            let urgent = running_pods(pods).next().is_some();
            let sample = self.sample_of_failure(&all, container, attempt, completions, urgent);
            return Some(match sample {
                Ok(sample) => self.fail_with_tail(pod, container, failure, sample),
                Err(pending) => pending,
            });
        }
        None
    }

    fn disruption(&self, job: &Job, pods: &Pods) -> Option<Observation> {
        let name = &job.meta.name;
        let disrupted = pods.iter().find_map(|(_, state)| match state {
            PodState::Disrupted(message) => Some(Observation::failed(Reason::Disrupted, message)),
            _ => None,
        });
        let all_running = running_pods(pods).count() >= self.workload.replicas() as usize;
        let is_removed = |index| pods.iter().all(|(pod, _)| pod.index != index);
        let removed = format!("a pod of Job {name} was removed");
        Some(match &job.end {
            Some(JobEnd::Failed(cause)) if cause.reason == "DeadlineExceeded" => {
                let message = format!("Job {name} passed its deadline{}", detail(cause));
                Observation::failed(Reason::Timeout, message)
            }
            _ if disrupted.is_some() => return disrupted,
            Some(JobEnd::Complete) => {
                Observation::failed(Reason::Lost, removed + " before its result was stored")
            }
            None if (self.served.is_none() || all_running)
                && !job.failed.iter().any(is_removed) =>
            {
                return None;
            }
            Some(JobEnd::Failed(_)) | None => Observation::failed(Reason::Disrupted, removed),
        })
    }
}

pub(super) fn not_started(timeout: Span, cause: &str) -> String {
    format!("it did not start within the startTimeout of {timeout}: {cause}")
}

/// A Job's pods, less those that were deleted when it was suspended.
pub(super) fn current_pods<'a>(
    children: &Children<'a>,
    job_uid: Uid,
) -> impl Iterator<Item = &'a Pod> {
    let job = children.job(job_uid);
    let suspended_away = move |pod: &Pod| match job.zip(pod.meta.deleting) {
        Some((job, deleted)) => job.suspended || job.end.is_none() && job.started >= Some(deleted),
        None => false,
    };
    let pods = children.pods_of(job_uid);
    pods.filter(move |pod| !suspended_away(pod))
}

fn running_pods<'a>(pods: &[(&'a Pod, PodState)]) -> impl Iterator<Item = &'a Pod> {
    pods.iter().filter(|it| it.1.is_running()).map(|it| it.0)
}

/// Why a pod waits. A problem matters more than an ordinary start.
fn worst_wait(pods: &Pods) -> Option<(Reason, String)> {
    let waits = pods.iter().filter_map(|(_, state)| match state {
        PodState::Waiting(reason, message) => Some((*reason, message.clone())),
        _ => None,
    });
    waits.min_by_key(|(reason, _)| *reason == Reason::Starting)
}

fn times(state: &PodState) -> (Option<Time>, Option<Time>) {
    match state {
        PodState::Running(since) => (Some(*since), None),
        PodState::Finished(started, finished) => (*started, *finished),
        PodState::Failed(it) if let Some((_, exit)) = it.exit => (exit.started, exit.finished),
        _ => (None, None),
    }
}
