//! The regression gate: a sweep that doubles the repetitions of a cell, up to `maxRepetitions`,
//! while one of its comparisons is inconclusive.

use std::collections::BTreeSet;
use std::ops::Range;

use benchfold_events::{Build, Comparison, Indexes, Parameters, Progress, Verdict};
use itertools::Itertools;

use super::sweep::Sweep;
use super::{Decision, Observations, Strategy, Trial};
use crate::inspect::checks_of;
use crate::template::pairs;

#[derive(Debug)]
pub(super) struct Gate {
    /// The trials, if every cell needs all of `maxRepetitions`.
    sweep: Sweep,
    /// The repetitions that every cell gets.
    common: u32,
    /// The batches after those. Each has only cells of the one before.
    partial: Vec<Batch>,
}

/// The rounds of the sweep for some repetitions, without the cells that are settled.
#[derive(Debug)]
struct Batch {
    trials: Range<u32>,
    repetitions: Range<u32>,
    cells: Vec<u32>,
}

impl Gate {
    pub(super) fn new(sweep: Sweep, first: u32, progress: &Progress) -> Self {
        let (max, chosen) = (sweep.repetitions, progress.repetitions.unwrap_or(first));
        let next = |count: &u32| (*count < chosen.min(max)).then(|| doubled(*count, max));
        let ends = std::iter::successors(Some(first), next).collect_vec();
        let ends = &ends[(ends.len() - 1).saturating_sub(progress.repeated_cells.len())..];
        let mut gate = Self {
            sweep,
            common: ends[0],
            partial: Vec::new(),
        };
        for ((&from, &to), cells) in ends.iter().tuple_windows().zip(&progress.repeated_cells) {
            let is_cell = |key: &u32| (*key as usize) < gate.sweep.cells.len();
            let cells = cells.iter().take_while(is_cell).collect_vec();
            let start = gate.chosen_trials();
            let count = (to - from) * cells.len() as u32 * gate.sweep.build_count();
            gate.partial.push(Batch {
                trials: start..start + count,
                repetitions: from..to,
                cells,
            });
        }
        gate
    }
}

fn doubled(repetitions: u32, max: u32) -> u32 {
    repetitions.saturating_mul(2).min(max)
}

impl Strategy for Gate {
    fn max_trials(&self) -> u64 {
        self.sweep.max_trials()
    }

    fn repetitions(&self, cell: u32) -> u32 {
        let mut batches = self.partial.iter();
        let last = batches.rfind(|it| it.cells.binary_search(&cell).is_ok());
        last.map_or(self.common, |it| it.repetitions.end)
    }

    fn repetition_limit(&self) -> Option<u32> {
        Some(self.sweep.repetitions)
    }

    fn chosen_trials(&self) -> u32 {
        let last = self.partial.last();
        last.map_or_else(|| self.sweep.trials_for(self.common), |it| it.trials.end)
    }

    fn trial(&self, number: u32) -> Option<Trial> {
        if number < self.sweep.trials_for(self.common) {
            return self.sweep.trial(number);
        }
        let batch = self.partial.iter().find(|it| it.trials.contains(&number))?;
        let (builds, cells) = (self.sweep.build_count(), batch.cells.len() as u32);
        let offset = number - batch.trials.start;
        let round = batch.repetitions.start + offset / builds / cells;
        let cell = batch.cells[(offset / builds % cells) as usize];
        let in_sweep = self.sweep.trials_for(round) + cell * builds + offset % builds;
        (self.sweep.trial(in_sweep)).map(|it| Trial { number, ..it })
    }

