//! The fields in which two JSON values differ, and how they are printed.

use std::collections::BTreeSet;
use std::fmt::{self, Formatter};

use benchfold_text::safe_line;
use serde::Serialize;
use serde_json::Value;

const MAX_VALUE_CHARS: usize = 300;
const MAX_LISTED_FIELDS: usize = 12;

/// A field with different values. An absent field counts as null.
#[derive(PartialEq, Serialize)]
pub(crate) struct FieldDiff {
    /// As in `status.attempts[0].job`.
    pub(crate) path: String,
    pub(crate) before: Value,
    pub(crate) after: Value,
}

/// The innermost values that differ. `path` is that of the two values, and may be empty.
pub(crate) fn diff(path: &str, before: &Value, after: &Value) -> Vec<FieldDiff> {
    match (before, after) {
        _ if before == after => Vec::new(),
        (Value::Object(a), Value::Object(b)) => {
            let dot = if path.is_empty() { "" } else { "." };
            let names = BTreeSet::from_iter(a.keys().chain(b.keys())).into_iter();
            names
                .flat_map(|name| diff(&format!("{path}{dot}{name}"), &before[name], &after[name]))
                .collect()
        }
        (Value::Array(a), Value::Array(b)) => (0..a.len().max(b.len()))
            .flat_map(|index| diff(&format!("{path}[{index}]"), &before[index], &after[index]))
            .collect(),
        _ => vec![FieldDiff {
            path: path.to_owned(),
            before: before.clone(),
            after: after.clone(),
        }],
    }
}

/// Puts an object's phase, reason, message and spec before its other fields.
pub(crate) fn sort_by_importance(fields: &mut [FieldDiff]) {
    let first = ["status.phase", "status.reason", "status.message", "spec."];
    fields.sort_by_key(|field| {
        let rank = first.iter().position(|start| field.path.starts_with(start));
        rank.unwrap_or(first.len())
    });
}

pub(crate) fn write_fields(
    f: &mut Formatter<'_>,
    mut lines: impl ExactSizeIterator<Item = String>,
) -> fmt::Result {
    for line in lines.by_ref().take(MAX_LISTED_FIELDS) {
        write!(f, "\n  {}", safe_line(line))?;
    }
    match lines.len() {
        0 => Ok(()),
        more => write!(f, "\n  and {more} more; -o json gives all"),
    }
}

pub(crate) fn display(value: &Value) -> String {
    match value {
        Value::Null => "(none)".to_owned(),
        _ => truncated(value),
    }
}

pub(crate) fn truncated(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
