//! Puts a history's runs in the order that their dates or numbers show.

use std::collections::BTreeSet;

use super::axes::count_distinct;
use super::{RunsError, Series, quoted};

/// Numbers that run through more than so many times their count are too sparse to be shuffled
/// build numbers rather than random ids.
const WIDEST_SPREAD: f64 = 10.0;
/// Fewer versions that each are lower than the last may be rollbacks.
const FEWEST_VERSIONS: usize = 4;

impl Series {
    /// Puts the oldest run first, and tells whether any has moved. A run with neither a date nor a
    /// number stays behind the one before it.
    pub fn sort(&mut self) -> Result<bool, RunsError> {
        let Some(order) = self.order()? else {
            return Ok(false);
        };
        self.values = order.iter().map(|&at| self.values[at]).collect();
        self.labels = order.iter().map(|&at| self.labels[at].clone()).collect();
        Ok(true)
    }

    /// Nothing if they are in order already.
    fn order(&self) -> Result<Option<Vec<usize>>, RunsError> {
        let refuse = |cause: String| {
            let name = quoted(&self.name);
            Err(RunsError::new(format!(
                "cannot tell the order of the runs of {name}: {cause}"
            )))
        };
        let numbers = filled(self.labels.iter().map(|it| it.number));
        let numbers = numbers.filter(|it| !recurs(it));
        let Some(dated) = self.labels.iter().find(|it| it.date.is_some()) else {
            if let Some(numbers) = numbers.filter(|it| looks_counted(it)) {
                return Ok(sorting(&numbers));
            }
            let Some(versions) = filled(self.labels.iter().map(|it| it.version)) else {
                return Ok(None);
            };
            let count = count_distinct(versions.iter());
            let is_release = self.labels.iter().any(|it| it.is_release);
            let is_list = is_release
                && versions.chunk_by(PartialEq::eq).count() == count
                && (count >= FEWEST_VERSIONS || count == versions.len());
            if is_list || has_many_backwards(&versions) {
                return Ok(sorting(&versions));
            }
            // Beside commits, one step back is a rollback.
            if is_backwards(&versions) && count > 2 - usize::from(is_release) {
                return refuse(
                    "their versions fall, as after a rollback or with the newest first; add a \
                     column `date` or `run`"
                        .to_owned(),
                );
            }
            return Ok(None);
        };
        let orders = [0, 1].into_iter().filter_map(|reading| {
            let dates = self.labels.iter().map(|it| Some(it.date?.0[reading]));
            dates.clone().all(|it| it != Some(None)).then_some(())?;
            let dates = filled(dates.map(Option::flatten))?;
            // Numbers settle ties, unless they merely count the rows of a list that runs backwards.
            let is_of_rows = |it: &&Vec<f64>| it.is_sorted() && is_backwards(&dates);
            let ties = numbers
                .as_ref()
                .filter(|it| !is_of_rows(it) && looks_counted(it));
            let keys = dates.iter().enumerate();
            let keys = keys.map(|(at, date)| (*date, ties.map(|it| it[at])));
            Some(sorting(&Vec::from_iter(keys)))
        });
        let is_plain = |order: &&Option<Vec<_>>| order.as_ref().is_none_or(|it| is_backwards(it));
        match &Vec::from_iter(orders)[..] {
            [only] => Ok(only.clone()),
            [one, other] if one == other => Ok(one.clone()),
            [one, other] if is_plain(&one) != is_plain(&other) => {
                Ok(Some(one).filter(is_plain).unwrap_or(other).clone())
            }
            _ => refuse(format!(
                "dates such as that of {} may have the day or the month first; write them as \
                 2024-01-31",
                quoted(&dated.text)
            )),
        }
    }
}

/// Each gap takes the key before it, or else the first. Nothing if all are gaps.
fn filled<T: Copy>(keys: impl Iterator<Item = Option<T>> + Clone) -> Option<Vec<T>> {
    let mut last = keys.clone().flatten().next()?;
    let fill = |key: Option<T>| {
        last = key.unwrap_or(last);
        last
    };
    Some(keys.map(fill).collect())
}

/// The places of `keys` in their order, unless they are in it. In a list that runs backwards, so
/// do equal keys.
fn sorting<T: PartialOrd>(keys: &[T]) -> Option<Vec<usize>> {
    if keys.is_sorted() {
        return None;
    }
    let mut order = Vec::from_iter(0..keys.len());
    if is_backwards(keys) {
        order.reverse();
    }
    order.sort_by(|&a, &b| keys[a].partial_cmp(&keys[b]).expect("keys are finite"));
    Some(order)
}

fn is_backwards<T: PartialOrd>(keys: &[T]) -> bool {
    keys.iter().rev().is_sorted()
}

/// Whether `versions` clearly have the newest first.
pub(super) fn has_many_backwards<T: Ord>(versions: &[T]) -> bool {
    is_backwards(versions) && count_distinct(versions.iter()) >= FEWEST_VERSIONS
}

/// Whether a number comes again after another one, as those of repetitions do.
pub(super) fn recurs(numbers: &[f64]) -> bool {
    let mut seen = BTreeSet::new();
    !(numbers.chunk_by(|a, b| a == b)).all(|it| seen.insert(it[0].to_bits()))
}

/// How many go up, and how many down.
pub(super) fn steps(numbers: &[f64]) -> (usize, usize) {
    let count = |goes: fn(&f64, &f64) -> bool| {
        let steps = numbers.windows(2);
        steps.filter(|it| goes(&it[0], &it[1])).count()
    };
    (count(f64::lt), count(f64::gt))
}

/// Whether four steps in five go the same way.
pub(super) fn is_mostly_sorted(numbers: &[f64]) -> bool {
    let (up, down) = steps(numbers);
    4 * up.min(down) <= up.max(down)
}

/// Whether they could be the numbers of builds, in any order.
pub(super) fn looks_counted(numbers: &[f64]) -> bool {
    let all = || numbers.iter().copied();
    let spread = all().fold(f64::MIN, f64::max) - all().fold(f64::MAX, f64::min);
    is_mostly_sorted(numbers) || spread <= WIDEST_SPREAD * numbers.len() as f64
}
