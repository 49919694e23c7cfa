//! The two clusters that the contract is checked on.

use benchfold_core::{ActionId, Backend, Input, Task};
use benchfold_events::{
    Action, Event, Kind, Meta, Object, Outcome, PodPhase, Span, Target, Time, Uid, Version,
};
use benchfold_kubernetes::{ClusterOptions, KubernetesBackend};
use benchfold_machine::Controller;
use benchfold_model::{Cluster, KubeletCommand, Propagation};
use chrono::Utc;
use serde_json::{Value, json};

use crate::support::Lab;

pub(super) trait Subject {
    fn execute(&mut self, action: Action) -> Outcome;
    /// What its watches have reported so far.
    fn events(&self) -> &[Event];
    /// Waits for more of that. Panics if nothing comes.
    fn wait(&mut self);
    fn apply(&mut self, kind: Kind, name: &str, spec: &Value) -> Object;
    fn delete(&mut self, object: &Object, propagation: Propagation);
    fn suspend(&mut self, job: &Object, suspended: bool);

    fn first_event<T>(&mut self, pick: impl Fn(&Event) -> Option<T>) -> T {
        loop {
            match self.events().iter().find_map(&pick) {
                Some(picked) => return picked,
                None => self.wait(),
            }
        }
    }

    /// Waits for the first version of any object that `pick` accepts.
    fn watch<T>(&mut self, pick: impl Fn(&Object) -> Option<T>) -> T {
        self.first_event(|event| match event {
            Event::Observed(object) => pick(object),
            _ => None,
        })
    }

    fn removal(&mut self, of: Uid) -> Version {
        self.first_event(|event| match event {
            Event::Removed { uid, version, .. } if *uid == of => Some(*version),
            _ => None,
        })
    }

    /// Deletes whichever version is current: a kubelet writes to a pod when it likes.
    fn delete_pod(&mut self, pod: &Meta, grace: Option<u32>) -> Outcome {
        loop {
            let Outcome::Done(current) = self.execute(Action::Get(pod.target(Kind::Pod))) else {
                panic!("pod {} is gone", pod.name);
            };
            match self.execute(Action::Delete(current.meta().target(Kind::Pod), grace)) {
                Outcome::Conflict => {}
                outcome => return outcome,
            }
        }
    }
}

const NOW: Time = Time::UNIX_EPOCH;

/// The model, with a kubelet that knows the suite's three scripts.
pub(super) struct Model {
    cluster: Cluster,
    events: Vec<Event>,
}

impl Model {
    pub(super) fn new() -> Self {
        let (cluster, events) = (Cluster::new(1), Vec::new());
        Self { cluster, events }
    }

    fn obey(&mut self, command: KubeletCommand) {
        match command {
            KubeletCommand::Start { pod, template } => self.cluster.update_pod(pod, |pod| {
                pod.node = Some("node".to_owned());
                pod.phase = match template.fields()["spec"]["containers"][0]["command"][2].as_str()
                {
                    Some("true") => PodPhase::Succeeded,
                    Some("false") => PodPhase::Failed,
                    _ => PodPhase::Running,
                };
            }),
            // `sleep` takes no notice of the signal, and no test waits for a long grace period.
            KubeletCommand::Stop {
                pod,
                grace_seconds: ..=2,
            } => self.cluster.confirm_removal(NOW, pod),
            KubeletCommand::Stop { .. } | KubeletCommand::Forget { .. } => {}
        }
    }
}

impl Subject for Model {
    fn execute(&mut self, action: Action) -> Outcome {
        self.cluster.execute(NOW, &action)
    }

    fn events(&self) -> &[Event] {
        &self.events
    }

    fn wait(&mut self) {
        self.cluster.reconcile(NOW);
        for command in self.cluster.take_commands() {
            self.obey(command);
        }
        let events = self.cluster.take_events();
        assert!(!events.is_empty(), "nothing more happens");
        self.events.extend(events);
    }

    fn apply(&mut self, kind: Kind, name: &str, spec: &Value) -> Object {
        let uid = self.cluster.apply(NOW, kind, "default", name, spec);
        self.cluster.object(uid).unwrap().clone()
    }

    fn delete(&mut self, object: &Object, propagation: Propagation) {
        self.cluster.delete(NOW, object.meta().uid, propagation);
    }

    fn suspend(&mut self, job: &Object, suspended: bool) {
        self.cluster.suspend(job.meta().uid, suspended);
    }
}

/// A namespace of the test cluster, through the production backend.
pub(super) struct Real<'a> {
    lab: &'a Lab,
    backend: KubernetesBackend<'a>,
    events: Vec<Event>,
    reply: Option<Outcome>,
}

impl Real<'_> {
    pub(super) fn with(test: impl FnOnce(&mut Real)) {
        let lab = Lab::without_controller();
        let access = ClusterOptions {
            kubeconfig: Some(lab.file("kubeconfig")),
            context: None,
        };
        let cluster = benchfold_kubernetes::Cluster::new(&access).unwrap();
        let mut real = Real {
            lab: &lab,
            backend: KubernetesBackend::start(
                &cluster,
                Some(&lab.namespace),
                Default::default(),
                false,
            ),
            events: Vec::new(),
            reply: None,
        };
        // Only a watch that is already open reports every version.
        for wanted in Kind::ALL {
            let listed = |it: &Event| matches!(it, Event::Listed { kind, .. } if *kind == wanted);
            real.first_event(|event| listed(event).then_some(()));
        }
        test(&mut real);
    }
}

impl Subject for Real<'_> {
    fn execute(&mut self, action: Action) -> Outcome {
        let id = ActionId(0);
        self.backend.dispatch(Task::<Controller> { id, action });
        loop {
            match self.reply.take() {
                Some(outcome) => return outcome,
                None => self.wait(),
            }
        }
    }

    fn events(&self) -> &[Event] {
        &self.events
    }

    fn wait(&mut self) {
        let deadline = Utc::now() + Span::seconds(180);
        let batch = Backend::<Controller>::wait(&mut self.backend, Some(deadline)).unwrap();
        assert!(!batch.inputs.is_empty(), "nothing more happens");
        for input in batch.inputs {
            match input {
                Input::Event(event) => self.events.push(event),
                Input::Reply(_, outcome) => self.reply = Some(outcome),
            }
        }
    }

    fn apply(&mut self, kind: Kind, name: &str, spec: &Value) -> Object {
        let lab = self.lab;
        lab.apply(&lab.manifest(&kind.to_string(), name, spec.clone()));
        let target = Target {
            kind,
            namespace: lab.namespace.clone(),
            name: name.to_owned(),
            uid: Uid::default(),
            version: Version::default(),
        };
        match self.execute(Action::Get(target)) {
            Outcome::Done(object) => object,
            other => panic!("{name} is not there: {other:?}"),
        }
    }

    fn delete(&mut self, object: &Object, propagation: Propagation) {
        let cascade = format!("--cascade={propagation:?}").to_lowercase();
        let name = format!("{}/{}", object.kind(), object.meta().name);
        self.lab
            .kubectl(&["delete", &name, &cascade, "--wait=false"]);
    }

    fn suspend(&mut self, job: &Object, suspended: bool) {
        let patch = json!({"spec": {"suspend": suspended}});
        self.lab.patch("job", &job.meta().name, &patch);
    }
}
