//! Where a Scenario's results go in the results store, and the alerts that come back.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Investigation, Time, is_default};

/// Where the results go in the controller's store. `{{ name }}` is replaced by a parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct History {
    /// The group of series that the results belong to. Default: the Scenario's name.
    #[serde(skip_serializing_if = "is_default")]
    pub suite: Option<String>,
    /// The branch that is measured. Default: main.
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    /// The kind of machine. Results of different testbeds are never compared. Default: default.
    #[serde(skip_serializing_if = "is_default")]
    pub testbed: Option<String>,
    /// The commit that is measured. It may use a build's parameters. Default: the name of a
    /// trigger's build, or else that of the Run.
    #[serde(skip_serializing_if = "is_default")]
    pub commit: Option<String>,
    /// The time that puts the commit in order. Default: when its first Run ends.
    #[serde(skip_serializing_if = "is_default")]
    pub time: Option<Time>,
    /// The branch whose recent results a `regression` objective is judged by, unless there are
    /// several builds.
    #[serde(skip_serializing_if = "is_default")]
    pub against: Option<String>,
}

impl History {
    /// These values, with those of `other` where one is missing.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            suite: self.suite.or(other.suite),
            branch: self.branch.or(other.branch),
            testbed: self.testbed.or(other.testbed),
            commit: self.commit.or(other.commit),
            time: self.time.or(other.time),
            against: self.against.or(other.against),
        }
    }

    /// Checks the name of a suite, branch, testbed or commit.
    pub fn check_name(name: &str) -> Result<(), String> {
        const MAX_BYTES: usize = 255;
        match name {
            _ if name.trim().is_empty() => Err("must not be empty".to_owned()),
            _ if name.len() > MAX_BYTES => Err(format!("is longer than {MAX_BYTES} bytes")),
            _ if name.contains(char::is_control) => Err("has a control character".to_owned()),
            _ => Ok(()),
        }
    }
}

/// A commit as people are shown it: a full hash is cut as git would, and any other name stays.
pub fn short_commit(name: &str) -> &str {
    match name.len() >= 40 && name.bytes().all(|it| it.is_ascii_hexdigit()) {
        true => &name[..12],
        false => name,
    }
}

/// Whether two names are equal, or are a hash and its abbreviation.
pub fn is_same_commit(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let is_hash = [40, 64].contains(&long.len()) && long.bytes().all(|it| it.is_ascii_hexdigit());
    a == b || is_hash && short.len() >= MIN_HASH_DIGITS && long.starts_with(short)
}

/// As git abbreviates.
pub const MIN_HASH_DIGITS: usize = 7;

/// The [`History`] of the one Run that a value of the annotation `benchfold.dev/rerun` asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HistoryOverrides {
    /// The value of the annotation that they apply to.
    pub rerun: String,
    /// Plain values that override those in `spec.history`.
    pub history: History,
}

/// The series that are measured at the same commits: those of one suite, branch and testbed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    /// The suite.
    pub suite: String,
    /// The branch.
    pub branch: String,
    /// The testbed.
    pub testbed: String,
}

impl Scope {
    /// The usual names of a repository's main line.
    pub const MAIN_BRANCHES: [&str; 2] = ["main", "master"];

    /// The scope that `history` names, with the defaults for what it leaves out.
    pub fn of(history: &History) -> Self {
        let or = |name: &Option<String>, default: &str| name.as_deref().unwrap_or(default).into();
        Self {
            suite: or(&history.suite, "default"),
            branch: or(&history.branch, "main"),
            testbed: or(&history.testbed, "default"),
        }
    }

    /// The same suite and testbed on another branch.
    #[must_use]
    pub fn on_branch(&self, branch: &str) -> Self {
        Self {
            branch: branch.to_owned(),
            ..self.clone()
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (suite, branch, testbed) = (&self.suite, &self.branch, &self.testbed);
        write!(f, "suite {suite}, branch {branch}, testbed {testbed}")
    }
}

/// Whether a finished Run is in the results store. It is not pruned before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Storage {
    /// Whether the store has it.
    pub stored: bool,
    /// Why the last try failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// A lasting change in the history that needs a person. `benchfold alerts` shows all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AlertSummary {
    /// The id by which it is accepted or dismissed.
    pub id: String,
    /// Its state.
    pub state: AlertState,
    /// The last commit before the change.
    pub last_good: String,
    /// The first commit after it.
    pub first_bad: String,
    /// An earlier commit that is surely before the change, if noise leaves a doubt about `lastGood`.
    #[serde(skip_serializing_if = "is_default")]
    pub surely_good: Option<String>,
    /// A later commit that is surely after it, if noise leaves a doubt about `firstBad`.
    #[serde(skip_serializing_if = "is_default")]
    pub surely_bad: Option<String>,
    /// Whether the change crept in over the commits between those.
    #[serde(skip_serializing_if = "is_default")]
    pub gradual: bool,
    /// Whether nearly all series moved, so that it may be the machine.
    #[serde(skip_serializing_if = "is_default")]
    pub shared: bool,
    /// The five series that got worse the most.
    pub series: Vec<SeriesChange>,
    /// How many more series moved.
    #[serde(skip_serializing_if = "is_default")]
    pub more_series: u32,
    /// What else differs between the two commits' measurements.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub environment: Vec<EnvironmentChange>,
    /// The commits that its investigation has blamed; at most 10.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub culprits: Vec<String>,
    /// What its investigation has found.
    #[serde(skip_serializing_if = "is_default")]
    pub investigation: Option<Box<Investigation>>,
    /// Whether this Scenario has sent it, as an Event and to its webhook. It is sent once more when
    /// it has been investigated.
    pub sent: bool,
    /// Why the last try to send it failed, or why it is not being investigated.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl AlertSummary {
    /// The most series that a summary names.
    pub const MAX_SERIES: usize = 5;
    /// The most alerts that a Scenario's status lists.
    pub const MAX_LISTED: usize = 20;

