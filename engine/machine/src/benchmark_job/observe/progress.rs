//! Reports the progress of an attempt that has not ended, and what it waits for.

use benchfold_events::{Action, Attempt, Job, Kind, Pod, Reason, Service, Span, StopReason, Time};

use super::{Observation, Observer, Pods, not_started, running_pods, times, worst_wait};
use crate::benchmark_job::pod::{PodState, detail, exit_of, running_message, was_stopped};
use crate::state::RequestKey;
use crate::status::Report;

/// The stages of a start are reported only after this long, as each costs a write.
const SLOW_START_AFTER: Span = Span::seconds(10);
/// How long a pod's other containers get to end by themselves, while the next pod waits.
const LINGER_TIMEOUT: Span = Span::seconds(2);

impl Observer<'_, '_> {
    pub(super) fn progress(
        &mut self,
        job: &Job,
        pods: &Pods,
        attempt: &mut Attempt,
    ) -> Observation {
        let running = Vec::from_iter(running_pods(pods));
        let stopping = self.stop_lingering(pods);
        let wait = self.wait(job, pods, &running);
        if self.workload.spec.start_together
            && let Some(failure) = self.start_together(&running, wait.is_none(), attempt)
        {
            return failure;
        }
        let Some((reason, message)) = wait else {
            let report = Report::running(match running.as_slice() {
                [pod] => running_message(pod),
                pods => format!("{} pods of Job {} run", pods.len(), job.meta.name),
            });
            let hosts = Vec::from_iter(running.iter().filter_map(|pod| pod.address.clone()));
            return match self.workload.spec.service && !hosts.is_empty() {
                true => Observation::Serving(report, Service::new(hosts, None)),
                false => Observation::InProgress(report),
            };
        };
        if reason == Reason::Suspended {
            return Observation::waiting(reason, message);
        }
        if let Some(observation) = stopping.filter(|_| !pods.iter().any(|it| it.1.is_waiting())) {
            return observation;
        }
        // Time in a queue does not count.
        if self.before.reason == Some(Reason::Suspended) {
            attempt.due_time = self.planner.now;
        }
        let earlier_pods = pods.iter().filter(|(_, state)| times(state).1.is_some());
        let since = (earlier_pods.flat_map(|(pod, _)| &pod.containers))
            .filter_map(|container| exit_of(container)?.finished)
            .chain(job.started)
            .fold(attempt.due_time.max(job.meta.created), Time::max);
        let timeout = self.workload.start_timeout();
        if self.planner.has_passed(since + timeout) {
            let failed = Observation::failed(reason, not_started(timeout, &message));
            return self.confirm(Some(since + timeout)).unwrap_or(failed);
        }
        if reason == Reason::Starting && !self.planner.has_passed(since + SLOW_START_AFTER) {
            return Observation::waiting(reason, format!("Job {} is starting", job.meta.name));
        }
        Observation::waiting(reason, message)
    }

    /// Stops the containers that outlive the measured one, as they hold up the Job's next pod.
    fn stop_lingering(&mut self, pods: &Pods) -> Option<Observation> {
        if pods.len() >= self.workload.completions() as usize {
            return None;
        }
        let mut observation = None;
        for (pod, state) in pods.iter().filter(|(pod, _)| !pod.has_stopped()) {
            let PodState::Finished(_, Some(end)) = state else {
                continue;
            };
            let name = &pod.meta.name;
            // A kubelet stops sidecars by itself.
            let mut containers = pod.containers.iter();
            let must_stop =
                !was_stopped(pod) && containers.any(|it| !it.sidecar && exit_of(it).is_none());
            let backoff = self.planner.backoff(&RequestKey::Write(pod.meta.uid));
            if let Some(backoff) = backoff.filter(|_| must_stop) {
                let cause = &backoff.message;
                let message = format!("cannot stop what still runs in pod {name}: {cause}");
                if backoff.has_failed_for(self.workload.start_timeout()) {
                    return Some(Observation::failed(backoff.reason, message));
                }
                observation = Some(Report::waiting(backoff.reason, message));
            }
            if must_stop && self.planner.has_waited(*end, LINGER_TIMEOUT) {
                let target = pod.meta.target(Kind::Pod);
                self.planner.act(Action::Stop(target, StopReason::Released));
            }
            observation.get_or_insert_with(|| {
                let message = format!("waiting for the other containers of pod {name} to stop");
                Report::waiting(Reason::Stopping, message)
            });
        }
        observation.map(Observation::InProgress)
    }

    /// What keeps a pod from running, or a service from being ready.
    fn wait(&self, job: &Job, pods: &Pods, running: &[&Pod]) -> Option<(Reason, String)> {
        if let Some(wait) = worst_wait(pods) {
            return Some(wait);
        }
        let unfinished =
            (self.workload.completions() as usize).saturating_sub(pods.len() - running.len());
        if running.len() < unfinished.min(self.workload.replicas() as usize) {
            return Some(self.missing_pod(job, pods.is_empty()));
        }
        let unready = running.iter().find(|pod| {
            self.workload.spec.service
                && self.served.is_none()
                && !(pod.ready && pod.address.is_some())
        });
        let message = format!("pod {} runs, but is not ready", unready?.meta.name);
        Some((Reason::Starting, message))
    }

    fn missing_pod(&self, job: &Job, has_none: bool) -> (Reason, String) {
        // Whether a stored reason came from the Job's failure to create a pod. Other sources of
        // these reasons need a pod, or come before there is a Job.
        let was_refused = |reason| match reason {
            Reason::QuotaExceeded => self.knew_job,
            Reason::ConfigError | Reason::Refused => self.knew_job && has_none,
            _ => false,
        };
        let name = &job.meta.name;
        match (self.planner.state.warning(job.meta.uid), self.before.reason) {
            (Some(warning), _) => {
                let message = format!("Job {name} cannot create its pod{}", detail(&warning.cause));
                (warning.meaning, message)
            }
            // Events expire, and after a restart they come last.
            (None, Some(reason)) if was_refused(reason) => (reason, self.before.message.clone()),
            (None, _) => (
                Reason::Starting,
                format!("Job {name} has yet to create a pod"),
            ),
        }
    }
}
