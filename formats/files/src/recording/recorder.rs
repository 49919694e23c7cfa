//! Turns watch events into records, without a controller.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_core::{Batch, Driver, Input};
use benchfold_events::{Event, Kind, Time, Uid, Version, Warning};
use benchfold_machine::Controller;

use crate::Record;

const MAX_EARLY_WARNINGS: usize = 10_000;

/// Feeds events to the real machine, which drops duplicates. The machine is never told that a list
/// is complete, so it makes no decisions: nothing would execute them.
#[derive(Default)]
pub struct Recorder {
    driver: Driver<Controller>,
    now: Option<Time>,
    max_version: Version,
    /// For each list under way, the objects that it has not shown yet.
    unlisted: BTreeMap<Kind, BTreeSet<Uid>>,
    /// Warning Events that arrived before the object that they concern.
    early_warnings: BTreeMap<Uid, Warning>,
}

impl Recorder {
    /// The records for `event`, or none if it changes nothing. Their times never decrease.
    pub fn observe(&mut self, at: Time, event: Event) -> Vec<Record> {
        let now = self.now.map_or(at, |now| now.max(at));
        let mut records = match self.now.replace(now) {
            None => self.driver.start(now).records,
            Some(_) => Vec::new(),
        };
        let inputs = self.expand(event).into_iter().map(Input::Event).collect();
        records.extend(self.driver.step(Batch { now, inputs }).records);
        records
    }

    /// The end of a list removes the objects it lacked.
    fn expand(&mut self, mut event: Event) -> Vec<Event> {
        let machine = self.driver.machine();
        // An event without a version is taken to be the latest.
        let mut assign_version = |version: &mut Version| {
            if version.0 == 0 {
                version.0 = self.max_version.0.saturating_add(1);
            }
            self.max_version = self.max_version.max(*version);
        };
        match &mut event {
            Event::Observed(object) => {
                assign_version(&mut object.meta_mut().version);
                let uid = object.meta().uid;
                if let Some(unlisted) = self.unlisted.get_mut(&object.kind()) {
                    unlisted.remove(&uid);
                }
                let warning = self.early_warnings.remove(&uid).map(Event::Warned);
                return [event].into_iter().chain(warning).collect();
            }
            Event::Removed { version, .. } => assign_version(version),
            Event::Warned(warning) => {
                assign_version(&mut warning.version);
                if machine.object(warning.subject).is_none() {
                    if self.early_warnings.len() == MAX_EARLY_WARNINGS {
                        self.early_warnings.pop_first();
                    }
                    self.early_warnings.insert(warning.subject, warning.clone());
                }
            }
            Event::Listing(kind) => {
                let known = machine.objects().filter(|object| object.kind() == *kind);
                let known = known.map(|object| object.meta().uid).collect();
                self.unlisted.insert(*kind, known);
                return Vec::new();
            }
            &mut Event::Listed { kind, version } => {
                let gone = self.unlisted.remove(&kind).unwrap_or_default().into_iter();
                return Vec::from_iter(gone.map(|uid| Event::Removed { kind, uid, version }));
            }
            _ => {}
        }
        vec![event]
    }
}
