//! Keywords, which are never redacted: they reveal nothing, and decisions depend on some.

use std::collections::HashSet;
use std::sync::LazyLock;

use benchfold_events::json::{children, items};
use benchfold_events::{Tuning, keys};
use itertools::Itertools;

use super::HIDDEN;
use super::rules::SCHEMA_TYPES;

/// Kubernetes' reasons, those of our Events, and common names of builds.
const OTHER_KEYWORDS: &str = "BackoffLimitExceeded Completed ContainerCannotRun ContainerCreating
    ContainerStatusUnknown CrashLoopBackOff CreateContainerConfigError CreateContainerError
    DeadlineExceeded DeletionByPodGC DeletionByTaintManager ErrImageNeverPull ErrImagePull Evicted
    EvictionByEvictionAPI ExternalProvisioning FailedBinding ProvisioningFailed FailedCreate FailedMount ImageInspectError ImagePullBackOff
    InvalidImageName NodeAffinity NodeLost NodeShutdown OutOfcpu OutOfmemory OutOfpods
    PodFailurePolicy PodInitializing PreemptionByScheduler Preempting RegistryUnavailable
    RunContainerError SchedulingGated StartError Terminated TerminationByKubelet
    UnexpectedAdmissionError Unknown foregroundDeletion orphan RunCancelled RunFailed RunSkipped
    RunStarted RunSucceeded VerdictFailed Alert base head true false";

/// The base units, and others that tools give. Any other unit may be arbitrary text from a pattern.
const UNITS: &str = "s B 1/s B/s FLOP/s ns/day";

pub(super) fn is_keyword(text: &str) -> bool {
    static KEYWORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let enums = ["Kind", "NoBuildReason", "Phase", "Reason", "StopReason"];
        let lists = enums.map(|it| ["oneOf", "anyOf"].map(|key| &SCHEMA_TYPES[it][key]));
        let variants = lists.into_iter().flatten().flat_map(items);
        (variants.filter_map(|it| it["const"].as_str()))
            .chain(OTHER_KEYWORDS.split_whitespace())
            .chain(UNITS.split_whitespace())
            .chain([Tuning::DEFAULT_PROFILE, keys::TEARDOWN])
            .collect()
    });
    text.is_empty() || KEYWORDS.contains(text)
}

/// Redacts `PATH: CAUSE`, except the start of the path as far as it names Benchfold's own fields.
pub(super) fn redact_field_error(error: &str) -> String {
    let is_ours = |part: &&str| {
        let (name, index) = part.split_once('[').unwrap_or((part, "0]"));
        index.trim_end_matches(']').parse::<u8>().is_ok()
            && children(&SCHEMA_TYPES).any(|it| it["properties"].get(name).is_some())
    };
    let (path, _) = error.split_once(": ").unwrap_or_default();
    match path.split('.').take_while(is_ours).join(".") {
        path if path.is_empty() => HIDDEN.to_owned(),
        path => format!("{path}: {HIDDEN}"),
    }
}
