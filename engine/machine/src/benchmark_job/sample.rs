//! Makes one sample out of what a step's pods measured.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    Attempt, BenchmarkJobSpec, Better, Combine, Distribution, FieldError, Histogram, Metric,
    Output, ProcessUsage, Span, Time, Unit,
};
use benchfold_statistics::finite;
use itertools::Itertools;

use crate::status::json_size;

/// The metrics are stored in a status, beside the attempts.
const MAX_KIB: usize = 160;

/// What one pod measured.
#[derive(Default)]
pub(super) struct PodSample {
    pub(super) metrics: Vec<Metric>,
    histograms: Vec<Histogram>,
    /// For each metric that describes one of the histograms: its index, and how.
    statistics: BTreeMap<String, (usize, Statistic)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Statistic {
    Percentile(f64),
    Mean,
}

impl PodSample {
    pub(super) fn new(metrics: Vec<Metric>, distributions: &[Distribution]) -> Self {
        let mut statistics = BTreeMap::new();
        for (index, it) in distributions.iter().enumerate() {
            let percentiles = it.percentiles.iter();
            let percentiles =
                percentiles.map(|(at, percent)| (*at, Statistic::Percentile(*percent)));
            for (at, statistic) in percentiles.chain(it.mean.map(|at| (at, Statistic::Mean))) {
                statistics.extend(
                    metrics
                        .get(at)
                        .map(|it| (it.name.clone(), (index, statistic))),
                );
            }
        }
        Self {
            metrics,
            histograms: distributions
                .iter()
                .map(|it| it.histogram.clone())
                .collect(),
            statistics,
        }
    }

