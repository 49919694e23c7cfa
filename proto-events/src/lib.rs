//! Benchfold's vocabulary: its resources, the events that a backend reports, and the actions that
//! the machine plans. Their JSON is the body of every log record, so a change here is a change of
//! format. Nothing here does I/O.
//!
//! The doc comments of specs and statuses are also the descriptions in the CRDs.

mod action;
mod analysis;
mod benchmark_job;
mod custom;
mod event;
mod glob;
mod indexes;
pub mod keys;
mod labels;
mod look;
mod meta;
mod metric;
mod normalise;
pub mod notes;
mod object;
mod objective;
mod occasion;
mod place;
mod policy;
mod profile;
mod provider;
mod quantity;
mod resource;
mod results;
mod run;
mod samples;
mod scenario;
mod span;
mod status;
mod step;
mod tuning;
mod uses;
mod workload;

pub use action::{
    Action, JobSpec, Listing, New, Notice, Outcome, Output, OutputRequest, Post, Refusal, Status,
    Stop, Survey,
};
pub use analysis::{
    Analysis, AnalysisSpec, AnalysisStatus, Check, Comparison, Grade, Judgement, ObjectiveResult,
    QueryStatus, Verdict,
};
pub use benchmark_job::{Attempt, BenchmarkJob, BenchmarkJobStatus, Ending};
pub use custom::{CustomKind, CustomObject, CustomResource, Preset, Rule, Rules};
pub use event::{Event, Warning};
pub use glob::glob_matches;
pub use indexes::Indexes;
pub use labels::Labels;
pub use look::{Look, NoBuild, Probe, Sight};
pub use meta::{Kind, Meta, Owner, Target, Uid, Version};
pub use metric::{Better, Combine, Metric, Unit};
pub use object::Object;
pub use objective::{
    AnalysisDefinition, Between, Bounds, Criteria, Fixed, Objective, Reduce, Region, Regression,
    TotalScore,
};
pub use occasion::{
    Found, Notification, Overlap, Schedule, ScheduleStatus, Source, Telling, Trigger, Webhook,
};
pub use place::{Place, Problem, Segment};
pub use policy::Policy;
pub use profile::{
    Application, Baseline, Indicator, IndicatorStatus, Level, Point, Profile, ProfileSpec,
    ProfileStatus, Publisher, TargetRef, Targets,
};
pub use provider::{Answer, MetricsProvider, ProviderApi, ProviderSpec, Query};
pub use quantity::Quantity;
pub use resource::{Fingerprint, Resource, Spec, decode};
pub use results::{JsonPath, Parser, Pattern, ResultSource, Results};
pub use run::{Best, Lock, MetricResult, Progress, Run, RunSpec, RunStatus, Summary};
pub use samples::{Column, Metrics, SampleTable};
pub use scenario::{
    Axis, BestOf, Build, LatestRun, Overrides, Request, Scenario, ScenarioSpec, ScenarioStatus,
};
pub use span::Span;
pub use status::{Condition, ConditionKind, Phase, Reason, Standing, Truth};
pub use step::{BenchmarkJobSpec, Parameters, Placement, PodTemplate, Service, Stage, Step};
pub use tuning::{Claim, Marks, Node, Tuning, TuningStage, TuningStatus};
pub use uses::{Use, Uses};
pub use workload::{
    Cause, Container, ContainerState, Exit, ImageDigest, Job, JobEnd, Pod, PodPhase,
};

/// An instant.
pub type Time = chrono::DateTime<chrono::Utc>;

/// Defaults are left out of JSON, which keeps records small and old ones readable.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
