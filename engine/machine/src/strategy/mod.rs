//! Chooses a Run's trials. The rest of the machine asks it which trials there are, and in which
//! order.
//!
//! A [`Strategy`] chooses trials in batches. Once a batch has ended, the Run shows it the samples
//! so far, and it decides on more trials or concludes. The Run stores that [`Decision`] in its
//! status before it starts any of those trials, and builds the strategy anew from the status for
//! each plan. So a trial's number always means the same trial, even after the log is lost.
//!
//! To add a strategy, implement the trait in a new file, select it in [`for_run`], and give
//! [`Decision`] a variant for what it keeps in the status.

mod adaptive;
mod bisection;
mod gate;
mod sweep;

use std::fmt::Debug;
use std::sync::Arc;

use benchfold_events::{
    BisectionStatus, Build, Choice, Importance, Indexes, Judgement, MetricResult, Parameters,
    Progress, Reason, ScenarioSpec,
};

pub use adaptive::is_about_capacity;
pub(crate) use adaptive::{Adaptive, capacity_step, capacity_test};
use bisection::Bisection;
pub(crate) use bisection::MAX_BUILDS;
use gate::Gate;
use sweep::Sweep;
pub(crate) use sweep::{cell_values, listed_axes};

/// One pass through a Scenario's `steps`. Its numbers count from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Trial {
    /// Its position in the Run.
    pub(crate) number: u32,
    /// The samples of a warm-up do not count.
    pub(crate) is_warmup: bool,
    /// Warm-ups are counted apart. Comparisons pair the samples of one repetition.
    pub(crate) repetition: u32,
    /// Its position in [`Strategy::builds`], or 0 if there are none.
    pub(crate) build: u32,
    /// The key of its parameters, for [`Strategy::cell`].
    pub(crate) cell: u32,
    /// In a search or a capacity test: its position in the status's choices, which has its values.
    pub(crate) choice: Option<u32>,
}

/// A way to choose trials, with the choices that one Run has made so far.
///
/// Every plan of a Run calls it, so only `decide` may take time that grows with the Run.
pub(crate) trait Strategy: Debug + Send + Sync {
    /// The most trials that it may ever choose. The Run reserves job indexes for all of them.
    /// Validation limits this, so it is the one method that must cope with any spec.
    fn max_trials(&self) -> u64;

    /// How many samples each build must have in a cell, for the Run's results to be complete.
    fn repetitions(&self, cell: u32) -> u32;

    /// The most repetitions of a cell, if its samples decide how many it gets. Comparisons then
    /// correct for being made several times.
    fn repetition_limit(&self) -> Option<u32>;

    /// Whether its next decision needs samples that the Run's progress does not hold.
    fn needs_samples(&self) -> bool {
        self.repetition_limit().is_some()
    }

    /// How many trials it has chosen so far. Only these may start.
    fn chosen_trials(&self) -> u32;

    /// The trial with this number, if that is known yet. Once known, it never changes.
    fn trial(&self, number: u32) -> Option<Trial>;

    /// The numbers of the known trials that have the build and cell of `trial`, in order.
    fn repetitions_of(&self, trial: Trial) -> Box<dyn Iterator<Item = u32> + '_>;

    /// The builds that its chosen trials run. The first is the base of comparisons. The list may
    /// grow, up to [`max_builds`].
    fn builds(&self) -> &[Build];

    /// The parameters of a cell. The keys count from 0, without gaps.
    fn cell(&self, key: u32) -> Option<Parameters>;

    /// Itself, if it is a search or a capacity test.
    fn as_adaptive(&self) -> Option<&Adaptive> {
        None
    }

    /// Called when all chosen trials have ended, unless those are already `max_trials`.
    fn decide(&self, observed: &Observations) -> Decision;
}

