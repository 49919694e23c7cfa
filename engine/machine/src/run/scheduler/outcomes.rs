//! Records what came of the trials that a search or a capacity test has chosen.
//!
//! An outcome stays in the Run's status. So the next choice needs neither the log nor a
//! BenchmarkJob, and no later edit of a definition changes what a trial meant.

use std::collections::BTreeSet;

use benchfold_events::{
    Answer, Choice, ChoiceOutcome, Criteria, FieldPath, MetricResult, Objective, QueryValue,
    Reason, glob_matches,
};
use itertools::Itertools;

use super::Scheduler;
use crate::experiment::JobSlot;
use crate::judge::margin;
use crate::judge::objective::metric_of;
use crate::provider::QueryRequest;
use crate::samples::Samples;
use crate::state::RequestKey;
use crate::status::Report;
use crate::validation::criteria::check_criteria_fit;
use crate::{analysis, query};

impl Scheduler<'_, '_> {
    /// Notes a failure that the strategy learns from. Returns false for one that fails the Run.
    pub(super) fn learn_from_failure(&mut self, slot: &JobSlot, reason: Reason) -> bool {
        let (spec, adaptive) = (
            &self.experiment.spec,
            self.experiment.strategy.as_adaptive(),
        );
        if !adaptive.is_some_and(|it| it.learns_from(reason)) {
            return false;
        }
        let Some(trial) = slot.trial else {
            // The trials that need it are skipped, and so have failed.
            let mut searched = spec.searched_axes().filter(|it| it.1);
            return self.experiment.setup().contains(&slot.index)
                && searched.any(|(axis, _)| slot.step.is_for_each(&axis.name));
        };
        let at = trial.choice.filter(|_| !trial.is_warmup);
        let choice = at.and_then(|at| self.progress.choices.get_mut(at as usize));
        if let Some(choice) = choice.filter(|it| it.outcome.is_none()) {
            (choice.outcome, choice.reason) = (Some(ChoiceOutcome::Failed), Some(reason));
            choice.cause.clone_from(&slot.step.name);
        }
        true
    }

    /// The objectives, once they are known. A report with a final phase fails the Run.
    fn await_criteria(&mut self) -> Result<Criteria, Report> {
        let (spec, meta) = (&self.experiment.spec, &self.run.meta);
        let Some(analysis) = &spec.analysis else {
            return Ok(Criteria::default());
        };
        let started = self.run.status.as_ref().and_then(|it| it.start_time);
        let deadline = started.unwrap_or(self.planner.now) + analysis.deadline();
        let criteria = self.planner.state.criteria(&meta.namespace, analysis);
        let criteria = criteria.map_err(|cause| match self.planner.has_passed(deadline) {
            true => Report::ended(Reason::MissingReference, cause),
            false => Report::waiting(Reason::MissingReference, cause),
        })?;
        let name = analysis.definition.as_deref().unwrap_or_default();
        check_criteria_fit(&criteria, Some(spec), &FieldPath::spec()).map_err(|error| {
            Report::ended(
                Reason::InvalidSpec,
                format!("AnalysisDefinition {name}: {error}"),
            )
        })?;
        Ok(criteria)
    }

