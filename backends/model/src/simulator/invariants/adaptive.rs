//! Checks of searches and capacity tests.

use benchfold_events::{
    BenchmarkJob, BestCell, Capacity, Choice, ChoiceOutcome, MetricResult, Parameters, Phase,
    RecordedResult, Reduce, Run, RunRecord, RunStatus, ScenarioSpec, SearchStage, Stage, Uid,
    json_number,
};
use itertools::Itertools;

use super::placement;
use crate::simulator::environment::output::{LOAD, SETTING, SPEED, is_slow, load_limits};
use crate::simulator::{CheckResult, Invariant, World};

/// The values that a choice stands for.
fn values_of(spec: &ScenarioSpec, choice: &Choice) -> Parameters {
    let spec = std::sync::Arc::new(spec.clone()).with_ranges_listed();
    let cell = spec.matrix.iter().zip(&choice.cell);
    let values = cell.map(|(axis, at)| axis.values[*at as usize].clone());
    Parameters(
        spec.cell_names()
            .cloned()
            .zip(values.chain(choice.load.map(json_number)))
            .collect(),
    )
}

fn has_values(own: &Parameters, wanted: &Parameters) -> bool {
    wanted
        .0
        .iter()
        .all(|(name, value)| own.0.get(name) == Some(value))
}

/// A choice stays as it is, but for getting its outcome once.
pub(super) fn check_choices(old: &Run, new: &Run) -> CheckResult {
    let [old, new] = [old, new].map(|it| {
        it.status
            .as_ref()
            .map_or(&[][..], |it| &it.progress.choices)
    });
    let trial = |it: &Choice| (it.build, it.cell.clone(), it.load, it.repetition, it.stage);
    let is_kept = |(old, new): (&Choice, &Choice)| {
        trial(old) == trial(new) && (old.outcome.is_none() || old == new)
    };
    let grows = old.len() <= new.len() && old.iter().zip(new).all(is_kept);
    Invariant::Final.require(grows, "changes a trial that it has chosen")
}

/// Of all their trials, the store gets just the best cells' values, or the capacities.
pub(super) fn check_record(
    spec: &ScenarioSpec,
    status: &RunStatus,
    record: &RunRecord,
) -> CheckResult {
    let is_of_trials =
        |it: &&RecordedResult| spec.steps.iter().any(|step| step.name == it.series.step);
    let stored = record.results.iter().filter(is_of_trials).collect_vec();
    let is_own = |it: &&RecordedResult| {
        let mut results = status.summary.results.iter();
        let is_same =
            |own: &MetricResult| own.metric == it.series.metric && own.samples == it.samples;
        spec.capacity.is_none() || it.series.metric == Capacity::METRIC && results.any(is_same)
    };
    let is_named = |it: &&RecordedResult| {
        [SETTING, LOAD]
            .iter()
            .all(|name| !it.series.parameters.0.contains_key(*name))
    };
    let is_stored = |best: &BestCell| {
        let mut speeds = stored.iter().filter(|it| it.series.metric == SPEED);
        speeds.any(|it| {
            Reduce::Mean
                .of(&it.samples)
                .is_some_and(|it| (it - best.value).abs() < 1e-9)
        })
    };
    // After a failure, some samples may be lost or in doubt.
    let is_whole = status.progress.failure.is_some()
        || !spec.triggers.is_empty()
        || status.summary.best.iter().all(is_stored);
    let is_right = status.summary.results_truncated || is_whole && stored.iter().all(is_own);
    Invariant::Stored.require(
        is_right && stored.iter().all(is_named),
        "is stored with other samples",
    )
}

impl World {
    /// The jobs of each choice of a Run that has ended.
    fn jobs_by_choice(
        &self,
        run: Uid,
        spec: &ScenarioSpec,
        status: &RunStatus,
    ) -> Vec<Vec<&BenchmarkJob>> {
        let jobs = (0..status.progress.total).flat_map(|it| self.history.jobs_at(run, it));
        let jobs = jobs.filter_map(|job| Some((placement(job)?.trial, job)));
        let mut by_trial = jobs.into_group_map();
        let (mut warm, mut trial) = (Vec::new(), 0);
        let of_choice = |choice: &Choice| {
            let fixed = spec.searched_axes().zip(&choice.cell).filter(|it| !it.0.1);
            let group = (choice.build, fixed.map(|it| *it.1).collect_vec());
            trial += if warm.contains(&group) {
                1
            } else {
                1 + spec.warmup
            };
            warm.push(group);
            by_trial.remove(&trial).unwrap_or_default()
        };
        status.progress.choices.iter().map(of_choice).collect()
    }

