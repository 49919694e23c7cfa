//! Small helpers that the checks of several kinds of spec share.

use benchfold_events::{FieldError, FieldPath};

pub(crate) fn refuse<T>(path: &FieldPath, field: &str, cause: &str) -> Result<T, FieldError> {
    Err(path.field(field).error(cause))
}

/// Refuses the first broken rule. A rule is whether it is broken, its field, and a message.
pub(crate) fn check<'a>(
    path: &FieldPath,
    rules: impl IntoIterator<Item = (bool, &'a str, &'a str)>,
) -> Result<(), FieldError> {
    match rules.into_iter().find(|(is_broken, ..)| *is_broken) {
        Some((_, field, message)) => refuse(path, field, message),
        None => Ok(()),
    }
}

pub(crate) fn check_len<T>(list: &[T], max: usize, path: &FieldPath) -> Result<(), FieldError> {
    match list.len() > max {
        true => Err(path.error(format!("has more entries than the limit of {max}"))),
        false => Ok(()),
    }
}
