//! The kinds of objects that the machine watches.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keys;

/// The kinds that the machine follows.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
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
    pub const ALL: [Self; 13] = [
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

    /// Its plural name, as in API paths and RBAC rules.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Scenario => "scenarios",
            Self::Run => "runs",
            Self::BenchmarkJob => "benchmarkjobs",
            Self::AnalysisDefinition => "analysisdefinitions",
            Self::Analysis => "analyses",
            Self::MetricsProvider => "metricsproviders",
            Self::Profile => "profiles",
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
            Self::Job => "jobs",
            Self::Pod => "pods",
            Self::Lease => "leases",
            Self::Node => "nodes",
        }
    }

    /// Its short name for kubectl, if it is one of our kinds.
    pub fn short_name(self) -> Option<&'static str> {
        match self {
            Self::Scenario => Some("bfs"),
            Self::Run => Some("bfr"),
            Self::BenchmarkJob => Some("bfj"),
            Self::AnalysisDefinition => Some("bfd"),
            Self::Analysis => Some("bfa"),
            Self::MetricsProvider => Some("bfm"),
            Self::Profile => Some("bfp"),
            _ => None,
        }
    }

    /// The `apiVersion` of its manifests.
    pub fn api_version(self) -> &'static str {
        match self {
            Self::Job => "batch/v1",
            Self::Pod | Self::Node => "v1",
            Self::Lease => "coordination.k8s.io/v1",
            Self::Deployment | Self::StatefulSet => "apps/v1",
            _ => keys::API_VERSION,
        }
    }
}

display_as_serialised!(Kind);
