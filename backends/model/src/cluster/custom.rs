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
        let with_pods = |object: &Object| {
            let Object::Job(job) = object else {
                return None;
            };
            let (uid, job) = (job.meta.uid, Job::clone(job));
            let pods = self.dependents(uid).flat_map(|it| self.pod(it.meta().uid));
            let pods = Vec::from_iter(pods.cloned());
            let is_early = self.succeed_early.contains(&uid) && !job.suspended && !pods.is_empty();
            let end = job.end.clone().or(is_early.then_some(JobEnd::Complete));
            let ready = job.started.is_some();
            Some((Job { ready, end, ..job }, pods))
        };
        let custom = (self.labelled(owner)).filter(|it| self.is_custom(it.meta().uid));
        ProbeResult::Objects(custom.filter_map(with_pods).collect())
    }
}
