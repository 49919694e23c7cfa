//! One container of a pod: its process, its output and its probes.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use benchfold_events::{Cause, ContainerState, Exit, Results, Time};

use super::PodEvent;
use super::capture::Capture;
use super::probe::{self, Prober};
use super::sandbox::{Launch, Sandbox};
use crate::executor::{self, Error, Process, Signal};
use crate::spec::ContainerSpec;

/// The wait before a sidecar's second restart, as in a kubelet. The first is immediate.
const INITIAL_BACKOFF: Duration = Duration::from_secs(10);
const MAX_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Init,
    Sidecar,
    Main,
}

/// Which of its probes a container has passed.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Health {
    Unknown,
    Started,
    Ready,
}

pub(super) struct Container {
    index: usize,
    pub(super) spec: ContainerSpec,
    pub(super) role: Role,
    pub(super) capture: Capture,
    pub(super) state: ContainerState,
    pub(super) health: Health,
    /// How a sidecar ended before it was restarted.
    pub(super) last_exit: Option<Exit>,
    pub(super) restart_at: Option<Instant>,
    backoff: Duration,
    /// Set from the request to start it until its end.
    launch: Option<Arc<Launch>>,
    process: Option<Arc<dyn Process>>,
    /// It ends once the executor has removed the container.
    thread: Option<JoinHandle<()>>,
    prober: Option<Prober>,
    /// The strongest that it has been sent, or is to get once it has started.
    signal: Option<Signal>,
}

impl Container {
    pub(super) fn new(index: usize, spec: ContainerSpec, role: Role, capture: Capture) -> Self {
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
            launch: None,
            process: None,
            thread: None,
            prober: None,
            signal: None,
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.launch.is_some()
    }

    pub(super) fn is_starting(&self) -> bool {
        self.is_running() && self.process.is_none()
    }

    pub(super) fn exit_code(&self) -> Option<i32> {
        match &self.state {
            ContainerState::Exited(exit) => Some(exit.code),
            _ => None,
        }
    }

    pub(super) fn start(&mut self, sandbox: &Sandbox) -> Result<(), Error> {
        self.await_removal();
        let launch = Arc::new(sandbox.launch(&self.spec)?);
        self.launch = Some(Arc::clone(&launch));
        let (index, capture, events) = (self.index, self.capture.clone(), sandbox.events.clone());
        let send = move |event| drop(events.send(event));
        self.thread = Some(std::thread::spawn(move || {
            run(index, &launch, &capture, send);
        }));
        Ok(())
    }

    pub(super) fn await_removal(&mut self) {
        self.thread.take().map(JoinHandle::join);
    }

    pub(super) fn started(&mut self, process: Arc<dyn Process>, sandbox: &Sandbox) {
        self.state = ContainerState::Running(process.started().into());
        self.signal.inspect(|signal| process.signal(*signal));
        self.process = Some(process);
        self.start_next_probe(sandbox);
    }

    pub(super) fn probe_passed(&mut self, health: Health, sandbox: &Sandbox) {
        if self.process.is_some() {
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
        let (index, events) = (self.index, sandbox.events.clone());
        let passed = move || drop(events.send(PodEvent::ProbePassed(index, next)));
        self.prober = self.launch.clone().and_then(|launch| {
            let attempt = probe::attempt(probe, spec, &sandbox.info.address, &launch)?;
            Some(probe::start(probe, move || launch.probe(&attempt), passed))
        });
    }

    /// Sends each signal at most once.
    pub(super) fn signal(&mut self, signal: Signal) {
        if self.is_running() && self.signal < Some(signal) {
            self.signal = Some(signal);
            self.process.as_ref().inspect(|it| it.signal(signal));
        }
    }

    pub(super) fn ended(&mut self, exit: executor::Exit) {
        let reason = match exit.code {
            _ if exit.out_of_memory => "OOMKilled",
            0 => "Completed",
            _ => "Error",
        };
        let started = self.process.as_ref().map(|it| it.started());
        self.exited(Exit {
            code: exit.code,
            cause: Cause::bounded(reason, ""),
            started: started.map(Time::from),
            finished: started.map(|it| (it + exit.duration).into()),
        });
    }

    pub(super) fn exited(&mut self, exit: Exit) {
        self.state = ContainerState::Exited(exit);
        (self.launch, self.process, self.prober) = (None, None, None);
    }

    /// Backs off before the restart of a sidecar that has ended too early.
    pub(super) fn schedule_restart(&mut self) {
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
    pub(super) fn cancel_restart(&mut self) {
        if let Some(exit) = self.restart_at.take().and(self.last_exit.clone()) {
            self.exited(exit);
        }
    }
}

/// A container's life, on a thread of its own.
fn run(index: usize, launch: &Launch, capture: &Capture, send: impl Fn(PodEvent)) {
    let process = match launch.start(capture.output()) {
        Ok(process) => Arc::<dyn Process>::from(process),
        Err(error) => return send(PodEvent::Ended(index, Err(error))),
    };
    send(PodEvent::Started(index, Arc::clone(&process)));
    let end = (process.wait()).and_then(|exit| launch.collect(capture).map(|()| exit));
    capture.close(end.is_ok());
    if let Err(Error::Disrupted(message)) = &end {
        // What its loss makes other pods fail at must not be taken for their fault. But it counts
        // as running until it is surely gone, so that its repeat does not run beside it.
        send(PodEvent::Disrupted(message.clone()));
        process.remove();
        send(PodEvent::Ended(index, end));
    } else {
        send(PodEvent::Ended(index, end));
        process.remove();
    }
}
