//! Deletes the artifacts that have expired, and nothing that is not ours.

use benchfold_events::Time;

use crate::layout::{LARGE_FILES, MANIFEST};
use crate::storage::{Result, Storage};

impl Storage {
    /// Returns of how many attempts it deleted the artifacts. Those of a writer with a longer
    /// `max_age` stay until their own time.
    pub fn prune(&self, now: Time) -> Result<usize> {
        let mut count = 0;
        for run in self.runs(None)? {
            for folder in self.folders(&run)? {
                let mut objects = self.list(&folder)?;
                if objects.is_empty()
                    || objects
                        .iter()
                        .any(|(_, it)| now < it.last_modified + self.max_age)
                {
                    continue;
                }
                let has_expired = match self.manifest(&folder)? {
                    Some(manifest) => manifest.expires <= now,
                    // A pod has uploaded them, and its Run was deleted before they were recorded.
                    None => objects
                        .iter()
                        .all(|(key, _)| is_upload(&key[folder.len()..])),
                };
                if has_expired {
                    // Without it, what an interruption leaves would not be known as ours.
                    objects.sort_by_key(|(key, _)| *key == format!("{folder}/{MANIFEST}"));
                    objects.iter().try_for_each(|(key, _)| self.delete(key))?;
                    count += 1;
                }
            }
        }
        Ok(count)
    }
}

fn is_upload(path: &str) -> bool {
    let pod = path
        .strip_suffix(LARGE_FILES)
        .map(|it| it.trim_matches('/'));
    pod.is_some_and(|it| it.parse::<u32>().is_ok())
}
