//! Saves what an attempt's processes wrote.

use benchfold_agent::Collected;
use benchfold_events::{ArtifactRequest, Outcome};

use super::Local;

impl Local {
    /// Returns the work, which is slow, to be done on another thread.
    pub(super) fn save_artifacts(
        &self,
        request: &ArtifactRequest,
    ) -> impl FnOnce() -> Outcome + use<> {
        let pods = request.pods.iter().map(|(number, output)| {
            let collected =
                (self.pods.get(&output.pod.uid)).and_then(|it| it.collected(&output.container));
            let gone = || Collected::missing("it went before it was saved");
            (*number, collected.unwrap_or_else(gone))
        });
        let (pods, attempt, storage) = (
            Vec::from_iter(pods),
            request.attempt.clone(),
            self.artifacts.clone(),
        );
        move || storage.map_or(Outcome::Absent, |it| it.save(&attempt, &pods))
    }
}
