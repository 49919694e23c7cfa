//! What differs between two points of a log.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{self, Display};

use benchfold_core::Position;
use benchfold_events::Object;
use benchfold_text::safe_line;
use serde::Serialize;
use serde_json::{Value, json};

use crate::items::Item;

const SHOWN_CHARACTERS: usize = 300;
pub(crate) const SHOWN_FIELDS: usize = 12;
/// They change with everything else, and say nothing more.
const NOISE: [&str; 3] = [
    "metadata.resourceVersion",
    "status.conditions",
    "status.updateTime",
];

/// What became of one object.
#[derive(Serialize)]
pub struct Change {
    change: How,
    kind: Value,
    namespace: Value,
    name: Value,
    /// Of an edit: the record that brought it.
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<Position>,
    fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, Serialize)]
enum How {
    Created,
    Changed,
    Deleted,
    Edited,
}

#[derive(PartialEq, Serialize)]
struct Field {
    path: String,
    before: Value,
    after: Value,
}

impl Change {
    fn new(change: How, object: &Object, fields: Vec<Field>) -> Self {
        Self {
            change,
            kind: object.kind().to_string().into(),
            namespace: object.meta().namespace.clone().into(),
            name: object.meta().name.clone().into(),
            position: None,
            fields,
        }
    }

    /// An export may hide all that differs, and then only the fingerprint tells of the edit.
    pub(crate) fn edit(before: &Object, after: &Object, position: Position) -> Option<Self> {
        let [old, new] = [before, after].map(|it| json!({"spec": it.to_manifest()["spec"]}));
        let fields = fields(&old, &new);
        (!fields.is_empty() || before.fingerprint() != after.fingerprint()).then(|| Self {
            position: Some(position),
            ..Self::new(How::Edited, after, fields)
        })
    }

    fn about(&self) -> [&Value; 3] {
        [&self.kind, &self.namespace, &self.name]
    }

    fn shows(&self, edit: &Self) -> bool {
        self.about() == edit.about()
            && !edit.fields.is_empty()
            && edit.fields.iter().all(|it| self.fields.contains(it))
    }
}

/// `edits` are those between the two. They come first, but for an object's only one if the two
/// states show it.
pub fn between(before: &[Item], after: &[Item], mut edits: Vec<Change>) -> Vec<Change> {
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
            let phase = Field {
                path: "status.phase".to_owned(),
                before: Value::Null,
                after: item.manifest()["status"]["phase"].take(),
            };
            changes.push(change(How::Created, item, vec![phase]));
            changes.extend(is_deleted.then(|| change(How::Deleted, item, Vec::new())));
        } else if let Some(old) = (!is_deleted).then(|| earlier.remove(&uid(item))).flatten() {
            let fields = fields(&old.manifest(), &item.manifest());
            changes.extend((!fields.is_empty()).then(|| change(How::Changed, item, fields)));
        }
    }
    changes.extend(
        earlier
            .into_values()
            .map(|item| change(How::Deleted, item, Vec::new())),
    );
    let mut counts = HashMap::new();
    let about = |edit: &Change| edit.about().map(Value::clone);
    (edits.iter()).for_each(|edit| *counts.entry(about(edit)).or_insert(0) += 1);
    edits.retain(|edit| counts[&about(edit)] > 1 || !changes.iter().any(|it| it.shows(edit)));
    edits.into_iter().chain(changes).collect()
}

/// What a person wants to know first comes first.
pub(crate) fn rank(path: &str) -> usize {
    let first = ["status.phase", "status.reason", "status.message", "spec."];
    let rank = first.iter().position(|start| path.starts_with(start));
    rank.unwrap_or(first.len())
}

fn fields(before: &Value, after: &Value) -> Vec<Field> {
    let mut found = Vec::new();
    for part in ["metadata", "spec", "status"] {
        compare(part, &before[part], &after[part], &mut found);
    }
    found.retain(|(path, ..)| !NOISE.iter().any(|noise| path.starts_with(noise)));
    found.sort_by_key(|(path, ..)| rank(path));
    found
        .into_iter()
        .map(|(path, before, after)| Field {
            path,
            before: before.clone(),
            after: after.clone(),
        })
        .collect()
}

impl Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [kind, namespace, name] = self
            .about()
            .map(|text| safe_line(text.as_str().unwrap_or_default()));
        write!(f, "{:?} {kind} {namespace}/{name}", self.change)?;
        if let Some(position) = self.position {
            write!(f, " in record {position}")?;
            if self.fields.is_empty() {
                write!(f, "\n  the log shows no value that differs")?;
            }
        }
        for Field {
            path,
            before,
            after,
        } in self.fields.iter().take(SHOWN_FIELDS)
        {
            let [before, after] = [before, after].map(shown);
            write!(
                f,
                "\n  {}",
                safe_line(format_args!("{path}: {before} -> {after}"))
            )?;
        }
        match self.fields.len().saturating_sub(SHOWN_FIELDS) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more; -o json gives all"),
        }
    }
}

/// Collects the innermost values that differ, with their paths.
pub(crate) fn compare<'a>(
    path: &str,
    a: &'a Value,
    b: &'a Value,
    found: &mut Vec<(String, &'a Value, &'a Value)>,
) {
    match (a, b) {
        _ if a == b => {}
        (Value::Object(left), Value::Object(right)) => {
            for name in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                let dot = if path.is_empty() { "" } else { "." };
                compare(&format!("{path}{dot}{name}"), &a[name], &b[name], found);
            }
        }
        (Value::Array(left), Value::Array(right)) => {
            for index in 0..left.len().max(right.len()) {
                compare(&format!("{path}[{index}]"), &a[index], &b[index], found);
            }
        }
        _ => found.push((path.to_owned(), a, b)),
    }
}

pub(crate) fn shown(value: &Value) -> String {
    match value {
        Value::Null => "(none)".to_owned(),
        _ => shortened(value),
    }
}

pub(crate) fn shortened(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
