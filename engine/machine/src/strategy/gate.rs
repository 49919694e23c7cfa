//! The regression gate: a sweep that doubles its repetitions, up to `maxRepetitions`, while a
//! comparison is inconclusive.

use benchfold_events::{Build, Comparison, Parameters, Verdict};

use super::sweep::Sweep;
use super::{Decision, Observations, Strategy, Trial};
use crate::inspect::checks_of;

#[derive(Debug)]
pub(super) struct Gate {
    /// The trials, if all of `maxRepetitions` are needed.
    pub(super) sweep: Sweep,
    /// The repetitions that it starts with.
    pub(super) first_batch: u32,
    /// The repetitions that it has chosen so far.
    pub(super) chosen: u32,
}

impl Gate {
    /// The number of repetitions at the end of each batch.
    fn batch_ends(&self) -> impl Iterator<Item = u32> {
        let max = self.sweep.repetitions;
        let next = move |count: &u32| (*count < max).then(|| count.saturating_mul(2).min(max));
        std::iter::successors(Some(self.first_batch), next)
    }
}

impl Strategy for Gate {
    fn max_trials(&self) -> u64 {
        self.sweep.max_trials()
    }

    fn min_repetitions(&self) -> u32 {
        self.first_batch
    }

    fn max_batches(&self) -> u32 {
        self.batch_ends().count() as u32
    }

    fn chosen_trials(&self) -> u32 {
        self.sweep
            .trials_for(self.chosen.min(self.sweep.repetitions))
    }

    fn trial(&self, number: u32) -> Option<Trial> {
        self.sweep.trial(number)
    }

    fn repetitions_of(&self, trial: Trial) -> Box<dyn Iterator<Item = u32> + '_> {
        self.sweep.repetitions_of(trial)
    }

    fn builds(&self) -> &[Build] {
        self.sweep.builds()
    }

    fn cell(&self, key: u32) -> Option<Parameters> {
        self.sweep.cell(key)
    }

    fn decide(&self, observed: &Observations) -> Decision {
        let judgement = (observed.judge)(observed.results);
        let could_change = !observed.has_failure
            && judgement.verdict != Some(Verdict::Fail)
            && checks_of(&judgement).any(|it| it.comparison == Some(Comparison::Inconclusive));
        match self.batch_ends().find(|end| *end > self.chosen) {
            Some(repetitions) if could_change => Decision::RepeatUpTo(repetitions),
            _ => Decision::Conclude,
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
            (None, false, open, Some(Inconclusive), RepeatUpTo(6)),
            (Some(6), false, open, Some(Inconclusive), RepeatUpTo(12)),
            (Some(12), false, open, Some(Inconclusive), RepeatUpTo(20)),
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
                results: &[],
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
        assert!(Decision::RepeatUpTo(6).record(&mut progress));
        let after = gate(&progress);
        assert_eq!((before.chosen_trials(), after.chosen_trials()), (8, 14));
        assert_eq!((after.max_trials(), after.max_batches()), (42, 4));
        assert!((0..8).all(|number| before.trial(number) == after.trial(number)));
    }
}
