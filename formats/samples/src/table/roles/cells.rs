//! What a column's cells show by themselves: that they count, take turns, or hold dates.

use std::collections::BTreeMap;

use super::axes::NEAR;
use crate::date::Date;
use crate::sequence::{self, count_distinct, distinct, first_seen};
use crate::table::column::Column;
use crate::table::heading::{self, Heading};
use crate::table::labels;
use crate::{quoted, unit};

/// So many measurements do not come in order by chance.
pub(super) const FEWEST_IN_ORDER: usize = 8;
/// Numbers below it are dates only as a spreadsheet's serial numbers, which many counts resemble.
const LEAST_DATE: f64 = 1e7;

/// Whether the heading speaks of dates, and the cells agree: `created` may also count things.
pub(super) fn is_dated(column: &Column) -> bool {
    let has_dates = || {
        let numbers = distinct(column.figures());
        labels::dates(column).is_some()
            && (numbers.iter().all(|it| *it >= LEAST_DATE) || sequence::is_mostly_sorted(&numbers))
    };
    column.heading == Heading::Date
        && (heading::is_surely_date(column.name)
            || column.is_text()
            || column.is_empty()
            || has_dates()
            || counts(column))
}

/// Whether numbers under any heading are days or Unix times that run forwards or backwards.
pub(super) fn holds_dates_in_order(column: &Column) -> Result<bool, String> {
    if unit::split_name(column.name).1.is_some() || column.read_all(Date::of_number).is_none() {
        return Ok(false);
    }
    let numbers = first_seen(column.figures().into_iter().flatten());
    let (up, down) = sequence::steps(&numbers);
    if numbers.len() < FEWEST_IN_ORDER || numbers[0] < LEAST_DATE || 10 * up.min(down) > up + down {
        return Ok(false);
    }
    // Those of two years or so lie too close together to show a shift as a metric.
    match (numbers[0] / numbers[numbers.len() - 1] - 1.0).abs() < NEAR {
        false if down > up => Err(format!(
            "column {} may hold measurements, or timestamps that run backwards; name it \
             `timestamp`, or else end its name with its unit",
            quoted(column.name)
        )),
        is_narrow => Ok(is_narrow),
    }
}

/// Whether its cells are like 1, 2, 3 in any order, or like `run5`, `run6`, `run7` in theirs.
pub(super) fn counts(column: &Column) -> bool {
    let all = Vec::from_iter(labels::numbers(column).into_iter().flatten().flatten());
    let numbers = first_seen(all.iter().copied());
    let mut times = BTreeMap::<_, usize>::new();
    all.iter()
        .for_each(|it| *times.entry(it.to_bits()).or_default() += 1);
    let is_from_one = numbers.iter().any(|it| *it <= 1.0)
        && numbers.iter().all(|it| *it <= 2.0 * numbers.len() as f64);
    is_from_one
        || numbers.len() > 2
            && count_distinct(numbers.windows(2).map(|it| (it[1] - it[0]).to_bits())) == 1
            && count_distinct(times.values()) == 1
}

pub(super) fn takes_turns(column: &Column) -> bool {
    let cells = Vec::from_iter(column.texts());
    (cells.chunks(count_distinct(cells.iter()))).all(|it| count_distinct(it.iter()) == it.len())
}

/// Whether it holds dates without a time of day.
pub(super) fn has_days(column: &Column) -> bool {
    let day = |text: &str| Date::of(text).filter(|_| !text.contains(':'));
    column.read_all(day).is_some()
}

pub(super) fn has_fraction(text: &str) -> bool {
    let number = text.replace(',', ".").parse::<f64>();
    number.is_ok_and(|it| it.is_finite() && it.fract() != 0.0)
}
