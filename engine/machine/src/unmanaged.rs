//! Gives a phase and reason to plain Jobs and pods, which no BenchmarkJob owns.

use benchfold_events::{
    CommonStatus, Container, ContainerState, Job, JobEnd, Phase, Pod, PodPhase, Reason,
};

use crate::benchmark_job::pod::{PodState, detail, running_message, state_of};
use crate::controller::Controller;
use crate::status::{Report, truncate_message};

/// The status of a plain Job. `pods` are its pods as last seen, and may include deleted ones: they
/// often hold the only record of why it failed.
pub fn status_of_job(machine: &Controller, job: &Job, pods: &[&Pod]) -> CommonStatus {
    let name = &job.meta.name;
    let mut pods = pods.to_vec();
    pods.sort_by_key(|pod| std::cmp::Reverse(pod.meta.created));
    let reports: Vec<Report> = pods.iter().map(|pod| of_pod(machine, pod)).collect();
    // When one pod fails, the Job controller deletes the others.
    let failure = (reports.iter())
        .filter(|report| report.phase == Phase::Failed)
        .min_by_key(|report| report.reason == Some(Reason::Disrupted));
    let live = (reports.iter())
        .filter(|report| !report.phase.is_final())
        .min_by_key(|it| (it.reason.is_none(), it.reason == Some(Reason::Starting)));
    let ended = |reason, what| Report::ended(reason, format!("Job {name} {what}"));
    let report = match (&job.end, live, failure) {
        (Some(JobEnd::Complete), ..) => Report::succeeded(format!("Job {name} completed")),
        (Some(JobEnd::Failed(cause)), _, failure) => {
            let detail = detail(cause);
            match failure {
                _ if cause.reason == "DeadlineExceeded" => {
                    ended(Reason::Timeout, format!("passed its deadline{detail}"))
                }
                Some(failure) => failure.clone(),
                None => ended(
                    Reason::Error,
                    format!("failed{detail}; no recorded pod says why"),
                ),
            }
        }
        _ if job.meta.deleting.is_some() => {
            ended(Reason::Deleted, "was deleted before it ended".into())
        }
        _ if job.suspended => {
            Report::waiting(Reason::Suspended, format!("Job {name} is suspended"))
        }
        (_, Some(live), _) => live.clone(),
        // Only the Job controller knows whether it will try again.
        (_, _, Some(failure)) => Report::new(Phase::Running, failure.reason, &failure.message),
        _ if !pods.is_empty() => Report::running(format!("the pods of Job {name} have finished")),
        _ if job.ready => Report::running(format!("Job {name} has a ready pod")),
        _ => match machine.state.warning(job.meta.uid) {
            Some(warning) => Report::waiting(
                warning.meaning,
                format!("Job {name} cannot create its pod{}", detail(&warning.cause)),
            ),
            None => Report::waiting(
                Reason::Starting,
                format!("no pod of Job {name} has been recorded"),
            ),
        },
    };
    to_status(report, job.meta.generation)
}

/// The status of a plain pod.
pub fn status_of_pod(machine: &Controller, pod: &Pod) -> CommonStatus {
    to_status(of_pod(machine, pod), pod.meta.generation)
}

fn to_status(report: Report, observed_generation: u64) -> CommonStatus {
    CommonStatus {
        phase: report.phase,
        reason: report.reason,
        message: truncate_message(report.message),
        observed_generation,
        conditions: Vec::new(),
    }
}

fn of_pod(machine: &Controller, pod: &Pod) -> Report {
    let name = &pod.meta.name;
    let succeeded = || Report::succeeded(format!("pod {name} succeeded"));
    let running = || Report::running(running_message(pod));
    let is_crashing = |it: &&Container| match &it.state {
        ContainerState::Waiting(cause) => cause.reason == "CrashLoopBackOff",
        _ => false,
    };
    if let Some(container) = pod.containers.iter().find(is_crashing) {
        let message = format!("container {} keeps failing", container.name);
        return Report::running_with(Reason::BackOff, message);
    }
    // No container is the measured one, so the worst state decides. Among equals the last container
    // does, as sidecars are listed first and are killed when the work ends.
    let containers = pod.containers.iter().rev().filter(|it| !it.init);
    let state = containers
        .map(|container| state_of(pod, &container.name, machine.state.warning(pod.meta.uid)))
        .min_by_key(|state| match state {
            PodState::Failed(it) if it.reason == Reason::OOMKilled => 0,
            PodState::Failed(_) if pod.has_stopped() => 1,
            PodState::Disrupted(_) => 2,
            PodState::Waiting(..) => 3,
            PodState::Running(_) => 4,
            PodState::Failed(_) => 5,
            PodState::Finished(..) => 6,
        });
    match state.unwrap_or_else(|| state_of(pod, "", machine.state.warning(pod.meta.uid))) {
        _ if pod.phase == PodPhase::Succeeded && pod.disruption.is_none() => succeeded(),
        PodState::Finished(..) => succeeded(),
        PodState::Running(_) => running(),
        PodState::Waiting(Reason::Starting, _) if pod.phase == PodPhase::Running => running(),
        PodState::Waiting(reason, message) => Report::waiting(reason, message),
        PodState::Failed(it) => Report::ended(it.reason, it.message),
        PodState::Disrupted(message) => Report::ended(Reason::Disrupted, message),
    }
}
