//! Works out the state of an attempt whose Job has been created.

mod collect;
mod custom;
mod progress;

use benchfold_events::{
    Attempt, ImageDigest, Job, JobEnd, Metric, Pod, Reason, Service, Span, Time, Uid,
};

use super::children::Children;
use super::companions;
use super::pod::{PodState, detail, state_of};
use crate::images;
use crate::planner::Planner;
use crate::state::RequestKey;
use crate::status::Report;
use crate::workload::{WorkloadSpec, deadline};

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
        Self::Failed(Failure {
            reason,
            message: message.into(),
            exit_code: None,
            tail: String::new(),
            sample: Box::default(),
        })
    }
}

pub(super) struct Observer<'a, 's> {
    pub(super) planner: &'a mut Planner<'s>,
    pub(super) workload: WorkloadSpec<'a>,
    pub(super) children: &'a Children<'a>,
    /// What the stored status says.
    pub(super) before: &'a Report,
    /// Whether it is a service that has been ready.
    pub(super) has_served: bool,
    /// Whether the stored status knows the attempt's Job.
    pub(super) knew_job: bool,
    /// Since when the observation has waited for an output, if it does.
    pub(super) reading_since: Option<Time>,
    /// The digests that its pods have reported for their images.
    pub(super) digests: Vec<ImageDigest>,
}

