//! Reads output that someone saved to a file.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Read};

use benchfold_events::{ResultSource, Results};

use super::{Limits, OutputReader, ParsedMetric, case};

/// Why saved output gives no metrics.
#[derive(Debug, thiserror::Error)]
pub enum SavedOutputError {
    /// The file could not be read.
    #[error(transparent)]
    Read(#[from] io::Error),
    /// It holds no measurement, for this cause.
    #[error("{0}")]
    NoResult(String),
}

/// A file's name, and what it holds.
pub type SavedOutput = (String, Vec<ParsedMetric>);

/// Parses `file` as a step with these `results` would, whether it is UTF-8 or UTF-16. It may hold
/// more metrics than a step's output.
pub fn read_saved_output(
    results: &Results,
    file: impl Read,
) -> Result<Vec<ParsedMetric>, SavedOutputError> {
    let mut reader = OutputReader::with_limits(Limits::FILE, results);
    reader.source = ResultSource::Output;
    let mut text = benchfold_text::decode(file)?;
    while let piece @ [_, ..] = text.fill_buf()? {
        let length = piece.len();
        reader.parse(piece);
        text.consume(length);
    }
    let measured = reader.measure(true);
    measured.map_err(|why| SavedOutputError::NoResult(why.message(results.captures())))
}

/// Gives each metric one name in all outputs. Those of one group, such as a build's, are samples
/// of the same things. Gives notes on what was assumed.
pub fn align_outputs(groups: &mut [Vec<SavedOutput>]) -> Vec<String> {
    let mut notes = Vec::new();
    for (file, measured) in groups.iter_mut().flatten() {
        if drop_earlier_runs(measured) && notes.is_empty() {
            notes.push(format!(
                "{file} holds several runs, which are taken for repetitions of one; if they \
                 measure different things, compare each by itself"
            ));
        }
    }
    case::restore_size_suffixes(&mut metrics_of(groups.iter_mut().flatten()));
    let groups = groups.iter_mut().map(|group| metrics_of(group.iter_mut()));
    notes.extend(case::assign_names(&mut Vec::from_iter(groups)));
    notes
}

fn metrics_of<'a>(files: impl Iterator<Item = &'a mut SavedOutput>) -> Vec<&'a mut ParsedMetric> {
    files.flat_map(|(_, measured)| measured).collect()
}

/// The last run's samples already include their values. Returns whether there were any.
fn drop_earlier_runs(measured: &mut Vec<ParsedMetric>) -> bool {
    let key = |it: &case::NameParts| (it.case.clone(), it.metric.clone());
    let parts = measured.iter().filter_map(|it| it.name_parts.as_ref());
    let last = BTreeSet::from_iter(parts.filter(|it| it.run.is_none()).map(key));
    let count = measured.len();
    measured.retain(|it| {
        let earlier = it.name_parts.as_ref().filter(|it| it.run.is_some());
        earlier.is_none_or(|it| !last.contains(&key(it)))
    });
    measured.len() < count
}
