//! Warning Events carry none of our labels, so they are matched to our Jobs and pods here.

use std::collections::BTreeMap;

use benchfold_events::{Event, Kind, Uid, Warning};

/// Most of what is held is about strangers, and is never claimed.
const MOST_HELD: usize = 4096;

/// Lets a warning through only after its subject.
#[derive(Default)]
pub(crate) struct WarningGate {
    ours: BTreeMap<Uid, Kind>,
    /// The latest warning about each subject that has not been seen.
    held: BTreeMap<Uid, Warning>,
}

impl WarningGate {
    /// What to report now, in order.
    pub(crate) fn pass(&mut self, event: Event) -> impl Iterator<Item = Event> + use<> {
        let mut released = None;
        match &event {
            Event::Warned(warning) if !self.knows(warning.subject) => {
                self.hold(warning.clone());
                return [None, None].into_iter().flatten();
            }
            Event::Observed(object) if matches!(object.kind(), Kind::Job | Kind::Pod) => {
                self.ours.insert(object.meta().uid, object.kind());
                released = self.held.remove(&object.meta().uid).map(Event::Warned);
            }
            Event::Removed { uid, .. } => drop(self.ours.remove(uid)),
            Event::Listing(listed) => self.ours.retain(|_, kind| kind != listed),
            _ => {}
        }
        [Some(event), released].into_iter().flatten()
    }

    /// Whether it is a Job or a pod of ours that exists.
    pub(crate) fn knows(&self, uid: Uid) -> bool {
        self.ours.contains_key(&uid)
    }

    fn hold(&mut self, warning: Warning) {
        let held = self.held.get(&warning.subject);
        if held.is_none_or(|held| held.version < warning.version) {
            self.held.insert(warning.subject, warning);
        }
        if self.held.len() > MOST_HELD
            && let Some(oldest) = self.held.values().min_by_key(|held| held.version)
        {
            self.held.remove(&{ oldest.subject });
        }
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::{Cause, Job, Object, Version};

    use super::*;

    fn uid(number: usize) -> Uid {
        Uid::parse(&format!("{number:032x}")).unwrap()
    }

    fn job(number: usize) -> Event {
        let mut job = Job::default();
        job.meta.uid = uid(number);
        Event::Observed(Object::Job(Box::new(job)))
    }

    fn warned(number: usize, version: usize) -> Event {
        let version = Version(version as u64);
        Event::Warned(Warning::new(uid(number), version, Cause::default()))
    }

    #[test]
    fn the_latest_early_warning_follows_its_job_and_a_strangers_never_passes() {
        let mut gate = WarningGate::default();
        let events = [
            warned(1, 5),
            warned(1, 4),
            warned(2, 6),
            job(1),
            job(1),
            warned(1, 7),
        ];
        let passed: Vec<_> = events
            .into_iter()
            .flat_map(|event| gate.pass(event))
            .collect();
        assert_eq!(passed, [job(1), warned(1, 5), job(1), warned(1, 7)]);
    }

    #[test]
    fn a_flood_pushes_out_the_oldest() {
        let mut gate = WarningGate::default();
        let passed = (0..=MOST_HELD).flat_map(|number| gate.pass(warned(number, number)));
        assert_eq!(passed.count(), 0);
        assert_eq!([0, 1].map(|number| gate.pass(job(number)).count()), [1, 2]);
    }
}
