//! Parses a CSV cell's number as spreadsheets write it, in any locale.

use std::str::FromStr;

/// What stands between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl FromStr for DecimalMark {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("expected `point` or `comma`"),
        }
    }
}

impl DecimalMark {
    /// The name that `--decimal` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Comma => "comma",
        }
    }

    /// Parses a finite number that is written with this mark. `12%` gives 12.
    pub fn parse(self, text: &str) -> Option<f64> {
        let (mark, grouping) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let text = text.strip_suffix('%').unwrap_or(text).trim_end();
        let (sign, text) = match text.strip_prefix(['-', '−']) {
            Some(rest) => (-1.0, rest),
            None => (1.0, text),
        };
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let is_gap = |c| matches!(c, ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’');
        let groups: Vec<_> = whole.split(|c| c == grouping || is_gap(c)).collect();
        if let [first, middle @ .., last] = &groups[..] {
            // India groups by two, above the thousands.
            let is_grouped = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
                && last.len() == 3
                && groups.concat().bytes().all(|byte| byte.is_ascii_digit());
            is_grouped.then_some(())?;
        }
        let value: f64 = match text.contains(mark) {
            true => format!("{}.{fraction}", groups.concat()).parse().ok()?,
            false => groups.concat().parse().ok()?,
        };
        (value.is_finite() && !text.starts_with('-')).then_some(sign * value)
    }
}

/// What a cell holds, before the decimal mark is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellKind {
    /// Nothing, or a word for nothing such as `n/a`.
    Missing,
    /// Text that is not a number.
    Text,
    /// The same number with either mark, as `12` is.
    Plain,
    /// A number only if this is the decimal mark.
    Only(DecimalMark),
    /// A different number with each mark, as `1,234` is.
    Ambiguous,
}

impl CellKind {
    /// Classifies `text`.
    pub fn of(text: &str) -> Self {
        const MISSING: &str = "- – — n/a #n/a na nan null none";
        if text.is_empty() || MISSING.split(' ').any(|it| it.eq_ignore_ascii_case(text)) {
            return Self::Missing;
        }
        let with_point = DecimalMark::Point.parse(text);
        match (with_point, DecimalMark::Comma.parse(text)) {
            (None, None) => Self::Text,
            (Some(_), None) => Self::Only(DecimalMark::Point),
            (None, Some(_)) => Self::Only(DecimalMark::Comma),
            (a, b) if a == b => Self::Plain,
            _ => Self::Ambiguous,
        }
    }

    /// Whether it is a number with at least one of the marks.
    pub fn is_number(self) -> bool {
        !matches!(self, Self::Missing | Self::Text)
    }
}
