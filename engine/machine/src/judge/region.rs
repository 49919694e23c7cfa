//! Regions of bad values, such as `greaterThan` or `notInRange`, and where a value lies in them.

use benchfold_events::{
    Better, Bounds, Check, FixedValue, Grade, Quantity, Region, Unit, ValueRange,
};
use itertools::Itertools;

type Test = fn(&f64, &f64) -> bool;

pub(crate) enum Operator<'a> {
    Fixed(&'static str, Test, &'a FixedValue),
    /// True for `inRange`, false for `notInRange`.
    Range(bool, &'a ValueRange),
}

pub(crate) fn operators(region: &Region) -> impl Iterator<Item = Operator<'_>> {
    let fixed: [(_, Test, _); 5] = [
        ("below", f64::lt, &region.less_than),
        ("at most", f64::le, &region.less_than_or_equal),
        ("above", f64::gt, &region.greater_than),
        ("at least", f64::ge, &region.greater_than_or_equal),
        ("equal to", f64::eq, &region.equal_to),
    ];
    let fixed = fixed
        .into_iter()
        .filter_map(|(words, holds, fixed)| Some(Operator::Fixed(words, holds, fixed.as_ref()?)));
    let ranges = [(true, &region.in_range), (false, &region.not_in_range)].into_iter();
    fixed.chain(ranges.filter_map(|(inside, range)| Some(Operator::Range(inside, range.as_ref()?))))
}

impl<'a> Operator<'a> {
    fn bounds(&self) -> Vec<&'a Quantity> {
        match self {
            Self::Fixed(.., fixed) => vec![&fixed.fixed_value],
            Self::Range(_, range) => vec![&range.low_bound, &range.high_bound],
        }
    }
}

/// Each bound of a target, with the name of its field: `failure` or `warning`.
pub fn bounds(target: &Bounds) -> impl Iterator<Item = (&'static str, &Quantity)> {
    let regions = [("failure", &target.failure), ("warning", &target.warning)];
    regions.into_iter().flat_map(|(field, region)| {
        let bounds = region.iter().flat_map(operators).flat_map(|it| it.bounds());
        bounds.map(move |bound| (field, bound))
    })
}

pub(super) struct Position {
    pub(super) is_inside: bool,
    /// How far inside, as a fraction of the nearest bound. It is negative outside.
    pub(super) depth: f64,
    /// As in `is 30ms, which is above 29ms`, with all numbers in the unit of the nearest bound.
    pub(super) message: String,
    /// As in `above 29ms`.
    region: String,
    nearest: f64,
}

/// The region that gave a check its failure or warning, as in `above 29ms`, and its nearest bound.
pub fn missed_bound(target: &Bounds, check: &Check) -> Option<(String, f64)> {
    let region = match check.result {
        Grade::Fail => target.failure.as_ref()?,
        Grade::Warning => target.warning.as_ref()?,
        _ => return None,
    };
    let found = position(region, check.value?, &check.unit)?;
    found.is_inside.then_some((found.region, found.nearest))
}

pub(super) fn position(region: &Region, value: f64, unit: &Unit) -> Option<Position> {
    let operator = operators(region).next()?;
    let bounds = operator.bounds();
    let distance = |it: &Quantity| (it.value() - value).abs();
    let nearest = bounds
        .iter()
        .min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
    let (is_inside, words) = match operator {
        Operator::Fixed(words, holds, _) => (holds(&value, &nearest.value()), words),
        Operator::Range(inside, range) => {
            let is_between = (range.low_bound.value()..=range.high_bound.value()).contains(&value);
            let words = if inside { "between" } else { "not between" };
            (is_between == inside, words)
        }
    };
    let size = Some(nearest.value().abs()).filter(|it| *it > 0.0);
    let depth = distance(nearest) / size.unwrap_or(1.0);
    let shown = |value| nearest.format_like(value, unit);
    let bounds = bounds.iter().map(|it| shown(it.value())).join(" and ");
    Some(Position {
        is_inside,
        depth: if is_inside { depth } else { -depth },
        message: format!("is {}, which is {words} {bounds}", shown(value)),
        region: format!("{words} {bounds}"),
        nearest: nearest.value(),
    })
}

/// The good direction and the bound, if the region is all to one side of a value.
pub(crate) fn one_sided(region: &Region) -> Option<(Better, &Quantity)> {
    let sides = [
        (Better::Higher, &region.less_than),
        (Better::Higher, &region.less_than_or_equal),
        (Better::Lower, &region.greater_than),
        (Better::Lower, &region.greater_than_or_equal),
    ];
    sides
        .into_iter()
        .find_map(|(better, it)| Some((better, &it.as_ref()?.fixed_value)))
}
