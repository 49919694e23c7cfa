//! Deletes the artifacts that have expired, and nothing that is not ours.

use benchfold_events::Time;

use crate::layout::{LARGE_FILES, MANIFEST, pod_object};
use crate::storage::{Result, Storage};

impl Storage {
    /// Artifacts of a writer with a longer `max_age` stay until their own time.
    pub fn prune(&self, now: Time) -> Result {
        for run in self.runs(None)? {
            (self.folders(&run)?.iter()).try_for_each(|it| self.prune_attempt(it, now))?;
        }
        Ok(())
    }

    fn prune_attempt(&self, folder: &str, now: Time) -> Result {
        let mut objects = self.list(folder)?;
        objects.retain(|(path, _)| path == MANIFEST || pod_object(path).is_some());
        let is_young = objects
            .iter()
            .any(|it| now < it.1.last_modified + self.max_age);
        if objects.is_empty() || is_young {
            return Ok(());
        }
        let has_expired = match self.manifest(folder)? {
            Some(manifest) => manifest.expires <= now,
            // A pod has uploaded them, and its Run was deleted before they were recorded.
            None => objects
                .iter()
                .all(|it| pod_object(&it.0).is_some_and(|it| it.1 == LARGE_FILES)),
        };
        // The manifest goes last, or what an interruption leaves would not be known as ours.
        objects.sort_by_key(|(path, _)| path == MANIFEST);
        let mut expired = objects.iter().filter(|_| has_expired);
        expired.try_for_each(|(path, _)| self.delete(&format!("{folder}/{path}")))
    }
}
