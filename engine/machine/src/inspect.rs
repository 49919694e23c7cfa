//! Questions about one object, answered from its metadata, spec and stored status alone.
//!
//! Several kinds ask them, and so does the state, to know whom a change affects.

use benchfold_events::{
    BenchmarkJob, Bisect, Check, Comparison, Judgement, Kind, Meta, NotifyOn, Object,
    ObjectiveResult, Phase, Policy, Reason, Run, RunStatus, Scenario, ScenarioSpec, StopReason,
    TuningStage, TuningStatus, Uid, Verdict, Webhook, keys,
};

use crate::names;

pub(crate) fn is_run_finished(run: &Run) -> bool {
    run.status.iter().any(|it| it.common.phase.is_final())
}

pub(crate) fn are_jobs_settled(run: &Run) -> bool {
    let progress = run.status.as_ref().map(|status| &status.progress);
    progress.is_some_and(|it| it.total > 0 && it.settled.count() >= it.total)
}

pub(crate) fn stop_request(run: &Run) -> Option<Reason> {
    if run.meta.deleting.is_some() {
        return Some(Reason::Deleted);
    }
    let is_cancelled = run.spec.get().is_ok_and(|spec| spec.cancel);
    stop_annotation(&run.meta).or(is_cancelled.then_some(Reason::Cancelled))
}

pub(crate) fn stop_annotation(meta: &Meta) -> Option<Reason> {
    match StopReason::from_annotation(meta.annotation(keys::STOP)?) {
        StopReason::Superseded | StopReason::Replaced => Some(Reason::Superseded),
        StopReason::Cancelled | StopReason::Released | StopReason::Abandoned => {
            Some(Reason::Cancelled)
        }
    }
}

/// Whether the Run still lets its BenchmarkJob at `index` start a Job.
pub(crate) fn allows_job(run: &Run, index: u32, is_teardown: bool) -> bool {
    run.status.as_ref().is_some_and(|status| {
        let stopping = status.progress.stopped.is_some() || stop_request(run).is_some();
        !status.common.phase.is_final()
            && !status.progress.settled.contains(index)
            && (is_teardown || !stopping)
    })
}

/// Whether a Run of this spec has more to undo than the garbage collector can.
pub(crate) fn needs_finalizer(spec: &ScenarioSpec) -> bool {
    !spec.teardown.is_empty() || !spec.locks.is_empty() || spec.tuning.is_some()
}

/// The Scenario that a Run without an owner is a copy of.
pub(crate) fn copy_of(run: &Run) -> Option<&str> {
    let name = run.spec.get().ok()?.copy_of.as_deref();
    name.filter(|_| run.meta.owner.is_none())
}

/// The Scenario that owns a Run, or that it is a copy of.
pub(crate) fn scenario_of(run: &Run) -> Option<&str> {
    let owner = run.meta.owner.iter().find(|it| it.kind == Kind::Scenario);
    owner.map(|it| &*it.name).or(copy_of(run))
}

/// Like [`scenario_of`], but falls back on the label, which may hold only the start of a long name.
pub(crate) fn scenario_name(run: &Run) -> Option<&str> {
    scenario_of(run).or(run.meta.label(keys::SCENARIO))
}

pub(crate) fn analysis_name(run: &Run) -> String {
    names::child(&run.meta, "analysis")
}

pub(crate) fn has_regressed(status: &RunStatus) -> bool {
    checks_of(&status.judgement).any(|check| check.comparison == Some(Comparison::Regression))
}

/// The webhook that has yet to be notified of the Run's end.
pub(crate) fn pending_webhook(run: &Run) -> Option<&Webhook> {
    let status = run.status.as_ref()?;
    let webhook = run.spec.get().ok()?.scenario.notify.as_ref()?;
    let has_failed = status.common.phase == Phase::Failed
        || status.judgement.verdict == Some(Verdict::Fail)
        || status.judgement.unmeasured;
    let is_wanted = match webhook.when {
        NotifyOn::Finished => true,
        NotifyOn::Failed => has_failed || has_regressed(status),
        NotifyOn::Regressed => has_regressed(status),
    };
    let is_done = status.notification.as_ref().is_some_and(|it| it.done);
    (is_run_finished(run) && is_wanted && !is_done).then_some(webhook)
}

