//! The results that stand for a search or a capacity test.
//!
//! Most of their trials try cells and loads that are bad, and no two Runs or builds try the same.
//! So the objectives and the history see only the best cell, or the highest load that holds. Its
//! results are named by their group alone, and can be compared across builds and Runs.

use benchfold_events::{Capacity, Indexes, MetricResult};

use super::Experiment;
use crate::metric::with_summary;

impl Experiment {
    /// What the objectives judge, of all `results`. For any other strategy, that is all of them.
    pub(crate) fn judged_results(
        &self,
        results: impl Iterator<Item = MetricResult>,
    ) -> impl Iterator<Item = MetricResult> {
        self.reduced(results, true)
    }

    fn reduced(
        &self,
        results: impl Iterator<Item = MetricResult>,
        or_nearest: bool,
    ) -> impl Iterator<Item = MetricResult> {
        let adaptive = self.strategy.as_adaptive();
        let judged =
            adaptive.map(|it| [false, true].map(|is_best| it.judged_choices(is_best, or_nearest)));
        let reduce = move |result: MetricResult| {
            let Some(judged) = judged.as_ref().filter(|_| self.is_in_trials(&result.step)) else {
                return Some(result);
            };
            let is_best = (self.spec.best.iter())
                .any(|it| (&it.step, &it.metric) == (&result.step, &result.metric));
            let mut reduced = MetricResult {
                samples: Vec::new(),
                jobs: Indexes::default(),
                ..result
            };
            for (index, value) in result.jobs.iter().zip(result.samples) {
                let choice = self.slot(index)?.trial?.choice? as usize;
                if let Some(values) = judged[usize::from(is_best)].get(&choice) {
                    reduced.parameters.clone_from(values);
                    reduced.jobs.insert(index, index);
                    reduced.samples.push(value);
                }
            }
            with_summary(reduced).filter(|it| !self.is_capacity(it))
        };
        let capacities = adaptive.into_iter().flat_map(|it| it.capacity_results());
        capacities.chain(results.filter_map(reduce))
    }

    /// What a history keeps of all `results`. At the highest load that holds, the other metrics are
    /// near their bounds, whatever that load is.
    pub(crate) fn kept_results(
        &self,
        results: impl Iterator<Item = MetricResult>,
    ) -> impl Iterator<Item = MetricResult> {
        self.reduced(results, false).filter(|it| {
            self.spec.capacity.is_none() || self.is_capacity(it) || !self.is_in_trials(&it.step)
        })
    }

    fn is_capacity(&self, result: &MetricResult) -> bool {
        self.spec.capacity.is_some() && result.metric == Capacity::METRIC && !result.step.is_empty()
    }
}
