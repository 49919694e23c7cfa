//! Kubernetes' warning Events about Jobs and pods.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cause, Reason, Uid, Version};

/// A Warning Event: `FailedCreate` on a Job, or `FailedMount` on a pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "StoredWarning")]
pub struct Warning {
    /// The Job or the pod.
    pub subject: Uid,
    /// The Event's own version, by which the latest warning wins.
    pub version: Version,
    /// The Event's reason and message.
    pub cause: Cause,
    /// What that means for a Job that cannot create its pod.
    pub meaning: Reason,
}

impl Warning {
    /// Classifies the Event by its message, since Kubernetes has no other way to tell a quota from
    /// other refusals. This happens before the log, so that the machine never reads words.
    pub fn new(subject: Uid, version: Version, cause: Cause) -> Self {
        let meaning = match &cause.message {
            message if message.contains("quota") => Reason::QuotaExceeded,
            message if message.contains("not found") => Reason::ConfigError,
            _ => Reason::Refused,
        };
        Self {
            subject,
            version,
            cause,
            meaning,
        }
    }
}

/// A Warning Event: `FailedCreate` on a Job, or `FailedMount` on a pod.
#[derive(Deserialize, JsonSchema)]
struct StoredWarning {
    /// The Job or the pod.
    subject: Uid,
    /// The Event's own version, by which the latest warning wins.
    version: Version,
    /// The Event's reason and message.
    cause: Cause,
    /// What that means for a Job that cannot create its pod. Default: what the message says.
    meaning: Option<Reason>,
}

impl From<StoredWarning> for Warning {
    fn from(stored: StoredWarning) -> Self {
        let mut warning = Self::new(stored.subject, stored.version, stored.cause);
        warning.meaning = stored.meaning.unwrap_or(warning.meaning);
        warning
    }
}
