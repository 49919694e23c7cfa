//! Numbers names that would otherwise clash.

use std::collections::BTreeMap;

/// The names that have been given out, each with the last number that a namesake got.
#[derive(Default)]
pub(crate) struct UniqueNames(BTreeMap<String, usize>);

impl UniqueNames {
    /// `name`, or else the first of `name-2`, `name-3` and so on that has not been given out.
    pub(crate) fn claim(&mut self, name: &str) -> String {
        let mut free = name.to_owned();
        while self.0.contains_key(&free)
            && let Some(number) = self.0.get_mut(name)
        {
            *number += 1;
            free = format!("{name}-{number}");
        }
        self.0.insert(free.clone(), 1);
        free
    }
}
