//! Helpers for building specs as JSON.

use serde_json::Value;

/// Sets a field of a map, if there is a value for it.
pub(crate) fn set_opt(map: &mut Value, field: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        map[field] = value.into();
    }
}

/// `None` for an empty list, so that its field can be left out.
pub(crate) fn non_empty(items: Vec<Value>) -> Option<Vec<Value>> {
    Some(items).filter(|items| !items.is_empty())
}

/// Escapes `text` so that a Benchfold template renders it unchanged.
pub(crate) fn escape_template(text: &str) -> String {
    text.replace("{{", "{{ '{{' }}")
}

/// Removes null fields at any depth, since Kubernetes treats them as absent.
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
    let together = parallelism
        .unwrap_or(1)
        .min(completions.unwrap_or(u32::MAX));
    set_opt(step, "replicas", Some(together).filter(|count| *count > 1));
    let completions = completions.filter(|count| *count > together);
    set_opt(step, "completions", completions);
}
