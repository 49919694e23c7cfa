//! Tables, before they have a format.

use std::fmt::{self, Display};

use benchfold_events::{Comparison, Grade, Level, Phase, Verdict};

use benchfold_text::safe_line;

#[derive(Clone)]
pub struct Grid {
    pub(super) headings: Vec<Heading>,
    pub(super) rows: Vec<Vec<Cell>>,
}

#[derive(Clone, PartialEq)]
pub enum Heading {
    Ours(&'static str),
    Axis(String),
}

#[derive(Clone, PartialEq)]
pub enum Cell {
    Empty,
    Text(String),
    /// It is aligned to the right, and holds a unit that a user may have named.
    Number(String),
    Mark(Mark),
}

/// A word that judges. It always shows as that word, with a sign and a colour beside it.
#[derive(Clone, PartialEq)]
pub struct Mark {
    pub word: String,
    pub tone: Tone,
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

impl Grid {
    /// A column that is empty in every row is left out.
    pub(super) fn new(headings: Vec<Heading>, rows: Vec<Vec<Cell>>) -> Self {
        let is_used = |column: usize| rows.iter().any(|row| row[column] != Cell::Empty);
        let used = Vec::from_iter((0..headings.len()).map(is_used));
        Self { headings, rows }.keep(&used)
    }

    pub(super) fn without(self, is_unwanted: impl Fn(&Heading) -> bool) -> Self {
        let wanted = Vec::from_iter(self.headings.iter().map(|it| !is_unwanted(it)));
        self.keep(&wanted)
    }

    fn keep(self, columns: &[bool]) -> Self {
        fn pick<T>(row: Vec<T>, columns: &[bool]) -> Vec<T> {
            let cells = row.into_iter().zip(columns);
            cells.filter(|(_, kept)| **kept).map(|it| it.0).collect()
        }
        Self {
            headings: pick(self.headings, columns),
            rows: Vec::from_iter(self.rows.into_iter().map(|row| pick(row, columns))),
        }
    }

    pub(super) fn is_numeric(&self, column: usize) -> bool {
        let mut cells = self.rows.iter().map(|row| &row[column]);
        cells.any(|cell| matches!(cell, Cell::Number(_)))
    }
}

impl Heading {
    pub(super) fn as_str(&self) -> &str {
        match self {
            Self::Ours(title) => title,
            Self::Axis(name) => name,
        }
    }
}

impl Cell {
    pub(super) fn text(text: Option<impl Display>) -> Self {
        text.map_or(Self::Empty, |text| Self::Text(safe_line(text)))
    }

    pub(super) fn number(number: Option<impl Display>) -> Self {
        number.map_or(Self::Empty, |number| Self::Number(safe_line(number)))
    }

    pub(super) fn mark(mark: Option<impl Into<Mark>>) -> Self {
        mark.map_or(Self::Empty, |mark| Self::Mark(mark.into()))
    }

    pub(super) fn as_str(&self) -> &str {
        match self {
            Self::Empty => "",
            Self::Text(text) | Self::Number(text) => text,
            Self::Mark(mark) => &mark.word,
        }
    }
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
