//! Says how an attempt that has not ended goes, and what it waits for.

use benchfold_events::{
    Action, Attempt, ContainerState, Job, Kind, Pod, Reason, Service, Span, Stop, Time,
};

use super::{Finding, Observer, not_started, times};
use crate::benchmark_job::pod::{PodState, detail, was_stopped};
use crate::state::Request;
use crate::status::Report;

/// The stages of a start that is no slower than this are not worth a write each.
const USUAL_START: Span = Span::seconds(10);
/// How long a pod's other containers get to end by themselves, while the next pod waits.
const LINGERING: Span = Span::seconds(2);

impl Observer<'_, '_> {
    pub(super) fn progress(
        &mut self,
        job: &Job,
        pods: &[(&Pod, PodState)],
        attempt: &mut Attempt,
    ) -> Finding {
        let running: Vec<&Pod> = pods
            .iter()
            .filter(|(_, state)| matches!(state, PodState::Running(_)))
            .map(|(pod, _)| *pod)
            .collect();
        let making_room = self.make_room(pods);
        let Some((reason, message)) = self.wait(job, pods, &running) else {
            let report = Report::running(match running.as_slice() {
                [pod] => format!(
                    "pod {} runs on node {}",
                    pod.meta.name,
                    pod.node.as_deref().unwrap_or("?")
                ),
                pods => format!("{} pods of Job {} run", pods.len(), job.meta.name),
            });
            let hosts: Vec<String> = running
                .iter()
                .filter_map(|pod| pod.address.clone())
                .collect();
            return match hosts.first().filter(|_| self.work.spec.service) {
                Some(host) => Finding::Serving(
                    report,
                    Service {
                        host: host.clone(),
                        hosts,
                    },
                ),
                None => Finding::Ongoing(report),
            };
        };
        if reason == Reason::Suspended {
            return Finding::waiting(reason, message);
        }
        let is_starting = |(_, state): &(_, PodState)| matches!(state, PodState::Waiting(..));
        if let Some(finding) = making_room.filter(|_| !pods.iter().any(is_starting)) {
            return finding;
        }
        // Time in a queue does not count.
        if self.before.reason == Some(Reason::Suspended) {
            attempt.due_time = self.planner.now;
        }
        let earlier_pods = pods.iter().filter(|(_, state)| times(state).1.is_some());
        let since = (earlier_pods.flat_map(|(pod, _)| &pod.containers))
            .filter_map(|container| match &container.state {
                ContainerState::Exited(exit) => exit.finished,
                _ => None,
            })
            .chain(job.started)
            .fold(attempt.due_time.max(job.meta.created), Time::max);
        let patience = self.work.start_timeout();
        match self.planner.has_come(since + patience) {
            true => (self.confirm(Some(since + patience)))
                .unwrap_or_else(|| Finding::failed(reason, not_started(patience, &message))),
            false if reason == Reason::Starting && !self.planner.has_come(since + USUAL_START) => {
                let message = format!("Job {} is starting", job.meta.name);
                Finding::waiting(reason, message)
            }
            false => Finding::waiting(reason, message),
        }
    }

    /// A Job starts its next pod only once all containers of an earlier one have ended, so this
    /// stops those that outlive the measured one. Gives how that goes, while there are any.
    fn make_room(&mut self, pods: &[(&Pod, PodState)]) -> Option<Finding> {
        if pods.len() >= self.work.completions() as usize {
            return None;
        }
        let mut finding = None;
        for (pod, state) in pods.iter().filter(|(pod, _)| !pod.has_stopped()) {
            let PodState::Finished {
                finished: Some(end),
                ..
            } = state
            else {
                continue;
            };
            let name = &pod.meta.name;
            // A kubelet stops sidecars by itself.
            let must_stop = !was_stopped(pod)
                && (pod.containers.iter())
                    .any(|it| !it.sidecar && !matches!(it.state, ContainerState::Exited(_)));
            let setback = self.planner.setback(&Request::Write(pod.meta.uid));
            if let Some(setback) = setback.filter(|_| must_stop) {
                let message = format!(
                    "cannot stop what still runs in pod {name}: {}",
                    setback.message
                );
                if setback.has_lasted(self.work.start_timeout()) {
                    return Some(Finding::failed(setback.reason, message));
                }
                finding = Some(Report::waiting(setback.reason, message));
            }
            if must_stop && self.planner.has_waited(*end, LINGERING) {
                self.planner
                    .act(Action::Stop(pod.meta.target(Kind::Pod), Stop::Released));
            }
            finding.get_or_insert_with(|| {
                let message = format!("waiting for the other containers of pod {name} to stop");
                Report::waiting(Reason::Stopping, message)
            });
        }
        finding.map(Finding::Ongoing)
    }

    /// What keeps a pod from running, or a service from being ready.
    fn wait(
        &self,
        job: &Job,
        pods: &[(&Pod, PodState)],
        running: &[&Pod],
    ) -> Option<(Reason, String)> {
        let waits = pods.iter().filter_map(|(_, state)| match state {
            PodState::Waiting(reason, message) => Some((*reason, message.clone())),
            _ => None,
        });
        if let Some(wait) = waits.min_by_key(|(reason, _)| *reason == Reason::Starting) {
            return Some(wait);
        }
        let unfinished =
            (self.work.completions() as usize).saturating_sub(pods.len() - running.len());
        if running.len() < unfinished.min(self.work.replicas() as usize) {
            return Some(self.missing_pod(job, pods.is_empty()));
        }
        let unready = running.iter().find(|pod| {
            self.work.spec.service && !self.has_served && !(pod.ready && pod.address.is_some())
        });
        unready.map(|pod| {
            (
                Reason::Starting,
                format!("pod {} runs, but is not ready", pod.meta.name),
            )
        })
    }

    fn missing_pod(&self, job: &Job, has_none: bool) -> (Reason, String) {
        // What else gives these reasons needs a pod, or comes before there is a Job.
        let was_refused = |reason| match reason {
            Reason::QuotaExceeded => self.knew_job,
            Reason::ConfigError | Reason::Refused => self.knew_job && has_none,
            _ => false,
        };
        match (self.planner.state.warning(job.meta.uid), self.before.reason) {
            (Some(warning), _) => {
                let (name, detail) = (&job.meta.name, detail(&warning.cause));
                let message = format!("Job {name} cannot create its pod{detail}");
                (warning.meaning, message)
            }
            // Events expire, and after a restart they come last.
            (None, Some(reason)) if was_refused(reason) => (reason, self.before.message.clone()),
            (None, _) => (
                Reason::Starting,
                format!("Job {} has yet to create a pod", job.meta.name),
            ),
        }
    }
}
