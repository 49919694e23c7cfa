//! Runs work on a backend and shows its progress, for `run`, `ci` and `bisect`.

pub(crate) mod kubernetes;
pub(crate) mod local;
mod progress;
mod target;
mod tracker;

use benchfold_events::Run;

use crate::failure::Failure;
pub(crate) use target::{Backend, Target};
pub(crate) use tracker::Tracker;

pub(crate) struct RunOutcome {
    pub(crate) trackers: Vec<Tracker>,
    /// What ended the work early. Everything measured before that is still reported.
    pub(crate) failure: Option<Failure>,
}

/// It is shown the Run after each change of it or of its jobs.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(&Run);
