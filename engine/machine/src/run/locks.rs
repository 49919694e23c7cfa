//! Takes and frees a Run's locks. Whoever creates a lock's Lease holds it, across controllers.
//!
//! Locks are taken in the order of their names, so Runs cannot deadlock. A bisection gives them up
//! after each pair of trials, and queues again.

use std::collections::BTreeSet;

use benchfold_events::{Action, Kind, Meta, Object, Progress, Reason, Run, Time, Uid, keys};

use super::conclusion;
use super::step::{StepResult, waiting};
use crate::inspect::{
    are_jobs_settled, has_locks, holder_of, is_run_finished, locks_of, owner_of_pod, stop_request,
};
use crate::names;
use crate::planner::Planner;
use crate::state::{RequestKey, State};
use crate::status::Report;

/// It comes from the stored status, so all Runs agree on the order.
fn queue_position(run: &Run) -> Option<(Time, Uid)> {
    let status = run.status.as_ref()?;
    Some((
        status.progress.queue_time.or(status.start_time)?,
        run.meta.uid,
    ))
}

fn pair_count(progress: &Progress) -> usize {
    progress.bisection.as_ref().map_or(0, |it| it.pairs.len())
}

/// The pair of a bisection that the stored status has chosen last, from 1; 0 in any other Run.
fn turn(run: &Run) -> usize {
    run.status.as_ref().map_or(0, |it| pair_count(&it.progress))
}

/// A Lease says which pair it was taken for, so that no late write or stale view mixes two up.
fn is_of_earlier_turn(lease: &Meta, run: &Run) -> bool {
    let own = lease.label(keys::INDEX).and_then(|it| it.parse().ok());
    own.unwrap_or(0) < turn(run)
}

/// It goes into the status with the choice of the next pair.
pub(super) fn give_up_after_pair(planner: &Planner, run: &Run, progress: &mut Progress) {
    if pair_count(progress) > turn(run) && progress.lock_time.take().is_some() {
        progress.queue_time = Some(planner.now);
    }
}

fn with_branch(name: &str, run: Option<&Run>) -> String {
    match run.and_then(|it| it.meta.annotation(keys::BRANCH)) {
        Some(branch) => format!("{name} (branch {branch})"),
        None => name.to_owned(),
    }
}

/// A Run that tunes nodes must have finished, as only then are they restored.
pub(super) fn has_stopped_running(state: &State, run: &Run) -> bool {
    let tunes = run.spec.get().is_ok_and(|it| it.scenario.tuning.is_some());
    (is_run_finished(run)
        || !tunes && are_jobs_settled(run) && state.unfinished_jobs(run.meta.uid).next().is_none())
        && state.live_pods(&run.meta, keys::RUN).next().is_none()
}

/// Whether a pod outlives its BenchmarkJob, as after a deletion.
fn has_pod_left_behind(state: &State, run: &Run) -> bool {
    let is_open = |owner| {
        state
            .unfinished_jobs(run.meta.uid)
            .any(|it| it.meta.uid == owner && it.meta.deleting.is_none())
    };
    let mut pods = state.live_pods(&run.meta, keys::RUN);
    pods.any(|pod| !owner_of_pod(&pod.meta).is_some_and(is_open))
}

/// Takes the next lock. It is done once the stored status says that the Run holds all of them.
pub(super) fn acquire(planner: &mut Planner, run: &Run, progress: &mut Progress) -> StepResult {
    if locks_of(run).is_empty() || has_locks(run) {
        return Ok(());
    }
    let has_teardown = run
        .spec
        .get()
        .is_ok_and(|it| !it.scenario.teardown.is_empty());
    match turn(run) {
        // Nothing was set up, and a teardown would disturb the holder.
        0 => conclusion::end_if_stopped(run, progress)?,
        // Nothing more will start.
        _ if !has_teardown && progress.stopped.or(stop_request(run)).is_some() => return Ok(()),
        _ => {}
    }
    let (state, meta) = (planner.state, &run.meta);
    let queued = |message| waiting(Reason::WaitingForLock, message);
    let held = |lock: &str, by: &str| queued(format!("the lock {lock} is held by Run {by}"));
    let competitors = || {
        let others = state
            .runs_in(&meta.namespace)
            .filter(|it| it.meta.uid != meta.uid);
        let is_wanted = |lock: &&String| locks_of(run).contains(lock);
        others.filter_map(move |it| Some((it, locks_of(it).iter().find(is_wanted)?)))
    };
    for (taken, lock) in BTreeSet::from_iter(locks_of(run)).into_iter().enumerate() {
        let name = format!("benchfold-lock-{lock}");
        let lease = state.named(Kind::Lease, &meta.namespace, &name);
        match lease.map(Object::meta) {
            Some(lease) if holder_of(lease) == Some(meta.uid) => {
                match is_of_earlier_turn(lease, run) {
                    true => return waiting(Reason::Starting, "it is giving its locks up"),
                    false => continue,
                }
            }
            Some(lease) => {
                // Its Run was deleted with `--cascade=orphan`, so no garbage collector frees it.
                if lease.owner.is_none()
                    && holder_of(lease).is_some_and(|it| state.run(it).is_none())
                {
                    planner.delete(Kind::Lease, lease);
                }
                let name = lease.label(keys::RUN).unwrap_or("?");
                let holder = holder_of(lease).and_then(|it| state.run(it));
                return held(lock, &with_branch(name, holder));
            }
            None => {}
        }
        let Some(own) = queue_position(run) else {
            return waiting(Reason::Starting, "it is taking its locks");
        };
        // A Run that holds a lock must not give way, as the other Run may need that very lock.
        let earlier = competitors().filter(|(other, _)| {
            taken == 0
                && !has_locks(other)
                && !is_run_finished(other)
                && queue_position(other).is_some_and(|it| it < own)
        });
        if let Some((other, lock)) = earlier.min_by_key(|(other, _)| queue_position(other)) {
            let other = with_branch(&other.meta.name, Some(other));
            return queued(format!("Run {other} asked for the lock {lock} first"));
        }
        let result = match planner.backoff(&RequestKey::Create(name.clone())) {
            Some(it) => Err(Report::retrying(&format!("cannot take the lock {lock}"), it).into()),
            None => waiting(Reason::Starting, "it is taking its locks"),
        };
        let labels = [
            (keys::HOLDER, meta.uid.to_string()),
            (keys::RUN, keys::label_value(&meta.name).into()),
        ];
        let turn = (turn(run) > 0).then(|| (keys::INDEX, turn(run).to_string()));
        let labels = labels.into_iter().chain(turn);
        let new = names::new_child(meta, Kind::Run, name, labels, meta.name.clone());
        planner.act(Action::CreateLock(Box::new(new)));
        return result;
    }
    // A person or the garbage collector can delete a Lease while its Run's pods still run.
    if let Some((other, lock)) =
        competitors().find(|(it, _)| has_locks(it) && !has_stopped_running(state, it))
    {
        return held(lock, &with_branch(&other.meta.name, Some(other)));
    }
    progress.lock_time = Some(planner.now);
    waiting(Reason::Starting, "it has taken its locks")
}

/// Frees the Run's locks once its pods are gone, including any that a late write took.
pub(super) fn release(planner: &mut Planner, run: &Run) {
    let state = planner.state;
    for lease in state.held_by(Kind::Lease, run.meta.uid) {
        if is_of_earlier_turn(lease, run) && !has_pod_left_behind(state, run)
            || has_stopped_running(state, run)
        {
            planner.delete(Kind::Lease, lease);
        }
    }
}
