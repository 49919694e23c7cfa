//! Grouping that keeps the order, so that a report is the same each time.

use std::collections::HashMap;
use std::hash::Hash;

/// The items with equal keys, in the order of each key's first item.
pub(crate) fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut indexes) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let index = *indexes.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}
