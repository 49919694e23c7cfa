//! The model cluster, with an executor's machine as its only node.

mod artifacts;
mod checkouts;
mod suspension;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use benchfold_artifacts::Storage;
use benchfold_core::{ActionId, Backend, Batch, Input, Position, Task};
use benchfold_events::{
    Action, AgentTask, Answer, BenchmarkJobSpec, Cause, CustomObject, Event, FieldPath, Kind, Meta,
    Object, Outcome, OutputRequest, PodPhase, PodTemplate, Policy, Query, Reason, RefusalReason,
    StopReason, Time, Uid, Version, keys,
};
use benchfold_machine::Controller;
use benchfold_model::{Cluster, KubeletCommand};
use benchfold_providers::{Credentials, run_query_blocking};
use chrono::Utc;
use serde_json::Value;

use crate::environment::PodInfo;
use crate::executor::Executor;
use crate::objects::HostObject;
use crate::pod::{Agent, Pod, PodReport, TempStorage, Volumes};
use crate::spec::Template;
pub use checkouts::Checkouts;
use suspension::SuspensionDetector;

/// How long a dropped backend waits for killed processes and their volumes to go.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
/// An upper bound on how far a kind's version can advance for each record of the log.
const VERSIONS_PER_RECORD: u64 = 1000;

enum Message {
    Pod(Uid, PodReport),
    Input(Box<Input<Controller>>),
    Wake,
}

/// Has an executor run each container. Dropping it kills whatever still runs.
pub struct Local {
    cluster: Cluster,
    pods: BTreeMap<Uid, Pod>,
    /// The pods that may still have a process or a volume.
    live: BTreeSet<Uid>,
    /// Those of them whose commands have ended.
    cleaning_up: BTreeSet<Uid>,
    /// Each request for a list, with the pods whose end it waits for.
    held: Vec<(Task<Controller>, BTreeSet<Uid>)>,
    storage: Arc<TempStorage>,
    checkouts: Option<Arc<Checkouts>>,
    artifacts: Option<Storage>,
    /// The agent's task in the latest Job of each BenchmarkJob.
    agent_tasks: BTreeMap<Uid, AgentTask>,
    /// The claims and ConfigMaps that exist.
    objects: BTreeMap<Uid, (Meta, HostObject)>,
    inputs: Vec<Input<Controller>>,
    outbox: Sender<Message>,
    inbox: Receiver<Message>,
    suspensions: SuspensionDetector,
}

/// Makes [`Local`]'s wait return, from another thread.
#[derive(Clone)]
pub struct Waker(Sender<Message>);

impl Waker {
    /// Ends the current wait, or the next.
    pub fn wake(&self) {
        self.0.send(Message::Wake).ok();
    }

    /// Has the current wait, or the next, return `input`.
    pub fn deliver(&self, input: Input<Controller>) {
        self.0.send(Message::Input(Box::new(input))).ok();
    }
}

impl Local {
    /// An empty cluster, for a log that ends at `log_end`. The machine sees the objects of
    /// earlier runs in that log as deleted.
    pub fn new(log_end: Position, policy: Policy, executor: Arc<dyn Executor>) -> io::Result<Self> {
        let mut cluster = Cluster::new(uuid::Uuid::new_v4().as_u64_pair().0);
        cluster.skip_versions(Version(log_end.0.saturating_mul(VERSIONS_PER_RECORD)));
        let lists = Kind::ALL.into_iter().flat_map(|kind| cluster.relist(kind));
        let events = [Event::Configured(policy)].into_iter().chain(lists);
        let inputs = events.map(Input::Event).collect();
        let (outbox, inbox) = mpsc::channel();
        let waker = Waker(outbox.clone());
        Ok(Self {
            suspensions: SuspensionDetector::start(move || waker.wake())?,
            cluster,
            pods: BTreeMap::new(),
            live: BTreeSet::new(),
            cleaning_up: BTreeSet::new(),
            held: Vec::new(),
            storage: Arc::new(TempStorage::new(executor)),
            checkouts: None,
            artifacts: None,
            agent_tasks: BTreeMap::new(),
            objects: BTreeMap::new(),
            inputs,
            outbox,
            inbox,
        })
    }

