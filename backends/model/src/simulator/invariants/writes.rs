//! Checks of each write: when it is sent, and when it lands.

use benchfold_core::ActionId;
use benchfold_events::{Action, Kind, Object, StopReason, StoreRequest, Uid, keys};

use super::commands::copy_of;
use super::investigations::{alert_of, is_of_earlier_pair};
use super::{about, is_final, placement};
use crate::simulator::environment::requests::is_write;
use crate::simulator::history::{Child, History};
use crate::simulator::trace::describe_action;
use crate::simulator::{CheckResult, Fault, Invariant, Pid, World};

impl History {
    /// Records the children that the status of `new` lists, which must not be created again.
    pub(super) fn record_children(&mut self, old: Option<&Object>, new: &Object) {
        let children: Vec<Child> = match new {
            Object::Scenario(scenario) => {
                let latest = scenario.status.iter().flat_map(|it| &it.latest_run);
                latest.map(|latest| Child::Run(latest.number)).collect()
            }
            Object::Run(run) => {
                let before = match old {
                    Some(Object::Run(old)) => old.status.as_ref(),
                    _ => None,
                };
                let known = before.map_or(0, |it| it.progress.settled.first_absent_from(0));
                let settled = run.status.iter().flat_map(|it| it.progress.settled.iter());
                Vec::from_iter(settled.filter(|it| *it >= known).map(Child::BenchmarkJob))
            }
            Object::BenchmarkJob(job) => {
                let attempts = job.status.iter().flat_map(|status| &status.attempts);
                let begun = attempts.filter(|it| it.job_uid.is_some() || it.end.is_some());
                begun.map(|it| Child::Job(it.job.clone())).collect()
            }
            Object::Analysis(analysis) if let Some(status) = &analysis.status => {
                let queries = status.queries.iter().enumerate();
                let answered = queries.filter(|(_, it)| it.value.is_some() || it.no_data.is_some());
                let generation = status.common.observed_generation;
                let ids = answered.map(|(index, _)| format!("{generation}.{index}"));
                ids.map(Child::Query).collect()
            }
            _ => return,
        };
        for child in children {
            let recorded = self.recorded.entry((new.meta().uid, child));
            recorded.or_insert(new.meta().version);
        }
    }
}

