//! Streams event files and other tools' recordings of clusters, and redacts exports and reports.

mod documents;
mod event_file;
mod export;
mod files;
mod gzip;
mod input;
mod numbers;
mod recording;
mod redact;

use std::fmt::Display;
use std::rc::Rc;

pub use event_file::{EventReader, EventWriter, Header, schema};
pub use export::{Export, ExportBuilder, ExportOptions, verify};
pub use files::Files;
pub use input::{Input, PipeLimit};
pub use recording::Recorder;
pub use redact::{
    HIDDEN, ReportRedactor, redact_arguments, redact_name, redact_results, redact_urls, safe_prefix,
};

/// A record of Benchfold's machine.
pub type Record = benchfold_core::Record<benchfold_machine::Controller>;

/// Receives warnings that do not stop the reading, such as that the last record is truncated.
pub type WarningSink = Rc<dyn Fn(String)>;

type Result<T, E = FileError> = std::result::Result<T, E>;

/// Why a file cannot be read. It names the file and, where there is one, the line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

impl FileError {
    fn at_line(file: &str, line: u64, cause: impl Display) -> Self {
        // A cause may quote a value of any length.
        Self(format!("{file}:{line}: {:.400}", cause.to_string()))
    }

    fn in_file(file: &str, cause: impl Display) -> Self {
        Self(format!("{file}: {cause}"))
    }
}
