//! A pod's thread, which starts its containers in order and stops them in reverse.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use benchfold_events::{Cause, Container as ContainerStatus, Exit, ImageDigest, PodPhase};

use super::container::{Container, Health, Role};
use super::sandbox::Sandbox;
use super::{PodEvent, PodReport, PodStatus};
use crate::executor::{Error, Signal};

/// The exit code that a container runtime reports for a container that could not start.
const START_ERROR_EXIT_CODE: i32 = 128;
/// How long sidecars get to stop once the main containers have ended, unless the template sets it.
const DEFAULT_GRACE_SECONDS: u32 = 2;
const DISRUPTION_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct PodWorker {
    containers: Vec<Container>,
    sandbox: Sandbox,
    grace: Duration,
    /// The first container that has not been started.
    next: usize,
    failed_to_start: Option<usize>,
    disruption: Option<Cause>,
    stopping: bool,
    kill_at: Option<Instant>,
}

impl PodWorker {
    pub(super) fn new(containers: Vec<Container>, sandbox: Sandbox) -> Self {
        let grace = sandbox.spec.termination_grace_period_seconds;
        Self {
            containers,
            sandbox,
            grace: Duration::from_secs(grace.unwrap_or(DEFAULT_GRACE_SECONDS).into()),
            next: 0,
            failed_to_start: None,
            disruption: None,
            stopping: false,
            kill_at: None,
        }
    }

    pub(super) fn run(mut self, inbox: Receiver<PodEvent>, report: impl Fn(PodReport)) {
        if let Err(error) = self.sandbox.prepare() {
            self.fail_start(0, error);
        }
        while !self.stopping && self.sandbox.prepared.is_none() {
            self.handle(inbox.recv().ok());
        }
        loop {
            self.start_containers();
            self.stop_containers();
            self.restart_sidecars();
            if !self.containers.iter().any(Container::is_running) {
                break;
            }
            if !self.containers.iter().any(Container::is_starting) {
                report(PodReport::Status(self.status()));
            }
            let restarts = self.containers.iter().filter_map(|it| it.restart_at);
            let event = match restarts.chain(self.kill_at).min() {
                Some(time) => {
                    let left = time.saturating_duration_since(Instant::now());
                    inbox.recv_timeout(left).ok()
                }
                None => inbox.recv().ok(),
            };
            self.handle(event);
        }
        if self.disruption.is_some() {
            // Its repeat begins at once, and a node that is away would use up all of them.
            inbox.recv_timeout(DISRUPTION_PAUSE).ok();
        }
        report(PodReport::CleaningUp);
        let last = self.status();
        self.containers
            .iter_mut()
            .for_each(Container::await_removal);
        drop((inbox, self));
        report(PodReport::Status(last));
    }

    /// `None` means that a timer has expired.
    fn handle(&mut self, event: Option<PodEvent>) {
        match event {
            Some(PodEvent::Stop(grace)) => self.stop(grace),
            Some(PodEvent::StartAt(time)) => {
                if let Err(error) = self.sandbox.start_at(time) {
                    self.disrupt(&format!("cannot tell it when to start: {error}"));
                }
            }
            Some(PodEvent::Prepared(Ok(prepared))) => self.sandbox.take_over(prepared),
            Some(PodEvent::Prepared(Err(error))) => {
                let mut images = self.containers.iter().map(|it| it.spec.image.as_ref());
                let index = match &error {
                    Error::Image(name, _) => images.position(|it| it == Some(name)),
                    _ => None,
                };
                self.fail_start(index.unwrap_or_default(), error);
            }
            Some(PodEvent::Started(index, process)) => {
                self.containers[index].started(process, &self.sandbox);
            }
            Some(PodEvent::ProbePassed(index, health)) => {
                self.containers[index].probe_passed(health, &self.sandbox);
            }
            Some(PodEvent::Disrupted(message)) => self.disrupt(&message),
            Some(PodEvent::Ended(index, Err(error))) => self.fail_start(index, error),
            Some(PodEvent::Ended(index, Ok(exit))) => {
                let container = &mut self.containers[index];
                container.ended(exit);
                if container.role != Role::Sidecar || self.stopping {
                    return;
                }
                if container.health == Health::Unknown {
                    let code = exit.code;
                    let cause = format!("it ended with {code} before its startupProbe passed");
                    return self.fail_start(index, Error::Failed(cause));
                }
                container.schedule_restart();
            }
            None => {
                if self.kill_at.take_if(|it| *it <= Instant::now()).is_some() {
                    (self.containers.iter_mut()).for_each(|it| it.signal(Signal::Kill));
                }
            }
        }
    }

