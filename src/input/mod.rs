//! Reads the files that are named on the command line. `-` is standard input.

pub(crate) mod criteria;
pub(crate) mod series;
pub(crate) mod work;

use std::path::Path;

use benchfold_events::{FieldError, Results};
use benchfold_files::{Input, PipeLimit};
use benchfold_manifest::{Manifest, ManifestError, ManifestFile};
use benchfold_output::{ParsedMetric, SavedOutputError, read_saved_output};

use crate::failure::{Failure, Result};

/// Only a tool's output can reach this limit: the other readers have lower ones.
const PIPE_LIMIT: PipeLimit = PipeLimit {
    mib: 512,
    lines: Some(20_000_000),
};

/// Opens a file, or standard input for `-`. Also returns the name to use in messages.
pub(crate) fn open(path: &Path) -> Result<(String, Input)> {
    let file = Input::name(path);
    match Input::open(path, PIPE_LIMIT) {
        Ok(source) => Ok((file, source)),
        Err(error) => Err(Failure::bad_input(format!("{file}: {error}"))),
    }
}

/// Reads a file of manifests without validating their specs. Also returns its name.
pub(crate) fn read_manifests(path: &Path) -> Result<(String, ManifestFile)> {
    let (file, source) = open(path)?;
    let content = ManifestFile::read(source).map_err(|error| manifest_error(&file, &error))?;
    Ok((file, content))
}

pub(crate) fn parse_output(path: &Path, results: &Results) -> Result<Vec<ParsedMetric>> {
    let (name, file) = open(path)?;
    read_saved_output(results, file).map_err(|error| match error {
        SavedOutputError::Read(error) => Failure::bad_input(format!("{name}: {error}")),
        SavedOutputError::NoResult(cause) => Failure::failed(format!("{name}: NoResult: {cause}")),
    })
}

pub(crate) fn manifest_error(file: &str, error: &ManifestError) -> Failure {
    Failure::bad_input(error.in_file(file))
}

pub(crate) fn field_error(file: &str, manifest: &Manifest, error: &FieldError) -> Failure {
    manifest_error(file, &manifest.locate(error))
}
