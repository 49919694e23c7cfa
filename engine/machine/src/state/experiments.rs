//! The cache of checked specs.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::{FieldError, FieldPath, Meta, PathSegment, Run, ScenarioSpec, Uid};

use super::State;
use crate::experiment::Experiment;

/// It only saves work, so snapshots and comparisons of states leave it out.
#[derive(Clone, Debug, Default)]
pub(super) struct Experiments(pub(super) RefCell<BTreeMap<Uid, (Arc<ScenarioSpec>, Checked)>>);

type Checked = Result<Arc<Experiment>, FieldError>;

impl PartialEq for Experiments {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl State {
    pub(crate) fn experiment(&self, meta: &Meta, spec: &Arc<ScenarioSpec>) -> Checked {
        let mut cache = self.experiments.0.borrow_mut();
        let is_same = |known: &Arc<ScenarioSpec>| Arc::ptr_eq(known, spec) || known == spec;
        if let Some((known, checked)) = cache.get_mut(&meta.uid).filter(|(it, _)| is_same(it)) {
            *known = Arc::clone(spec);
            return checked.clone();
        }
        let checked = Experiment::check(&meta.name, spec).map(Arc::new);
        cache.insert(meta.uid, (Arc::clone(spec), checked.clone()));
        checked
    }

    /// The jobs of a Run, with the trials that its stored status has chosen.
    pub(crate) fn experiment_of(&self, run: &Run) -> Result<Experiment, String> {
        let checked = self.experiment(&run.meta, &run.spec.get()?.scenario);
        checked.map(|it| it.for_run(run)).map_err(|mut error| {
            if error.path.0.starts_with(&FieldPath::spec().0) {
                let scenario = PathSegment::Field("scenario".to_owned());
                error.path.0.insert(1, scenario);
            }
            error.to_string()
        })
    }
}
