//! What goes into the store and comes out of it. Its JSON is that of exports and of `-o json`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use benchfold_events::{
    AlertState, Alerting, Better, EnvironmentChange, EnvironmentKey, Investigation, Scope, Time,
    Unit,
};
use chrono::SubsecRound;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// What is known of where a measurement was made.
pub type Environment = BTreeMap<EnvironmentKey, String>;

/// An environment in which a key with several values lists them.
pub(crate) fn join_facts(facts: impl Iterator<Item = (EnvironmentKey, String)>) -> Environment {
    let by_key = facts.sorted().dedup().chunk_by(|(key, _)| *key);
    let joined = by_key
        .into_iter()
        .map(|(key, all)| (key, all.map(|it| it.1).join(", ")));
    joined.collect()
}

/// The environment of several measurements. Where they differ, their values are listed.
pub fn joined_environment<'a>(all: impl Iterator<Item = &'a Measurement>) -> Environment {
    let environments = all.map(|it| &it.origin.environment).dedup();
    join_facts(environments.flat_map(Clone::clone))
}

/// Identifies a scope within one store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ScopeId(pub i64);

/// Identifies a series within one store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct SeriesId(pub i64);

/// A commit's time in microseconds. No other commit of its scope has the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Position(pub(crate) i64);

impl Position {
    /// Since 1970.
    pub fn micros(self) -> i64 {
        self.0
    }

    pub(crate) fn exact_time(self) -> Time {
        Time::from_timestamp_micros(self.0).unwrap_or_default()
    }

    /// Without the microseconds that only break ties.
    pub fn time(self) -> Time {
        self.exact_time().trunc_subsecs(3)
    }
}

/// New samples of one series.
#[derive(Clone, Debug, Default)]
pub struct NewSeries {
    /// Its name.
    pub name: String,
    /// The unit of the samples, which need not be a base unit.
    pub unit: Unit,
    /// Its good direction from now on.
    pub better: Option<Better>,
    /// Its good direction, if it has none otherwise.
    pub default_better: Option<Better>,
    /// Which changes raise an alert.
    pub alerting: Alerting,
    /// The step of the samples' clock. No smaller change raises an alert.
    pub resolution: f64,
    /// When the latest of the samples was measured.
    pub reported_at: Time,
    /// The samples, in any order of commits.
    pub measurements: Vec<Measurement>,
}

/// The samples that one Run or file gave for one series at one commit.
#[derive(Clone, Debug, Default)]
pub struct Measurement {
    /// The commit.
    pub position: Position,
    /// Its source. A point does not take again the samples that it has from the same one.
    pub digest: Digest,
    /// The samples. Those that are not finite are left out.
    pub samples: Vec<f64>,
    /// Where they come from.
    pub origin: Arc<Origin>,
}

/// Where samples come from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The Run, as `NAMESPACE/NAME`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// Their environment.
    #[serde(skip_serializing_if = "Environment::is_empty")]
    pub environment: Environment,
}

/// Identifies the source of samples, to tell a repeat. Stores keep it, so it never changes: 64-bit FNV-1a.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(pub(crate) i64);

impl Default for Digest {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325_u64.cast_signed())
    }
}

impl Digest {
    /// The digest of what this one covers, followed by `bytes`.
    #[must_use]
    pub fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        let mix = |hash: i64, byte: &u8| (hash ^ i64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.as_ref().iter().fold(self.0, mix))
    }

    /// The same, followed by `samples`.
    #[must_use]
    pub fn and_samples(self, samples: &[f64]) -> Self {
        samples
            .iter()
            .fold(self, |digest, it| digest.and(it.to_le_bytes()))
    }
}

/// What a write added.
#[derive(Debug, Default, PartialEq)]
pub struct Added {
    /// The measurements that were new: one for each point that is new or got more samples.
    pub measurements: u64,
    /// The samples in them.
    pub samples: u64,
    pub(crate) series: BTreeSet<i64>,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Added {
    /// Counts `other` too.
    pub fn join(&mut self, other: Self) {
        self.measurements += other.measurements;
        self.samples += other.samples;
        self.series.extend(other.series);
        self.notes.extend(other.notes);
    }

    /// How many series they went to.
    pub fn series_count(&self) -> usize {
        self.series.len()
    }
}

/// Selects scopes. A field that is not set selects all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The suite.
    pub suite: Option<String>,
    /// The branch.
    pub branch: Option<String>,
    /// The testbed.
    pub testbed: Option<String>,
}

impl Filter {
    pub(crate) fn selects(&self, scope: &Scope) -> bool {
        let fits = |wanted: &Option<String>, name| wanted.iter().all(|it| it == name);
        fits(&self.suite, &scope.suite)
            && fits(&self.branch, &scope.branch)
            && fits(&self.testbed, &scope.testbed)
    }
}

impl From<Scope> for Filter {
    fn from(scope: Scope) -> Self {
        Self {
            suite: Some(scope.suite),
            branch: Some(scope.branch),
            testbed: Some(scope.testbed),
        }
    }
}

