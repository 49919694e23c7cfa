//! The Analysis kind: one evaluation of objectives, and its results.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CommonStatus, Criteria, Indexes, MetricResult, Objective, Parameters, Resource, Span, Time,
    TotalScore, Unit, is_default,
};

/// An Analysis.
pub type Analysis = Resource<AnalysisSpec, AnalysisStatus>;

/// One evaluation of objectives, either over a Run's trials or, standalone, over a time window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct AnalysisSpec {
    /// The name of an AnalysisDefinition to take the objectives from, instead of listing them here.
    #[serde(skip_serializing_if = "is_default")]
    pub definition: Option<String>,
    /// The objectives to evaluate.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objectives: Vec<Objective>,
    /// The percentage of the maximum score that Pass and Warning need. Without it, the worst
    /// objective's result decides the verdict.
    #[serde(skip_serializing_if = "is_default")]
    pub total_score: Option<TotalScore>,
    /// Values for the `{{ name }}` placeholders in queries.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Parameters,
    /// For a standalone Analysis: the start of the time window.
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<Time>,
    /// For a standalone Analysis: the end of the time window. If it is in the future, the Analysis
    /// waits.
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<Time>,
    /// For a standalone Analysis, instead of `from` and `to`: the length of a window that ends when
    /// the Analysis is created.
    #[serde(skip_serializing_if = "is_default")]
    pub recent: Option<Span>,
    /// How long to wait after the window's end for the providers to have all of its data. Default:
    /// the longest `ingestionDelay` of those providers.
    #[serde(skip_serializing_if = "is_default")]
    pub ingestion_delay: Option<Span>,
    /// How long to wait for the definition or for the providers' answers before the verdict is
    /// Inconclusive. Default: 10m, and 30s in a local run.
    #[serde(skip_serializing_if = "is_default")]
    pub deadline: Option<Span>,
    /// In a Scenario: while a regression objective is inconclusive in a cell, its repetitions are
    /// doubled, up to this many.
    #[serde(skip_serializing_if = "is_default")]
    pub max_repetitions: Option<u32>,
}

impl AnalysisSpec {
    /// How long to wait for the definition, or for the providers' answers.
    pub fn deadline(&self) -> Span {
        self.deadline.unwrap_or(Span::seconds(600))
    }

    /// The criteria that the spec lists itself, as opposed to those of its definition.
    pub fn inline_criteria(&self) -> Criteria {
        Criteria {
            objectives: self.objectives.clone(),
            total_score: self.total_score,
        }
    }
}

/// The state of an Analysis, and its results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AnalysisStatus {
    /// The phase, with its reason and the conditions.
    #[serde(flatten)]
    pub common: CommonStatus,
    /// When the controller started to work on it.
    #[serde(skip_serializing_if = "is_default")]
    pub start_time: Option<Time>,
    /// A copy of the objectives, taken when they were first resolved.
    #[serde(skip_serializing_if = "is_default")]
    pub criteria: Option<Criteria>,
    /// Its queries, each with its value once that is known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queries: Vec<QueryStatus>,
    /// The verdict, and the result of each objective.
    #[serde(flatten)]
    pub judgement: Judgement,
}

/// One query over one window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct QueryStatus {
    /// The name of its objective.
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
    /// Why the query has no value. It is not asked again.
    #[serde(skip_serializing_if = "is_default")]
    pub no_data: Option<String>,
}

/// The overall result of evaluating the objectives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Judgement {
    /// The overall result of evaluating the objectives.
    #[serde(skip_serializing_if = "is_default")]
    pub verdict: Option<Verdict>,
    /// What decided the verdict.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub verdict_cause: String,
    /// Says that builds ran on different kinds of node, if they did. `verdictCause` ends with it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub node_warning: String,
    /// Whether the verdict is Inconclusive because the Run's steps never reported a metric that an
    /// objective needs. The benchmark is then broken, although no job failed.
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

impl Judgement {
    /// Sets `nodeWarning`, and adds it to `verdictCause`.
    pub fn with_node_warning(mut self, warning: String) -> Self {
        if !warning.is_empty() {
            self.verdict_cause += &format!("; {warning}");
        }
        self.node_warning = warning;
        self
    }

    /// `verdictCause` in two parts: what decided the verdict, and what `nodeWarning` adds.
    pub fn split_cause(&self) -> (&str, &str) {
        let cause = &self.verdict_cause;
        let own = cause.strip_suffix(&format!("; {}", self.node_warning));
        cause.split_at(
            own.filter(|_| !self.node_warning.is_empty())
                .unwrap_or(cause)
                .len(),
        )
    }
}

/// The overall result of evaluating the objectives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    /// The results are good.
    Pass,
    /// The results are poor, but acceptable.
    Warning,
    /// The results are bad.
    Fail,
    /// Data is missing, or too noisy to tell.
    Inconclusive,
}

/// The result of an objective or a check, from the best to the worst.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Grade {
    /// Not judged: there is no criterion, the value belongs to the base, or there is no base yet.
    #[default]
    Info,
    /// The criterion is met.
    Pass,
    /// It is in the warning region.
    Warning,
    /// A value is missing, or a comparison is inconclusive.
    NoData,
    /// It is in the failure region, or has regressed.
    Fail,
}

/// The result of one objective.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectiveResult {
    /// Its name.
    pub name: String,
    /// The score that it earned.
    pub score: f64,
    /// Its worst check.
    #[serde(flatten)]
    pub worst: Check,
    /// All of its checks, worst first, if it has several. The last ones may be left out to keep the
    /// status small.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// How many failed checks the status leaves out.
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: u32,
    /// With `best.withinObjectives`: the builds and cells that meet the earlier objectives and not
    /// this one. They count from 0, without the excluded cells, and with the builds changing fastest.
    #[serde(skip_serializing_if = "is_default")]
    pub missed_by: Indexes,
}

/// The evaluation of one objective for one metric, build and matrix cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Check {
    /// Its result.
    pub result: Grade,
    /// A human-readable explanation of the result.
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
    /// The matrix values of the cell.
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
    /// The noise hides no regression, and no improvement is certain.
    Unchanged,
    /// The noise could hide a regression.
    Inconclusive,
}

impl Check {
    /// A build's name, shortened for a status that must stay small.
    pub fn abridged_build(name: &str) -> std::borrow::Cow<'_, str> {
        crate::keys::shortened(name, 100)
    }

    /// Whether there was no value at all to judge.
    pub fn lacks_value(&self) -> bool {
        self.result == Grade::NoData && self.value.is_none()
    }

    /// Whether this check is about `result`, even if its build and cell have been shortened.
    pub fn is_about(&self, result: &MetricResult) -> bool {
        let [own, other] =
            [&self.build, &result.build].map(|it| it.as_deref().map(Self::abridged_build));
        (&self.step, &self.metric, own) == (&result.step, &result.metric, other)
            && self.parameters.abridged() == result.parameters.abridged()
    }
}

display_as_serialised!(Verdict, Grade);
