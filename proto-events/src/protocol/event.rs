//! What a backend sees. Events are levels: a duplicate or a stale one changes nothing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::notes::Notes;
use crate::{Kind, Object, Policy, Uid, Version, Warning};

/// An observation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// An object now looks like this.
    Observed(Object),
    /// An object is gone.
    Removed {
        /// Its kind.
        kind: Kind,
        /// Its UID.
        uid: Uid,
        /// The version of its removal.
        version: Version,
    },
    /// A full list of a kind begins. Its objects follow as `Observed`.
    Listing(Kind),
    /// That list is whole: what it lacked, and is no newer than it, is gone.
    Listed {
        /// The kind.
        kind: Kind,
        /// The list's version.
        version: Version,
    },
    /// Kubernetes warns about a Job or a pod. It must follow that object's first `Observed`.
    Warned(Warning),
    /// What this object's last [`Look`](crate::Look) showed may have changed.
    Stirred(Uid),
    /// The administrator now allows this. It comes before the first list.
    Configured(Policy),
    /// What earlier records told of an object, besides the object. Only a trimmed log has it, at
    /// its start.
    Noted(Uid, Box<Notes>),
    /// Something could not even be identified. It is only recorded.
    Invalid {
        /// What it should have been.
        kind: Kind,
        /// Its name, if it has one, and what is wrong.
        cause: String,
    },
    /// Whatever made a recording failed here, and may have missed events. It is only recorded.
    Gap {
        /// The file, the line and the error.
        cause: String,
    },
}
