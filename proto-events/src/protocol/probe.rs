//! Direct reads of what is not watched until something needs it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cause, Found, Job, Pod, Rules, Trigger, Uid};

/// Reads past any cache. The backend then watches what it has read, and reports the first change
/// as [`Event::Stirred`](crate::Event::Stirred), so nothing is polled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Look {
    /// Who wants to know. Its earlier `Look` is forgotten.
    pub subject: Uid,
    /// Where to look.
    pub namespace: String,
    /// What to read. Each gives one [`Sight`].
    pub probes: Vec<Probe>,
    /// What the machine wants to confirm. Backends ignore it.
    pub doubt: String,
}

/// One thing to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Probe {
    /// A trigger's source. Gives `Build`, `Unready` or `Absent`.
    Build(Trigger),
    /// The subject's objects of another kind. Gives `Objects`.
    Objects(Box<Rules>),
    /// OpenShift's Tuned Profile of the node with this name. Gives `Tuned` or `Absent`.
    Tuned(String),
    /// The Run with this name, which another controller may be in charge of. Gives `Run` or `Absent`.
    Run(String),
}

/// What a [`Probe`] shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Sight {
    /// There is no such object.
    Absent,
    /// The source has no build to offer now.
    Unready {
        /// Why not.
        cause: NoBuild,
    },
    /// The source's latest build.
    Build(Found),
    /// Each object as if it were a Job, and the pods that its rules select.
    Objects(Vec<(Job, Vec<Pod>)>),
    /// What Tuned says of a node.
    Tuned {
        /// The profile that it has chosen.
        profile: String,
        /// Whether that is applied, without errors.
        applied: bool,
        /// Its own words, if it is not.
        message: String,
    },
    /// The Run's UID.
    Run(Uid),
}

/// Why a trigger's source has no build to offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum NoBuild {
    /// The one cause that passes by itself.
    #[serde(rename = "has not rolled out yet")]
    RollingOut,
    /// What a person has to see to.
    #[serde(untagged)]
    Other(String),
}

impl From<String> for NoBuild {
    fn from(cause: String) -> Self {
        Self::Other(Cause::bounded("", &cause).message)
    }
}

display_as_serialised!(NoBuild);
