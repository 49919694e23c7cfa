//! An API server, a garbage collector and a Job controller. The caller supplies the kubelet.

// The error of a `Response` is only ever returned to `execute`, so its size does not matter.
#![allow(clippy::result_large_err)]

mod custom;
mod deletion;
mod jobs;
mod kubelet;
mod requests;
mod store;
#[cfg(test)]
mod tests;
mod user;

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{Event, Kind, Outcome, Time, Uid, Version};

pub(crate) use deletion::FOREGROUND;
pub use deletion::Propagation;
pub use kubelet::KubeletCommand;

use crate::random::Random;

/// The error is the outcome of a request that ends early, such as `Absent` or `Conflict`.
type Response<T = Outcome> = Result<T, Outcome>;

/// A model of a cluster.
///
/// Change it as a user ([`apply`](Self::apply), [`delete`](Self::delete), …), as the controller
/// ([`execute`](Self::execute)) or as a kubelet ([`update_pod`](Self::update_pod)). Then call
/// [`reconcile`](Self::reconcile) to let Kubernetes' own controllers react, and pass on
/// [`take_commands`](Self::take_commands) to the kubelet and [`take_events`](Self::take_events) to
/// the machine. A machine that has just started needs [`relist`](Self::relist) of every kind.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    random: Random,
    store: store::Store,
    jobs: BTreeMap<Uid, jobs::JobState>,
    /// The Jobs that model custom resources. The Job controller acts as their operator.
    custom: BTreeSet<Uid>,
    /// The custom resources that report success as soon as they have a pod.
    pub(crate) succeed_early: BTreeSet<Uid>,
    /// The custom resources whose operator will replace one failed pod.
    pub(crate) rerun: BTreeSet<Uid>,
    /// Each pod's `terminationGracePeriodSeconds`.
    grace_periods: BTreeMap<Uid, u32>,
    /// The work queue of the garbage collector and the Job controller.
    unreconciled: BTreeSet<Uid>,
    terminating: BTreeSet<String>,
    /// The namespaces whose quota refuses pods, with its message.
    pod_quotas: BTreeMap<String, String>,
    last_warning: Version,
    events: Vec<Event>,
    commands: Vec<KubeletCommand>,
}

impl Cluster {
    /// An empty cluster, whose UIDs follow from `seed`.
    pub fn new(seed: u64) -> Self {
        Self {
            random: Random::new(seed),
            ..Self::default()
        }
    }

    /// Runs the garbage collector and the Job controller until they have nothing left to do.
    pub fn reconcile(&mut self, now: Time) {
        while !self.is_reconciled() {
            self.reconcile_once(now);
        }
    }

    /// Works off the current queue once. The changes that this makes stay queued.
    pub(crate) fn reconcile_once(&mut self, now: Time) {
        for uid in std::mem::take(&mut self.unreconciled) {
            self.collect_garbage(now, uid);
            self.sync_job(now, uid);
            self.release_claim(uid);
        }
    }

    pub(crate) fn is_reconciled(&self) -> bool {
        self.unreconciled.is_empty()
    }

    /// The watch events since the last call, in order.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// The watched objects of `kind`, between a `Listing` and a `Listed` event.
    pub fn relist(&self, kind: Kind) -> Vec<Event> {
        let all = self.objects().filter(|it| it.kind() == kind);
        let watched = all.filter(|it| it.is_watched() && !self.is_custom(it.meta().uid));
        let version = self.version(kind);
        let mut events = vec![Event::Listing(kind)];
        events.extend(watched.cloned().map(Event::Observed));
        events.push(Event::Listed { kind, version });
        events
    }
}
