//! Iterators that read a log piece by piece, and end after their first error.

use std::iter;

use benchfold_core::{Position, Scan};
use itertools::Itertools;

use crate::error::Result;

pub(crate) fn until_error<T>(
    items: impl Iterator<Item = Result<T>>,
) -> impl Iterator<Item = Result<T>> {
    items.take_while_inclusive(Result::is_ok)
}

/// The items of the pages that `next` gives, up to an empty one.
pub(crate) fn paged<T>(next: impl FnMut() -> Result<Vec<T>>) -> impl Iterator<Item = Result<T>> {
    let pages = iter::repeat_with(next).take_while(|it| !it.as_ref().is_ok_and(Vec::is_empty));
    until_error(pages.flatten_ok())
}

/// Leaves out the records before `from`.
pub(crate) fn starting_at<'a>(
    from: Position,
    records: impl Iterator<Item = Result<(Position, Vec<u8>)>> + 'a,
) -> Scan<'a> {
    Box::new(records.filter_ok(move |(at, _)| *at >= from))
}
