//! The steps of a Run's life that run its BenchmarkJobs, and wait for them to go.

use benchfold_events::{Kind, Progress, Reason, Run, keys};

use super::step::{Blocked, StepResult, waiting};
use super::{locks, persist, scheduler};
use crate::experiment::Experiment;
use crate::inspect::{is_run_finished, job_index};
use crate::planner::Planner;
use crate::state::State;

/// Runs setup, trials and teardown. It is done once every job has ended or been skipped.
pub(super) fn run_all(
    planner: &mut Planner,
    run: &Run,
    experiment: &Experiment,
    progress: &mut Progress,
) -> StepResult {
    let (actions, report) = scheduler::advance(planner, run, experiment, progress);
    progress.total = experiment.job_count();
    locks::give_up_after_pair(planner, run, progress);
    let expected = experiment
        .with_progress(progress)
        .expected_job_count(progress);
    let ended = progress.succeeded.count() + progress.failed.count();
    progress.jobs = format!("{ended}/{expected}");
    if persist::is_durable(run, experiment, progress) {
        actions.into_iter().for_each(|action| planner.act(action));
    }
    match progress.settled.count() < progress.total {
        true => Err(Blocked::Waiting(report)),
        false => Ok(()),
    }
}

pub(super) fn await_stop(state: &State, run: &Run) -> StepResult {
    let jobs = state.unfinished_jobs(run.meta.uid);
    let jobs = jobs.map(|job| format!("BenchmarkJob {}", job.meta.name));
    let pods = state.live_pods(&run.meta, keys::RUN);
    let pods = pods.map(|pod| format!("pod {}", pod.meta.name));
    match jobs.chain(pods).next() {
        Some(leftover) => waiting(Reason::Stopping, format!("waiting for {leftover} to go")),
        None => Ok(()),
    }
}

/// Deletes the BenchmarkJobs that a late write created after their index had been settled.
pub(super) fn delete_strays(planner: &mut Planner, run: &Run) {
    let Some(stored) = &run.status else { return };
    let is_settled = |index| is_run_finished(run) || stored.progress.settled.contains(index);
    for job in planner.state.unfinished_jobs(run.meta.uid) {
        if job_index(job).is_some_and(is_settled) {
            planner.delete(Kind::BenchmarkJob, &job.meta);
        }
    }
}
