//! Reads the files that are named on the command line. `-` is standard input.

pub(crate) mod criteria;
pub(crate) mod series;
pub(crate) mod work;

use std::path::Path;

use benchfold_events::Results;
use benchfold_files::{Input, PipeLimit};
use benchfold_manifest::{ManifestError, ManifestFile};
use benchfold_output::{ParsedMetric, SavedOutputError, read_saved_output};

use crate::failure::Failure;

/// Limits what is read from a pipe. Only a tool's output can reach this: the other readers have
/// lower limits of their own.
const PIPE_LIMIT: PipeLimit = PipeLimit {
    mib: 512,
    lines: Some(20_000_000),
};

/// Opens a file, or standard input for `-`. Also returns the name to use in messages.
pub(crate) fn open(path: &Path) -> Result<(String, Input), Failure> {
    let file = Input::name(path);
    match Input::open(path, PIPE_LIMIT) {
        Ok(source) => Ok((file, source)),
        Err(error) => Err(Failure::bad_input(format!("{file}: {error}"))),
    }
}

/// Reads a file of manifests without validating their specs. Also returns its name.
pub(crate) fn read_manifests(path: &Path) -> Result<(String, ManifestFile), Failure> {
    let (file, source) = open(path)?;
    let content = ManifestFile::read(source).map_err(|error| manifest_error(&file, &error))?;
    Ok((file, content))
}

/// Parses the metrics in a file of a tool's output.
pub(crate) fn parse_output(path: &Path, results: &Results) -> Result<Vec<ParsedMetric>, Failure> {
    let (name, file) = open(path)?;
    read_saved_output(results, file).map_err(|error| match error {
        SavedOutputError::Read(error) => Failure::bad_input(format!("{name}: {error}")),
        SavedOutputError::NoResult(cause) => Failure::failed(format!("{name}: NoResult: {cause}")),
    })
}

/// Reports `error` as bad input, prefixed with the file's name and the position in it.
pub(crate) fn manifest_error(file: &str, error: &ManifestError) -> Failure {
    Failure::bad_input(error.in_file(file))
}
