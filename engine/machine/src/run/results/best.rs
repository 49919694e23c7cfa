//! Chooses the best values of the `optimize` axes.

use std::collections::BTreeMap;

use benchfold_events::{BestCell, Better, MetricResult, ScenarioSpec};

use benchfold_statistics::SampleStats;

/// One choice for each build, unit and combination of the other axes. If no axis is marked, all are
/// optimized.
pub(super) fn choose(spec: &ScenarioSpec, results: &[MetricResult]) -> Vec<BestCell> {
    let Some(by) = &spec.best else {
        return Vec::new();
    };
    let any_marked = spec.matrix.iter().any(|axis| axis.optimize);
    let mut positions = BTreeMap::new();
    let mut candidates: Vec<Vec<&MetricResult>> = Vec::new();
    for result in results
        .iter()
        .filter(|result| result.step == by.step && result.metric == by.metric)
    {
        let fixed = spec
            .matrix
            .iter()
            .filter(|axis| any_marked && !axis.optimize);
        let fixed: Vec<_> = fixed
            .map(|axis| result.parameters.0.get(&axis.name).map(ToString::to_string))
            .collect();
        let at = *positions
            .entry((&result.build, fixed, &result.unit.0))
            .or_insert_with(|| {
                candidates.push(Vec::new());
                candidates.len() - 1
            });
        candidates[at].push(result);
    }
    let best_of = |mut candidates: Vec<&MetricResult>| {
        candidates.sort_by(|a, b| match by.better {
            Better::Lower => a.mean.total_cmp(&b.mean),
            Better::Higher => b.mean.total_cmp(&a.mean),
        });
        let (best, second) = (candidates.first()?, candidates.get(1));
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
        })
    };
    candidates.into_iter().filter_map(best_of).collect()
}
