//! What a pod's status means for a benchmark.

use std::ops::RangeInclusive;

use benchfold_events::{
    BenchmarkJobSpec, Cause, Container, ContainerState, Exit, Kind, OutputRequest, Pod, PodPhase,
    Reason, Results, Time, Uid, Warning, keys,
};

/// The exit codes that a program chooses. Above them, it could not run or a signal ended it.
pub(super) const OWN_EXIT_CODES: RangeInclusive<i32> = 1..=125;

/// The state of a pod's measured container.
#[derive(strum::EnumIs)]
pub(crate) enum PodState<'a> {
    Waiting(Reason, String),
    Running(Time),
    /// It exited with 0. Holds its start and its end.
    Finished(Option<Time>, Option<Time>),
    Failed(PodFailure<'a>),
    Disrupted(String),
}

/// The workload's own failure.
#[derive(Clone)]
pub(crate) struct PodFailure<'a> {
    pub(crate) reason: Reason,
    pub(crate) message: String,
    /// The container that failed, and how.
    pub(crate) exit: Option<(&'a str, &'a Exit)>,
}

impl<'a> PodFailure<'a> {
    pub(super) fn new(reason: Reason, message: String, exit: Option<(&'a str, &'a Exit)>) -> Self {
        Self {
            reason,
            message,
            exit,
        }
    }
}

pub(crate) fn state_of<'a>(
    pod: &'a Pod,
    container: &str,
    warning: Option<&Warning>,
) -> PodState<'a> {
    let name = &pod.meta.name;
    let measured = pod.containers.iter().find(|it| it.name == container);
    let exit = pod.containers.iter().find_map(|it| {
        let exit = exit_of(it)?;
        (it.name == container || it.init && exit.code != 0).then_some((&*it.name, exit))
    });
    if let Some(cause) = pod.cause.as_ref().filter(|_| pod.over_storage_limit) {
        let message = format!("pod {name} passed its own storage limit{}", detail(cause));
        // Whatever it printed and exited with, it was cut short.
        return PodState::Failed(PodFailure::new(Reason::Error, message, None));
    }
    if let Some(cause) = disruption(pod, exit.map(|(_, exit)| exit)) {
        return PodState::Disrupted(format!("pod {name} {cause}"));
    }
    let cause = pod.cause.as_ref().filter(|_| !was_stopped(pod));
    if let Some(cause) = cause.filter(|it| it.reason == "DeadlineExceeded") {
        let detail = detail(cause);
        let message = format!("pod {name} passed its activeDeadlineSeconds{detail}");
        return PodState::Failed(PodFailure::new(Reason::Timeout, message, exit));
    }
    match (exit, measured.map(|status| &status.state), pod.phase) {
        (Some((container, exit)), ..) => exited(container, exit),
        (_, _, PodPhase::Succeeded) => PodState::Finished(None, None),
        (_, _, PodPhase::Failed) => {
            PodState::Disrupted(format!("pod {name} failed before its container ended"))
        }
        (_, Some(ContainerState::Running(since)), _) => PodState::Running(*since),
        _ => waiting(pod, warning),
    }
}

/// The measured container. Launchers and workers differ, so a pod need not have the one that the
/// step names.
pub(super) fn container_of(spec: &BenchmarkJobSpec, pod: &Pod) -> String {
    let named = spec.container.as_deref();
    let named = named.or(pod.meta.annotation(keys::PARSED_CONTAINER));
    let present = named.filter(|name| container_names(pod).any(|it| it == *name));
    let first = pod.first_container.as_deref();
    let name = present.or(first).or(container_names(pod).next()).or(named);
    name.unwrap_or_default().to_owned()
}

pub(super) fn container_names(pod: &Pod) -> impl Iterator<Item = &str> {
    let containers = pod.containers.iter().filter(|it| !it.init);
    containers.map(|it| it.name.as_str())
}

/// The pod says so, and not the policy, which may have changed since the pod was made.
pub(super) fn has_agent(pod: &Pod, container: &str) -> bool {
    pod.meta.annotation(keys::AGENT) == Some(container)
}

/// `owner` is the pod's BenchmarkJob.
pub(super) fn output_request(
    owner: Uid,
    pod: &Pod,
    container: &str,
    results: Results,
) -> OutputRequest {
    OutputRequest {
        pod: pod.meta.target(Kind::Pod),
        container: container.to_owned(),
        results,
        candidates: false,
        agent: has_agent(pod, container).then_some(owner),
    }
}

pub(super) fn exit_of(container: &Container) -> Option<&Exit> {
    match &container.state {
        ContainerState::Exited(exit) => Some(exit),
        _ => None,
    }
}

/// Whether we have stopped the pod, which we do only after its measured container has ended.
pub(super) fn was_stopped(pod: &Pod) -> bool {
    pod.meta.annotation(keys::STOP).is_some()
}

