//! A Run's life, as a list of steps.
//!
//! Every plan goes through the steps from the top, and stops at the first that is not done. That
//! step either waits or fails, and its reason becomes the Run's status.

mod admission;
mod conclusion;
mod finalizer;
mod heartbeat;
mod jobs;
mod locks;
mod persist;
mod prune;
mod results;
mod scheduler;
mod step;
mod storage;
mod tuning;
mod verdict;
mod webhook;

use benchfold_events::{Run, RunStatus};

use crate::experiment::Experiment;
use crate::inspect::is_run_finished;
use crate::planner::Planner;
use crate::status::Report;
use results::retention;
pub use results::summarise;
use step::{Blocked, StepResult};

pub(crate) fn plan(planner: &mut Planner, run: &Run) {
    locks::release(planner, run);
    if finalizer::handle_deletion(planner, run).is_err() {
        return;
    }
    jobs::delete_strays(planner, run);

    let (mut status, mut experiment) = (run.status.clone().unwrap_or_default(), None);
    let result = match is_run_finished(run) {
        false if heartbeat::check(planner, run, &mut status) => return,
        false => admission::admit(planner, run, &mut status.progress)
            .and_then(|admitted| execute(planner, run, experiment.insert(admitted), &mut status)),
        true => clean_up(planner, run, &mut status),
    };
    let report = match result {
        Ok(report) | Err(Blocked::Waiting(report)) => report,
        Err(Blocked::Failed(reason, message)) => Report::ended(reason, message),
        Err(Blocked::WaitingForWrite) => return,
    };
    persist::write_status(planner, run, experiment.as_ref(), status, report);
}

/// The steps from admission to a final phase.
fn execute(
    planner: &mut Planner,
    run: &Run,
    experiment: &Experiment,
    status: &mut RunStatus,
) -> StepResult<Report> {
    let (spec, progress) = (&experiment.spec, &mut status.progress);
    finalizer::add(planner, run, spec)?;
    locks::acquire(planner, run, progress)?;
    jobs::run_all(planner, run, experiment, progress)?;
    jobs::await_stop(planner.state, run)?;
    tuning::await_restore(planner, run, spec, progress)?;
    retention::await_samples(planner, run, experiment, progress)?;
    verdict::await_judgement(planner, run, spec, status)?;
    Ok(conclusion::with_verdict(run, status))
}

/// The steps after a final phase has been stored.
fn clean_up(planner: &mut Planner, run: &Run, status: &mut RunStatus) -> StepResult<Report> {
    storage::store(planner, run, status);
    finalizer::remove(planner, run)?;
    webhook::notify(planner, run, status);
    prune::delete_if_old(planner, run);
    Ok(Report::of(&status.common))
}

#[cfg(test)]
mod tests;
