//! What a Run publishes, and how that merges into a Profile.

use benchfold_events::{
    Baseline, Comparison, HistoryPoint, IndicatorBounds, IndicatorStatus, MetricResult, Phase,
    Reduce, Run, Verdict,
};

use crate::inspect::checks_of;
use crate::judge::baseline::{indicator_name, source_of};
use crate::judge::objective::reads;
use crate::judge::region;
use crate::query;
use crate::samples::Samples;
use crate::state::State;

const MAX_BASELINE_SAMPLES: usize = 50;
/// The most indicators from a Run without objectives, besides those that the Profile names. Each
/// shortens the histories.
const MAX_UNASKED: usize = 50;
/// More than a status can hold.
const MAX_INDICATORS: usize = 1000;
/// An indicator goes when so many Runs in a row have lacked it.
const MAX_RUNS_MISSED: u64 = 10;

#[derive(Clone, Debug)]
pub(super) struct Publication {
    pub(super) source: String,
    pub(super) run: String,
    pub(super) number: u64,
    /// Whether it gave all that its source declares.
    pub(super) is_complete: bool,
    pub(super) may_be_baseline: bool,
    /// Each with one point, and with the Run's samples as its baseline.
    pub(super) indicators: Vec<IndicatorStatus>,
    /// How many more had no room.
    pub(super) left_out: u32,
}

/// Whether the indicator `name` is the `declared` one, or one of its cells.
pub(super) fn name_matches(name: &str, declared: &str) -> bool {
    name.strip_prefix(declared)
        .is_some_and(|cell| cell.is_empty() || cell.starts_with('{'))
}

impl Publication {
    /// The last build's results that an objective reads or are `wanted`; without objectives, all.
    pub(super) fn of(state: &State, run: &Run, wanted: &[&str]) -> Option<Self> {
        let status = run.status.as_ref();
        let status = status.filter(|it| it.common.phase != Phase::Cancelled)?;
        let experiment = state.experiment_of(run).ok()?;
        let (objectives, queries) = state.objectives_and_queries(run, &experiment.spec);
        let samples = Samples::of(state, run.meta.uid, &experiment, status);
        let queried = query::results(queries, Some(&experiment));
        let results = samples.final_results(status);
        let head = experiment.strategy.builds().last().map(|build| &build.name);
        let regressions: Vec<_> = checks_of(&status.judgement)
            .filter(|check| check.comparison == Some(Comparison::Regression))
            .collect();

        let (mut count, mut unasked, mut left_out) = (0, 0, 0);
        let indicator = |result: MetricResult| {
            let name = indicator_name(&result);
            let objective = objectives.iter().find(|it| reads(it, &result));
            let is_asked =
                objective.is_some() || wanted.iter().any(|wanted| name_matches(&name, wanted));
            (is_asked || objectives.is_empty()).then_some(())?;
            unasked += usize::from(!is_asked);
            if count == MAX_INDICATORS || !is_asked && unasked > MAX_UNASKED {
                left_out += 1;
                return None;
            }
            count += 1;
            let bound = |region: Option<&Option<_>>| {
                let (better, bound) = region::one_sided(region?.as_ref()?)?;
                let fits = result.unit.0.is_empty() || bound.check_unit(&result.unit).is_ok();
                fits.then(|| (better, bound.value()))
            };
            let ideal = bound(objective.map(|it| &it.target.warning));
            let broken = bound(objective.map(|it| &it.target.failure));
            let better = broken.or(ideal).map(|(better, _)| better);
            let better = better
                .or(objective.and_then(|it| it.better))
                .or(result.better);
            let along = |bound: Option<(_, f64)>| Some(bound.filter(|it| Some(it.0) == better)?.1);
            Some(IndicatorStatus {
                name,
                source: source_of(run),
                unit: result.unit.clone(),
                declared: IndicatorBounds {
                    better,
                    ideal: along(ideal),
                    broken: along(broken),
                },
                regressed: regressions.iter().any(|check| check.is_about(&result)),
                baseline: (!result.samples.is_empty()).then(|| Baseline {
                    run: run.meta.name.clone(),
                    samples: result.samples[..result.samples.len().min(MAX_BASELINE_SAMPLES)]
                        .to_vec(),
                }),
                history: vec![HistoryPoint {
                    time: status.completion_time?,
                    value: Reduce::Mean.of(&result.samples).unwrap_or(result.mean),
                    run: Some(run.meta.name.clone()),
                }],
                ..IndicatorStatus::default()
            })
        };
        let of_head = (experiment.kept_results(results.chain(queried)))
            .filter(|result| result.build.is_none() || result.build.as_ref() == head);
        let indicators = of_head.filter_map(indicator).collect();
        let is_complete = status.common.phase == Phase::Succeeded && samples.is_complete();
        // Without its queries' values, a Run has not shown that they are no longer declared.
        let has_all_values = experiment.spec.analysis.is_none()
            || (state.analysis_of(run)).is_some_and(|it| it.criteria.is_some())
                && queries.iter().all(|it| it.value.is_some());
        let has_passed = status.judgement.verdict != Some(Verdict::Fail) && regressions.is_empty();
        Some(Self {
            source: source_of(run),
            run: run.meta.name.clone(),
            number: run.spec.get().ok()?.number,
            is_complete: is_complete && has_all_values,
            may_be_baseline: is_complete && has_passed,
            indicators,
            left_out,
        })
    }

