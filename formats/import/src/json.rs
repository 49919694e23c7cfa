//! Helpers for building specs as JSON.

use serde::Serialize;
use serde_json::{Value, json};

pub(crate) fn set_opt(map: &mut Value, field: &str, value: Option<impl Serialize>) {
    if let Some(value) = value {
        map[field] = json!(value);
    }
}

pub(crate) fn non_empty(items: Vec<Value>) -> Option<Vec<Value>> {
    Some(items).filter(|items| !items.is_empty())
}

/// Kubernetes treats a null field as absent.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        _ => {}
    }
}

/// Sets a step's `replicas` and `completions` to match a Job's `parallelism` and `completions`.
pub(crate) fn set_pod_counts(step: &mut Value, parallelism: Option<u32>, completions: Option<u32>) {
    let limit = completions.unwrap_or(u32::MAX);
    let together = parallelism.unwrap_or(1).min(limit);
    set_opt(step, "replicas", Some(together).filter(|count| *count > 1));
    let completions = completions.filter(|count| *count > together);
    set_opt(step, "completions", completions);
}