    /// Sets where artifacts go. The policy must name the same place.
    pub fn keep_artifacts(&mut self, storage: Storage) {
        self.artifacts = Some(storage);
    }

    /// Has one step make these checkouts, and all others see them.
    pub fn make_checkouts(&mut self, checkouts: Arc<Checkouts>) {
        self.checkouts = Some(checkouts);
    }

    /// A handle with which another thread can interrupt a wait.
    pub fn waker(&self) -> Waker {
        Waker(self.outbox.clone())
    }

    /// Creates an object, which should have passed a [`Preflight`](crate::Preflight).
    pub fn apply(&mut self, kind: Kind, meta: &Meta, spec: &Value) -> Uid {
        self.cluster
            .apply(Utc::now(), kind, &meta.namespace, &meta.name, spec)
    }

    /// Cancels a Run or a lone BenchmarkJob. Doing so again changes nothing.
    pub fn cancel(&mut self, uid: Uid) {
        let stop = StopReason::Cancelled.as_str();
        match self.cluster.object(uid) {
            Some(Object::Run(_)) => self.cluster.cancel(uid),
            _ => self.cluster.annotate(uid, keys::STOP, stop),
        }
    }

    /// Lets the cluster and the kubelet react to each other until neither has more to do.
    fn reconcile_until_idle(&mut self) {
        loop {
            self.cluster.reconcile(Utc::now());
            let commands = self.cluster.take_commands();
            if commands.is_empty() {
                break;
            }
            for command in commands {
                self.run_kubelet_command(command);
            }
        }
        for event in self.cluster.take_events() {
            let event = self.unless_unwatched(event);
            self.inputs.extend(event.map(Input::Event));
        }
    }

    /// No watch tells of a step's object. Its BenchmarkJob only hears that it should look again.
    fn unless_unwatched(&mut self, event: Event) -> Option<Event> {
        match event {
            Event::Observed(object) if self.cluster.is_custom(object.meta().uid) => None,
            Event::Removed { uid, .. } if let Some((meta, _)) = self.objects.remove(&uid) => {
                self.storage.remove_claim(&meta.name);
                Some(Event::Stirred(meta.owner?.uid))
            }
            Event::Removed { uid, .. } if self.agent_tasks.remove(&uid).is_some() => Some(event),
            event => Some(event),
        }
    }

    fn create_object(&mut self, action: &Action, object: &CustomObject) -> Outcome {
        let object = match HostObject::of(object, &FieldPath::default()) {
            Ok(Some(object)) => object,
            Ok(None) => {
                return Outcome::Refused(RefusalReason::Invalid, "it needs a cluster".into());
            }
            Err(error) => return Outcome::Refused(RefusalReason::Invalid, error.to_string()),
        };
        let outcome = self.cluster.execute(Utc::now(), action);
        if let Outcome::Done(created) = &outcome {
            let meta = created.meta().clone();
            self.objects.insert(meta.uid, (meta, object));
        }
        outcome
    }

    fn run_kubelet_command(&mut self, command: KubeletCommand) {
        match command {
            KubeletCommand::Start { pod, template } => self.start(pod, &template),
            KubeletCommand::Stop { pod, grace_seconds } => match self.pods.get(&pod) {
                Some(it) if self.live.contains(&pod) => {
                    it.stop(Duration::from_secs(grace_seconds.into()));
                }
                _ => self.cluster.confirm_removal(Utc::now(), pod),
            },
            KubeletCommand::Forget { pod } => {
                if let Some(pod) = self.pods.remove(&pod) {
                    pod.stop(Duration::ZERO);
                }
            }
        }
    }

