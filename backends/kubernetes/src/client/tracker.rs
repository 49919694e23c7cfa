//! Watches one object until it is deleted, and perhaps other kinds through the same channel.

use benchfold_events::{Event, Kind, Object, Target, Uid};
use tokio::sync::mpsc;

use crate::Cluster;
use crate::api::ResourceUrl;
use crate::watch::{self, WatchTarget};

pub(super) struct Tracker<'a> {
    cluster: &'a Cluster,
    kind: Kind,
    uid: Uid,
    sender: mpsc::Sender<Event>,
    events: mpsc::Receiver<Event>,
    /// Whether the current list has included the object.
    is_listed: bool,
}

impl<'a> Tracker<'a> {
    pub(super) fn start(cluster: &'a Cluster, target: &Target) -> Self {
        let (sender, events) = mpsc::channel(256);
        let Target { kind, uid, .. } = *target;
        let tracker = Self {
            cluster,
            kind,
            uid,
            sender,
            events,
            is_listed: false,
        };
        let all = ResourceUrl::namespaced(kind, &target.namespace);
        tracker.watch(kind, all.with_name_selector(&target.name));
        tracker
    }

    pub(super) fn watch(&self, kind: Kind, url: ResourceUrl) {
        watch::spawn(self.cluster, url, WatchTarget::Objects(kind), &self.sender);
    }

    /// The next change, or `None` once the object is gone.
    pub(super) async fn next(&mut self) -> Option<Object> {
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
