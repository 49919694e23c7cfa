//! Works out the state of an attempt that runs a custom resource. Its operator says how it ends.

use benchfold_events::{Attempt, FieldError, Job, JobEnd, Pod, PodPhase, Reason, Uid};

use super::{Observation, Observer, Pods, Sample, not_started, running_pods, times, worst_wait};
use crate::benchmark_job::custom::{Custom, is_left_behind};
use crate::benchmark_job::pod::{
    PodFailure, PodState, container_names, container_of, detail, state_before_restart, state_of,
};
use crate::benchmark_job::sample;
use crate::status::Report;

impl Observer<'_, '_> {
    pub(super) fn observe_custom(
        &mut self,
        custom: &Custom,
        attempt: &mut Attempt,
        uid: Uid,
        what: String,
    ) -> Observation {
        let object = custom.object(uid).filter(|it| it.0.meta.deleting.is_none());
        let Some((object, selected)) = object else {
            return Observation::deleted(&what);
        };
        // The wait for a start begins when there is something to start.
        attempt.due_time = attempt.due_time.max(object.meta.created);
        let mut pods = Vec::from_iter(custom.pods_of(object).chain(selected));
        pods.retain(|pod| !is_left_behind(pod, object));
        // Of two views of a pod, the newer counts.
        pods.sort_by_key(|pod| (&pod.meta.name, std::cmp::Reverse(pod.meta.version)));
        pods.dedup_by_key(|pod| &pod.meta.name);
        let state = self.planner.state;
        let pods: Vec<_> = (pods.into_iter())
            .map(|pod| {
                let container = self.container_of(pod);
                let before =
                    state_before_restart(pod, &container).filter(|_| is_read(pod, selected));
                let now = || state_of(pod, &container, state.warning(pod.meta.uid));
                (pod, before.unwrap_or_else(now))
            })
            .collect();
        let current = pods.iter().filter(|(pod, _)| pod.meta.deleting.is_none());
        let started = current.filter_map(|(_, it)| times(it).0).min();
        attempt.start_time = attempt.start_time.or(started);

        let read = Vec::from_iter(pods.iter().filter(|it| is_read(it.0, selected)));
        let invalid = self.mixed_images(&pods).or_else(|| {
            (read.iter()).find_map(|it| self.companion_failure(it, &self.container_of(it.0)))
        });
        if let Some(observation) = invalid {
            return observation;
        }
        let failure = match &object.end {
            Some(JobEnd::Failed(cause)) => Some(format!("{what} failed{}", detail(cause))),
            end => hidden_failure(&read, end.is_some())
                .map(|cause| format!("{what} went on after a failure: {cause}")),
        };
        if let Some(message) = failure {
            let is_disrupted = pods.iter().any(|it| it.1.is_disrupted())
                && !pods.iter().any(|it| it.1.is_failed());
            let reason = is_disrupted.then_some(Reason::Disrupted);
            return self.fail(&pods, selected, attempt, reason, message);
        }
        match &object.end {
            Some(_) if let Some(pod) = unfinished_pod(&read) => {
                let what = format!("pod {} of {what}", pod.meta.name);
                self.custom_progress(object, &pods, selected, attempt, &what)
            }
            Some(_) => self.collect_selected(&pods, selected, attempt, &what),
            None if object.suspended => {
                attempt.start_time = None;
                Observation::suspended(&what)
            }
            None => self.custom_progress(object, &pods, selected, attempt, &what),
        }
    }

    pub(super) fn container_of(&self, pod: &Pod) -> String {
        container_of(self.workload.spec, pod)
    }

    fn collect_selected(
        &mut self,
        pods: &Pods,
        selected: &[Pod],
        attempt: &Attempt,
        what: &str,
    ) -> Observation {
        let finished: Vec<_> = (pods.iter())
            .filter(|(pod, state)| state.is_finished() && is_read(pod, selected))
            // A pod can finish as it is deleted, as for a suspension, and have its work done again.
            .filter(|(pod, _)| {
                pod.meta.deleting.is_none() || !pods.iter().any(|it| replaces(it.0, pod))
            })
            .collect();
        let Some((first, _)) = finished.first() else {
            let observation = self.without_selected(pods, attempt, what);
            return self.once_confirmed(observation);
        };
        let (count, container) = (finished.len() as u32, self.container_of(first));
        if let Some(named) = self.workload.spec.container.as_ref()
            && *named != container
        {
            let cause = FieldError::unknown("container", named, container_names(first));
            let message = format!("pod {}: {cause}", first.meta.name);
            return Observation::failed(Reason::InvalidSpec, message);
        }
        self.collect(&finished, &container, attempt, [count; 2])
            .unwrap_or(Observation::AwaitingRead)
    }

    /// For an object that succeeded although no selected pod has run to its end.
    fn without_selected(&self, pods: &Pods, attempt: &Attempt, what: &str) -> Observation {
        if self.workload.has_pod_templates() && pods.iter().all(|(_, state)| state.is_disrupted()) {
            let message = format!("{what} succeeded, but its pods went before they were read");
            return Observation::failed(Reason::Lost, message);
        }
        if self.workload.spec.results.parser.is_some() {
            let message = format!(
                "{what} succeeded, but no pod that ran to its end has the labels of `resource.pods`"
            );
            return Observation::failed(Reason::NoResult, message);
        }

        Observation::Measured(Sample {
            metrics: vec![sample::duration_so_far(attempt, self.planner.now)],
            ..Sample::default()
        })
    }

