//! Startup and readiness probes: `exec`, `tcpSocket` and `httpGet`.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use crate::environment::LOOPBACK;
use crate::spec::{ContainerSpec, Endpoint, Probe};
use crate::supervisor::{CommandSpec, Process};

/// A host process is up in milliseconds, so the first tries are far closer than `periodSeconds`.
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(10);

pub(crate) enum ProbeHandler {
    Exec(CommandSpec),
    Tcp(Endpoint, u16),
    Http(Endpoint, u16),
}

/// Dropping it stops the probe.
pub(crate) type Prober = Sender<()>;

/// Repeats a probe on a thread of its own, until it passes.
pub(crate) fn start(
    probe: &Probe,
    handler: ProbeHandler,
    passed: impl FnOnce() + Send + 'static,
) -> Prober {
    let seconds = |given: u32, default: u32| {
        Duration::from_secs(u64::from(if given == 0 { default } else { given }))
    };
    let period = seconds(probe.period_seconds, 10);
    let timeout = seconds(probe.timeout_seconds, 1);
    let needed = probe.success_threshold.max(1);
    let mut delay = seconds(probe.initial_delay_seconds, 0);
    let (stop_on_drop, dropped) = mpsc::channel();
    std::thread::spawn(move || {
        let (mut successes, mut retry) = (0, INITIAL_RETRY_DELAY);
        while dropped.recv_timeout(delay) == Err(RecvTimeoutError::Timeout) {
            if handler.passes(timeout) {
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

impl ProbeHandler {
    pub(crate) fn for_endpoint(probe: &Probe, container: &ContainerSpec) -> Option<Self> {
        let endpoint = probe.endpoint()?;
        let port = container.port(endpoint)?;
        Some(match probe.tcp_socket {
            Some(_) => Self::Tcp(endpoint.clone(), port),
            None => Self::Http(endpoint.clone(), port),
        })
    }

    fn passes(&self, timeout: Duration) -> bool {
        match self {
            Self::Exec(command) => Process::start(command, Stdio::null)
                .is_ok_and(|process| process.wait(Some(timeout)).code == 0),
            Self::Tcp(endpoint, port) => connect(host(endpoint), *port, timeout).is_some(),
            Self::Http(endpoint, port) => http_get(endpoint, *port, timeout).unwrap_or(false),
        }
    }
}

fn host(endpoint: &Endpoint) -> &str {
    match endpoint.host.as_str() {
        "" => LOOPBACK,
        host => host,
    }
}

pub(crate) fn is_port_in_use(port: u16) -> bool {
    connect(LOOPBACK, port, Duration::from_secs(1)).is_some()
}

fn connect(host: &str, port: u16, timeout: Duration) -> Option<TcpStream> {
    let mut addresses = (host, port).to_socket_addrs().ok()?;
    addresses.find_map(|address| TcpStream::connect_timeout(&address, timeout).ok())
}

fn http_get(endpoint: &Endpoint, port: u16, timeout: Duration) -> io::Result<bool> {
    const MAX_READ_BYTES: u64 = 10 * 1024;
    let mut to = connect(host(endpoint), port, timeout).ok_or(io::ErrorKind::NotConnected)?;
    let path = endpoint.path.trim_start_matches('/');
    let mut request = format!("GET /{path} HTTP/1.1\r\nConnection: close\r\n");
    let headers = &endpoint.http_headers;
    if !headers.iter().any(|h| h.name.eq_ignore_ascii_case("host")) {
        request += &format!("Host: {}:{port}\r\n", host(endpoint));
    }
    for header in headers {
        request += &format!("{}: {}\r\n", header.name, header.value);
    }
    to.set_read_timeout(Some(timeout))?;
    to.set_write_timeout(Some(timeout))?;
    to.write_all((request + "\r\n").as_bytes())?;
    let mut status = [0; "HTTP/1.1 200".len()];
    to.read_exact(&mut status)?;
    // Closing the connection in mid-response would put errors in the server's output.
    io::copy(&mut to.take(MAX_READ_BYTES), &mut io::sink()).ok();
    Ok(status.starts_with(b"HTTP/") && matches!(status[9], b'2' | b'3'))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use serde_json::json;

    use super::*;

    #[test]
    fn an_http_probe_goes_on_until_the_status_is_good() {
        let server = TcpListener::bind((LOOPBACK, 0)).unwrap();
        let endpoint = json!({"path": "/ready", "httpHeaders": [{"name": "A", "value": "b"}]});
        let port = server.local_addr().unwrap().port();
        let handler = ProbeHandler::Http(serde_json::from_value(endpoint).unwrap(), port);
        let (sender, passed) = mpsc::channel();
        let _prober = start(&Probe::default(), handler, move || sender.send(()).unwrap());
        for answer in ["", "HTTP/1.1 503 No\r\n\r\n", "HTTP/1.0 204 Yes\r\n\r\n"] {
            assert!(passed.try_recv().is_err());
            let (mut client, _) = server.accept().unwrap();
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            assert_eq!([&request[0], &request[3]], ["GET /ready HTTP/1.1", "A: b"]);
            client.write_all(answer.as_bytes()).unwrap();
        }
        passed.recv_timeout(Duration::from_secs(60)).unwrap();
    }
}