    fn start(&mut self, uid: Uid, template: &PodTemplate) {
        let Some(pod) = self.cluster.pod(uid) else {
            return;
        };
        let step = self.step_spec(uid).unwrap_or_default();
        let own_storage = self.checkouts.as_ref().and_then(|it| it.storage_for(&step));
        let storage = own_storage.unwrap_or_else(|| Arc::clone(&self.storage));
        let node = storage.executor.node();
        // A template that does not decode has no containers, and so ends at once.
        let template = Template::decode(template, node.isolation, &FieldPath::default());
        let template = template.unwrap_or_default();
        // Output is parsed as it is written, long before the machine asks for it.
        let results_of = |container: &str| match pod.meta.annotation(keys::PARSED_CONTAINER) {
            Some(parsed) if parsed == container => step.results.clone(),
            _ => step.results.without_parser(),
        };
        let owner = pod.meta.label(keys::OWNER_UID).and_then(Uid::parse);
        let agent = owner.and_then(|owner| {
            let task = self.agent_tasks.get(&owner)?.clone();
            Some(Agent::new(task, owner))
        });
        let kept = (self.artifacts.as_ref()).and_then(|_| self.storage.host_folder().ok());
        let info = PodInfo {
            meta: pod.meta.clone(),
            template: template.metadata,
            index: (step.completions.or(step.replicas) > Some(1)).then_some(pod.index),
            node: node.name.clone(),
            address: String::new(),
        };
        let node = Some(node.name.clone());
        let outbox = self.outbox.clone();
        let report = move |report| drop(outbox.send(Message::Pod(uid, report)));
        let is_used = |name: &str| {
            template
                .spec
                .volumes
                .iter()
                .any(|it| it.object() == Some(name))
        };
        let objects = self
            .objects
            .values()
            .filter(|(meta, _)| is_used(&meta.name));
        let objects = objects.map(|(meta, object)| (meta.name.clone(), object.clone()));
        let checkouts = self.checkouts.as_ref().map(|it| it.folder().to_owned());
        let volumes = Volumes::new(storage, objects.collect(), checkouts);
        let pod = Pod::start(
            template.spec,
            info,
            volumes,
            agent.map(Arc::new),
            kept.as_deref(),
            results_of,
            report,
        );
        self.pods.insert(uid, pod);
        self.live.insert(uid);
        self.cluster.update_pod(uid, |pod| pod.node = node);
    }

    fn step_spec(&self, pod: Uid) -> Option<Arc<BenchmarkJobSpec>> {
        let owner = Uid::parse(self.cluster.pod(pod)?.meta.label(keys::OWNER_UID)?)?;
        match self.cluster.object(owner)? {
            Object::BenchmarkJob(job) => job.spec.get().ok().cloned(),
            _ => None,
        }
    }

    /// Marks the running steps as disrupted after a Ctrl-Z, so that they are repeated. Services
    /// are left running, since they cannot be repeated.
    fn disrupt_if_suspended(&mut self) {
        if !self.suspensions.take() {
            return;
        }
        let is_measured = |uid: &Uid| self.step_spec(*uid).is_some_and(|step| !step.service);
        for uid in Vec::from_iter(self.live.iter().copied().filter(is_measured)) {
            self.cluster.update_pod(uid, |pod| {
                pod.disrupted = Some(Utc::now());
                let message = "benchfold was stopped for a while, as by Ctrl-Z";
                pod.disruption = Some(Cause::bounded(&Reason::Suspended.to_string(), message));
            });
        }
    }

    fn receive(&mut self, message: Message) {
        let (uid, status) = match message {
            Message::Pod(uid, PodReport::Status(status)) => (uid, status),
            Message::Pod(uid, PodReport::CleaningUp) => return self.cleaning_up.extend([uid]),
            Message::Input(input) => return self.inputs.push(*input),
            Message::Wake => return,
        };
        let phase = status.phase;
        self.cluster.update_pod(uid, |pod| {
            (pod.phase, pod.ready, pod.containers) = (phase, status.ready, status.containers);
            pod.address = status.address;
            if let Some(cause) = status.disruption.filter(|_| pod.disruption.is_none()) {
                (pod.disrupted, pod.disruption) = (Some(Utc::now()), Some(cause));
            }
            pod.restarted = pod.containers.iter().any(|it| it.last_exit.is_some());
        });
        if matches!(phase, PodPhase::Succeeded | PodPhase::Failed) {
            self.live.remove(&uid);
            self.cleaning_up.remove(&uid);
            self.cluster.confirm_removal(Utc::now(), uid);
            let is_due = |(_, pods): &mut (_, BTreeSet<Uid>)| pods.is_disjoint(&self.live);
            for (Task { id, action }, _) in self.held.extract_if(.., is_due) {
                let outcome = self.cluster.execute(Utc::now(), &action);
                self.inputs.push(Input::Reply(id, outcome));
            }
        }
    }

