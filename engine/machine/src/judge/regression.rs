//! Compares a build with the base, or a Run with the Profile's baseline or a branch's history.

use std::collections::BTreeMap;

use benchfold_events::{
    Check, Comparison, Grade, Metric, MetricResult, Objective, SeriesKey, Step,
};
use benchfold_statistics::{
    CompareInput, CompareOptions, Direction, Finding, Look, PointNoise, compare_all,
};
use itertools::Itertools;

use super::Evidence;
use super::baseline::indicator_name;
use super::objective::resolution;
use crate::metric::as_direction;

/// A check that is not final yet: a comparison may still change it.
pub(super) struct Case<'a> {
    pub(super) check: Check,
    /// Orders checks of one grade: how far the value is into a bad region, or has got worse.
    pub(super) severity: f64,
    pub(super) objective: &'a Objective,
    pub(super) row: Option<&'a MetricResult>,
    pub(super) against: CompareWith<'a>,
    /// The position of its build and cell among those of its step.
    pub(super) position: Option<u32>,
    /// Its step, if that is of the setup or teardown.
    pub(super) around: Option<&'a Step>,
    /// The base's check does not show this.
    pub(super) misses_target: bool,
}

#[derive(Clone, Copy)]
pub(super) enum CompareWith<'a> {
    /// It is the base itself.
    Nothing,
    Base(Option<&'a MetricResult>),
    Baseline,
    /// It is a new benchmark, beside others that are compared.
    New,
}

impl<'a> Case<'a> {
    pub(super) fn decided(objective: &'a Objective, check: Check) -> Self {
        Self {
            check,
            severity: 0.0,
            objective,
            row: None,
            against: CompareWith::Nothing,
            position: None,
            around: None,
            misses_target: false,
        }
    }

    /// Whether it is the base, and has nothing of its own to report.
    pub(super) fn is_only_base(&self) -> bool {
        self.objective.regression.is_some()
            && self.check.result == Grade::Info
            && self.check.message.is_empty()
    }

    fn conclude(&mut self, grade: Grade, message: String, severity: f64) {
        if grade > self.check.result || grade == self.check.result && self.check.message.is_empty()
        {
            (self.check.result, self.check.message, self.severity) = (grade, message, severity);
        }
    }

    fn compare_input(
        &self,
        head: &MetricResult,
        evidence: &Evidence,
    ) -> Result<(Vec<f64>, Vec<f64>, CompareOptions), &'static str> {
        let history = evidence.history_of(head);
        let history = history.filter(|_| matches!(self.against, CompareWith::Baseline));
        let (base, samples, paired) = match self.against {
            CompareWith::Base(Some(base)) if base.unit != head.unit => {
                return Err("cannot be compared: the base has another unit");
            }
            // Their builds get to their best cell or load at different times.
            CompareWith::Base(Some(base))
                if evidence.experiment.is_some_and(|it| it.spec.is_adaptive()) =>
            {
                (base.samples.clone(), head.samples.clone(), false)
            }
            CompareWith::Base(Some(base)) => {
                let (base, head) = same_rounds(base, head, evidence).into_iter().unzip();
                (base, head, true)
            }
            CompareWith::Base(None) | CompareWith::Nothing | CompareWith::New => {
                return Err("cannot be compared: the base has no sample");
            }
            CompareWith::Baseline if let Some(read) = &evidence.history => {
                let lack = match read.contains_key(&SeriesKey::of(head).to_string()) {
                    true => "cannot be compared: the branch has no points of it on this testbed",
                    false => "cannot be compared: its points were not read from the results store",
                };
                (
                    history.ok_or(lack)?.points.clone(),
                    head.samples.clone(),
                    false,
                )
            }
            CompareWith::Baseline => {
                let experiment = evidence.experiment;
                let experiment =
                    experiment.ok_or("cannot be compared: a single value has no base")?;
                if experiment.spec.profile.is_none() {
                    return Err("cannot be compared: there is no earlier build");
                }
                let baseline = evidence.baselines.get(indicator_name(head).as_str());
                let lack = match evidence.is_profile_full {
                    true => {
                        "has no baseline, as the Profile has no room for it; judge fewer metrics, or compare builds"
                    }
                    false => {
                        "has no baseline yet; the Profile takes it from the first Run that succeeds"
                    }
                };
                let (baseline, unit) = baseline.ok_or(lack)?;
                if **unit != head.unit {
                    return Err(
                        "cannot be compared: the baseline has another unit, and so starts anew",
                    );
                }
                (baseline.to_vec(), head.samples.clone(), false)
            }
        };
        let better = (self.objective.better.or(head.better)).or(history.and_then(|it| it.better));
        let better =
            as_direction(better.ok_or("cannot be compared: the objective needs `better`")?);
        let spec = evidence.experiment.map(|it| &*it.spec);
        let resolution = resolution(spec, &head.metric, &base, &samples);
        let regression = self.objective.regression.as_ref();
        let threshold = regression.and_then(|it| it.threshold.as_ref());
        let experiment = evidence.experiment.filter(|_| history.is_none());
        // A setup or teardown step is not repeated.
        let experiment = experiment.filter(|it| it.is_in_trials(&head.step));
        let look = match experiment.and_then(|it| it.strategy.repetition_limit()) {
            Some(limit) if samples.len() < limit as usize => Look::Interim,
            Some(_) => Look::Last,
            None => Look::Only,
        };
        let options = CompareOptions {
            better,
            threshold: threshold.map_or(CompareOptions::THRESHOLD, |threshold| threshold.value()),
            paired,
            comparisons: 1,
            history: history.map(|it| PointNoise {
                std_dev: it.sample_std_dev,
                samples: it.samples_per_point,
            }),
            look,
            resolution,
        };
        Ok((base, samples, options))
    }
}

