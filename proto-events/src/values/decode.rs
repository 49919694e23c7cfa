//! Decodes a part of a manifest, with errors that name the field in plain words.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::{FieldError, FieldPath};

/// Decodes `value`, which is at `path` in a manifest.
pub fn decode<T: DeserializeOwned>(value: &Value, path: &FieldPath) -> Result<T, FieldError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let descend = |path: FieldPath, segment: &Segment| match segment {
            Segment::Seq { index } => path.item(*index),
            other => path.field(&other.to_string()),
        };
        let path = error.path().iter().fold(path.clone(), descend);
        path.error(reword_serde_error(&error.inner().to_string()))
    })
}

fn reword_serde_error(error: &str) -> String {
    for (prefix, what) in [("unknown field `", "field"), ("unknown variant `", "value")] {
        if let Some(rest) = error.strip_prefix(prefix)
            && let Some((name, known)) = rest.rsplit_once("`, expected ")
        {
            return FieldError::unknown(what, name, known.split('`').skip(1).step_by(2));
        }
    }
    let Some((found, expected)) = error.rsplit_once(", expected ") else {
        return error.to_owned();
    };
    let expected = match expected {
        "u32" | "u64" => "a whole number, 0 or more",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        other if other.starts_with("struct ") => "a map",
        other => other,
    };
    let found = found.split_once(": ").map_or(found, |(_, found)| found);
    let found = match found {
        "sequence" => "a list",
        "map" => "a map",
        "unit value" | "null" => "nothing",
        other => other,
    };
    format!("expected {expected}, found {found}")
}
