//! The kinds of objects that the machine watches.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::keys;

/// The kinds that the machine follows.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    VariantArray,
)]
pub enum Kind {
    /// A benchmark to run.
    Scenario,
    /// One execution of a Scenario.
    Run,
    /// One step of one trial.
    BenchmarkJob,
    /// Reusable objectives.
    AnalysisDefinition,
    /// One evaluation of objectives.
    Analysis,
    /// A server that answers queries.
    MetricsProvider,
    /// A workload's indicators.
    Profile,
    /// A `batch/v1` Job.
    Job,
    /// A pod.
    Pod,
    /// A Deployment, which may ask for a Profile.
    Deployment,
    /// A StatefulSet, which may ask for a Profile.
    StatefulSet,
    /// A Lease that is a lock.
    Lease,
    /// A node, which may be tuned.
    Node,
}

impl Kind {
    /// Every kind, owners first.
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.first_chunk().unwrap();
    /// The kinds that every log lists after each start. This never grows: an older log has never
    /// listed a newer kind, and an older installation may not be able to.
    pub const ALWAYS_LISTED: [Self; 13] = [
        Self::Scenario,
        Self::Run,
        Self::BenchmarkJob,
        Self::AnalysisDefinition,
        Self::Analysis,
        Self::MetricsProvider,
        Self::Profile,
        Self::Job,
        Self::Pod,
        Self::Deployment,
        Self::StatefulSet,
        Self::Lease,
        Self::Node,
    ];
    /// The kinds that may ask for a Profile.
    pub const APPLICATIONS: [Self; 2] = [Self::Deployment, Self::StatefulSet];

    /// Whether it belongs to Benchfold's API group.
    pub fn is_ours(self) -> bool {
        self.short_name().is_some()
    }

    /// The label that selects which objects of this kind are watched; `None` if all are.
    pub fn watch_label(self) -> Option<&'static str> {
        match self {
            Self::Job | Self::Pod => Some(keys::OWNER_UID),
            Self::Lease => Some(keys::HOLDER),
            _ => None,
        }
    }

    /// The `apiVersion` of its manifests.
    pub fn api_version(self) -> &'static str {
        self.names().0
    }

    /// Whether `api_version` names its group, in any version.
    pub fn is_in_group_of(self, api_version: &str) -> bool {
        let [own, other] = [self.api_version(), api_version].map(|it| Some(it.split_once('/')?.0));
        own == other
    }

    /// Its plural name, as in API paths and RBAC rules.
    pub fn plural(self) -> &'static str {
        self.names().1
    }

    /// Its short name for kubectl, if it is one of our kinds.
    pub fn short_name(self) -> Option<&'static str> {
        self.names().2
    }

    fn names(self) -> (&'static str, &'static str, Option<&'static str>) {
        let ours = |plural, short| (keys::API_VERSION, plural, Some(short));
        match self {
            Self::Scenario => ours("scenarios", "bfs"),
            Self::Run => ours("runs", "bfr"),
            Self::BenchmarkJob => ours("benchmarkjobs", "bfj"),
            Self::AnalysisDefinition => ours("analysisdefinitions", "bfd"),
            Self::Analysis => ours("analyses", "bfa"),
            Self::MetricsProvider => ours("metricsproviders", "bfm"),
            Self::Profile => ours("profiles", "bfp"),
            Self::Job => ("batch/v1", "jobs", None),
            Self::Pod => ("v1", "pods", None),
            Self::Deployment => ("apps/v1", "deployments", None),
            Self::StatefulSet => ("apps/v1", "statefulsets", None),
            Self::Lease => ("coordination.k8s.io/v1", "leases", None),
            Self::Node => ("v1", "nodes", None),
        }
    }
}

display_as_serialised!(Kind);
