//! What commands print. Answers go to standard output; notes and progress to standard error.

mod stderr;

use std::fmt::{self, Display};
use std::io::{self, BufWriter, ErrorKind, Write};

use console::{Alignment, measure_text_width, pad_str, style};
use serde::Serialize;

use crate::exit::Failure;
use crate::interrupts::Watched;
pub(crate) use benchfold_text::{safe, safe_line};
pub(crate) use stderr::Stderr;

/// The `-o` flag, for `#[command(flatten)]`.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct OutputFlag {
    /// How to print the answer
    #[arg(
        short = 'o',
        long = "output",
        value_name = "FORMAT",
        value_enum,
        default_value_t
    )]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// For a person
    #[default]
    Text,
    /// One JSON document
    Json,
}

impl OutputFlag {
    pub(crate) fn is_json(self) -> bool {
        self.format == Format::Json
    }
}

/// Prints `text` as it is, and a line break. Users' text in it must have been through [`safe`].
pub(crate) fn print(text: impl Display) -> Result<(), Failure> {
    to_stdout(|out| writeln!(out, "{text}"))
}

/// Prints one JSON document, while it is being serialised.
pub(crate) fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    to_stdout(|out| write_json(out, value))
}

pub(crate) fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(EscapedJson(&mut *out), value)?;
    writeln!(out)
}

/// Escapes the control characters above ASCII, which JSON allows and some terminals obey.
/// serde_json writes whole characters, and these only within strings.
struct EscapedJson<W>(W);

impl<W: Write> Write for EscapedJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_control = |pair: &[u8]| matches!(pair, [0xc2, 0x80..=0x9f]);
        match bytes.windows(2).position(is_control) {
            Some(0) => write!(self.0, "\\u{:04x}", bytes[1]).map(|()| 2),
            next => {
                let plain = &bytes[..next.unwrap_or(bytes.len())];
                self.0.write_all(plain).map(|()| plain.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A reader that has seen enough, such as `head`, is no failure and changes no exit code.
pub(crate) fn to_stdout(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    let mut out = BufWriter::new(Watched(io::stdout().lock()));
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::failed(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}

/// Prints `text`, made [`safe`], on standard error.
pub(crate) fn note(text: impl Display) {
    let _ = Stderr.write_all((safe(text) + "\n").as_bytes());
}

/// Aligned columns, as kubectl prints them. Every cell is made [`safe_line`], and a column that is
/// empty in every row is left out. Headings are bold on a terminal, unless `NO_COLOR` is set.
pub(crate) struct Table {
    /// The headings come first.
    rows: Vec<Vec<String>>,
    right: Vec<usize>,
}

impl Table {
    pub(crate) fn new(headings: impl IntoIterator<Item = impl Display>) -> Self {
        Self {
            rows: vec![headings.into_iter().map(safe_line).collect()],
            right: Vec::new(),
        }
    }

    /// Aligns these columns, counted from 0, to the right.
    pub(crate) fn right(mut self, columns: impl IntoIterator<Item = usize>) -> Self {
        self.right.extend(columns);
        self
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        let mut row: Vec<_> = cells.into_iter().map(safe_line).collect();
        row.resize(self.rows[0].len(), String::new());
        self.rows.push(row);
    }
}

/// Without a line break at the end.
impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = &self.rows[1..];
        let width = |column: usize| {
            let widths = self.rows.iter().map(|row| measure_text_width(&row[column]));
            widths.max().unwrap_or(0)
        };
        let columns: Vec<_> = (0..self.rows[0].len())
            .filter(|&column| body.is_empty() || body.iter().any(|row| !row[column].is_empty()))
            .map(|column| (column, width(column)))
            .collect();
        let line = |row: &[String]| {
            let cells = columns.iter().map(|&(column, width)| {
                let side = if self.right.contains(&column) {
                    Alignment::Right
                } else {
                    Alignment::Left
                };
                pad_str(&row[column], width, side, None)
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        write!(f, "{}", style(line(&self.rows[0])).bold())?;
        body.iter().try_for_each(|row| write!(f, "\n{}", line(row)))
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
            safe(table),
            "NAME      N  NOTE\n日本語    7  a b\nx       100"
        );
    }
}
