//! Which objects descend from the one that was asked for.

use std::collections::BTreeMap;

use benchfold_core::Entry;
use benchfold_events::{Event, Kind, Object, Uid, keys};

use crate::exit::Failure;
use crate::reference::Reference;
use crate::source::Source;

#[derive(Clone, Copy)]
pub(super) struct Ancestors {
    /// The object that was asked for, or a namesake of it.
    pub(super) root: Uid,
    pub(super) run: Option<Uid>,
    /// Its BenchmarkJob or, where there is none, its Job.
    pub(super) unit: Option<Uid>,
}

pub(super) struct Lineage<'a> {
    reference: &'a Reference,
    known: BTreeMap<Uid, Ancestors>,
}

pub(super) fn parents(object: &Object) -> [Option<Uid>; 2] {
    let meta = object.meta();
    let by_label = meta.label(keys::OWNER_UID).and_then(Uid::parse);
    [meta.owner.as_ref().map(|owner| owner.uid), by_label]
}

impl<'a> Lineage<'a> {
    /// A recording may show an object long before its owner, so it is read once beforehand.
    pub(super) fn new(reference: &'a Reference, source: &Source) -> Result<Self, Failure> {
        let known = BTreeMap::new();
        let (mut lineage, mut owners_first) = (Self { reference, known }, BTreeMap::new());
        if source.header().is_recording() {
            for record in source.records() {
                if let Entry::Event(Event::Observed(object)) = record?.entry {
                    let key = (object.kind(), object.meta().uid);
                    let link = (parents(&object), reference.matches(&object));
                    owners_first.entry(key).or_insert(link);
                }
            }
        }
        for ((kind, uid), (parents, is_named)) in owners_first {
            lineage.add(kind, uid, parents, is_named);
        }
        Ok(lineage)
    }

    /// Nothing, if it is not to be followed.
    pub(super) fn of(&mut self, object: &Object) -> Option<Ancestors> {
        let (uid, is_named) = (object.meta().uid, self.reference.matches(object));
        (self.known.get(&uid).copied())
            .or_else(|| self.add(object.kind(), uid, parents(object), is_named))
    }

    fn add(
        &mut self,
        kind: Kind,
        uid: Uid,
        parents: [Option<Uid>; 2],
        is_named: bool,
    ) -> Option<Ancestors> {
        let parent = parents.iter().flatten().find_map(|it| self.known.get(it));
        let mut own = parent.copied().or(is_named.then_some(Ancestors {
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
