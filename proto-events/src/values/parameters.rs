//! The named values that templates use.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Fingerprint;

/// Values that templates can name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Parameters(pub BTreeMap<String, Value>);

impl Parameters {
    /// A matrix cell, shortened for a status that must stay small. A long cell becomes one value:
    /// its start, and a digest of all of it. Shortening that again changes nothing.
    pub fn abridged(&self) -> Cow<'_, Self> {
        const MAX_BYTES: usize = 120;
        let json = serde_json::to_string(self).unwrap_or_default();
        if json.len() <= MAX_BYTES {
            return Cow::Borrowed(self);
        }
        let plain = json.chars().filter(|c| !"\"\\{}<>&".contains(*c));
        let start: String = plain.take(MAX_BYTES / 2).collect();
        let start = &start[..start.floor_char_boundary(MAX_BYTES / 2)];
        let value = format!("{start}…{}", Fingerprint::of(&json));
        Cow::Owned(Self([("cell".to_owned(), value.into())].into()))
    }
}