    /// The output's tail comes from the pod that failed, or else from the first.
    fn fail(
        &mut self,
        pods: &Pods,
        selected: &[Pod],
        attempt: &Attempt,
        reason: Option<Reason>,
        message: String,
    ) -> Observation {
        let chosen = Vec::from_iter(pods.iter().filter(|it| is_read(it.0, selected)));
        // Another pod may have other containers, or list none yet.
        let first_failed = chosen.iter().find(|it| it.1.is_failed());
        let container = first_failed.map(|(pod, _)| self.container_of(pod));
        let container = container.unwrap_or_default();
        // An operator may have run a pod again, so only a lone one is the whole step.
        let completions = u32::from(chosen.len() == 1);
        let urgent = running_pods(pods).next().is_some();
        let sample = match self.sample_of_failure(&chosen, &container, attempt, completions, urgent)
        {
            Ok(sample) => sample,
            Err(pending) => return pending,
        };
        let failed = pods.iter().find_map(|(pod, state)| match state {
            PodState::Failed(failure) => Some((*pod, failure.reason, failure.exit)),
            _ => None,
        });
        let started = pods.iter().find(|(_, state)| times(state).0.is_some());
        let Some((pod, own, exit)) = failed.or(started.map(|it| (it.0, Reason::Error, None)))
        else {
            return Observation::failed(reason.unwrap_or(Reason::Error), message);
        };
        let failure = PodFailure::new(reason.unwrap_or(own), message, exit);
        self.fail_with_tail(pod, &self.container_of(pod), failure, sample)
    }

    fn custom_progress(
        &mut self,
        object: &Job,
        pods: &Pods,
        selected: &[Pod],
        attempt: &mut Attempt,
        what: &str,
    ) -> Observation {
        let has_ended = |(_, state): &(&Pod, PodState)| times(state).1.is_some();
        let lingering = pods.iter().find(|it| has_ended(it) && !it.0.has_stopped());
        let is_over = |it: &(&Pod, PodState)| has_ended(it) || it.0.meta.deleting.is_some();
        let [_, end] = self.workload.custom_deadlines(attempt);
        if let Some((pod, _)) = lingering.filter(|_| pods.iter().all(is_over))
            && !self.planner.has_passed(end)
        {
            let name = &pod.meta.name;
            let message =
                format!("{what} has not ended, as other containers of pod {name} still run");
            return Observation::waiting(Reason::Stopping, message);
        }
        let missing = match pods.iter().all(|(pod, _)| pod.meta.deleting.is_some()) {
            true if !object.ready => Some("has no status yet; is its operator running?"),
            true if self.workload.has_pod_templates() => Some("has no pod yet; see its Events"),
            _ => None,
        };
        let missing = missing.map(|it| (Reason::Starting, format!("{what} {it}")));
        let wait = worst_wait(pods).or(missing);
        if let Some((Reason::Suspended, message)) = wait {
            return Observation::waiting(Reason::Suspended, message);
        }
        // Time in a queue does not count.
        if self.before.reason == Some(Reason::Suspended) {
            attempt.due_time = self.planner.now;
        }
        let [start, end] = self.workload.custom_deadlines(attempt);
        match wait {
            Some((reason, message))
                if attempt.start_time.is_none() && self.planner.has_passed(start) =>
            {
                Observation::failed(reason, not_started(self.workload.start_timeout(), &message))
            }
            _ if self.planner.has_passed(end) => {
                let timeout = self.workload.timeout();
                let message = format!("{what} ran longer than the timeout of {timeout}");
                self.fail(pods, selected, attempt, Some(Reason::Timeout), message)
            }
            Some((reason, message)) => Observation::waiting(reason, message),
            None => Observation::InProgress(Report::running(format!("{what} runs"))),
        }
    }
}

/// Whether its output is a part of the step's result.
fn is_read(pod: &Pod, selected: &[Pod]) -> bool {
    !pod.server && selected.iter().any(|it| it.meta.uid == pod.meta.uid)
}

fn replaces(other: &Pod, pod: &Pod) -> bool {
    pod.job.is_some()
        && (other.job, other.index) == (pod.job, pod.index)
        && other.meta.uid != pod.meta.uid
        && other.meta.created >= pod.meta.created
}

/// Finds a failed pod that its operator has run again, or has counted as a success. Counting the
/// later run would bias the sample.
fn hidden_failure(read: &[&(&Pod, PodState)], has_succeeded: bool) -> Option<String> {
    let is_replaced = |pod: &Pod| read.iter().any(|it| replaces(it.0, pod));
    let is_rerun =
        |pod: &Pod| pod.containers.iter().any(|it| it.last_exit.is_some()) || is_replaced(pod);
    read.iter().find_map(|(pod, state)| match state {
        PodState::Failed(failure) if has_succeeded || is_rerun(pod) => {
            Some(format!("in pod {}, {}", pod.meta.name, failure.message))
        }
        // Both pods would give a result, and the two would be added up.
        PodState::Finished(..)
            if pod.phase == PodPhase::Failed && pod.meta.deleting.is_none() && is_replaced(pod) =>
        {
            let name = &pod.meta.name;
            Some(format!("pod {name} failed after its measured container"))
        }
        // Operators themselves delete pods, when they suspend or have no more use for them.
        PodState::Disrupted(message) if pod.disruption.is_some() && is_rerun(pod) => {
            Some(message.clone())
        }
        _ => None,
    })
}

/// A pod to wait for although its object has succeeded, as a Benchmark has once any of its Jobs
/// has. Beside pods that have ended, one without a Job is taken to be a server.
fn unfinished_pod<'a>(read: &[&(&'a Pod, PodState)]) -> Option<&'a Pod> {
    let has_result = read.iter().any(|it| it.1.is_finished());
    let open = read
        .iter()
        .filter(|(_, it)| it.is_waiting() || it.is_running());
    open.map(|it| it.0)
        .find(|pod| pod.job.is_some() || !has_result)
}
