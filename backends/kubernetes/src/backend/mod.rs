//! The controller's view of a cluster, and its hands.

mod execute;
mod limiter;
mod output;
mod probe;
mod providers;
mod warnings;

use std::collections::BTreeMap;
use std::time::Duration;

use benchfold_core::{ActionId, Backend, Batch, Input, Machine, Task, Time};
use benchfold_events::{Action, Event, Kind, Outcome, Policy, Uid};
use chrono::Utc;
use futures::future::BoxFuture;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use crate::Cluster;
use crate::api::{Address, Fault, Resource};
use crate::watch::{self, Subject};
use execute::execute;
use limiter::Lanes;
use output::Followers;
use probe::Lookouts;
use warnings::WarningGate;

/// When so many wait, the watches stop reading. It is also the largest batch.
const QUEUE_LENGTH: usize = 1024;
/// Deadlines are in wall time and timers are not, so a jump of the clock shows only after this.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

enum Arrival {
    Event(Event),
    Reply(ActionId, Outcome),
}

impl From<Event> for Arrival {
    fn from(event: Event) -> Self {
        Self::Event(event)
    }
}

/// A [`Backend`] on a cluster. It stops when the cluster is interrupted; requests in flight are
/// abandoned, as in a crash.
pub struct KubernetesBackend<'a> {
    cluster: &'a Cluster,
    arrivals: mpsc::Receiver<Arrival>,
    replies: mpsc::Sender<Arrival>,
    warnings: WarningGate,
    followers: Followers,
    lanes: Lanes,
    lookouts: Lookouts,
    /// The last read of each pod's output.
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
        let (sink, arrivals) = mpsc::channel(QUEUE_LENGTH);
        let mut unwatched = Vec::from_iter(Kind::APPLICATIONS.into_iter().filter(|_| !workloads));
        unwatched.extend((!policy.node_tuning).then_some(Kind::Node));
        let _ = sink.try_send(Event::Configured(policy).into());
        // The machine waits for a list of every kind, so what is not watched is listed as empty.
        for &kind in &unwatched {
            for event in [
                Event::Listing(kind),
                Event::Listed {
                    kind,
                    version: Default::default(),
                },
            ] {
                let _ = sink.try_send(event.into());
            }
        }
        let watched = Kind::ALL
            .into_iter()
            .filter(|kind| !unwatched.contains(kind));
        let objects = watched.map(|kind| {
            let all = Address::all(Resource::of(kind), namespace.filter(|_| kind != Kind::Node));
            let address = match kind.watch_label() {
                Some(label) => all.with("labelSelector", label),
                None => all,
            };
            (address, Subject::Objects(kind))
        });
        for (address, subject) in objects.into_iter().chain(watch::warnings(namespace)) {
            watch::spawn(cluster, address, subject, &sink);
        }
        Self {
            cluster,
            arrivals,
            replies: sink,
            warnings: WarningGate::default(),
            followers: Followers::default(),
            lanes: Lanes::default(),
            lookouts: Lookouts::default(),
            reads: BTreeMap::new(),
        }
    }

    fn keep_track(&mut self, event: &Event) {
        self.lookouts.keep_track(event);
        let exists = |uid| self.warnings.knows(uid);
        self.followers.keep_track(self.cluster, event, exists);
        if let Event::Removed { uid, .. } = event {
            // A stalled read that nobody waits for would keep others out of its lane.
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
            let left =
                deadline.map(|deadline| (deadline - Utc::now()).to_std().unwrap_or_default());
            let sleep = left.map_or(Duration::MAX, |left| left.min(LONGEST_SLEEP));
            let mut arrived = Vec::new();
            self.cluster.unless_interrupted(async {
                let receive = self.arrivals.recv_many(&mut arrived, QUEUE_LENGTH);
                let _ = tokio::time::timeout(sleep, receive).await;
            })?;
            for arrival in arrived {
                match arrival {
                    Arrival::Reply(id, outcome) => inputs.push(Input::Reply(id, outcome)),
                    Arrival::Event(event) => {
                        self.keep_track(&event);
                        inputs.extend(self.warnings.pass(event).map(Input::Event));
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
        let seen = pod.and_then(|pod| self.followers.seen(pod));
        let lane = self.lanes.of(&action);
        let (api, shard) = (self.cluster.api.clone(), self.cluster.shard.clone());
        let work: BoxFuture<_> = match action {
            Action::Look(look) => {
                let lookout = self.lookouts.post(api, look, self.replies.clone());
                Box::pin(async { lookout.look().await.map(Outcome::Seen) })
            }
            action => Box::pin(shard.confine(action, move |it| execute(api, it, seen))),
        };
        // A task of its own, so that even a panic gives an answer.
        let work = self.cluster.runtime.spawn(lane.run(work));
        if let Some(pod) = pod {
            self.reads.retain(|_, read| !read.is_finished());
            self.reads.insert(pod, work.abort_handle());
        }
        let replies = self.replies.clone();
        self.cluster.runtime.spawn(async move {
            let result = work.await.unwrap_or_else(|end| match end.is_cancelled() {
                true => Ok(Outcome::Absent),
                false => Err(Fault::unknown(end.to_string())),
            });
            let _ = replies
                .send(Arrival::Reply(id, result.unwrap_or_else(Outcome::from)))
                .await;
        });
    }
}
