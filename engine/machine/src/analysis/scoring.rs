//! Judges results by objectives. Keptn's rules, but missing data never passes.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    Better, Check, Criteria, Grade, Judgement, Metric, MetricResult, Objective, ObjectiveResult,
    Parameters, ScenarioSpec, Step, Unit, Verdict, glob_matches, keys,
};

use super::regression::{self, Against, Case};
use super::target;
use crate::Experiment;
use crate::profile::{indicator_name, step_and_metric};
use crate::standing::bounded_to;
use crate::template::pairs;

const LONGEST_MESSAGE: usize = 400;
/// Of one objective. One gap decides as much as a million, and a Run that stopped early has those.
const MOST_GAPS_LISTED: usize = 1000;

/// What there is to judge.
#[derive(Default)]
pub(crate) struct Evidence<'a> {
    /// A query's samples stand under an empty step and its objective's name.
    pub(crate) results: &'a [MetricResult],
    /// Says which builds and cells must have a result.
    pub(crate) experiment: Option<&'a Experiment>,
    /// The Profile's baseline samples and their unit, by indicator.
    pub(crate) baselines: BTreeMap<&'a str, (&'a [f64], &'a Unit)>,
    /// Whether the Profile had no room for some of them.
    pub(crate) is_profile_full: bool,
    /// For an objective, why one of its queries gave no value.
    pub(crate) gaps: BTreeMap<&'a str, String>,
}

/// Judges single values, each under its objective's metric or name.
pub fn judge_values(criteria: &Criteria, values: &[Metric]) -> Judgement {
    let row = |metric: &Metric| MetricResult {
        metric: metric.name.clone(),
        unit: metric.unit.clone(),
        samples: vec![metric.value],
        ..MetricResult::default()
    };
    judge(
        criteria,
        &Evidence {
            results: &values.iter().map(row).collect::<Vec<_>>(),
            ..Evidence::default()
        },
    )
}

pub(crate) fn judge(criteria: &Criteria, evidence: &Evidence) -> Judgement {
    let grids = [None, evidence.experiment].map(Grid::of);
    let mut cases: Vec<Vec<Case>> = criteria
        .objectives
        .iter()
        .map(|objective| cases_of(objective, evidence, &grids))
        .collect();
    regression::compare(cases.iter_mut().flatten(), evidence);
    let objectives: Vec<_> = criteria
        .objectives
        .iter()
        .zip(cases)
        .map(|(objective, cases)| result_of(objective, cases))
        .collect();

    let results = || {
        criteria
            .objectives
            .iter()
            .zip(&objectives)
            .map(|(objective, result)| (objective, result.worst.result))
    };
    // In half points, so that a percentage is compared exactly.
    let halves = |hope: Grade| {
        results()
            .map(|(objective, grade)| {
                half_points(objective, if grade == Grade::NoData { hope } else { grade })
            })
            .sum::<u64>()
    };
    let maximum: u64 = criteria
        .objectives
        .iter()
        .map(|objective| half_points(objective, Grade::Pass))
        .sum();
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
    let checks = criteria.objectives.iter().zip(&objectives);
    // A provider without data is no fault of the steps.
    let of_steps = checks.clone().filter(|(it, _)| it.query.is_none());
    let unmeasured = of_steps
        .filter(|_| verdict == Verdict::Inconclusive && evidence.experiment.is_some())
        .find_map(|(objective, result)| {
            let mut checks = result.checks.iter().chain([&result.worst]);
            Some((objective, true, checks.find(|it| it.lacks_value())?))
        });
    let checks = checks.map(|(objective, result)| {
        let gap = gap_in(result).filter(|_| verdict == Verdict::Inconclusive);
        (objective, gap.is_some(), gap.unwrap_or(&result.worst))
    });
    let deciding = checks
        .rev()
        .max_by_key(|(objective, is_gap, check)| (*is_gap, check.result, objective.key_objective));
    let verdict_cause = match unmeasured
        .or(deciding)
        .map(|(objective, _, check)| (objective, check, check.result))
    {
        None | Some((.., Grade::Info)) => {
            "no objective has a target or a regression, so nothing was judged".to_owned()
        }
        Some((.., Grade::Pass)) => "every objective is met".to_owned(),
        Some((objective, check, _)) => format!("{}: {}", objective.name, check.message),
    };
    let (score, maximum_score) = (
        Some(halves(Grade::NoData) as f64 / 2.0),
        Some(maximum as f64 / 2.0),
    );
    Judgement {
        verdict: Some(verdict),
        verdict_cause,
        unmeasured: unmeasured.is_some(),
        score,
        maximum_score,
        objectives,
    }
}

