//! Decides whether a Run may run at all.

use benchfold_events::{Action, Kind, Object, Progress, Reason, Run, StopReason, keys};

use super::conclusion;
use super::step::{Blocked, StepResult};
use crate::experiment::Experiment;
use crate::inspect::{admitted_runs, copy_of};
use crate::planner::Planner;
use crate::state::State;
use crate::status::Report;

/// Returns the Run's jobs, once its Scenario has acknowledged it and while its spec is valid.
pub(super) fn admit(
    planner: &mut Planner,
    run: &Run,
    progress: &mut Progress,
) -> StepResult<Experiment> {
    if run.status.is_none() && !is_admitted(planner.state, run) {
        conclusion::end_if_stopped(run, progress)?;
        return Err(Blocked::WaitingForWrite);
    }
    let frozen = run.status.as_ref().and_then(|it| it.frozen_spec.as_ref());
    if frozen.is_some_and(|it| *it != run.fingerprint) {
        let cause = "its spec was edited, but a Run's spec is frozen; edit the Scenario";
        return Err(abandon(planner, run, cause.to_owned()));
    }
    // No Scenario has checked a lone Run against the policy.
    if run.status.is_none()
        && copy_of(run).is_some()
        && let Ok(Err(error)) = run
            .spec
            .get()
            .map(|it| planner.state.policy.check(&it.scenario))
    {
        return Err(Blocked::Failed(Reason::InvalidSpec, error.to_string()));
    }
    let checked = planner.state.experiment_of(run);
    checked.map_err(|cause| abandon(planner, run, cause))
}

/// A Scenario's Run starts only once the Scenario has stored its UID.
fn is_admitted(state: &State, run: &Run) -> bool {
    let owner = run.meta.owned_by(Kind::Scenario);
    owner.is_none_or(|owner| match state.object(owner) {
        Some(Object::Scenario(scenario)) => admitted_runs(scenario).any(|it| it == run.meta.uid),
        _ => false,
    })
}

/// Without a valid spec, all that is left is to stop the jobs that still run, and then to fail.
fn abandon(planner: &mut Planner, run: &Run, cause: String) -> Blocked {
    let mut unfinished = planner.state.unfinished_jobs(run.meta.uid).peekable();
    if unfinished.peek().is_none() {
        return Blocked::Failed(Reason::InvalidSpec, cause);
    }
    for job in unfinished.filter(|job| job.meta.annotation(keys::STOP).is_none()) {
        let target = job.meta.target(Kind::BenchmarkJob);
        planner.act(Action::Stop(target, StopReason::Cancelled));
    }
    Blocked::Waiting(Report::running_with(Reason::InvalidSpec, cause))
}
