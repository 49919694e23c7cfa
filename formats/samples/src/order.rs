//! Puts a history's runs in the order that their dates or numbers show.

use crate::sequence::{
    MIN_VERSIONS, count_distinct, is_clearly_descending, is_descending, looks_like_counter, recurs,
};
use crate::{Result, Series, SeriesError, quoted};

impl Series {
    /// Puts the oldest run first, and returns whether any run moved. A run with neither a date nor
    /// a number stays behind the one before it.
    pub fn sort(&mut self) -> Result<bool> {
        let Some(order) = self.order()? else {
            return Ok(false);
        };
        self.values = order.iter().map(|&at| self.values[at]).collect();
        self.labels = order.iter().map(|&at| self.labels[at].clone()).collect();
        Ok(true)
    }

    /// The indexes of the runs by date, else number, else version. `None` if nothing moves.
    fn order(&self) -> Result<Option<Vec<usize>>> {
        let numbers = fill_gaps(self.labels.iter().map(|it| it.number));
        let numbers = numbers.filter(|it| !recurs(it) && looks_like_counter(it));
        let Some(dated) = self.labels.iter().find(|it| it.date.is_some()) else {
            return numbers.map_or_else(|| self.order_by_version(), |it| Ok(sort_permutation(&it)));
        };
        let orders = [0, 1].into_iter().filter_map(|day_order| {
            let dates = self.labels.iter().map(|it| Some(it.date?.0[day_order]));
            dates.clone().all(|it| it != Some(None)).then_some(())?;
            let dates = fill_gaps(dates.map(Option::flatten))?;
            // Numbers settle ties, unless they merely count the rows of a list that runs backwards.
            let is_of_rows = |it: &&Vec<f64>| it.is_sorted() && is_descending(&dates);
            let ties = numbers.as_ref().filter(|it| !is_of_rows(it));
            let keys = dates.iter().enumerate();
            let keys = keys.map(|(at, date)| (*date, ties.map(|it| it[at])));
            Some(sort_permutation(&Vec::from_iter(keys)))
        });
        let is_plain = |order: &&Option<Vec<_>>| order.as_ref().is_none_or(|it| is_descending(it));
        match &Vec::from_iter(orders)[..] {
            [only] => Ok(only.clone()),
            [one, other] if one == other => Ok(one.clone()),
            [one, other] if is_plain(&one) != is_plain(&other) => {
                Ok(Some(one).filter(is_plain).unwrap_or(other).clone())
            }
            _ => self.ambiguous(&format!(
                "dates such as that of {} may have the day or the month first; write them as \
                 2024-01-31",
                quoted(&dated.text)
            )),
        }
    }

    fn order_by_version(&self) -> Result<Option<Vec<usize>>> {
        let Some(versions) = fill_gaps(self.labels.iter().map(|it| it.version)) else {
            return Ok(None);
        };
        let count = count_distinct(versions.iter());
        let is_release = self.labels.iter().any(|it| it.is_release);
        let is_list = is_release
            && versions.chunk_by(PartialEq::eq).count() == count
            && (count >= MIN_VERSIONS || count == versions.len());
        if is_list || is_clearly_descending(&versions) {
            return Ok(sort_permutation(&versions));
        }
        // Beside commits, one step back is a rollback.
        if is_descending(&versions) && count > 2 - usize::from(is_release) {
            return self.ambiguous(
                "their versions fall, as after a rollback or with the newest first; add a \
                 column `date` or `run`",
            );
        }
        Ok(None)
    }

    fn ambiguous<T>(&self, cause: &str) -> Result<T> {
        let name = quoted(&self.name);
        let cause = format!("cannot tell the order of the runs of {name}: {cause}");
        Err(SeriesError::new(cause))
    }
}

/// Replaces each missing key with the one before it, or else the first. `None` if all are missing.
fn fill_gaps<T: Copy>(keys: impl Iterator<Item = Option<T>> + Clone) -> Option<Vec<T>> {
    let mut last = keys.clone().flatten().next()?;
    let fill = |key: Option<T>| {
        last = key.unwrap_or(last);
        last
    };
    Some(keys.map(fill).collect())
}

/// The indexes that sort `keys`, unless they are sorted. A descending list's ties are reversed too.
fn sort_permutation<T: PartialOrd>(keys: &[T]) -> Option<Vec<usize>> {
    if keys.is_sorted() {
        return None;
    }
    let mut order = Vec::from_iter(0..keys.len());
    if is_descending(keys) {
        order.reverse();
    }
    order.sort_by(|&a, &b| keys[a].partial_cmp(&keys[b]).expect("keys are finite"));
    Some(order)
}
