//! Small helpers that the checks of several kinds of spec share.

use benchfold_events::{Place, Problem};

/// Refuses the first rule that is broken. A rule is whether it is broken, its field, and a message.
pub(crate) fn check<'a>(
    path: &Place,
    rules: impl IntoIterator<Item = (bool, &'a str, &'a str)>,
) -> Result<(), Problem> {
    match rules.into_iter().find(|(is_broken, ..)| *is_broken) {
        Some((_, field, message)) => Err(path.field(field).problem(message)),
        None => Ok(()),
    }
}

/// Refuses a list that has more than `max` entries.
pub(crate) fn check_len<T>(list: &[T], max: usize, path: &Place) -> Result<(), Problem> {
    match list.len() > max {
        true => Err(path.problem(format!("has more entries than the limit of {max}"))),
        false => Ok(()),
    }
}
