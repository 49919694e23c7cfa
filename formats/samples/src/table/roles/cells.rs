//! Infers a column's role from its own heading and cells: whether they count, cycle or hold dates.

use itertools::Itertools;

use super::axes::SMALL_CHANGE;
use super::{Classifier, Role};
use crate::date::{Date, time_of_day};
use crate::sequence::{self, count_distinct, dedup_present, is_mostly_sorted, unique_numbers};
use crate::table::column::Column;
use crate::table::heading::{self, Heading};
use crate::table::labels;
use crate::{quoted, unit};

/// This many measurements are not sorted by chance.
const MIN_SORTED_VALUES: usize = 8;
/// Smaller numbers can be dates only as a spreadsheet's serial numbers, which many counts resemble.
const MIN_DATE_NUMBER: f64 = 1e7;

impl Classifier<'_> {
    /// `Undecided` if the role depends on how the column varies with the others.
    pub(super) fn role_from_cells(&self, column: &Column) -> Result<Role, String> {
        let (is_text, is_empty, is_long) = (column.is_text(), column.is_empty(), self.is_long());
        let is_decimal = || !is_text && column.filled().any(has_fraction);
        let has_dates = || column.parse_all(Date::parse).is_some();
        Ok(match column.heading {
            // A first column without a name numbers or dates the rows, as pandas and R write them.
            _ if column.name.is_empty() && column.index == 0 && (!is_long || has_dates()) => {
                Role::Label
            }
            _ if column.name.is_empty() && column.index > 0 && !is_text && column.has_number() => {
                let number = column.index + 1;
                return Err(format!("column {number} has numbers but no name"));
            }
            _ if column.name.is_empty() => Role::Ignored,
            Heading::Unit if is_text || is_empty || is_long => Role::Unit,
            Heading::Better if is_empty || column.parse_all(heading::parse_better).is_some() => {
                Role::Better
            }
            Heading::Time => self.role_of_time_column(column)?,
            Heading::Commit | Heading::Run if is_decimal() => Role::Undecided,
            // Revision numbers are sorted. The timings of a benchmark called `hash` are not.
            Heading::Commit
                if !is_text
                    && !column.name.eq_ignore_ascii_case("commit")
                    && !is_mostly_sorted(&dedup_present(column.rough_numbers())) =>
            {
                Role::Undecided
            }
            Heading::Commit | Heading::Version | Heading::Run => Role::Label,
            Heading::Date if is_date_column(column) => Role::Label,
            Heading::Build if self.has_steps => Role::Name,
            Heading::Build | Heading::Id if self.is_run_counter(column) => Role::Label,
            Heading::Repetition if is_empty => Role::Repetition,
            heading if heading.is_name() && (is_text || is_empty || is_long) => Role::Name,
            Heading::Value if !is_text => Role::Measurement,
            Heading::Build | Heading::Setting | Heading::Comment if is_empty => Role::Ignored,
            _ if is_empty && is_long => Role::Ignored,
            _ if is_text && column.heading != Heading::Comment && has_dates() => Role::Label,
            Heading::Setting if self.has_steps => Role::Axis,
            _ if !is_text && !self.has_dates && holds_dates_in_order(column)? => Role::Label,
            _ => Role::Undecided,
        })
    }

    /// A column `time` may say when a run was made, or how long it took.
    fn role_of_time_column(&self, column: &Column) -> Result<Role, String> {
        let ambiguity = |what| {
            Err(format!(
                "column {} may hold durations, or {what} that give the order of the runs; name it \
                 `timestamp`, or else `duration`, and write durations as in 12.5 or 12.5 s",
                quoted(column.name)
            ))
        };
        if let Some(times) = column.parse_all(time_of_day) {
            let times = dedup_present(times);
            return match self.has_dates {
                true if times.iter().any(|it| *it >= 3600.0) => Ok(Role::Label),
                false if !is_mostly_sorted(&times) => ambiguity("times of day"),
                _ => Ok(Role::Label),
            };
        }
        // A duration in a form that we cannot read, such as `0:02.35` or `1m30s`, is refused later.
        let is_duration = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_digit())
                && text.chars().all(|c| "0123456789.,: hms".contains(c))
                && Date::parse(text).is_none()
        };
        if column.is_empty() || column.is_text() && !column.filled().all(is_duration) {
            return Ok(Role::Label);
        }
        if column.is_text() {
            return Ok(Role::Measurement);
        }
        let numbers = column.parse_all(|it| it.replace(',', ".").parse::<f64>().ok());
        let numbers = dedup_present(numbers.unwrap_or_default());
        let has_repeats = numbers.len() < column.filled().count();
        let is_sorted = is_mostly_sorted(&numbers);
        let is_dates = !self.has_dates && column.parse_all(Date::parse_number).is_some();
        // As in 0, 10, 20.
        let is_ticks = matches!(numbers[..], [first, second, ..] if first <= second - first
            && numbers.windows(2).all(|it| it[1] - it[0] == second - first));
        let is_label = match numbers.first() {
            _ if !is_dates => is_ticks && !has_repeats && column.is_whole(),
            Some(..1e9) => is_sorted && numbers.len() >= MIN_SORTED_VALUES,
            // Unix time, or about two seconds in nanoseconds.
            Some(..1e10) if !is_sorted && !self.is_long() => return ambiguity("timestamps"),
            _ => true,
        };
        Ok(match is_label {
            true => Role::Label,
            false => Role::Undecided,
        })
    }

    /// A column `build` may also hold the names of variants, or how long each build took.
    fn is_run_counter(&self, column: &Column) -> bool {
        let Some(numbers) = labels::numbers(column).map(dedup_present) else {
            return false;
        };
        let is_counter = !sequence::recurs(&numbers) && sequence::looks_like_counter(&numbers);
        self.is_long() && column.is_whole() || is_counter && numbers.len() >= MIN_SORTED_VALUES
    }
}

