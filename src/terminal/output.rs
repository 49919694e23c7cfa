//! What commands print. Answers go to standard output; notes and progress to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use benchfold_report::write_json;
use benchfold_text::safe;
use serde::Serialize;

use super::signals::Watched;
use super::stderr::Stderr;
use crate::failure::{Failure, Result};

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct OutputFlag {
    /// How to print the answer
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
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
        self.output == Format::Json
    }

    pub(crate) fn print(self, json: &impl Serialize, text: impl Display) -> Result<()> {
        match self.output {
            Format::Json => print_json(json),
            Format::Text => print(text),
        }
    }
}

/// Prints `text` as it is, and a line break. Users' text in it must have been through [`safe`].
pub(crate) fn print(text: impl Display) -> Result<()> {
    to_stdout(|out| writeln!(out, "{text}"))
}

pub(crate) fn print_json(value: &impl Serialize) -> Result<()> {
    to_stdout(|out| write_json(out, value))
}

/// A reader that has seen enough, such as `head`, is no failure and changes no exit code.
pub(crate) fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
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