/// A check that lacks data. It need not be the worst, as another may have failed.
fn gap_in(result: &ObjectiveResult) -> Option<&Check> {
    let mut checks = result.checks.iter().chain([&result.worst]);
    checks.find(|check| check.result == Grade::NoData)
}

fn half_points(objective: &Objective, grade: Grade) -> u64 {
    let has_criterion = objective.regression.is_some() || objective.target != Default::default();
    let halves = match grade {
        Grade::Pass if has_criterion => 2,
        Grade::Warning => 1,
        _ => 0,
    };
    halves * u64::from(objective.weight.unwrap_or(1))
}

fn result_of(objective: &Objective, mut cases: Vec<Case>) -> ObjectiveResult {
    cases.sort_by(|a, b| {
        (b.check.result.cmp(&a.check.result)).then(b.severity.total_cmp(&a.severity))
    });
    let mut checks: Vec<Check> = cases
        .into_iter()
        .filter(|case| !case.is_only_base())
        .map(|case| case.check)
        .collect();
    let has_several_steps = checks.iter().any(|check| check.step != checks[0].step);
    for check in checks.iter_mut().filter(|check| !check.message.is_empty()) {
        let step = has_several_steps.then(|| format!("step {}", check.step));
        let place = step
            .into_iter()
            .chain(check.build.clone())
            .chain(pairs(&check.parameters))
            .collect::<Vec<_>>()
            .join(", ");
        let place = if place.is_empty() {
            place
        } else {
            format!(" ({})", bounded_to(place, LONGEST_MESSAGE / 2))
        };
        check.message = bounded_to(
            format!("{}{place} {}", check.metric, check.message),
            LONGEST_MESSAGE,
        );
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
        left_out: 0,
    }
}

pub(crate) fn metric_of(objective: &Objective) -> &str {
    objective.metric.as_deref().unwrap_or(&objective.name)
}

/// Whether the objective reads this result.
pub(crate) fn reads(objective: &Objective, result: &MetricResult) -> bool {
    match objective.query {
        Some(_) => result.step.is_empty() && result.metric == objective.name,
        None => {
            (result.step.is_empty()
                || objective
                    .step
                    .as_ref()
                    .is_none_or(|step| *step == result.step))
                && glob_matches(metric_of(objective), &result.metric)
        }
    }
}

/// The good direction of a result, if the Scenario or the parser tells it.
pub fn good_direction(spec: &ScenarioSpec, result: &MetricResult) -> Option<Better> {
    let objectives = spec.analysis.iter().flat_map(|it| &it.objectives);
    let objectives = || objectives.clone().filter(|it| reads(it, result));
    let best = spec.best.as_ref();
    let best = best.filter(|it| it.step == result.step && it.metric == result.metric);
    (objectives().find_map(|it| it.better))
        .or(result.better)
        .or(best.map(|it| it.better))
        .or_else(|| objectives().find_map(|it| target::direction(&it.target)))
}

/// The builds and cells that should each have given a result.
struct Grid<'a> {
    cells: Vec<Parameters>,
    builds: Vec<Option<&'a str>>,
    /// Numbers them, with the builds changing fastest.
    places: BTreeMap<(Option<&'a str>, Vec<String>), usize>,
}

