//! Asks the Run's strategy whether more trials follow.

use benchfold_events::{Metric, Phase, RunStatus, glob_matches};

use super::Scheduler;
use crate::judge;
use crate::run::results::retention;
use crate::samples::Samples;
use crate::status::truncate_message;
use crate::strategy::{Decision, Observations};

impl Scheduler<'_, '_> {
    /// Once the chosen trials have ended, records the strategy's next ones or skips all the rest.
    pub(super) fn choose_more_trials(&mut self) {
        let (chosen, all) = (self.experiment.chosen_trials(), self.experiment.trials());
        if !self.is_settled(&chosen) || self.is_settled(&all) {
            return;
        }
        let accounted =
            retention::await_samples(self.planner, self.run, self.experiment, self.progress);
        if let Err(report) = accounted {
            return self.reports.push(report);
        }
        let decision = match self.await_outcomes() {
            Ok(()) => self.decide(),
            Err(it) if let (Phase::Failed, Some(reason)) = (it.phase, it.reason) => {
                Decision::Fail(reason, truncate_message(it.message))
            }
            Err(report) => return self.reports.push(report),
        };
        let has_more = decision.record(self.progress);
        if !has_more {
            self.stop_and_skip(chosen.end..all.end);
        }
    }

    /// The stored status, with the latest progress.
    pub(super) fn status(&self) -> RunStatus {
        RunStatus {
            progress: self.progress.clone(),
            ..self.run.status.clone().unwrap_or_default()
        }
    }

    fn decide(&self) -> Decision {
        // A step may have listed the candidates since the status was stored.
        let experiment = &self.experiment.with_progress(self.progress);
        let (state, run) = (self.planner.state, self.run);
        let analysis = experiment.spec.analysis.as_ref();
        let criteria = analysis.and_then(|it| state.criteria(&run.meta.namespace, it).ok());
        let mut criteria = criteria.unwrap_or_default();
        // More trials give no more samples of a setup step.
        let is_in_trials = |step: &String| experiment.is_in_trials(step);
        (criteria.objectives).retain(|it| it.query.is_none() && it.step.iter().all(is_in_trials));
        let status = self.status();
        let samples = Samples::of(state, run.meta.uid, experiment, &status);
        // More repetitions do not narrow the spread between days, so a history is not read for this.
        let baseline = judge::Reference::of(run, state.profile_of(run), None);
        let results = match &experiment.spec.bisect {
            Some(bisect) => Vec::from_iter(samples.results(|_, metric| {
                let mut wanted = bisect
                    .metrics
                    .iter()
                    .map(|it| &*it.metric)
                    .chain([Metric::DURATION]);
                self.progress.bisection.iter().all(|it| it.series.is_none())
                    || wanted.any(|it| glob_matches(it, metric))
            })),
            // Its choices hold their own outcomes.
            None if experiment.spec.is_adaptive() => Vec::new(),
            None => samples.results_for(&criteria.objectives),
        };
        let failed = experiment.failed_setup(self.progress);
        experiment.strategy.decide(&Observations {
            has_failure: self.progress.failure.is_some(),
            is_compared: (self.progress.objectives(&experiment.spec).iter())
                .any(|it| it.regression.is_some()),
            seed: run.meta.uid.0.as_u64_pair().1,
            failed_builds: &Vec::from_iter(failed.filter_map(|it| it.variant.build)),
            results: &results,
            trial_of: &|index| experiment.slot(index)?.trial,
            judge: &|results| judge::judge(&criteria, results, Some(experiment), &[], baseline),
        })
    }
}
