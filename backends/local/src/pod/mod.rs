//! The kubelet: each pod has a thread, which has an executor run its containers.

mod agent;
mod capture;
mod container;
mod mounts;
mod probe;
mod sandbox;
mod storage;
mod volumes;
mod worker;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use benchfold_agent::Collected;
use benchfold_events::{Cause, Container as ContainerStatus, PodPhase, Results, Time};

use crate::environment::PodInfo;
use crate::executor::{self, Error, Exit, Process};
use crate::spec::PodSpec;
pub(crate) use agent::Agent;
use capture::Capture;
use container::{Container, Health, Role};
use sandbox::Sandbox;
pub(crate) use storage::TempStorage;
pub(crate) use volumes::Volumes;
use worker::PodWorker;

/// What a pod's thread waits for. A container is identified by its index in start order.
enum PodEvent {
    Stop(Duration),
    /// The common start has been chosen.
    StartAt(Time),
    Prepared(Result<executor::Sandbox, Error>),
    Started(usize, Arc<dyn Process>),
    ProbePassed(usize, Health),
    /// The node has lost a container, which may still run.
    Disrupted(String),
    Ended(usize, Result<Exit, Error>),
}

/// What a pod's thread tells the backend.
pub(crate) enum PodReport {
    Status(PodStatus),
    /// Its commands have ended. That shows in its status only once the node is quiet again.
    CleaningUp,
}

/// A pod's status. A final phase means that its processes and volumes are gone.
pub(crate) struct PodStatus {
    pub(crate) phase: PodPhase,
    pub(crate) ready: bool,
    pub(crate) address: Option<String>,
    pub(crate) disruption: Option<Cause>,
    pub(crate) containers: Vec<ContainerStatus>,
}

/// The backend's handle on a pod's thread.
pub(crate) struct Pod {
    events: Sender<PodEvent>,
    pub(crate) captures: BTreeMap<String, Capture>,
    agent: Option<Arc<Agent>>,
}

impl Pod {
    /// With `kept`, outputs are copied to that folder.
    pub(crate) fn start(
        spec: PodSpec,
        info: PodInfo,
        volumes: Volumes,
        agent: Option<Arc<Agent>>,
        kept: Option<&Path>,
        results_of: impl Fn(&str) -> Results,
        report: impl Fn(PodReport) + Send + 'static,
    ) -> Self {
        let mut results = spec.containers.iter().map(|it| results_of(&it.name));
        let has_messages = results.any(|it| it.reads_termination_message());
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
        let sandbox = Sandbox {
            info,
            volumes,
            agent: agent.clone(),
            has_messages,
            exchange: None,
            events: events.clone(),
            spec,
            prepared: None,
        };
        let worker = PodWorker::new(containers, sandbox);
        std::thread::spawn(move || worker.run(inbox, report));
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

    pub(crate) fn start_at(&self, time: Time) {
        self.events.send(PodEvent::StartAt(time)).ok();
    }

    pub(crate) fn stop(&self, grace: Duration) {
        // It fails only if the pod has stopped.
        self.events.send(PodEvent::Stop(grace)).ok();
    }
}
