//! Makes one sample out of what a step's pods measured.

use std::collections::BTreeSet;

use benchfold_events::{
    Attempt, BenchmarkJobSpec, Better, Combine, FieldError, Metric, Span, Time, Unit,
};
use benchfold_statistics::finite;
use itertools::Itertools;

use crate::status::json_size;

/// The metrics are stored in a status, beside the attempts.
const MAX_KIB: usize = 160;

/// Checks one pod's metrics, and adds `duration`.
pub(super) fn of_pod(
    mut metrics: Vec<Metric>,
    expected: &[String],
    seconds: f64,
) -> Result<Vec<Metric>, String> {
    for metric in metrics.iter_mut().filter(|it| it.name == Metric::DURATION) {
        metric.name = format!("output.{}", Metric::DURATION);
    }
    let mut names = BTreeSet::new();
    metrics.retain(|metric| names.insert(metric.name.clone()));
    metrics.push(duration(seconds));
    let names = || metrics.iter().map(|metric| metric.name.as_str());
    if let Some(missing) = expected.iter().find(|it| !names().contains(it.as_str())) {
        let cause = FieldError::unknown("metric", missing, names());
        return Err(format!("the output lacks an expected metric: {cause}"));
    }
    match metrics.iter().find(|metric| !metric.value.is_finite()) {
        Some(metric) => Err(format!("the metric {} is not a finite number", metric.name)),
        None => check_size(metrics),
    }
}

fn check_size(metrics: Vec<Metric>) -> Result<Vec<Metric>, String> {
    match json_size(&metrics) > MAX_KIB * 1024 {
        true => Err(format!(
            "its metrics take more than the limit of {MAX_KIB} KiB as JSON; give fewer, or shorter names"
        )),
        false => Ok(metrics),
    }
}

pub(super) fn duration(seconds: f64) -> Metric {
    Metric {
        name: Metric::DURATION.to_owned(),
        value: seconds,
        unit: Unit::seconds(),
        better: Some(Better::Lower),
        combine: Combine::Max,
    }
}

/// The `duration` of an attempt for which no container gives an end.
pub(super) fn duration_so_far(attempt: &Attempt, now: Time) -> Metric {
    let start = attempt.start_time.unwrap_or(attempt.due_time);
    duration(Span::between(start, now).as_millis() as f64 / 1000.0)
}

/// Makes one sample, less its `duration`, of what was parsed from each pod of a step.
pub fn combine_pods(
    spec: &BenchmarkJobSpec,
    pods: Vec<Vec<Metric>>,
) -> Result<Vec<Metric>, String> {
    let replicas = spec.replicas.unwrap_or(1);
    if pods.len() < spec.completions.unwrap_or(replicas) as usize {
        return Err("the output of some of its pods was never read".to_owned());
    }
    let checked = |metrics| of_pod(metrics, &spec.results.expect, 0.0);
    let pods: Vec<_> = pods.into_iter().map(checked).try_collect()?;
    let mut metrics = combine(&pods, replicas)?;
    metrics.retain(|metric| metric.name != Metric::DURATION);
    Ok(metrics)
}

/// Adds the pod's index to the names, so that they are not mistaken for the whole step's.
pub(super) fn of_single_pod(mut metrics: Vec<Metric>, index: u32) -> Vec<Metric> {
    for metric in &mut metrics {
        (metric.name, metric.combine) = (format!("{}[{index}]", metric.name), Combine::Unknown);
    }
    metrics
}

/// Combines the metrics of several pods, of which `replicas` ran at a time.
pub(super) fn combine(pods: &[Vec<Metric>], replicas: u32) -> Result<Vec<Metric>, String> {
    if let [only] = pods {
        let mut metrics = only.clone();
        (metrics.iter_mut()).for_each(|it| it.combine = Combine::Unknown);
        return Ok(metrics);
    }
    let mut combined: Vec<Metric> = Vec::new();
    let mut names = BTreeSet::new();
    for metric in pods.iter().flatten().filter(|it| names.insert(&it.name)) {
        let name = &metric.name;
        let own = pods
            .iter()
            .map(|pod| pod.iter().find(|it| it.name == *name));
        let own: Vec<_> = (own.collect::<Option<_>>())
            .ok_or_else(|| format!("only some of the pods gave the metric {name}"))?;
        if own.iter().any(|it| it.unit != metric.unit) {
            return Err(format!(
                "the pods gave the metric {name} in units that do not convert"
            ));
        }
        let values = Vec::from_iter(own.iter().map(|it| it.value));
        let (sum, count) = (values.iter().sum::<f64>(), values.len() as f64);
        let value = match metric.combine {
            Combine::Rate if count == f64::from(replicas) => sum,
            Combine::Rate => sum / count * f64::from(replicas),
            Combine::Sum => sum,
            Combine::Mean => sum / count,
            Combine::Max => values.iter().copied().fold(f64::MIN, f64::max),
            Combine::Min => values.iter().copied().fold(f64::MAX, f64::min),
            // Adding or averaging could mislead, so each pod's value becomes a metric of its own.
            Combine::Unknown => {
                let own = |(index, value): (usize, &f64)| Metric {
                    name: format!("{name}[{index}]"),
                    value: *value,
                    ..metric.clone()
                };
                combined.extend(values.iter().enumerate().map(own));
                continue;
            }
        };
        combined.push(Metric {
            value: finite(value),
            ..metric.clone()
        });
    }
    if combined.len() > Metric::MAX_PER_STEP + 1 {
        return Err(format!(
            "the pods give more metrics than the limit of {}; say how they combine in `results.combine`",
            Metric::MAX_PER_STEP
        ));
    }
    check_size(combined)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn combined(combine: Combine, values: &[f64], replicas: u32) -> Result<f64, String> {
        let pod = |value: &f64| {
            vec![Metric {
                name: "m".into(),
                value: *value,
                combine,
                ..Metric::default()
            }]
        };
        super::combine(&values.iter().map(pod).collect::<Vec<_>>(), replicas)
            .map(|metrics| metrics[0].value)
    }

    #[test]
    fn rates_add_only_over_pods_that_ran_together_and_percentiles_are_not_averaged() {
        assert_eq!(combined(Combine::Rate, &[10.0, 30.0], 2), Ok(40.0));
        assert_eq!(combined(Combine::Rate, &[10.0, 30.0], 1), Ok(20.0));
        assert_eq!(
            combined(Combine::Rate, &[10.0, 30.0, 10.0, 30.0], 2),
            Ok(40.0)
        );
        assert_eq!(combined(Combine::Sum, &[1.0, 2.0], 1), Ok(3.0));
        assert_eq!(combined(Combine::Max, &[0.1, 0.9], 2), Ok(0.9));
    }

    #[test]
    fn pods_in_unlike_units_make_no_sample() {
        let pod = |unit: &str| {
            vec![Metric {
                unit: Unit(unit.into()),
                ..duration(1.0)
            }]
        };
        let cause = combine(&[pod("s"), pod("B")], 2).unwrap_err();
        assert!(cause.contains("units that do not convert"), "{cause}");
    }

    #[test]
    fn a_tools_own_duration_does_not_replace_ours() {
        let own = Metric {
            name: "duration".into(),
            value: 9.0,
            ..Metric::default()
        };
        let metrics = of_pod(vec![own], &[], 2.0).unwrap();
        let values: Vec<_> = metrics
            .iter()
            .map(|metric| (metric.name.as_str(), metric.value))
            .collect();
        assert_eq!(values, [("output.duration", 9.0), ("duration", 2.0)]);
    }
}
