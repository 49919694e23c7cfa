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
            let own = folder.path().join(pod.to_string());
            let notes = stored
                .notes
                .iter()
                .filter(|it| it.0 == pod)
                .map(|it| &*it.1);
            let notes = notes.collect_vec();
            // Of several result files, one that was left out would go unnoticed.
            let is_lacking = |note: &&&str| match results.files() {
                [] => note.starts_with(Collected::END_LOST),
                patterns => {
                    let name = note
                        .split(' ')
                        .next()
                        .unwrap_or_default()
                        .split('/')
                        .collect_vec();
                    patterns.iter().any(|it| it.matches(&name, false))
                }
            };
            match (notes.iter().find(is_lacking), &results.file) {
                (Some(note), _) => Err(io::Error::other(format!("{job}/{pod}: {note}"))),
                (None, Some(_)) => Ok(parse_saved_files(results, &own.join(FILES))),
                (None, None) => parse_output(
                    &own.join(OUTPUT),
                    results,
                    !notes.contains(&Collected::START_LOST),
                ),
            }
        };
        pods.sorted()
            .dedup()
            .map(parse)
            .try_collect()
            .map_err(|it| failed(&it))
    }
}

fn parse_output(file: &Path, results: &Results, is_whole: bool) -> io::Result<Output> {
    let (mut text, mut reader) = (
        BufReader::new(File::open(file)?),
        OutputReader::new(results),
    );
    reader.feed_all(&mut text)?;
    Ok(reader.finish(is_whole))
}