/// The samples from the rounds in which both gave one.
fn same_rounds(base: &MetricResult, head: &MetricResult, evidence: &Evidence) -> Vec<(f64, f64)> {
    let by_round = |result: &MetricResult| -> BTreeMap<u32, f64> {
        let slot = |index| evidence.experiment?.slot(index);
        let round = |index| Some(slot(index)?.trial.map_or(0, |it| it.repetition));
        let samples = result.jobs.iter().zip(&result.samples);
        BTreeMap::from_iter(samples.filter_map(|(index, value)| Some((round(index)?, *value))))
    };
    let head = by_round(head);
    let paired = |(round, base)| Some((base, *head.get(&round)?));
    by_round(base).into_iter().filter_map(paired).collect()
}

/// Makes all comparisons of one judgement together, to correct for their number.
pub(super) fn compare<'a: 'b, 'b>(
    cases: impl Iterator<Item = &'b mut Case<'a>>,
    evidence: &Evidence,
) {
    let mut asked = Vec::new();
    for case in cases.filter(|case| case.objective.regression.is_some()) {
        match case.row.map(|head| case.compare_input(head, evidence)) {
            _ if matches!(case.against, CompareWith::Nothing) => {}
            Some(_) if matches!(case.against, CompareWith::New) => {
                case.conclude(Grade::Info, "is new, and has no base yet".to_owned(), 0.0)
            }
            Some(Ok(input)) => asked.push((case, input)),
            Some(Err(cause)) => case.conclude(Grade::NoData, cause.to_owned(), 0.0),
            None => {}
        }
    }
    let inputs = asked.iter().map(|(_, (base, head, options))| CompareInput {
        base,
        head,
        options: *options,
    });
    let answers = compare_all(&inputs.collect_vec());
    for ((case, (base, head, options)), found) in asked.into_iter().zip(answers) {
        let percent = |fraction: f64| format!("{:+.1}%", fraction * 100.0);
        let mut change = found.change.map_or("an unknown share".to_owned(), percent);
        if let Some((low, high)) = found.interval {
            change += &format!(" ({} to {})", percent(low), percent(high));
        }
        if found.slow_runs > 0 {
            let (slow, all) = (found.slow_runs, head.len());
            change += &format!(" on average, with {slow} of {all} trials far worse");
        }
        let history = case.row.and_then(|it| evidence.history_of(it));
        if let Some(history) = history.filter(|_| options.history.is_some()) {
            change += &match (base.len(), &history.open_alert) {
                (1, _) => " against the branch's only point".to_owned(),
                (count, None) => format!(" against the branch's last {count} points"),
                (count, Some(id)) => format!(" against {count} points before open alert {id}"),
            };
        }
        let (comparison, grade) = match found.finding {
            Finding::Regression => (Comparison::Regression, Grade::Fail),
            Finding::Improvement => (Comparison::Improvement, Grade::Pass),
            Finding::Unchanged => (Comparison::Unchanged, Grade::Pass),
            Finding::Inconclusive => (Comparison::Inconclusive, Grade::NoData),
        };
        let message = match found.finding {
            Finding::Regression => format!("regressed by {change}"),
            Finding::Improvement => format!("improved by {change}"),
            Finding::Unchanged => format!("is unchanged: {change}"),
            Finding::Inconclusive => {
                let spec = evidence.experiment.map(|it| &it.spec);
                let is_coarse = base
                    .iter()
                    .any(|it| options.resolution > options.threshold * it);
                let remedy = match found.repetitions_needed {
                    _ if spec.is_some_and(|it| it.search.is_some()) => {
                        "; more `search.trials` give its best cell more samples"
                    }
                    _ if is_coarse && spec.is_some_and(|it| it.capacity.is_some()) => {
                        "; `capacity.resolution` is coarser than the threshold"
                    }
                    Some(count) if count as usize <= head.len() => {
                        "; the baseline has too few samples"
                    }
                    Some(count) => &format!("; about {count} repetitions would settle it"),
                    None if options.history.is_some() => "",
                    None if head.len().min(base.len()) < 2 => "; it needs more repetitions",
                    None if case.check.metric == Metric::DURATION => {
                        "; let the step run longer, or parse the tool's own figure"
                    }
                    None => "",
                };
                format!("changed by {change}, which is inconclusive{remedy}")
            }
        };
        (case.check.comparison, case.check.change) = (Some(comparison), found.change);
        (case.check.low, case.check.high) = found.interval.unzip();
        let loss = match (found.change, options.better) {
            (Some(change), Direction::Lower) => change,
            (Some(change), Direction::Higher) => 0.0 - change,
            // From a base of zero, there is no relative change.
            (None, _) if grade == Grade::Fail => f64::INFINITY,
            (None, _) => 0.0,
        };
        case.conclude(grade, message, loss);
    }
}
