//! Asks a cluster's controller for a Run, and follows that Run to its end.

mod follow;
mod list;
mod submission;

use benchfold_events::{Event, Kind, Object, Refusal, Target, Uid};
use benchfold_manifest::{Manifest, Setting};
use tokio::sync::mpsc;

use crate::Cluster;
use crate::api::Address;
use crate::fault::{Fault, Meaning};
use crate::watch::{self, Subject};
use submission::Submission;

/// What to run.
#[derive(Clone, Copy, Debug)]
pub enum Wanted<'a> {
    /// This Scenario, which is created or brought up to date.
    Manifest(&'a Manifest),
    /// The Scenario of this name, as it is in the cluster, but for some parameters of this one Run.
    Existing(&'a str, &'a [Setting]),
}

/// What there is to show while waiting.
#[derive(Clone, Debug)]
pub enum News<'a> {
    /// The Run, or one of its BenchmarkJobs, now looks like this.
    Observed(Object),
    /// A line for a person.
    Note(&'a str),
}

/// Why a Run could not be followed to its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunError {
    /// The Scenario is invalid, or there is none of that name.
    #[error("{0}")]
    BadInput(String),
    /// Anything else.
    #[error("{0}")]
    Failed(String),
}

impl From<Fault> for RunError {
    fn from(fault: Fault) -> Self {
        match fault.meaning {
            Meaning::Refused(Refusal::Invalid) => Self::BadInput(fault.message),
            _ => Self::Failed(fault.message),
        }
    }
}

/// Starts one Run and waits for its end. `tell` gets the Run before any of its BenchmarkJobs, and
/// the last version of each.
///
/// The cluster's first interrupt cancels the Run, and the second gives up waiting for it. If no
/// controller takes the request up, the Scenario is put back as it was.
pub fn run_scenario(
    cluster: &Cluster,
    namespace: &str,
    wanted: Wanted,
    mut tell: impl FnMut(News),
) -> Result<(), RunError> {
    let work = async {
        let submission = Submission::send(cluster, namespace, wanted).await?;
        let run = submission.started(&mut tell).await?;
        follow::to_its_end(cluster, &run, &mut tell).await
    };
    let left = "stopped waiting; see `kubectl get benchfold` for what still runs";
    cluster.runtime.block_on(async {
        tokio::select! {
            ended = work => ended,
            () = cluster.interrupted(2) => Err(RunError::Failed(left.to_owned())),
        }
    })
}

/// Creates what a Scenario refers to, or brings its spec up to date.
pub fn apply(cluster: &Cluster, namespace: &str, manifest: &Manifest) -> Result<(), RunError> {
    let sent = submission::send(cluster, namespace, Wanted::Manifest(manifest), None);
    cluster.runtime.block_on(sent).map(drop)
}

/// Follows one object, and perhaps others beside it.
struct Tracker<'a> {
    cluster: &'a Cluster,
    kind: Kind,
    uid: Uid,
    sink: mpsc::Sender<Event>,
    events: mpsc::Receiver<Event>,
    /// Whether the list that is under way has held it.
    is_listed: bool,
}

impl<'a> Tracker<'a> {
    fn start(cluster: &'a Cluster, target: &Target) -> Self {
        let (sink, events) = mpsc::channel(256);
        let Target { kind, uid, .. } = *target;
        let tracker = Self {
            cluster,
            kind,
            uid,
            sink,
            events,
            is_listed: false,
        };
        let selector = format!("metadata.name={}", target.name);
        tracker.watch(
            kind,
            Address::within(kind, &target.namespace).with("fieldSelector", selector),
        );
        tracker
    }

    fn watch(&self, kind: Kind, address: Address) {
        watch::spawn(self.cluster, address, Subject::Objects(kind), &self.sink);
    }

    /// The next change, or `None` once the object is gone.
    async fn next(&mut self) -> Option<Object> {
        loop {
            match self.events.recv().await? {
                Event::Observed(object) if object.meta().uid == self.uid => {
                    self.is_listed = true;
                    return Some(object);
                }
                Event::Observed(object) if object.kind() != self.kind => return Some(object),
                Event::Listing(kind) if kind == self.kind => self.is_listed = false,
                Event::Listed { kind, .. } if kind == self.kind && !self.is_listed => return None,
                Event::Removed { uid, .. } if uid == self.uid => return None,
                _ => {}
            }
        }
    }
}