impl<'a> Grid<'a> {
    fn of(experiment: Option<&'a Experiment>) -> Self {
        let cells = experiment.map_or(vec![Parameters::default()], |it| it.cells().collect());
        let builds = experiment.iter().flat_map(|it| &it.spec.builds);
        let mut builds = Vec::from_iter(builds.map(|build| Some(build.name.as_str())));
        builds.resize(builds.len().max(1), None);
        let places = (cells.iter())
            .flat_map(|cell| builds.iter().map(|build| (*build, pairs(cell).collect())));
        Self {
            places: places.zip(0..).collect(),
            cells,
            builds,
        }
    }
}

/// The steps and metrics that `objective` would compare with a baseline, if the Run gave them.
fn baseline_metrics<'a>(
    objective: &Objective,
    evidence: &Evidence<'a>,
    grid: &Grid,
) -> Vec<(&'a str, &'a str)> {
    let compares = objective.regression.is_some() && objective.query.is_none();
    let (true, [_], Some(cell)) = (compares, &grid.builds[..], grid.cells.first()) else {
        return Vec::new();
    };
    let steps = evidence.experiment.iter().flat_map(|it| &it.spec.steps);
    let is_meant = |step: &str| {
        let is_named = |it: &Step| {
            objective
                .step
                .as_ref()
                .map_or(!it.service, |name| name == step)
        };
        steps.clone().any(|it| it.name == step && is_named(it))
    };
    let names = evidence.baselines.keys();
    let known = names.filter_map(|name| step_and_metric(name, cell));
    Vec::from_iter(
        known.filter(|(step, it)| is_meant(step) && glob_matches(metric_of(objective), it)),
    )
}

