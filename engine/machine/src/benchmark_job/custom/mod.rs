//! Finds and deletes the objects of a step's `resource`. They are not watched, so they are read directly.

use benchfold_events::{
    Action, Attempt, BenchmarkJob, CustomKind, FieldPath, Job, Kind, Meta, Object, Pod, Probe,
    ProbeResult, Reason, Span, Target, Uid, keys,
};

use crate::look_context::LookContext;
use crate::names;
use crate::planner::Planner;
use crate::state::{Backoff, RequestKey};
use crate::workload::{AttemptId, WorkloadSpec};

/// How long a deletion that is refused or held up is waited for.
const DELETE_TIMEOUT: Span = Span::seconds(300);
/// How far the clocks of two API servers may differ.
const CLOCK_SKEW: Span = Span::seconds(2);

pub(super) struct Custom<'a> {
    pub(super) kind: CustomKind,
    attempt: AttemptId,
    /// Each with the pods that its rules select.
    pub(super) objects: Vec<&'a (Job, Vec<Pod>)>,
    /// The pods that have our labels, from the templates in its manifest.
    pub(super) pods: Vec<&'a Pod>,
    pub(super) read_failure: Option<&'a Backoff>,
}

pub(super) struct AwaitingRead;

impl<'a> Custom<'a> {
    /// `None` for a Job, a kind that is not allowed, or a finished step with nothing left.
    pub(super) fn look(
        planner: &mut Planner<'a>,
        workload: WorkloadSpec,
        id: AttemptId,
        last: Option<&Attempt>,
        is_final: bool,
    ) -> Result<Option<Self>, AwaitingRead> {
        let (state, owner, path) = (planner.state, workload.meta, FieldPath::default());
        let resource = workload.spec.resource.as_ref();
        let allowed = resource.filter(|it| state.policy.check_kind(it, &path).is_ok());
        let Some(rules) = allowed.and_then(|it| it.rules(workload.spec.service, &path).ok()) else {
            return Ok(None);
        };
        let made_for = |meta: &Meta| {
            AttemptId::of(meta).filter(|it| *it <= id && meta.namespace == owner.namespace)
        };
        let pods = state.children(owner.uid).filter_map(|child| match child {
            Object::Pod(pod) if made_for(&pod.meta).is_some() => Some(&**pod),
            _ => None,
        });
        let mut custom = Self {
            kind: rules.kind.clone(),
            attempt: id,
            objects: Vec::new(),
            pods: pods.collect(),
            read_failure: None,
        };
        // After the attempt's end, only a pod can reveal an object that a late write created.
        let end = last.and_then(|it| it.end.as_ref()).map(|it| it.time);
        let is_late = |pod: &Pod| end.is_some_and(|end| pod.meta.created > end);
        let late_or_live: Vec<_> = (custom.pods.iter())
            .filter(|it| !it.has_stopped() || it.meta.owner.is_some() && is_late(it))
            .map(|it| it.meta.uid)
            .collect();
        if is_final && late_or_live.is_empty() {
            return Ok(None);
        }
        // Nothing is concluded from a read that is older than the status, or than a deadline.
        let deadlines = last.map(|it| workload.custom_deadlines(it));
        let probes = vec![Probe::Objects(Box::new(rules))];
        let context = LookContext::Objects {
            version: owner.version,
            deadlines: deadlines.map(|both| both.map(|time| time <= planner.now)),
            pods: late_or_live,
        };
        match planner.look(&owner.namespace, probes, context) {
            Ok([ProbeResult::Objects(objects)]) => {
                // How much of its name was cut depends on a spec that may have been edited since.
                let is_ours = |(job, _): &&(Job, Vec<Pod>)| {
                    let suffix = made_for(&job.meta).map(|it| names::suffix(owner, &it.detail()));
                    job.meta.owned_by(Kind::BenchmarkJob) == Some(owner.uid)
                        && suffix.is_some_and(|it| job.meta.name.ends_with(&it))
                };
                // A claim stays while someone else's pod mounts it, and goes with that pod.
                let mut is_held = |(job, _): &&(Job, Vec<Pod>)| {
                    let deleted = job.meta.deleting.filter(|_| workload.is_object());
                    deleted.is_some_and(|it| planner.has_passed(it + DELETE_TIMEOUT))
                };
                let own = objects.iter().filter(is_ours);
                custom.objects.extend(own.filter(|it| !is_held(it)));
            }
            Ok(_) => {}
            Err(backoff) => custom.read_failure = Some(backoff.ok_or(AwaitingRead)?),
        }
        Ok(Some(custom))
    }

