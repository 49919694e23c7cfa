//! Keeps a task that follows the log of each running container whose output will be parsed or kept.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use benchfold_events::{
    BenchmarkJobSpec, ContainerState, Event, Kind, Object, Pod, Time, Uid, keys,
};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};

use super::follow::{FollowError, FollowedOutput, Reading, RunningLog};
use super::rotation::{FirstLine, first_line, is_first_of_container};
use crate::Cluster;
use crate::api::{Api, ResourceUrl};

/// A pod can be listed before its BenchmarkJob.
type Spec = Option<Arc<BenchmarkJobSpec>>;

#[derive(Default)]
pub(crate) struct Followers {
    by_pod: BTreeMap<Uid, Follower>,
    /// The specs of the BenchmarkJobs that have not ended.
    specs: BTreeMap<Uid, watch::Sender<Spec>>,
    /// Whether outputs are saved as artifacts.
    pub(crate) keeps_output: bool,
}

struct Follower {
    job: Uid,
    log: FollowedLog,
    /// Dropped when the container exits.
    running: Option<oneshot::Sender<()>>,
    task: AbortHandle,
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// By pod.
pub(crate) type FollowedLogs = BTreeMap<Uid, FollowedLog>;

/// What was seen of an output while its container ran.
#[derive(Clone)]
pub(crate) struct FollowedLog {
    pub(super) first_line: Arc<OnceLock<FirstLine>>,
    /// Resolves soon after the container ends.
    pub(super) followed: Shared<BoxFuture<'static, Option<Box<FollowedOutput>>>>,
}

impl Followers {
    /// `exists` says which pods the last list had.
    pub(crate) fn observe_event(
        &mut self,
        cluster: &Cluster,
        event: &Event,
        exists: impl Fn(Uid) -> bool,
    ) {
        match event {
            Event::Observed(Object::Pod(pod)) => self.observe(cluster, pod),
            Event::Observed(Object::BenchmarkJob(job)) => {
                let has_ended = job.status.as_ref().is_some_and(|it| {
                    it.common.phase.is_final()
                        && it.common.observed_generation == job.meta.generation
                });
                // Its pods may stay for long, and a follower holds a copy of their output.
                if has_ended && self.specs.contains_key(&job.meta.uid) {
                    self.by_pod.retain(|_, it| it.job != job.meta.uid);
                }
                match job.spec.get().ok().filter(|_| !has_ended) {
                    Some(spec) => drop(self.spec(job.meta.uid).send_replace(Some(spec.clone()))),
                    None => drop(self.specs.remove(&job.meta.uid)),
                }
            }
            Event::Removed { uid, .. } => {
                self.by_pod.remove(uid);
                self.specs.remove(uid);
            }
            Event::Listing(Kind::BenchmarkJob) => self.specs.retain(|_, it| !it.is_closed()),
            Event::Listed {
                kind: Kind::Pod, ..
            } => self.by_pod.retain(|uid, _| exists(*uid)),
            _ => {}
        }
    }

    pub(crate) fn logs_of(&self, pods: impl IntoIterator<Item = Uid>) -> FollowedLogs {
        let log = |pod| Some((pod, self.by_pod.get(&pod)?.log.clone()));
        pods.into_iter().filter_map(log).collect()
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
        match (&container.state, self.by_pod.get_mut(&pod.meta.uid)) {
            (&ContainerState::Running(started), None) => {
                let url = super::url(&pod.meta.target(Kind::Pod), &container.name);
                let (first_line, (running, exit)) = (Arc::default(), oneshot::channel());
                let (api, spec) = (cluster.api.clone(), self.spec(job).subscribe());
                let reading = Reading {
                    agent: pod.meta.annotation(keys::AGENT).map(|_| job),
                    is_kept: self.keeps_output,
                };
                let slot = Arc::clone(&first_line);
                let work = follow_container(api, url, started, spec, reading, slot, exit);
                let work = cluster.runtime.spawn(work);
                let (task, running) = (work.abort_handle(), Some(running));
                let followed = work.map(|it| it.ok().flatten()).boxed().shared();
                let log = FollowedLog {
                    first_line,
                    followed,
                };
                let follower = Follower {
                    job,
                    log,
                    running,
                    task,
                };
                self.by_pod.insert(pod.meta.uid, follower);
            }
            (ContainerState::Exited(_), Some(follower)) => follower.running = None,
            _ => {}
        }
    }
}

/// Returns the parsed output only if the log was rotated. Any other log can be read afterwards.
async fn follow_container(
    api: Api,
    url: ResourceUrl,
    started: Time,
    mut spec: watch::Receiver<Spec>,
    reading: Reading,
    first_line_slot: Arc<OnceLock<FirstLine>>,
    mut exit: oneshot::Receiver<()>,
) -> Option<Box<FollowedOutput>> {
    let begin = async {
        let first = first_line(&api, &url).await;
        first_line_slot.get_or_init(|| first);
        let spec = spec.wait_for(Option::is_some).await.ok()?.clone()?;
        let should_follow = (reading.is_kept || spec.results.is_in_output())
            && is_first_of_container(first, started);
        should_follow.then_some((first, spec))
    };
    let (first_line, spec) = tokio::select! {
        begun = begin => begun?,
        _ = &mut exit => return None,
    };
    let log = RunningLog {
        api: &api,
        url,
        results: &spec.results,
        reading,
        started,
        first_line,
        since: Instant::now(),
    };
    loop {
        let pause = match log.follow().await {
            Ok(followed) => return Some(Box::new(followed)),
            Err(FollowError::Lost) => return None,
            Err(FollowError::Pause(pause)) => pause,
        };
        tokio::select! {
            () = sleep(pause) => {}
            _ = &mut exit => return None,
        }
    }
}
