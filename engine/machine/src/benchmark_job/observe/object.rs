//! Works out the state of a service that is an object, such as a volume or a ConfigMap.

use benchfold_events::{Attempt, CustomKind, Job, JobEnd, Reason, Service, Span, Uid, Unbound};

use super::{Observation, Observer, Pods, Sample, not_started, running_pods, worst_wait};
use crate::benchmark_job::custom::Custom;
use crate::benchmark_job::pod::{PodState, detail, state_before_restart, state_of};
use crate::status::Report;

/// Events may be dropped, so a claim that has none after this long is left to its first pod.
const SILENT_CLAIM_TIMEOUT: Span = Span::seconds(20);

impl Observer<'_, '_> {
    pub(super) fn observe_object(
        &mut self,
        custom: &Custom,
        attempt: &mut Attempt,
        uid: Uid,
        what: String,
    ) -> Observation {
        let Some((object, _)) = custom.object(uid).filter(|it| it.0.meta.deleting.is_none()) else {
            return Observation::failed(Reason::Lost, format!("{what} was deleted"));
        };
        if let Some(JobEnd::Failed(cause)) = &object.end {
            return Observation::failed(Reason::Error, format!("{what} failed{}", detail(cause)));
        }
        let state = self.planner.state;
        let pods = Vec::from_iter(custom.pods_of(object).map(|pod| {
            let container = self.container_of(pod);
            let now = || state_of(pod, &container, state.warning(pod.meta.uid));
            (
                pod,
                state_before_restart(pod, &container).unwrap_or_else(now),
            )
        }));
        if let Some(observation) = self.pod_trouble(&pods, object, &what) {
            return observation;
        }

        attempt.due_time = attempt.due_time.max(object.meta.created);
        let [start, _] = self.workload.custom_deadlines(attempt);
        let wait = self.object_wait(custom, object, &pods, attempt, &what);
        let report = match (wait, self.served) {
            (Some((reason, message)), None) if self.planner.has_passed(start) => {
                let timeout = self.workload.start_timeout();
                return Observation::failed(reason, not_started(timeout, &message));
            }
            (Some((reason, message)), None) => return Observation::waiting(reason, message),
            // A claim that waited for its first pod may fail to bind after all.
            (Some((Reason::ConfigError, message)), _) => {
                Report::running_with(Reason::ConfigError, message)
            }
            _ => Report::running(format!("{what} is ready")),
        };
        attempt.start_time.get_or_insert(self.planner.now);
        let [_, end] = self.workload.custom_deadlines(attempt);
        if self.planner.has_passed(end) {
            let timeout = self.workload.timeout();
            let message = format!("{what} was needed for longer than the timeout of {timeout}");
            return Observation::failed(Reason::Timeout, message);
        }
        let name = Some(attempt.job.clone());
        Observation::Serving(report, Service::new(hosts(object, &pods), name))
    }

    /// A server that its operator has restarted or replaced is no longer the one being measured.
    fn pod_trouble(&mut self, pods: &Pods, object: &Job, what: &str) -> Option<Observation> {
        if let Some(observation) = self.mixed_images(pods) {
            return Some(observation);
        }
        for it @ (pod, state) in pods {
            let container = self.container_of(pod);
            if let Some(observation) = self.companion_failure(it, &container) {
                return Some(observation);
            }
            if let PodState::Failed(failure) = state {
                let sample = Sample::default();
                return Some(self.fail_with_tail(pod, &container, failure.clone(), sample));
            }
        }
        let hosts = hosts(object, pods);
        let mut in_use = self.served?.hosts.iter();
        let lost = Observation::failed(Reason::Disrupted, format!("{what} has lost a pod"));
        (!in_use.all(|it| hosts.contains(it))).then(|| self.once_confirmed(lost))
    }

    /// What keeps the object from being ready.
    fn object_wait(
        &mut self,
        custom: &Custom,
        object: &Job,
        pods: &Pods,
        attempt: &Attempt,
        what: &str,
    ) -> Option<(Reason, String)> {
        let unbound = |reason, cause: &str| Some((reason, format!("{what} is not bound{cause}")));
        let is_ready = match &object.unbound {
            Some(Unbound::WaitsForPod) => true,
            Some(Unbound::Failing(it)) => return unbound(Reason::ConfigError, &detail(it)),
            Some(Unbound::Provisioning(it)) => return unbound(Reason::Starting, &detail(it)),
            None if object.end.is_some() => true,
            None if custom.kind.is_core(CustomKind::CLAIMS) => {
                (self.planner).has_passed(attempt.due_time + SILENT_CLAIM_TIMEOUT)
            }
            None => (self.workload.spec.resource.iter()).all(|it| it.succeeded.is_none()),
        };
        let are_pods_ready = !self.workload.has_pod_templates()
            || running_pods(pods).next().is_some()
                && running_pods(pods).all(|it| it.ready && it.address.is_some());
        let starting = || (Reason::Starting, format!("{what} is not ready"));
        worst_wait(pods).or_else(|| (!is_ready || !are_pods_ready).then(starting))
    }
}

fn hosts(object: &Job, pods: &Pods) -> Vec<String> {
    let of_pods = running_pods(pods).flat_map(|pod| &pod.address);
    object.address.iter().chain(of_pods).cloned().collect()
}
