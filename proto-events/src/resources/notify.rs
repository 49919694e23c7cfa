//! The webhook that a Scenario notifies of finished Runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// A webhook to tell of finished Runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Webhook {
    /// The Secret whose key `url` says where to post.
    pub secret_name: String,
    /// Certificates to trust in place of the system's, in PEM: of a CA, or the server's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_bundle: Option<String>,
    /// Which Runs to tell of. Default: Finished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: Telling,
    /// Whether to post the Run's whole message, which may quote a step's output. Default: false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub include_output: bool,
}

/// Which Runs a webhook is told of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Telling {
    /// All.
    #[default]
    Finished,
    /// Those whose work or verdict failed.
    Failed,
    /// Those with a regression.
    Regressed,
}

/// What came of telling the webhook.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Notification {
    /// Whether it was delivered or given up, so that no try follows.
    pub done: bool,
    /// Why the last try failed. Empty once it is delivered.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}
