//! Adds the checks up to a score and a verdict, by Keptn's rules. Missing data never passes.

use std::collections::BTreeMap;

use benchfold_events::{
    Check, Criteria, Grade, Indexes, Judgement, Metric, MetricResult, Objective, ObjectiveResult,
    Verdict,
};
use itertools::Itertools;

use super::cases::{Grid, MAX_MESSAGE_BYTES, cases_of};
use super::regression::Case;
use super::{Evidence, capacity, regression};
use crate::inspect::checks_in;
use crate::status::truncate_to;
use crate::template::pairs;

/// Judges single values, each under its objective's metric or name.
pub fn judge_values(criteria: &Criteria, values: &[Metric]) -> Judgement {
    let row = |metric: &Metric| MetricResult {
        metric: metric.name.clone(),
        unit: metric.unit.clone(),
        samples: vec![metric.value],
        ..MetricResult::default()
    };
    let results = Vec::from_iter(values.iter().map(row));
    let evidence = Evidence {
        results: &results,
        ..Evidence::default()
    };
    judge(criteria, &evidence)
}

pub(crate) fn judge(criteria: &Criteria, evidence: &Evidence) -> Judgement {
    let grid = Grid::of(evidence.experiment);
    let all = || criteria.objectives.iter();
    let mut cases = Vec::from_iter(all().map(|it| cases_of(it, evidence, &grid)));
    regression::compare(cases.iter_mut().flatten(), evidence);
    (cases.iter_mut().flatten()).for_each(|it| _ = capacity::qualify(it, evidence));
    // A search has judged its cells as it went.
    let swept = evidence.experiment.filter(|it| it.spec.search.is_none());
    let mut best = swept.iter().flat_map(|it| &it.spec.best);
    let is_within = best.any(|it| it.within_objectives);
    let mut candidates = Vec::from_iter((0..grid.size()).filter(|_| is_within));
    let objectives = all().zip(cases).map(|(it, cases)| ObjectiveResult {
        missed_by: take_missing(&mut candidates, it, &cases, &grid),
        ..result_of(it, cases)
    });
    let objectives = Vec::from_iter(objectives);

    let results = || all().zip(objectives.iter().map(|it| it.worst.result));
    // In half points, so that a percentage is compared exactly.
    let halves = |missing: Grade| -> u64 {
        let points = |(objective, grade)| match grade {
            Grade::NoData => half_points(objective, missing),
            _ => half_points(objective, grade),
        };
        results().map(points).sum()
    };
    let maximum: u64 = all().map(|it| half_points(it, Grade::Pass)).sum();
    let reaches = |halves: u64, percent: u32| halves * 100 >= u64::from(percent) * maximum;
    let worst = results().map(|(_, grade)| grade).max().unwrap_or_default();
    let vetoed =
        results().any(|(objective, grade)| objective.key_objective && grade == Grade::Fail);
    let verdict = match (criteria.total_score.filter(|_| maximum > 0), worst) {
        _ if vetoed => Verdict::Fail,
        (Some(total), _) if !reaches(halves(Grade::Pass), total.warning_percentage) => {
            Verdict::Fail
        }
        _ if objectives.iter().any(|it| gap_in(it).is_some())
            && (worst < Grade::Fail || criteria.total_score.is_some()) =>
        {
            Verdict::Inconclusive
        }
        (Some(total), _) if reaches(halves(Grade::NoData), total.pass_percentage) => Verdict::Pass,
        (Some(_), _) | (None, Grade::Warning) => Verdict::Warning,
        (None, Grade::Pass) => Verdict::Pass,
        (None, Grade::Fail) => Verdict::Fail,
        (None, Grade::Info | Grade::NoData) => Verdict::Inconclusive,
    };
    let checks = all().zip(&objectives);
    // A provider without data is no fault of the steps.
    let of_steps = checks.clone().filter(|(it, _)| it.query.is_none());
    let unmeasured = of_steps
        .filter(|_| verdict == Verdict::Inconclusive && evidence.experiment.is_some())
        .find_map(|(objective, it)| Some((objective, checks_in(it).find(|it| it.lacks_value())?)));
    let checks = checks.map(|(objective, result)| {
        let gap = gap_in(result).filter(|_| verdict == Verdict::Inconclusive);
        (objective, gap.is_some(), gap.unwrap_or(&result.worst))
    });
    let deciding = (checks.rev())
        .max_by_key(|(objective, is_gap, check)| (*is_gap, check.result, objective.key_objective))
        .map(|(objective, _, check)| (objective, check));
    let verdict_cause = match unmeasured.or(deciding) {
        Some((_, check)) if check.result == Grade::Pass => "every objective is met".to_owned(),
        Some((objective, check)) if check.result != Grade::Info => {
            format!("{}: {}", objective.name, check.message)
        }
        _ => "no objective has a target or a regression, so nothing was judged".to_owned(),
    };
    Judgement {
        verdict: Some(verdict),
        verdict_cause,
        node_warning: String::new(),
        unmeasured: unmeasured.is_some(),
        score: Some(halves(Grade::NoData) as f64 / 2.0),
        maximum_score: Some(maximum as f64 / 2.0),
        objectives,
    }
}

