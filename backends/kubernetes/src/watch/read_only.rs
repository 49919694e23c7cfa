//! Watches a cluster without writing to it, for `benchfold record`.

use std::time::Instant;

use benchfold_events::{Event, Kind};
use tokio::sync::mpsc;
use tokio::time::timeout_at;

use crate::api::ErrorKind;
use crate::watch::{self, WatchTarget};
use crate::{Cluster, ClusterError};

const QUEUE_LENGTH: usize = 1024;

/// Lists and watches our own kinds, and all Jobs and pods, including those that are not ours.
pub struct ReadOnlyWatcher<'a> {
    cluster: &'a Cluster,
    events: mpsc::Receiver<Event>,
    omissions: Vec<String>,
}

impl<'a> ReadOnlyWatcher<'a> {
    /// Begins to watch one namespace, or all. `selector` narrows the Jobs and pods. It needs no
    /// CRDs, and no rights beyond reading either Jobs or pods.
    pub fn start(
        cluster: &'a Cluster,
        namespace: Option<&str>,
        selector: Option<&str>,
    ) -> Result<Self, ClusterError> {
        let objects = Kind::ALL.into_iter().filter_map(|kind| match kind {
            Kind::Job | Kind::Pod => Some(watch::objects(kind, namespace, selector)),
            _ => (kind.is_ours()).then(|| watch::objects(kind, namespace, None)),
        });
        let (sender, events) = mpsc::channel(QUEUE_LENGTH);
        let (mut omissions, mut watches_workloads) = (Vec::new(), false);
        let unusable = |cause| ClusterError(format!("cannot watch {}: {cause}", cluster.server()));
        for (url, target) in objects.chain(watch::warnings(namespace)) {
            let (resource, probe) = (url.resource, url.clone().with("limit", 1));
            match cluster.run_until_interrupted(cluster.api.get(&probe)) {
                Some(Err(error)) if resource.is_ours() && error.message.contains("CRD") => {}
                Some(Err(error)) if error.kind == ErrorKind::Unknown => {
                    return Err(unusable(error.to_string()));
                }
                Some(Err(error)) => {
                    omissions.push(format!("{} are left out: {error}", resource.plural))
                }
                _ => {
                    watches_workloads |=
                        matches!(target, WatchTarget::Objects(Kind::Job | Kind::Pod));
                    watch::spawn(cluster, url, target, &sender);
                }
            }
        }
        omissions.dedup();
        if !watches_workloads {
            return Err(unusable(omissions.join("; ")));
        }
        Ok(Self {
            cluster,
            events,
            omissions,
        })
    }

    /// A message for each resource that cannot be watched, with the cause.
    pub fn omissions(&self) -> &[String] {
        &self.omissions
    }

    /// Waits for an event. There is none after `deadline`, or once the cluster is interrupted.
    pub fn next(&mut self, deadline: Option<Instant>) -> Option<Event> {
        self.cluster.run_until_interrupted(async {
            match deadline {
                Some(deadline) if deadline <= Instant::now() => None,
                Some(deadline) => timeout_at(deadline.into(), self.events.recv()).await.ok()?,
                None => self.events.recv().await,
            }
        })?
    }
}
