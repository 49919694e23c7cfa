//! One evaluation of objectives, and what it found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Criteria, MetricResult, Objective, Parameters, Resource, Span, Standing, Time, TotalScore,
    Unit, is_default,
};

/// An Analysis.
pub type Analysis = Resource<AnalysisSpec, AnalysisStatus>;

/// One evaluation of objectives: over a Run's trials, or alone over a time window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct AnalysisSpec {
    /// The AnalysisDefinition that has the objectives, unless they stand here.
    #[serde(skip_serializing_if = "is_default")]
    pub definition: Option<String>,
    /// What to judge.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objectives: Vec<Objective>,
    /// The share of the score that a verdict needs. Without it, the worst result decides.
    #[serde(skip_serializing_if = "is_default")]
    pub total_score: Option<TotalScore>,
    /// Values for the queries.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Parameters,
    /// Alone: the window's start.
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<Time>,
    /// Alone: the window's end. If it is still to come, the Analysis waits.
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<Time>,
    /// Alone, in place of `from` and `to`: the length of a window that ends when it is created.
    #[serde(skip_serializing_if = "is_default")]
    pub recent: Option<Span>,
    /// How long after the window's end the providers have all of its data. Default: the longest
    /// `ingestionDelay` of those providers.
    #[serde(skip_serializing_if = "is_default")]
    pub ingestion_delay: Option<Span>,
    /// How long it waits for a definition or for answers, before it is Inconclusive. Default: 10m,
    /// and 30s in a local run.
    #[serde(skip_serializing_if = "is_default")]
    pub deadline: Option<Span>,
    /// In a Scenario: while a regression objective is not settled, the repetitions are doubled, up
    /// to this many.
    #[serde(skip_serializing_if = "is_default")]
    pub max_repetitions: Option<u32>,
}

impl AnalysisSpec {
    /// The criteria that stand in the spec itself, and not in a definition.
    pub fn inline_criteria(&self) -> Criteria {
        Criteria {
            objectives: self.objectives.clone(),
            total_score: self.total_score,
        }
    }
}

/// Where an Analysis stands, and what it found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AnalysisStatus {
    /// Its phase and why.
    #[serde(flatten)]
    pub standing: Standing,
    /// When the controller took it up.
    #[serde(skip_serializing_if = "is_default")]
    pub start_time: Option<Time>,
    /// The objectives, as they were when they were first found.
    #[serde(skip_serializing_if = "is_default")]
    pub criteria: Option<Criteria>,
    /// Its queries, each with its value once that is known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queries: Vec<QueryStatus>,
    /// What it found.
    #[serde(flatten)]
    pub judgement: Judgement,
}

/// One query over one window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct QueryStatus {
    /// Its objective.
    pub objective: String,
    /// In a Run: the index of its trial's first job.
    #[serde(skip_serializing_if = "is_default")]
    pub job: Option<u32>,
    /// The window's start.
    pub from: Time,
    /// The window's end.
    pub to: Time,
    /// Its value.
    #[serde(skip_serializing_if = "is_default")]
    pub value: Option<f64>,
    /// Why it has none, and never will.
    #[serde(skip_serializing_if = "is_default")]
    pub no_data: Option<String>,
}

/// What the numbers mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Judgement {
    /// What the numbers mean.
    #[serde(skip_serializing_if = "is_default")]
    pub verdict: Option<Verdict>,
    /// What decided the verdict.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub verdict_cause: String,
    /// Whether it is Inconclusive because the Run's steps never gave a metric that an objective
    /// reads. That is broken work, though no job failed.
    #[serde(skip_serializing_if = "is_default")]
    pub unmeasured: bool,
    /// The sum of the objectives' scores.
    #[serde(skip_serializing_if = "is_default")]
    pub score: Option<f64>,
    /// The sum of the weights of the objectives that have a criterion.
    #[serde(skip_serializing_if = "is_default")]
    pub maximum_score: Option<f64>,
    /// Each objective's result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objectives: Vec<ObjectiveResult>,
}

/// What the numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    /// They are good.
    Pass,
    /// They are poor, but acceptable.
    Warning,
    /// They are bad.
    Fail,
    /// Data is missing, or too noisy to tell.
    Inconclusive,
}

/// The result of an objective or a check, from the best to the worst.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Grade {
    /// It is not judged: it has no criterion, is the base's, or has no base yet.
    #[default]
    Info,
    /// It is met.
    Pass,
    /// It is in the warning region.
    Warning,
    /// A value is missing, or a comparison is inconclusive.
    NoData,
    /// It is in the failure region, or has regressed.
    Fail,
}

/// What an objective gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectiveResult {
    /// Its name.
    pub name: String,
    /// What it earned.
    pub score: f64,
    /// Its worst check.
    #[serde(flatten)]
    pub worst: Check,
    /// If it has several checks: all of them, the worst first. A status may leave out the last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// How many failed checks the status leaves out.
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: u32,
}

/// One objective on one metric, build and cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Check {
    /// Its result.
    pub result: Grade,
    /// Why, for a person.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The step; empty for a query.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub step: String,
    /// The metric.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub metric: String,
    /// The build.
    #[serde(skip_serializing_if = "is_default")]
    pub build: Option<String>,
    /// The cell's matrix values.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// The value that was judged.
    #[serde(skip_serializing_if = "is_default")]
    pub value: Option<f64>,
    /// Its base unit.
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Unit,
    /// What the comparison with the base found.
    #[serde(skip_serializing_if = "is_default")]
    pub comparison: Option<Comparison>,
    /// The change, as a fraction of the base.
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<f64>,
    /// The low end of the change's interval.
    #[serde(skip_serializing_if = "is_default")]
    pub low: Option<f64>,
    /// The high end of the change's interval.
    #[serde(skip_serializing_if = "is_default")]
    pub high: Option<f64>,
}

/// What a comparison found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Comparison {
    /// Significantly worse, by at least the threshold.
    Regression,
    /// Significantly better, by at least the threshold.
    Improvement,
    /// Any change is smaller than the threshold.
    Unchanged,
    /// The noise could hide a change of that size.
    Inconclusive,
}

impl Check {
    /// A build's name as a status gives it where room is short.
    pub fn abridged_build(name: &str) -> std::borrow::Cow<'_, str> {
        crate::keys::shortened(name, 100)
    }

    /// Whether there was no value at all to judge.
    pub fn lacks_value(&self) -> bool {
        self.result == Grade::NoData && self.value.is_none()
    }

    /// Whether it judges `result`, also if its build and cell are abridged.
    pub fn is_of(&self, result: &MetricResult) -> bool {
        let [own, other] =
            [&self.build, &result.build].map(|it| it.as_deref().map(Self::abridged_build));
        (&self.step, &self.metric, own) == (&result.step, &result.metric, other)
            && self.parameters.abridged() == result.parameters.abridged()
    }
}

display_as_serialised!(Verdict, Grade);
