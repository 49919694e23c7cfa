//! The model cluster as a backend, with pods that always succeed. The tests share this file.

use std::time::Duration;

use benchfold_core::{Backend, Batch, Input, Log, Retention, Runner, Task, Time};
use benchfold_events::{
    Action, Cause, Container, ContainerState, Exit, Kind, Outcome, Output, Pod, PodPhase, Span,
    Uid, keys,
};
use benchfold_machine::Controller;
use benchfold_model::{Cluster, KubeletCommand};
use serde_json::{Value, json};

pub(crate) fn pod_template() -> Value {
    json!({"spec": {"containers": [{
        "name": "main",
        "image": "example.com/sysbench:1.0.20",
        "command": ["sysbench", "cpu", "--threads={{ threads }}", "--time=60", "run"],
        "env": [{"name": "LC_ALL", "value": "C"}],
        "resources": {"limits": {"cpu": "2", "memory": "1Gi"}},
    }]}})
}

pub(crate) struct ModelBackend {
    pub(crate) now: Time,
    cluster: Cluster,
    scenarios: Vec<Uid>,
    /// The pods that have not ended yet.
    pods: Vec<Uid>,
    inputs: Vec<Input<Controller>>,
    idle_waits: u32,
    rounds: usize,
}

impl ModelBackend {
    /// Creates `scenarios` Scenarios of one step and `jobs` repetitions, of which up to 20 run at
    /// once.
    pub(crate) fn new(scenarios: usize, jobs: usize) -> Self {
        let (mut cluster, now) = (Cluster::new(1), "2026-03-01T02:00:00Z".parse().unwrap());
        let spec = json!({
            "parameters": {"threads": 4},
            "repetitions": jobs,
            "parallelism": (jobs / 10).clamp(1, 20),
            "historyLimit": 1,
            "steps": [{"name": "measure", "template": pod_template(), "results": {"parser": "json"}}],
        });
        let apply = |n| cluster.apply(now, Kind::Scenario, "bench", &format!("s{n}"), &spec);
        Self {
            scenarios: (0..scenarios).map(apply).collect(),
            cluster,
            now,
            pods: Vec::new(),
            inputs: Vec::new(),
            idle_waits: 0,
            rounds: 0,
        }
    }

    pub(crate) fn start<L: Log>(&mut self, log: L, retention: Retention) -> Runner<Controller, L> {
        self.cluster.take_events();
        let lists = Kind::ALL.map(|kind| self.cluster.relist(kind));
        self.inputs = lists.into_iter().flatten().map(Input::Event).collect();
        Runner::open(log, self.now).unwrap().retaining(retention)
    }

    /// Asks every Scenario for a Run. Their first needs no asking.
    pub(crate) fn rerun(&mut self) {
        for scenario in self.scenarios.iter().filter(|_| self.rounds > 0) {
            self.cluster
                .annotate(*scenario, keys::RERUN, &self.rounds.to_string());
        }
        self.rounds += 1;
    }

    /// Runs every Scenario once.
    pub(crate) fn round(&mut self, runner: &mut Runner<Controller, impl Log>) {
        self.rerun();
        while runner.turn(self).unwrap().is_some() {}
    }
}

/// Takes a pod through the next of the stages that a scheduler and a kubelet report.
fn advance(pod: &mut Pod, now: Time) {
    if pod.node.replace("node".into()).is_none() {
        return;
    }
    let state = match pod.containers.pop().map(|container| container.state) {
        None => ContainerState::Waiting(Cause::bounded("ContainerCreating", "")),
        Some(ContainerState::Running(started)) => {
            pod.phase = PodPhase::Succeeded;
            ContainerState::Exited(Exit {
                started: Some(started),
                finished: Some(now),
                ..Exit::default()
            })
        }
        Some(_) => {
            pod.phase = PodPhase::Running;
            ContainerState::Running(now)
        }
    };
    pod.containers.push(Container {
        name: "main".into(),
        init: false,
        sidecar: false,
        digest: None,
        image: format!("example.com/sysbench@sha256:{:064}", 1),
        state,
        last_exit: None,
    });
}

impl Backend<Controller> for ModelBackend {
    /// Returns `None` once nothing is left to do.
    fn wait(&mut self, deadline: Option<Time>) -> Option<Batch<Controller>> {
        self.now += Duration::from_nanos(123_456_789);
        // Pods advance only when the controller has no input left, since real pods are slower than
        // it.
        if self.inputs.is_empty() {
            self.now += Duration::from_secs(1);
            self.pods.retain(|uid| {
                self.cluster.update_pod(*uid, |pod| advance(pod, self.now));
                self.cluster.pod(*uid).is_some_and(|pod| !pod.has_stopped())
            });
        }
        self.cluster.reconcile(self.now);
        for command in self.cluster.take_commands() {
            match command {
                KubeletCommand::Start { pod, .. } => self.pods.push(pod),
                KubeletCommand::Stop { pod, .. } => self.cluster.confirm_removal(self.now, pod),
                KubeletCommand::Forget { .. } => {}
            }
        }
        self.cluster.reconcile(self.now);
        let events = self.cluster.take_events().into_iter();
        self.inputs.extend(events.map(Input::Event));
        if self.inputs.is_empty() {
            // The runner always has another deadline, so give up after a few idle waits.
            self.idle_waits += 1;
            let soon = |at: &Time| *at < self.now + Span::seconds(10) && self.idle_waits < 5;
            self.now = deadline.filter(soon)?.max(self.now);
        } else {
            self.idle_waits = 0;
        }
        let inputs = std::mem::take(&mut self.inputs);
        Some(Batch {
            now: self.now,
            inputs,
        })
    }

    fn dispatch(&mut self, Task { id, action }: Task<Controller>) {
        let outcome = match action {
            Action::ReadOutput(_) => {
                let metric = json!({"name": "qps", "value": 1000.0 + (id.0 as f64).sqrt()});
                Outcome::Output(Output {
                    metrics: vec![serde_json::from_value(metric).unwrap()],
                    ..Output::default()
                })
            }
            action => self.cluster.execute(self.now, &action),
        };
        self.inputs.push(Input::Reply(id, outcome));
    }
}
