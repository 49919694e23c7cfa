//! Reduces the time series in a reply to one value.

use benchfold_events::Reduce;
use itertools::Itertools;
use serde_json::Value;

use crate::error::{Result, no_data};

const MAX_LABELS_SHOWN: usize = 5;

pub(crate) struct Series {
    /// Its name and labels, for error messages.
    pub(crate) label: String,
    /// The oldest first, without the gaps.
    pub(crate) points: Vec<f64>,
}

impl Series {
    pub(crate) fn new<'a>(label: String, points: impl IntoIterator<Item = &'a Value>) -> Self {
        let points = points.into_iter().filter_map(point).collect();
        Self { label, points }
    }

    /// Multiplies each point by `factor`, to convert it to base units.
    pub(crate) fn scaled(mut self, factor: f64) -> Self {
        // 700 times 0.001 is not 0.7, and 700 divided by 1000 is.
        let divisor = factor.recip().round();
        let divides = (divisor * factor - 1.0).abs() < 1e-12;
        for point in &mut self.points {
            match divides {
                true => *point /= divisor,
                false => *point *= factor,
            }
        }
        self
    }
}

/// Null is a gap. Some APIs write numbers as strings. Anything else becomes NaN, not a gap.
fn point(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    (!value.is_null()).then_some(number.unwrap_or(f64::NAN))
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn strings(value: &Value) -> impl Iterator<Item = &str> {
    items(value).iter().filter_map(Value::as_str)
}

pub(crate) fn fields(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = value.as_object().into_iter().flatten();
    all.map(|(name, value)| (name.as_str(), value))
}

/// Formats labels as in `{job="api"}`.
pub(crate) fn labels<'a>(all: impl Iterator<Item = (&'a str, &'a Value)>) -> String {
    let mut pairs = all.map(|(name, value)| format!("{name}={value}"));
    format!("{{{}}}", pairs.join(","))
}

pub(crate) fn reduce_to_value(all: &[Series], reduce: Reduce) -> Result<f64> {
    let points = match all {
        [] => return Err(no_data("the query matches no series in the window")),
        [one] if one.points.is_empty() => {
            return Err(no_data("the series has no points in the window"));
        }
        // Earlier points are ignored, even NaN: a ratio is NaN until the load begins.
        [one] if reduce == Reduce::Last => &one.points[one.points.len() - 1..],
        [one] => &one.points[..],
        _ => {
            let labels = all.iter().take(MAX_LABELS_SHOWN).map(|it| &*it.label);
            let more = (all.len() > MAX_LABELS_SHOWN).then_some("…");
            let (count, shown) = (all.len(), labels.chain(more).join(", "));
            let message = format!("{count} series where one is needed: {shown}");
            return Err(no_data(message));
        }
    };
    reduce.of(points).ok_or_else(|| {
        let non_finite: Vec<_> = points.iter().filter(|it| !it.is_finite()).collect();
        no_data(match (non_finite.first(), non_finite.len(), points.len()) {
            (None, ..) => format!("the {reduce} is too large for a number"),
            (Some(first), _, 1) => format!("the value is {first}"),
            (Some(first), count, all) => format!("the value is {first} at {count} of {all} points"),
        })
    })
}