impl Observer<'_, '_> {
    pub(super) fn observe(&mut self, attempt: &mut Attempt, job_uid: Uid) -> Observation {
        if let Some(custom) = &self.children.custom {
            return self.observe_custom(custom, attempt, job_uid);
        }
        let job = self
            .children
            .job(job_uid)
            .filter(|job| job.meta.deleting.is_none());
        let container = self.workload.container();
        let warning = |pod: &Pod| self.planner.state.warning(pod.meta.uid);
        let pods = current_pods(self.children, job_uid);
        let pods = Vec::from_iter(pods.map(|it| (it, state_of(it, &container, warning(it)))));
        let started = pods.iter().filter_map(|(_, state)| times(state).0).min();
        attempt.start_time = started.or(attempt.start_time);

        if let Some(observation) = self
            .mixed_images(&pods)
            .or_else(|| (pods.iter()).find_map(|it| self.companion_failure(it, &container)))
            .or_else(|| self.own_failure(&pods, &container, attempt))
            .or_else(|| self.collect(&pods, &container, attempt))
        {
            return observation;
        }
        let what = format!("Job {}", attempt.job);
        let Some(job) = job else {
            return self.once_confirmed(Observation::deleted(&what));
        };
        if job.suspended && !self.has_served {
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
        if self.children.are_confirmed_since(self.planner, since) {
            return None;
        }
        Some(match self.planner.backoff(&RequestKey::Survey) {
            Some(backoff) => Observation::waiting(
                backoff.reason,
                format!("cannot list its Jobs and pods: {}", backoff.message),
            ),
            None => Observation::AwaitingRead,
        })
    }

    /// Records the pods' digests, and fails if they differ for one tag.
    fn mixed_images(&mut self, pods: &[(&Pod, PodState)]) -> Option<Observation> {
        let counted = (pods.iter()).filter(|(_, state)| !matches!(state, PodState::Disrupted(_)));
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

    /// Checked before the measured container's own end, since a dead companion makes its result
    /// worthless.
    fn companion_failure(
        &mut self,
        (pod, state): &(&Pod, PodState),
        container: &str,
    ) -> Option<Observation> {
        // These end all containers, in no order.
        if matches!(
            state,
            PodState::Disrupted(_)
                | PodState::Failed {
                    reason: Reason::Timeout,
                    ..
                }
                | PodState::Failed { exit: None, .. }
        ) {
            return None;
        }
        let failure = companions::first_failure(pod, container, self.workload.spec)?;
        let tail = self.tail(pod, failure.container);
        Some(tail.map_or(Observation::AwaitingRead, |tail| {
            Observation::Failed(Failure {
                reason: failure.reason,
                message: failure.message,
                exit_code: Some(failure.exit.code),
                tail,
                sample: Box::default(),
            })
        }))
    }

    /// Checked before disruptions, since the Job controller deletes the other pods when one fails.
    fn own_failure(
        &mut self,
        pods: &[(&Pod, PodState)],
        container: &str,
        attempt: &Attempt,
    ) -> Option<Observation> {
        let timeout = self.workload.timeout();
        for (pod, state) in pods {
            let message = format!("container {container} ran longer than the timeout of {timeout}");
            let overran = (Reason::Timeout, message);
            let ((reason, message), exit) = match (state, times(state)) {
                (
                    PodState::Failed {
                        reason,
                        message,
                        exit,
                    },
                    _,
                ) => ((*reason, message.clone()), *exit),
                (PodState::Finished { .. }, _) if self.workload.spec.service => (
                    (
                        Reason::ServiceEnded,
                        format!(
                            "container {container} exited, but a service must run until it is stopped"
                        ),
                    ),
                    None,
                ),
                (_, (Some(start), Some(end))) if end > deadline(start, timeout) => (overran, None),
                (PodState::Running(start), _)
                    if self.planner.has_passed(deadline(*start, timeout)) =>
                {
                    // It may have finished in time, unseen.
                    if let Some(pending) = self.confirm(Some(deadline(*start, timeout))) {
                        return Some(pending);
                    }
                    (overran, None)
                }
                _ => continue,
            };
            let (all, completions) = (Vec::from_iter(pods), self.workload.completions());
            let urgent = running_pods(pods).next().is_some();
            let sample = match self.sample_of_failure(&all, container, attempt, completions, urgent)
            {
                Ok(sample) => sample,
                Err(pending) => return Some(pending),
            };
            let Some(tail) = self.tail(pod, exit.map_or(container, |(name, _)| name)) else {
                return Some(Observation::AwaitingRead);
            };
            return Some(Observation::Failed(Failure {
                reason,
                message,
                exit_code: exit.map(|(_, exit)| exit.code),
                tail,
                sample: Box::new(sample),
            }));
        }
        None
    }

    fn disruption(&self, job: &Job, pods: &[(&Pod, PodState)]) -> Option<Observation> {
        let name = &job.meta.name;
        let disrupted = pods.iter().find_map(|(_, state)| match state {
            PodState::Disrupted(message) => Some(Observation::failed(Reason::Disrupted, message)),
            _ => None,
        });
        let all_running = running_pods(pods).count() >= self.workload.replicas() as usize;
        let is_removed = |index| pods.iter().all(|(pod, _)| pod.index != index);
        let removed = || {
            (
                Reason::Disrupted,
                format!("a pod of Job {name} was removed"),
            )
        };
        let (reason, message) = match &job.end {
            Some(JobEnd::Failed(cause)) if cause.reason == "DeadlineExceeded" => (
                Reason::Timeout,
                format!("Job {name} passed its deadline{}", detail(cause)),
            ),
            _ if disrupted.is_some() => return disrupted,
            Some(JobEnd::Failed(_)) => removed(),
            Some(JobEnd::Complete) => (
                Reason::Lost,
                format!("a pod of Job {name} was removed before its result was stored"),
            ),
            None if self.has_served && !all_running || job.failed.iter().any(is_removed) => {
                removed()
            }
            None => return None,
        };
        Some(Observation::failed(reason, message))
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
    let is_before_resume = |job: &Job, deleted| job.end.is_none() && job.started >= Some(deleted);
    let suspended_away = move |pod: &Pod| {
        (job.zip(pod.meta.deleting))
            .is_some_and(|(job, at)| job.suspended || is_before_resume(job, at))
    };
    children
        .pods_of(job_uid)
        .filter(move |pod| !suspended_away(pod))
}

fn running_pods<'a>(pods: &[(&'a Pod, PodState)]) -> impl Iterator<Item = &'a Pod> {
    let running = pods
        .iter()
        .filter(|it| matches!(it.1, PodState::Running(_)));
    running.map(|(pod, _)| *pod)
}

fn times(state: &PodState) -> (Option<Time>, Option<Time>) {
    match state {
        PodState::Running(since) => (Some(*since), None),
        PodState::Finished { started, finished } => (*started, *finished),
        PodState::Failed {
            exit: Some((_, exit)),
            ..
        } => (exit.started, exit.finished),
        _ => (None, None),
    }
}
