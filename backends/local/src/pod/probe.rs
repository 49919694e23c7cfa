//! Startup and readiness probes: `exec`, `tcpSocket` and `httpGet`.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use super::sandbox::Launch;
use crate::executor::{self, HttpGet, TcpSocket};
use crate::spec::{ContainerSpec, Probe};

/// A local process is up in milliseconds, so the first tries are far closer than `periodSeconds`.
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(10);

/// Dropping it stops the probe.
pub(super) type Prober = Sender<()>;

fn seconds(given: u32, default: u32) -> Duration {
    Duration::from_secs(u64::from(if given == 0 { default } else { given }))
}

/// One try of `probe`, for a container of the pod at `address`.
pub(super) fn attempt(
    probe: &Probe,
    container: &ContainerSpec,
    address: &str,
    launch: &Launch,
) -> Option<executor::Probe> {
    let timeout = seconds(probe.timeout_seconds, 1);
    if let Some(exec) = &probe.exec {
        return Some(executor::Probe::Exec(launch.expand(&exec.command), timeout));
    }
    let endpoint = probe.endpoint()?;
    let host = Some(&*endpoint.host).filter(|it| !it.is_empty());
    let socket = TcpSocket {
        host: host.unwrap_or(address).to_owned(),
        port: container.port(endpoint)?,
    };
    if probe.tcp_socket.is_some() {
        return Some(executor::Probe::Tcp(socket, timeout));
    }
    let headers = endpoint.http_headers.iter();
    let get = HttpGet {
        socket,
        path: endpoint.path.clone(),
        headers: Vec::from_iter(headers.map(|it| (it.name.clone(), it.value.clone()))),
    };
    Some(executor::Probe::Http(get, timeout))
}

/// Repeats a probe on a thread of its own, until it passes.
pub(super) fn start(
    probe: &Probe,
    passes: impl Fn() -> bool + Send + 'static,
    passed: impl FnOnce() + Send + 'static,
) -> Prober {
    let period = seconds(probe.period_seconds, 10);
    let needed = probe.success_threshold.max(1);
    let mut delay = seconds(probe.initial_delay_seconds, 0);
    let (stop_on_drop, dropped) = mpsc::channel();
    std::thread::spawn(move || {
        let (mut successes, mut retry) = (0, INITIAL_RETRY_DELAY);
        while dropped.recv_timeout(delay) == Err(RecvTimeoutError::Timeout) {
            if passes() {
                (successes, delay) = (successes + 1, period);
            } else {
                (successes, delay) = (0, retry);
                retry = (retry * 3 / 2).min(period);
            }
            if successes == needed {
                return passed();
            }
        }
    });
    stop_on_drop
}
