//! What commands print. Answers go to standard output; notes and progress to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use benchfold_report::write_json;
use benchfold_text::safe;
use serde::Serialize;

use super::signals::Watched;
use super::stderr::Stderr;
use crate::failure::Failure;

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
