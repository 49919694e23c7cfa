//! A backend's replies to actions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Distribution, History, Metric, Object, OutputRequest, ProbeResult, ProcessReport,
    SavedArtifacts, SeriesBaseline, Span, Version, is_default,
};

/// The result of an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The object now looks like this.
    Done(Object),
    /// Nothing was created, because this object already has the name.
    Exists(Object),
    /// The target is not there, or no longer.
    Absent,
    /// A precondition failed.
    Conflict,
    /// The result of listing a BenchmarkJob's Jobs and then its pods.
    Surveyed {
        /// The Jobs.
        jobs: Listing,
        /// The pods.
        pods: Listing,
    },
    /// The output was read.
    Output(Output),
    /// The artifacts were saved.
    Saved(SavedArtifacts),
    /// The provider has answered.
    Answered(Answer),
    /// The result of each probe, in the order of the request.
    Seen(Vec<ProbeResult>),
    /// The baseline of each series, in the order of the request. An unknown one has no points.
    Baselines(Vec<SeriesBaseline>),
    /// The request succeeded, and returns nothing.
    Accepted,
    /// The request was refused. Retrying is of no use until something changes.
    Refused(RefusalReason, String),
    /// The request timed out, or got a 429 or a 5xx. It may have taken effect, or may still do so.
    #[serde(rename_all = "camelCase")]
    Unknown {
        /// What went wrong.
        cause: String,
        /// The server's `Retry-After`.
        #[serde(default, skip_serializing_if = "is_default")]
        retry_after: Option<Span>,
    },
}

/// Why a request was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RefusalReason {
    /// A quota is used up.
    Quota,
    /// The object itself can never be accepted.
    Invalid,
    /// The namespace is being deleted.
    NamespaceTerminating,
    /// The cluster does not have the kind.
    UnknownKind,
    /// A missing permission, an admission webhook or a policy refused it.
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
    /// The histograms behind those of `metrics` that are percentiles, if the tool gave any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub distributions: Vec<Distribution>,
    /// Why the output does not count as a success: what the parser did not find, or an error in it.
    /// If `metrics` is set too, the tool measured, but failed a threshold of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub no_result: Option<String>,
    /// The last [`Output::MAX_TEXT_BYTES`] of the output; empty if the step turns `capture` off.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Whether `text` is only a part of what the container wrote.
    #[serde(skip_serializing_if = "is_default")]
    pub cut: bool,
    /// If they were asked for: its lines that are one word each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<String>,
    /// What the agent reported, if the container has one and its report was found.
    #[serde(skip_serializing_if = "is_default")]
    pub process: Option<ProcessReport>,
}

impl Output {
    /// How much of an output's end the log keeps.
    pub const MAX_TEXT_BYTES: usize = 64 * 1024;

    /// The same, with its candidates if the request asks for them. A cluster merges standard error
    /// into the output, so a line of several words is taken for a tool's progress.
    #[must_use]
    pub fn for_request(mut self, request: &OutputRequest) -> Self {
        if request.candidates {
            let words = self.text.lines().map(str::trim);
            let words = words.filter(|it| History::check_name(it).is_ok() && !it.contains(' '));
            self.candidates = words.map(str::to_owned).collect();
            let cause = match self.candidates.is_empty() && !self.text.trim().is_empty() {
                _ if self.cut => Some("is longer than the limit of 64 KiB; print shorter names"),
                true => Some("holds no candidate; print each alone on its line"),
                false => None,
            };
            self.no_result = cause.map(|it| format!("the output {it}"));
        }
        self
    }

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