/// One for each metric that it reads, and for each build and cell that should have given that.
/// `grids` are for a step outside the trials, and for one within them.
fn cases_of<'a>(
    objective: &'a Objective,
    evidence: &Evidence<'a>,
    grids: &[Grid<'a>; 2],
) -> Vec<Case<'a>> {
    let steps = evidence.experiment.map(|experiment| &experiment.spec.steps);
    let is_measured = |name: &str| {
        steps.is_none_or(|steps| steps.iter().any(|step| step.name == name && !step.service))
    };
    let is_meant = |result: &MetricResult| match (&objective.query, &objective.step) {
        (Some(_), _) => true,
        (_, Some(_)) => steps.is_none() || !result.step.is_empty(),
        (None, None) => is_measured(&result.step),
    };
    let read = evidence
        .results
        .iter()
        .filter(|result| reads(objective, result) && is_meant(result));
    let mut metrics: BTreeMap<(&str, &str), BTreeMap<_, &MetricResult>> = BTreeMap::new();
    for result in read {
        let place = (
            result.build.as_deref(),
            pairs(&result.parameters).collect::<Vec<_>>(),
        );
        metrics
            .entry((&result.step, &result.metric))
            .or_default()
            .insert(place, result);
    }
    let lacking = |metric: &str, message: String| Check {
        result: Grade::NoData,
        metric: keys::shortened(metric, LONGEST_MESSAGE).into(),
        message,
        ..Check::default()
    };
    // Repetitions may have been added.
    let planned = evidence
        .experiment
        .and_then(|experiment| experiment.looks().next())
        .unwrap_or(1);
    let rounds = evidence
        .results
        .iter()
        .map(|result| result.samples.len())
        .fold(planned as usize, usize::max);
    let mut cases = Vec::new();
    if let Some(cause) = evidence.gaps.get(objective.name.as_str()) {
        cases.push(Case::decided(
            objective,
            lacking(&objective.name, format!("has no value: {cause}")),
        ));
    } else if metrics.is_empty() {
        let known = evidence
            .results
            .iter()
            .map(|result| result.metric.as_str())
            .collect::<BTreeSet<_>>();
        let hint = match known.contains(format!("{}[0]", metric_of(objective)).as_str()) {
            _ if known.is_empty() => "there are no results".to_owned(),
            true => {
                "each pod has its own value; say in `results.combine` how they make one".to_owned()
            }
            false => benchfold_events::Problem::unknown("metric", metric_of(objective), known),
        };
        cases.push(Case::decided(
            objective,
            lacking(metric_of(objective), format!("was not measured: {hint}")),
        ));
    }
    let lost = baseline_metrics(objective, evidence, &grids[1]).into_iter();
    let lost = BTreeSet::from_iter(lost.filter(|it| !metrics.contains_key(it)));
    if !metrics.is_empty() {
        metrics.extend(lost.iter().map(|it| (*it, BTreeMap::new())));
    }
    let base = grids[1].builds[0];
    let has_base = |rows: &BTreeMap<_, &MetricResult>| {
        rows.values().any(|row| match grids[1].builds.len() {
            1 => evidence.is_profile_full || evidence.baselines.contains_key(&*indicator_name(row)),
            _ => row.build.is_none() || row.build.as_deref() == base,
        })
    };
    // Where no metric has a base, nothing would be compared.
    let may_be_new = metric_of(objective).contains('*') && metrics.values().any(has_base);
    let mut gaps = 0;
    for ((step, metric), rows) in metrics {
        let is_new = may_be_new && !rows.is_empty() && !has_base(&rows);
        let givers = BTreeSet::from_iter(rows.keys().map(|(build, _)| *build));
        let in_trials = evidence.experiment.filter(|experiment| {
            step.is_empty() || experiment.spec.steps.iter().any(|known| known.name == step)
        });
        let Grid {
            cells,
            builds,
            places,
        } = &grids[usize::from(in_trials.is_some())];
        let mut all_steps = evidence
            .experiment
            .iter()
            .flat_map(|it| it.spec.all_steps());
        let parser = all_steps.find_map(|(it, _)| it.results.parser.filter(|_| it.name == step));
        let placed = |(place, row): (&_, &&'a _)| Some((*places.get(place)?, *row));
        let rows: BTreeMap<usize, &MetricResult> = rows.iter().filter_map(placed).collect();
        // What the base lacks shows in the comparisons with it.
        let is_base = |at: usize| builds.len() > 1 && at.is_multiple_of(builds.len());
        let is_due = |at| !is_base(at) && (!is_new || givers.contains(&builds[at % builds.len()]));
        let without_row = (0..places.len()).filter(|at| !rows.contains_key(at) && is_due(*at));
        let mut judged = BTreeSet::from_iter(without_row.take(MOST_GAPS_LISTED - gaps));
        gaps += judged.len();
        judged.extend(rows.keys());
        let lack = match lost.contains(&(step, metric)) {
            true => "has a baseline but no sample; if it is meant to be gone, accept this Run",
            false => "has no sample",
        };
        for at in judged {
            let (cell, build) = (&cells[at / builds.len()], builds[at % builds.len()]);
            let (row, of_base) = (rows.get(&at).copied(), at - at % builds.len());
            let (mut check, severity) = row.map_or_else(
                || (lacking(metric, lack.to_owned()), 0.0),
                |row| target::check(objective, row, parser),
            );
            if is_base(at) && check.result > Grade::Pass {
                check.result = Grade::Info;
                check
                    .message
                    .push_str("; the base is not held to the target");
            }
            let count = row.map_or(0, |row| row.samples.len());
            if in_trials.is_some() && (1..rounds).contains(&count) && check.result < Grade::NoData {
                (check.result, check.message) = (
                    Grade::NoData,
                    format!("has a value from only {count} of {rounds} trials"),
                );
            }
            (check.step, check.build, check.parameters) =
                (step.to_owned(), build.map(str::to_owned), cell.clone());
            let base = match builds[..] {
                _ if is_new => Against::New,
                [_] => Against::Baseline,
                _ if build == builds[0] => Against::Nothing,
                _ => Against::Base(rows.get(&of_base).copied()),
            };
            cases.push(Case::new(objective, check, severity, row, base));
        }
    }
    cases
}