impl World {
    /// A create can land late, so it is judged by what the controller knew when it sent it.
    pub(crate) fn check_request(&self, sender: Pid, id: ActionId, action: &Action) -> CheckResult {
        if self.history.is_quiescent && is_write(action) {
            let write = describe_action(action);
            return Invariant::Settles.violated(format!("a restart at rest writes: {write}"));
        }
        if let Some((key, _)) = self.processes[&sender].runner.driver().unanswered(id) {
            self.check_alert_is_new(sender, key.uid, action)?;
        }
        let (owner, child) = match action {
            Action::Store(request) if let StoreRequest::Write(record) = &**request => {
                return self.check_record(record);
            }
            Action::Store(request)
                if let StoreRequest::WriteInvestigation(_, id, found) = &**request =>
            {
                return self.check_stored_outcome(id, found);
            }
            Action::CreateRun(new) => (&new.owner, Child::Run(new.spec.number)),
            Action::CreateJob(new) => (&new.owner, Child::Job(new.name.clone())),
            Action::CreateCustom(new) => (&new.owner, Child::Job(new.name.clone())),
            Action::CreateBenchmarkJob(new) => {
                let index = new.spec.placement.as_ref().map_or(0, |it| it.index);
                (&new.owner, Child::BenchmarkJob(index))
            }
            _ => return Ok(()),
        };
        let Some(owner) = owner else { return Ok(()) };
        let known = self.processes[&sender].known_version(owner.kind, owner.uid);
        match self.history.recorded.get(&(owner.uid, child)) {
            Some(recorded) if *recorded <= known => Invariant::Once.violated(format!(
                "{} again, though the status of {} says that it was done",
                describe_action(action),
                owner.name
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn check_write(&self, action: &Action) -> CheckResult {
        let (Action::WriteStatus(target, _)
        | Action::Stop(target, _)
        | Action::StartAt(target, _)
        | Action::SetFinalizers(target, _)
        | Action::DeleteCustom(_, target)
        | Action::Delete(target, _)) = action
        else {
            return Ok(());
        };
        // A write whose preconditions fail reaches nothing.
        let object = self.cluster.object(target.uid);
        let is_any_version = matches!(action, Action::Delete(..)) && !action.requires_version();
        match object.filter(|it| is_any_version || it.meta().version == target.version) {
            Some(object) => self.check_write_to(object, action).map_err(about(object)),
            None => Ok(()),
        }
    }

    fn check_write_to(&self, object: &Object, action: &Action) -> CheckResult {
        let made_by_us = match object.kind() {
            Kind::Job | Kind::Pod => object.meta().label(keys::OWNER_UID).is_some(),
            _ => object.meta().owner.is_some() || copy_of(object).is_some(),
        };
        match action {
            Action::WriteStatus(_, status) => {
                let mut written = object.clone();
                written.set_status(status.clone());
                let fits = written.status().as_ref() == Some(status);
                Invariant::Ours.require(fits, "gets another's status")?;
                Invariant::Settles.require(written != *object, "gets the status that it has")
            }
            _ if !made_by_us => Invariant::Ours.violated("is not ours to change"),
            Action::StartAt(_, start) => self.check_common_start(object, *start),
            Action::Stop(run, StopReason::Abandoned) => self.check_abandonment(run.uid),
            Action::Delete(target, _)
                if target.kind == Kind::Run
                    && self.external.policy.store
                    && !self.is_stored(object) =>
            {
                Invariant::Stored.violated("is pruned before it is stored")
            }
            Action::Delete(..) | Action::DeleteCustom(..) => {
                let is_safe = self.is_safe_to_delete(object).unwrap_or(true);
                Invariant::Final.require(is_safe, "is deleted while it is still needed")
            }
            _ => Ok(()),
        }
    }

    /// Whether all results that depend on the object are stored. `None` if no owner is left to
    /// store them.
    fn is_safe_to_delete(&self, object: &Object) -> Option<bool> {
        let meta = object.meta();
        let owner = || self.cluster.object(self.history.owner(meta.uid)?);
        let job = match object {
            Object::Run(_) if copy_of(object).is_some() => {
                let is_read = self.command_gone(meta.uid).is_some()
                    || self.has_happened(Fault::ClockJump)
                    || self.is_disturbed();
                return Some(is_final(object) && is_read);
            }
            Object::Run(_) => {
                let Object::Scenario(scenario) = owner()? else {
                    return None;
                };
                let latest = scenario.status.as_ref()?.latest_run.as_ref()?;
                let is_stray = matches!(object, Object::Run(it) if alert_of(it).is_some() && it.status.is_none());
                return Some(is_final(object) && latest.uid != meta.uid || is_stray);
            }
            Object::BenchmarkJob(job) => {
                let index = placement(job)?.index;
                let child = (self.history.owner(meta.uid)?, Child::BenchmarkJob(index));
                return Some(!is_final(object) && self.history.recorded.contains_key(&child));
            }
            // Only a workload's Profile has an owner, and it may have opted in again since.
            Object::Profile(_) => return None,
            Object::Lock(_) => {
                let Object::Run(run) = owner()? else {
                    return None;
                };
                let status = run.status.as_ref()?;
                let is_settled = status.progress.settled.count() == status.progress.total;
                return Some(
                    status.common.phase.is_final()
                        || is_settled
                        || is_of_earlier_pair(object, &status.progress),
                );
            }
            Object::Job(_) => meta.uid,
            // Its custom resource is gone, so nothing will ever report that the pod succeeded.
            Object::Pod(pod)
                if self.cluster.is_custom(pod.job?) && self.cluster.object(pod.job?).is_none() =>
            {
                return Some(true);
            }
            Object::Pod(pod) => pod.job?,
            _ => return Some(false),
        };
        let owner = Uid::parse(meta.label(keys::OWNER_UID)?)?;
        let Object::BenchmarkJob(owner) = self.cluster.object(owner)? else {
            return None;
        };
        let generation = meta.label(keys::ATTEMPT)?.split_once('.')?.0.parse::<u64>();
        let name = &self.history.object(job)?.meta().name;
        let mut attempts = owner.status.iter().flat_map(|status| &status.attempts);
        let over = attempts.any(|attempt| {
            let has_another = attempt.job_uid.is_some_and(|uid| uid != job);
            attempt.job == *name && (attempt.end.is_some() || has_another)
        });
        // A late write may create a deleted Job again, before any status has the new UID.
        let is_replaced = self.cluster.object(job).is_none()
            && (self.cluster.find(Kind::Job, &meta.namespace, name)).is_some();
        Some(over || is_replaced || generation.ok()? < owner.meta.generation)
    }
}
