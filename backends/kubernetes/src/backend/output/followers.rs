//! Keeps an eye on the output of each running container that will be parsed.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use benchfold_events::{
    BenchmarkJobSpec, ContainerState, Event, Kind, Object, Pod, ResultSource, Time, Uid, keys,
};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};

use super::follow::{Log, Stop, Transcript};
use super::rotation::{FirstLine, first_line, is_start};
use crate::Cluster;
use crate::api::{Address, Api};

/// A pod can be listed before its BenchmarkJob.
type Spec = Option<Arc<BenchmarkJobSpec>>;

#[derive(Default)]
pub(crate) struct Followers {
    /// By pod.
    followers: BTreeMap<Uid, Follower>,
    /// Of the BenchmarkJobs that have not ended.
    specs: BTreeMap<Uid, watch::Sender<Spec>>,
}

struct Follower {
    seen: Seen,
    /// Dropped when the container exits.
    runs: Option<oneshot::Sender<()>>,
    task: AbortHandle,
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What was seen of an output while its container ran.
#[derive(Clone)]
pub(crate) struct Seen {
    pub(super) first_line: Arc<OnceLock<FirstLine>>,
    /// Comes soon after the container's end.
    pub(super) transcript: Shared<BoxFuture<'static, Option<Box<Transcript>>>>,
}

impl Followers {
    /// `exists` says which pods the last list had.
    pub(crate) fn keep_track(
        &mut self,
        cluster: &Cluster,
        event: &Event,
        exists: impl Fn(Uid) -> bool,
    ) {
        match event {
            Event::Observed(Object::Pod(pod)) => self.observe(cluster, pod),
            Event::Observed(Object::BenchmarkJob(job)) => {
                let standing = job.status.as_ref().map(|it| &it.standing);
                let has_ended = standing.is_some_and(|it| {
                    it.phase.is_final() && it.observed_generation == job.meta.generation
                });
                match job.spec.get().ok().filter(|_| !has_ended) {
                    Some(spec) => drop(self.spec(job.meta.uid).send_replace(Some(spec.clone()))),
                    None => drop(self.specs.remove(&job.meta.uid)),
                }
            }
            Event::Removed { uid, .. } => {
                self.followers.remove(uid);
                self.specs.remove(uid);
            }
            Event::Listing(Kind::BenchmarkJob) => self.specs.retain(|_, it| !it.is_closed()),
            Event::Listed {
                kind: Kind::Pod, ..
            } => self.followers.retain(|uid, _| exists(*uid)),
            _ => {}
        }
    }

    pub(crate) fn seen(&self, pod: Uid) -> Option<Seen> {
        Some(self.followers.get(&pod)?.seen.clone())
    }

    fn spec(&mut self, job: Uid) -> &watch::Sender<Spec> {
        self.specs.entry(job).or_default()
    }

    fn observe(&mut self, cluster: &Cluster, pod: &Pod) {
        let parsed = pod.meta.annotation(keys::PARSED_CONTAINER);
        let container = pod.containers.iter().find(|it| Some(&*it.name) == parsed);
        let job = pod.meta.label(keys::OWNER_UID).and_then(Uid::parse);
        let Some((container, job)) = container.zip(job) else {
            return;
        };
        match (&container.state, self.followers.get_mut(&pod.meta.uid)) {
            (&ContainerState::Running(started), None) => {
                let address = super::address(&pod.meta.target(Kind::Pod), &container.name);
                let (first_line, (runs, exit)) = (Arc::default(), oneshot::channel());
                let (api, spec) = (cluster.api.clone(), self.spec(job).subscribe());
                let work = accompany(api, address, started, spec, Arc::clone(&first_line), exit);
                let work = cluster.runtime.spawn(work);
                let (task, runs) = (work.abort_handle(), Some(runs));
                let transcript = work.map(|it| it.ok().flatten()).boxed().shared();
                let seen = Seen {
                    first_line,
                    transcript,
                };
                let follower = Follower { seen, runs, task };
                self.followers.insert(pod.meta.uid, follower);
            }
            (ContainerState::Exited(_), Some(follower)) => follower.runs = None,
            _ => {}
        }
    }
}

/// Gives a transcript only of an output that was rotated. Any other can be read afterwards.
async fn accompany(
    api: Api,
    address: Address,
    started: Time,
    mut spec: watch::Receiver<Spec>,
    seen: Arc<OnceLock<FirstLine>>,
    mut exit: oneshot::Receiver<()>,
) -> Option<Box<Transcript>> {
    let begin = async {
        let first = first_line(&api, &address).await;
        seen.get_or_init(|| first);
        let spec = spec.wait_for(Option::is_some).await.ok()?.clone()?;
        let is_of_use = spec.results.source == ResultSource::Output && is_start(first, started);
        is_of_use.then_some((first, spec))
    };
    let (first_line, spec) = tokio::select! {
        begun = begin => begun?,
        _ = &mut exit => return None,
    };
    let log = Log {
        api: &api,
        address,
        results: &spec.results,
        started,
        first_line,
        since: Instant::now(),
    };
    loop {
        let pause = match log.follow().await {
            Ok(transcript) => return Some(Box::new(transcript)),
            Err(Stop::Lost) => return None,
            Err(Stop::Pause(pause)) => pause,
        };
        tokio::select! {
            () = sleep(pause) => {}
            _ = &mut exit => return None,
        }
    }
}
