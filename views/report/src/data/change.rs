//! A result's change against the base.

use benchfold_events::{Better, Capacity, Check, Comparison, Metric, MetricResult, ScenarioSpec};
use benchfold_statistics::{CompareOptions, Direction, compare};

/// A change against the base build, as fractions of the base.
#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub(crate) size: f64,
    pub(crate) interval: Option<(f64, f64)>,
    /// Present only if an objective judged it, since that needs a threshold.
    pub(crate) finding: Option<Comparison>,
    /// The noise of a trial, and the smallest change that these trials tell from none.
    pub(super) noise: Option<(f64, f64)>,
}

impl Change {
    /// Two values of zero have none.
    pub(super) fn of_check(check: &Check) -> Option<Self> {
        Some(Self {
            size: check
                .change
                .filter(|it| (*it, check.value) != (0.0, Some(0.0)))?,
            interval: check.low.zip(check.high),
            finding: check.comparison,
            noise: None,
        })
    }

    /// The end of its interval that is nearest to no change, without its sign.
    pub(super) fn least_size(self) -> f64 {
        let (low, high) = self.interval.unwrap_or((self.size, self.size));
        0f64.max(low).min(high).abs()
    }
}

pub(super) fn change_from_checks<'a>(checks: impl Iterator<Item = &'a Check>) -> Option<Change> {
    let changes = checks.filter_map(|it| Some((it.result, Change::of_check(it)?)));
    changes.max_by_key(|it| it.0).map(|it| it.1)
}

pub(super) fn change_from_samples(
    base: &MetricResult,
    head: &MetricResult,
    spec: &ScenarioSpec,
) -> Option<Change> {
    // At the highest load, a capacity is only a lower bound.
    let is_capped =
        |it: &Capacity| head.metric == Capacity::METRIC && base.max.max(head.max) >= it.to;
    (!spec.capacity.iter().any(is_capped)).then_some(())?;
    let resolution =
        benchfold_machine::resolution(Some(spec), &head.metric, &base.samples, &head.samples);
    let question = CompareOptions {
        // The builds take turns, so their samples pair up unless a trial failed.
        paired: !spec.is_adaptive() && base.count.min(head.count) >= spec.repetitions.unwrap_or(1),
        resolution: spec.capacity.as_ref().map_or(0.0, |_| resolution),
        ..CompareOptions::new(match head.better {
            Some(Better::Higher) => Direction::Higher,
            Some(Better::Lower) | None => Direction::Lower,
        })
    };
    // Coarse samples, such as a kubelet's whole seconds, hide their noise.
    let is_coarse = resolution > 0.0;
    let is_too_close =
        is_coarse && head.metric == Metric::DURATION && (head.mean - base.mean).abs() <= resolution;
    // No change is a share of zero.
    if is_too_close || base.mean == 0.0 {
        return None;
    }
    let found = compare(&base.samples, &head.samples, &question);
    Some(Change {
        size: found.change?,
        interval: found.interval,
        finding: None,
        noise: (found.noise.zip(found.detectable)).filter(|it| it.0 > 0.0 && !is_coarse),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_seconds_give_a_change_only_if_they_are_clearly_apart_and_not_zero() {
        let duration = |seconds: f64| MetricResult {
            metric: Metric::DURATION.to_owned(),
            count: 3,
            mean: seconds,
            samples: vec![seconds; 3],
            ..MetricResult::default()
        };
        for (base, head, has_change) in [
            (0.0, 0.0, false),
            (0.0, 3.0, false),
            (4.0, 5.0, false),
            (4.0, 6.0, true),
            (4.1, 4.2, true),
        ] {
            let found =
                change_from_samples(&duration(base), &duration(head), &ScenarioSpec::default());
            assert_eq!(found.is_some(), has_change, "{base} s to {head} s");
        }
    }
}
