//! Restates the state as events (a "recap"), so that the log before them can be trimmed.

use benchfold_events::{Event, Kind, Object, Run};

use super::State;

impl State {
    /// Returns nothing in the middle of a list, since events cannot restate that.
    pub(crate) fn recap(&self) -> Option<impl Iterator<Item = Event>> {
        // No `..`: whatever is added to the state must be restated here.
        let Self {
            objects,
            removed,
            removal_order,
            inherited,
            unlisted,
            listed,
            notes,
            policy,
            index: _,
            deleted_runs: _,
            experiments: _,
            compactor: _,
        } = self;
        if !self.is_synced() || !unlisted.is_empty() || !inherited.is_empty() {
            return None;
        }
        let removals = removal_order.iter().filter_map(|uid| {
            Some(Event::Removed {
                // The kind is not remembered, and the fold does not ask for it.
                kind: Kind::Pod,
                uid: *uid,
                version: *removed.get(uid)?,
            })
        });
        // Owners first, as a reader would have met them.
        let mut objects: Vec<_> = objects.values().collect();
        objects.sort_by_key(|object| (object.kind(), object.meta().created));
        let objects = objects.into_iter().cloned().map(Event::Observed);
        let notes = notes
            .iter()
            .map(|(uid, it)| Event::Noted(*uid, Box::new(it.clone())));
        let lists = listed
            .iter()
            .map(|(&kind, &version)| Event::Listed { kind, version });
        let is_set = *policy != Default::default();
        let policy = is_set.then(|| Event::Configured(policy.clone()));
        let events = policy.into_iter().chain(removals).chain(objects);
        Some(events.chain(notes).chain(lists))
    }

    /// The log keeps deleted, finished Runs and their results when it is trimmed.
    pub(crate) fn take_keepsakes(&mut self) -> Vec<Vec<Event>> {
        let events = |run: Run| {
            let removed = Event::Removed {
                kind: Kind::Run,
                uid: run.meta.uid,
                version: run.meta.version,
            };
            vec![Event::Observed(Object::Run(Box::new(run))), removed]
        };
        self.deleted_runs.drain(..).map(events).collect()
    }
}
