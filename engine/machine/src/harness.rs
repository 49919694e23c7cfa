//! Lets a test read "given these events, expect these actions".

use benchfold_core::{Batch, Driver, Input, Task};
use benchfold_events::*;
use serde_json::{Value, json};

use crate::Controller;
use crate::status::json_size;

/// The machine after a first list, with every request granted as it comes.
pub(crate) struct Harness {
    driver: Driver<Controller>,
    now: Time,
    version: u64,
    /// How many seconds any request takes.
    pub(crate) latency: u64,
    /// What reading any output gives.
    pub(crate) output: Output,
    /// Whether reads of output go unanswered.
    pub(crate) is_output_stalled: bool,
    /// The kind whose final status the API server calls too large.
    pub(crate) too_large: Option<Kind>,
    /// What any provider answers.
    pub(crate) provider: fn(&Query) -> Outcome,
    /// What any probe shows.
    pub(crate) sight: ProbeResult,
    /// What the results store answers. `None` if it hangs.
    pub(crate) store: fn(&StoreRequest) -> Option<Outcome>,
    /// What an Event or a post gives.
    pub(crate) delivery: fn(&Action) -> Outcome,
    /// The Runs that were sent to the store.
    pub(crate) records: Vec<RunRecord>,
}

/// The container of a [`step`], as a pod's status shows it.
pub(crate) fn main_container(state: ContainerState) -> Container {
    Container {
        name: "main".into(),
        init: false,
        sidecar: false,
        digest: None,
        image: String::new(),
        state,
        last_exit: None,
    }
}

pub(crate) fn step(name: &str) -> Value {
    json!({"name": name, "template": {"spec": {"containers": [{"name": "main"}]}}})
}

pub(crate) fn exit(code: i32, at: Time) -> ContainerState {
    ContainerState::Exited(Exit {
        code,
        started: Some(at),
        finished: Some(at),
        ..Exit::default()
    })
}

impl Harness {
    pub(crate) fn new() -> Self {
        let now = Time::UNIX_EPOCH + Span::millis(1500);
        let mut harness = Self {
            driver: Driver::default(),
            now,
            version: 0,
            latency: 0,
            output: Output::default(),
            is_output_stalled: false,
            too_large: None,
            sight: ProbeResult::Absent,
            store: |_| Some(Outcome::Accepted),
            delivery: |_| Outcome::Accepted,
            records: Vec::new(),
            provider: |_| Outcome::Answered(Answer::Value(1.0)),
        };
        harness.driver.start(now);
        harness.given(
            Kind::ALL
                .map(|kind| Event::Listed {
                    kind,
                    version: Version(0),
                })
                .into(),
        );
        harness
    }

    pub(crate) fn now(&self) -> Time {
        self.now
    }

    /// The newest object of a kind.
    pub(crate) fn last(&self, kind: Kind) -> Object {
        self.driver
            .machine()
            .objects()
            .filter(|object| object.kind() == kind)
            .last()
            .unwrap()
            .clone()
    }

    /// Creates the object called `demo`, or edits its spec.
    pub(crate) fn apply(&mut self, kind: Kind, spec: &Value) -> Vec<String> {
        let old = self
            .driver
            .machine()
            .objects()
            .find(|object| object.kind() == kind && object.meta().name == "demo")
            .cloned();
        let mut meta = old
            .as_ref()
            .map_or_else(|| self.meta("demo"), |old| old.meta().clone());
        meta.generation += u64::from(old.is_some());
        let mut object = Object::from_spec(kind, meta, spec);
        old.and_then(|old| old.status())
            .into_iter()
            .for_each(|status| object.set_status(status));
        self.see(object)
    }

    pub(crate) fn annotate(&mut self, kind: Kind, key: &str, value: &str) -> Vec<String> {
        let mut object = self.last(kind);
        object.meta_mut().annotations.set(key, Some(value));
        self.see(object)
    }

    pub(crate) fn remove(&mut self, kind: Kind) -> Vec<String> {
        let uid = self.last(kind).meta().uid;
        self.version += 1;
        self.given(vec![Event::Removed {
            kind,
            uid,
            version: Version(self.version),
        }])
    }

    /// The pod of the newest Job, with its measured container in `state`.
    pub(crate) fn pod(&mut self, state: ContainerState) -> Pod {
        let job = self.last(Kind::Job).meta().clone();
        let owner = Some(job.as_owner(Kind::Job));
        let known = self
            .driver
            .machine()
            .objects()
            .map(Object::meta)
            .find(|meta| meta.owner == owner)
            .cloned();
        let meta = known.unwrap_or_else(|| Meta {
            owner,
            labels: job.labels,
            ..self.meta("pod")
        });
        Pod {
            meta,
            job: Some(job.uid),
            containers: vec![main_container(state)],
            ready: true,
            address: Some("10.0.0.1".into()),
            ..Pod::default()
        }
    }

    pub(crate) fn container(&mut self, state: ContainerState) -> Vec<String> {
        let pod = self.pod(state);
        self.see(Object::Pod(Box::new(pod)))
    }

