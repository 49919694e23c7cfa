//! The Job controller, for Jobs with a `backoffLimit` or a `backoffLimitPerIndex` of 0.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::json::items;
use benchfold_events::{
    Cause, Event, Job, JobEnd, JobSpec, Kind, Labels, Meta, Object, Pod, PodPhase, Time, Uid,
    Warning, keys,
};
use serde_json::Value;

use super::{Cluster, KubeletCommand, Propagation};

/// Keeps a pod from being removed until its Job has counted it.
const TRACKING_FINALIZER: &str = "batch.kubernetes.io/job-tracking";
const BACKOFF_LIMIT_MESSAGE: &str = "Job has reached the specified backoff limit";

/// What the machine does not see of a real Job: its spec, and the indexes that have succeeded.
pub(super) type JobState = (JobSpec, BTreeSet<u32>);

impl Cluster {
    pub(super) fn insert_job(&mut self, now: Time, meta: Meta, spec: &JobSpec) -> Object {
        let job = Job {
            meta,
            ..Job::default()
        };
        let job = self.insert(now, Object::Job(Box::new(job)));
        let state = (spec.clone(), BTreeSet::new());
        self.jobs.insert(job.meta().uid, state);
        job
    }

    /// Sets a Job's `spec.suspend`, as a queueing system does.
    pub fn suspend(&mut self, job: Uid, suspended: bool) {
        self.update_job(job, |job| {
            job.meta.generation += u64::from(job.suspended != suspended);
            job.suspended = suspended;
        });
    }

    /// Makes a quota refuse new pods in `namespace` with `message`. `None` lifts the quota.
    pub(crate) fn refuse_pods(&mut self, namespace: &str, message: Option<&str>) {
        match message {
            Some(message) => self.pod_quotas.insert(namespace.into(), message.into()),
            None => self.pod_quotas.remove(namespace),
        };
        self.unreconciled.extend(self.jobs.keys());
    }

    /// Reports a Warning Event about a Job or a pod.
    pub fn warn(&mut self, subject: Uid, cause: Cause) {
        self.last_warning.0 += 1;
        let warning = Warning::new(subject, self.last_warning, cause);
        self.events.push(Event::Warned(warning));
    }

    pub(super) fn sync_job(&mut self, now: Time, uid: Uid) {
        match self.object(uid) {
            Some(Object::Job(job)) if job.meta.deleting.is_none() => {
                self.sync_pods(now, &job.clone());
            }
            // A pod whose Job is deleted, or has orphaned it, will never be counted.
            Some(Object::Pod(pod)) => {
                let job = pod.meta.owned_by(Kind::Job).and_then(|it| self.meta(it));
                if job.is_none_or(|job| job.deleting.is_some()) {
                    self.remove_finalizer(uid, TRACKING_FINALIZER);
                }
            }
            Some(Object::Job(_)) | None => {
                let pods = self.dependents(uid).filter(|it| it.kind() == Kind::Pod);
                for pod in pods.map(|pod| pod.meta().uid).collect::<Vec<_>>() {
                    self.remove_finalizer(pod, TRACKING_FINALIZER);
                }
            }
            Some(_) => {}
        }
    }

