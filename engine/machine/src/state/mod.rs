//! The machine's view of the cluster, and the lookups that planning makes in it.

mod affected;
mod compact;
mod experiments;
mod fold;
mod history;
mod recap;
mod references;
mod replies;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::LazyLock;

use benchfold_events::notes::Notes;
use benchfold_events::{
    BenchmarkJob, BenchmarkJobStatus, Kind, Meta, Object, Pod, Policy, Run, Uid, Version, Warning,
    keys,
};
use serde::{Deserialize, Serialize};

use crate::inspect::{holder_of, owner_of_pod};
pub(crate) use benchfold_events::notes::{Backoff, PodOutput, RequestKey};
use experiments::Experiments;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    #[serde(deserialize_with = "compact::objects")]
    objects: BTreeMap<Uid, Object>,
    index: Index,
    /// The latest removals, so that a stale view cannot bring an object back.
    removed: BTreeMap<Uid, Version>,
    removal_order: VecDeque<Uid>,
    /// Objects that have not been seen since the last start. The cluster may have been restored
    /// from a backup meanwhile, so their versions prove nothing.
    inherited: BTreeSet<Uid>,
    /// For each list under way, the objects that it has not shown yet.
    unlisted: BTreeMap<Kind, BTreeSet<Uid>>,
    /// The version of each kind's newest whole list since the last start.
    listed: BTreeMap<Kind, Version>,
    notes: BTreeMap<Uid, Notes>,
    pub(crate) policy: Policy,
    /// Finished Runs that the record being folded removed.
    #[serde(skip)]
    deleted_runs: Vec<Run>,
    #[serde(skip)]
    experiments: Experiments,
    #[serde(skip)]
    compactor: compact::Compactor,
}

/// Identifies an object that is planned: any but a Job, a pod or a Lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    /// Its kind.
    pub kind: Kind,
    /// Its UID.
    pub uid: Uid,
}

/// Secondary indexes, so that a plan's cost does not grow with the state. Snapshots store them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Index {
    /// Parent and child. A pod's parent is its BenchmarkJob.
    children: BTreeSet<(Uid, Uid)>,
    /// Run, job index, and BenchmarkJob.
    placed: BTreeSet<(Uid, u32, Uid)>,
    /// Run and unfinished BenchmarkJob.
    unfinished: BTreeSet<(Uid, Uid)>,
    /// Namespace and pod that has not stopped.
    live_pods: BTreeSet<(String, Uid)>,
    /// Kind, namespace, name and UID of all but BenchmarkJobs, Jobs and pods.
    named: BTreeSet<(Kind, String, String, Uid)>,
}

impl State {
    pub(crate) fn is_synced(&self) -> bool {
        self.has_listed(&Kind::ALWAYS_LISTED)
    }

    /// Whether the kinds in `always` have been listed, and any other whose first list has begun.
    fn has_listed(&self, always: &[Kind]) -> bool {
        let mut awaited = always.iter().chain(self.unlisted.keys());
        awaited.all(|kind| self.listed.contains_key(kind))
    }