/// A bisection's samples are no part of the history. Only an alert's outcome is stored.
pub(crate) fn needs_storing(run: &Run) -> bool {
    let storage = run.status.as_ref().and_then(|it| it.storage.as_ref());
    let is_cancelled = (run.status.iter()).any(|it| it.common.phase == Phase::Cancelled);
    !storage.is_some_and(|it| it.stored)
        && bisect_of(run).is_none_or(|it| it.alert.is_some() && !is_cancelled)
}

/// Whether its webhook or the store still needs a finished Run.
pub(crate) fn awaits_delivery(run: &Run, policy: &Policy) -> bool {
    pending_webhook(run).is_some() || policy.store && needs_storing(run)
}

pub(crate) fn locks_of(run: &Run) -> &[String] {
    run.spec.get().map_or(&[], |spec| &spec.scenario.locks)
}

pub(crate) fn has_locks(run: &Run) -> bool {
    run.status.iter().any(|it| it.progress.lock_time.is_some())
}

pub(crate) fn is_waiting_for_lock(object: &Object) -> bool {
    matches!(object, Object::Run(run) if !locks_of(run).is_empty() && !has_locks(run))
}

pub(crate) fn tuning_status(run: &Run) -> Option<&TuningStatus> {
    run.status.as_ref()?.progress.tuning.as_ref()
}

/// Whether it may be waiting for a node.
pub(crate) fn is_tuning(object: &Object) -> bool {
    matches!(object, Object::Run(run) if tuning_status(run).is_some() && !has_released_nodes(run))
}

/// Whether the Run will never need its tuned nodes again.
pub(crate) fn has_released_nodes(run: &Run) -> bool {
    is_run_finished(run) || tuning_status(run).is_some_and(|it| it.stage == TuningStage::Released)
}

pub(crate) fn profile_name_of(object: &Object) -> Option<&str> {
    match object {
        Object::Scenario(scenario) => scenario.spec.get().ok()?.profile.as_deref(),
        Object::Run(run) => profile_name_of_run(run),
        _ => None,
    }
}

pub(crate) fn profile_name_of_run(run: &Run) -> Option<&str> {
    run.spec.get().ok()?.scenario.profile.as_deref()
}

pub(crate) fn latest_run_uid(scenario: &Scenario) -> Option<Uid> {
    Some(scenario.status.as_ref()?.latest_run.as_ref()?.uid)
}

/// The Runs that a Scenario lets start: its latest, and its investigations.
pub(crate) fn admitted_runs(scenario: &Scenario) -> impl Iterator<Item = Uid> {
    let investigations = scenario.status.iter().flat_map(|it| &it.investigations);
    (investigations.filter_map(|it| it.uid)).chain(latest_run_uid(scenario))
}

pub(crate) fn bisect_of(run: &Run) -> Option<&Bisect> {
    run.spec.get().ok()?.scenario.bisect.as_deref()
}

/// The alert that a Run investigates.
pub(crate) fn alert_of(run: &Run) -> Option<&str> {
    bisect_of(run)?.alert.as_deref()
}

pub(crate) fn is_job_finished(job: &BenchmarkJob) -> bool {
    job.status.iter().any(|it| it.common.phase.is_final())
}

/// A pod's BenchmarkJob.
pub(crate) fn owner_of_pod(pod: &Meta) -> Option<Uid> {
    Uid::parse(pod.label(keys::OWNER_UID)?)
}

/// The Run that holds a Lease or a node.
pub(crate) fn holder_of(meta: &Meta) -> Option<Uid> {
    Uid::parse(meta.label(keys::HOLDER)?)
}

pub(crate) fn checks_of(judgement: &Judgement) -> impl Iterator<Item = &Check> {
    judgement.objectives.iter().flat_map(checks_in)
}

/// An objective's checks. The worst may come twice.
pub(crate) fn checks_in(result: &ObjectiveResult) -> impl Iterator<Item = &Check> {
    result.checks.iter().chain([&result.worst])
}

/// It is read from a label, which an edit of the spec leaves.
pub(crate) fn job_index(job: &BenchmarkJob) -> Option<u32> {
    job.meta.label(keys::INDEX)?.parse().ok()
}