    pub(crate) fn finish(&mut self, code: i32) -> Vec<String> {
        self.container(exit(code, self.now))
    }

    /// Ends the newest Job with one metric.
    pub(crate) fn measure(&mut self, name: &str, value: f64) -> Vec<String> {
        self.measure_in(name, value, "")
    }

    pub(crate) fn measure_in(&mut self, name: &str, value: f64, unit: &str) -> Vec<String> {
        self.output.metrics = vec![Metric {
            name: name.into(),
            value,
            unit: Unit(unit.into()),
            ..Metric::default()
        }];
        self.finish(0)
    }

    pub(crate) fn warn(&mut self, warning: Warning) -> Vec<String> {
        self.given(vec![Event::Warned(warning)])
    }

    pub(crate) fn allow(&mut self, policy: Policy) -> Vec<String> {
        self.given(vec![Event::Configured(policy)])
    }

    /// Starts a controller that has lost its log, and sees only the objects that `is_seen`.
    pub(crate) fn lose_log(&mut self, policy: Policy, is_seen: fn(&Object) -> bool) -> Vec<String> {
        let old = std::mem::take(&mut self.driver);
        self.driver.start(self.now);
        let objects = old.machine().objects().filter(|it| is_seen(it));
        let objects = objects.cloned().map(Event::Observed);
        let version = Version(self.version);
        let lists = Kind::ALL.map(|kind| Event::Listed { kind, version });
        let policy = [Event::Configured(policy)].into_iter();
        self.given(policy.chain(objects).chain(lists).collect())
    }

    /// Changes what the newest object of `kind` looks at.
    pub(crate) fn show(&mut self, kind: Kind, sight: ProbeResult) -> Vec<String> {
        self.sight = sight;
        self.given(vec![Event::Stirred(self.last(kind).meta().uid)])
    }

    /// Lets time pass in which the machine does not run.
    pub(crate) fn skip(&mut self, seconds: u64) {
        self.now = self.now + Span::seconds(seconds);
    }

    pub(crate) fn wait(&mut self, seconds: u64) -> Vec<String> {
        self.skip(seconds);
        self.given(Vec::new())
    }

    pub(crate) fn see(&mut self, object: Object) -> Vec<String> {
        let object = self.stamp(object);
        self.given(vec![Event::Observed(object)])
    }

    /// Feeds events in, and returns every action that follows until the machine is idle.
    pub(crate) fn given(&mut self, events: Vec<Event>) -> Vec<String> {
        let mut inputs: Vec<_> = events.into_iter().map(Input::Event).collect();
        let mut done = Vec::new();
        loop {
            let tasks = self
                .driver
                .step(Batch {
                    now: self.now,
                    inputs,
                })
                .tasks;
            if tasks.is_empty() {
                return done;
            }
            done.extend(tasks.iter().map(|task| describe(&task.action)));
            assert!(done.len() < 100, "it never rests: {done:?}");
            self.skip(self.latency);
            let reply = |Task { id, action }| Some(Input::Reply(id, self.grant(action)?));
            inputs = tasks.into_iter().filter_map(reply).collect();
        }
    }

    fn meta(&mut self, name: &str) -> Meta {
        self.version += 1;
        let uid = Uid::parse(&format!("{:032x}", self.version)).unwrap();
        Meta {
            name: name.into(),
            uid,
            generation: 1,
            created: self.now,
            ..Meta::default()
        }
    }

    fn stamp(&mut self, mut object: Object) -> Object {
        self.version += 1;
        object.meta_mut().version = Version(self.version);
        object
    }

    fn created<S: serde::Serialize>(&mut self, kind: Kind, new: New<S>) -> Object {
        let meta = Meta {
            labels: new.labels.iter().collect(),
            finalizers: new.finalizers,
            owner: new.owner,
            ..self.meta(&new.name)
        };
        Object::from_spec(kind, meta, &json!(new.spec))
    }

    /// `None` if the request goes unanswered.
    fn grant(&mut self, action: Action) -> Option<Outcome> {
        match action {
            Action::ReadOutput(_) if self.is_output_stalled => None,
            Action::Store(request) => {
                if let StoreRequest::Write(record) = &*request {
                    self.records.push(record.clone());
                }
                (self.store)(&request)
            }
            action => Some(self.execute(action)),
        }
    }

