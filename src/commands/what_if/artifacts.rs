//! Parses the output and files that a Run has in the artifact storage.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use benchfold_agent::{Collected, parse_saved_files};
use benchfold_artifacts::{FILES, Location, OUTPUT, Storage, StoredAttempt};
use benchfold_events::{Meta, Output, Results};
use benchfold_local::TempFolder;
use benchfold_output::OutputReader;
use itertools::Itertools;

use crate::failure::{Failure, Result};
use crate::flags::artifacts::{open, unreadable};
use crate::terminal::output;

pub(super) struct SavedRun {
    storage: Storage,
    attempts: Vec<StoredAttempt>,
}

impl SavedRun {
    pub(super) fn open(location: &Location, run: &Meta) -> Result<Self> {
        let storage = open(location)?;
        let attempts = storage.attempts(&format!("{}/{}", run.namespace, run.name));
        let attempts = attempts.map_err(|error| unreadable(location, &error))?;
        Ok(Self { storage, attempts })
    }

    /// What `results` find for each pod of the attempt whose Job is `job`.
    pub(super) fn parse(&self, job: &str, results: &Results) -> Result<Vec<Output>> {
        let location = self.storage.location();
        let failed = |error: &dyn std::fmt::Display| unreadable(location, error);
        let stored = self.attempts.iter().find(|it| it.attempt.job == job);
        let stored = stored
            .ok_or_else(|| Failure::failed(format!("{location} has no artifacts of Job {job}")))?;
        let folder = TempFolder::create_in(&std::env::temp_dir()).map_err(|it| failed(&it))?;
        self.storage
            .fetch(stored, folder.path())
            .map_err(|it| failed(&it))?;
        let pods = stored
            .files
            .iter()
            .filter_map(|it| it.path.split_once('/')?.0.parse::<u32>().ok());
        let parse = |pod: u32| {
            let parsed = parse_pod(stored, pod, &folder.path().join(pod.to_string()), results);
            parsed.map_err(|error| failed(&format!("{job}/{pod}: {error}")))
        };
        pods.chain(stored.notes.iter().map(|it| it.0))
            .sorted()
            .dedup()
            .map(parse)
            .collect()
    }
}

/// Refuses what is incomplete, since a part of a result could pass for all of it.
fn parse_pod(
    stored: &StoredAttempt,
    pod: u32,
    folder: &Path,
    results: &Results,
) -> io::Result<Output> {
    let notes = stored
        .notes
        .iter()
        .filter(|it| it.0 == pod)
        .map(|it| &*it.1)
        .collect_vec();
    let is_fatal = |it: &&&str| it.starts_with(Collected::MISSING) || **it == Storage::UNFINISHED;
    if let Some(note) = notes.iter().find(is_fatal) {
        return Err(io::Error::other(*note));
    }
    if results.file.is_none() {
        let mut reader = OutputReader::new(results);
        reader.feed_all(&mut BufReader::new(File::open(folder.join(OUTPUT))?))?;
        return Ok(reader.finish(!notes.contains(&Collected::START_LOST)));
    }
    let roles = stored
        .roles
        .iter()
        .find(|it| it.0 == pod)
        .map(|it| it.1.clone())
        .unwrap_or_default();
    let is_stored = |name: &&String| {
        stored
            .files
            .iter()
            .any(|it| it.path == format!("{pod}/{FILES}/{name}"))
    };
    if let Some(name) = roles.parsed.iter().find(|it| !is_stored(it)) {
        return Err(io::Error::other(format!(
            "the result file {name} was not kept"
        )));
    }
    for note in notes {
        output::note(format_args!("warning: {}/{pod}: {note}", stored.name()));
    }
    Ok(parse_saved_files(
        results,
        &folder.join(FILES),
        &roles.stale,
    ))
}
