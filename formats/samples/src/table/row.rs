//! Splits CSV text into rows of cells.

use std::io::Read;

use unicode_normalization::UnicodeNormalization;

use crate::{Result, SeriesError};

pub(super) const MAX_COLUMNS: usize = 10_000;
const MAX_ROW_MIB: u64 = 4;
/// Empty rows and comments count too. A spreadsheet may write out a million empty rows.
const MAX_LINES: usize = 2_000_000;

pub(super) struct Row {
    pub(super) line: usize,
    /// Trimmed, and without the empty ones at the end; at least one.
    pub(super) cells: Vec<String>,
}

impl Row {
    /// The rows of `text`, without empty ones, comments, Markdown fences and Excel's `sep=` line.
    pub(super) fn all(text: &str, separator: u8) -> impl Iterator<Item = Result<Self>> {
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes().take(0));
        let mut record = csv::StringRecord::new();
        let mut next = move || loop {
            let start = reader.position().clone();
            reader.get_mut().set_limit(MAX_ROW_MIB << 20);
            let has_read = reader.read_record(&mut record);
            // A record's position is that of the blank lines before it.
            let rest = text.as_bytes()[start.byte() as usize..].iter();
            let blank = rest.take(MAX_LINES).take_while(|&&byte| byte == b'\n');
            let line = start.line() as usize + blank.count();
            if line > MAX_LINES {
                let cause = format!("the file has more than the limit of {MAX_LINES} lines");
                return Err(SeriesError::new(cause));
            }
            if reader.get_ref().limit() == 0 {
                let cause = format!(
                    "a row is longer than the limit of {MAX_ROW_MIB} MiB, for at most \
                     {MAX_COLUMNS} columns"
                );
                return Err(SeriesError::at(line, cause));
            }
            if !has_read.map_err(|error| SeriesError::at(line, error))? {
                return Ok(None);
            }
            if let Some(row) = Self::from_record(line, &record) {
                return Ok(Some(row));
            }
        };
        std::iter::from_fn(move || next().transpose())
    }

    /// `None` for a row to skip. A row that is too wide is cut to one cell over the limit.
    fn from_record(line: usize, record: &csv::StringRecord) -> Option<Self> {
        let cells = || record.iter().map(|it| it.trim().trim_matches('"').trim());
        let width = record.len() - cells().rev().take_while(|it| it.is_empty()).count();
        let cells = cells().take(width.min(MAX_COLUMNS + 1));
        // macOS writes `é` as two characters.
        let composed = |cell: &str| match cell.is_ascii() {
            true => cell.to_owned(),
            false => cell.nfc().collect(),
        };
        let cells: Vec<_> = cells.map(composed).collect();
        let is_markup = |cell: &str| ["```", "sep=", "# "].iter().any(|it| cell.starts_with(it));
        match &cells[..] {
            [] => None,
            [only] if is_markup(only) => None,
            _ => Some(Self { line, cells }),
        }
    }
}
