//! Which objects descend from the one that was asked for.

use std::collections::BTreeMap;

use benchfold_core::Entry;
use benchfold_events::{Attempt, Event, Kind, Object, Uid, keys};
use benchfold_files::Record;

/// The objects that one belongs to. Each may be the object itself.
#[derive(Clone, Copy)]
pub(crate) struct Ancestors {
    /// The requested object, or another of the same name.
    pub(crate) root: Uid,
    pub(crate) run: Option<Uid>,
    /// The unit of work that it is part of: its BenchmarkJob, or else its Job, or else the pod.
    pub(crate) unit: Option<Uid>,
}

/// Decides which objects a [`History`](crate::History) tracks.
pub struct Lineage<'a> {
    is_wanted: &'a dyn Fn(&Object) -> bool,
    known: BTreeMap<Uid, Ancestors>,
}

pub(crate) fn parents(object: &Object) -> [Option<Uid>; 2] {
    let meta = object.meta();
    let by_label = meta.label(keys::OWNER_UID).and_then(Uid::parse);
    [meta.owner.as_ref().map(|owner| owner.uid), by_label]
}

impl<'a> Lineage<'a> {
    pub(crate) fn new(is_wanted: &'a dyn Fn(&Object) -> bool) -> Self {
        let known = BTreeMap::new();
        Self { is_wanted, known }
    }

    /// Learns the owners in a first pass, since a recording may show an object before its owner.
    pub fn read_ahead<E>(
        &mut self,
        records: impl Iterator<Item = Result<Record, E>>,
    ) -> Result<(), E> {
        let mut owners_first = BTreeMap::new();
        for record in records {
            if let Entry::Event(Event::Observed(object)) = record?.entry {
                let key = (object.kind(), object.meta().uid);
                let link = (parents(&object), (self.is_wanted)(&object));
                owners_first.entry(key).or_insert(link);
            }
        }
        for ((kind, uid), (parents, is_root)) in owners_first {
            self.add(kind, uid, parents, is_root);
        }
        Ok(())
    }

    /// `None` if the object does not descend from a wanted one.
    pub(crate) fn ancestors(&mut self, object: &Object) -> Option<Ancestors> {
        let (uid, is_root) = (object.meta().uid, (self.is_wanted)(object));
        (self.known.get(&uid).copied())
            .or_else(|| self.add(object.kind(), uid, parents(object), is_root))
    }

    fn add(
        &mut self,
        kind: Kind,
        uid: Uid,
        parents: [Option<Uid>; 2],
        is_root: bool,
    ) -> Option<Ancestors> {
        let parent = parents.iter().flatten().find_map(|it| self.known.get(it));
        let mut own = parent.copied().or(is_root.then_some(Ancestors {
            root: uid,
            run: None,
            unit: None,
        }))?;
        let is = |kinds: &[Kind]| kinds.contains(&kind).then_some(uid);
        own.run = own.run.or(is(&[Kind::Run]));
        own.unit = (own.unit).or(is(&[Kind::BenchmarkJob, Kind::Job, Kind::Pod]));
        self.known.insert(uid, own);
        Some(own)
    }
}

pub(crate) fn belongs_to(workload: &Object, attempt: &Attempt) -> bool {
    let meta = workload.meta();
    match workload {
        Object::Pod(pod) if attempt.job_uid.is_some() => pod.job == attempt.job_uid,
        Object::Pod(_) => (meta.owner.as_ref()).is_some_and(|job| job.name == attempt.job),
        _ => meta.name == attempt.job,
    }
}
