//! Makes a bisection of a Scenario, and tells what one has found.

use benchfold_events::{
    AlertSummary, Better, Bisect, BisectMetric, BisectOutcome, Culprit, Investigation, Objective,
    PairPurpose, Parameters, Progress, Run, ScenarioSpec, Step, glob_matches, is_same_commit,
    short_commit,
};
use benchfold_statistics::CompareOptions;
use itertools::Itertools;

use crate::inspect::{bisect_of, is_run_finished};
use crate::judge::objective::{direction_of, metric_of};
use crate::template::as_text;

/// The spec of a Run that bisects as `spec` measures. Its candidates get the parameters of the last
/// build, and nothing is judged, published or sent.
pub fn bisection_spec(spec: &ScenarioSpec, mut bisect: Bisect) -> ScenarioSpec {
    let mut parameters = spec
        .builds
        .last()
        .map(|it| it.parameters.clone())
        .unwrap_or_default();
    parameters.0.append(&mut bisect.parameters.0);
    bisect.parameters = parameters;
    let mut history = spec.history.clone();
    (history.iter_mut()).for_each(|it| (it.commit, it.against) = (None, None));
    let mut matrix = spec.matrix.clone();
    matrix.iter_mut().for_each(|axis| axis.optimize = false);
    ScenarioSpec {
        steps: spec.steps.clone(),
        parameters: spec.parameters.clone(),
        matrix,
        exclude: spec.exclude.clone(),
        warmup: spec.warmup,
        pause: spec.pause,
        same_node: spec.same_node,
        setup: spec.setup.clone(),
        teardown: spec.teardown.clone(),
        history,
        history_limit: spec.history_limit,
        locks: spec.locks.clone(),
        tuning: spec.tuning.clone(),
        bisect: Some(Box::new(bisect)),
        ..ScenarioSpec::default()
    }
}

/// The metric with this name, which may be that of a series, as in `load/clients=8/qps`. Without a
/// name, those that the regression objectives judge.
pub fn metrics_named(spec: &ScenarioSpec, name: Option<&str>) -> Vec<BisectMetric> {
    let objectives = spec.analysis.iter().flat_map(|it| &it.objectives);
    let objectives = objectives.filter(|it| it.query.is_none());
    let threshold = |it: &Objective| Some(it.regression.as_ref()?.threshold.as_ref()?.value());
    let Some(name) = name else {
        let metric = |it: &Objective| BisectMetric {
            metric: metric_of(it).to_owned(),
            step: it.step.clone(),
            parameters: Parameters::default(),
            better: direction_of(it),
            threshold: threshold(it),
        };
        return objectives
            .filter(|it| it.regression.is_some())
            .map(metric)
            .collect();
    };
    let mut metric = parse_series(spec, name);
    let is_of_step =
        |step: Option<&String>| step.zip(metric.step.as_ref()).is_none_or(|(a, b)| a == b);
    let mut reading = objectives
        .filter(|it| glob_matches(metric_of(it), &metric.metric) && is_of_step(it.step.as_ref()));
    let best = spec
        .best
        .iter()
        .find(|it| it.metric == metric.metric && is_of_step(Some(&it.step)));
    let better = reading
        .clone()
        .find_map(direction_of)
        .or(best.map(|it| it.better));
    (metric.threshold, metric.better) = (reading.find_map(threshold), better);
    vec![metric]
}

/// The series of an alert, each with the direction in which it has moved as the bad one.
pub fn metrics_of_alert(spec: &ScenarioSpec, alert: &AlertSummary) -> Vec<BisectMetric> {
    let metrics = alert.series.iter().map(|series| {
        // A change of the size that raised the alert must not be passed over.
        let threshold = CompareOptions::THRESHOLD.min(0.75 * series.change.abs());
        BisectMetric {
            better: Some(if series.change > 0.0 {
                Better::Lower
            } else {
                Better::Higher
            }),
            threshold: Some(threshold),
            ..parse_series(spec, &series.name)
        }
    });
    metrics.collect()
}

