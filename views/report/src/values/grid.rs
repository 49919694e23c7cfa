//! Tables of typed cells, which each format renders in its own way.

use std::fmt::Display;

use benchfold_text::safe_line;
use itertools::Itertools;

use super::badge::Badge;

#[derive(Clone)]
pub(crate) struct Grid {
    pub(crate) headings: Vec<Heading>,
    pub(crate) rows: Vec<Vec<Cell>>,
}

#[derive(Clone)]
pub(crate) enum Heading {
    Fixed(&'static str),
    Axis(String),
    /// One value of the axis that `--columns` names. Its badges follow it, with an empty name.
    Value(String),
}

#[derive(Clone, PartialEq)]
pub(crate) enum Cell {
    Empty,
    Text(String),
    /// Right-aligned. Its unit may come from a user, so it needs escaping like text.
    Number(String),
    Badge(Badge),
    /// A folder or an S3 prefix.
    Artifacts(String),
}

impl Grid {
    /// A column that is empty in every row is left out.
    pub(crate) fn new(headings: Vec<Heading>, rows: Vec<Vec<Cell>>) -> Self {
        let is_used = |column: usize| rows.iter().any(|row| row[column] != Cell::Empty);
        let used = Vec::from_iter((0..headings.len()).map(is_used));
        Self { headings, rows }.keep(&used)
    }

    pub(crate) fn without(self, is_unwanted: impl Fn(&Heading) -> bool) -> Self {
        let wanted = Vec::from_iter(self.headings.iter().map(|it| !is_unwanted(it)));
        self.keep(&wanted)
    }

    /// Two tables, each with half of the [`Heading::Value`] columns, if there are several.
    pub(crate) fn halves(&self) -> Option<[Self; 2]> {
        let is_value = |it: &Heading| matches!(it, Heading::Value(name) if !name.is_empty());
        let values = self.headings.iter().positions(is_value).collect_vec();
        let middle = *values.get(values.len() / 2).filter(|_| values.len() > 1)?;
        Some(
            [values[0]..middle, middle..self.headings.len()].map(|half| {
                let kept = (0..self.headings.len()).map(|it| it < values[0] || half.contains(&it));
                self.clone().keep(&kept.collect_vec())
            }),
        )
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

    pub(crate) fn is_numeric(&self, column: usize) -> bool {
        let mut cells = self.rows.iter().map(|row| &row[column]);
        cells.any(|cell| matches!(cell, Cell::Number(_)))
    }
}

impl Heading {
    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Fixed(title) => title,
            Self::Axis(name) | Self::Value(name) => name,
        }
    }
}

impl Cell {
    pub(crate) fn text(text: Option<impl Display>) -> Self {
        text.map_or(Self::Empty, |text| Self::Text(safe_line(text)))
    }

    pub(crate) fn number(number: Option<impl Display>) -> Self {
        number.map_or(Self::Empty, |number| Self::Number(safe_line(number)))
    }

    pub(crate) fn badge(badge: Option<impl Into<Badge>>) -> Self {
        badge.map_or(Self::Empty, |badge| Self::Badge(badge.into()))
    }

    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Empty => "",
            Self::Text(text) | Self::Number(text) | Self::Artifacts(text) => text,
            Self::Badge(badge) => &badge.label,
        }
    }
}