    /// Gives each chosen trial its outcome. All of them have ended.
    pub(super) fn await_outcomes(&mut self) -> Result<(), Report> {
        if !self.experiment.spec.is_adaptive() || self.progress.failure.is_some() {
            return Ok(());
        }
        let (experiment, spec) = (self.experiment, &*self.experiment.spec);
        let mut steering = self.await_criteria()?;
        (steering.objectives).retain(|it| margin::is_steering(spec, it));
        let choices = &self.progress.choices;
        let trials =
            (0..experiment.strategy.chosen_trials()).filter_map(|it| experiment.strategy.trial(it));
        let open = Vec::from_iter(trials.filter(|it| !it.is_warmup).filter_map(|trial| {
            let at = trial
                .choice
                .filter(|at| choices[*at as usize].outcome.is_none())?;
            Some((
                at as usize,
                experiment.jobs_of(trial.number..trial.number + 1),
            ))
        }));
        let first_jobs = BTreeSet::from_iter(open.iter().map(|it| it.1.start));
        let answers = self.await_answers(&steering, &first_jobs)?;
        let status = self.status();
        let samples = Samples::of(self.planner.state, self.run.meta.uid, experiment, &status);
        for (at, jobs) in open {
            let own = answers.iter().filter(|it| it.0 == jobs.start);
            self.progress.choices[at].queries = own.map(|it| it.1.clone()).collect();
            let choices = &self.progress.choices;
            // A search goes by all samples of the cell, and a capacity test by each trial's own.
            let is_same = |other: usize| {
                other == at
                    || other < at
                        && spec.search.is_some()
                        && (choices[other].build, &choices[other].cell)
                            == (choices[at].build, &choices[at].cell)
            };
            let is_wanted = |slot: &JobSlot, metric: &str| {
                spec.best
                    .iter()
                    .any(|it| it.step == slot.step.name && it.metric == metric)
                    || (steering.objectives.iter()).any(|it| glob_matches(metric_of(it), metric))
            };
            let of_cell =
                samples.among_trials(|trial| trial.choice.is_some_and(|it| is_same(it as usize)));
            let mut results = of_cell.results(is_wanted).collect_vec();
            let queried = (0..=at)
                .filter(|it| is_same(*it))
                .flat_map(|it| &choices[it].queries);
            results.extend(query_results(&steering.objectives, queried));
            let value = spec.best.as_ref().and_then(|best| {
                let result = results
                    .iter()
                    .find(|it| it.step == best.step && it.metric == best.metric)?;
                let mut samples = result.jobs.iter().zip(&result.samples);
                samples.find(|it| jobs.contains(&it.0)).map(|it| *it.1)
            });
            let has_run = jobs.clone().all(|it| self.progress.succeeded.contains(it));
            let worst = margin::worst(spec, &steering.objectives, &results);
            let failed_setup = experiment.slot(jobs.start).and_then(|slot| {
                let mut needed = experiment.setup_for(slot.variant);
                experiment.slot(needed.find(|it| self.progress.failed.contains(*it))?)
            });
            let (outcome, cause) = match worst {
                _ if let Some(slot) = failed_setup => (ChoiceOutcome::Failed, &*slot.step.name),
                _ if !has_run || value.is_none() && spec.search.is_some() => {
                    let step = spec
                        .best
                        .as_ref()
                        .map_or(&spec.steps[0].name, |it| &it.step);
                    (ChoiceOutcome::Failed, &**step)
                }
                Some((objective, excess)) if excess > 0.0 => {
                    (ChoiceOutcome::Missed, &*objective.name)
                }
                _ => (ChoiceOutcome::Passed, ""),
            };
            let is_measured = outcome != ChoiceOutcome::Failed && spec.search.is_some();
            self.progress.choices[at] = Choice {
                outcome: Some(outcome),
                cause: cause.to_owned(),
                value: value.filter(|_| is_measured),
                excess: worst.map(|it| it.1).filter(|_| is_measured),
                ..std::mem::take(&mut self.progress.choices[at])
            };
        }
        Ok(())
    }

    /// The values of the objectives' queries over the trials that begin with these jobs.
    fn await_answers(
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
        let mut values = Vec::new();
        for window in windows.into_iter().filter(|it| it.no_data.is_none()) {
            let mut objectives = criteria.objectives.iter();
            let objective = objectives.find(|it| it.name == window.objective);
            let Some((objective, job)) = objective.zip(window.job.filter(|it| trials.contains(it)))
            else {
                continue;
            };
            let (name, provider) = (
                &objective.name,
                objective.provider.as_deref().unwrap_or_default(),
            );
            let id = format!("{job}.{name}");
            let delay = (spec.ingestion_delay)
                .unwrap_or_else(|| state.ingestion_delay(&meta.namespace, provider));
            let due = window.to + delay;
            let answer = match state.notes(meta.uid).answers.get(&id) {
                Some((_, answer)) => Ok(answer.clone()),
                None if !self.planner.has_passed(due) => {
                    let message = format!(
                        "MetricsProvider {provider} gets {delay} to take in the last trial's data"
                    );
                    return Err(Report::waiting(Reason::WaitingForData, message));
                }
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
                        objective: name.clone(),
                        value,
                    },
                )),
                Ok(Answer::NoData(_)) => {}
                Err(None) => return Err(Report::running("the last trial's queries are under way")),
                Err(Some(report)) => {
                    let backoff = self.planner.backoff(&RequestKey::Query(id));
                    let is_overdue = match backoff {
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

fn query_results<'a>(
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
