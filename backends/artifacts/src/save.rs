//! Saves what an attempt's pods wrote.

use std::io::Read;

use benchfold_agent::Collected;
use benchfold_events::{AttemptInfo, Outcome, SavedArtifacts};
use chrono::Utc;

use crate::layout::{FILES, MANIFEST, Manifest, OUTPUT, is_plain};
use crate::storage::{Result, Storage, StorageError};

/// The agent sends no more. A pod that does is not believed.
const MAX_FILES: u32 = 1001;

impl Storage {
    /// The note on artifacts whose saving broke off.
    pub const UNFINISHED: &str = "saving has not finished, so anything may be missing";

    /// Saves each pod's output and files under its number. It is safe to repeat.
    pub fn save(&self, attempt: &AttemptInfo, pods: &[(u32, Collected)]) -> Outcome {
        self.try_save(attempt, pods).map_or_else(
            |error| Outcome::Unknown {
                cause: format!("cannot write to {}: {error}", self.location),
                retry_after: None,
            },
            Outcome::Saved,
        )
    }

    fn try_save(&self, attempt: &AttemptInfo, pods: &[(u32, Collected)]) -> Result<SavedArtifacts> {
        let folder = format!("{}/{}/{}", attempt.namespace, attempt.run, attempt.job);
        let mut manifest = Manifest {
            attempt: attempt.clone(),
            saved: Utc::now(),
            expires: Utc::now() + self.max_age,
            large_files: Vec::new(),
            roles: pods
                .iter()
                .map(|(pod, it)| (*pod, it.roles.clone()))
                .collect(),
            notes: Vec::new(),
        };
        for (pod, collected) in pods {
            let uploaded = collected
                .sent
                .iter()
                .filter(|_| collected.archive.is_none());
            (manifest.large_files)
                .extend(uploaded.map(|(name, bytes)| (*pod, name.clone(), *bytes)));
            (manifest.notes).extend(collected.notes.iter().map(|it| (*pod, it.clone())));
        }
        let put_manifest = |manifest: &Manifest| {
            let json = serde_json::to_vec_pretty(manifest).map_err(std::io::Error::from)?;
            self.put(&format!("{folder}/{MANIFEST}"), &json[..])
        };
        // It comes first, so that whatever is saved also expires.
        manifest.notes.push((0, Self::UNFINISHED.to_owned()));
        put_manifest(&manifest)?;
        manifest.notes.pop();
        let mut files = manifest.large_files.len() as u32;
        for (pod, collected) in pods {
            let mut note = |note| manifest.notes.push((*pod, note));
            files += self.save_pod(&format!("{folder}/{pod}"), collected, &mut note)?;
        }
        put_manifest(&manifest)?;
        let notes = manifest.notes.iter().map(|(pod, note)| match pods {
            [_] => note.clone(),
            _ => format!("pod {pod}: {note}"),
        });
        Ok(SavedArtifacts {
            url: format!("{}/{folder}", self.location),
            files,
            message: Vec::from_iter(notes).join("; "),
        })
    }

    /// Returns how many files it saved.
    fn save_pod(
        &self,
        folder: &str,
        collected: &Collected,
        note: &mut dyn FnMut(String),
    ) -> Result<u32> {
        let mut count = 0;
        if let Some(output) = collected.output() {
            self.put(&format!("{folder}/{OUTPUT}"), output?)?;
            count += 1;
        }
        for archive in collected.archives() {
            let mut put = |name: &str, content: &mut dyn Read| {
                if !is_plain(name) || count == MAX_FILES {
                    note(format!(
                        "{} has a name that cannot be stored",
                        name.escape_debug()
                    ));
                    return Ok(());
                }
                self.put(&format!("{folder}/{FILES}/{name}"), content)?;
                count += 1;
                Ok(())
            };
            match for_each_file(archive?, &mut put) {
                Err(StorageError::File(_)) => note("some files did not arrive whole".to_owned()),
                result => result?,
            }
        }
        Ok(count)
    }
}

/// Visits the regular files of one or more tar archives. Links and devices are no files.
pub(crate) fn for_each_file(
    archive: impl Read,
    visit: &mut dyn FnMut(&str, &mut dyn Read) -> Result,
) -> Result {
    let mut archive = tar::Archive::new(archive);
    archive.set_ignore_zeros(true);
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() {
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            visit(&name, &mut entry)?;
        }
    }
    Ok(())
}
