//! One container of a pod: its process, its output and its probes.

use std::io::Read;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use benchfold_events::{Cause, ContainerState, Exit, Results};

use super::PodEvent;
use super::agent::Agent;
use super::capture::{Capture, Stream};
use super::probe::{self, ProbeHandler, Prober};
use super::volumes::Volumes;
use crate::environment::PodInfo;
use crate::spec::ContainerSpec;
use crate::supervisor::{Handle, Process, StopSignal};

/// How long to read output after the exit. Only a process that the supervisor cannot kill keeps
/// the pipes open then.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// The wait before a sidecar's second restart, as in a kubelet. The first is immediate.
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

pub(crate) struct Sandbox {
    pub(crate) info: PodInfo,
    pub(crate) volumes: Volumes,
    pub(crate) agent: Option<Arc<Agent>>,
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
            state: ContainerState::Waiting(Cause::bounded("PodInitializing", "")),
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
        let mut command = sandbox.volumes.command_spec(spec, &sandbox.info, argv)?;
        if let Some(agent) = sandbox
            .agent
            .as_ref()
            .filter(|it| it.task.container == spec.name)
        {
            let mounts = sandbox.volumes.mounts(spec, &sandbox.info)?.into_list();
            agent
                .wrap(&mut command, mounts)
                .map_err(|error| error.to_string())?;
        }
        let process = Process::start(&command, Stdio::piped)?;
        self.state = ContainerState::Running(process.started.at);
        self.handle = Some(process.handle.clone());
        let (index, capture, events) = (self.index, self.capture.clone(), sandbox.events.clone());
        let message = sandbox.volumes.message_file(spec);
        std::thread::spawn(move || {
            let exit = wait_for_exit(process, &capture, message);
            events.send(PodEvent::Exited(index, exit))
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

    /// A container that is ready is no longer probed, since that would disturb the measurement.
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
        let Sandbox { volumes, info, .. } = sandbox;
        let handler = match &probe.exec {
            Some(exec) => {
                (volumes.command_spec(spec, info, &exec.command).ok()).map(ProbeHandler::Exec)
            }
            None => ProbeHandler::for_endpoint(probe, spec),
        };
        let (index, events) = (self.index, sandbox.events.clone());
        let passed = move || drop(events.send(PodEvent::ProbePassed(index, next)));
        self.prober = handler.map(|handler| probe::start(probe, handler, passed));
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

    /// Backs off before the restart of a sidecar that has ended too early.
    pub(crate) fn schedule_restart(&mut self) {
        let waiting = ContainerState::Waiting(Cause::bounded("CrashLoopBackOff", ""));
        if let ContainerState::Exited(exit) = std::mem::replace(&mut self.state, waiting) {
            self.last_exit = Some(exit);
        }
        self.restart_at = Some(Instant::now() + self.backoff);
        self.backoff = (2 * self.backoff).clamp(INITIAL_BACKOFF, MAX_BACKOFF);
        self.health = Health::Started;
        // The pod keeps the output of the first run, which says why that ended.
        self.capture = Capture::new(&Results::default(), None);
    }

    /// Drops a pending restart and shows the last exit again, as a kubelet does when the pod stops.
    pub(crate) fn cancel_restart(&mut self) {
        if let Some(exit) = self.restart_at.take().and(self.last_exit.clone()) {
            self.exited(exit);
        }
    }
}

fn wait_for_exit(mut process: Process, capture: &Capture, message: Option<PathBuf>) -> Exit {
    // The channel disconnects once both pipes have been read to their ends.
    let (draining, drained) = mpsc::channel::<()>();
    let child = &mut process.supervisor;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    drain(stdout, Stream::Stdout, capture.clone(), draining.clone());
    drain(stderr, Stream::Stderr, capture.clone(), draining);
    let started = process.started.at;
    let ended = process.wait(None);
    if let Some(file) = message {
        capture.read_termination_message(&file);
    }
    capture.close(drained.recv_timeout(DRAIN_TIMEOUT) == Err(RecvTimeoutError::Disconnected));
    let reason = match ended.code {
        0 => "Completed",
        _ => "Error",
    };
    Exit {
        code: ended.code,
        cause: Cause::bounded(reason, ""),
        started: Some(started),
        finished: Some(ended.at),
    }
}

fn drain(
    pipe: Option<impl Read + Send + 'static>,
    stream: Stream,
    capture: Capture,
    draining: Sender<()>,
) {
    std::thread::spawn(move || {
        if let Some(pipe) = pipe {
            capture.drain(stream, pipe);
        }
        drop(draining);
    });
}