/// How a container ended that its kubelet has restarted since.
pub(super) fn state_before_restart<'a>(pod: &'a Pod, container: &str) -> Option<PodState<'a>> {
    let status = pod.containers.iter().find(|it| it.name == container)?;
    let exit = status.last_exit.as_ref()?;
    Some(match disruption(pod, Some(exit)) {
        Some(cause) => PodState::Disrupted(format!("pod {} {cause}", pod.meta.name)),
        None => exited(&status.name, exit),
    })
}

/// Why the pod was disrupted, if it was. A container that is told to stop may still exit with 0,
/// after half of its work, so its exit counts only if it came before the deletion.
fn disruption(pod: &Pod, exit: Option<&Exit>) -> Option<String> {
    let by_kubelet = pod
        .cause
        .as_ref()
        .filter(|it| it.reason != "DeadlineExceeded");
    let by_kubelet = by_kubelet.filter(|_| pod.phase == PodPhase::Failed);
    let untracked = exit
        .map(|exit| &exit.cause)
        .filter(|cause| ["ContainerStatusUnknown", "Unknown"].contains(&cause.reason.as_str()));
    let finished = exit.and_then(|exit| exit.finished);
    let ended_before = |deletion| finished.is_some_and(|end| end < deletion);
    // A later eviction must not turn a real failure into a disruption, which is retried.
    let had_failed = exit.is_some_and(|exit| OWN_EXIT_CODES.contains(&exit.code))
        && pod.meta.deleting.is_some_and(ended_before);
    let cause = pod.disruption.as_ref().or(by_kubelet);
    if let Some(cause) = cause.filter(|_| !had_failed) {
        return Some(format!("was disrupted ({}){}", cause.reason, detail(cause)));
    }
    match pod.meta.deleting {
        Some(deletion) if !ended_before(deletion) => Some("was deleted".to_owned()),
        _ => untracked.map(|cause| format!("was lost by its node{}", detail(cause))),
    }
}

fn exited<'a>(container: &'a str, exit: &'a Exit) -> PodState<'a> {
    let detail = detail(&exit.cause);
    let (reason, what) = match exit.code {
        // With 0, the kernel killed a child process, and the numbers cannot be trusted.
        _ if is_out_of_memory(exit) => (Reason::OOMKilled, "ran out of memory".to_owned()),
        _ if exit.cause.reason == Cause::IMAGE_PULL => {
            let message = format!("container {container} cannot get its image{detail}");
            return PodState::Failed(PodFailure::new(Reason::ImagePull, message, None));
        }
        0 => return PodState::Finished(exit.started, exit.finished),
        code => (Reason::Error, format!("exited with code {code}{detail}")),
    };
    let message = format!("container {container} {what}");
    PodState::Failed(PodFailure::new(reason, message, Some((container, exit))))
}

pub(super) fn is_out_of_memory(exit: &Exit) -> bool {
    exit.cause.reason == "OOMKilled"
}

fn waiting(pod: &Pod, warning: Option<&Warning>) -> PodState<'static> {
    let name = &pod.meta.name;
    if let Some(cause) = &pod.unscheduled {
        if cause.reason == "SchedulingGated" {
            let message = format!("a scheduling gate holds pod {name}");
            return PodState::Waiting(Reason::Suspended, message);
        }
        let message = format!("no node can take pod {name}{}", detail(cause));
        return PodState::Waiting(Reason::Unschedulable, message);
    }
    let mut all_waiting = true;
    for status in &pod.containers {
        let ContainerState::Waiting(cause) = &status.state else {
            all_waiting = false;
            continue;
        };
        let (reason, what) = match cause.reason.as_str() {
            "" | "ContainerCreating" | "PodInitializing" => continue,
            reason if reason.contains("Image") || reason == "RegistryUnavailable" => {
                (Reason::ImagePull, "cannot get its image")
            }
            _ => (Reason::ConfigError, "cannot be set up"),
        };
        let message = format!("container {} {what}{}", status.name, detail(cause));
        return PodState::Waiting(reason, message);
    }
    // Warnings are never withdrawn, but a started container shows that the volumes are mounted.
    if let Some(Warning { cause, .. }) = warning.filter(|_| all_waiting) {
        let message = format!("pod {name} cannot mount a volume{}", detail(cause));
        return PodState::Waiting(Reason::ConfigError, message);
    }
    let message = match pod.node {
        None => format!("pod {name} waits for the scheduler"),
        Some(_) => format!("pod {name} is starting"),
    };
    PodState::Waiting(Reason::Starting, message)
}

pub(crate) fn running_message(pod: &Pod) -> String {
    let node = pod.node.as_deref().unwrap_or("?");
    format!("pod {} runs on node {node}", pod.meta.name)
}

pub(crate) fn detail(cause: &Cause) -> String {
    match cause.message.as_str() {
        "" => String::new(),
        message => format!(": {message}"),
    }
}
