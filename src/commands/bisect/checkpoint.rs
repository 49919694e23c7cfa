//! Saves a bisection's samples in the store as they come, so that it can be taken up again.

use benchfold_events::{EarlierPairs, Fingerprint, Run, ScenarioSpec};
use benchfold_local::executor::{Isolation, Node};
use benchfold_results::{Location, Store};
use chrono::Utc;
use serde_json::json;

use crate::failure::Result;
use crate::terminal::output;

pub(super) struct Checkpoint<'a> {
    location: &'a Location,
    digest: Fingerprint,
    /// How many trials the saved pairs come from. Absent once the store has failed.
    trials: Option<u32>,
}

impl<'a> Checkpoint<'a> {
    /// Gives `spec` the pairs that the same bisection has left, whatever its limit on trials was.
    pub(super) fn resume(
        location: &'a Location,
        spec: &mut ScenarioSpec,
        node: Option<&Node>,
    ) -> Result<Self> {
        // Samples from another machine, or from outside the images, are not of the same thing.
        let place = node.map(|it| (&it.name, it.isolation == Isolation::Containers));
        let mut measured = json!([place, spec]);
        measured[1]["bisect"]["maxTrials"].take();
        measured.sort_all_objects();
        let digest = Fingerprint::of(&measured.to_string());
        let earlier = Store::create(location)?.read(|it| it.saved_pairs(&digest, Utc::now()))?;
        if let Some((bisect, earlier)) = spec.bisect.as_mut().zip(earlier) {
            let trials = 2 * earlier.pairs.len();
            output::note(format_args!(
                "note: going on from the {trials} trials that {location} has"
            ));
            bisect.earlier = Some(earlier);
        }
        Ok(Self {
            location,
            digest,
            trials: Some(0),
        })
    }

    pub(super) fn observe(&mut self, run: &Run) -> Option<()> {
        let status = run.status.as_ref()?.progress.bisection.as_ref()?;
        (self.trials? < status.finding.trials).then_some(())?;
        let pairs = status.measured(run.spec.get().ok()?.scenario.bisect.as_ref()?)?;
        // A client of PostgreSQL cannot block within the runtime that follows a cluster.
        let saved =
            std::thread::scope(|scope| scope.spawn(|| self.save(Some(&pairs))).join().ok())?;
        self.trials = saved.is_ok().then_some(status.finding.trials);
        let failure = saved.err()?.message;
        output::note(format_args!(
            "warning: no more samples are saved: {failure}"
        ));
        None
    }

    pub(super) fn save(&self, pairs: Option<&EarlierPairs>) -> Result<()> {
        let mut store = Store::open_to_write(self.location)?;
        Ok(store.write(Utc::now(), |it| it.save_pairs(&self.digest, pairs))?)
    }
}