    fn repetitions_of(&self, trial: Trial) -> Box<dyn Iterator<Item = u32> + '_> {
        let (builds, end) = (self.sweep.build_count(), self.sweep.trials_for(self.common));
        let of_cell = move |batch: &Batch| {
            let first =
                batch.trials.start + builds * batch.cells.binary_search(&trial.cell).ok()? as u32;
            let starts = (first..batch.trials.end).step_by(batch.cells.len() * builds as usize);
            Some(starts.flat_map(move |start| start..start + builds))
        };
        let added = self.partial.iter().filter_map(of_cell).flatten();
        let added =
            added.filter(move |at| self.trial(*at).is_some_and(|it| it.build == trial.build));
        let common = self.sweep.repetitions_of(trial);
        Box::new(common.take_while(move |at| *at < end).chain(added))
    }

    fn builds(&self) -> &[Build] {
        self.sweep.builds()
    }

    fn cell(&self, key: u32) -> Option<Parameters> {
        self.sweep.cell(key)
    }

    fn decide(&self, observed: &Observations) -> Decision {
        let judgement = (observed.judge)(observed.results);
        let most = (self.partial.last()).map_or(self.common, |it| it.repetitions.end);
        let (all, max) = (self.sweep.cells.len() as u32, self.sweep.repetitions);
        if most == max || observed.has_failure || judgement.verdict == Some(Verdict::Fail) {
            return Decision::Conclude;
        }
        let open =
            checks_of(&judgement).filter(|it| it.comparison == Some(Comparison::Inconclusive));
        let open = BTreeSet::from_iter(open.map(|it| pairs(&it.parameters).collect_vec()));
        let mut cells = Indexes::default();
        for key in (0..all).filter(|key| self.repetitions(*key) == most) {
            if self
                .cell(key)
                .is_some_and(|it| open.contains(&pairs(&it).collect_vec()))
            {
                cells.insert(key, key);
            }
        }
        match cells.count() {
            0 => Decision::Conclude,
            count => Decision::RepeatUpTo(doubled(most, max), (count < all).then_some(cells)),
        }
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::{Judgement, ObjectiveResult, Progress};
    use serde_json::json;

    use super::*;

    /// Two builds, one warm-up, and from 3 to 20 repetitions.
    fn gate(progress: &Progress) -> Box<dyn Strategy> {
        let spec = json!({
            "steps": [], "builds": [{"name": "A"}, {"name": "B"}],
            "warmup": 1, "repetitions": 3, "analysis": {"maxRepetitions": 20},
        });
        let spec = serde_json::from_value(spec).unwrap();
        crate::strategy::for_run(&spec, &[0].into(), progress)
    }

    #[test]
    fn repetitions_double_only_while_they_could_change_the_verdict() {
        use Comparison::{Inconclusive, Unchanged};
        use Decision::{Conclude, RepeatUpTo};
        let open = Verdict::Inconclusive;
        for (repetitions, has_failure, verdict, comparison, expected) in [
            (None, false, open, Some(Inconclusive), RepeatUpTo(6, None)),
            (
                Some(6),
                false,
                open,
                Some(Inconclusive),
                RepeatUpTo(12, None),
            ),
            (
                Some(12),
                false,
                open,
                Some(Inconclusive),
                RepeatUpTo(20, None),
            ),
            (Some(20), false, open, Some(Inconclusive), Conclude),
            (None, true, open, Some(Inconclusive), Conclude),
            (None, false, Verdict::Fail, Some(Inconclusive), Conclude),
            (None, false, Verdict::Pass, Some(Unchanged), Conclude),
            (None, false, open, None, Conclude),
        ] {
            let mut objective = ObjectiveResult::default();
            objective.worst.comparison = comparison;
            let observed = Observations {
                has_failure,
                is_compared: true,
                seed: 0,
                failed_builds: &[],
                results: &[],
                trial_of: &|_| None,
                judge: &|_| Judgement {
                    verdict: Some(verdict),
                    objectives: vec![objective.clone()],
                    ..Judgement::default()
                },
            };
            let progress = Progress {
                repetitions,
                ..Progress::default()
            };
            assert_eq!(gate(&progress).decide(&observed), expected);
        }
    }

    #[test]
    fn a_recorded_decision_adds_trials_and_changes_none() {
        let mut progress = Progress::default();
        let before = gate(&progress);
        assert!(Decision::RepeatUpTo(6, None).record(&mut progress));
        let after = gate(&progress);
        assert_eq!((before.chosen_trials(), after.chosen_trials()), (8, 14));
        assert_eq!(after.max_trials(), 42);
        assert!((0..8).all(|number| before.trial(number) == after.trial(number)));
    }

    #[test]
    fn only_the_cells_in_doubt_get_more_repetitions() {
        let spec = json!({
            "steps": [], "builds": [{"name": "A"}, {"name": "B"}],
            "matrix": [{"name": "n", "values": [1, 2, 3, 4]}], "analysis": {"maxRepetitions": 7},
        });
        let spec = serde_json::from_value(spec).unwrap();
        let gate = |it: &Progress| crate::strategy::for_run(&spec, &[0, 2, 3].into(), it);
        let mut progress = Progress::default();
        // A cell that was left out does not come back.
        for in_doubt in [&[1, 3, 4][..], &[1, 4], &[3, 4]] {
            let check = |n| json!({"comparison": "Inconclusive", "parameters": {"n": n}});
            let checks = Vec::from_iter(in_doubt.iter().map(check));
            let judgement = json!({"objectives": [{"name": "it", "checks": checks}]});
            let decision = gate(&progress).decide(&Observations {
                has_failure: false,
                is_compared: true,
                seed: 0,
                failed_builds: &[],
                results: &[],
                trial_of: &|_| None,
                judge: &|_| serde_json::from_value(judgement.clone()).unwrap(),
            });
            assert!(decision.record(&mut progress));
        }
        assert_eq!(json!(progress.repeated_cells), json!(["0,2", "2"]));
        let gate = gate(&progress);
        let all = Vec::from_iter((0..).map_while(|it| gate.trial(it)));
        let show = |it: &Trial| format!("{}{}", gate.builds()[it.build as usize].name, it.cell);
        assert_eq!(
            all[12..].iter().map(show).join(" "),
            "B0 A0 B2 A2 A0 B0 A2 B2 A2 B2 B2 A2 B2 A2"
        );
        assert_eq!([0, 1, 2].map(|cell| gate.repetitions(cell)), [4, 2, 7]);
        for trial in &all {
            let same = (all.iter()).filter(|it| (it.build, it.cell) == (trial.build, trial.cell));
            assert!(gate.repetitions_of(*trial).eq(same.map(|it| it.number)));
        }
    }
}
