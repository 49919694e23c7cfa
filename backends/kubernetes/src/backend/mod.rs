//! The controller's backend: delivers watch events to the driver, and executes its actions.

mod agent;
mod execute;
mod limiter;
mod output;
mod probe;
mod warnings;

use std::collections::BTreeMap;
use std::time::Duration;

use benchfold_core::{ActionId, Backend, Batch, Input, Machine, Task, Time};
use benchfold_events::{Action, Event, Kind, Outcome, Policy, Uid, Version};
use chrono::Utc;
use futures::future::BoxFuture;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use crate::Cluster;
use crate::api::ApiError;
use crate::watch;
pub use agent::PodOptions;
use execute::execute;
use limiter::Limiter;
use output::Followers;
use probe::ProbeWatches;
use warnings::WarningFilter;

/// When this many messages are queued, the watches stop reading. It is also the largest batch.
const QUEUE_LENGTH: usize = 1024;
/// Deadlines are in wall time and timers are not, so a jump of the clock shows only after this.
const MAX_SLEEP: Duration = Duration::from_secs(60);
/// While requests queue for the API server, a batch waits this long for each of them, up to a limit.
/// They keep the server busy meanwhile, and fewer batches mean fewer syncs and plans.
const LINGER_PER_REQUEST: Duration = Duration::from_micros(500);
const MAX_LINGER: Duration = Duration::from_millis(50);

enum Message {
    Event(Event),
    Reply(ActionId, Outcome),
}

impl From<Event> for Message {
    fn from(event: Event) -> Self {
        Self::Event(event)
    }
}

/// A [`Backend`] on a cluster. It stops when the cluster is interrupted; requests in flight are
/// abandoned, as in a crash.
pub struct KubernetesBackend<'a> {
    cluster: &'a Cluster,
    inbox: mpsc::Receiver<Message>,
    replies: mpsc::Sender<Message>,
    warnings: WarningFilter,
    followers: Followers,
    options: PodOptions,
    limiter: Limiter,
    probe_watches: ProbeWatches,
    /// The latest task that reads each pod's output.
    reads: BTreeMap<Uid, AbortHandle>,
}

impl<'a> KubernetesBackend<'a> {
    /// Begins to watch one namespace, or all. With `workloads`, that includes Deployments and
    /// StatefulSets, which may ask for a Profile.
    pub fn start(
        cluster: &'a Cluster,
        namespace: Option<&str>,
        policy: Policy,
        workloads: bool,
    ) -> Self {
        let (sender, inbox) = mpsc::channel(QUEUE_LENGTH);
        let mut unwatched = Vec::from_iter(Kind::APPLICATIONS.into_iter().filter(|_| !workloads));
        unwatched.extend((!policy.node_tuning).then_some(Kind::Node));
        let _ = sender.try_send(Event::Configured(policy).into());
        // The machine waits for a list of every kind, so what is not watched is listed as empty.
        for &kind in &unwatched {
            let version = Version::default();
            let _ = sender.try_send(Event::Listing(kind).into());
            let _ = sender.try_send(Event::Listed { kind, version }.into());
        }
        let watched = Kind::ALL.into_iter().filter(|it| !unwatched.contains(it));
        let objects = watched.map(|kind| watch::objects(kind, namespace, kind.watch_label()));
        for (url, target) in objects.chain(watch::warnings(namespace)) {
            watch::spawn(cluster, url, target, &sender);
        }
        Self {
            cluster,
            inbox,
            replies: sender,
            warnings: WarningFilter::default(),
            followers: Followers::default(),
            options: PodOptions::default(),
            limiter: Limiter::default(),
            probe_watches: ProbeWatches::default(),
            reads: BTreeMap::new(),
        }
    }

    /// The same, able to do what its policy says of the agent and of artifacts.
    #[must_use]
    pub fn with_options(mut self, options: PodOptions) -> Self {
        self.followers.keeps_output = options.artifacts.is_some();
        Self { options, ..self }
    }

