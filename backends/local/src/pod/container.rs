//! One container of a pod: its process, its output and its probes.

use std::io::Read;
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use benchfold_events::{Cause, ContainerState, Exit, Results};

use super::PodEvent;
use super::capture::{Capture, Stream};
use super::probe::{ProbeHandler, Prober};
use super::volumes::Volumes;
use crate::environment::PodInfo;
use crate::spec::ContainerSpec;
use crate::supervisor::{Handle, Process, StopSignal};

/// Only a process out of the supervisor's reach can hold the pipes open after the end.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// A kubelet's, between a sidecar's restarts after the first.
const INITIAL_BACKOFF: Duration = Duration::from_secs(10);
const MAX_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Init,
    Sidecar,
    Main,
}

/// Which of its probes a container has passed.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Health {
    Unknown,
    Started,
    Ready,
}

/// What the containers of a pod share.
pub(crate) struct Sandbox {
    pub(crate) info: PodInfo,
    pub(crate) volumes: Volumes,
    pub(crate) events: Sender<PodEvent>,
}

pub(crate) struct Container {
    index: usize,
    pub(crate) spec: ContainerSpec,
    pub(crate) role: Role,
    pub(crate) capture: Capture,
    pub(crate) state: ContainerState,
    pub(crate) health: Health,
    /// How a sidecar ended before it was restarted.
    pub(crate) last_exit: Option<Exit>,
    pub(crate) restart_at: Option<Instant>,
    backoff: Duration,
    handle: Option<Handle>,
    prober: Option<Prober>,
    terminated: bool,
}

impl Container {
    pub(crate) fn new(index: usize, spec: ContainerSpec, role: Role, capture: Capture) -> Self {
        Self {
            index,
            spec,
            role,
            capture,
            state: ContainerState::Waiting(Cause {
                reason: "PodInitializing".to_owned(),
                message: String::new(),
            }),
            health: Health::Unknown,
            last_exit: None,
            restart_at: None,
            backoff: Duration::ZERO,
            handle: None,
            prober: None,
            terminated: false,
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.handle.is_some()
    }

    pub(crate) fn exit_code(&self) -> Option<i32> {
        match &self.state {
            ContainerState::Exited(exit) => Some(exit.code),
            _ => None,
        }
    }

    pub(crate) fn start(&mut self, sandbox: &Sandbox) -> Result<(), String> {
        let spec = &self.spec;
        let argv = spec.command.iter().chain(&spec.args);
        let command = sandbox.volumes.command_spec(spec, &sandbox.info, argv)?;
        let process = Process::start(&command, Stdio::piped)?;
        self.state = ContainerState::Running(process.started());
        self.handle = Some(process.handle());
        let (index, capture, events) = (self.index, self.capture.clone(), sandbox.events.clone());
        let message = sandbox.volumes.message_file(spec);
        std::thread::spawn(move || {
            events.send(PodEvent::Exited(
                index,
                wait_for_exit(process, &capture, message),
            ))
        });
        self.start_next_probe(sandbox);
        Ok(())
    }

    pub(crate) fn probe_passed(&mut self, health: Health, sandbox: &Sandbox) {
        if self.is_running() {
            self.health = health;
            self.start_next_probe(sandbox);
        }
    }

    /// Begins the next probe. Once it is ready there is none, since probes would disturb it.
    fn start_next_probe(&mut self, sandbox: &Sandbox) {
        let spec = &self.spec;
        let (probe, next) = match self.health {
            Health::Unknown => (&spec.startup_probe, Health::Started),
            Health::Started => (&spec.readiness_probe, Health::Ready),
            Health::Ready => return,
        };
        let Some(probe) = probe else {
            return self.probe_passed(next, sandbox);
        };
        let port = probe.endpoint().and_then(|endpoint| spec.port(endpoint));
        let handler = match (&probe.exec, &probe.tcp_socket, &probe.http_get) {
            (Some(exec), ..) => {
                let command = sandbox
                    .volumes
                    .command_spec(spec, &sandbox.info, &exec.command);
                command.ok().map(ProbeHandler::Exec)
            }
            (_, Some(endpoint), _) => port.map(|port| ProbeHandler::Tcp(endpoint.clone(), port)),
            (.., endpoint) => endpoint
                .clone()
                .zip(port)
                .map(|(to, at)| ProbeHandler::Http(to, at)),
        };
        let (index, events) = (self.index, sandbox.events.clone());
        let passed = move || drop(events.send(PodEvent::ProbePassed(index, next)));
        self.prober = handler.map(|handler| Prober::start(probe, handler, passed));
    }

    /// Sends SIGTERM, at most once.
    pub(crate) fn terminate(&mut self) {
        if let Some(handle) = self.handle.as_ref().filter(|_| !self.terminated) {
            handle.signal(StopSignal::Terminate);
            self.terminated = true;
        }
    }

    pub(crate) fn kill(&self) {
        if let Some(handle) = &self.handle {
            handle.signal(StopSignal::Kill);
        }
    }

    pub(crate) fn exited(&mut self, exit: Exit) {
        self.state = ContainerState::Exited(exit);
        (self.handle, self.prober) = (None, None);
    }

    /// For a sidecar that has ended too early.
    pub(crate) fn schedule_restart(&mut self) {
        let waiting = ContainerState::Waiting(Cause {
            reason: "CrashLoopBackOff".to_owned(),
            message: String::new(),
        });
        if let ContainerState::Exited(exit) = std::mem::replace(&mut self.state, waiting) {
            self.last_exit = Some(exit);
        }
        self.restart_at = Some(Instant::now() + self.backoff);
        self.backoff = (2 * self.backoff).clamp(INITIAL_BACKOFF, MAX_BACKOFF);
        self.health = Health::Started;
        // The pod keeps the output of the first run, which says why that ended.
        self.capture = Capture::new(&Results::default());
    }

    /// As a kubelet does once the pod stops, it shows the last end again.
    pub(crate) fn cancel_restart(&mut self) {
        if let Some(exit) = self.restart_at.take().and(self.last_exit.clone()) {
            self.exited(exit);
        }
    }
}

/// Reads a process's output until it has ended.
fn wait_for_exit(
    mut process: Process,
    capture: &Capture,
    message: Option<std::path::PathBuf>,
) -> Exit {
    let (draining, drained) = mpsc::channel::<()>();
    drain(
        process.supervisor.stdout.take(),
        Stream::Out,
        capture,
        draining.clone(),
    );
    drain(
        process.supervisor.stderr.take(),
        Stream::Err,
        capture,
        draining,
    );
    let started = process.started();
    let ended = process.wait(None);
    if let Some(file) = message {
        capture.read_termination_message(&file);
    }
    capture.close(drained.recv_timeout(DRAIN_TIMEOUT) == Err(RecvTimeoutError::Disconnected));
    let reason = if ended.code == 0 {
        "Completed"
    } else {
        "Error"
    };
    Exit {
        code: ended.code,
        cause: Cause {
            reason: reason.to_owned(),
            message: String::new(),
        },
        started: Some(started),
        finished: Some(ended.at),
    }
}

fn drain(
    pipe: Option<impl Read + Send + 'static>,
    stream: Stream,
    capture: &Capture,
    draining: Sender<()>,
) {
    let capture = capture.clone();
    std::thread::spawn(move || {
        if let Some(pipe) = pipe {
            capture.drain(stream, pipe);
        }
        drop(draining);
    });
}