    pub(crate) fn object(&self, uid: Uid) -> Option<&Object> {
        self.objects.get(&uid)
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    pub(crate) fn run(&self, uid: Uid) -> Option<&Run> {
        match self.object(uid)? {
            Object::Run(run) => Some(run),
            _ => None,
        }
    }

    fn benchmark_job(&self, uid: Uid) -> Option<&BenchmarkJob> {
        match self.object(uid)? {
            Object::BenchmarkJob(job) => Some(job),
            _ => None,
        }
    }

    /// If two objects have the name, the older has been deleted and we have yet to hear of it.
    pub(crate) fn named(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        let bound = |uid| (kind, namespace.to_owned(), name.to_owned(), uid);
        let candidates = self.index.named.range(bound(Uid::MIN)..=bound(Uid::MAX));
        candidates
            .filter_map(|(.., uid)| self.object(*uid))
            .max_by_key(|object| object.meta().version)
    }

    pub(crate) fn in_namespace<'a>(
        &'a self,
        kind: Kind,
        namespace: &'a str,
    ) -> impl Iterator<Item = &'a Object> {
        let first = (kind, namespace.to_owned(), String::new(), Uid::MIN);
        let from = self.index.named.range(first..);
        from.take_while(move |entry| entry.0 == kind && entry.1 == namespace)
            .filter_map(|(.., uid)| self.object(*uid))
    }

    pub(crate) fn runs_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Run> {
        self.in_namespace(Kind::Run, namespace)
            .filter_map(|it| self.run(it.meta().uid))
    }

    /// In all namespaces. BenchmarkJobs, Jobs and pods are not indexed.
    pub(crate) fn all_of(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        let first = (kind, String::new(), String::new(), Uid::MIN);
        let from = self.index.named.range(first..);
        from.take_while(move |entry| entry.0 == kind)
            .filter_map(|(.., uid)| self.object(*uid))
    }

    pub(crate) fn held_by(&self, kind: Kind, run: Uid) -> impl Iterator<Item = &Meta> {
        let all = self.all_of(kind).map(Object::meta);
        all.filter(move |meta| holder_of(meta) == Some(run))
    }

    /// What is remembered about an object, beyond the object itself.
    pub(crate) fn notes(&self, uid: Uid) -> &Notes {
        static NONE: LazyLock<Notes> = LazyLock::new(Notes::default);
        self.notes.get(&uid).unwrap_or(&NONE)
    }

    /// Whether the object is known to be gone. Mere absence proves nothing.
    pub(crate) fn is_removed(&self, uid: Uid) -> bool {
        self.removed.contains_key(&uid) && !self.objects.contains_key(&uid)
    }

    pub(crate) fn children(&self, parent: Uid) -> impl Iterator<Item = &Object> {
        values_of(&self.index.children, parent).filter_map(|child| self.object(child))
    }

    pub(crate) fn jobs_from(
        &self,
        run: Uid,
        index: u32,
    ) -> impl Iterator<Item = (u32, &BenchmarkJob)> {
        let range = (run, index, Uid::MIN)..=(run, u32::MAX, Uid::MAX);
        let placed = self.index.placed.range(range);
        placed.filter_map(|(_, index, uid)| Some((*index, self.benchmark_job(*uid)?)))
    }

    pub(crate) fn job_statuses_from(
        &self,
        run: Uid,
        index: u32,
    ) -> impl Iterator<Item = (u32, &BenchmarkJobStatus)> {
        let jobs = self.jobs_from(run, index);
        jobs.filter_map(|(index, job)| Some((index, job.status.as_ref()?)))
    }

    pub(crate) fn job_status(&self, run: Uid, index: u32) -> Option<&BenchmarkJobStatus> {
        let (found, job) = self.jobs_from(run, index).next()?;
        job.status.as_ref().filter(|_| found == index)
    }

    /// Like [`Self::job_status`], but also of a BenchmarkJob that has been deleted.
    pub(crate) fn last_job_status(&self, run: Uid, index: u32) -> Option<&BenchmarkJobStatus> {
        (self.job_status(run, index)).or_else(|| self.notes(run).departed.get(&index))
    }

    /// The Run that a pod works for.
    pub(crate) fn run_of_pod(&self, pod: &Meta) -> Option<&Run> {
        let job = self.benchmark_job(owner_of_pod(pod)?)?;
        self.run(job.meta.owned_by(Kind::Run)?)
    }

    pub(crate) fn unfinished_jobs(&self, run: Uid) -> impl Iterator<Item = &BenchmarkJob> {
        values_of(&self.index.unfinished, run).filter_map(|uid| self.benchmark_job(uid))
    }

    pub(crate) fn deleted_jobs_from(
        &self,
        run: Uid,
        index: u32,
    ) -> impl Iterator<Item = (u32, &BenchmarkJobStatus)> {
        let departed = self.notes(run).departed.range(index..);
        departed.map(|(index, status)| (*index, status))
    }

    /// The pods that have not stopped and whose `label` names `ancestor`.
    pub(crate) fn live_pods<'a>(
        &'a self,
        ancestor: &'a Meta,
        label: &'a str,
    ) -> impl Iterator<Item = &'a Pod> {
        let pods = values_of(&self.index.live_pods, ancestor.namespace.clone());
        let name = keys::label_value(&ancestor.name);
        pods.filter_map(move |uid| match self.object(uid)? {
            Object::Pod(pod) if pod.meta.label(label) == Some(&name) => Some(&**pod),
            _ => None,
        })
    }

    pub(crate) fn backoff(&self, subject: Uid, request: &RequestKey) -> Option<&Backoff> {
        let mut all = self.notes(subject).setbacks.iter();
        all.find(|it| it.request == *request)
    }

    pub(crate) fn warning(&self, subject: Uid) -> Option<&Warning> {
        self.notes(subject).warning.as_ref()
    }

    pub(crate) fn reading(&self, reader: Uid, pod: Uid) -> Option<&PodOutput> {
        let watched = self.notes(pod).reading.as_ref();
        watched.or_else(|| self.notes(reader).readings.get(&pod))
    }
}

fn values_of<K: Ord + Clone>(index: &BTreeSet<(K, Uid)>, key: K) -> impl Iterator<Item = Uid> {
    let entries = index.range((key.clone(), Uid::MIN)..=(key, Uid::MAX));
    entries.map(|(_, uid)| *uid)
}

#[cfg(test)]
mod tests;
