//! Records what came of the trials that a search or a capacity test has chosen.
//!
//! An outcome stays in the Run's status. So the next choice needs neither the log nor a
//! BenchmarkJob, and no later edit of a definition changes what a trial meant.

use std::collections::BTreeSet;

use benchfold_events::{ChoiceOutcome, Criteria, FieldPath, Reason, glob_matches};
use itertools::Itertools;

use super::Scheduler;
use super::queries::query_results;
use crate::experiment::JobSlot;
use crate::judge::margin;
use crate::judge::objective::metric_of;
use crate::samples::Samples;
use crate::status::Report;
use crate::validation::criteria::check_criteria_fit;
use crate::{query, validation};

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
            choice.step.clone_from(&slot.step.name);
        }
        true
    }

    /// Copies the objectives of a definition. A report with a final phase fails the Run.
    fn freeze_criteria(&mut self) -> Result<(), Report> {
        let (experiment, meta) = (self.experiment, &self.run.meta);
        let analysis = experiment
            .spec
            .analysis
            .as_ref()
            .filter(|_| self.progress.criteria.is_none());
        let Some((analysis, name)) = analysis.and_then(|it| Some((it, it.definition.as_ref()?)))
        else {
            return Ok(());
        };
        let started = self.run.status.as_ref().and_then(|it| it.start_time);
        let deadline = started.unwrap_or(self.planner.now) + analysis.deadline();
        let criteria = self.planner.state.criteria(&meta.namespace, analysis);
        let criteria = criteria.map_err(|cause| match self.planner.has_passed(deadline) {
            true => Report::ended(Reason::MissingReference, cause),
            false => Report::waiting(Reason::MissingReference, cause),
        })?;
        let (examples, path) = (experiment.with_examples(), FieldPath::spec());
        let trial = examples.as_ref().map(|it| (meta, it, it.trials().start));
        let names = query::variables(meta, trial, &analysis.args);
        check_criteria_fit(&criteria, Some(&experiment.spec), &path)
            .and_then(|()| {
                validation::queries::check(&criteria, &names, experiment.trial_count(), &path)
            })
            .and_then(|()| validation::search::check_size(experiment, &criteria.objectives))
            .map_err(|error| {
                Report::ended(
                    Reason::InvalidSpec,
                    format!("AnalysisDefinition {name}: {error}"),
                )
            })?;
        self.progress.criteria = Some(Box::new(criteria));
        Ok(())
    }

    /// Gives each chosen trial its outcome. All of them have ended.
    pub(super) fn await_outcomes(&mut self) -> Result<(), Report> {
        let (experiment, spec) = (self.experiment, &*self.experiment.spec);
        let Some(adaptive) = experiment
            .strategy
            .as_adaptive()
            .filter(|_| self.progress.failure.is_none())
        else {
            return Ok(());
        };
        if adaptive.choice_count() != self.progress.choices.len() {
            return Err(Report::ended(
                Reason::InvalidSpec,
                "its status names a cell that its spec lacks",
            ));
        }
        self.freeze_criteria()?;
        let objectives = self.progress.objectives(spec).iter();
        let steering = Criteria {
            objectives: objectives
                .filter(|it| margin::is_steering(spec, it))
                .cloned()
                .collect(),
            total_score: None,
        };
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
            let choice = &mut self.progress.choices[at];
            if !has_run || value.is_none() && spec.search.is_some() {
                let measured = spec
                    .best
                    .as_ref()
                    .map_or(&spec.steps[0].name, |it| &it.step);
                choice
                    .step
                    .clone_from(failed_setup.map_or(measured, |it| &it.step.name));
                choice.outcome = Some(ChoiceOutcome::Failed);
                continue;
            }
            choice.outcome = Some(match worst {
                Some((_, None)) => ChoiceOutcome::NoData,
                Some((_, Some(excess))) if excess > 0.0 => ChoiceOutcome::Missed,
                _ => ChoiceOutcome::Passed,
            });
            if let Some((objective, _)) =
                worst.filter(|_| choice.outcome != Some(ChoiceOutcome::Passed))
            {
                choice.objective.clone_from(&objective.name);
            }
            if spec.search.is_some() && !choice.is_unmeasured() {
                (choice.value, choice.excess) = (value, worst.and_then(|it| it.1));
            }
        }
        Ok(())
    }
}
