//! What a pod's status means for a benchmark.

use std::ops::RangeInclusive;

use benchfold_events::{Cause, ContainerState, Exit, Pod, PodPhase, Reason, Time, Warning, keys};

/// The exit codes that a program chooses. Above them, it could not run or a signal ended it.
pub(super) const OWN_EXIT_CODES: RangeInclusive<i32> = 1..=125;

/// The state of a pod's measured container.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PodState<'a> {
    Waiting(Reason, String),
    Running(Time),
    /// It exited with 0.
    Finished {
        started: Option<Time>,
        finished: Option<Time>,
    },
    /// The workload's own failure.
    Failed {
        reason: Reason,
        message: String,
        exit: Option<(&'a str, &'a Exit)>,
    },
    Disrupted(String),
}

pub(crate) fn state_of<'a>(
    pod: &'a Pod,
    container: &str,
    warning: Option<&Warning>,
) -> PodState<'a> {
    let name = &pod.meta.name;
    let measured = pod.containers.iter().find(|it| it.name == container);
    let exit = pod
        .containers
        .iter()
        .find_map(|status| match &status.state {
            ContainerState::Exited(exit)
                if status.name == container || status.init && exit.code != 0 =>
            {
                Some((status.name.as_str(), exit))
            }
            _ => None,
        });
    if let Some(cause) = pod.cause.as_ref().filter(|_| pod.over_storage_limit) {
        return PodState::Failed {
            reason: Reason::Error,
            message: format!("pod {name} passed its own storage limit{}", detail(cause)),
            // Whatever it printed and exited with, it was cut short.
            exit: None,
        };
    }
    if let Some(cause) = disruption(pod, exit.map(|(_, exit)| exit)) {
        return PodState::Disrupted(format!("pod {name} {cause}"));
    }
    let cause = pod.cause.as_ref().filter(|_| !was_stopped(pod));
    if let Some(cause) = cause.filter(|it| it.reason == "DeadlineExceeded") {
        let message = format!(
            "pod {name} passed its activeDeadlineSeconds{}",
            detail(cause)
        );
        return PodState::Failed {
            reason: Reason::Timeout,
            message,
            exit,
        };
    }
    match (exit, measured.map(|status| &status.state), pod.phase) {
        (Some((container, exit)), ..) => exited(container, exit),
        (_, _, PodPhase::Succeeded) => PodState::Finished {
            started: None,
            finished: None,
        },
        (_, _, PodPhase::Failed) => {
            PodState::Disrupted(format!("pod {name} failed before its container ended"))
        }
        (_, Some(ContainerState::Running(since)), _) => PodState::Running(*since),
        _ => waiting(pod, warning),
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
        .filter(|cause| pod.phase == PodPhase::Failed && cause.reason != "DeadlineExceeded");
    let untracked = exit
        .map(|exit| &exit.cause)
        .filter(|cause| ["ContainerStatusUnknown", "Unknown"].contains(&cause.reason.as_str()));
    let ended_before = |deletion| {
        exit.and_then(|exit| exit.finished)
            .is_some_and(|end| end < deletion)
    };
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
    let (reason, message) = match (exit.cause.reason.as_str(), exit.code) {
        // With 0, the kernel killed a child process, and the numbers cannot be trusted.
        ("OOMKilled", _) => (
            Reason::OOMKilled,
            format!("container {container} ran out of memory"),
        ),
        (_, 0) => {
            return PodState::Finished {
                started: exit.started,
                finished: exit.finished,
            };
        }
        (_, code) => (
            Reason::Error,
            format!(
                "container {container} exited with code {code}{}",
                detail(&exit.cause)
            ),
        ),
    };
    PodState::Failed {
        reason,
        message,
        exit: Some((container, exit)),
    }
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
    match warning.filter(|_| all_waiting) {
        Some(Warning { cause, .. }) => PodState::Waiting(
            Reason::ConfigError,
            format!("pod {name} cannot mount a volume{}", detail(cause)),
        ),
        None if pod.node.is_none() => PodState::Waiting(
            Reason::Starting,
            format!("pod {name} waits for the scheduler"),
        ),
        None => PodState::Waiting(Reason::Starting, format!("pod {name} is starting")),
    }
}

pub(crate) fn running_message(pod: &Pod) -> String {
    let node = pod.node.as_deref().unwrap_or("?");
    format!("pod {} runs on node {node}", pod.meta.name)
}

pub(crate) fn detail(cause: &Cause) -> String {
    if cause.message.is_empty() {
        String::new()
    } else {
        format!(": {}", cause.message)
    }
}
