//! Raw values and histograms in the JSON of any tool. Their keys bear Benchfold's name, so that no
//! output has one by chance.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use benchfold_events::{Better, Combine, Metric, Unit};
use serde_json::Value;

use crate::case::fit_name;
use crate::distribution::{MAX_BUCKETS, Origin, Tally};
use crate::unit::Scale;
use crate::{NoResult, ParseResult, ParsedMetric};

const SAMPLES: &str = "benchfold_samples";
const HISTOGRAM: &str = "benchfold_histogram";
const UNIT: &str = "unit";
const COUNT: &str = "count";

fn is_histogram(object: &Value) -> bool {
    object.get(SAMPLES).or(object.get(HISTOGRAM)).is_some()
}

/// Whether the field `key` of `object` is a part of a histogram.
pub(super) fn is_own_key(object: &Value, key: &str) -> bool {
    matches!(key, SAMPLES | HISTOGRAM | UNIT) && is_histogram(object)
}

/// The names of the metrics that `value` gives as a histogram; none if it is not one.
pub(super) fn statistic_names(value: &Value) -> impl Iterator<Item = &'static str> {
    let names = is_histogram(value).then(|| Tally::STATISTICS.into_iter().chain([COUNT]));
    names.into_iter().flatten()
}

/// The histograms of one JSON object. Each is read once, however many paths lead into it.
#[derive(Default)]
pub(super) struct Histograms<'a> {
    /// By the address of the value, which `'a` keeps in place, and the unit.
    known: BTreeMap<(usize, String), Vec<ParsedMetric>>,
    values: PhantomData<&'a Value>,
    buckets: usize,
}

impl<'a> Histograms<'a> {
    /// The metrics of `value`, if it is a histogram. `unit` applies if it has none.
    pub(super) fn statistics(&mut self, value: &'a Value, unit: &str) -> ParseResult {
        if !is_histogram(value) {
            return Ok(Vec::new());
        }
        let own = value[UNIT].as_str().unwrap_or(unit);
        let scale = Scale::of(own);
        if !unit.is_empty() && Scale::of(unit).base != scale.base {
            let cause = "a histogram's unit and its path's do not measure the same thing";
            return Err(NoResult::new(cause).quoting(own));
        }
        let key = (std::ptr::from_ref(value).addr(), own.to_owned());
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        let tally = read(value, &scale).ok_or_else(|| {
            NoResult::new(format!(
                "`{SAMPLES}` must be a list of numbers, and `{HISTOGRAM}` a list of \
                 [VALUE, COUNT] with whole counts"
            ))
        })?;
        self.buckets += tally.histogram.bucket_count();
        if self.buckets > MAX_BUCKETS {
            let cause = format!("the histograms need more than {MAX_BUCKETS} buckets");
            return Err(NoResult::new(cause));
        }
        let metrics = metrics_of(tally, &fit_name(&scale.base));
        self.known.insert(key, metrics.clone());
        Ok(metrics)
    }
}

fn read(object: &Value, scale: &Scale) -> Option<Tally> {
    let list = |key| {
        object
            .get(key)
            .map_or(Some(&[][..]), |it| Some(it.as_array()?))
    };
    let mut tally = Tally::default();
    for value in list(SAMPLES)? {
        tally.record(scale.apply(value.as_f64()?), 1);
    }
    for bucket in list(HISTOGRAM)? {
        let [value, count] = bucket.as_array()?.as_slice() else {
            return None;
        };
        let count = count
            .as_f64()
            .filter(|it| *it >= 0.0 && it.fract() == 0.0)?;
        tally.record(scale.apply(value.as_f64()?), count as u64);
    }
    tally.sum.is_finite().then_some(tally)
}

fn metrics_of(tally: Tally, unit: &str) -> Vec<ParsedMetric> {
    let count = (COUNT, tally.histogram.count() as f64);
    let statistics = Vec::from_iter(tally.statistics().chain([count]));
    let histogram = Arc::new(tally.histogram);
    let metric = |(name, value): (&str, f64)| {
        let unit = if name == COUNT { "" } else { unit };
        let metric = Metric {
            name: name.to_owned(),
            value,
            unit: Unit(unit.to_owned()),
            better: (unit == "s").then_some(Better::Lower),
            combine: match name {
                COUNT => Combine::Sum,
                "mean" => Combine::Mean,
                "min" => Combine::Min,
                _ => Combine::Max,
            },
        };
        ParsedMetric {
            origin: Origin::of(name, &histogram),
            ..metric.into()
        }
    };
    statistics.into_iter().map(metric).collect()
}
