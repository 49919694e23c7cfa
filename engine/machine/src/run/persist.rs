//! Decides when a Run's status is written, and what has to wait for that write.

use benchfold_events::{Kind, Progress, Run, RunStatus, Span, Status};

use super::results;
use crate::experiment::Experiment;
use crate::planner::Planner;
use crate::state::State;
use crate::status::Report;

/// A status in which only the progress has changed is written no more often than this.
const WRITE_INTERVAL: Span = Span::seconds(1);

pub(super) fn write_status(
    planner: &mut Planner,
    run: &Run,
    experiment: Option<&Experiment>,
    mut status: RunStatus,
    report: Report,
) {
    let (fresh, now) = (RunStatus::default(), planner.now);
    let stored = run.status.as_ref().unwrap_or(&fresh);
    status.common = report.with_completion(&stored.common, run.meta.generation, now);
    status.start_time.get_or_insert(now);
    status.frozen_spec.get_or_insert(run.fingerprint.clone());
    if run.status.is_none() {
        let (storage, meta) = (planner.state.policy.artifacts.as_ref(), &run.meta);
        status.artifacts = storage.map(|it| format!("{it}/{}/{}", meta.namespace, meta.name));
    }
    if status.common.phase.is_final() {
        status.completion_time.get_or_insert(now);
    }
    let mut deleted = planner.state.deleted_jobs_from(run.meta.uid, 0);
    let may_keep_more =
        experiment.is_some() && stored.summary.results_truncated && deleted.next().is_some();
    if status == *stored && !may_keep_more {
        return;
    }
    let is_due = experiment.is_some_and(|it| has_new_trials(it, &status.progress))
        || is_urgent(planner.state, run, stored, &status)
        || stored
            .update_time
            .is_none_or(|it| planner.has_waited(it, WRITE_INTERVAL));
    if !is_due {
        return;
    }
    if let Some(experiment) = experiment {
        status.summary = results::for_status(planner, run, experiment, &status);
    }
    if status != *stored {
        // An outdated CRD drops `storage`. The write must then change nothing, and so back off.
        let storage = std::mem::replace(&mut status.storage, stored.storage.clone());
        if status != *stored {
            status.update_time = Some(now);
        }
        status.storage = storage;
        planner.write_status(Kind::Run, &run.meta, Status::Run(Box::new(status)));
    }
}

/// Whether the stored status has all of `progress` that could not be worked out again after a
/// crash. Until it has, no job is started or stopped.
pub(super) fn is_durable(run: &Run, experiment: &Experiment, progress: &Progress) -> bool {
    let Some(stored) = run.status.as_ref().map(|it| &it.progress) else {
        return false;
    };
    let may_conclude_early = experiment.chosen_trials() != experiment.trials();
    !has_new_trials(experiment, progress)
        && (!may_conclude_early || skipped(stored) == skipped(progress))
        && stored.digests.len() == progress.digests.len()
        && (&stored.failed, stored.stopped) == (&progress.failed, progress.stopped)
}

/// `experiment` has the trials of the stored status.
fn has_new_trials(experiment: &Experiment, progress: &Progress) -> bool {
    experiment.with_progress(progress).chosen_trials() != experiment.chosen_trials()
}

/// Whether more than the routine progress has changed.
fn is_urgent(state: &State, run: &Run, stored: &RunStatus, status: &RunStatus) -> bool {
    let essentials = |it: &RunStatus| {
        let (common, progress) = (&it.common, &it.progress);
        (
            (common.phase, common.reason, common.observed_generation),
            (progress.failed.count(), progress.lost.count()),
            (skipped(progress), progress.stopped, progress.digests.len()),
            (progress.lock_time, progress.tuning.clone()),
            it.notification.as_ref().map(|it| it.done),
            it.storage.as_ref().map(|it| it.stored),
        )
    };
    let settled = &stored.progress.settled;
    let mut deleted = state.deleted_jobs_from(run.meta.uid, settled.first_absent_from(0));
    essentials(stored) != essentials(status) || deleted.any(|(index, _)| !settled.contains(index))
}

/// How many jobs were stopped, or will never start.
fn skipped(progress: &Progress) -> u32 {
    let ended = progress
        .succeeded
        .count()
        .saturating_add(progress.failed.count());
    progress.settled.count().saturating_sub(ended)
}