    pub(super) fn object(&self, uid: Uid) -> Option<&'a (Job, Vec<Pod>)> {
        self.objects.iter().copied().find(|it| it.0.meta.uid == uid)
    }

    /// The pods from the templates in the manifest of this object.
    pub(super) fn pods_of(&self, object: &Job) -> impl Iterator<Item = &'a Pod> {
        let attempt = object.meta.label(keys::ATTEMPT);
        let pods = self.pods.iter().copied();
        pods.filter(move |pod| {
            pod.meta.label(keys::ATTEMPT) == attempt && !is_left_behind(pod, object)
        })
    }

    /// A missing CRD does not count, since its objects are gone too.
    pub(super) fn blocking_read_failure(&self) -> Option<&'a Backoff> {
        self.read_failure
            .filter(|it| it.reason != Reason::MissingReference)
    }

    pub(super) fn all_pods(&self) -> impl Iterator<Item = &'a Pod> {
        let selected = self.objects.iter().flat_map(|(_, pods)| pods);
        self.pods.iter().copied().chain(selected)
    }

    pub(super) fn remove_all_but(&self, planner: &mut Planner, kept: Option<Uid>) {
        for (Job { meta, .. }, _) in &self.objects {
            if Some(meta.uid) != kept && meta.deleting.is_none() {
                let kind = Box::new(self.kind.clone());
                planner.act(Action::DeleteCustom(kind, meta.target(Kind::Job)));
            }
        }
        // No garbage collector takes a pod that its object has left behind.
        for pod in self.pods.iter().filter(|_| self.read_failure.is_none()) {
            let made_for = AttemptId::of(&pod.meta);
            let mut objects = self.objects.iter();
            let is_wanted = kept.is_some() && made_for == Some(self.attempt)
                || objects.any(|(it, _)| AttemptId::of(&it.meta) == made_for);
            if !is_wanted && !pod.has_stopped() {
                planner.delete(Kind::Pod, &pod.meta);
            }
        }
    }
}

/// A pod that is older than the object is of an earlier one of the same name.
pub(super) fn is_left_behind(pod: &Pod, object: &Job) -> bool {
    pod.meta.created + CLOCK_SKEW < object.meta.created
}

/// An edit may change the kind. Then only the status, about to be replaced, names the old one.
pub(super) fn delete_outdated(
    planner: &mut Planner,
    job: &BenchmarkJob,
) -> Result<(), AwaitingRead> {
    let status = job.status.as_ref();
    let status = status.filter(|it| it.common.observed_generation != job.meta.generation);
    let Some(Attempt {
        job: name,
        job_uid: Some(uid),
        kind: Some(kind),
        ..
    }) = status.and_then(|it| it.attempts.last())
    else {
        return Ok(());
    };
    let state = planner.state;
    let backoff = planner.backoff(&RequestKey::Write(*uid));
    if state.notes(job.meta.uid).discarded == Some(*uid)
        || !state.policy.kinds.contains(&kind.to_string())
        || backoff.is_some_and(|it| it.has_failed_for(DELETE_TIMEOUT))
    {
        return Ok(());
    }
    let target = Target {
        name: name.clone(),
        uid: *uid,
        ..job.meta.target(Kind::Job)
    };
    planner.act(Action::DeleteCustom(Box::new(kind.clone()), target));
    Err(AwaitingRead)
}

#[cfg(test)]
mod tests;