    pub(super) fn check_adaptive(
        &mut self,
        run: Uid,
        spec: &ScenarioSpec,
        status: &RunStatus,
    ) -> CheckResult {
        let (progress, phase) = (&status.progress, status.common.phase);
        let jobs = self.jobs_by_choice(run, spec, status);
        for (choice, jobs) in progress.choices.iter().zip(&jobs) {
            let values = values_of(spec, choice);
            let is_excluded = spec.exclude.iter().any(|it| has_values(&values, it));
            Invariant::Planned.require(!is_excluded, "chooses a cell that is excluded")?;
            let build = spec.builds.get(choice.build as usize).map(|it| &it.name);
            let is_own = |job: &&BenchmarkJob| {
                job.spec
                    .get()
                    .is_ok_and(|it| has_values(&it.parameters, &values))
                    && placement(job)
                        .is_some_and(|it| it.stage == Stage::Trial && it.build.as_ref() == build)
            };
            Invariant::Planned.require(
                jobs.iter().all(is_own),
                "runs another trial than it has chosen",
            )?;
            let speeds = jobs
                .iter()
                .filter_map(|it| it.status.as_ref()?.metrics.get(&spec.best.as_ref()?.metric))
                .collect_vec();
            let is_measured = choice.value.is_none_or(|it| speeds.contains(&it));
            Invariant::Once.require(
                is_measured,
                "chooses by a value that its trial did not give",
            )?;
            let has_failed = jobs
                .iter()
                .filter_map(|it| placement(it))
                .any(|it| progress.failed.contains(it.index));
            let is_right =
                !has_failed || choice.outcome.is_none_or(|it| it == ChoiceOutcome::Failed);
            Invariant::Judged.require(is_right, "counts a trial that failed")?;
        }
        let is_explained = match phase {
            Phase::Succeeded => {
                progress.choices.iter().all(|it| it.outcome.is_some()) && progress.lost.count() == 0
            }
            Phase::Failed => progress.failure.is_some(),
            _ => progress.stopped.is_some(),
        };
        Invariant::Planned.require(
            is_explained,
            "ends in a phase that its trials do not bear out",
        )?;
        if phase != Phase::Succeeded {
            return Ok(());
        }
        let last = jobs
            .iter()
            .flatten()
            .filter_map(|it| placement(it))
            .map(|it| it.trial)
            .max();
        if progress.failed.count() > 0 {
            self.history.cover("success with failed trials");
        }
        if progress.choices.iter().any(|it| !it.queries.is_empty()) {
            self.history.cover("choice by a query");
        }
        match &spec.search {
            Some(search) => {
                Invariant::Planned
                    .require(last <= Some(search.trials()), "goes over its trials")?;
                self.check_best_cells(spec, status)
            }
            None => self.check_capacities(run, spec, status),
        }
    }

    fn check_best_cells(&mut self, spec: &ScenarioSpec, status: &RunStatus) -> CheckResult {
        let is_within = spec.best.iter().any(|it| it.within_objectives);
        for best in &status.summary.best {
            let is_own = |it: &&Choice| {
                values_of(spec, it) == best.parameters
                    && spec.builds.get(it.build as usize).map(|it| &it.name) == best.build.as_ref()
            };
            let own = status.progress.choices.iter().filter(is_own).collect_vec();
            let has_passed = own.iter().all(|it| !it.is_unmeasured())
                && own
                    .last()
                    .is_some_and(|it| it.outcome == Some(ChoiceOutcome::Passed));
            Invariant::Judged.require(has_passed, "has a best cell that fails")?;
            let verified = own
                .iter()
                .filter(|it| it.stage == Some(SearchStage::Verify));
            let values = verified.filter_map(|it| it.value).collect_vec();
            let is_fresh = values.len() == best.verified as usize
                && (values.is_empty()
                    || (values.iter().sum::<f64>() / values.len() as f64 - best.value).abs()
                        < 1e-9);
            Invariant::Judged.require(
                is_fresh,
                "gives its best cell a value from the samples that chose it",
            )?;
            if !values.is_empty() && best.parameters.0.get(SETTING).is_some_and(|it| it == 5) {
                self.history
                    .cover(&format!("best setting, within objectives: {is_within}"));
            }
        }
        Ok(())
    }

    /// The simulated limits have no noise, so only accidents may keep one from being found.
    fn check_capacities(
        &mut self,
        run: Uid,
        spec: &ScenarioSpec,
        status: &RunStatus,
    ) -> CheckResult {
        let objectives = spec.analysis.as_ref().map(|it| &it.objectives);
        let (Some(test), false) = (
            &spec.capacity,
            objectives
                .into_iter()
                .flatten()
                .any(|it| it.query.is_some()),
        ) else {
            return Ok(());
        };
        Invariant::Judged.require(
            !status.summary.capacity.is_empty(),
            "succeeds without a capacity",
        )?;
        // Only a generated Scenario has these limits.
        for found in status
            .summary
            .capacity
            .iter()
            .filter(|_| test.parameter == LOAD)
        {
            let (slows, crashes) =
                load_limits(is_slow(run) && found.build.as_deref() != Some("base"));
            let (limit, cause) = match objectives {
                Some(_) => (slows, SPEED),
                None => (crashes, "step load"),
            };
            let choices = status.progress.choices.iter();
            let accidents = choices
                .filter(|it| it.is_unmeasured() && (it.load <= Some(crashes) || it.step != "load"))
                .collect_vec();
            // Several can use up the trials.
            if accidents.len() > 3 || accidents.iter().any(|it| it.load == found.fails_at) {
                Invariant::Judged.require(found.value <= limit, "finds too high a capacity")?;
                continue;
            }
            let is_right = match found.fails_at {
                _ if limit >= test.to => found.value == test.to && found.limited_by == "to",
                _ if limit < test.from => found.value == 0.0 && found.limited_by == "from",
                Some(above) => {
                    (found.value..above).contains(&limit)
                        && above <= (1.3 * found.value).max(found.value + 1.0) + 1e-9
                        && found.limited_by == cause
                }
                None => false,
            };
            Invariant::Judged.require(
                is_right,
                format_args!("finds {found:?}, and the limit is {limit}"),
            )?;
            self.history
                .cover(&format!("capacity limited by {}", found.limited_by));
        }
        Ok(())
    }
}
