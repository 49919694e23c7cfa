//! The columns of the CSV that `benchfold report` writes.

use std::ops::Range;

/// The fixed columns of a report's CSV. The axes of the matrix stand between them.
pub struct ReportColumns;

impl ReportColumns {
    /// The columns before the axes.
    pub const FIRST: [&str; 3] = ["run", "step", "build"];
    /// The columns after the axes.
    pub const LAST: [&str; 8] = [
        "repetition",
        "metric",
        "value",
        "unit",
        "node",
        "better",
        "created",
        "combined",
    ];
    /// How many of [`Self::LAST`] version 0.1.0 wrote.
    const FIRST_RELEASE_COLUMNS: usize = 5;
    /// What sets an axis apart from a fixed column of the same name.
    pub const AXIS_PREFIX: &str = "matrix.";

    /// The heading of an axis. It gets a prefix if it equals a fixed column's, ignoring case.
    pub fn heading(axis: &str) -> String {
        let mut fixed = Self::FIRST.iter().chain(&Self::LAST);
        match fixed.any(|it| it.eq_ignore_ascii_case(axis)) {
            true => format!("{}{axis}", Self::AXIS_PREFIX),
            false => axis.to_owned(),
        }
    }

    pub(super) fn axis(heading: &str) -> &str {
        heading.strip_prefix(Self::AXIS_PREFIX).unwrap_or(heading)
    }

    /// The indexes of the axes, if `header` is a report's. An axis may even be called `commit`.
    pub(super) fn axes(header: &[String]) -> Option<Range<usize>> {
        let index = |name: &str| header.iter().position(|it| it.eq_ignore_ascii_case(name));
        let [build, repetition] = [index("build")?, index("repetition")?];
        let is_ours = ["run", "step", "metric", "value"].map(index);
        let axes = build.min(repetition) + 1..build.max(repetition);
        let is_outside = |it: &Option<usize>| it.is_some_and(|it| !axes.contains(&it));
        is_ours.iter().all(is_outside).then_some(axes)
    }

    /// Adds the newer columns to an old header, below which newer rows may have been appended.
    pub(super) fn add_newer_columns(header: &mut Vec<String>) {
        let (old, new) = Self::LAST.split_at(Self::FIRST_RELEASE_COLUMNS);
        if header[header.len().saturating_sub(old.len())..] == *old {
            header.extend(new.iter().map(|it| (*it).to_owned()));
        }
    }

    /// Removes the `'` that keeps a spreadsheet from taking `text` for a formula.
    pub(super) fn unescape(text: &str) -> &str {
        let formula = text.strip_prefix('\'');
        (formula.filter(|it| it.starts_with(['=', '+', '-', '@']))).unwrap_or(text)
    }
}
