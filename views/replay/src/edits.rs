//! Finds edits of specs, record by record. Comparing two states would miss an edit that was undone,
//! or one that came as a new object of the same name, as each local `run` creates.

use std::collections::BTreeMap;

use benchfold_events::{Kind, Object};
use benchfold_files::Record;
use benchfold_machine::Controller;

use crate::changes::Change;
use crate::items::changed_object;

/// Remembers the latest user-written object of each name, to detect edits.
#[derive(Default)]
pub struct EditTracker(BTreeMap<(Kind, String, String), Object>);

impl EditTracker {
    /// The edit in `record`, if any. `machine` must have folded the record already.
    pub fn edit(&mut self, record: &Record, machine: &Controller) -> Option<Change> {
        let object = machine.object(changed_object(record)?.meta().uid)?;
        let (kind, meta) = (object.kind(), object.meta());
        if !kind.is_ours() || meta.owner.is_some() {
            return None;
        }
        let name = (kind, meta.namespace.clone(), meta.name.clone());
        let before = self.0.insert(name, object.clone())?;
        let is_same = (before.meta().uid, before.meta().generation) == (meta.uid, meta.generation);
        match is_same && before.fingerprint() == object.fingerprint() {
            true => None,
            false => Change::edit(&before, object, record.position),
        }
    }
}
