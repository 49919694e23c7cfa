//! What differs between two points of a log.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use benchfold_core::Position;
use benchfold_events::Object;
use benchfold_text::safe_line;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use crate::items::Item;
use crate::json_diff::{FieldDiff, diff, display, sort_by_importance, write_fields};

/// These change along with everything else, and add no information.
const IGNORED_FIELDS: [&str; 3] = [
    "metadata.resourceVersion",
    "status.conditions",
    "status.updateTime",
];

/// How one object was created, changed, edited or deleted.
#[derive(Serialize)]
pub struct Change {
    change: ChangeKind,
    kind: String,
    namespace: String,
    name: String,
    /// For an edit: the record that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<Position>,
    fields: Vec<FieldDiff>,
}

#[derive(Clone, Copy, Debug, Serialize)]
enum ChangeKind {
    Created,
    Changed,
    Deleted,
    Edited,
}

impl Change {
    fn new(change: ChangeKind, object: &Object, fields: Vec<FieldDiff>) -> Self {
        Self {
            change,
            kind: object.kind().to_string(),
            namespace: object.meta().namespace.clone(),
            name: object.meta().name.clone(),
            position: None,
            fields,
        }
    }

    /// An edit of the spec. An export may hide every value that differs, and then only the
    /// fingerprint reveals the edit.
    pub(crate) fn edit(before: &Object, after: &Object, position: Position) -> Option<Self> {
        let [old, new] = [before, after].map(|it| json!({"spec": it.to_manifest()["spec"]}));
        let fields = changed_fields(&old, &new);
        (!fields.is_empty() || before.fingerprint() != after.fingerprint()).then(|| Self {
            position: Some(position),
            ..Self::new(ChangeKind::Edited, after, fields)
        })
    }

    fn identity(&self) -> [&str; 3] {
        [&self.kind, &self.namespace, &self.name]
    }

    fn shows(&self, edit: &Self) -> bool {
        self.identity() == edit.identity()
            && !edit.fields.is_empty()
            && edit.fields.iter().all(|it| self.fields.contains(it))
    }
}

/// The changes from `before` to `after`, preceded by the `edits` of specs made in between. An
/// object's only edit is left out if the changes already show it.
pub fn changes_between(before: &[Item], after: &[Item], mut edits: Vec<Change>) -> Vec<Change> {
    let uid = |item: &Item| item.object.meta().uid;
    let live = before.iter().filter(|item| !item.deleted);
    let mut earlier = BTreeMap::from_iter(live.map(|item| (uid(item), item)));
    let known: BTreeSet<_> = before.iter().map(uid).collect();
    let change = |change, item: &Item, fields| Change::new(change, &item.object, fields);
    let deleted = |item| change(ChangeKind::Deleted, item, Vec::new());
    let mut changes = Vec::new();
    for item in after {
        if !known.contains(&uid(item)) {
            let phase = FieldDiff {
                path: "status.phase".to_owned(),
                before: Value::Null,
                after: item.manifest()["status"]["phase"].take(),
            };
            changes.push(change(ChangeKind::Created, item, vec![phase]));
            changes.extend(item.deleted.then(|| deleted(item)));
        } else if !item.deleted
            && let Some(old) = earlier.remove(&uid(item))
        {
            let fields = changed_fields(&old.manifest(), &item.manifest());
            changes.extend((!fields.is_empty()).then(|| change(ChangeKind::Changed, item, fields)));
        }
    }
    changes.extend(earlier.into_values().map(deleted));
    let identity = |edit: &Change| edit.identity().map(str::to_owned);
    let counts = edits.iter().counts_by(identity);
    edits.retain(|edit| counts[&identity(edit)] > 1 || !changes.iter().any(|it| it.shows(edit)));
    edits.into_iter().chain(changes).collect()
}

fn changed_fields(before: &Value, after: &Value) -> Vec<FieldDiff> {
    let parts = ["metadata", "spec", "status"].into_iter();
    let mut fields = Vec::from_iter(parts.flat_map(|it| diff(it, &before[it], &after[it])));
    fields.retain(|field| !IGNORED_FIELDS.iter().any(|it| field.path.starts_with(it)));
    sort_by_importance(&mut fields);
    fields
}

impl Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [kind, namespace, name] = self.identity().map(safe_line);
        write!(f, "{:?} {kind} {namespace}/{name}", self.change)?;
        if let Some(position) = self.position {
            write!(f, " in record {position}")?;
            if self.fields.is_empty() {
                write!(f, "\n  the log shows no value that differs")?;
            }
        }
        let line = |it: &FieldDiff| {
            let [before, after] = [&it.before, &it.after].map(display);
            format!("{}: {before} -> {after}", it.path)
        };
        write_fields(f, self.fields.iter().map(line))
    }
}
