//! Plain Jobs and pods: those that no BenchmarkJob owns.

use std::collections::BTreeMap;

use benchfold_events::{CommonStatus, Kind, Object, Pod, Uid, keys};
use benchfold_machine::{Controller, status_of_job, status_of_pod};

/// The latest version of each. A deleted pod is kept with its Job, to show why that failed.
#[derive(Default)]
pub(crate) struct PlainWorkloads {
    jobs: BTreeMap<Uid, Object>,
    /// By Job and pod.
    pods: BTreeMap<Option<Uid>, BTreeMap<Uid, Object>>,
    job_of: BTreeMap<Uid, Option<Uid>>,
}

/// Where no BenchmarkJob was recorded, our own Jobs are all that there is to show.
fn is_plain(object: &Object, has_benchmark_jobs: bool) -> bool {
    let meta = object.meta();
    let is_owned =
        meta.owned_by(Kind::BenchmarkJob).is_some() || meta.label(keys::OWNER_UID).is_some();
    !(is_owned && has_benchmark_jobs)
}

fn as_pod(object: &Object) -> Option<&Pod> {
    match object {
        Object::Pod(pod) => Some(pod),
        _ => None,
    }
}

impl PlainWorkloads {
    pub(crate) fn insert(&mut self, object: &Object, has_benchmark_jobs: bool) {
        let uid = object.meta().uid;
        match object {
            _ if !is_plain(object, has_benchmark_jobs) => {}
            Object::Job(_) => drop(self.jobs.insert(uid, object.clone())),
            Object::Pod(pod) => {
                let job = *self.job_of.entry(uid).or_insert(pod.job);
                let pods = self.pods.entry(job).or_default();
                pods.insert(uid, object.clone());
            }
            _ => {}
        }
    }

    /// Drops an object that was removed, and the deleted pods that were kept for it.
    pub(crate) fn remove(&mut self, uid: Uid, machine: &Controller) {
        let is_gone = |uid: &Uid| machine.object(*uid).is_none();
        let job = match self.job_of.get(&uid) {
            _ if !is_gone(&uid) => return,
            Some(job) => *job,
            None => Some(uid),
        };
        self.jobs.remove(&uid);
        let is_unneeded = job.is_none_or(|job| is_gone(&job));
        let Some(pods) = self.pods.get_mut(&job).filter(|_| is_unneeded) else {
            return;
        };
        let gone: Vec<Uid> = match job == Some(uid) {
            true => pods.keys().copied().filter(is_gone).collect(),
            false => vec![uid],
        };
        for pod in gone {
            pods.remove(&pod);
            self.job_of.remove(&pod);
        }
        if pods.is_empty() {
            self.pods.remove(&job);
        }
    }

    /// The derived status of each Job, and of each pod whose Job is unknown.
    pub(crate) fn statuses<'a>(
        &'a self,
        machine: &'a Controller,
        has_benchmark_jobs: bool,
    ) -> impl Iterator<Item = (&'a Object, CommonStatus)> {
        let is_orphan = |job: &Option<Uid>| job.is_none_or(|job| !self.jobs.contains_key(&job));
        let orphans = self.pods.iter().filter(move |(job, _)| is_orphan(job));
        let orphans = orphans.flat_map(|(_, pods)| pods.values());
        (self.jobs.values().chain(orphans))
            .filter(move |it| is_plain(it, has_benchmark_jobs))
            .filter_map(|object| {
                let job = match object {
                    Object::Job(job) => job,
                    Object::Pod(pod) => return Some((object, status_of_pod(machine, pod))),
                    _ => return None,
                };
                let pods = self.pods.get(&Some(job.meta.uid)).into_iter();
                let pods: Vec<_> = pods.flat_map(BTreeMap::values).filter_map(as_pod).collect();
                let mut job = job.clone();
                if machine.object(job.meta.uid).is_none() {
                    job.meta.deleting.get_or_insert_default();
                }
                Some((object, status_of_job(machine, &job, &pods)))
            })
    }
}
