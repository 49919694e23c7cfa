//! The header of an event file.

use benchfold_core::{FORMAT, Position};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::numbers::decode_lenient;

/// The first line of an event file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// Marks an event file.
    benchfold: Mark,
    /// The version of the format.
    format: u32,
    /// What was recorded: a cluster's UID, `local`, or `recording` if no controller took part.
    pub world: String,
    /// The kinds of values that were hidden.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<String>,
    /// The Run that the file was cut to, as `NAMESPACE/NAME`. Its positions then have gaps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// Whether it comes from a watch, which has no clock. A record's `at` is then only the latest
    /// time that any object had stated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untimed: bool,
    /// The position after the last record, by which a cut shows. A file that is written as the
    /// records come has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<u64>")]
    pub end: Option<Position>,
    /// Whether it was made from a damaged log or a cut file, so that the history's end is missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Mark {
    Events,
}

impl Header {
    const RECORDING: &str = "recording";

    /// The header of a whole log of `world`.
    pub fn new(world: &str) -> Self {
        Self {
            benchfold: Mark::Events,
            format: FORMAT,
            world: world.to_owned(),
            hidden: Vec::new(),
            run: None,
            untimed: false,
            end: None,
            truncated: false,
        }
    }

    /// The header of what a [`Recorder`](crate::Recorder) gives.
    pub fn for_recording() -> Self {
        Self::new(Self::RECORDING)
    }

    /// Whether the records hold only observations, and no decisions.
    pub fn is_recording(&self) -> bool {
        self.world == Self::RECORDING
    }

    /// Whether nothing was redacted, and the history was not filtered to one Run.
    pub fn is_complete(&self) -> bool {
        self.hidden.is_empty() && self.run.is_none()
    }

    pub(crate) fn detect(first: &Value) -> Result<Option<Self>, String> {
        let first = first.get(0).unwrap_or(first);
        if first.get("benchfold").is_none() {
            return Ok(None);
        }
        check_format(first["format"].as_u64().unwrap_or_default())?;
        let header = decode_lenient(&mut first.clone()).map(Some);
        header.map_err(|error| format!("bad header: {error}"))
    }
}

pub(super) fn check_format(format: u64) -> Result<(), String> {
    if format > FORMAT.into() {
        return Err(format!(
            "the event file has format {format}, and this version reads up to format {FORMAT}; \
             upgrade"
        ));
    }
    Ok(())
}
