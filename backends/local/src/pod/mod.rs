//! The kubelet: a thread for each pod starts its containers in order and stops them in reverse.

mod agent;
mod capture;
mod container;
mod mounts;
mod probe;
mod volumes;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use benchfold_agent::Collected;
use benchfold_events::{Cause, Container as ContainerStatus, Exit, PodPhase, Results};

use crate::environment::PodInfo;
use crate::spec::PodSpec;
pub use agent::AGENT;
pub(crate) use agent::Agent;
use capture::Capture;
use container::{Container, Health, Role, Sandbox};
pub(crate) use volumes::{TempStorage, Volumes};

/// The exit code that a container runtime reports for a container that could not start.
const START_ERROR_EXIT_CODE: i32 = 128;
/// How long sidecars get to stop once the main containers have ended, unless the template sets it.
const DEFAULT_GRACE_SECONDS: u32 = 2;

/// What a pod's thread waits for. A container is identified by its index in start order.
pub(crate) enum PodEvent {
    Stop(Duration),
    Exited(usize, Exit),
    ProbePassed(usize, Health),
}

/// A pod's status. A final phase means that its processes and volumes are gone.
pub(crate) struct PodStatus {
    pub(crate) phase: PodPhase,
    pub(crate) ready: bool,
    pub(crate) containers: Vec<ContainerStatus>,
}

/// The backend's handle on a pod's thread.
pub(crate) struct Pod {
    events: Sender<PodEvent>,
    pub(crate) captures: BTreeMap<String, Capture>,
    pub(crate) agent: Option<Arc<Agent>>,
}

impl Pod {
    /// With `kept`, outputs are copied to that folder.
    pub(crate) fn start(
        mut spec: PodSpec,
        info: PodInfo,
        volumes: Volumes,
        agent: Option<Arc<Agent>>,
        kept: Option<&Path>,
        results_of: impl Fn(&str) -> Results,
        report: impl Fn(PodStatus) + Send + 'static,
    ) -> Self {
        let mut results = spec.containers.iter().map(|it| results_of(&it.name));
        if results.any(|it| it.reads_termination_message()) {
            spec.volumes.push(Volumes::message_volume());
        }
        let containers = spec.all_containers().enumerate().map(|(index, container)| {
            let role = match container.restart_policy.as_str() {
                _ if index >= spec.init_containers.len() => Role::Main,
                "Always" => Role::Sidecar,
                _ => Role::Init,
            };
            let own = agent
                .as_ref()
                .filter(|it| it.task.container == container.name);
            let results = results_of(&container.name);
            let capture = Capture::new(&results, own.map(|it| it.owner));
            if let Some(folder) = kept.filter(|_| results.captures()) {
                capture.keep_output(folder);
            }
            Container::new(index, container.clone(), role, capture)
        });
        let containers: Vec<_> = containers.collect();
        let capture = |it: &Container| (it.spec.name.clone(), it.capture.clone());
        let captures = containers.iter().map(capture).collect();
        let (events, inbox) = mpsc::channel();
        let grace = spec.termination_grace_period_seconds;
        let worker = PodWorker {
            containers,
            sandbox: Sandbox {
                info,
                volumes,
                agent: agent.clone(),
                events: events.clone(),
            },
            grace: Duration::from_secs(grace.unwrap_or(DEFAULT_GRACE_SECONDS).into()),
            next: 0,
            failed_to_start: None,
            stopping: false,
            kill_at: None,
        };
        std::thread::spawn(move || worker.run(&spec, &inbox, report));
        Self {
            events,
            captures,
            agent,
        }
    }

    /// What there is to save of a container.
    pub(crate) fn collected(&self, container: &str) -> Option<Collected> {
        let mut collected = self.captures.get(container)?.collected();
        collected.archive = self.agent.as_ref().map(|it| it.archive());
        Some(collected)
    }

    pub(crate) fn stop(&self, grace: Duration) {
        // It fails only if the pod has stopped.
        self.events.send(PodEvent::Stop(grace)).ok();
    }
}

struct PodWorker {
    containers: Vec<Container>,
    sandbox: Sandbox,
    grace: Duration,
    /// The first container that has not been started.
    next: usize,
    failed_to_start: Option<usize>,
    stopping: bool,
    kill_at: Option<Instant>,
}

impl PodWorker {
    fn run(mut self, spec: &PodSpec, inbox: &Receiver<PodEvent>, report: impl Fn(PodStatus)) {
        let prepared =
            check_ports_are_free(spec).and_then(|()| self.sandbox.volumes.create(&spec.volumes));
        if let Err(cause) = prepared {
            self.fail_start(0, cause);
        }
        loop {
            self.start_containers();
            self.stop_containers();
            self.restart_sidecars();
            if !self.containers.iter().any(Container::is_running) {
                break;
            }
            report(self.status());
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
        let last = self.status();
        drop(self);
        report(last);
    }

    /// `None` means that a timer has expired.
    fn handle(&mut self, event: Option<PodEvent>) {
        match event {
            Some(PodEvent::Stop(grace)) => self.stop(grace),
            Some(PodEvent::ProbePassed(index, health)) => {
                self.containers[index].probe_passed(health, &self.sandbox)
            }
            Some(PodEvent::Exited(index, exit)) => {
                let (container, code) = (&mut self.containers[index], exit.code);
                container.exited(exit);
                if container.role != Role::Sidecar || self.stopping {
                    return;
                }
                if container.health == Health::Unknown {
                    let cause = format!("it ended with {code} before its startupProbe passed");
                    return self.fail_start(index, cause);
                }
                container.schedule_restart();
            }
            None => {
                if self.kill_at.take_if(|it| *it <= Instant::now()).is_some() {
                    self.containers.iter().for_each(Container::kill);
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
            Role::Main => true,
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
                container.terminate();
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

    fn fail_start(&mut self, index: usize, message: String) {
        if let Some(container) = self.containers.get_mut(index) {
            let reason = "StartError".to_owned();
            container.exited(Exit {
                code: START_ERROR_EXIT_CODE,
                cause: Cause { reason, message },
                ..Exit::default()
            });
        }
        self.failed_to_start = Some(index);
        self.stop(self.grace);
    }

    fn status(&self) -> PodStatus {
        let all = || self.containers.iter();
        let has_succeeded = |it: &Container| it.role == Role::Sidecar || it.exit_code() == Some(0);
        let is_ready = |it: &Container| it.is_running() && it.health == Health::Ready;
        // A container that cannot start fails the step, measured or not, as an init container does.
        let status = |(index, it): (usize, &Container)| ContainerStatus {
            name: it.spec.name.clone(),
            init: it.role == Role::Init || self.failed_to_start == Some(index),
            sidecar: it.role == Role::Sidecar,
            image: String::new(),
            digest: None,
            state: it.state.clone(),
            last_exit: it.last_exit.clone(),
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
            containers,
        }
    }
}

/// If a probed port were in use, another program would answer the probe and be measured.
fn check_ports_are_free(spec: &PodSpec) -> Result<(), String> {
    match spec.probed_ports().find(|it| probe::is_port_in_use(*it)) {
        Some(port) => Err(format!("port {port} is already in use on this host")),
        None => Ok(()),
    }
}
