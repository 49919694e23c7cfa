//! Custom resources, such as a JobSet. Each is modelled as an unwatched Job of its first pod
//! template.

use benchfold_events::{
    CustomObject, Job, JobEnd, JobSpec, Kind, New, Object, Outcome, ProbeResult, Target, Time, Uid,
};
use serde_json::Value;

use super::{Cluster, Propagation, Response};

fn pod_template(value: &Value) -> Option<&Value> {
    let fields = value.as_object().into_iter().flat_map(|it| it.values());
    let mut inner = fields.chain(value.as_array().into_iter().flatten());
    match value["spec"]["containers"].is_array() {
        true => Some(value),
        false => inner.find_map(pod_template),
    }
}

impl Cluster {
    pub(crate) fn is_custom(&self, uid: Uid) -> bool {
        self.custom.contains(&uid)
    }

    /// Makes the object's operator replace the first pod that fails.
    pub(crate) fn allow_rerun(&mut self, uid: Uid) {
        self.rerun.insert(uid);
    }

    /// Makes the object report success as soon as it has a pod.
    pub(crate) fn succeed_early(&mut self, uid: Uid) {
        self.succeed_early.insert(uid);
    }

    pub(super) fn create_custom(&mut self, now: Time, new: &New<CustomObject>) -> Response {
        let meta = self.admit(Kind::Job, new)?;
        let fallback = serde_json::json!({"metadata": {"labels": new.labels}, "spec": {"containers": [{"name": "main"}]}});
        let template = new.spec.manifest.values().find_map(pod_template);
        let template = template.unwrap_or(&fallback);
        let spec = JobSpec {
            backoff_limit: 0,
            backoff_limit_per_index: None,
            completions: None,
            parallelism: None,
            completion_mode: None,
            template: template.as_object().cloned().unwrap_or_default().into(),
        };
        let job = self.insert_job(now, meta, &spec);
        self.custom.insert(job.meta().uid);
        Ok(Outcome::Done(job))
    }

    pub(super) fn delete_custom(&mut self, now: Time, target: &Target) -> Response {
        if self.lookup(target)?.meta().uid != target.uid {
            return Err(Outcome::Conflict);
        }
        self.delete(now, target.uid, Propagation::Foreground);
        Ok(Outcome::Accepted)
    }

    /// The reply to a direct read of a BenchmarkJob's custom resources and their pods.
    pub(crate) fn custom_objects(&self, owner: Uid) -> ProbeResult {
        let with_pods = |object: &Object| match object {
            Object::Job(job) if self.is_custom(job.meta.uid) => {
                let dependents = self.dependents(job.meta.uid);
                let pods = dependents.filter_map(|it| self.pod(it.meta().uid));
                let (pods, job) = (Vec::from_iter(pods.cloned()), Job::clone(job));
                let is_early = self.succeed_early.contains(&job.meta.uid)
                    && !job.suspended
                    && !pods.is_empty();
                let end = job.end.clone().or(is_early.then_some(JobEnd::Complete));
                let ready = job.started.is_some();
                Some((Job { ready, end, ..job }, pods))
            }
            _ => None,
        };
        ProbeResult::Objects(self.labelled(owner).filter_map(with_pods).collect())
    }
}
