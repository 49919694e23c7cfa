//! Tables for a terminal.

use std::fmt::{self, Display};

use benchfold_text::safe_line;
use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, ColumnConstraint};
use console::style;

/// Aligned columns, as kubectl prints them. Every cell is made [`safe_line`], and a column that is
/// empty in every row is left out. Headings are bold on a terminal, unless `NO_COLOR` is set.
pub struct Table {
    /// The headings come first.
    rows: Vec<Vec<String>>,
    right: Vec<usize>,
}

impl Table {
    /// A table without rows.
    pub fn new(headings: impl IntoIterator<Item = impl Display>) -> Self {
        Self {
            rows: vec![headings.into_iter().map(safe_line).collect()],
            right: Vec::new(),
        }
    }

    /// Aligns these columns, counted from 0, to the right.
    pub fn right(mut self, columns: impl IntoIterator<Item = usize>) -> Self {
        self.right.extend(columns);
        self
    }

    /// Adds a row. Missing cells are empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        let mut row: Vec<_> = cells.into_iter().map(safe_line).collect();
        row.resize(self.rows[0].len(), String::new());
        self.rows.push(row);
    }
}

/// Without a line break at the end.
impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_style(NOTHING).add_rows(&self.rows);
        let body = &self.rows[1..];
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
            if self.right.contains(&column.index) {
                column.set_cell_alignment(CellAlignment::Right);
            }
            if !body.is_empty() && body.iter().all(|row| row[column.index].is_empty()) {
                column.set_constraint(ColumnConstraint::Hidden);
            }
        }
        let mut lines = table.lines().map(|line| line.trim_end().to_owned());
        write!(f, "{}", style(lines.next().unwrap_or_default()).bold())?;
        lines.try_for_each(|line| write!(f, "\n{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_by_width_on_screen_and_empty_ones_go() {
        let mut table = Table::new(["NAME", "UNUSED", "N", "NOTE"]).right([2]);
        table.row(["日本語", "", "7", "a\nb"]);
        table.row(["x", "", "100"]);
        assert_eq!(
            benchfold_text::safe(table),
            "NAME      N  NOTE\n日本語    7  a b\nx       100"
        );
    }
}
