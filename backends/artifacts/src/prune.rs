//! Deletes the artifacts that have expired, and nothing that is not ours.

use benchfold_events::Time;

use crate::layout::{LARGE_FILES, MANIFEST, pod_object};
use crate::storage::{Result, Storage};

impl Storage {
    /// Each attempt's expire at the time that their writer has stated.
    pub fn prune(&self, now: Time) -> Result {
        for run in self.runs(None)? {
            // A Run's attempts expire together, so one that has not spares reading the rest.
            for folder in self.folders(&run)? {
                match self.manifest(&folder)? {
                    Some(manifest) if manifest.expires > now => break,
                    manifest => self.delete_attempt(&folder, manifest.is_some(), now)?,
                }
            }
        }
        Ok(())
    }

    fn delete_attempt(&self, folder: &str, has_manifest: bool, now: Time) -> Result {
        let mut objects = self.list(folder)?;
        objects.retain(|(path, object)| match pod_object(path) {
            own if has_manifest => own.is_some() || path == MANIFEST,
            // A pod has uploaded it, and its Run was deleted before that was recorded.
            Some((_, LARGE_FILES)) => object.last_modified + self.max_age <= now,
            _ => false,
        });
        // The manifest goes last, or what an interruption leaves would not be known as ours.
        objects.sort_by_key(|(path, _)| path == MANIFEST);
        (objects.iter()).try_for_each(|(path, _)| self.delete(&format!("{folder}/{path}")))
    }
}
