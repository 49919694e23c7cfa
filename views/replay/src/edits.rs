//! Finds edits of specs, record by record. Comparing two states would miss an edit that was undone,
//! or one that came as a new object of the same name, as each local `run` creates.

use std::collections::BTreeMap;

use benchfold_core::{Log, LogError};
use benchfold_events::{Kind, Object};
use benchfold_files::Record;
use benchfold_machine::{Controller, Mention};

use crate::changes::Change;
use crate::items::changed_object;
use crate::segment::{Segment, collect_objects};

type Name = (Kind, String, String);

/// Remembers the latest user-written object of each name, to detect edits.
#[derive(Default)]
pub struct EditTracker<'a> {
    known: BTreeMap<Name, Object>,
    /// The part of the log that was not read, where a name may have had an earlier object.
    skipped: Option<(&'a dyn Log, &'a [Segment])>,
}

/// `None` unless a user wrote it.
fn name_of(object: &Object) -> Option<Name> {
    let (kind, meta) = (object.kind(), object.meta());
    (kind.is_ours() && meta.owner.is_none())
        .then(|| (kind, meta.namespace.clone(), meta.name.clone()))
}

impl<'a> EditTracker<'a> {
    /// Begins after the `skipped` segments of a log, whose state is `machine`.
    pub fn after(log: &'a dyn Log, skipped: &'a [Segment], machine: &Controller) -> Self {
        let named = machine
            .objects()
            .filter_map(|it| Some((name_of(it)?, it.clone())));
        Self {
            known: named.collect(),
            skipped: Some((log, skipped)),
        }
    }

    /// The edit in `record`, if any. `machine` must have folded the record already.
    pub fn edit(
        &mut self,
        record: &Record,
        machine: &Controller,
    ) -> Result<Option<Change>, LogError> {
        let object = changed_object(record).and_then(|it| machine.object(it.meta().uid));
        let Some((object, name)) = object.zip(object.and_then(name_of)) else {
            return Ok(None);
        };
        let before = match self.known.insert(name.clone(), object.clone()) {
            None => self.last_skipped(&name)?,
            known => known,
        };
        Ok(before.and_then(|before| Self::change(&before, object, record)))
    }

    fn last_skipped(&self, name: &Name) -> Result<Option<Object>, LogError> {
        let Some((log, segments)) = self.skipped else {
            return Ok(None);
        };
        let (mut found, (kind, namespace, name)) = (BTreeMap::new(), name);
        for segment in segments.iter().rev() {
            if !found.is_empty() || !segment.may_mention(log, Mention::of_name(*kind, name))? {
                continue;
            }
            segment.load_blocks(log)?;
            let mut objects = segment
                .blocks()
                .into_iter()
                .flatten()
                .flat_map(|it| &it.objects);
            if objects.any(|it| (&it.kind, &it.namespace, &it.name) == (kind, namespace, name)) {
                let is_wanted = |it: &Object| {
                    name_of(it).is_some_and(|it| (&it.0, &it.1, &it.2) == (kind, namespace, name))
                };
                collect_objects(segment.records(log), is_wanted, &mut found)?;
            }
        }
        Ok(found
            .into_values()
            .max_by_key(|it| (it.meta().created, it.meta().version)))
    }

    fn change(before: &Object, object: &Object, record: &Record) -> Option<Change> {
        let meta = object.meta();
        let is_same = (before.meta().uid, before.meta().generation) == (meta.uid, meta.generation);
        match is_same && before.fingerprint() == object.fingerprint() {
            true => None,
            false => Change::edit(before, object, record.position),
        }
    }
}
