//! Direct reads of objects that are only watched while something depends on them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cause, CustomRules, Job, LatestBuild, Pod, Trigger, Uid};

/// A request to read objects from the API server, bypassing any cache. Logs call it a `look`.
///
/// The backend then watches what it has read, and reports the first change as
/// [`Event::Stirred`](crate::Event::Stirred), so nothing is polled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProbeRequest {
    /// The object that needs the results. This request replaces its earlier one.
    pub subject: Uid,
    /// The namespace to read in.
    pub namespace: String,
    /// What to read. Each gives one [`ProbeResult`].
    pub probes: Vec<Probe>,
    /// The conclusion that the machine wants this read to confirm, so that it can tell which
    /// question the reply answers. Backends ignore it.
    pub doubt: String,
}

/// One thing to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Probe {
    /// A trigger's source. Gives `Build`, `Unready` or `Absent`.
    Build(Trigger),
    /// The subject's custom resources. Gives `Objects`.
    Objects(Box<CustomRules>),
    /// OpenShift's Tuned Profile of the node with this name. Gives `Tuned` or `Absent`.
    Tuned(String),
    /// The Run with this name, which another controller may be in charge of. Gives `Run` or `Absent`.
    Run(String),
    /// The node with this name. It is not watched. Gives `Node`, or `Absent` if it may not be read.
    Node(String),
}

/// The result of one [`Probe`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ProbeResult {
    /// There is no such object.
    Absent,
    /// The source has no build to offer now.
    Unready {
        /// Why not.
        cause: NoBuildReason,
    },
    /// The source's latest build.
    Build(LatestBuild),
    /// Each custom resource in the form of a Job, with the pods that its rules select.
    Objects(Vec<(Job, Vec<Pod>)>),
    /// The state of a node's Tuned Profile.
    Tuned {
        /// The profile that it has chosen.
        profile: String,
        /// Whether that is applied, without errors.
        applied: bool,
        /// Tuned's message, if the profile is not applied.
        message: String,
    },
    /// The Run's UID.
    Run(Uid),
    /// The kind of machine that a node is.
    Node(String),
}

/// Why a trigger's source has no build to offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum NoBuildReason {
    /// The workload is still rolling out. This is the only cause that resolves itself.
    #[serde(rename = "has not rolled out yet")]
    RollingOut,
    /// Any other cause. A person has to fix it.
    #[serde(untagged)]
    Other(String),
}

impl From<String> for NoBuildReason {
    fn from(cause: String) -> Self {
        Self::Other(Cause::bounded("", &cause).message)
    }
}

display_as_serialised!(NoBuildReason);
