//! What the agent changes for an attempt: its start, its timeout, and why it failed.

use benchfold_events::{
    Action, AgentKind, AgentTask, Attempt, Kind, Pod, ProcessReport, Reason, Span, keys,
};

use super::{Observation, Observer};
use crate::benchmark_job::pod::{PodFailure, has_agent};
use crate::state::RequestKey;

/// The time for the common start to reach every pod. It grows with each attempt.
const LEAD_IN_POD: Span = Span::seconds(5);
const LEAD_BUILT_IN: Span = Span::millis(250);

impl Observer<'_, '_> {
    /// How long the measured container may run. An agent enforces the timeout by itself, and needs
    /// time before and after the command.
    pub(super) fn time_limit(&self, pod: &Pod, container: &str) -> Span {
        let workload = self.workload;
        let extra = [
            (has_agent(pod, container), AgentTask::COLLECT_TIMEOUT),
            (workload.spec.start_together, workload.start_timeout()),
        ];
        let extra = extra
            .into_iter()
            .filter(|it| it.0)
            .map(|it| it.1.as_millis());
        Span::millis(extra.fold(workload.timeout().as_millis(), u64::saturating_add))
    }

    /// Chooses the common start once `all_wait`, and tells the pods once that choice is stored.
    pub(super) fn start_together(
        &mut self,
        running: &[&Pod],
        all_wait: bool,
        attempt: &mut Attempt,
    ) -> Option<Observation> {
        let Some(start) = attempt.start_at else {
            let lead = match self.planner.state.policy.agent {
                Some(AgentKind::BuiltIn) => LEAD_BUILT_IN,
                _ => LEAD_IN_POD,
            };
            let lead = Span::millis(lead.as_millis() * self.attempt_number as u64);
            attempt.start_at = all_wait.then(|| self.planner.now + lead);
            return None;
        };
        for pod in running
            .iter()
            .filter(|it| it.meta.annotation(keys::START_AT).is_none())
        {
            let backoff = self.planner.backoff(&RequestKey::Write(pod.meta.uid));
            if let Some(backoff) = backoff.filter(|_| self.planner.has_passed(start)) {
                let (name, cause) = (&pod.meta.name, &backoff.message);
                let reason = match backoff.reason {
                    Reason::Unavailable => Reason::Disrupted,
                    _ => Reason::Refused,
                };
                let message = format!("cannot tell pod {name} when to start: {cause}");
                return Some(Observation::failed(reason, message));
            }
            self.planner
                .act(Action::StartAt(pod.meta.target(Kind::Pod), start));
        }
        None
    }

    /// Replaces the container's exit code by the agent's reason for it.
    pub(super) fn explain(&self, failure: &mut PodFailure, pod: &Pod, report: &ProcessReport) {
        let Some((container, _)) = failure.exit.filter(|_| failure.reason == Reason::Error) else {
            return;
        };
        let (name, timeout) = (&pod.meta.name, self.workload.timeout());
        (failure.reason, failure.message) = match report {
            ProcessReport::Exited(_) => return,
            ProcessReport::TimedOut => (
                Reason::Timeout,
                format!("container {container} ran longer than the timeout of {timeout}"),
            ),
            ProcessReport::Late(delay) => (
                Reason::Disrupted,
                format!(
                    "pod {name} was {delay} late for the common start; its node is slow, or its clock is ahead"
                ),
            ),
            ProcessReport::NotStarted(cause) => (
                Reason::Error,
                format!("container {container} cannot start: {cause}"),
            ),
        };
        // The code is the agent's, and not the command's.
        failure.exit = None;
    }
}
