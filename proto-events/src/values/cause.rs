//! A reason and a message from Kubernetes, of bounded length.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const MAX_MESSAGE_BYTES: usize = 1024;

/// A reason and a message, as Kubernetes gives them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// Such as `ImagePullBackOff`.
    pub reason: String,
    /// The message, cut to 1 KiB.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl Cause {
    /// The reason of a container that has ended without its image. A local run's kubelet gives up
    /// at once, where that of a cluster waits and tries again.
    pub const IMAGE_PULL: &str = "ErrImagePull";

    /// A cause whose texts are cut to 1 KiB each.
    pub fn bounded(reason: &str, message: &str) -> Self {
        Self {
            reason: truncate(reason),
            message: truncate(message),
        }
    }
}

pub(crate) fn truncate(text: &str) -> String {
    const MORE: &str = "…";
    if text.len() <= MAX_MESSAGE_BYTES {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(MAX_MESSAGE_BYTES - MORE.len());
    format!("{}{MORE}", &text[..end])
}
