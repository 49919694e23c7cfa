//! The objects of steps, such as a JobSet or a claim. Each is modelled as an unwatched Job of its
//! first pod template.

use benchfold_events::{
    CustomKind, CustomObject, Job, JobEnd, JobSpec, Kind, Meta, New, Object, Outcome, ProbeResult,
    Target, Time, Uid, Unbound,
};
use serde_json::Value;

use super::{Cluster, Propagation, Response};

const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";

fn pod_template(value: &Value) -> Option<&Value> {
    let fields = value.as_object().into_iter().flat_map(|it| it.values());
    let mut inner = fields.chain(value.as_array().into_iter().flatten());
    match value["spec"]["containers"].is_array() {
        true => Some(value),
        false => inner.find_map(pod_template),
    }
}

impl Cluster {
    /// Whether this is a step's object, of which no watch tells.
    pub fn is_custom(&self, uid: Uid) -> bool {
        self.custom.contains(&uid)
    }

    pub(super) fn create_custom(&mut self, now: Time, new: &New<CustomObject>) -> Response {
        let (meta, kind) = (self.admit(Kind::Job, new)?, &new.spec.kind);
        let owner = meta.owner.as_ref().and_then(|it| self.object(it.uid));
        let is_service = kind.is_core(&kind.plural)
            || matches!(owner, Some(Object::BenchmarkJob(it)) if it.spec.get().is_ok_and(|it| it.service));
        let template = new.spec.manifest.values().find_map(pod_template);
        if is_service && template.is_none() {
            return Ok(Outcome::Done(self.insert_plain_object(now, meta, kind)));
        }
        let fallback = serde_json::json!({"metadata": {"labels": new.labels}, "spec": {"containers": [{"name": "main"}]}});
        let template = template.unwrap_or(&fallback);
        let spec = JobSpec {
            agent: None,
            backoff_limit: 0,
            backoff_limit_per_index: None,
            completions: None,
            parallelism: None,
            completion_mode: None,
            template: template.as_object().cloned().unwrap_or_default().into(),
        };
        let job = self.insert_job(now, meta, &spec);
        self.custom.insert(job.meta().uid);
        self.succeed_early
            .extend(is_service.then_some(job.meta().uid));
        Ok(Outcome::Done(job))
    }

    /// An object without pods is ready at once.
    fn insert_plain_object(&mut self, now: Time, mut meta: Meta, kind: &CustomKind) -> Object {
        let is_claim = kind.is_core(CustomKind::CLAIMS);
        meta.finalizers
            .extend(is_claim.then(|| CLAIM_PROTECTION.to_owned()));
        let object = Job {
            meta,
            end: Some(JobEnd::Complete),
            address: (kind.is_core(CustomKind::SERVICES)).then(|| "10.96.0.100".to_owned()),
            ..Job::default()
        };
        let object = self.insert(now, Object::Job(Box::new(object)));
        self.custom.insert(object.meta().uid);
        object
    }

    /// Binds a claim, or says why it is not bound.
    pub(crate) fn bind(&mut self, claim: Uid, unbound: Option<Unbound>) {
        self.update_job(claim, |it| {
            it.end = unbound.is_none().then_some(JobEnd::Complete);
            it.unbound = unbound;
        });
    }

    /// Lets a deleted claim go once no pod on a node mounts it, not even one that has ended.
    pub(super) fn release_claim(&mut self, uid: Uid) {
        let claim = self
            .meta(uid)
            .filter(|it| it.deleting.is_some() && self.is_custom(uid));
        let Some(claim) = claim else { return };
        let holds = |it: &Object| matches!(it, Object::Pod(pod) if pod.node.is_some() && pod.claims.contains(&claim.name));
        if !self.objects().any(holds) {
            self.remove_finalizer(uid, CLAIM_PROTECTION);
        }
    }

    pub(super) fn delete_custom(&mut self, now: Time, target: &Target) -> Response {
        if self.lookup(target)?.meta().uid != target.uid {
            return Err(Outcome::Conflict);
        }
        self.delete(now, target.uid, Propagation::Foreground);
        Ok(Outcome::Accepted)
    }

    /// The reply to a direct read of a BenchmarkJob's objects and their pods.
    pub fn custom_objects(&self, owner: Uid) -> ProbeResult {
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
