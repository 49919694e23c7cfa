//! Has the output and files of an attempt saved, after its end and before its pods are removed.

use benchfold_events::{
    Action, ArtifactRequest, Attempt, AttemptInfo, ContainerState, Kind, Pod, Reason,
    SavedArtifacts, Span, StopReason, Time,
};
use itertools::Itertools;

use super::Reconciler;
use super::pod::{container_of, exit_of, output_request, was_stopped};
use crate::planner::Planner;
use crate::state::{Backoff, RequestKey};
use crate::status::{Report, truncate_message};

/// Storage that is down holds up each job for no more than these tries, or this long.
const MAX_TRIES: u32 = 3;
const RETRY_TIMEOUT: Span = Span::seconds(10);
const SAVE_TIMEOUT: Span = Span::seconds(600);
/// How long a cancel waits for a save.
const STOP_TIMEOUT: Span = Span::seconds(20);
/// How long a pod may take to stop, beyond its grace period.
const KUBELET_TIMEOUT: Span = Span::seconds(15);

impl Reconciler<'_> {
    /// Returns a report while it is under way. The attempt's result is stored meanwhile, so
    /// storage that fails costs only the artifacts.
    pub(super) fn save_artifacts(
        &self,
        planner: &mut Planner,
        attempt: &mut Attempt,
    ) -> Option<Report> {
        let end = attempt.end.as_ref()?;
        if self.policy.artifacts.is_none() || attempt.artifacts.is_some() {
            return None;
        }
        let notes = planner.state.notes(self.job.meta.uid);
        let backoff = planner.backoff(&RequestKey::SaveArtifacts(attempt.job.clone()));
        let timeout = match self.stop() {
            Some(_) if !self.is_released() => STOP_TIMEOUT,
            _ => SAVE_TIMEOUT,
        };
        let failed = |cause: &str| SavedArtifacts {
            message: format!("saving failed: {cause}"),
            ..SavedArtifacts::default()
        };
        let is_hopeless =
            |it: &&Backoff| it.count >= MAX_TRIES || it.last >= end.time + RETRY_TIMEOUT;
        let saved = match (
            notes.saved.as_deref(),
            backoff.filter(is_hopeless),
            notes.saving,
        ) {
            (Some(saved), ..) if saved.job == attempt.job => saved.artifacts.clone(),
            (_, Some(backoff), _) => failed(&backoff.message),
            (.., Some(since)) if planner.has_waited(since, timeout) => {
                failed(&format!("it took longer than {timeout}"))
            }
            (.., saving) => {
                if saving.is_none() && self.has_wound_down(planner, attempt, end.time) {
                    planner.act(Action::SaveArtifacts(Box::new(
                        self.artifact_request(attempt)?,
                    )));
                    planner.plan.wake(planner.now + timeout);
                }
                let (reason, what) = match end.reason {
                    None => (Reason::Stopping, "measured"),
                    Some(reason) => (reason, &*end.message),
                };
                return Some(Report::waiting(
                    reason,
                    format!("{what}; saving its artifacts"),
                ));
            }
        };
        attempt.artifacts = Some(SavedArtifacts {
            message: truncate_message(saved.message),
            ..saved
        });
        None
    }

    /// Whether nothing was found to save of a Job that has run. Our view of its pods may be behind.
    pub(super) fn may_have_unsaved_output(&self, attempt: &Attempt) -> bool {
        let job = attempt.job_uid.and_then(|uid| self.children.job(uid));
        self.policy.artifacts.is_some()
            && attempt.artifacts.is_none()
            && attempt.start_time.is_some()
            && job.is_some_and(|it| it.meta.deleting.is_none())
    }

    /// Stops a measured container that still runs, since its last words and its agent's files come
    /// only then. Of several pods none is stopped: their Job would delete the rest, output and all.
    fn has_wound_down(&self, planner: &mut Planner, attempt: &Attempt, since: Time) -> bool {
        let mut pods = attempt
            .job_uid
            .into_iter()
            .flat_map(|it| self.children.pods_of(it));
        let running = pods.find(|pod| {
            let measured = container_of(self.workload.spec, pod);
            let mut containers = pod.containers.iter();
            pod.meta.deleting.is_none()
                && containers
                    .any(|it| it.name == measured && matches!(it.state, ContainerState::Running(_)))
        });
        let Some(pod) = running.filter(|_| self.workload.completions() == 1) else {
            return true;
        };
        if planner.has_waited(
            since,
            Span::millis(self.workload.grace().as_millis() + KUBELET_TIMEOUT.as_millis()),
        ) {
            return true;
        }
        // After a crash, the stop would otherwise pass for the attempt's own end.
        let is_stored = self
            .stored
            .attempts
            .last()
            .is_some_and(|it| it.end.is_some());
        if is_stored && !was_stopped(pod) {
            planner.act(Action::Stop(
                pod.meta.target(Kind::Pod),
                StopReason::Released,
            ));
        }
        false
    }

    /// `None` if no pod has anything to keep.
    fn artifact_request(&self, attempt: &Attempt) -> Option<ArtifactRequest> {
        let (meta, spec, uid) = (&self.job.meta, self.workload.spec, attempt.job_uid?);
        let pods: Vec<(u32, &Pod)> = match &self.children.custom {
            None => self
                .children
                .pods_of(uid)
                .map(|it| (it.index, it))
                .collect(),
            Some(custom) => {
                let (object, selected) = custom.object(uid)?;
                let pods = custom.pods_of(object).chain(selected);
                let pods = pods.sorted_by_key(|it| &it.meta.name);
                (0..)
                    .zip(pods.dedup_by(|a, b| a.meta.name == b.meta.name))
                    .collect()
            }
        };
        // Of two pods with one index, the later has replaced the earlier.
        let pods = pods.into_iter().rev().dedup_by(|a, b| a.0 == b.0);
        let output = |(number, pod): (u32, &Pod)| {
            let measured = container_of(spec, pod);
            let container = pod.containers.iter().find(|it| match it.state {
                ContainerState::Waiting(_) => false,
                _ => it.name == measured || it.init && exit_of(it).is_some_and(|it| it.code != 0),
            })?;
            let request = output_request(meta.uid, pod, &container.name, spec.results.clone());
            (spec.results.captures() || request.agent.is_some()).then_some((number, request))
        };
        let mut pods = Vec::from_iter(pods.filter_map(output));
        pods.reverse();
        let placement = spec.placement.as_ref();
        let attempt = AttemptInfo {
            namespace: meta.namespace.clone(),
            run: self.workload.run_name().to_owned(),
            job: attempt.job.clone(),
            number: self.attempt.number as u32,
            step: placement.map(|it| it.step.clone()),
            build: placement.and_then(|it| it.build.clone()),
            trial: placement.map_or(0, |it| it.trial),
            reason: attempt.end.as_ref()?.reason,
        };
        (!pods.is_empty()).then_some(ArtifactRequest { attempt, pods })
    }
}
