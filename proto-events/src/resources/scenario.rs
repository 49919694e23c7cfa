//! The Scenario kind: what to measure, how often, and how to judge it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AlertSummary, AnalysisSpec, Axis, Better, Bisect, Build, Capacity, CommonStatus, FieldPath,
    Fingerprint, History, Investigate, InvestigationRun, LatestBuild, Parameters, Phase, Resource,
    Schedule, ScheduleStatus, Search, SeenBuild, Span, Step, Trigger, Tuning, Uid, Verdict,
    Webhook, is_default,
};

/// A Scenario.
pub type Scenario = Resource<ScenarioSpec, ScenarioStatus>;

/// A benchmark to run. Unless it has a schedule, creating it starts a Run, and so does each edit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ScenarioSpec {
    /// The steps of a trial. Each starts only when the one before has succeeded.
    pub steps: Vec<Step>,
    /// Values for the templates. Steps inherit them and may override them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// Parameters to vary. Each combination of their values is a cell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matrix: Vec<Axis>,
    /// Cells to leave out: those that have all the values of one of these entries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<Parameters>,
    /// Versions to compare. The first is the base.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub builds: Vec<Build>,
    /// How many trials to run for each build and cell. Default: 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repetitions: Option<u32>,
    /// How many warm-up trials to run first for each build and cell. Their results are discarded.
    /// Default: 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warmup: u32,
    /// The minimum time between the end of a trial and the start of the next.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pause: Option<Span>,
    /// How many trials run at once. Default: 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parallelism: Option<u32>,
    /// Whether the builds of one repetition and cell run each step on the same nodes, one after the
    /// other. Default: false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub same_node: bool,
    /// Whether a failed trial keeps further ones from starting. Default: false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop_on_failure: bool,
    /// Steps that run once, before the trials.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<Step>,
    /// Steps that run once, after the trials, whatever happened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teardown: Vec<Step>,
    /// The metric by which the best values of the `optimize` axes are chosen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub best: Option<BestMetric>,
    /// Finds the best cell in a few trials, each chosen by the samples so far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub search: Option<Search>,
    /// Finds the highest load at which the objectives pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub capacity: Option<Capacity>,
    /// How to judge the results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub analysis: Option<AnalysisSpec>,
    /// The name of the Profile to publish the results to. It is created if it does not exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub profile: Option<String>,
    /// Where the results go in the results store, and which branch they are judged by.
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: Option<History>,
    /// How many finished Runs to keep. The latest is always kept. Editing this does not start a
    /// Run. Default: 10.
    #[serde(default, skip_serializing_if = "is_default")]
    pub history_limit: Option<u32>,
    /// A cron schedule for starting Runs. Editing this does not start a Run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schedule: Option<Schedule>,
    /// While this is true, no Run starts. A Run that has already started continues.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// Sources of builds. Each new build starts a Run that compares it with the one before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub triggers: Vec<Trigger>,
    /// The names of locks that a Run holds. Runs in a namespace that name the same lock run one at
    /// a time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<String>,
    /// Tunes nodes for each trial, if the administrator allows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tuning: Option<Tuning>,
    /// A webhook to notify of finished Runs and of alerts. Editing this does not start a Run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notify: Option<Webhook>,
    /// Confirms each new alert by measuring again, and finds its commit. Editing this does not start
    /// a Run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub investigate: Option<Box<Investigate>>,
    /// Makes the Run a bisection. `benchfold bisect` and `investigate` set it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bisect: Option<Box<Bisect>>,
}

impl ScenarioSpec {
    /// How many finished Runs are kept.
    pub fn history_limit(&self) -> usize {
        self.history_limit.unwrap_or(10) as usize
    }

    /// Whether it has a `search` or a `capacity`, which choose their own cells and loads.
    pub fn is_adaptive(&self) -> bool {
        self.search.is_some() || self.capacity.is_some()
    }

    /// Whether its `investigate` has a step that prints the candidates.
    pub fn has_candidates_step(&self) -> bool {
        self.investigate.iter().any(|it| it.candidates.is_some())
    }

    /// The steps of the setup, of a trial and of the teardown, each with its path in the manifest.
    pub fn all_steps(&self) -> impl Iterator<Item = (&Step, FieldPath)> {
        let lists = [
            ("setup", &self.setup),
            ("steps", &self.steps),
            ("teardown", &self.teardown),
        ];
        lists.into_iter().flat_map(|(list, steps)| {
            let path = move |index| FieldPath::spec().field(list).item(index);
            steps.iter().zip((0..).map(path))
        })
    }
}

/// The metric that decides which cell is best.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct BestMetric {
    /// The step that reports the metric.
    pub step: String,
    /// Its name.
    pub metric: String,
    /// Whether lower or higher values are better.
    pub better: Better,
    /// Whether only the cells that meet the objectives of `analysis` can be the best.
    #[serde(default, skip_serializing_if = "is_default")]
    pub within_objectives: bool,
}

/// The state of a Scenario and of its latest Run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ScenarioStatus {
    /// The phase, reason and conditions. They follow the latest Run, unless a new Run is due or the
    /// spec is invalid.
    #[serde(flatten)]
    pub common: CommonStatus,
    /// The latest Run.
    #[serde(skip_serializing_if = "is_default")]
    pub latest_run: Option<LatestRun>,
    /// The most recent request for a Run. It is stored before that Run is created.
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<RunRequest>,
    /// The last and the next scheduled time.
    #[serde(skip_serializing_if = "is_default")]
    pub schedule: ScheduleStatus,
    /// The latest build of each trigger.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub builds: Vec<LatestBuild>,
    /// The builds that gave results in the last Run that had any. The next build is compared with
    /// them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub measured: Vec<Build>,
    /// The latest 20 alerts of its suite, branch and testbed that need a person.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alerts: Vec<AlertSummary>,
    /// How many series of its suite, branch and testbed have stopped reporting.
    #[serde(skip_serializing_if = "is_default")]
    pub stale_series: u32,
    /// The latest builds of its triggers, oldest first, whether they were run or not; at most 256.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seen_builds: Vec<SeenBuild>,
    /// Its recent investigations, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub investigations: Vec<InvestigationRun>,
}

/// A request for a Run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunRequest {
    /// The Run's number, from 1; 0 while none has been asked for.
    pub number: u64,
    /// A digest of the spec that it runs.
    pub revision: Fingerprint,
    /// A digest of the last value of the annotation `benchfold.dev/rerun`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rerun: Option<Fingerprint>,
    /// A human-readable description of what requested the Run.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// Whether it cancels a Run that is under way, rather than wait for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaces: bool,
    /// The builds that the triggers supplied: the previous one, if there is one, and the latest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub builds: Vec<Build>,
    /// Parameters for this Run alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// Values of `history` for this Run alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: History,
}

/// Parameters for the one Run that a value of the annotation `benchfold.dev/rerun` asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Overrides {
    /// The value of the annotation that they apply to.
    pub rerun: String,
    /// Values that override those in `spec.parameters`.
    pub parameters: Parameters,
}

/// A Scenario's latest Run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LatestRun {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: Uid,
    /// Its number.
    pub number: u64,
    /// Its phase.
    pub phase: Phase,
    /// Its verdict.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verdict: Option<Verdict>,
    /// Its finished jobs out of all, as in 3/12.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub jobs: String,
}
