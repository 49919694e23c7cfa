//! The containers that run beside the measured one, such as its server.

use benchfold_events::{
    BenchmarkJobSpec, Container, ContainerState, Exit, Pod, Reason, Span, Time,
};
use serde_json::Value;

use super::pod::{PodFailure, detail, exit_of, is_out_of_memory};

/// The exit codes of a graceful stop, and those after SIGINT and SIGTERM.
const GRACEFUL_EXIT_CODES: [i32; 3] = [0, 130, 143];
/// Those after SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV.
const CRASH_EXIT_CODES: [i32; 5] = [132, 134, 135, 136, 139];
/// How long before its own end a client may stop its server, by a kubelet's whole seconds.
const SHUTDOWN_TOLERANCE: Span = Span::seconds(1);
/// The same tolerance, where times are exact.
const EXACT_SHUTDOWN_TOLERANCE: Span = Span::millis(250);

#[derive(Clone, Copy)]
struct Measurement {
    start: Time,
    end: Option<Time>,
    is_service: bool,
}

/// The first container that died or was restarted before the `measured` one ended.
pub(super) fn first_failure<'a>(
    pod: &'a Pod,
    measured: &str,
    spec: &BenchmarkJobSpec,
) -> Option<PodFailure<'a>> {
    let (start, end) = match &pod.containers.iter().find(|it| it.name == measured)?.state {
        ContainerState::Waiting(_) => return None,
        ContainerState::Running(since) => (*since, None),
        ContainerState::Exited(exit) => (exit.started?, Some(exit.finished?)),
    };
    let measurement = Measurement {
        start,
        end,
        is_service: spec.service,
    };
    let mut others = (pod.containers.iter()).filter(|it| !it.init && it.name != measured);
    let (container, exit) = others.find_map(|it| {
        let failure = || measurement.failure_of(it, spec);
        Some((&*it.name, measurement.restart_of(it).or_else(failure)?))
    })?;
    let (reason, what) = match is_out_of_memory(exit) {
        true => (Reason::OOMKilled, "ran out of memory".to_owned()),
        false => (Reason::Error, format!("exited with code {}", exit.code)),
    };
    let detail = detail(&exit.cause);
    let message =
        format!("container {container} {what} while container {measured} needed it{detail}");
    Some(PodFailure::new(reason, message, Some((container, exit))))
}

impl Measurement {
    /// A restart does no harm if the container was back by the start.
    fn restart_of(self, container: &Container) -> Option<&Exit> {
        let back = match &container.state {
            ContainerState::Waiting(_) => None,
            ContainerState::Running(since) => Some(*since),
            ContainerState::Exited(exit) => exit.started,
        };
        let exit = container.last_exit.as_ref()?;
        (back.is_none_or(|it| it > self.start) && self.is_invalidated_by(container, exit))
            .then_some(exit)
    }

    /// A helper may end with 0, but a sidecar or a server is meant to last.
    fn failure_of<'a>(self, container: &'a Container, spec: &BenchmarkJobSpec) -> Option<&'a Exit> {
        let exit = exit_of(container)?;
        let is_helper =
            || exit.code == 0 && !container.sidecar && !is_server(spec, &container.name);
        (self.is_invalidated_by(container, exit) && (is_out_of_memory(exit) || !is_helper()))
            .then_some(exit)
    }

    /// A client may stop its server just before it ends.
    fn is_invalidated_by(self, container: &Container, exit: &Exit) -> bool {
        if is_out_of_memory(exit) || !GRACEFUL_EXIT_CODES.contains(&exit.code) {
            return self.outlasts(container, exit);
        }
        match self.end.zip(exit.finished) {
            Some((end, stopped)) if end.timestamp_subsec_nanos() == 0 => {
                stopped + SHUTDOWN_TOLERANCE < end
            }
            Some((end, stopped)) => stopped + EXACT_SHUTDOWN_TOLERANCE < end,
            // Only the measured container's end will tell, and a service has none.
            None => self.is_service && exit.finished.is_some(),
        }
    }

    /// Whether the measurement went on after this exit. Within one second the order is unknown, so
    /// an exit then counts only if the measured container's end cannot have caused it.
    fn outlasts(self, container: &Container, exit: &Exit) -> bool {
        let is_accident = is_out_of_memory(exit)
            || exit.started.is_none()
            || !container.sidecar && CRASH_EXIT_CODES.contains(&exit.code);
        exit.finished.is_some_and(|died| {
            self.end
                .is_none_or(|end| died < end || died == end && is_accident)
        })
    }
}

fn is_server(spec: &BenchmarkJobSpec, name: &str) -> bool {
    let template = Value::Object(spec.template.fields());
    let containers = template["spec"]["containers"].as_array();
    let mut containers = containers.into_iter().flatten();
    let fields = ["ports", "readinessProbe", "livenessProbe", "startupProbe"];
    containers.any(|it| it["name"] == name && fields.iter().any(|field| !it[field].is_null()))
}
