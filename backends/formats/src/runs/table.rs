//! CSV with a column per metric and a row per run.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::layout::{Layout, Row, is_label};
use super::number::{Cell, DecimalMark};
use super::{Runs, RunsError, Series, quoted, samples};

pub(super) fn read(text: &str, given: Option<DecimalMark>) -> Result<Runs, RunsError> {
    let mut notes = Vec::new();
    let layout = Layout::of(text, &mut notes)?;
    let refuse = |cause: String| Err(RunsError::at(layout.header.line, cause));
    let column = |name: &str| {
        let mut headings = layout.header.cells.iter().enumerate();
        let (index, name) = headings.find(|(_, it)| it.eq_ignore_ascii_case(name))?;
        Some(Column::new(name, index, &layout.runs))
    };
    if let Some((metric, value)) = column("metric").zip(column("value")) {
        let mark = match given.or(value.shown_mark()) {
            Some(mark) => mark,
            None => value.usual_mark(layout.separator, &mut notes)?,
        };
        let series = samples::series(&layout, metric.index, value.values(mark)?)?;
        return Ok(Runs { series, notes });
    }
    let (mut labels, mut metrics, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (index, name) in layout.header.cells.iter().enumerate() {
        let column = Column::new(name, index, &layout.runs);
        // A first column without a name numbers the rows, as pandas and R write them.
        if is_label(name) || (name.is_empty() && index == 0) {
            labels.push(column);
        } else if column.is_text() {
            notes.push(format!(
                "passing over column {}, which holds text",
                quoted(name)
            ));
        } else if name.is_empty() {
            if column.find(Cell::is_number).is_some() {
                return refuse(format!("column {} has numbers but no name", index + 1));
            }
        } else if names.insert(name) {
            metrics.push(column);
        } else {
            return refuse(format!("two columns are named {}", quoted(name)));
        }
    }
    if metrics.is_empty() {
        return refuse(
            match labels.iter().find(|it| it.find(Cell::is_number).is_some()) {
                Some(column) => format!(
                    "found no metric: column {} labels the runs; if it is a measurement, rename it",
                    quoted(column.name)
                ),
                None => "found no column of numbers; for a tool's output, give --parser".to_owned(),
            },
        );
    }
    if labels.iter().any(Column::runs_backwards) {
        notes.push("the rows' times run backwards; a history needs its oldest run first".into());
    }
    // A commit names a run better than its time does, so it comes first.
    labels.sort_by_key(|column| !column.name.eq_ignore_ascii_case("commit"));
    let label = |row: &Row| {
        let parts = labels.iter().map(|column| column.text(row));
        parts
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
            .into()
    };
    let labels: Arc<[Arc<str>]> = layout.runs.iter().map(label).collect();
    let shown: Vec<_> = metrics.iter().filter_map(Column::shown_mark).collect();
    let common = shown
        .first()
        .filter(|&mark| shown.iter().all(|it| it == mark));
    let mut series = Vec::new();
    for column in &metrics {
        let mark = match given.or(column.shown_mark()).or(common.copied()) {
            Some(mark) => mark,
            None => column.usual_mark(layout.separator, &mut notes)?,
        };
        series.push(Series {
            name: column.name.to_owned(),
            values: column.values(mark)?,
            labels: labels.clone(),
            ..Series::default()
        });
    }
    let mut gaps = metrics.iter().flat_map(|column| {
        let missing = column.rows().filter(|(_, cell)| *cell == Cell::Missing);
        missing.map(|(row, _)| (row.line, column.name))
    });
    if let Some((line, name)) = gaps.next() {
        let more = match gaps.count() {
            0 => String::new(),
            more => format!(", nor in {more} more"),
        };
        notes.push(format!(
            "no value in the cell of {} on line {line}{more}",
            quoted(name)
        ));
    }
    Ok(Runs { series, notes })
}

struct Column<'a> {
    name: &'a str,
    index: usize,
    runs: &'a [Row],
    cells: Vec<Cell>,
}

