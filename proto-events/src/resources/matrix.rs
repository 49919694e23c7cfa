//! A Scenario's matrix: its axes, and the ranges that stand for lists of values.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Quantity, ScenarioSpec, is_default};

/// A parameter to vary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Axis {
    /// The parameter's name.
    pub name: String,
    /// Its values: scalars, lists or maps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Value>,
    /// Numbers between two ends, instead of `values`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub range: Option<AxisRange>,
    /// Whether the best of these values is chosen, rather than all being shown side by side.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optimize: bool,
}

/// Numbers between two ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AxisRange {
    /// The first value.
    #[serde(deserialize_with = "Quantity::number")]
    #[schemars(with = "Quantity")]
    pub from: f64,
    /// The greatest value, if a step reaches it.
    #[serde(deserialize_with = "Quantity::number")]
    #[schemars(with = "Quantity")]
    pub to: f64,
    /// What each value adds to the one before or, on a log scale, multiplies it by. Default: 1, and
    /// 2 on a log scale. A search's default is any number between the ends, whole if both are.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<f64>,
    /// Whether values are far apart by their difference, or by their ratio. Default: linear.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale: Scale,
}

/// How the values of a range are spread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Scale {
    /// By equal differences.
    #[default]
    Linear,
    /// By equal ratios.
    Log,
}

impl AxisRange {
    /// A search chooses among at most so many values of a range, evenly spread on its scale.
    pub const MAX_SEARCHED: usize = 1000;

    /// Whether both ends are whole numbers.
    pub fn has_whole_ends(&self) -> bool {
        self.from.fract() == 0.0 && self.to.fract() == 0.0
    }

    /// How many values its steps give.
    pub fn count(&self) -> f64 {
        let steps = match self.scale {
            Scale::Linear => (self.to - self.from) / self.step.unwrap_or(1.0),
            Scale::Log => libm::log(self.to / self.from) / libm::log(self.step.unwrap_or(2.0)),
        };
        // Three steps of 0.1 must reach 0.3.
        (steps + 1e-9).floor() + 1.0
    }

    /// At most `limit` of its values, with the first and the last.
    fn values(&self, is_searched: bool, limit: usize) -> Vec<Value> {
        let (from, to, is_whole) = (self.from, self.to, self.has_whole_ends());
        let is_dense = is_searched && self.step.is_none();
        let count = if is_dense { f64::MAX } else { self.count() };
        let taken = count.min(limit as f64);
        let number = |index: usize| {
            let share = index as f64 / (taken - 1.0).max(1.0);
            let steps = (share * (count - 1.0)).round();
            let exact = match self.scale {
                Scale::Linear if is_dense => from + share * (to - from),
                Scale::Log if is_dense => from * libm::pow(to / from, share),
                Scale::Linear => from + steps * self.step.unwrap_or(1.0),
                Scale::Log => from * libm::pow(self.step.unwrap_or(2.0), steps),
            };
            let size = match self.scale {
                Scale::Linear if is_dense => to - from,
                Scale::Linear => from.abs().max(to.abs()),
                Scale::Log if is_dense => exact.min(to - from),
                Scale::Log => exact,
            };
            match is_dense {
                _ if is_whole && (is_dense || self.scale == Scale::Log) => exact.round(),
                true if index == 0 => from,
                true if share == 1.0 => to,
                true => round_to_digits(exact, size, 3).max(from).min(to),
                false if exact.fract() == 0.0 => exact,
                false => round_to_digits(exact, size, 12),
            }
        };
        let mut numbers = Vec::from_iter((0..taken as usize).map(number));
        numbers.dedup();
        numbers.into_iter().map(json_number).collect()
    }
}

/// Rounds `value` at the place where `size` has so many significant digits.
fn round_to_digits(value: f64, size: f64, digits: i32) -> f64 {
    let decimals = (f64::from(digits) - 1.0 - libm::log10(size).floor()).clamp(0.0, 300.0) as usize;
    format!("{value:.decimals$}").parse().unwrap_or(value)
}

/// A whole number has no decimals, so that a template gives `8` and not `8.0`.
pub fn json_number(number: f64) -> Value {
    match number.fract() == 0.0 {
        true => (number as i64).into(),
        false => number.into(),
    }
}

impl ScenarioSpec {
    /// The most cells that are listed.
    pub const MAX_CELLS: usize = 10_000;

