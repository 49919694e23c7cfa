//! Investigations: the bisections that alerts start, and what one has found.

use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AlertState, BisectFinding, BisectOutcome, Build, MeasuredChange, Parameters, Phase,
    PodTemplate, Span, Time, Uid, is_default, short_commit,
};

/// How a Scenario confirms each new alert, and finds its commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Investigate {
    /// The parameter that takes a candidate. Default: that of the only trigger, or else `commit`.
    #[serde(skip_serializing_if = "is_default")]
    pub parameter: Option<String>,
    /// The most trials of one investigation; from 2 to 2,000. Default: 400.
    #[serde(skip_serializing_if = "is_default")]
    pub max_trials: Option<u32>,
    /// The most investigations that start within 24 hours; from 1 to 50. Default: 3.
    #[serde(skip_serializing_if = "is_default")]
    pub max_per_day: Option<u32>,
    /// A step that gets `{{ good }}` and `{{ bad }}`, and prints the candidates between them, one a
    /// line and oldest first. Default: the builds that the triggers have seen.
    #[serde(skip_serializing_if = "is_default")]
    pub candidates: Option<CandidatesStep>,
}

/// The step that lists an investigation's candidates. It runs after the setup that all builds share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CandidatesStep {
    /// Its name. Default: candidates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// A complete pod template.
    pub template: PodTemplate,
    /// Values for the template. They override inherited ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// The container that prints them. Default: the first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub container: Option<String>,
    /// The longest that it may run. Default: 24h.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Span>,
    /// The longest wait for it to start. Default: 10m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_timeout: Option<Span>,
    /// How many times to retry it; at most 20. Default: 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
}

/// A build that a Scenario's triggers have offered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SeenBuild {
    /// The build.
    pub build: Build,
    /// The commit at which its results are stored, if it has run and that is not its name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commit: Option<String>,
}

/// An investigation that a Scenario has started. It is stored before its Run is created.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InvestigationRun {
    /// The alert's id.
    pub alert: String,
    /// The Run's name.
    pub name: String,
    /// When it was started.
    pub time: Time,
    /// The Run's UID, once that exists.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Option<Uid>,
    /// The Run's phase.
    pub phase: Phase,
}

/// What a bisection has found, with its candidates by name. It displays as one sentence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Investigation {
    /// Its outcome and figures.
    #[serde(flatten)]
    pub finding: BisectFinding,
    /// The first bad candidate of each step or, if it is only narrowed, those that it is among.
    pub culprits: Vec<String>,
    /// How many culprits are left out before the last.
    #[serde(skip_serializing_if = "is_default")]
    pub more_culprits: u32,
    /// The culprits that were checked against their parents.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Culprit>,
    /// The candidates that do not build or run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// Whether a build that is no candidate may be to blame.
    #[serde(skip_serializing_if = "is_default")]
    pub incomplete: bool,
    /// Whether the alert has series or commits that it did not measure.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    /// The good candidate.
    pub good: String,
    /// The bad candidate.
    pub bad: String,
    /// The series that it followed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub series: String,
    /// Its Run, as `NAMESPACE/NAME`.
    pub run: String,
}

/// A candidate that is worse than its parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Culprit {
    /// The candidate.
    pub candidate: String,
    /// The one before it.
    pub parent: String,
    /// By how much.
    #[serde(flatten)]
    pub change: MeasuredChange,
}

impl Investigation {
    /// The state that it gives an open alert, if it has decided anything.
    pub fn state(&self) -> Option<AlertState> {
        match self.finding.outcome {
            Some(BisectOutcome::NotReproduced) => {
                (!self.partial).then_some(AlertState::NotReproduced)
            }
            _ => self.finding.reproduced.then_some(AlertState::Confirmed),
        }
    }

    /// The culprits, if it has confirmed that there is a change.
    pub fn blamed(&self) -> &[String] {
        if self.finding.reproduced {
            &self.culprits
        } else {
            &[]
        }
    }

    /// The same within the bounds of a status or a message.
    #[must_use]
    pub fn abridged(mut self) -> Self {
        const MAX_NAMES: usize = 10;
        if let Some(more @ 1..) = self.culprits.len().checked_sub(MAX_NAMES) {
            self.culprits.drain(MAX_NAMES - 1..MAX_NAMES - 1 + more);
            self.more_culprits += more as u32;
        }
        self.skipped.truncate(MAX_NAMES);
        self
    }

    /// The culprits, as in `a or b`, or `12 candidates from a to l`.
    pub fn describe_range(&self) -> String {
        let names = Vec::from_iter(self.culprits.iter().map(|it| short_commit(it)));
        match (&names[..], names.len() + self.more_culprits as usize) {
            ([first, .., last], count @ 4..) => {
                format!("{count} candidates from {first} to {last}")
            }
            _ => names.join(" or "),
        }
    }
}

impl fmt::Display for MeasuredChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(change) = self.change else {
            return f.write_str("change from zero");
        };
        write!(f, "change of {:+.1}%", change * 100.0)?;
        match self.change_low.zip(self.change_high) {
            Some((low, high)) => write!(f, " ({:+.1}% to {:+.1}%)", low * 100.0, high * 100.0),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Investigation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let BisectFinding { change, trials, .. } = self.finding;
        let [good, bad] = [&self.good, &self.bad].map(|it| short_commit(it));
        let Some(outcome) = self.finding.outcome else {
            return write!(
                f,
                "the bisection from {good} to {bad} failed; see Run {}",
                self.run
            );
        };
        let range = self.describe_range();
        let mut steps = self.steps.iter().map(|it| {
            let [own, parent] = [&it.candidate, &it.parent].map(|it| short_commit(it));
            format!("{own} made a {} against its parent {parent}", it.change)
        });
        match outcome {
            BisectOutcome::NotReproduced => {
                let rest = if self.partial {
                    ", but that does not cover the whole alert"
                } else {
                    ""
                };
                return write!(
                    f,
                    "{bad} is not worse than {good} by the threshold, with a {change} in {trials} trials{rest}"
                );
            }
            _ if !self.finding.reproduced => {
                return write!(
                    f,
                    "{trials} trials cannot tell whether {bad} is worse than {good}, with a {change}"
                );
            }
            BisectOutcome::Found => f.write_str(&steps.join(", and "))?,
            _ if self.finding.gradual => write!(f, "a {change} came gradually, over {range}")?,
            _ => write!(f, "a {change} came with {range}")?,
        }
        if self.culprits.iter().any(|it| self.skipped.contains(it)) {
            f.write_str(", of which not all can be run")?;
        }
        if outcome == BisectOutcome::Narrowed && self.incomplete {
            f.write_str(", or with a commit that is no candidate")?;
        }
        let percent = (self.finding.probability * 100.0 + 1e-9).floor();
        write!(f, "; {percent}% sure after {trials} trials")
    }
}
