//! Lists the queries that an Analysis needs, each with its window of time.

use std::collections::BTreeMap;

use benchfold_events::{
    BenchmarkJobStatus, Criteria, Metric, Objective, Phase, Progress, QueryStatus, Run, Span,
    Stage, Step, Time,
};

use crate::experiment::Experiment;
use crate::state::State;

pub(super) fn over_window(criteria: &Criteria, (from, to): (Time, Time)) -> Vec<QueryStatus> {
    let query = |objective: &Objective| QueryStatus {
        objective: objective.name.clone(),
        from,
        to,
        ..QueryStatus::default()
    };
    let asking = criteria.objectives.iter().filter(|it| it.query.is_some());
    asking.map(query).collect()
}

/// One query for each objective and successful trial, over the time that its containers ran.
pub(crate) fn over_trials(
    criteria: &Criteria,
    state: &State,
    run: &Run,
    progress: &Progress,
    experiment: &Experiment,
) -> Vec<QueryStatus> {
    let mut queries = Vec::new();
    for objective in criteria.objectives.iter().filter(|it| it.query.is_some()) {
        let succeeded = &progress.succeeded;
        let is_meant = |step: &Step| match &objective.step {
            Some(name) => *name == step.name,
            None => !step.service,
        };
        let indexes = succeeded
            .iter()
            .take_while(|it| *it < experiment.job_count());
        let slots = indexes.filter_map(|it| experiment.slot(it)).filter(|slot| {
            slot.stage == Stage::Trial
                && slot.group.clone().all(|index| succeeded.contains(index))
                && is_meant(slot.step)
        });
        let mut windows: BTreeMap<u32, Option<(Time, Time)>> = BTreeMap::new();
        for slot in slots {
            let existing = state.job_statuses_from(run.meta.uid, slot.index);
            let existing = existing.take_while(|(index, _)| *index == slot.index);
            let deleted = state.notes(run.meta.uid).departed.get(&slot.index);
            let mut statuses = deleted.into_iter().chain(existing.map(|it| it.1));
            let own = statuses.find_map(|it| window_of(it, slot.step));
            let window = windows.entry(slot.group.start).or_insert(own);
            *window = window.zip(own).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        }
        for (job, window) in windows {
            let (from, to) = window.unwrap_or((run.meta.created, run.meta.created));
            let unknown = "a trial's BenchmarkJob is gone, and with it the time when it ran";
            queries.push(QueryStatus {
                objective: objective.name.clone(),
                job: Some(job),
                from,
                to,
                value: None,
                no_data: window.is_none().then(|| unknown.to_owned()),
            });
        }
    }
    queries
}

fn window_of(status: &BenchmarkJobStatus, step: &Step) -> Option<(Time, Time)> {
    let attempt = status.attempts.last();
    let attempt = attempt.filter(|_| status.common.phase == Phase::Succeeded)?;
    // The attempt's own end is later than its container's by as long as the controller was away.
    let duration = status.metrics.get(Metric::DURATION);
    let duration = duration.filter(|_| step.completions.is_none());
    let ended = (attempt.start_time.zip(duration))
        .map(|(start, seconds)| start + Span::millis((seconds * 1000.0).max(1.0) as u64));
    let from = attempt.start_time.unwrap_or(attempt.due_time);
    Some((from, ended.unwrap_or(attempt.end.as_ref()?.time)))
}