    fn lacks(&self, known: &IndicatorStatus) -> bool {
        self.is_complete
            && known.source == self.source
            && self.indicators.iter().all(|new| new.name != known.name)
    }

    /// Merging twice equals merging once, and no other source's indicators are touched.
    pub(super) fn merge_into(&self, indicators: &mut Vec<IndicatorStatus>) {
        indicators.retain_mut(|known| {
            !self.lacks(known) || {
                let since = *known.missing_since.get_or_insert(self.number);
                self.number.saturating_sub(since) + 1 < MAX_RUNS_MISSED
            }
        });
        for new in &self.indicators {
            let known = entry(indicators, &new.name, &self.source);
            known.missing_since = None;
            let is_own = |point: &HistoryPoint| point.run.as_ref() == Some(&self.run);
            if !known.history.iter().any(is_own) {
                // Values in another unit say nothing of the new ones.
                if known.unit != new.unit {
                    (known.history, known.baseline) = (Vec::new(), None);
                }
                known.history.extend(new.history.iter().cloned());
                (known.unit, known.declared, known.regressed) =
                    (new.unit.clone(), new.declared, new.regressed);
                if self.may_be_baseline && known.baseline.is_none() {
                    known.baseline.clone_from(&new.baseline);
                }
            }
        }
    }

    /// Makes this Run the baseline, and drops the indicators that it confirms as missing.
    pub(super) fn accept_in(&self, indicators: &mut Vec<IndicatorStatus>) {
        indicators.retain(|known| known.missing_since.is_none() || !self.lacks(known));
        for known in indicators.iter_mut().filter(|it| it.source == self.source) {
            if let Some(new) = self.indicators.iter().find(|new| new.name == known.name)
                && new.baseline.is_some()
                && new.unit == known.unit
            {
                (known.baseline, known.regressed) = (new.baseline.clone(), false);
            }
        }
    }
}

pub(super) fn entry<'a>(
    indicators: &'a mut Vec<IndicatorStatus>,
    name: &str,
    source: &str,
) -> &'a mut IndicatorStatus {
    let is_it = |it: &IndicatorStatus| it.name == name && it.source == source;
    let at = indicators.iter().position(is_it).unwrap_or_else(|| {
        indicators.push(IndicatorStatus {
            name: name.to_owned(),
            source: source.to_owned(),
            ..IndicatorStatus::default()
        });
        indicators.len() - 1
    });
    &mut indicators[at]
}
