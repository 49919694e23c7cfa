//! Status badges: a verdict, grade or phase, with a colour.

use std::fmt;

use benchfold_events::{BisectOutcome, Comparison, Grade, Level, Phase, Verdict};

/// A status word. It is always spelled out, so that its colour and icon carry no meaning alone.
#[derive(Clone, PartialEq)]
pub struct Badge {
    pub(crate) label: String,
    pub(crate) tone: Tone,
}

/// The colour and icon of a [`Badge`].
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    /// Passed, succeeded or improved.
    Good,
    /// Degraded, inconclusive or cancelled.
    Warning,
    /// Failed or regressed.
    Bad,
    /// Pending or running.
    InProgress,
    /// Unchanged or informational.
    Neutral,
    /// The best cell of a sweep.
    Best,
}

impl Tone {
    /// Its class in `style.css`.
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Warning => "doubtful",
            Self::Bad => "bad",
            Self::InProgress => "busy",
            Self::Neutral => "neutral",
            Self::Best => "best",
        }
    }
}

impl Badge {
    /// `label` is written into Markdown unescaped, so it must not come from a user.
    pub fn new(label: &str, tone: Tone) -> Self {
        let label = label.to_owned();
        Self { label, tone }
    }

    fn from_variant(value: impl fmt::Debug, tone: Tone) -> Self {
        Self::new(&format!("{value:?}"), tone)
    }
}

impl From<Verdict> for Badge {
    fn from(verdict: Verdict) -> Self {
        let tone = match verdict {
            Verdict::Pass => Tone::Good,
            Verdict::Warning | Verdict::Inconclusive => Tone::Warning,
            Verdict::Fail => Tone::Bad,
        };
        Self::from_variant(verdict, tone)
    }
}

impl From<BisectOutcome> for Badge {
    fn from(outcome: BisectOutcome) -> Self {
        let tone = match outcome {
            BisectOutcome::Found => Tone::Bad,
            BisectOutcome::Narrowed => Tone::Warning,
            BisectOutcome::NotReproduced => Tone::Good,
        };
        Self::from_variant(outcome, tone)
    }
}

impl From<Grade> for Badge {
    fn from(grade: Grade) -> Self {
        let tone = match grade {
            Grade::Info => Tone::Neutral,
            Grade::Pass => Tone::Good,
            Grade::Warning | Grade::NoData => Tone::Warning,
            Grade::Fail => Tone::Bad,
        };
        Self::from_variant(grade, tone)
    }
}

impl From<Phase> for Badge {
    fn from(phase: Phase) -> Self {
        let tone = match phase {
            Phase::Pending | Phase::Running => Tone::InProgress,
            Phase::Succeeded => Tone::Good,
            Phase::Failed => Tone::Bad,
            Phase::Cancelled => Tone::Warning,
        };
        Self::from_variant(phase, tone)
    }
}

impl From<Comparison> for Badge {
    fn from(comparison: Comparison) -> Self {
        let tone = match comparison {
            Comparison::Regression => Tone::Bad,
            Comparison::Improvement => Tone::Good,
            Comparison::Unchanged => Tone::Neutral,
            Comparison::Inconclusive => Tone::Warning,
        };
        Self::from_variant(comparison, tone)
    }
}

impl From<Level> for Badge {
    fn from(level: Level) -> Self {
        let tone = match level {
            Level::Ideal => Tone::Good,
            Level::Degraded => Tone::Warning,
            Level::Broken => Tone::Bad,
        };
        Self::from_variant(level, tone)
    }
}