    /// A function with which another thread has an input returned from the next wait.
    pub fn deliverer<M>(&self) -> impl Fn(Input<M>) + Send + Sync + use<M>
    where
        M: Machine<Event = Event, Outcome = Outcome>,
    {
        let (sender, runtime) = (self.replies.clone(), self.cluster.runtime.handle().clone());
        let (queue, mut queued) = mpsc::unbounded_channel();
        // The caller may be the loop that empties the inbox, so it must not wait for room there.
        runtime.spawn(async move {
            while let Some(message) = queued.recv().await {
                let _ = sender.send(message).await;
            }
        });
        move |input| {
            let _ = queue.send(match input {
                Input::Event(event) => Message::Event(event),
                Input::Reply(id, outcome) => Message::Reply(id, outcome),
            });
        }
    }

    fn observe_event(&mut self, event: &Event) {
        self.probe_watches.observe_event(event);
        let exists = |uid| self.warnings.is_known(uid);
        self.followers.observe_event(self.cluster, event, exists);
        if let Event::Removed { uid, .. } = event {
            // A stalled read that nobody waits for would hold a permit of the limiter.
            self.reads.remove(uid).inspect(AbortHandle::abort);
        }
    }
}

impl<M> Backend<M> for KubernetesBackend<'_>
where
    M: Machine<Event = Event, Action = Action, Outcome = Outcome>,
{
    fn wait(&mut self, deadline: Option<Time>) -> Option<Batch<M>> {
        let mut inputs = Vec::new();
        loop {
            let time_until = |time: Time| (time - Utc::now()).to_std().unwrap_or_default();
            let sleep = deadline.map_or(Duration::MAX, |it| time_until(it).min(MAX_SLEEP));
            let mut received = Vec::new();
            let linger = (LINGER_PER_REQUEST * self.limiter.backlog() as u32)
                .min(MAX_LINGER)
                .min(sleep);
            self.cluster.run_until_interrupted(async {
                if !linger.is_zero() && self.inbox.len() < QUEUE_LENGTH / 4 {
                    tokio::time::sleep(linger).await;
                }
                let receive = self.inbox.recv_many(&mut received, QUEUE_LENGTH);
                let _ = tokio::time::timeout(sleep - linger, receive).await;
            })?;
            for message in received {
                match message {
                    Message::Reply(id, outcome) => inputs.push(Input::Reply(id, outcome)),
                    Message::Event(event) => {
                        self.observe_event(&event);
                        inputs.extend(self.warnings.filter(event).map(Input::Event));
                    }
                }
            }
            let now = Utc::now();
            if !inputs.is_empty() || deadline.is_some_and(|deadline| deadline <= now) {
                return Some(Batch { now, inputs });
            }
        }
    }

    fn dispatch(&mut self, Task { id, action }: Task<M>) {
        let pod = match &action {
            Action::ReadOutput(request) => Some(request.pod.uid),
            _ => None,
        };
        let followed = match &action {
            Action::SaveArtifacts(it) => self
                .followers
                .logs_of(it.pods.iter().map(|it| it.1.pod.uid)),
            _ => self.followers.logs_of(pod),
        };
        let options = self.options.clone();
        let queue = self.limiter.queue_for(&action);
        let (api, shard) = (self.cluster.api.clone(), self.cluster.shard.clone());
        let work: BoxFuture<_> = match action {
            Action::Look(look) => {
                let prober = self.probe_watches.prober(api, look, self.replies.clone());
                Box::pin(async { prober.run().await.map(Outcome::Seen) })
            }
            action => Box::pin(
                shard.execute_within(action, move |it| execute(api, it, options, followed)),
            ),
        };
        // A separate task, so that even a panic produces a reply.
        let work = self.cluster.runtime.spawn(queue.run(work));
        if let Some(pod) = pod {
            self.reads.retain(|_, read| !read.is_finished());
            self.reads.insert(pod, work.abort_handle());
        }
        let replies = self.replies.clone();
        self.cluster.runtime.spawn(async move {
            let result = work.await.unwrap_or_else(|end| match end.is_cancelled() {
                true => Ok(Outcome::Absent),
                false => Err(ApiError::unknown(end.to_string())),
            });
            let outcome = result.unwrap_or_else(Outcome::from);
            let _ = replies.send(Message::Reply(id, outcome)).await;
        });
    }
}
