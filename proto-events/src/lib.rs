//! The types that all of Benchfold shares. Their JSON is the body of every log record, so a change
//! here is a change of the log's format. Nothing here does I/O.
//!
//! Each module uses only those above it, and all types are exported from the root.
//!
//! | Module | Holds |
//! |---|---|
//! | `values` | Quantities, spans of time, field paths and metrics |
//! | `resources` | The specs and statuses that users write and read |
//! | `protocol` | The events that a backend reports, the machine's actions, and their outcomes |
//! | `normalise` | The conversion of Kubernetes' JSON to these types |

/// Displays the variants of these enums by their serialised names.
macro_rules! display_as_serialised {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}

mod normalise;
mod protocol;
mod resources;
mod values;

pub use protocol::action::{
    Action, KubernetesEvent, ListRequest, OutputRequest, StopReason, WebhookRequest,
};
pub use protocol::create::{JobSpec, New};
pub use protocol::event::Event;
pub use protocol::node_patch::NodePatch;
pub use protocol::notes;
pub use protocol::outcome::{Listing, Outcome, Output, RefusalReason};
pub use protocol::policy::Policy;
pub use protocol::probe::{NoBuildReason, Probe, ProbeRequest, ProbeResult};
pub use protocol::query::{Answer, Query};
pub use protocol::warning::Warning;
pub use resources::analysis::{
    Analysis, AnalysisSpec, AnalysisStatus, Check, Comparison, Grade, Judgement, ObjectiveResult,
    QueryStatus, Verdict,
};
pub use resources::benchmark_job::{Attempt, AttemptEnd, BenchmarkJob, BenchmarkJobStatus};
pub use resources::builds::Build;
pub use resources::custom::{
    CustomKind, CustomObject, CustomResource, CustomRules, Preset, StatusRule,
};
pub use resources::keys;
pub use resources::kind::Kind;
pub use resources::meta::{Meta, Owner, Target, Uid, Version};
pub use resources::notify::{Notification, NotifyOn, Webhook};
pub use resources::object::{Object, Status};
pub use resources::objective::{
    AnalysisDefinition, Bounds, Criteria, FixedValue, Objective, Region, Regression, TotalScore,
    ValueRange,
};
pub use resources::profile::{
    Application, Baseline, HistoryPoint, Indicator, IndicatorBounds, IndicatorStatus, Level,
    Profile, ProfileSpec, ProfileStatus, Publisher, TargetRef,
};
pub use resources::provider::{MetricsProvider, ProviderApi, ProviderSpec};
pub use resources::resource::{Resource, Spec};
pub use resources::results::{JsonPath, Parser, Pattern, ResultSource, Results};
pub use resources::run::{Lock, Progress, Run, RunSpec, RunStatus};
pub use resources::scenario::{
    Axis, BestMetric, LatestRun, Overrides, RunRequest, Scenario, ScenarioSpec, ScenarioStatus,
};
pub use resources::schedule::{Overlap, Schedule, ScheduleStatus};
pub use resources::status::{
    CommonStatus, Condition, ConditionKind, ConditionStatus, Phase, Reason,
};
pub use resources::step::{BenchmarkJobSpec, Placement, PodTemplate, Service, Stage, Step};
pub use resources::summary::{BestCell, MetricResult, Summary};
pub use resources::trigger::{LatestBuild, Trigger, TriggerKind};
pub use resources::tuning::{Claim, Node, Tuning, TuningStage, TuningStatus};
pub use resources::workload::{
    Container, ContainerState, Exit, ImageDigest, Job, JobEnd, Pod, PodPhase,
};
pub use values::cause::Cause;
pub use values::decode::decode;
pub use values::field_path::{FieldError, FieldPath, PathSegment};
pub use values::fingerprint::Fingerprint;
pub use values::glob::glob_matches;
pub use values::indexes::Indexes;
pub use values::labels::Labels;
pub use values::metric::{Better, Combine, Metric, Unit};
pub use values::parameters::Parameters;
pub use values::quantity::Quantity;
pub use values::reduce::Reduce;
pub use values::samples::{Column, Metrics, SampleTable};
pub use values::span::Span;
pub use values::template_usage::{NameUsage, TemplateUsage};

/// An instant.
pub type Time = chrono::DateTime<chrono::Utc>;

/// Fields with default values are left out of JSON, which keeps records small and old ones
/// readable.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
