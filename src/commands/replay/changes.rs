//! What differs between two points of a log.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::Value;

use super::items::Item;
use crate::output::safe_line;

const SHOWN_CHARACTERS: usize = 300;
const SHOWN_FIELDS: usize = 12;
/// They change with everything else, and say nothing more.
const NOISE: [&str; 3] = [
    "metadata.resourceVersion",
    "status.conditions",
    "status.updateTime",
];

/// What became of one object.
#[derive(Serialize)]
pub(super) struct Change {
    change: How,
    kind: Value,
    namespace: Value,
    name: Value,
    fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, Serialize)]
enum How {
    Created,
    Changed,
    Deleted,
}

#[derive(Serialize)]
struct Field {
    path: String,
    before: Value,
    after: Value,
}

pub(super) fn between(before: &[Item], after: &[Item]) -> Vec<Change> {
    let uid = |item: &Item| item.object.meta().uid;
    let mut earlier: BTreeMap<_, _> = before
        .iter()
        .filter(|item| !item.deleted)
        .map(|item| (uid(item), item))
        .collect();
    let known: BTreeSet<_> = before.iter().map(uid).collect();
    let change = |change, item: &Item, fields| Change {
        change,
        kind: item.object.kind().to_string().into(),
        namespace: item.object.meta().namespace.clone().into(),
        name: item.object.meta().name.clone().into(),
        fields,
    };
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
    changes
}

fn fields(before: &Value, after: &Value) -> Vec<Field> {
    let mut found = Vec::new();
    for part in ["metadata", "spec", "status"] {
        compare(part, &before[part], &after[part], &mut found);
    }
    found.retain(|(path, ..)| !NOISE.iter().any(|noise| path.starts_with(noise)));
    found.sort_by_key(|(path, ..)| {
        !["status.phase", "status.reason", "status.message"].contains(&path.as_str())
    });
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
        let [kind, namespace, name] = [&self.kind, &self.namespace, &self.name]
            .map(|text| safe_line(text.as_str().unwrap_or_default()));
        write!(f, "{:?} {kind} {namespace}/{name}", self.change)?;
        for Field {
            path,
            before,
            after,
        } in self.fields.iter().take(SHOWN_FIELDS)
        {
            let [before, after] = [before, after].map(|value| {
                if value.is_null() {
                    "(none)".to_owned()
                } else {
                    shortened(value)
                }
            });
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
pub(super) fn compare<'a>(
    path: &str,
    a: &'a Value,
    b: &'a Value,
    found: &mut Vec<(String, &'a Value, &'a Value)>,
) {
    match (a, b) {
        _ if a == b => {}
        (Value::Object(left), Value::Object(right)) => {
            for name in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                compare(&format!("{path}.{name}"), &a[name], &b[name], found);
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

pub(super) fn shortened(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