/// What a Run's trials have shown so far.
pub(crate) struct Observations<'a> {
    /// Whether a job has failed, or a sample is lost.
    pub(crate) has_failure: bool,
    /// Whether an objective checks for a regression.
    pub(crate) is_compared: bool,
    /// The Run's own seed, for a spec that has none.
    pub(crate) seed: u64,
    /// The builds whose setup has failed, by their positions.
    pub(crate) failed_builds: &'a [u32],
    /// The samples of each step, build, cell and metric that the objectives or a bisection read.
    pub(crate) results: &'a [MetricResult],
    /// The trial of a sample's job.
    pub(crate) trial_of: &'a dyn Fn(u32) -> Option<Trial>,
    /// Judges results by the objectives. It sends no queries, so it leaves those objectives out.
    pub(crate) judge: &'a dyn Fn(&[MetricResult]) -> Judgement,
}

/// What follows a batch of trials.
#[derive(Debug, PartialEq)]
pub(crate) enum Decision {
    /// Run every build until it has had this many repetitions, in these cells or else in all.
    RepeatUpTo(u32, Option<Indexes>),
    /// Run the last pair of this bisection, unless it has an outcome.
    Bisect(Box<BisectionStatus>),
    /// Run these trials of a search or a capacity test.
    Choose(Vec<Choice>),
    /// Run no more of those, and keep what a search has learnt of its axes.
    ConcludeSearch(Vec<Importance>),
    /// Run no more trials.
    Conclude,
    /// Run no more trials, and fail the Run.
    Fail(Reason, String),
}

impl Decision {
    /// Writes the chosen trials into the Run's status. Returns whether there are any.
    pub(crate) fn record(self, progress: &mut Progress) -> bool {
        match self {
            Self::RepeatUpTo(repetitions, cells) => {
                progress.repetitions = Some(repetitions);
                progress.repeated_cells.extend(cells);
            }
            Self::Bisect(status) => {
                return progress.bisection.insert(status).finding.outcome.is_none();
            }
            Self::Choose(choices) => progress.choices.extend(choices),
            Self::ConcludeSearch(importance) => {
                progress.importance = importance;
                return false;
            }
            Self::Conclude => return false,
            Self::Fail(reason, message) => {
                (progress.failure, progress.failure_message) = (Some(reason), message);
                return false;
            }
        }
        true
    }
}

/// The strategy that `spec` asks for, with the choices recorded in `progress`. `cells` are the
/// numbers of the matrix's cells that are not excluded.
pub(crate) fn for_run(
    spec: &Arc<ScenarioSpec>,
    cells: &Arc<[u32]>,
    progress: &Progress,
) -> Box<dyn Strategy> {
    let sweep = Sweep {
        spec: Arc::clone(spec),
        cells: Arc::clone(cells),
        repetitions: max_repetitions(spec),
    };
    if let Some(bisect) = &spec.bisect {
        return Box::new(Bisection::new(sweep, bisect, progress));
    }
    if spec.is_adaptive() {
        return Box::new(Adaptive::new(sweep, progress));
    }
    match spec.repetitions.unwrap_or(1) {
        first if first < sweep.repetitions => Box::new(Gate::new(sweep, first, progress)),
        _ => Box::new(sweep),
    }
}

/// Choices whose first repetition tries each of so many cells, and that go as far as the spec alone
/// can tell. Checks and previews use them.
pub(crate) fn preview_progress(spec: &ScenarioSpec, cells: usize) -> Progress {
    Progress {
        repetitions: Some(u32::MAX),
        bisection: (spec.bisect.as_ref()).map(|it| Box::new(bisection::first_round(it, cells))),
        ..Progress::default()
    }
}

/// The most builds that a Run of `spec` may have. It reserves setup and teardown jobs for each.
pub(crate) fn max_builds(spec: &ScenarioSpec) -> u32 {
    let bisect = spec.bisect.as_deref();
    bisect.map_or(spec.builds.len(), bisection::max_builds) as u32
}

/// The most repetitions that a Run of `spec` may have.
fn max_repetitions(spec: &ScenarioSpec) -> u32 {
    let added = spec.analysis.as_ref().and_then(|it| it.max_repetitions);
    spec.repetitions.max(added).unwrap_or(1)
}
