//! A Run's life: freeze the spec, take its locks, run setup, trials and teardown, sum up, give back
//! what it holds, and tell its webhook.

mod jobs;
mod locks;
mod results;
mod tuning;
mod verdict;
mod webhook;

use benchfold_events::{
    Action, Kind, Object, Phase, Progress, Reason, Run, RunStatus, Span, Status, Stop, keys,
};

use crate::experiment::Experiment;
use crate::inspect::{latest_run_uid, needs_finalizer, stop_request};
use crate::planner::Planner;
use crate::state::State;
use crate::status::Report;
use jobs::Advance;
use results::retention;
pub use results::summarise;

/// Mere progress is written no more often than this.
const WRITE_INTERVAL: Span = Span::seconds(1);
/// How long teardown may hold a deleted Run.
const TEARDOWN_PATIENCE: Span = Span::seconds(15 * 60);

pub(crate) fn plan(planner: &mut Planner, run: &Run) {
    let fresh = RunStatus::default();
    let stored = run.status.as_ref().unwrap_or(&fresh);
    let is_over = stored.standing.phase.is_final();
    locks::release(planner, run);
    let may_go = is_over && !holds_others_up(planner.state, run);
    if let Some(deleted) = run.meta.deleting {
        if !holds(run) {
            return;
        }
        if may_go || planner.has_come(deleted + TEARDOWN_PATIENCE) {
            return hold(planner, run, false);
        }
    }
    remove_strays(planner, run, stored);

    let mut status = stored.clone();
    let (report, experiment) = match (is_over, checked(planner, run, stored)) {
        (true, _) if may_go && holds(run) => return hold(planner, run, false),
        (true, _) => {
            webhook::tell(planner, run, &mut status);
            (Report::of(&stored.standing), None)
        }
        _ if run.status.is_none() && !is_admitted(planner.state, run) => match stop_request(run) {
            Some(reason) => {
                status.progress.stopped = Some(reason);
                (Report::ended(reason, stop_message(run, reason)), None)
            }
            None => return,
        },
        (_, Err(cause)) => (abandon(planner, run, cause), None),
        (_, Ok(experiment)) if needs_finalizer(&experiment.spec) && !holds(run) => {
            return hold(planner, run, true);
        }
        (_, Ok(experiment)) => (
            step(planner, run, &experiment, &mut status),
            Some(experiment),
        ),
    };
    status.standing = report.of_work(&stored.standing, run.meta.generation, planner.now);
    status.start_time.get_or_insert(planner.now);
    status
        .frozen_spec
        .get_or_insert_with(|| run.fingerprint.clone());
    if status.standing.phase.is_final() {
        status.completion_time.get_or_insert(planner.now);
    }
    let may_keep_more = experiment.is_some()
        && stored.summary.results_truncated
        && planner
            .state
            .departed_from(run.meta.uid, 0)
            .next()
            .is_some();
    if (status != *stored || may_keep_more) && is_due(planner, run, stored, &status) {
        if let Some(experiment) = experiment {
            status.summary = results::for_status(planner, run, &experiment, &status);
        }
        if status != *stored {
            status.update_time = Some(planner.now);
            planner.act(Action::WriteStatus(
                run.meta.target(Kind::Run),
                Status::Run(Box::new(status)),
            ));
        }
    }
}

fn checked(planner: &Planner, run: &Run, stored: &RunStatus) -> Result<Experiment, String> {
    if stored.standing.phase.is_final()
        || stored
            .frozen_spec
            .as_ref()
            .is_some_and(|frozen| *frozen != run.fingerprint)
    {
        return Err(
            "its spec was edited, but a Run's spec is frozen; edit the Scenario".to_owned(),
        );
    }
    planner.state.experiment_of(run)
}

/// A Scenario's Run starts only once the Scenario has stored that it is the latest.
fn is_admitted(state: &State, run: &Run) -> bool {
    run.meta
        .owned_by(Kind::Scenario)
        .is_none_or(|owner| match state.object(owner) {
            Some(Object::Scenario(scenario)) => latest_run_uid(scenario) == Some(run.meta.uid),
            _ => false,
        })
}

/// Brings `progress` up to date, and starts and stops what is due.
fn step(
    planner: &mut Planner,
    run: &Run,
    experiment: &Experiment,
    status: &mut RunStatus,
) -> Report {
    let RunStatus {
        progress,
        judgement,
        ..
    } = status;
    if let Some(report) = locks::acquire(planner, run, progress) {
        return report;
    }
    let before = progress.clone();
    let outcome = Advance::new(planner, run, experiment, progress).all(stop_request(run));
    progress.total = experiment.job_count();
    let spare = experiment.trials().end - experiment.with_progress(progress).chosen_trials().end;
    progress.jobs = format!(
        "{}/{}",
        progress.succeeded.count() + progress.failed.count(),
        progress.total - spare
    );
    // What cannot be worked out again after a crash is stored before anything follows from it.
    let has_had_enough = spare > 0 && skipped(&before) != skipped(progress);
    if run.status.is_some()
        && !has_had_enough
        && before.digests.len() == progress.digests.len()
        && (&before.failed, before.stopped, before.repetitions)
            == (&progress.failed, progress.stopped, progress.repetitions)
    {
        outcome
            .actions
            .into_iter()
            .for_each(|action| planner.act(action));
    }
    if progress.settled.count() < progress.total {
        return outcome.report;
    }
    let unfinished = planner
        .state
        .unfinished(run.meta.uid)
        .map(|job| format!("BenchmarkJob {}", job.meta.name));
    let pods = planner
        .state
        .live_pods(&run.meta, keys::RUN)
        .map(|pod| format!("pod {}", pod.meta.name));
    if let Some(remnant) = unfinished.chain(pods).next() {
        return Report::waiting(Reason::Stopping, format!("waiting for {remnant} to go"));
    }
    if let Some(report) = progress
        .tuning
        .as_ref()
        .and_then(|it| tuning::remnant(planner, run, it))
    {
        return report;
    }
    if let Err(report) = retention::account(planner, run, experiment, progress) {
        return report;
    }
    if experiment.spec.analysis.is_some() {
        progress.stopped = progress.stopped.or(stop_request(run));
    }
    if progress.stopped.is_none() {
        match verdict::obtain(planner, run, experiment) {
            Ok(found) => *judgement = found,
            Err(report) => {
                return Report {
                    phase: Phase::Running,
                    ..report
                };
            }
        }
    }
    let mut report = conclusion(run, progress);
    report.message.extend(
        judgement
            .verdict
            .map(|verdict| format!("; verdict {verdict}: {}", judgement.verdict_cause)),
    );
    report
}

