//! Numbers names that would otherwise clash.

use std::collections::BTreeMap;

/// The names that are taken, each with the last suffix that was given to a duplicate of it.
#[derive(Default)]
pub(crate) struct UniqueNames(BTreeMap<String, usize>);

impl UniqueNames {
    /// Takes `name` or, if that is taken, the first free one of `name-2`, `name-3` and so on.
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
