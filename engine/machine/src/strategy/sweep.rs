//! The full sweep: every build in every cell, a fixed number of times, as one batch.

use std::sync::Arc;

use benchfold_events::{Axis, Build, Parameters, ScenarioSpec};

use super::{Decision, Observations, Strategy, Trial};

/// Works its trials out from their numbers, so it keeps nothing in the Run's status.
#[derive(Debug)]
pub(super) struct Sweep {
    pub(super) spec: Arc<ScenarioSpec>,
    /// The cells that are not excluded, numbered with the last axis changing fastest.
    pub(super) cells: Arc<[u32]>,
    pub(super) repetitions: u32,
}

impl Sweep {
    /// How many trials the warm-ups and this many repetitions take.
    pub(super) fn trials_for(&self, repetitions: u32) -> u32 {
        self.trials_per_round() * (self.spec.warmup + repetitions)
    }

    pub(super) fn build_count(&self) -> u32 {
        self.spec.builds.len().max(1) as u32
    }

    fn trials_per_round(&self) -> u32 {
        self.cells.len() as u32 * self.build_count()
    }
}

/// Each axis, with whether the listed cells have it. They lack those that a search chooses, unless
/// a setup or teardown step runs for each of their values.
pub(crate) fn listed_axes(spec: &ScenarioSpec) -> impl Iterator<Item = (&Axis, bool)> {
    let is_prepared = |axis: &Axis| {
        spec.setup
            .iter()
            .chain(&spec.teardown)
            .any(|it| it.is_for_each(&axis.name))
    };
    (spec.searched_axes()).map(move |(axis, is_searched)| (axis, !is_searched || is_prepared(axis)))
}

/// The values of the listed cell with this number.
pub(crate) fn cell_values(spec: &ScenarioSpec, mut number: u32) -> Parameters {
    let value = |axis: &Axis| {
        let length = axis.values.len() as u32;
        let value = axis.values.get(number.checked_rem(length)? as usize)?;
        number /= length;
        Some((axis.name.clone(), value.clone()))
    };
    let axes = Vec::from_iter(listed_axes(spec).filter(|it| it.1).map(|it| it.0));
    Parameters(axes.into_iter().rev().filter_map(value).collect())
}

impl Strategy for Sweep {
    fn max_trials(&self) -> u64 {
        let rounds = u64::from(self.spec.warmup) + u64::from(self.repetitions);
        rounds.saturating_mul(self.cells.len() as u64 * u64::from(self.build_count()))
    }

    fn repetitions(&self, _: u32) -> u32 {
        self.repetitions
    }

    fn repetition_limit(&self) -> Option<u32> {
        None
    }

    fn chosen_trials(&self) -> u32 {
        self.trials_for(self.repetitions)
    }

    /// Each round goes through all cells, and within a cell through all builds. The builds' order
    /// is reversed every other round and rotated every second, as in AB BA, so that a machine's
    /// drift favours none of them.
    fn trial(&self, number: u32) -> Option<Trial> {
        let (builds, per_round) = (self.build_count(), self.trials_per_round());
        let (round, turn) = (number / per_round, number % per_round);
        let repetition = round.checked_sub(self.spec.warmup).unwrap_or(round);
        let position = match repetition % 2 {
            0 => turn % builds,
            _ => builds - 1 - turn % builds,
        };
        (number < self.chosen_trials()).then_some(Trial {
            number,
            is_warmup: round < self.spec.warmup,
            repetition,
            build: (position + repetition / 2) % builds,
            cell: turn / builds,
            choice: None,
        })
    }

    fn repetitions_of(&self, trial: Trial) -> Box<dyn Iterator<Item = u32> + '_> {
        let (builds, per_round) = (self.build_count(), self.trials_per_round() as usize);
        let starts = (trial.cell * builds..self.chosen_trials()).step_by(per_round);
        let of_cell = starts.flat_map(move |start| start..start + builds);
        let of_cell = of_cell.filter_map(|number| self.trial(number));
        Box::new(of_cell.filter_map(move |it| (it.build == trial.build).then_some(it.number)))
    }

    fn builds(&self) -> &[Build] {
        &self.spec.builds
    }

    fn cell(&self, key: u32) -> Option<Parameters> {
        Some(cell_values(&self.spec, *self.cells.get(key as usize)?))
    }

    fn decide(&self, _: &Observations) -> Decision {
        Decision::Conclude
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sweep(builds: &str, cells: &[u32], warmup: u32, repetitions: u32) -> Sweep {
        let builds = Vec::from_iter(builds.chars().map(|name| json!({"name": name})));
        let matrix = json!([{"name": "n", "values": [1, 2, 3]}]);
        let spec = json!({"steps": [], "builds": builds, "matrix": matrix, "warmup": warmup});
        Sweep {
            spec: serde_json::from_value(spec).unwrap(),
            cells: cells.into(),
            repetitions,
        }
    }

    #[test]
    fn trials_go_round_the_cells_and_alternate_the_builds() {
        for (sweep, expected) in [
            (sweep("", &[0, 2], 0, 2), "1 3 1 3"),
            (sweep("AB", &[0], 0, 4), "A1 B1 B1 A1 B1 A1 A1 B1"),
            (sweep("AB", &[0, 1], 0, 2), "A1 B1 A2 B2 B1 A1 B2 A2"),
            (sweep("ABC", &[1], 0, 3), "A2 B2 C2 C2 B2 A2 B2 C2 A2"),
            (sweep("AB", &[0], 1, 2), "(A1) (B1) A1 B1 B1 A1"),
        ] {
            let show = |trial: Trial| {
                let build = sweep.builds().get(trial.build as usize);
                let cell = sweep.cell(trial.cell).unwrap();
                let text = format!("{}{}", build.map_or("", |it| &it.name), cell.0["n"]);
                if trial.is_warmup {
                    format!("({text})")
                } else {
                    text
                }
            };
            let trials = Vec::from_iter((0..).map_while(|it| sweep.trial(it)).map(show));
            assert_eq!(trials.join(" "), expected);
            assert_eq!(trials.len(), sweep.chosen_trials() as usize);
        }
    }

    #[test]
    fn the_repetitions_of_a_trial_are_all_those_of_its_build_and_cell() {
        let sweep = sweep("ABC", &[0, 2], 1, 5);
        let all = Vec::from_iter((0..).map_while(|it| sweep.trial(it)));
        for trial in &all {
            let same = all
                .iter()
                .filter(|it| (it.build, it.cell) == (trial.build, trial.cell));
            assert!(sweep.repetitions_of(*trial).eq(same.map(|it| it.number)));
        }
    }
}
