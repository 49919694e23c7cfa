//! A bisection: what it searches, the pairs of trials that it has chosen, and what they show.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Better, Indexes, Parameters, SeriesKey, is_default};

/// Makes a Run search some candidates for the one that made a metric worse. `benchfold bisect` and
/// `investigate` set it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Bisect {
    /// Commits, images or versions, from the good one to the bad one; at most 10,000. Each is run
    /// as a build: the one of that name in `builds`, or else one with `parameter` and `parameters`.
    pub candidates: Vec<String>,
    /// The parameter that takes a candidate's name.
    pub parameter: String,
    /// More parameters for each candidate, as for a build.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// The setup step that prints the candidates between the good one and the bad one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub listed_by: Option<String>,
    /// The candidates, counted from 0, that may not be the next build after the one before them.
    /// None of them is blamed alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gaps: Indexes,
    /// What may have got worse. The first metric that is seen to have is then followed alone.
    pub metrics: Vec<BisectMetric>,
    /// Whether the alert has series or commits that this lacks. To find no change then does not settle it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partial: bool,
    /// The most trials, with warm-ups and earlier ones; from 2 to 2,000.
    pub max_trials: u32,
    /// What an interrupted bisection of the same candidates had measured.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier: Option<EarlierPairs>,
    /// The id of the alert that gets the outcome.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alert: Option<String>,
}

impl Bisect {
    /// The default of `parameter`.
    pub const PARAMETER: &str = "commit";
    /// The default of `max_trials`.
    pub const MAX_TRIALS: u32 = 400;
    /// The most candidates.
    pub const MAX_CANDIDATES: usize = 10_000;

    /// Whether the step with this name prints the candidates.
    pub fn is_listed_by(&self, step: &str) -> bool {
        self.listed_by.as_deref() == Some(step)
    }
}

/// Selects metrics of a trial's steps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BisectMetric {
    /// The metric's name, in which `*` matches any text.
    pub metric: String,
    /// The step that reports it. Default: any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<String>,
    /// Only the cells that have these values. Default: all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// Whether lower or higher values are better. Default: as the parser says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// The smallest change that matters, as a fraction. Default: 0.05.
    #[serde(default, skip_serializing_if = "is_default")]
    pub threshold: Option<f64>,
}

impl BisectMetric {
    /// Whether it selects the cell with these values.
    pub fn is_of_cell(&self, cell: &Parameters) -> bool {
        (self.parameters.0.iter()).all(|(axis, value)| cell.0.get(axis) == Some(value))
    }
}

/// The samples that an interrupted bisection had of one series.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EarlierPairs {
    /// The series.
    pub series: SeriesKey,
    /// Whether its lower or higher values are better.
    pub better: Option<Better>,
    /// The pairs, in the order of time.
    pub pairs: Vec<CandidatePair>,
}

/// Two trials, one straight after the other. Candidates count from 0, which is the good one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CandidatePair {
    /// Why the pair was chosen.
    pub purpose: PairPurpose,
    /// The older candidate.
    pub older: u32,
    /// The newer candidate.
    pub newer: u32,
    /// Its cell. Cells count from 0, without those that are left out.
    #[serde(skip_serializing_if = "is_default")]
    pub cell: u32,
    /// The older candidate's sample of the series, if it gave one.
    #[serde(skip_serializing_if = "is_default")]
    pub older_value: Option<f64>,
    /// The newer candidate's.
    #[serde(skip_serializing_if = "is_default")]
    pub newer_value: Option<f64>,
}

/// Why a pair of trials is run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PairPurpose {
    /// To see whether the bad candidate is worse than the good one.
    #[default]
    Confirm,
    /// To narrow the range.
    Search,
    /// To check a suspect against its parent.
    Check,
}

/// How far a bisection has come. It is brought up to date after each pair.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BisectionStatus {
    /// All candidates, if a step has listed them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<String>,
    /// The series that it follows. Until a change is confirmed, that is the worst so far.
    #[serde(skip_serializing_if = "is_default")]
    pub series: Option<SeriesKey>,
    /// Whether its lower or higher values are better.
    #[serde(skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// The pairs that it has chosen, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pairs: Vec<CandidatePair>,
    /// The candidates that do not build or run.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped: Indexes,
    /// The candidates among which the change is.
    #[serde(skip_serializing_if = "is_default")]
    pub suspects: Indexes,
    /// The candidates that have been checked against their parents.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checked: Vec<CheckedCandidate>,
    /// What the pairs show.
    #[serde(flatten)]
    pub finding: BisectFinding,
}

impl BisectionStatus {
    /// The candidates that a step has listed, or else those of the spec.
    pub fn candidates_or<'a>(&'a self, bisect: &'a Bisect) -> &'a [String] {
        match self.candidates.len() {
            0 | 1 => &bisect.candidates,
            _ => &self.candidates,
        }
    }

    /// Whether a build that is no candidate may be to blame.
    pub fn suspects_a_gap(&self, bisect: &Bisect) -> bool {
        let mut suspects = self.suspects.iter().take(Bisect::MAX_CANDIDATES);
        suspects.any(|it| bisect.gaps.contains(it))
    }

    /// The pairs that have both values of its series, with those of an earlier bisection.
    pub fn measured(&self, bisect: &Bisect) -> Option<EarlierPairs> {
        let series = self.series.clone()?;
        let earlier = bisect.earlier.iter().filter(|it| it.series == series);
        let pairs = earlier.flat_map(|it| &it.pairs).chain(&self.pairs);
        let pairs = pairs.filter(|it| it.older_value.and(it.newer_value).is_some());
        Some(EarlierPairs {
            pairs: pairs.cloned().collect(),
            better: self.better,
            series,
        })
    }
}

/// A candidate that is worse than its parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckedCandidate {
    /// Its number.
    pub candidate: u32,
    /// By how much.
    #[serde(flatten)]
    pub change: MeasuredChange,
}

/// What a bisection's pairs show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BisectFinding {
    /// How it ended. Absent while it goes on, and if it failed or was cancelled.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<BisectOutcome>,
    /// Whether the bad candidate is surely worse than the good one.
    pub reproduced: bool,
    /// Whether the change is spread over many candidates.
    #[serde(skip_serializing_if = "is_default")]
    pub gradual: bool,
    /// The change from the good candidate to the bad one.
    #[serde(flatten)]
    pub change: MeasuredChange,
    /// The probability that the change is among the suspects; at most 0.99.
    pub probability: f64,
    /// How many trials it has taken.
    pub trials: u32,
}

/// A change, as a fraction of the value before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MeasuredChange {
    /// The change, as a fraction of the value before it. Absent if that is zero.
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<f64>,
    /// The low end of its 90% confidence interval.
    #[serde(skip_serializing_if = "is_default")]
    pub change_low: Option<f64>,
    /// The high end of its 90% confidence interval.
    #[serde(skip_serializing_if = "is_default")]
    pub change_high: Option<f64>,
}

/// How a bisection ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BisectOutcome {
    /// Each separate step has its culprit.
    Found,
    /// The change is among the culprits, and no more can be told.
    Narrowed,
    /// The bad candidate is not worse than the good one.
    NotReproduced,
}

display_as_serialised!(BisectOutcome);
