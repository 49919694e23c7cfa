//! Small helpers that the checks of several kinds of spec share.

use benchfold_events::{FieldError, FieldPath};

/// Refuses the first rule that is broken. A rule is whether it is broken, its field, and a message.
pub(crate) fn check<'a>(
    path: &FieldPath,
    rules: impl IntoIterator<Item = (bool, &'a str, &'a str)>,
) -> Result<(), FieldError> {
    match rules.into_iter().find(|(is_broken, ..)| *is_broken) {
        Some((_, field, message)) => Err(path.field(field).error(message)),
        None => Ok(()),
    }
}

/// Refuses a list that has more than `max` entries.
pub(crate) fn check_len<T>(list: &[T], max: usize, path: &FieldPath) -> Result<(), FieldError> {
    match list.len() > max {
        true => Err(path.error(format!("has more entries than the limit of {max}"))),
        false => Ok(()),
    }
}