impl<'a> Column<'a> {
    fn new(name: &'a str, index: usize, runs: &'a [Row]) -> Self {
        let cell = |row: &Row| {
            row.cells
                .get(index)
                .map_or(Cell::Missing, |it| Cell::of(it))
        };
        Self {
            name,
            index,
            runs,
            cells: runs.iter().map(cell).collect(),
        }
    }

    fn text(&self, row: &'a Row) -> &'a str {
        row.cells.get(self.index).map_or("", String::as_str)
    }

    fn rows(&self) -> impl Iterator<Item = (&'a Row, Cell)> {
        self.runs.iter().zip(self.cells.iter().copied())
    }

    fn find(&self, is_wanted: impl Fn(Cell) -> bool) -> Option<&'a Row> {
        Some(self.rows().find(|(_, cell)| is_wanted(*cell))?.0)
    }

    /// Mostly words, such as hosts or hashes. Numbers with units and a spreadsheet's errors are
    /// not: passing over them would leave a metric unjudged.
    fn is_text(&self) -> bool {
        let is_words = |text: &str| {
            let figure = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '/');
            let is_error = text.starts_with('#') && text.ends_with(['!', '?']);
            !is_error && !Cell::of(figure.trim_end()).is_number()
        };
        let filled = || self.rows().filter(|(_, cell)| *cell != Cell::Missing);
        let words = filled().filter(|(row, cell)| *cell == Cell::Text && is_words(self.text(row)));
        2 * words.count() > filled().count()
    }

    /// Dates that start with the year sort as text.
    fn runs_backwards(&self) -> bool {
        let times: Vec<_> = self.runs.iter().map(|row| self.text(row)).collect();
        let is_date = |time: &&str| time.find('-') == Some(4) && time.starts_with(['1', '2']);
        times.iter().all(is_date) && times.iter().rev().is_sorted() && !times.is_sorted()
    }

    fn shown_mark(&self) -> Option<DecimalMark> {
        self.cells.iter().find_map(|cell| match cell {
            Cell::Only(mark) => Some(*mark),
            _ => None,
        })
    }

    /// The mark that goes with the separator, where no number shows it. A wrong guess scales a
    /// column of numbers like `1,234` as a whole, but would tear one that also holds `987`.
    fn usual_mark(&self, separator: u8, notes: &mut Vec<String>) -> Result<DecimalMark, RunsError> {
        let Some(row) = self.find(|cell| cell == Cell::Ambiguous) else {
            return Ok(DecimalMark::Point);
        };
        let text = self.text(row);
        let mark = match (text.contains(','), separator) {
            (false, b',') => return Ok(DecimalMark::Point),
            (true, b';') => DecimalMark::Comma,
            _ => DecimalMark::Point,
        };
        let doubt = format!(
            "{} in column {} may have decimals or thousands",
            quoted(text),
            quoted(self.name)
        );
        if self.find(|cell| cell == Cell::Plain).is_some()
            || (text.contains(',') && separator != b';')
        {
            let cause =
                format!("{doubt}; name the decimal mark with --decimal point or --decimal comma");
            return Err(RunsError::at(row.line, cause));
        }
        notes.push(format!("{doubt}; assuming --decimal {}", mark.name()));
        Ok(mark)
    }

    fn values(&self, mark: DecimalMark) -> Result<Vec<f64>, RunsError> {
        let value = |(row, cell): (&Row, Cell)| {
            let text = row.cells.get(self.index).map_or("", String::as_str);
            let fault = match (cell, mark.read(text)) {
                (Cell::Missing, _) => return Ok(f64::NAN),
                (_, Some(value)) => return Ok(value),
                (Cell::Only(other), None) => format!(
                    "has a decimal {}, but the column's decimal mark is a {}",
                    other.name(),
                    mark.name()
                ),
                _ => "is not a number; write a plain number, with its unit in the header, or \
                      leave the cell empty"
                    .to_owned(),
            };
            let cause = format!("{} in column {} {fault}", quoted(text), quoted(self.name));
            Err(RunsError::at(row.line, cause))
        };
        self.rows().map(value).collect()
    }
}
