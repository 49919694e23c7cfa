//! What differs between two points of a log.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{self, Display};

use benchfold_core::Position;
use benchfold_events::Object;
use benchfold_text::safe_line;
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
    let mut earlier: BTreeMap<_, _> = before
        .iter()
        .filter(|item| !item.deleted)
        .map(|item| (uid(item), item))
        .collect();
    let known: BTreeSet<_> = before.iter().map(uid).collect();
    let change = |change, item: &Item, fields| Change::new(change, &item.object, fields);
    let mut changes = Vec::new();
    for item in after {
        let is_deleted = item.deleted;
        if !known.contains(&uid(item)) {
            let phase = FieldDiff {
                path: "status.phase".to_owned(),
                before: Value::Null,
                after: item.manifest()["status"]["phase"].take(),
            };
            changes.push(change(ChangeKind::Created, item, vec![phase]));
            changes.extend(is_deleted.then(|| change(ChangeKind::Deleted, item, Vec::new())));
        } else if let Some(old) = (!is_deleted).then(|| earlier.remove(&uid(item))).flatten() {
            let fields = changed_fields(&old.manifest(), &item.manifest());
            changes.extend((!fields.is_empty()).then(|| change(ChangeKind::Changed, item, fields)));
        }
    }
    changes.extend(
        earlier
            .into_values()
            .map(|item| change(ChangeKind::Deleted, item, Vec::new())),
    );
    let mut counts = HashMap::new();
    let identity = |edit: &Change| edit.identity().map(str::to_owned);
    (edits.iter()).for_each(|edit| *counts.entry(identity(edit)).or_insert(0) += 1);
    edits.retain(|edit| counts[&identity(edit)] > 1 || !changes.iter().any(|it| it.shows(edit)));
    edits.into_iter().chain(changes).collect()
}

fn changed_fields(before: &Value, after: &Value) -> Vec<FieldDiff> {
    let parts = ["metadata", "spec", "status"].into_iter();
    let mut fields = Vec::from_iter(parts.flat_map(|it| diff(it, &before[it], &after[it])));
    fields.retain(|it| {
        !IGNORED_FIELDS
            .iter()
            .any(|noise| it.path.starts_with(noise))
    });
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
            format!(
                "{}: {} -> {}",
                it.path,
                display(&it.before),
                display(&it.after)
            )
        };
        write_fields(f, self.fields.iter().map(line))
    }
}