    /// Each axis, with whether a search chooses its values.
    pub fn searched_axes(&self) -> impl Iterator<Item = (&Axis, bool)> {
        let is_any_marked = self.matrix.iter().any(|axis| axis.optimize);
        let is_searched = move |it: &Axis| self.search.is_some() && it.optimize == is_any_marked;
        self.matrix.iter().map(move |it| (it, is_searched(it)))
    }

    /// The names that a trial's cell has: those of the axes, and the parameter of `capacity`.
    pub fn cell_names(&self) -> impl Iterator<Item = &String> {
        let axes = self.matrix.iter().map(|axis| &axis.name);
        axes.chain(self.capacity.iter().map(|it| &it.parameter))
    }

    /// The same spec, with the values of each range in its axis's `values`.
    pub fn with_ranges_listed(self: &Arc<Self>) -> Arc<Self> {
        let mut listed = Arc::clone(self);
        // A spec that is invalid must not take long either.
        let mut room = 100 * AxisRange::MAX_SEARCHED;
        for (at, (axis, is_searched)) in self.searched_axes().enumerate() {
            let Some(range) = axis.range.filter(|_| axis.values.is_empty()) else {
                continue;
            };
            let limit = match is_searched {
                true => AxisRange::MAX_SEARCHED,
                false => Self::MAX_CELLS + 1,
            };
            let values = range.values(is_searched, limit.min(room));
            room -= values.len();
            Arc::make_mut(&mut listed).matrix[at].values = values;
        }
        listed
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn listed(range: Value, is_searched: bool) -> Vec<Value> {
        let range: AxisRange = serde_json::from_value(range).unwrap();
        range.values(is_searched, AxisRange::MAX_SEARCHED)
    }

    #[test]
    fn a_range_gives_the_numbers_that_one_would_write() {
        for (range, expected) in [
            (json!({"from": 1, "to": 4}), "[1,2,3,4]"),
            (json!({"from": 0, "to": 10, "step": 4}), "[0,4,8]"),
            (
                json!({"from": 0, "to": 0.3, "step": 0.1}),
                "[0,0.1,0.2,0.3]",
            ),
            (
                json!({"from": -0.2, "to": 0.1, "step": 0.1}),
                "[-0.2,-0.1,0,0.1]",
            ),
            (json!({"from": 0, "to": 1, "step": 0.5}), "[0,0.5,1]"),
            (json!({"from": 1, "to": 20, "scale": "log"}), "[1,2,4,8,16]"),
            (
                json!({"from": 1, "to": 4, "scale": "log", "step": 1.3}),
                "[1,2,3,4]",
            ),
            (
                json!({"from": 0.001, "to": 1, "scale": "log", "step": 10}),
                "[0.001,0.01,0.1,1]",
            ),
            (json!({"from": 7, "to": 7}), "[7]"),
            (
                json!({"from": "1Ki", "to": "4k", "scale": "log"}),
                "[1024,2048]",
            ),
        ] {
            assert_eq!(json!(listed(range, false)).to_string(), expected);
        }
    }

    #[test]
    fn a_search_gets_every_whole_number_of_a_short_range_and_a_sample_of_a_long_one() {
        assert_eq!(listed(json!({"from": 0.5, "to": 0.5}), true), [0.5]);
        let short = listed(json!({"from": 1, "to": 64, "scale": "log"}), true);
        assert_eq!(short, Vec::from_iter((1..=64).map(Value::from)));
        for range in [
            json!({"from": 1, "to": 1_000_000_000}),
            json!({"from": 16, "to": 1_000_000, "step": 16}),
            json!({"from": 0.5, "to": 0.51}),
            json!({"from": 0.5, "to": 0.51, "scale": "log"}),
            json!({"from": 0.000_001, "to": 12.5, "scale": "log"}),
        ] {
            let values = listed(range.clone(), true);
            assert!((100..=1000).contains(&values.len()), "{range}");
            assert_eq!(
                [&values[0], &values[values.len() - 1]],
                [&range["from"], &range["to"]]
            );
            assert!(
                values.is_sorted_by(|a, b| a.as_f64() < b.as_f64()),
                "{range}"
            );
            let step = range["step"].as_u64();
            assert!(
                step.is_none_or(|step| values.iter().all(|it| it.as_u64().unwrap() % step == 0))
            );
        }
    }
}