/// Takes those builds and cells out of `candidates` that are not shown to meet the objective.
fn take_missing(
    candidates: &mut Vec<u32>,
    objective: &Objective,
    cases: &[Case],
    grid: &Grid,
) -> Indexes {
    let mut missing = Indexes::default();
    if candidates.is_empty() || !has_criterion(objective) {
        return missing;
    }
    let mut is_met = BTreeMap::new();
    for case in cases {
        let holds = case.check.result <= Grade::Warning && !case.misses_target;
        *is_met.entry(case.position).or_insert(true) &= holds;
    }
    // An objective reads the trials, or else one step of the setup or teardown.
    let around = cases.iter().find_map(|it| it.around);
    let positions = around.map(|step| grid.positions_in(step));
    let misses = |at: &mut u32| {
        let own = positions.as_ref().map_or(Some(*at), |it| it[*at as usize]);
        is_met.get(&own) != Some(&true)
    };
    for at in candidates.extract_if(.., misses) {
        missing.insert(at, at);
    }
    missing
}

/// A check that lacks data. It need not be the worst, as another may have failed.
fn gap_in(result: &ObjectiveResult) -> Option<&Check> {
    checks_in(result).find(|check| check.result == Grade::NoData)
}

fn has_criterion(objective: &Objective) -> bool {
    objective.regression.is_some() || objective.target != Default::default()
}

fn half_points(objective: &Objective, grade: Grade) -> u64 {
    let halves = match grade {
        Grade::Pass if has_criterion(objective) => 2,
        Grade::Warning => 1,
        _ => 0,
    };
    halves * u64::from(objective.weight.unwrap_or(1))
}

fn result_of(objective: &Objective, mut cases: Vec<Case>) -> ObjectiveResult {
    cases.sort_by(|a, b| {
        (b.check.result.cmp(&a.check.result)).then(b.severity.total_cmp(&a.severity))
    });
    cases.retain(|case| !case.is_only_base());
    let mut checks = Vec::from_iter(cases.into_iter().map(|case| case.check));
    let has_several_steps = checks.iter().any(|check| check.step != checks[0].step);
    for check in checks.iter_mut().filter(|check| !check.message.is_empty()) {
        let step = has_several_steps.then(|| format!("step {}", check.step));
        let label = step.into_iter().chain(check.build.clone());
        let mut label = label.chain(pairs(&check.parameters)).join(", ");
        if !label.is_empty() {
            label = format!(" ({})", truncate_to(label, MAX_MESSAGE_BYTES / 2));
        }
        let message = format!("{}{label} {}", check.metric, check.message);
        check.message = truncate_to(message, MAX_MESSAGE_BYTES);
    }
    let worst = checks.first().cloned().unwrap_or_default();
    if checks.len() == 1 {
        checks.clear();
    }
    ObjectiveResult {
        name: objective.name.clone(),
        score: half_points(objective, worst.result) as f64 / 2.0,
        worst,
        checks,
        ..ObjectiveResult::default()
    }
}