    fn sync_pods(&mut self, now: Time, job: &Job) {
        let uid = job.meta.uid;
        let Some((spec, mut succeeded)) = self.jobs.get(&uid).cloned() else {
            return;
        };
        let (mut active, mut counted, mut failed) = (BTreeMap::new(), Vec::new(), false);
        let can_start = !job.suspended && !self.pod_quotas.contains_key(&job.meta.namespace);
        let may_rerun = can_start && self.rerun.contains(&uid);
        let (mut has_failure, mut failed_indexes) = (false, job.failed.clone());
        for object in self.dependents(uid) {
            let Object::Pod(pod) = object else { continue };
            if !(pod.meta.finalizers.iter()).any(|it| it == TRACKING_FINALIZER) {
                continue;
            }
            if pod.phase == PodPhase::Succeeded {
                succeeded.insert(pod.index);
            } else if pod.phase == PodPhase::Failed || pod.meta.deleting.is_some() {
                match spec.backoff_limit_per_index {
                    Some(_) => failed_indexes.insert(pod.index, pod.index),
                    None => failed |= pod.meta.deleting.is_some() || !may_rerun,
                }
                has_failure = true;
            } else {
                active.insert(pod.index, pod.meta.uid);
                continue;
            }
            counted.push(pod.meta.uid);
        }
        if has_failure {
            self.rerun.remove(&uid);
        }
        let due = (0..spec.completions.unwrap_or(1)).filter(|it| !succeeded.contains(it));
        let due: Vec<u32> = due.filter(|it| !failed_indexes.contains(*it)).collect();
        let fail = |reason, message| Some(JobEnd::Failed(Cause::bounded(reason, message)));
        let end = job.end.clone().or_else(|| match (failed, due.is_empty()) {
            (true, _) => fail("BackoffLimitExceeded", BACKOFF_LIMIT_MESSAGE),
            (_, true) if failed_indexes.count() > 0 => {
                fail("FailedIndexes", "Job has failed indexes")
            }
            (_, is_done) => is_done.then_some(JobEnd::Complete),
        });
        for pod in counted {
            self.remove_finalizer(pod, TRACKING_FINALIZER);
        }
        if end.is_some() || job.suspended {
            for pod in active.into_values() {
                self.remove_finalizer(pod, TRACKING_FINALIZER);
                self.delete(now, pod, Propagation::Background);
            }
        } else {
            let room = (spec.parallelism.unwrap_or(1) as usize).saturating_sub(active.len());
            let waiting = due.into_iter().filter(|it| !active.contains_key(it));
            for index in waiting.take(room) {
                self.create_pod(now, &job.meta, &spec, index);
            }
        }
        self.jobs.insert(uid, (spec, succeeded));
        self.update_job(uid, |job| {
            if job.end.is_none() {
                job.started = job.started.or(Some(now)).filter(|_| !job.suspended);
            }
            (job.end, job.failed) = (end, failed_indexes);
        });
    }

    fn create_pod(&mut self, now: Time, job: &Meta, spec: &JobSpec, index: u32) {
        if let Some(message) = self.pod_quotas.get(&job.namespace) {
            let message = format!("Error creating: pods are forbidden: exceeded quota: {message}");
            return self.warn(job.uid, Cause::bounded("FailedCreate", &message));
        }
        let suffix = self.random.next() >> 44;
        let written = Value::Object(spec.template.fields());
        let metadata = &written["metadata"];
        let mut owner = job.as_owner(Kind::Job);
        if self.is_custom(job.uid) {
            // An operator's pods belong to Jobs of its own.
            owner.name += "-workers";
        }
        let meta = Meta {
            namespace: job.namespace.clone(),
            name: match spec.completion_mode {
                Some(_) => format!("{}-{index}-{suffix:05x}", job.name),
                None => format!("{}-{suffix:05x}", job.name),
            },
            finalizers: vec![TRACKING_FINALIZER.to_owned()],
            owner: Some(owner),
            labels: our_keys(&metadata["labels"]),
            annotations: our_keys(&metadata["annotations"]),
            ..Meta::default()
        };
        let pod = Pod {
            meta,
            job: Some(job.uid),
            index,
            claims: items(&written["spec"]["volumes"])
                .filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str())
                .map(str::to_owned)
                .collect(),
            ..Pod::default()
        };
        let pod = self.insert(now, Object::Pod(Box::new(pod))).meta().uid;
        let template = spec.template.clone();
        let grace = written["spec"]["terminationGracePeriodSeconds"].as_u64();
        let grace = grace.map(|seconds| seconds.try_into().unwrap_or(u32::MAX));
        let grace = grace.unwrap_or(JobSpec::GRACE_SECONDS);
        self.grace_periods.insert(pod, grace);
        self.commands.push(KubeletCommand::Start { pod, template });
    }

    pub(super) fn update_job(&mut self, uid: Uid, change: impl FnOnce(&mut Job)) {
        self.update(uid, |object| {
            if let Object::Job(job) = object {
                change(job);
            }
        });
    }
}

fn our_keys(map: &Value) -> Labels {
    let entries = map.as_object().into_iter().flatten();
    entries
        .filter(|(key, _)| key.starts_with(keys::PREFIX))
        .filter_map(|(key, value)| Some((key, value.as_str()?)))
        .collect()
}