    fn restart_sidecars(&mut self) {
        for index in 0..self.containers.len() {
            let container = &mut self.containers[index];
            let is_due = container.restart_at.take_if(|time| *time <= Instant::now());
            if let Some(Err(cause)) = is_due.map(|_| container.start(&self.sandbox)) {
                self.fail_start(index, cause);
                self.stop_containers();
            }
        }
    }

    fn start_containers(&mut self) {
        let lets_next_start = |container: &Container| match container.role {
            Role::Init => container.exit_code() == Some(0),
            Role::Sidecar => container.health >= Health::Started,
            Role::Main => !container.is_starting(),
        };
        while !self.stopping
            && self.containers[..self.next].iter().all(lets_next_start)
            && let Some(container) = self.containers.get_mut(self.next)
        {
            if let Err(cause) = container.start(&self.sandbox) {
                self.fail_start(self.next, cause);
            }
            self.next += 1;
        }
    }

    fn stop_containers(&mut self) {
        let failed = |it: &Container| it.role == Role::Init && it.exit_code() > Some(0);
        let done = |it: &Container| it.role != Role::Main || it.exit_code().is_some();
        let is_over = self.containers.iter().any(failed) || self.containers.iter().all(done);
        if is_over && !self.stopping {
            self.stop(self.grace);
        }
        if !self.stopping {
            return;
        }
        // A sidecar is stopped only once every container that started after it has ended.
        let running = self.containers.iter_mut().filter(|it| it.is_running());
        for (position, container) in running.rev().enumerate() {
            if position == 0 || container.role != Role::Sidecar {
                container.signal(Signal::Terminate);
            }
        }
    }

    fn stop(&mut self, grace: Duration) {
        let time = Instant::now() + grace;
        self.kill_at = Some(self.kill_at.map_or(time, |earlier| earlier.min(time)));
        self.stopping = true;
        for container in &mut self.containers {
            container.cancel_restart();
        }
    }

    fn disrupt(&mut self, message: &str) {
        (self.disruption).get_or_insert_with(|| Cause::bounded("NodeLost", message));
        self.stop(self.grace);
    }

    fn fail_start(&mut self, index: usize, error: Error) {
        let reason = match &error {
            Error::Image(..) => Cause::IMAGE_PULL,
            Error::Failed(_) => "StartError",
            Error::Disrupted(message) => {
                self.disrupt(message);
                "ContainerStatusUnknown"
            }
        };
        if let Some(container) = self.containers.get_mut(index) {
            container.exited(Exit {
                code: START_ERROR_EXIT_CODE,
                cause: Cause::bounded(reason, &error.to_string()),
                ..Exit::default()
            });
        }
        self.failed_to_start = Some(index);
        self.stop(self.grace);
    }

    fn status(&self) -> PodStatus {
        let (all, prepared) = (|| self.containers.iter(), self.sandbox.prepared.as_ref());
        let has_succeeded = |it: &Container| it.role == Role::Sidecar || it.exit_code() == Some(0);
        let is_ready = |it: &Container| it.is_running() && it.health == Health::Ready;
        // A container that cannot start fails the step, measured or not, as an init container does.
        let status = |(index, it): (usize, &Container)| {
            let image = it.spec.image.as_deref().unwrap_or_default();
            let id = prepared.and_then(|it| it.images.get(image));
            ContainerStatus {
                name: it.spec.name.clone(),
                init: it.role == Role::Init || self.failed_to_start == Some(index),
                sidecar: it.role == Role::Sidecar,
                image: id.cloned().unwrap_or_default(),
                digest: id.and_then(|id| ImageDigest::of(image, id)),
                state: it.state.clone(),
                last_exit: it.last_exit.clone(),
            }
        };
        let mut containers: Vec<_> = all().enumerate().map(status).collect();
        containers.sort_by_key(|container| !container.init);
        let phase = match all().any(Container::is_running) {
            true if self.next < self.containers.len() => PodPhase::Pending,
            true => PodPhase::Running,
            false if all().all(has_succeeded) => PodPhase::Succeeded,
            false => PodPhase::Failed,
        };
        PodStatus {
            phase,
            ready: all().all(|it| it.role == Role::Init || is_ready(it)),
            address: prepared.map(|it| it.address.clone()),
            disruption: self.disruption.clone(),
            containers,
        }
    }
}