/// A series, without its points.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    #[serde(skip)]
    pub(crate) id: i64,
    #[serde(skip)]
    pub(crate) scope_id: i64,
    /// Its suite, branch and testbed.
    #[serde(flatten)]
    pub scope: Scope,
    /// Its name.
    pub name: String,
    /// Its base unit; empty if it is unknown or there is none.
    pub unit: Unit,
    /// Its good direction, if that is known.
    pub better: Option<Better>,
    /// The least change that raises an alert. Without one, none does.
    pub threshold: Option<f64>,
    /// Whether the code cannot affect it, so that it tells the machine's speed.
    pub control: bool,
    /// How many points it has.
    pub point_count: u64,
    /// When it was last measured.
    pub reported_at: Time,
    /// Whether it has stopped reporting.
    pub stale: bool,
}

impl Series {
    /// Its id in this store.
    pub fn id(&self) -> SeriesId {
        SeriesId(self.id)
    }
}

/// A series' samples at one commit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Point {
    /// The commit's position.
    #[serde(skip)]
    pub position: Position,
    /// The commit.
    pub commit: String,
    /// The commit's time.
    pub time: Time,
    /// The median of the samples.
    pub value: f64,
    /// The samples, in the order in which they were stored.
    pub samples: Vec<f64>,
    /// The Runs that gave them.
    pub runs: Vec<String>,
    /// Where those Runs kept their output and files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<String>,
    /// The environment of its measurements. Where they differ, their values are listed.
    pub environment: Environment,
}

/// A Run that gave no result, or not all.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    /// Its suite, branch and testbed.
    #[serde(flatten)]
    pub scope: Scope,
    /// Its commit.
    pub commit: String,
    /// The commit's time.
    pub time: Time,
    /// The Run.
    pub run: String,
    /// The Run's reason.
    pub reason: String,
    /// Its message, without what that quotes from a spec or an output.
    pub message: String,
    /// Where it kept its output and files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifacts: Option<String>,
}

/// A Run that the store has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredRun {
    pub(crate) uid: String,
    /// As `NAMESPACE/NAME`.
    pub name: String,
    /// Why it failed or was stopped, if it is a gap.
    pub reason: Option<String>,
    /// Its message, without what that quotes from a spec or an output.
    pub message: String,
    /// Where it kept its output and files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifacts: Option<String>,
    #[serde(
        default,
        rename = "completedAt",
        skip_serializing_if = "Option::is_none"
    )]
    pub(crate) completed_at: Option<Time>,
}

/// A lasting change at one commit, in one or more series.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    /// Its id, which never changes.
    pub id: String,
    /// Its state.
    pub state: AlertState,
    /// The worst of its series' verdicts.
    pub verdict: ShiftVerdict,
    /// Its suite, branch and testbed.
    #[serde(flatten)]
    pub scope: Scope,
    /// The last commit before the change.
    pub last_good: String,
    /// The first commit after it.
    pub first_bad: String,
    /// The time of that commit.
    pub time: Time,
    /// Whether the change crept in over the commits between those.
    pub gradual: bool,
    /// Whether nearly all series of its scope moved, so that it may be the machine.
    pub shared: bool,
    /// The series that moved, the worst first.
    pub series: Vec<MovedSeries>,
    /// What else differs between the two commits' measurements.
    pub environment: Vec<EnvironmentChange>,
    /// The commits that an investigation has blamed.
    pub culprits: Vec<String>,
    /// What measuring its commits again has found.
    pub investigation: Option<Investigation>,
    /// What the person who settled it said.
    pub note: Option<String>,
    /// When it was raised.
    pub raised_at: Time,
    /// When a person settled it.
    pub settled_at: Option<Time>,
}

impl Alert {
    /// What it is, as in `slow regression`.
    pub fn kind(&self) -> &'static str {
        match (self.verdict, self.gradual) {
            (ShiftVerdict::Regression, false) => "regression",
            (ShiftVerdict::Regression, true) => "slow regression",
            (ShiftVerdict::Improvement, false) => "improvement",
            (ShiftVerdict::Improvement, true) => "slow improvement",
            (ShiftVerdict::Inconclusive, false) => "shift of unknown direction",
            (ShiftVerdict::Inconclusive, true) => "creep of unknown direction",
        }
    }

    /// Whether it is neither settled nor for the better.
    pub fn needs_a_person(&self) -> bool {
        self.verdict.needs_a_person(self.state)
    }
}

/// How one series of an alert moved.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MovedSeries {
    /// The series.
    pub name: String,
    /// The change, as a fraction of the level before.
    pub change: f64,
    /// The median before.
    pub before: f64,
    /// The median after.
    pub after: f64,
    /// Their unit.
    pub unit: Unit,
    /// Whether that is good or bad.
    pub verdict: ShiftVerdict,
    /// Whether it has since gone back.
    pub recovered: bool,
}

/// Whether a shift is good or bad, from the best to the worst.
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
    strum::Display,
    strum::EnumString,
)]
pub enum ShiftVerdict {
    /// It is for the better.
    Improvement,
    /// Nothing tells the series' good direction.
    Inconclusive,
    /// It is for the worse.
    Regression,
}

impl ShiftVerdict {
    pub(crate) fn needs_a_person(self, state: AlertState) -> bool {
        state.is_unresolved() && self != Self::Improvement
    }

    /// The verdict on a change that is not zero.
    pub fn of(change: f64, better: Option<Better>) -> Self {
        match better.map(|better| (change > 0.0) == (better == Better::Lower)) {
            Some(true) => Self::Regression,
            Some(false) => Self::Improvement,
            None => Self::Inconclusive,
        }
    }
}
