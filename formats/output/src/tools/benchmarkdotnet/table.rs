//! The cells of a summary table, between bars or as CSV.

use super::label::{JOB_COLUMNS, Label};
use crate::tool_support::*;
use crate::{CellKind, DecimalMark};

/// Its columns are the class, the method, the job, the parameters, and from `Mean` on the results.
pub(super) struct Table {
    separator: char,
    headings: Vec<String>,
    method: usize,
    first_parameter: usize,
    mean: usize,
}

pub(super) struct Row<'a> {
    table: &'a Table,
    cells: Vec<String>,
}

impl Table {
    /// `None` unless `line` is the heading of a summary.
    pub(super) fn of(line: &str) -> Option<Self> {
        let separator = captures!(line, r"\bMethod\W*?([|,;\t]).*\bMean\b")
            .and_then(|[it]| it.chars().next())?;
        let headings = cells(line, separator);
        let position = |name| headings.iter().position(|it| split_heading(it).0 == name);
        let (method, mean) = (position("Method")?, position("Mean")?);
        // A CSV lists every setting, up to this one. A parameter may have a setting's name.
        let known = position("WarmupCount").filter(|it| (method..mean).contains(it));
        let is_job = |at: &usize| {
            is_listed(&headings[*at], JOB_COLUMNS) && !headings[..*at].contains(&headings[*at])
        };
        let first_parameter = (known.unwrap_or(method) + 1..=mean).find(|at| !is_job(at))?;
        Some(Self {
            separator,
            headings,
            method,
            first_parameter,
            mean,
        })
    }

    /// `None` for other text, a rule, or the empty row between two groups.
    pub(super) fn row(&self, line: &str) -> Option<Result<Row<'_>, &'static str>> {
        let cells = cells(line, self.separator);
        if cells.len() == self.headings.len() {
            let is_blank = cells[self.method].trim_matches(['-', ':']).is_empty();
            return (!is_blank).then_some(Ok(Row { table: self, cells }));
        }
        let is_row = match self.separator {
            '|' if line.starts_with('|') && !line.ends_with('|') => true,
            '|' => regex!(r"\|.*\d \S?s\** +\|").is_match(line),
            _ => cells.len() > self.headings.len() / 2,
        };
        is_row.then_some(Err("a row does not fit the heading of its table"))
    }
}

impl Row<'_> {
    /// `class` counts if the table has no column for it.
    pub(super) fn label<'a>(&'a self, class: &'a str) -> Label<'a> {
        let table = self.table;
        let pairs = |from: usize, to| (from..to).map(|at| (&*table.headings[at], &*self.cells[at]));
        let before = |name| {
            pairs(0, table.method)
                .find(|it| it.0 == name)
                .map(|it| it.1)
        };
        Label {
            namespace: before("Namespace").unwrap_or_default(),
            class: before("Type").unwrap_or(class),
            method: &self.cells[table.method],
            job: pairs(table.method + 1, table.first_parameter).collect(),
            parameters: pairs(table.first_parameter, table.mean).collect(),
        }
    }

    /// The result under `heading` in the unit `base`, or `None` if there is none.
    pub(super) fn quantity(&self, heading: &str, base: &str) -> Result<Option<f64>, &'static str> {
        let results = self.table.headings.iter().zip(&self.cells);
        let mut results =
            (results.skip(self.table.mean)).map(|(it, cell)| (split_heading(it), cell));
        let Some(((_, shared_unit), cell)) = results.find(|((it, _), _)| *it == heading) else {
            return Ok(None);
        };
        let (number, unit) = match &**cell {
            "-" if base == "B" => return Ok(Some(0.0)),
            "-" | "?" | "NA" | "N/A" => return Ok(None),
            cell => split_cell(cell),
        };
        let unit = if unit.is_empty() { shared_unit } else { unit };
        let number = self.decimal_mark(number)?.parse(number);
        let number = number.filter(|_| !unit.is_empty());
        let value = number.and_then(|it| parse_binary_units(&format!("{it} {unit}"), base));
        let cause = "a result in the table is no number with a fitting unit";
        value.map(Some).ok_or(cause)
    }

    /// The culture can be set, so the row's other results must show what `1,234` means.
    fn decimal_mark(&self, number: &str) -> Result<DecimalMark, &'static str> {
        let results = self.cells[self.table.mean..].iter();
        let mut numbers = std::iter::once(number).chain(results.map(|it| split_cell(it).0));
        let shown = numbers.find_map(|it| match CellKind::of(it) {
            CellKind::Only(mark) => Some(mark),
            _ => None,
        });
        let usual = (!number.contains(',')).then_some(DecimalMark::Point);
        let cause = "a comma in the table may or may not be a decimal mark; use the JSON export";
        shown.or(usual).ok_or(cause)
    }
}

/// The name and the unit of `Mean [ns]`.
fn split_heading(heading: &str) -> (&str, &str) {
    let (name, unit) = heading.split_once(" [").unwrap_or((heading, ""));
    let name = name.strip_suffix(" Memory/Op").unwrap_or(name);
    (name, unit.trim_end_matches(']'))
}

/// The number and the unit of `1 234,5 ns`.
fn split_cell(cell: &str) -> (&str, &str) {
    let number = cell.trim_end_matches(|c: char| !c.is_ascii_digit());
    (number, cell[number.len()..].trim())
}

fn cells(line: &str, separator: char) -> Vec<String> {
    if separator != '|' {
        return csv_cells(line, separator);
    }
    let line = line.strip_prefix('|').unwrap_or(line);
    let line = line.strip_suffix('|').unwrap_or(line);
    // GitHub's dialect has rows in bold, and escapes as HTML does.
    let plain = |cell: &str| {
        let cell = cell.trim();
        let bold = cell.strip_prefix("**").and_then(|it| it.strip_suffix("**"));
        let entities = [
            ("&#39;", "'"),
            ("&quot;", "\""),
            ("&lt;", "<"),
            ("&gt;", ">"),
            ("&#124;", "|"),
            ("&amp;", "&"),
        ];
        let decode = |text: String, (entity, c)| text.replace::<&str>(entity, c);
        (entities.into_iter()).fold(bold.unwrap_or(cell).to_owned(), decode)
    };
    line.replace("\\|", "&#124;")
        .split('|')
        .map(plain)
        .collect()
}