    /// Works on a thread of its own, so that no server holds up the engine. The machine bounds how
    /// many such requests are under way.
    fn reply_later(&mut self, id: ActionId, work: impl FnOnce() -> Outcome + Send + 'static) {
        let waker = self.waker();
        if let Err(error) =
            std::thread::Builder::new().spawn(move || waker.deliver(Input::Reply(id, work())))
        {
            let outcome = Outcome::Unknown {
                cause: format!("not sent: {error}"),
                retry_after: None,
            };
            self.inputs.push(Input::Reply(id, outcome));
        }
    }

    fn read_output(&self, request: &OutputRequest) -> Outcome {
        let pod = self.pods.get(&request.pod.uid);
        match pod.and_then(|pod| pod.captures.get(&request.container)) {
            Some(capture) => {
                let output = capture.read(&request.results, request.agent);
                Outcome::Output(output.for_request(request))
            }
            None => Outcome::Absent,
        }
    }
}

impl Backend<Controller> for Local {
    fn wait(&mut self, deadline: Option<Time>) -> Option<Batch<Controller>> {
        self.reconcile_until_idle();
        let mut message = match deadline {
            _ if !self.inputs.is_empty() => self.inbox.try_recv().ok(),
            Some(time) => {
                let left = (time - Utc::now()).to_std().unwrap_or_default();
                self.inbox.recv_timeout(left).ok()
            }
            None => self.inbox.recv().ok(),
        };
        loop {
            self.disrupt_if_suspended();
            let Some(arrived) = message else { break };
            self.receive(arrived);
            message = self.inbox.try_recv().ok();
        }
        self.reconcile_until_idle();
        Some(Batch {
            now: Utc::now(),
            inputs: std::mem::take(&mut self.inputs),
        })
    }

    fn dispatch(&mut self, Task { id, action }: Task<Controller>) {
        let outcome = match &action {
            // The machine asks before it calls a step timed out, and cleaning up is no part of a step.
            Action::Survey(_) if !self.cleaning_up.is_empty() => {
                return self
                    .held
                    .push((Task { id, action }, self.cleaning_up.clone()));
            }
            Action::ReadOutput(request) => self.read_output(request),
            Action::Query(query) => {
                let query = query.clone();
                return self.reply_later(id, move || ask(&query));
            }
            Action::SaveArtifacts(request) => {
                return self.reply_later(id, self.save_artifacts(request));
            }
            Action::CreateJob(new) => {
                let owner = new.owner.as_ref().map(|it| it.uid);
                self.agent_tasks
                    .extend(owner.zip(new.spec.agent.as_deref().cloned()));
                self.cluster.execute(Utc::now(), &action)
            }
            Action::StartAt(pod, time) => {
                self.pods.get(&pod.uid).inspect(|it| it.start_at(*time));
                self.cluster.execute(Utc::now(), &action)
            }
            Action::CreateCustom(new) => self.create_object(&action, &new.spec),
            Action::Look(look) => Outcome::Seen(vec![self.cluster.custom_objects(look.subject)]),
            action => self.cluster.execute(Utc::now(), action),
        };
        self.inputs.push(Input::Reply(id, outcome));
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        for pod in self.pods.values() {
            pod.stop(Duration::ZERO);
        }
        let deadline = Instant::now() + SHUTDOWN_TIMEOUT;
        while !self.live.is_empty() {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.inbox.recv_timeout(left) {
                Ok(message) => self.receive(message),
                Err(_) => return tracing::warn!("some processes were killed but have not ended"),
            }
        }
    }
}

fn ask(query: &Query) -> Outcome {
    let secret = query.provider.secret_name.as_deref();
    match secret.map(Credentials::from_environment).transpose() {
        Ok(credentials) => run_query_blocking(query, &credentials.unwrap_or_default()),
        // Our environment will not change, so there is nothing to wait for.
        Err(cause) => Outcome::Answered(Answer::NoData(cause)),
    }
}
