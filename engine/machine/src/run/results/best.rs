//! Chooses the best values of the `optimize` axes.

use std::collections::BTreeMap;

use benchfold_events::{BestCell, Better, MetricResult, RejectedCell, RunStatus};
use benchfold_statistics::SampleStats;

use crate::experiment::Experiment;
use crate::judge::cases::Grid;
use crate::samples::Samples;

/// One for each build, unit and combination of other axes. If none is marked, all are optimized.
pub(super) fn choose(
    experiment: &Experiment,
    status: &RunStatus,
    samples: &Samples,
) -> Vec<BestCell> {
    let (spec, Some(by)) = (&experiment.spec, &experiment.spec.best) else {
        return Vec::new();
    };
    if let Some(search) = experiment.strategy.as_adaptive() {
        let first = samples
            .results(|slot, metric| slot.step.name == by.step && metric == by.metric)
            .next();
        return search.best_cells(&first.map(|it| it.unit).unwrap_or_default());
    }
    let (progress, objectives) = (&status.progress, &status.judgement.objectives);
    if by.within_objectives && objectives.is_empty() {
        return Vec::new();
    }
    // A cell in which the tool failed a threshold of its own is not the best, whatever it measured.
    let has_passed = |it: &MetricResult| !it.jobs.iter().any(|job| progress.measured.contains(job));
    let results = samples.results(|slot, metric| slot.step.name == by.step && metric == by.metric);
    let results = Vec::from_iter(results.filter(|it| it.metric == by.metric && has_passed(it)));
    let any_marked = spec.matrix.iter().any(|axis| axis.optimize);
    let mut positions = BTreeMap::new();
    let mut candidates: Vec<Vec<&MetricResult>> = Vec::new();
    for result in &results {
        let fixed = spec.matrix.iter().filter(|it| any_marked && !it.optimize);
        let values = fixed.map(|axis| result.parameters.0.get(&axis.name).map(ToString::to_string));
        let key = (&result.build, Vec::from_iter(values), &result.unit.0);
        let at = *positions.entry(key).or_insert_with(|| {
            candidates.push(Vec::new());
            candidates.len() - 1
        });
        candidates[at].push(result);
    }
    let grid = by.within_objectives.then(|| Grid::of(Some(experiment)));
    let missed_objective = |result: &MetricResult| {
        let position = grid.as_ref()?.position(result)?;
        objectives.iter().find(|it| it.missed_by.contains(position))
    };
    let best_of = |mut candidates: Vec<&MetricResult>| {
        candidates.sort_by(|a, b| match by.better {
            Better::Lower => a.mean.total_cmp(&b.mean),
            Better::Higher => b.mean.total_cmp(&a.mean),
        });
        let mut eligible = candidates
            .iter()
            .filter(|it| missed_objective(it).is_none());
        let (best, second) = (eligible.next()?, eligible.next());
        let better = candidates.iter().take_while(|it| it.mean != best.mean);
        let mut rejected = better.filter_map(|it| {
            Some(RejectedCell {
                parameters: it.parameters.clone(),
                value: it.mean,
                objective: missed_objective(it)?.name.clone(),
            })
        });
        let described = SampleStats::of(&best.samples)?;
        Some(BestCell {
            build: best.build.clone(),
            parameters: best.parameters.clone(),
            value: best.mean,
            unit: best.unit.clone(),
            runner_up: second.map(|second| second.parameters.clone()),
            runner_up_value: second.map(|second| second.mean),
            tied: second
                .and_then(|second| SampleStats::of(&second.samples))
                .is_some_and(|second| !described.differs_from(&second)),
            rejected: rejected.by_ref().take(BestCell::MAX_REJECTED).collect(),
            more_rejected: rejected.count() as u32,
            ..BestCell::default()
        })
    };
    candidates.into_iter().filter_map(best_of).collect()
}
