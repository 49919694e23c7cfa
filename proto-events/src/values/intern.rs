//! Keeps one copy of a value that thousands of objects hold.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

/// Gives the copy of `value` that is already in use, if there is one.
pub(crate) fn intern<T: ?Sized + Eq + Hash>(
    in_use: &mut HashSet<Arc<T>>,
    value: impl Borrow<T> + Into<Arc<T>>,
) -> Arc<T> {
    if let Some(known) = in_use.get(value.borrow()) {
        return Arc::clone(known);
    }
    // Dropping unused entries only when the set is full keeps the amortised cost constant.
    if in_use.len() == in_use.capacity() {
        in_use.retain(|it| Arc::strong_count(it) > 1);
        in_use.reserve(in_use.len());
    }
    let value = value.into();
    in_use.insert(Arc::clone(&value));
    value
}
