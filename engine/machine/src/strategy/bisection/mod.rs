//! The bisection: pairs of trials, each chosen from those before, until a candidate is to blame.
//!
//! Its candidates become builds as they are chosen. `decide` chooses, and this module lays the
//! chosen pairs out as trials.

mod decide;

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    Bisect, BisectionStatus, Build, CandidatePair, PairPurpose, Parameters, Progress,
    escape_template,
};

use super::sweep::Sweep;
use super::{Decision, Observations, Strategy, Trial};

/// The most candidates that are tried.
pub(crate) const MAX_BUILDS: usize = 100;

#[derive(Debug)]
pub(super) struct Bisection {
    /// It has the spec and the cells.
    sweep: Sweep,
    max_trials: u32,
    status: BisectionStatus,
    /// The candidate of each build.
    built: Vec<u32>,
    builds: Vec<Build>,
    trials: Vec<Trial>,
    /// For each pair, the numbers of its older and its newer candidate's trials.
    pair_trials: Vec<[u32; 2]>,
}

pub(super) fn max_builds(bisect: &Bisect) -> usize {
    match bisect.listed_by {
        Some(_) => MAX_BUILDS,
        None => bisect.candidates.len().min(MAX_BUILDS),
    }
}

/// A pair of the good and the bad candidate in each cell.
pub(super) fn first_round(bisect: &Bisect, cells: usize) -> BisectionStatus {
    let pair = |cell| CandidatePair {
        newer: bisect.candidates.len().saturating_sub(1) as u32,
        cell,
        ..CandidatePair::default()
    };
    BisectionStatus {
        pairs: (0..cells as u32).map(pair).collect(),
        ..BisectionStatus::default()
    }
}

impl Bisection {
    pub(super) fn new(sweep: Sweep, bisect: &Bisect, progress: &Progress) -> Self {
        let status = progress.bisection.as_deref().cloned().unwrap_or_default();
        let (mut built, mut trials, mut pair_trials) = (Vec::new(), Vec::new(), Vec::new());
        let (mut warm, mut in_cell, mut goes_first) =
            (BTreeSet::new(), BTreeMap::new(), BTreeMap::new());
        for pair in &status.pairs {
            let builds = [pair.older, pair.newer].map(|candidate| {
                built.extend((!built.contains(&candidate)).then_some(candidate));
                built.iter().position(|it| *it == candidate).unwrap_or(0) as u32
            });
            let mut add = |build, is_warmup, repetition| {
                let (number, cell) = (trials.len() as u32, pair.cell);
                trials.push(Trial {
                    number,
                    is_warmup,
                    repetition,
                    build,
                    cell,
                    choice: None,
                });
                number
            };
            let cold = Vec::from_iter(
                builds
                    .into_iter()
                    .filter(|it| warm.insert((*it, pair.cell))),
            );
            for round in 0..sweep.spec.warmup {
                cold.iter().for_each(|build| _ = add(*build, true, round));
            }
            let count: &mut u32 = in_cell.entry(pair.cell).or_default();
            // Two candidates take turns at going first, so that neither gains from it.
            let first = goes_first
                .entry((builds, pair.cell))
                .or_insert(*count as usize % 2);
            let mut numbers = [0; 2];
            for side in [*first, 1 - *first] {
                numbers[side] = add(builds[side], false, *count);
            }
            (*first, *count) = (1 - *first, *count + 1);
            pair_trials.push(numbers);
        }
        let names = status.candidates_or(bisect);
        let build = |candidate: &u32| {
            let name = names.get(*candidate as usize).cloned().unwrap_or_default();
            let own = sweep.spec.builds.iter().find(|it| it.name == name);
            own.cloned().unwrap_or_else(|| {
                let mut parameters = bisect.parameters.clone();
                (parameters.0).insert(bisect.parameter.clone(), escape_template(&name).into());
                Build {
                    name,
                    parameters,
                    commit: None,
                }
            })
        };
        Self {
            builds: built.iter().map(build).collect(),
            max_trials: bisect.max_trials,
            sweep,
            status,
            built,
            trials,
            pair_trials,
        }
    }
}

impl Strategy for Bisection {
    /// One more than may run, so that it is asked for its conclusion after the last.
    fn max_trials(&self) -> u64 {
        u64::from(self.max_trials) + 1
    }

    /// No build has to be measured in any cell.
    fn repetitions(&self, _: u32) -> u32 {
        0
    }

    fn repetition_limit(&self) -> Option<u32> {
        None
    }

    /// Once it follows one series, its pairs hold their own values.
    fn needs_samples(&self) -> bool {
        (self.status.pairs.iter()).all(|it| it.purpose == PairPurpose::Confirm)
    }

    fn chosen_trials(&self) -> u32 {
        (self.trials.len() as u32).min(self.max_trials)
    }

    fn trial(&self, number: u32) -> Option<Trial> {
        self.trials.get(number as usize).copied()
    }

    fn repetitions_of(&self, trial: Trial) -> Box<dyn Iterator<Item = u32> + '_> {
        let same =
            (self.trials.iter()).filter(move |it| (it.build, it.cell) == (trial.build, trial.cell));
        Box::new(same.map(|it| it.number))
    }

    fn builds(&self) -> &[Build] {
        &self.builds
    }

    fn cell(&self, key: u32) -> Option<Parameters> {
        self.sweep.cell(key)
    }

    fn decide(&self, observed: &Observations) -> Decision {
        match &self.sweep.spec.bisect {
            Some(bisect) => decide::next(self, bisect, observed),
            None => Decision::Conclude,
        }
    }
}