    /// Identifies what there is to send of it: its id and, after a slash, its investigation's outcome.
    pub fn message_id(&self) -> String {
        match self.investigation.as_ref().map(|it| it.finding.outcome) {
            None => self.id.clone(),
            Some(None) => format!("{}/Failed", self.id),
            Some(Some(outcome)) => format!("{}/{outcome}", self.id),
        }
    }

    /// The names of its series, and of the one that its investigation followed.
    pub fn series_names_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let followed = self.investigation.iter_mut().map(|it| &mut it.series);
        (self.series.iter_mut().map(|it| &mut it.name)).chain(followed)
    }

    /// The commits that the change is surely between.
    pub fn ends(&self) -> [&String; 2] {
        [
            self.surely_good.as_ref().unwrap_or(&self.last_good),
            self.surely_bad.as_ref().unwrap_or(&self.first_bad),
        ]
    }
}

/// One sentence, for an Event or a chat.
impl fmt::Display for AlertSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(found) = &self.investigation {
            let state = match self.state {
                AlertState::Confirmed => "is confirmed",
                AlertState::NotReproduced => "is not reproduced",
                _ => "is still open",
            };
            let series = Some(&found.series).filter(|it| !it.is_empty());
            let series = series.map_or(String::new(), |it| format!(" in {it}"));
            return write!(f, "alert {} {state}{series}: {found}", self.id);
        }
        let verb = if self.gradual { "crept" } else { "changed" };
        write!(f, "alert {}:", self.id)?;
        if let Some(SeriesChange { name, change }) = self.series.first() {
            write!(f, " {name} {verb} by {:+.1}%", change * 100.0)?;
        }
        write!(f, " between {} and {}", self.last_good, self.first_bad)?;
        match self.series.len().saturating_sub(1) + self.more_series as usize {
            0 => {}
            more => write!(f, ", and {more} more series moved")?,
        }
        if self.shared {
            f.write_str("; nearly all did, so it may be the machine")?;
        }
        for (index, change) in self.environment.iter().enumerate() {
            let start = if index == 0 { "; also changed:" } else { "," };
            write!(f, "{start} {}", change.name)?;
        }
        Ok(())
    }
}

/// Where an alert stands.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
)]
pub enum AlertState {
    /// Nobody has settled it.
    #[default]
    Open,
    /// Measuring again has shown the change too.
    Confirmed,
    /// Measuring again has shown no change.
    NotReproduced,
    /// Its series are back where they were.
    Recovered,
    /// A person said that the change is meant.
    Accepted,
    /// A person said that the change is not the program's.
    Dismissed,
}

impl AlertState {
    /// Whether a person has yet to act on it.
    pub fn is_unresolved(self) -> bool {
        matches!(self, Self::Open | Self::Confirmed)
    }
}

/// How far a series moved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SeriesChange {
    /// The series.
    pub name: String,
    /// The change, as a fraction of the level before.
    pub change: f64,
}

/// A difference between the environments of two measurements.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnvironmentChange {
    /// What differs.
    pub name: EnvironmentKey,
    /// Its value at the last good commit.
    pub before: String,
    /// Its value at the first bad commit.
    pub after: String,
}

/// What is recorded of a measurement's environment.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum EnvironmentKey {
    /// The node or host.
    Node,
    /// Its CPU model.
    Cpu,
    /// Its kernel's version.
    Kernel,
    /// Its cloud instance type.
    InstanceType,
    /// The digests of the images.
    Images,
    /// A digest of the steps and their parameters.
    Spec,
}

display_as_serialised!(AlertState, EnvironmentKey);