fn parse_series(spec: &ScenarioSpec, name: &str) -> BisectMetric {
    let spec = std::sync::Arc::new(spec.clone()).with_ranges_listed();
    let mut steps = spec.steps.iter().map(|it| &it.name);
    let step = steps.find_map(|it| Some((it, name.strip_prefix(&format!("{it}/"))?)));
    let (mut rest, mut cell) = (step.map_or(name, |it| it.1), Parameters::default());
    while let Some((axis, value, after)) = (spec.matrix.iter())
        .flat_map(|axis| axis.values.iter().map(move |value| (&axis.name, value)))
        .filter_map(|(axis, it)| {
            Some((
                axis,
                it,
                rest.strip_prefix(&format!("{axis}={}/", as_text(it)))?,
            ))
        })
        .min_by_key(|it| it.2.len())
    {
        cell.0.insert(axis.clone(), value.clone());
        rest = after;
    }
    BisectMetric {
        metric: rest.to_owned(),
        step: step.map(|it| it.0.clone()),
        parameters: cell,
        ..BisectMetric::default()
    }
}

/// The candidates that a step has printed, from the good one to the bad one. It may have left either
/// out, gone beyond them, or begun with the newest.
pub(crate) fn with_ends(bisect: &Bisect, printed: &[String]) -> Vec<String> {
    let (good, bad) = (bisect.candidates.first(), bisect.candidates.last());
    let mut printed = printed.iter().unique().collect_vec();
    let is = |name: &String, end: Option<&String>| end.is_some_and(|it| is_same_commit(it, name));
    let position = |all: &[&String], end| all.iter().position(|it| is(it, end));
    let is_newest_first = match (position(&printed, good), position(&printed, bad)) {
        (Some(good), Some(bad)) => bad < good,
        (None, Some(bad)) => bad == 0,
        (Some(good), None) => good + 1 == printed.len(),
        (None, None) => false,
    };
    if is_newest_first {
        printed.reverse();
    }
    let from = position(&printed, good).map_or(0, |at| at + 1);
    let between = printed.into_iter().skip(from).take_while(|it| !is(it, bad));
    let between = between.take(Bisect::MAX_CANDIDATES - 2);
    good.into_iter()
        .chain(between)
        .chain(bad)
        .cloned()
        .collect()
}

/// A bisection's candidates, oldest first. Any other Run has none.
pub fn candidates_of(run: &Run) -> &[String] {
    let status = run
        .status
        .as_ref()
        .and_then(|it| it.progress.bisection.as_ref());
    bisect_of(run).map_or(&[], |bisect| {
        status.map_or(&bisect.candidates, |it| it.candidates_or(bisect))
    })
}

/// What a Run has found so far, if it is a bisection.
pub fn investigation_of(run: &Run) -> Option<Investigation> {
    describe(run, &run.status.as_ref()?.progress)
}

pub(crate) fn describe(run: &Run, progress: &Progress) -> Option<Investigation> {
    let (bisect, status) = (
        bisect_of(run)?,
        progress.bisection.clone().unwrap_or_default(),
    );
    let names = status.candidates_or(bisect);
    let name = |at: u32| names.get(at as usize).cloned();
    let is_in_names = |at: &u32| (*at as usize) < names.len();
    let culprits = status
        .suspects
        .iter()
        .take_while(is_in_names)
        .filter_map(name);
    let steps = status.checked.iter().filter_map(|it| {
        Some(Culprit {
            candidate: name(it.candidate)?,
            parent: name(it.candidate.checked_sub(1)?)?,
            change: it.change,
        })
    });
    let blames = match status.finding.outcome {
        Some(outcome) => outcome != BisectOutcome::NotReproduced,
        None => !is_run_finished(run),
    };
    Some(Investigation {
        finding: status.finding.clone(),
        culprits: culprits.filter(|_| blames).collect(),
        more_culprits: 0,
        steps: steps.collect(),
        skipped: status
            .skipped
            .iter()
            .take_while(is_in_names)
            .filter_map(name)
            .collect(),
        incomplete: status.suspects_a_gap(bisect),
        partial: bisect.partial,
        good: names.first()?.clone(),
        bad: names.last()?.clone(),
        series: status
            .series
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default(),
        run: format!("{}/{}", run.meta.namespace, run.meta.name),
    })
}

