//! Reads untyped JSON, in which a value of another type counts as empty.

use serde_json::Value;

use crate::PathSegment;

/// The part of `value` at `path`.
pub fn value_at<'a>(value: &'a mut Value, path: &[PathSegment]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, segment| match segment {
        PathSegment::Field(name) => value.get_mut(name),
        PathSegment::Item(index) => value.get_mut(index),
    })
}

/// The text of a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The keys and values of a map.
pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The items of a list, or the values of a map.
pub fn children(value: &Value) -> impl Iterator<Item = &Value> {
    items(value).chain(fields(value).map(|(_, field)| field))
}
