//! A version of the software under test.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Parameters, is_default};

/// A version to compare.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Build {
    /// Any text, unique among the builds.
    pub name: String,
    /// What sets it apart, such as its image. `{{ name }}` in a value stands for another parameter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Parameters,
}
