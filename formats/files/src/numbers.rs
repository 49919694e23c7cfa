//! Accepts whole numbers that were written as floats or strings.

use benchfold_events::{FieldPath, decode};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// `value` as an integer, also if it is written as `12.0` or `"12"`.
pub(crate) fn whole_number(value: &Value) -> Option<Value> {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let from_string = || value.as_str()?.trim().parse().ok();
    let number = value.as_f64().or_else(from_string)?;
    (number.fract() == 0.0 && number.abs() < EXACT).then(|| (number as i64).into())
}

/// Decodes `value`, and accepts `12.0` as an integer, as JSON Schema does.
pub(crate) fn decode_lenient<T: DeserializeOwned>(value: &mut Value) -> Result<T, String> {
    fn floats_to_integers(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(floats_to_integers),
            Value::Object(fields) => fields.values_mut().for_each(floats_to_integers),
            _ if value.is_f64() => *value = whole_number(value).unwrap_or(value.take()),
            _ => {}
        }
    }
    let decoded = decode(value, &FieldPath::default()).or_else(|_| {
        floats_to_integers(value);
        decode(value, &FieldPath::default())
    });
    decoded.map_err(|error| error.to_string())
}
