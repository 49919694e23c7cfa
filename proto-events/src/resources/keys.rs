//! The names of our labels, annotations and finalizer.

use std::borrow::Cow;

use crate::{FieldError, FieldPath, Fingerprint};

/// Our API group.
pub const GROUP: &str = "benchfold.dev";
/// Our API group and version.
pub const API_VERSION: &str = "benchfold.dev/v1alpha1";
/// What every key below starts with.
pub const PREFIX: &str = "benchfold.dev/";

/// Label: the Scenario's name, as [`label_value`] gives it.
pub const SCENARIO: &str = "benchfold.dev/scenario";
/// Label: the Run's name, as [`label_value`] gives it.
pub const RUN: &str = "benchfold.dev/run";
/// Label: the step's name.
pub const STEP: &str = "benchfold.dev/step";
/// Label of a BenchmarkJob: its number among its Run's jobs, from 0. Of a bisection's Lease: the
/// number of the pair that it is for, from 1.
pub const INDEX: &str = "benchfold.dev/index";
/// Label of Jobs and pods: their BenchmarkJob's UID. Only those that have it are watched.
pub const OWNER_UID: &str = "benchfold.dev/owner-uid";
/// Label of Jobs and pods: `GENERATION.NUMBER` of their attempt.
pub const ATTEMPT: &str = "benchfold.dev/attempt";
/// Label of a lock's Lease and of a tuned node: the UID of the Run that holds it.
pub const HOLDER: &str = "benchfold.dev/holder";
/// Label of a node: the profile that it is to be tuned with.
pub const TUNING_PROFILE: &str = "benchfold.dev/tuning-profile";

/// Annotation of a node: a [`Claim`](crate::Claim), as JSON.
pub const CLAIM: &str = "benchfold.dev/claim";
/// Annotation of a Scenario: [`Overrides`](crate::Overrides), as JSON.
pub const SET: &str = "benchfold.dev/set";
/// Annotation of a Scenario: [`HistoryOverrides`](crate::HistoryOverrides), as JSON.
pub const HISTORY: &str = "benchfold.dev/history";
/// Annotation of a Scenario: each new value starts a Run.
pub const RERUN: &str = "benchfold.dev/rerun";
/// Annotation of a Run or BenchmarkJob: its owner wants it to stop, and says why.
pub const STOP: &str = "benchfold.dev/stop";
/// Annotation of a Run: a number that the command which waits for it counts up.
pub const HEARTBEAT: &str = "benchfold.dev/heartbeat";
/// Annotation of a Run: the branch of the code that `benchfold run` was started for.
pub const BRANCH: &str = "benchfold.dev/branch";
/// Annotation of a Profile: the Run to make its baseline.
pub const ACCEPT: &str = "benchfold.dev/accept";
/// Annotation of a Deployment or StatefulSet: `true` gives it a Profile.
pub const PROFILE: &str = "benchfold.dev/profile";
/// Annotation of a Deployment or StatefulSet: bounds for its Profile, as a JSON list of indicators.
pub const INDICATORS: &str = "benchfold.dev/indicators";
/// Annotation of a pod: the container whose output will be parsed or kept.
pub const PARSED_CONTAINER: &str = "benchfold.dev/parsed-container";
/// Annotation of a pod: the container whose command the agent runs.
pub const AGENT: &str = "benchfold.dev/agent";
/// Annotation of a pod: when its agent starts the command, in milliseconds since 1970.
pub const START_AT: &str = "benchfold.dev/start-at";

/// Finalizer: holds a deleted Run until its teardown has run, and its locks and nodes are free.
pub const TEARDOWN: &str = "benchfold.dev/teardown";

/// The longest label value that Kubernetes allows.
pub const MAX_LABEL_BYTES: usize = 63;

/// An object's name as the value of a label.
pub fn label_value(name: &str) -> Cow<'_, str> {
    shortened(name, MAX_LABEL_BYTES)
}

/// `name` if it has at most `max_bytes` bytes, and else its start with a digest of all of it.
pub fn shortened(name: &str, max_bytes: usize) -> Cow<'_, str> {
    if name.len() <= max_bytes {
        return name.into();
    }
    let digest = Fingerprint::of(name).to_string();
    let start = &name[..name.floor_char_boundary(max_bytes - digest.len() - 1)];
    format!("{}-{digest}", start.trim_end_matches(['-', '.'])).into()
}

/// Checks a label of the map at `path`.
pub fn check_label(key: &str, value: &str, path: &FieldPath) -> Result<(), FieldError> {
    let is_word = |word: &str, max_bytes: usize| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        (1..=max_bytes).contains(&word.len())
            && word.trim_matches(['-', '_', '.']) == word
            && word.chars().all(is_allowed)
    };
    let (prefix, name) = key.split_once('/').unwrap_or(("none", key));
    let what = match is_word(prefix, 253) && is_word(name, 63) {
        false => format!("`{key}` is not a label's key"),
        true if value.is_empty() || is_word(value, MAX_LABEL_BYTES) => return Ok(()),
        true => format!("`{value}` is not a label's value"),
    };
    Err(path.error(what + "; use up to 63 letters and digits, with -, _ or . between them"))
}