fn skipped(progress: &Progress) -> u32 {
    let (settled, succeeded) = (progress.settled.count(), progress.succeeded.count());
    settled
        .saturating_sub(succeeded)
        .saturating_sub(progress.failed.count())
}

fn conclusion(run: &Run, progress: &Progress) -> Report {
    let mut failures = match progress.failed.count() {
        0 | 1 => progress.failure_message.clone(),
        count => format!(
            "{count} jobs failed; the first: {}",
            progress.failure_message
        ),
    };
    if let Some(loss) = retention::loss(progress).filter(|_| progress.failed.count() > 0) {
        failures = format!("{loss}; {failures}");
    }
    match (progress.stopped, progress.failure) {
        (Some(reason), None) => Report::ended(reason, stop_message(run, reason)),
        (Some(reason), Some(_)) => {
            Report::ended(reason, format!("{}; {failures}", stop_message(run, reason)))
        }
        (None, Some(reason)) => Report {
            phase: Phase::Failed,
            reason: Some(reason),
            message: failures,
        },
        (None, None) if progress.succeeded.count() == 1 => Report::succeeded("its job succeeded"),
        (None, None) => {
            Report::succeeded(format!("all {} jobs succeeded", progress.succeeded.count()))
        }
    }
}

fn stop_message(run: &Run, reason: Reason) -> &'static str {
    let is_replaced = run.meta.annotation(keys::STOP) == Some(Stop::Replaced.as_str());
    match reason {
        Reason::Superseded if is_replaced => "the schedule's next slot came",
        Reason::Superseded => "the Scenario was edited",
        Reason::Deleted => "the Run was deleted",
        _ => "the Run was cancelled",
    }
}

/// Without a plan to trust, all that is left is to stop what runs.
fn abandon(planner: &mut Planner, run: &Run, cause: String) -> Report {
    let mut report = Report::ended(Reason::InvalidSpec, cause);
    for job in planner.state.unfinished(run.meta.uid) {
        report.phase = Phase::Running;
        if job.meta.annotation(keys::STOP).is_none() {
            planner.act(Action::Stop(
                job.meta.target(Kind::BenchmarkJob),
                Stop::Cancelled,
            ));
        }
    }
    report
}

/// Removes what a late write created after its place had been settled.
fn remove_strays(planner: &mut Planner, run: &Run, stored: &RunStatus) {
    for job in planner
        .state
        .unfinished(run.meta.uid)
        .filter(|job| job.meta.deleting.is_none())
    {
        let index = job
            .meta
            .label(keys::INDEX)
            .and_then(|index| index.parse().ok());
        if index.is_some_and(|index| {
            stored.standing.phase.is_final() || stored.progress.settled.contains(index)
        }) {
            planner.act(Action::Delete(job.meta.target(Kind::BenchmarkJob), None));
        }
    }
}

/// Whether it has a lock, or pods that ran under one.
fn holds_others_up(state: &State, run: &Run) -> bool {
    let had_locks = run.status.iter().any(|it| it.progress.lock_time.is_some());
    had_locks && !locks::is_through(state, run)
        || state.held_by(Kind::Lease, run.meta.uid).next().is_some()
}

fn holds(run: &Run) -> bool {
    run.meta
        .finalizers
        .iter()
        .any(|finalizer| finalizer == keys::TEARDOWN)
}

/// Adds or removes our finalizer.
fn hold(planner: &mut Planner, run: &Run, wanted: bool) {
    let others = run
        .meta
        .finalizers
        .iter()
        .filter(|finalizer| *finalizer != keys::TEARDOWN)
        .cloned();
    let finalizers = others
        .chain(wanted.then(|| keys::TEARDOWN.to_owned()))
        .collect();
    planner.act(Action::SetFinalizers(
        run.meta.target(Kind::Run),
        finalizers,
    ));
}

fn is_due(planner: &mut Planner, run: &Run, stored: &RunStatus, status: &RunStatus) -> bool {
    let essence = |RunStatus {
                       standing,
                       progress,
                       notification,
                       ..
                   }: &RunStatus| {
        (
            standing.phase,
            standing.reason,
            standing.observed_generation,
            progress.stopped,
            progress.repetitions,
            progress.failed.count(),
            progress.lost.count(),
            progress.digests.len(),
            skipped(progress),
            progress.lock_time,
            progress.tuning.clone(),
            notification.as_ref().map(|it| it.done),
        )
    };
    let settled = &stored.progress.settled;
    let mut departed = (planner.state).departed_from(run.meta.uid, settled.first_absent_from(0));
    essence(stored) != essence(status)
        || departed.any(|(index, _)| !settled.contains(index))
        || stored
            .update_time
            .is_none_or(|written| planner.has_waited(written, WRITE_INTERVAL))
}

#[cfg(test)]
mod tests;
