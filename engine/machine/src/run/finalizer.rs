//! The finalizer that keeps a deleted Run until it has torn down, and freed its locks and nodes.

use benchfold_events::{Action, Kind, Run, ScenarioSpec, Span, keys};

use super::locks;
use super::step::{Blocked, StepResult};
use crate::inspect::{has_locks, is_run_finished, needs_finalizer};
use crate::planner::Planner;
use crate::state::State;

/// How long teardown may hold a deleted Run.
const TEARDOWN_TIMEOUT: Span = Span::seconds(15 * 60);

pub(super) fn add(planner: &mut Planner, run: &Run, spec: &ScenarioSpec) -> StepResult {
    match needs_finalizer(spec) && !is_set(run) {
        true => set(planner, run, true),
        false => Ok(()),
    }
}

pub(super) fn remove(planner: &mut Planner, run: &Run) -> StepResult {
    match is_set(run) && is_run_finished(run) && !blocks_others(planner.state, run) {
        true => set(planner, run, false),
        false => Ok(()),
    }
}

/// Lets a deleted Run go on only while the finalizer holds it, and only until the timeout.
pub(super) fn handle_deletion(planner: &mut Planner, run: &Run) -> StepResult {
    let Some(deleted) = run.meta.deleting else {
        return Ok(());
    };
    if !is_set(run) {
        return Err(Blocked::WaitingForWrite);
    }
    remove(planner, run)?;
    match planner.has_passed(deleted + TEARDOWN_TIMEOUT) {
        true => set(planner, run, false),
        false => Ok(()),
    }
}

/// Whether the Run holds a lock, or still has pods that ran under one.
fn blocks_others(state: &State, run: &Run) -> bool {
    has_locks(run) && !locks::has_stopped_running(state, run)
        || state.held_by(Kind::Lease, run.meta.uid).next().is_some()
}

fn is_set(run: &Run) -> bool {
    run.meta.finalizers.iter().any(|it| it == keys::TEARDOWN)
}

fn set(planner: &mut Planner, run: &Run, wanted: bool) -> StepResult {
    let mut finalizers = run.meta.finalizers.clone();
    finalizers.retain(|it| it != keys::TEARDOWN);
    finalizers.extend(wanted.then(|| keys::TEARDOWN.to_owned()));
    let target = run.meta.target(Kind::Run);
    planner.act(Action::SetFinalizers(target, finalizers));
    Err(Blocked::WaitingForWrite)
}