    /// Checks the metrics, and adds our own. The agent's `usage` is more precise than `seconds`.
    pub(super) fn complete(
        self,
        expected: &[String],
        seconds: f64,
        usage: Option<&ProcessUsage>,
    ) -> Result<Self, String> {
        let mut metrics = self.metrics;
        let mut ours = Vec::from_iter(usage.iter().flat_map(|it| it.metrics()));
        ours.push(duration(usage.map_or(seconds, |it| it.duration)));
        for metric in metrics
            .iter_mut()
            .filter(|it| ours.iter().any(|our| our.name == it.name))
        {
            metric.name = format!("output.{}", metric.name);
        }
        let mut names = BTreeSet::new();
        metrics.retain(|metric| names.insert(metric.name.clone()));
        metrics.append(&mut ours);
        let names = || metrics.iter().map(|metric| metric.name.as_str());
        if let Some(missing) = expected.iter().find(|it| !names().contains(it.as_str())) {
            let cause = FieldError::unknown("metric", missing, names());
            return Err(format!("the output lacks an expected metric: {cause}"));
        }
        match metrics.iter().find(|metric| !metric.value.is_finite()) {
            Some(metric) => Err(format!("the metric {} is not a finite number", metric.name)),
            None => check_size(metrics).map(|metrics| Self { metrics, ..self }),
        }
    }
}

/// The value of `metric` over the requests of all pods, if each has a histogram for it. `values`
/// are the pods' own. A user's rule in `combine` that is not the usual one stands.
fn merged(metric: &Metric, pods: &[PodSample], values: &[f64]) -> Option<Metric> {
    let own = pods.iter().map(|pod| {
        let (index, statistic) = pod.statistics.get(&metric.name)?;
        Some((&pod.histograms[*index], *statistic))
    });
    let (histograms, statistics): (Vec<_>, Vec<_>) = own.collect::<Option<_>>()?;
    let (value, combine) = match (
        statistics.into_iter().all_equal_value().ok()?,
        metric.combine,
    ) {
        (Statistic::Percentile(percent), Combine::Max) => {
            let mut whole = Histogram::default();
            histograms.iter().for_each(|it| whole.merge(it));
            // It is exact, as a single pod's is, and no longer the worst pod's.
            (whole.percentile(percent)?, Combine::Unknown)
        }
        (Statistic::Mean, Combine::Mean) => {
            let counts = || histograms.iter().map(|it| it.count() as f64);
            let total: f64 = counts().sum();
            let weighted = counts()
                .zip(values)
                .map(|(count, mean)| count / total * mean);
            ((total > 0.0).then(|| weighted.sum())?, Combine::Mean)
        }
        _ => return None,
    };
    Some(Metric {
        value: finite(value),
        combine,
        ..metric.clone()
    })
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

/// Makes one sample, less the metrics that Benchfold measures itself, of what was parsed from each pod of a step.
pub fn combine_pods(
    spec: &BenchmarkJobSpec,
    pods: Vec<Output>,
    has_agent: bool,
) -> Result<Vec<Metric>, String> {
    let replicas = spec.replicas.unwrap_or(1);
    if pods.len() < spec.completions.unwrap_or(replicas) as usize {
        return Err("the output of some of its pods was never read".to_owned());
    }
    let usage = has_agent.then(|| ProcessUsage {
        throttled: Some(0.0),
        ..ProcessUsage::default()
    });
    let checked = |it: Output| {
        let own = PodSample::new(it.metrics, &it.distributions);
        own.complete(&spec.results.expect, 0.0, usage.as_ref())
    };
    let pods: Vec<_> = pods.into_iter().map(checked).try_collect()?;
    let mut metrics = combine(&pods, replicas)?;
    metrics
        .retain(|it| it.name != Metric::DURATION && !(has_agent && Metric::is_built_in(&it.name)));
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
pub(super) fn combine(pods: &[PodSample], replicas: u32) -> Result<Vec<Metric>, String> {
    if let [only] = pods {
        let mut metrics = only.metrics.clone();
        (metrics.iter_mut()).for_each(|it| it.combine = Combine::Unknown);
        return Ok(metrics);
    }
    let mut combined: Vec<Metric> = Vec::new();
    let mut names = BTreeSet::new();
    let all = pods.iter().flat_map(|pod| &pod.metrics);
    for metric in all.filter(|it| names.insert(&it.name)) {
        let name = &metric.name;
        let own = pods
            .iter()
            .map(|pod| pod.metrics.iter().find(|it| it.name == *name));
        let own: Vec<_> = match own.collect() {
            Some(own) => own,
            // Not every node lets a container read its cgroup.
            None if name == Metric::THROTTLED => continue,
            None => return Err(format!("only some of the pods gave the metric {name}")),
        };
        if own.iter().any(|it| it.unit != metric.unit) {
            return Err(format!(
                "the pods gave the metric {name} in units that do not convert"
            ));
        }
        let values = Vec::from_iter(own.iter().map(|it| it.value));
        if let Some(merged) = merged(metric, pods, &values) {
            combined.push(merged);
            continue;
        }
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
    if combined
        .iter()
        .filter(|it| !Metric::is_built_in(&it.name))
        .count()
        > Metric::MAX_PER_STEP
    {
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
            let metric = Metric {
                name: "m".into(),
                value: *value,
                combine,
                ..Metric::default()
            };
            PodSample::new(vec![metric], &[])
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
    fn a_percentile_and_a_mean_are_those_of_all_requests_if_every_pod_has_a_histogram() {
        let pod = |latency: f64, requests: u64| {
            let metric = |name: &str, combine| Metric {
                name: name.into(),
                value: latency,
                combine,
                ..Metric::default()
            };
            let mut distribution = Distribution {
                percentiles: vec![(0, 99.0)],
                mean: Some(1),
                ..Distribution::default()
            };
            distribution.histogram.record(latency, requests);
            let metrics = vec![metric("p99", Combine::Max), metric("mean", Combine::Mean)];
            PodSample::new(
                metrics,
                &Vec::from_iter((requests > 0).then_some(distribution)),
            )
        };
        let values = |pods: [PodSample; 2]| {
            let metrics = combine(&pods, 2).unwrap();
            Vec::from_iter(
                metrics
                    .iter()
                    .map(|it| ((it.value * 100.0).round(), it.combine)),
            )
        };
        let merged = values([pod(1.0, 995), pod(101.0, 5)]);
        assert_eq!(merged, [(100.0, Combine::Unknown), (150.0, Combine::Mean)]);
        let bounded = values([pod(1.0, 995), pod(101.0, 0)]);
        assert_eq!(bounded, [(10100.0, Combine::Max), (5100.0, Combine::Mean)]);
    }

    #[test]
    fn pods_in_unlike_units_make_no_sample() {
        let pod = |unit: &str| {
            let metric = Metric {
                unit: Unit(unit.into()),
                ..duration(1.0)
            };
            PodSample::new(vec![metric], &[])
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
        let metrics = PodSample::new(vec![own], &[])
            .complete(&[], 2.0, None)
            .unwrap()
            .metrics;
        let values: Vec<_> = metrics
            .iter()
            .map(|metric| (metric.name.as_str(), metric.value))
            .collect();
        assert_eq!(values, [("output.duration", 9.0), ("duration", 2.0)]);
    }
}