/// Whether both the heading and the cells suggest dates. `created` alone may also count things.
pub(super) fn is_date_column(column: &Column) -> bool {
    let has_dates = || {
        let numbers = dedup_present(column.rough_numbers());
        labels::dates(column).is_some()
            && (numbers.iter().all(|it| *it >= MIN_DATE_NUMBER) || is_mostly_sorted(&numbers))
    };
    column.heading == Heading::Date
        && (heading::is_unambiguous_date(column.name)
            || column.is_text()
            || column.is_empty()
            || has_dates()
            || is_counter_column(column))
}

/// Whether numbers under any heading are days or Unix times that run forwards or backwards.
fn holds_dates_in_order(column: &Column) -> Result<bool, String> {
    if unit::split_name(column.name).1.is_some() || column.parse_all(Date::parse_number).is_none() {
        return Ok(false);
    }
    let numbers = unique_numbers(column.rough_numbers().into_iter().flatten());
    let (up, down) = sequence::count_steps(&numbers);
    if numbers.len() < MIN_SORTED_VALUES
        || numbers[0] < MIN_DATE_NUMBER
        || 10 * up.min(down) > up + down
    {
        return Ok(false);
    }
    // Timestamps within two years or so differ too little to show a shift, were they a metric.
    match (numbers[0] / numbers[numbers.len() - 1] - 1.0).abs() < SMALL_CHANGE {
        false if down > up => Err(format!(
            "column {} may hold measurements, or timestamps that run backwards; name it \
             `timestamp`, or else end its name with its unit",
            quoted(column.name)
        )),
        is_narrow => Ok(is_narrow),
    }
}

/// Whether its cells are like 1, 2, 3 in any order, or like `run5`, `run6`, `run7` in theirs.
pub(super) fn is_counter_column(column: &Column) -> bool {
    let all = Vec::from_iter(labels::numbers(column).into_iter().flatten().flatten());
    let numbers = unique_numbers(all.iter().copied());
    let times = all.iter().counts_by(|it| it.to_bits());
    let is_from_one = numbers.iter().any(|it| *it <= 1.0)
        && numbers.iter().all(|it| *it <= 2.0 * numbers.len() as f64);
    is_from_one
        || numbers.len() > 2
            && numbers.windows(2).map(|it| it[1] - it[0]).all_equal()
            && times.values().all_equal()
}

pub(super) fn is_cyclic(column: &Column) -> bool {
    let cells = Vec::from_iter(column.texts());
    (cells.chunks(count_distinct(cells.iter()))).all(|it| it.iter().all_unique())
}

/// Whether it holds dates without a time of day.
pub(super) fn has_days(column: &Column) -> bool {
    let day = |text: &str| Date::parse(text).filter(|_| !text.contains(':'));
    column.parse_all(day).is_some()
}

fn has_fraction(text: &str) -> bool {
    let number = text.replace(',', ".").parse::<f64>();
    number.is_ok_and(|it| it.is_finite() && it.fract() != 0.0)
}