/// A bisection's latest pair, and why it was chosen.
pub fn describe_last_pair(run: &Run) -> Option<String> {
    let (status, names) = (
        run.status.as_ref()?.progress.bisection.as_ref()?,
        candidates_of(run),
    );
    let pair = status
        .pairs
        .last()
        .filter(|_| status.finding.outcome.is_none() && !is_run_finished(run))?;
    let [older, newer] =
        [pair.older, pair.newer].map(|it| names.get(it as usize).map(|it| short_commit(it)));
    let (older, newer, found) = (older?, newer?, investigation_of(run)?);
    let range = format!(
        "the change is in {} ({:.0}% sure)",
        found.describe_range(),
        found.finding.probability * 100.0
    );
    let why = match pair.purpose {
        PairPurpose::Confirm if status.series.is_none() => "to see whether it is worse".to_owned(),
        PairPurpose::Confirm => format!(
            "to see whether it is worse; so far, a {}",
            found.finding.change
        ),
        PairPurpose::Search => format!("as that tells the most; {range}"),
        PairPurpose::Check if pair.older + 1 < pair.newer => {
            format!("as none between them runs; {range}")
        }
        PairPurpose::Check => format!("its parent, to check it on fresh samples; {range}"),
    };
    Some(format!(
        "pair {}: {newer} beside {older}, {why}",
        status.pairs.len()
    ))
}

/// The parameter that takes the candidates of a Scenario's investigations.
fn parameter_of(spec: &ScenarioSpec) -> &str {
    match (
        spec.investigate.as_ref().map(|it| &it.parameter),
        &spec.triggers[..],
    ) {
        (Some(Some(own)), _) => own,
        (Some(None), [only]) => only.parameter(),
        _ => Bisect::PARAMETER,
    }
}

/// The spec of a Run that investigates as `spec` says. `bisect` has its metrics, and its candidates
/// or, if a step lists those, their ends.
pub fn investigation_spec(spec: &ScenarioSpec, mut bisect: Bisect) -> ScenarioSpec {
    let listing = spec
        .investigate
        .as_ref()
        .and_then(|it| it.candidates.clone());
    let listing = listing.map(|it| {
        let ends = [
            ("good", bisect.candidates.first()),
            ("bad", bisect.candidates.last()),
        ];
        let mut parameters = it.parameters;
        (parameters.0).extend(ends.map(|(name, end)| (name.to_owned(), end.cloned().into())));
        Step {
            name: it.name.unwrap_or_else(|| "candidates".to_owned()),
            template: it.template,
            parameters,
            container: it.container,
            timeout: it.timeout,
            start_timeout: it.start_timeout,
            retries: it.retries,
            ..Default::default()
        }
    });
    bisect.listed_by = listing.as_ref().map(|it| it.name.clone());
    let mut spec = bisection_spec(spec, bisect);
    spec.setup.extend(listing);
    spec
}

/// What a Scenario's `investigate` says of each bisection, or else the defaults.
pub fn bisect_defaults(spec: &ScenarioSpec) -> Bisect {
    let max_trials = spec.investigate.as_ref().and_then(|it| it.max_trials);
    Bisect {
        parameter: parameter_of(spec).to_owned(),
        max_trials: max_trials.unwrap_or(Bisect::MAX_TRIALS),
        ..Bisect::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_put_in_order_and_cut_to_its_ends() {
        let names = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_owned));
        let bisect = Bisect {
            candidates: names("good 1234567"),
            ..Bisect::default()
        };
        let hash = "1234567".to_owned() + &"f".repeat(33);
        for printed in [
            "a b",
            "good a b 1234567",
            "x good a b a H y",
            "H b a",
            "b a good",
        ] {
            let printed = names(&printed.replace('H', &hash));
            assert_eq!(
                with_ends(&bisect, &printed),
                names("good a b 1234567"),
                "{printed:?}"
            );
        }
    }
}
