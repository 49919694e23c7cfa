//! A backend's replies to actions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Answer, Metric, Object, Sight, Span, Version, is_default};

/// What came of an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The object now looks like this.
    Done(Object),
    /// Nothing was created: this object has the name.
    Exists(Object),
    /// The target is not there, or no longer.
    Absent,
    /// A precondition failed.
    Conflict,
    /// The Jobs were listed first, then the pods.
    Surveyed {
        /// The Jobs.
        jobs: Listing,
        /// The pods.
        pods: Listing,
    },
    /// The output was read.
    Output(Output),
    /// The provider has answered.
    Answered(Answer),
    /// What each probe shows, in their order.
    Seen(Vec<Sight>),
    /// It was done, and there is nothing to show for it.
    Accepted,
    /// It was not done, and asking again is of no use until something changes.
    Refused(Refusal, String),
    /// It may or may not have been done, or may yet be: a time-out, a 429 or a 5xx.
    #[serde(rename_all = "camelCase")]
    Unknown {
        /// What went wrong.
        cause: String,
        /// How long the server asked us to stay away.
        #[serde(default, skip_serializing_if = "is_default")]
        retry_after: Option<Span>,
    },
}

/// Why a request was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Refusal {
    /// A quota is used up.
    Quota,
    /// The object itself can never be accepted.
    Invalid,
    /// The namespace is being deleted.
    NamespaceTerminating,
    /// The cluster does not have the kind.
    UnknownKind,
    /// A missing right, a webhook or a policy.
    Forbidden,
}

/// The answer to a list request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// The list's version.
    pub version: Version,
    /// What it holds.
    pub objects: Vec<Object>,
}

/// A container's output, parsed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Output {
    /// What the parser found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Metric>,
    /// Why the output is no success: what the parser looked for, or what spoils it. With `metrics`,
    /// the tool has measured, and failed a threshold of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub no_result: Option<String>,
    /// The last [`Output::KEPT_BYTES`] of it; empty if it may not be captured.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Whether `text` is less than the container wrote.
    #[serde(skip_serializing_if = "is_default")]
    pub cut: bool,
}

impl Output {
    /// How much of an output's end the log keeps.
    pub const KEPT_BYTES: usize = 64 * 1024;

    /// Its last lines, as a status quotes them.
    pub fn tail(&self) -> &str {
        const LINES: usize = 20;
        const BYTES: usize = 2048;
        let text = self.text.trim_end();
        let text = &text[text.ceil_char_boundary(text.len().saturating_sub(BYTES))..];
        let start = text.rmatch_indices('\n').nth(LINES - 1);
        &text[start.map_or(0, |(at, _)| at + 1)..]
    }
}
