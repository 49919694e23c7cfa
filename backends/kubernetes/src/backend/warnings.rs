//! Warning Events carry none of our labels, so they are matched to our Jobs and pods here.

use std::collections::BTreeMap;

use benchfold_events::{Event, Kind, Uid, Warning};

/// Most pending warnings are about other people's objects, and are never released.
const MAX_PENDING: usize = 4096;

/// Holds a warning back until its Job or pod has been observed.
#[derive(Default)]
pub(crate) struct WarningFilter {
    known: BTreeMap<Uid, Kind>,
    /// The latest warning about each subject that has not been seen.
    pending: BTreeMap<Uid, Warning>,
}

impl WarningFilter {
    /// The events to deliver now, in order: perhaps this one, and perhaps a warning that it releases.
    pub(crate) fn filter(&mut self, event: Event) -> impl Iterator<Item = Event> + use<> {
        let mut released = None;
        match &event {
            Event::Warned(warning) if !self.is_known(warning.subject) => {
                self.defer(warning.clone());
                return [None, None].into_iter().flatten();
            }
            Event::Observed(object) if matches!(object.kind(), Kind::Job | Kind::Pod) => {
                self.known.insert(object.meta().uid, object.kind());
                released = self.pending.remove(&object.meta().uid).map(Event::Warned);
            }
            Event::Removed { uid, .. } => drop(self.known.remove(uid)),
            Event::Listing(listed) => self.known.retain(|_, kind| kind != listed),
            _ => {}
        }
        [Some(event), released].into_iter().flatten()
    }

    /// Whether it is a Job or a pod of ours that exists.
    pub(crate) fn is_known(&self, uid: Uid) -> bool {
        self.known.contains_key(&uid)
    }

    fn defer(&mut self, warning: Warning) {
        let pending = self.pending.get(&warning.subject);
        if pending.is_none_or(|pending| pending.version < warning.version) {
            self.pending.insert(warning.subject, warning);
        }
        if self.pending.len() > MAX_PENDING
            && let Some(oldest) = self.pending.values().min_by_key(|pending| pending.version)
        {
            self.pending.remove(&{ oldest.subject });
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
        let mut warnings = WarningFilter::default();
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
            .flat_map(|event| warnings.filter(event))
            .collect();
        assert_eq!(passed, [job(1), warned(1, 5), job(1), warned(1, 7)]);
    }

    #[test]
    fn a_flood_pushes_out_the_oldest() {
        let mut warnings = WarningFilter::default();
        let passed = (0..=MAX_PENDING).flat_map(|number| warnings.filter(warned(number, number)));
        assert_eq!(passed.count(), 0);
        assert_eq!(
            [0, 1].map(|number| warnings.filter(job(number)).count()),
            [1, 2]
        );
    }
}