    fn execute(&mut self, action: Action) -> Outcome {
        let known = |target: &Target| self.driver.machine().object(target.uid).unwrap().clone();
        let object = match action {
            Action::CreateRun(new) => self.created(Kind::Run, *new),
            Action::CreateBenchmarkJob(new) => self.created(Kind::BenchmarkJob, *new),
            Action::CreateJob(new) => self.created(Kind::Job, *new),
            Action::CreateAnalysis(new) => self.created(Kind::Analysis, *new),
            Action::CreateProfile(new) => self.created(Kind::Profile, *new),
            Action::CreateLock(new) => self.created(Kind::Lease, *new),
            Action::CreateCustom(new) => {
                let object = self.created(Kind::Job, *new);
                let job = Job {
                    meta: object.meta().clone(),
                    ..Job::default()
                };
                self.sight = ProbeResult::Objects(vec![(job, Vec::new())]);
                object
            }
            Action::DeleteCustom(..) => {
                self.sight = ProbeResult::Objects(Vec::new());
                return Outcome::Accepted;
            }
            Action::Mark(target, marks) => {
                let mut object = known(&target);
                marks.apply_to(object.meta_mut());
                object
            }
            Action::Look(look) => {
                return Outcome::Seen(vec![self.sight.clone(); look.probes.len()]);
            }
            Action::Announce(_)
            | Action::Post(_)
            | Action::PostAlert(_)
            | Action::Store(_)
            | Action::SaveArtifacts(_) => {
                return (self.delivery)(&action);
            }
            Action::Query(query) => return (self.provider)(&query),
            Action::WriteStatus(target, status)
                if self.too_large == Some(target.kind) && status.common().phase.is_final() =>
            {
                return Outcome::Refused(RefusalReason::Invalid, "request is too large".into());
            }
            Action::WriteStatus(target, status) => {
                let bytes = json_size(&status);
                assert!(
                    bytes < 256 * 1024,
                    "a {}'s status has {bytes} bytes",
                    target.kind
                );
                let mut object = known(&target);
                object.set_status(status);
                object
            }
            Action::Stop(target, why) => {
                let mut object = known(&target);
                object
                    .meta_mut()
                    .annotations
                    .set(keys::STOP, Some(why.as_str()));
                object
            }
            Action::StartAt(target, time) => {
                let (mut object, time) = (known(&target), time.timestamp_millis().to_string());
                object
                    .meta_mut()
                    .annotations
                    .set(keys::START_AT, Some(&time));
                object
            }
            Action::SetFinalizers(target, finalizers) => {
                let mut object = known(&target);
                object.meta_mut().finalizers = finalizers;
                object
            }
            Action::Delete(..) | Action::Get(_) => return Outcome::Absent,
            // A list from before anything existed sweeps nothing away.
            Action::Survey(_) => {
                return Outcome::Surveyed {
                    jobs: Listing::default(),
                    pods: Listing::default(),
                };
            }
            Action::ReadOutput(_) => return Outcome::Output(self.output.clone()),
        };
        Outcome::Done(self.stamp(object))
    }
}

fn describe(action: &Action) -> String {
    match action {
        Action::CreateRun(new) => format!("create Run {}", new.spec.number),
        Action::CreateBenchmarkJob(new) => format!("create {}", new.labels[keys::STEP]),
        Action::CreateJob(new) => format!("create Job {}", new.labels[keys::ATTEMPT]),
        Action::WriteStatus(target, status) => {
            let common = status.common();
            let reason = common
                .reason
                .map(|reason| format!(" {reason}"))
                .unwrap_or_default();
            format!("{} is {}{reason}", target.kind, common.phase)
        }
        Action::Stop(target, why) => format!("stop {} {why:?}", target.kind),
        Action::SetFinalizers(_, finalizers) => format!("set finalizers {finalizers:?}"),
        Action::Delete(target, _) => format!("delete {}", target.kind),
        Action::Get(target) => format!("get {}", target.kind),
        Action::CreateAnalysis(_) => "create Analysis".into(),
        Action::CreateProfile(new) => format!("create Profile {}", new.name),
        Action::Query(query) => format!("query {}", query.text),
        Action::CreateLock(new) => format!("take {}", new.name),
        Action::CreateCustom(new) => format!("create {}", new.spec.kind.kind),
        Action::DeleteCustom(kind, _) => format!("delete {}", kind.kind),
        Action::Mark(_, marks) => format!("label {:?}", marks.profile),
        Action::Look(_) => "look".into(),
        Action::Announce(notice) => format!("announce {}", notice.cause.reason),
        Action::Post(_) => "post".into(),
        Action::PostAlert(post) => format!("post alert {}", post.alert.id),
        Action::Store(request) => request.to_string(),
        Action::Survey(_) => "survey".into(),
        Action::ReadOutput(_) => "read output".into(),
        Action::StartAt(..) => "tell the start".into(),
        Action::SaveArtifacts(_) => "save artifacts".into(),
    }
}

/// Leaves out what is done about the kinds below `kind`, and repeats.
pub(crate) fn above(kind: Kind, mut actions: Vec<String>) -> Vec<String> {
    let below: &[&str] = match kind {
        Kind::Scenario => &[
            "Job",
            "Pod",
            "survey",
            "Run is",
            "create measure",
            "announce",
        ],
        _ => &[
            "create Job",
            "delete Job",
            "Pod",
            "survey",
            "BenchmarkJob is",
            "read output",
            "announce",
        ],
    };
    actions.retain(|action| !below.iter().any(|word| action.contains(word)));
    actions.dedup();
    actions
}
