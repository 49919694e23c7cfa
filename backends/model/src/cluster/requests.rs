//! The API server's handling of the controller's actions.

use benchfold_events::{
    Action, Kind, ListRequest, Listing, Meta, New, Object, Outcome, RefusalReason, StopReason,
    Target, Time, keys,
};
use serde_json::{Value, json};

use super::{Cluster, Propagation, Response};

impl Cluster {
    /// Carries out an action. Those for output, metrics, looks and webhooks give `Absent`: the
    /// caller must handle them.
    pub fn execute(&mut self, now: Time, action: &Action) -> Outcome {
        let outcome = match action {
            Action::CreateRun(new) => self.create(now, Kind::Run, new, &json!(new.spec)),
            Action::CreateBenchmarkJob(new) => {
                self.create(now, Kind::BenchmarkJob, new, &json!(new.spec))
            }
            Action::CreateAnalysis(new) => self.create(now, Kind::Analysis, new, &json!(new.spec)),
            Action::CreateProfile(new) => self.create(now, Kind::Profile, new, &json!(new.spec)),
            Action::CreateJob(new) => self
                .admit(Kind::Job, new)
                .map(|meta| Outcome::Done(self.insert_job(now, meta, &new.spec))),
            Action::CreateLock(new) => self.create(now, Kind::Lease, new, &Value::Null),
            Action::CreateCustom(new) => self.create_custom(now, new),
            Action::DeleteCustom(_, target) => self.delete_custom(now, target),
            Action::Mark(target, marks) => self.write(target, |it| marks.apply_to(it.meta_mut())),
            Action::Announce(_) => Ok(Outcome::Accepted),
            Action::WriteStatus(target, status) => {
                self.write(target, |it| it.set_status(status.clone()))
            }
            Action::Stop(target, stop) => self.stop(target, *stop),
            Action::StartAt(target, time) => self.write(target, |it| {
                let time = time.timestamp_millis().to_string();
                it.meta_mut().annotations.set(keys::START_AT, Some(&time));
            }),
            Action::SetFinalizers(target, finalizers) => self.set_finalizers(target, finalizers),
            Action::Delete(target, grace) => {
                self.delete_target(now, target, *grace, action.requires_version())
            }
            Action::Get(target) => self.lookup(target).cloned().map(Outcome::Done),
            Action::Survey(request) => Ok(Outcome::Surveyed {
                jobs: self.list_labelled(Kind::Job, request),
                pods: self.list_labelled(Kind::Pod, request),
            }),
            Action::ReadOutput(_)
            | Action::SaveArtifacts(_)
            | Action::Query(_)
            | Action::Look(_)
            | Action::Post(_)
            | Action::PostAlert(_)
            | Action::Store(_) => Err(Outcome::Absent),
        };
        outcome.unwrap_or_else(|outcome| outcome)
    }

    fn stop(&mut self, target: &Target, stop: StopReason) -> Response {
        let outcome = self.write(target, |object| {
            let annotations = &mut object.meta_mut().annotations;
            annotations.set(keys::STOP, Some(stop.as_str()));
        })?;
        self.exceed_deadline(target.uid);
        Ok(outcome)
    }

    fn create<S>(&mut self, now: Time, kind: Kind, new: &New<S>, spec: &Value) -> Response {
        let object = Object::from_spec(kind, self.admit(kind, new)?, spec);
        Ok(Outcome::Done(self.insert(now, object)))
    }

    pub(super) fn admit<S>(&self, kind: Kind, new: &New<S>) -> Response<Meta> {
        if self.terminating.contains(&new.namespace) {
            let message = format!("namespace {} is being terminated", new.namespace);
            let reason = RefusalReason::NamespaceTerminating;
            return Err(Outcome::Refused(reason, message));
        }
        if let Some(existing) = self.find(kind, &new.namespace, &new.name) {
            return Err(Outcome::Exists(existing.clone()));
        }
        let labels = new.labels.iter();
        let ours = labels.filter(|(key, _)| key.starts_with(keys::PREFIX));
        Ok(Meta {
            namespace: new.namespace.clone(),
            name: new.name.clone(),
            labels: ours.collect(),
            finalizers: new.finalizers.clone(),
            owner: new.owner.clone(),
            ..Meta::default()
        })
    }

    pub(super) fn lookup(&self, target: &Target) -> Response<&Object> {
        self.find(target.kind, &target.namespace, &target.name)
            .ok_or(Outcome::Absent)
    }

    fn check_preconditions(&self, target: &Target) -> Response<&Meta> {
        Some(self.lookup(target)?.meta())
            .filter(|meta| (meta.uid, meta.version) == (target.uid, target.version))
            .ok_or(Outcome::Conflict)
    }

    fn write(&mut self, target: &Target, change: impl FnOnce(&mut Object)) -> Response {
        let uid = self.check_preconditions(target)?.uid;
        let written = self.update(uid, change);
        written.map(Outcome::Done).ok_or(Outcome::Absent)
    }

    fn set_finalizers(&mut self, target: &Target, names: &[String]) -> Response {
        let meta = self.check_preconditions(target)?;
        if meta.deleting.is_some() && names.iter().any(|name| !meta.finalizers.contains(name)) {
            let message = "no new finalizers can be added if the object is being deleted";
            return Err(Outcome::Refused(RefusalReason::Invalid, message.to_owned()));
        }
        self.write(target, |it| it.meta_mut().finalizers = names.to_vec())?;
        self.lookup(target).cloned().map(Outcome::Done)
    }

    fn delete_target(
        &mut self,
        now: Time,
        target: &Target,
        grace: Option<u32>,
        requires_version: bool,
    ) -> Response {
        if requires_version || self.lookup(target)?.meta().uid != target.uid {
            self.check_preconditions(target)?;
        }
        self.delete_with_grace(now, target.uid, Propagation::Background, grace);
        self.lookup(target).cloned().map(Outcome::Done)
    }

    fn list_labelled(&self, kind: Kind, request: &ListRequest) -> Listing {
        let found = self.labelled(request.owner).filter(|it| {
            let meta = it.meta();
            it.kind() == kind && meta.namespace == request.namespace && !self.is_custom(meta.uid)
        });
        Listing {
            version: self.version(kind),
            objects: found.cloned().collect(),
        }
    }
}
