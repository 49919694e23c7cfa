//! Deletes the old Runs that `benchfold run` has created, as a Scenario deletes its own.

use benchfold_events::{Kind, Run, keys};

use super::heartbeat;
use crate::inspect::{awaits_delivery, copy_of, is_run_finished};
use crate::planner::Planner;

pub(super) fn delete_if_old(planner: &mut Planner, run: &Run) {
    let (state, Some(scenario)) = (planner.state, copy_of(run)) else {
        return;
    };
    let end = |it: &Run| (it.status.as_ref()?.completion_time).map(|time| (time, it.meta.uid));
    let later = state.runs_in(&run.meta.namespace).filter(|it| {
        copy_of(it) == Some(scenario)
            && is_run_finished(it)
            && it.meta.deleting.is_none()
            && end(it) > end(run)
    });
    let later = Vec::from_iter(later);
    // The latest has the limit that the file has now.
    let latest = later.iter().max_by_key(|it| end(it));
    let limit = latest.and_then(|it| Some(it.spec.get().ok()?.scenario.history_limit()));
    if awaits_delivery(run, &state.policy) || limit.is_none_or(|limit| later.len() < limit) {
        return;
    }
    // Its command removes the annotation once it has read the results.
    let is_awaited = run.meta.annotation(keys::HEARTBEAT).is_some()
        && end(run).is_some_and(|(time, _)| !planner.has_waited(time, heartbeat::TIMEOUT));
    if !is_awaited {
        planner.delete(Kind::Run, &run.meta);
    }
}
