//! Parameters, as every command shows them.

use benchfold_events::Parameters;
use itertools::Itertools;
use serde_json::Value;

/// As in `clients=8 mode=read`.
pub fn pairs(parameters: &Parameters) -> String {
    let pair = |(name, value)| format!("{name}={}", text(value));
    parameters.0.iter().map(pair).join(" ")
}

/// A string without its quotes, and anything else as JSON.
pub fn text(value: &Value) -> String {
    (value.as_str()).map_or_else(|| value.to_string(), str::to_owned)
}
