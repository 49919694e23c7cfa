//! Asks the objectives' queries for each trial of a search or a capacity test, before the next.

use std::collections::BTreeSet;

use benchfold_events::{Answer, Criteria, MetricResult, Objective, QueryValue, Reason};

use super::Scheduler;
use crate::provider::QueryRequest;
use crate::state::RequestKey;
use crate::status::Report;
use crate::{analysis, query};

impl Scheduler<'_, '_> {
    /// The values of the objectives' queries over the trials that begin with these jobs.
    pub(super) fn await_answers(
        &mut self,
        criteria: &Criteria,
        trials: &BTreeSet<u32>,
    ) -> Result<Vec<(u32, QueryValue)>, Report> {
        let (state, meta, experiment) = (self.planner.state, &self.run.meta, self.experiment);
        let Some(spec) = &experiment.spec.analysis else {
            return Ok(Vec::new());
        };
        let windows =
            analysis::windows::over_trials(criteria, state, self.run, self.progress, experiment);
        let asked = Vec::from_iter(windows.iter().filter_map(|window| {
            let objective = criteria
                .objectives
                .iter()
                .find(|it| it.name == window.objective)?;
            let provider = objective.provider.as_deref()?;
            let delay = (spec.ingestion_delay)
                .unwrap_or_else(|| state.ingestion_delay(&meta.namespace, provider));
            let job = window.job.filter(|it| trials.contains(it))?;
            Some((objective, provider, job, window, window.to + delay))
        }));
        if let Some(cause) = asked.iter().find_map(|it| it.3.no_data.clone()) {
            return Err(Report::ended(Reason::Lost, cause));
        }
        let due = asked.iter().map(|it| it.4).max();
        if due.is_some_and(|it| !self.planner.has_passed(it)) {
            let message = "waiting for the providers to take in the last trial's data";
            return Err(Report::waiting(Reason::WaitingForData, message));
        }
        let mut values = Vec::new();
        for (objective, provider, job, window, due) in asked {
            let id = format!("{job}.{}", objective.name);
            let answer = match state.notes(meta.uid).answers.get(&id) {
                Some((_, answer)) => Ok(answer.clone()),
                None => QueryRequest {
                    id: id.clone(),
                    provider,
                    text: objective.query.as_deref().unwrap_or_default(),
                    names: query::variables(meta, Some((meta, experiment, job)), &spec.args),
                    window: (window.from, window.to),
                    reduce: objective.reduce.unwrap_or_default(),
                }
                .send(self.planner, &meta.namespace),
            };
            match answer {
                Ok(Answer::Value(value)) => values.push((
                    job,
                    QueryValue {
                        objective: objective.name.clone(),
                        value,
                    },
                )),
                Ok(Answer::NoData(_)) => {}
                Err(None) => return Err(Report::running("the last trial's queries are under way")),
                Err(Some(report)) => {
                    let backoff = self.planner.backoff(&RequestKey::Query(id));
                    // Without a provider, the query is not tried again, and so never fails again.
                    let is_tried = report.reason != Some(Reason::MissingReference);
                    let is_overdue = match backoff.filter(|_| is_tried) {
                        Some(backoff) => backoff.has_failed_for(spec.deadline()),
                        None => self.planner.has_passed(due + spec.deadline()),
                    };
                    return Err(match is_overdue {
                        true => Report::ended(
                            Reason::Timeout,
                            format!("the deadline passed: {}", report.message),
                        ),
                        false => report,
                    });
                }
            }
        }
        Ok(values)
    }
}

pub(super) fn query_results<'a>(
    objectives: &[Objective],
    values: impl Iterator<Item = &'a QueryValue> + Clone,
) -> impl Iterator<Item = MetricResult> {
    let result = move |objective: &Objective| MetricResult {
        metric: objective.name.clone(),
        samples: Vec::from_iter(
            values
                .clone()
                .filter(|it| it.objective == objective.name)
                .map(|it| it.value),
        ),
        ..MetricResult::default()
    };
    objectives
        .iter()
        .filter(|it| it.query.is_some())
        .map(result)
}
