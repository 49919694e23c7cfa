//! Reads a tool's CSV, even after a spreadsheet saved it. Rows may be mixed with other output.

use super::MetricSink;
use crate::quantity::{parse_number, to_base};
use crate::{CellKind, DecimalMark};

pub(crate) struct CsvHeader {
    separator: char,
    names: Vec<String>,
    /// The indexes of the columns of the case's name and of its main number.
    keys: [usize; 2],
}

pub(crate) struct CsvRow<'a> {
    header: &'a CsvHeader,
    cells: Vec<String>,
}

impl CsvHeader {
    /// `None` unless `line` has the columns `name` and `number`.
    pub(crate) fn of(line: &str, name: &str, number: &str) -> Option<Self> {
        [',', ';', '\t'].into_iter().find_map(|separator| {
            let names = line
                .contains(separator)
                .then(|| csv_cells(line, separator))?;
            let keys = [position(&names, name)?, position(&names, number)?];
            Some(Self {
                separator,
                names,
                keys,
            })
        })
    }

    /// `None` for other text, an empty row, or a total that someone added.
    pub(crate) fn row(&self, line: &str, sink: &mut MetricSink) -> Option<CsvRow<'_>> {
        let row = CsvRow {
            header: self,
            cells: csv_cells(line, self.separator),
        };
        // Lines are read one by one, so the rest of such a row would be lost.
        if line.matches('"').count() % 2 == 1 && row.cells.last()?.starts_with('"') {
            sink.fail("a quoted cell is cut off or holds a line break", line);
        }
        let [name, number] = self.keys.map(|index| row.cells.get(index));
        // Lines are trimmed, so a row may have lost its last tabs.
        let is_row = row.cells.len() >= self.names.len() || CellKind::of(number?).is_number();
        let is_blank = name?.is_empty() && number?.is_empty();
        (is_row && !is_blank && !name?.eq_ignore_ascii_case("total")).then_some(row)
    }
}

impl CsvRow<'_> {
    pub(crate) fn columns(&self) -> impl Iterator<Item = &String> {
        self.header.names.iter()
    }

    pub(crate) fn text(&self, column: &str) -> &str {
        let cell = position(&self.header.names, column).and_then(|index| self.cells.get(index));
        cell.map_or("", String::as_str)
    }

    /// For a cell like `1,234`, the rest of the row decides the decimal mark.
    pub(crate) fn number(&self, column: &str) -> Option<f64> {
        let text = self.text(column);
        let shown = |text: &str| match CellKind::of(text) {
            CellKind::Only(mark) => Some(mark),
            _ => None,
        };
        let usual = match (text.contains(','), self.header.separator) {
            (false, _) => Some(DecimalMark::Point),
            (true, ';') => Some(DecimalMark::Comma),
            (true, _) => None,
        };
        let of_row = || self.cells.iter().find_map(|it| shown(it));
        shown(text).or_else(of_row).or(usual)?.parse(text)
    }

    /// The number in `column` in base units. It is in `unit`, unless the cell names its own.
    pub(crate) fn quantity(&self, column: &str, unit: &str) -> Option<f64> {
        match CellKind::of(self.text(column)) {
            CellKind::Text => parse_number(self.text(column), unit),
            _ => Some(to_base(self.number(column)?, unit)),
        }
    }
}

fn position(names: &[String], wanted: &str) -> Option<usize> {
    let wanted = normalize_heading(wanted);
    names.iter().position(|it| normalize_heading(it) == wanted)
}

/// Undoes a person's edits to a heading: `Real Time` becomes `real_time`.
pub(crate) fn normalize_heading(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "_")
}

pub(crate) fn csv_cells(line: &str, separator: char) -> Vec<String> {
    let mut is_quoted = false;
    let cells = line.split(|c| {
        is_quoted ^= c == '"';
        c == separator && !is_quoted
    });
    let unquoted = |cell: &str| {
        let inner = cell.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        inner.unwrap_or(cell).trim().replace("\"\"", "\"")
    };
    cells.map(|cell| unquoted(cell.trim())).collect()
}
