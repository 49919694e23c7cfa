//! Node tuning: a matrix axis whose values are profiles to apply to nodes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Meta, Span, Time, Uid, is_default, keys};

/// Makes an axis of the matrix choose how the nodes are tuned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Tuning {
    /// The name of the matrix axis. Its values are names of tuning profiles; `default` leaves the
    /// nodes as they were.
    pub axis: String,
    /// The labels that select the nodes to tune. At least one is required.
    pub node_selector: BTreeMap<String, String>,
    /// How long to wait after labelling a node that has no Tuned Profile. Default: 30s.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settle: Option<Span>,
    /// The longest wait for a profile to be applied. Default: 10m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Span>,
}

impl Tuning {
    /// The profile that changes nothing.
    pub const DEFAULT_PROFILE: &str = "default";
}

/// How a Run's nodes are tuned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TuningStatus {
    /// The nodes that the Run tunes.
    pub nodes: Vec<String>,
    /// The profile that they are to have.
    pub profile: String,
    /// The number of the trial that asked for it.
    pub trial: u32,
    /// When the current wait began.
    pub since: Time,
    /// The progress of applying the profile.
    pub stage: TuningStage,
}

/// The progress of applying a profile to the nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TuningStage {
    /// The nodes are being claimed and labelled.
    #[default]
    Labelling,
    /// The profile is being applied.
    Applying,
    /// Trials may run.
    Applied,
    /// The trials are over, and the labels are put back.
    Released,
}

/// A node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    /// Its metadata. Unlike other kinds, a node keeps all of its labels.
    pub meta: Meta,
}

/// A Run's claim on a node. It is stored on the node, so that the labels can be restored even if
/// the Run is gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// The Run's namespace.
    pub namespace: String,
    /// The Run's name.
    pub run: String,
    /// The Run's UID.
    pub uid: Uid,
    /// The trial that the node is labelled for.
    pub trial: u32,
    /// The earlier value of the label [`keys::TUNING_PROFILE`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Option<String>,
}

impl Node {
    /// Which Run holds it.
    pub fn claim(&self) -> Option<Claim> {
        serde_json::from_str(self.meta.annotation(keys::CLAIM)?).ok()
    }
}
