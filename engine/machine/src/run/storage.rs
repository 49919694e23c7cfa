//! Has a finished Run written to the results store.

use benchfold_events::{Action, Kind, Reason, Run, RunRecord, RunStatus, Storage, StoreRequest};

use super::results::retention;
use crate::inspect::{analysis_name, bisect_of, needs_storing};
use crate::planner::Planner;
use crate::samples::Samples;
use crate::state::RequestKey;
use crate::status::truncate_message;
use crate::{bisection, history, names, query};

pub(super) fn store(planner: &mut Planner, run: &Run, status: &mut RunStatus) {
    if !planner.state.policy.store || !needs_storing(run) {
        return;
    }
    let stored = planner.state.notes(run.meta.uid).history.stored;
    let backoff = planner.backoff(&RequestKey::Store);
    if stored || backoff.is_some() {
        let message = backoff.map_or(String::new(), |it| truncate_message(it.message.clone()));
        status.storage = Some(Storage { stored, message });
    }
    if !stored
        && planner.may_start(&RequestKey::Store)
        && let Some(request) = request(planner, run, status)
    {
        planner.act(Action::Store(Box::new(request)));
    }
}

fn request(planner: &mut Planner, run: &Run, status: &RunStatus) -> Option<StoreRequest> {
    let Some(bisect) = bisect_of(run) else {
        return record(planner, run, status).map(StoreRequest::Write);
    };
    let (scope, found) = (
        history::scope_of_run(run),
        bisection::describe(run, &status.progress)?,
    );
    Some(StoreRequest::WriteInvestigation(
        scope,
        bisect.alert.clone()?,
        Box::new(found),
    ))
}

/// The store keeps the first record of a Run, so there is none while a watch may be behind.
fn record(planner: &mut Planner, run: &Run, status: &RunStatus) -> Option<RunRecord> {
    let state = planner.state;
    let is_edited = status.frozen_spec.as_ref() != Some(&run.fingerprint);
    let experiment = state.experiment_of(run).ok();
    let mut record = history::empty_record(run, experiment.as_ref());
    let Some(experiment) = experiment.filter(|_| !is_edited && !history::is_cancelled(run)) else {
        let cause = "its spec was edited after it had ended".to_owned();
        record.failure.get_or_insert((Reason::InvalidSpec, cause));
        return Some(record);
    };
    if !status.judgement.objectives.is_empty() {
        await_analysis(planner, run)?;
    }
    let is_truncated = status.summary.results_truncated;
    let samples = is_truncated.then(|| Samples::of(state, run.meta.uid, &experiment, status));
    if let Some(samples) = &samples {
        let mut progress = status.progress.clone();
        _ = retention::await_samples(planner, run, &experiment, &mut progress);
        if (samples.missing.iter()).any(|it| !progress.lost.contains(it.index)) {
            return None;
        }
        let loss = retention::loss_message(&progress).map(|it| (Reason::Lost, it));
        record.failure = record.failure.or(loss);
    }
    let (objectives, queries) = state.objectives_and_queries(run, &experiment.spec);
    let results = || {
        let whole = status.summary.results.iter().filter(|_| !is_truncated);
        let gathered = samples.iter().flat_map(|it| it.results(|_, _| true));
        let queried = query::results(queries, Some(&experiment));
        whole.cloned().chain(gathered).chain(queried)
    };
    history::add_results(&mut record, &experiment, objectives, results);
    Some(record)
}

/// Waits to see the Analysis that gave the verdict, which has the queries' values, unless it is gone.
fn await_analysis(planner: &mut Planner, run: &Run) -> Option<()> {
    let (state, namespace, name) = (planner.state, &run.meta.namespace, analysis_name(run));
    if let Some(analysis) = state.named(Kind::Analysis, namespace, &name) {
        let has_ended = analysis.common().is_some_and(|it| it.phase.is_final());
        return (has_ended || analysis.meta().deleting.is_some()).then_some(());
    }
    let uid = names::placeholder_uid(&format!("{} {name}", run.meta.uid));
    if !state.is_removed(uid) {
        planner.get(Kind::Analysis, namespace, &name, uid);
    }
    state.is_removed(uid).then_some(())
}
