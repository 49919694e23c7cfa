//! Status badges: a verdict, grade or phase, with a colour.

use std::fmt;

use benchfold_events::{Comparison, Grade, Level, Phase, Verdict};

/// A word that judges. It always shows as that word, with a sign and a colour beside it.
#[derive(Clone, PartialEq)]
pub struct Mark {
    pub(crate) word: String,
    pub(crate) tone: Tone,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Good,
    Doubtful,
    Bad,
    Busy,
    Neutral,
    Best,
}

impl Mark {
    pub fn new(word: &str, tone: Tone) -> Self {
        let word = word.to_owned();
        Self { word, tone }
    }

    fn of(value: impl fmt::Debug, tone: Tone) -> Self {
        Self::new(&format!("{value:?}"), tone)
    }
}

impl From<Verdict> for Mark {
    fn from(verdict: Verdict) -> Self {
        let tone = match verdict {
            Verdict::Pass => Tone::Good,
            Verdict::Warning | Verdict::Inconclusive => Tone::Doubtful,
            Verdict::Fail => Tone::Bad,
        };
        Self::of(verdict, tone)
    }
}

impl From<Grade> for Mark {
    fn from(grade: Grade) -> Self {
        let tone = match grade {
            Grade::Info => Tone::Neutral,
            Grade::Pass => Tone::Good,
            Grade::Warning | Grade::NoData => Tone::Doubtful,
            Grade::Fail => Tone::Bad,
        };
        Self::of(grade, tone)
    }
}

impl From<Phase> for Mark {
    fn from(phase: Phase) -> Self {
        let tone = match phase {
            Phase::Pending | Phase::Running => Tone::Busy,
            Phase::Succeeded => Tone::Good,
            Phase::Failed => Tone::Bad,
            Phase::Cancelled => Tone::Doubtful,
        };
        Self::of(phase, tone)
    }
}

impl From<Comparison> for Mark {
    fn from(comparison: Comparison) -> Self {
        let tone = match comparison {
            Comparison::Regression => Tone::Bad,
            Comparison::Improvement => Tone::Good,
            Comparison::Unchanged => Tone::Neutral,
            Comparison::Inconclusive => Tone::Doubtful,
        };
        Self::of(comparison, tone)
    }
}

impl From<Level> for Mark {
    fn from(level: Level) -> Self {
        let tone = match level {
            Level::Ideal => Tone::Good,
            Level::Degraded => Tone::Doubtful,
            Level::Broken => Tone::Bad,
        };
        Self::of(level, tone)
    }
}
