//! Whole bisections of made-up histories. `benches/regressions` measures the rates.

use std::collections::BTreeSet;

use super::noise;
use crate::{Assessment, Bisection, Direction, Next, Pair, Purpose};

struct History<'a> {
    candidates: usize,
    /// A candidate's sample in the trial with this number.
    sample: &'a dyn Fn(usize, usize) -> f64,
    broken: &'a [usize],
    better: Direction,
    max_trials: usize,
    build_cost: f64,
}

impl<'a> History<'a> {
    fn of(sample: &'a dyn Fn(usize, usize) -> f64) -> Self {
        Self {
            candidates: 64,
            sample,
            broken: &[],
            better: Direction::Lower,
            max_trials: 400,
            build_cost: 0.0,
        }
    }

    fn bisect(&self) -> (Assessment, Vec<Pair>) {
        let (mut pairs, mut skipped) = (Vec::new(), BTreeSet::new());
        loop {
            let assessment = Bisection {
                candidates: self.candidates,
                pairs: &pairs,
                skipped: &skipped,
                better: self.better,
                threshold: 0.05,
                resolution: 0.0,
                comparisons: 1,
                build_cost: Some(self.build_cost),
                is_last: 2 * pairs.len() >= self.max_trials,
            }
            .assess();
            let Next::Measure(purpose, candidates) = assessment.next else {
                return (assessment, pairs);
            };
            assert!(candidates[0] < candidates[1] && candidates[1] < self.candidates);
            match candidates.iter().find(|it| self.broken.contains(it)) {
                Some(broken) => assert!(skipped.insert(*broken), "{broken} is tried again"),
                None => pairs.push(Pair {
                    values: [0, 1].map(|at| (self.sample)(candidates[at], 2 * pairs.len() + at)),
                    candidates,
                    purpose,
                }),
            }
        }
    }
}

/// A fifth slower from each of these candidates on.
fn level(steps: &[usize], candidate: usize) -> f64 {
    100.0
        * libm::pow(
            1.2,
            steps.iter().filter(|it| **it <= candidate).count() as f64,
        )
}

#[test]
fn a_step_is_found_wherever_it_is_and_checked_against_its_parent() {
    for step in 1..64 {
        let sample = |at, trial| level(&[step], at) * noise(step, trial, 0.03);
        let (found, pairs) = History::of(&sample).bisect();
        assert_eq!(
            (found.next, &found.suspects[..]),
            (Next::Found, &[step][..])
        );
        assert!((found.culprits[0].1.change.unwrap() - 0.2).abs() < 0.1);
        let is_check =
            |it: &&Pair| (it.purpose, it.candidates) == (Purpose::Check, [step - 1, step]);
        assert!(pairs.iter().filter(is_check).count() >= 3);
    }
}

#[test]
fn a_machine_that_slows_down_meanwhile_changes_nothing() {
    for seed in 0..20 {
        for steps in [&[][..], &[17]] {
            let drift =
                |trial: usize| if trial < 10 + seed { 1.0 } else { 1.5 } + trial as f64 / 200.0;
            let sample = |at, trial| level(steps, at) * drift(trial) * noise(seed, trial, 0.02);
            let (found, _) = History::of(&sample).bisect();
            assert_eq!(found.suspects, steps, "{seed}");
        }
    }
}

#[test]
fn nobody_is_blamed_for_no_change_or_for_a_gain() {
    for seed in 0..100 {
        let sample = |at, trial| noise(seed, trial, 0.05) / level(&[30][..seed % 2], at);
        let (found, _) = History::of(&sample).bisect();
        assert!(found.next != Next::Found && !found.is_reproduced, "{seed}");
    }
}

#[test]
fn two_steps_give_two_culprits_and_a_slope_gives_none() {
    for seed in 0..10 {
        let steps = [5 + seed, 15 + 2 * seed - seed % 2 * (9 + seed)];
        let sample = |at, trial| level(&steps, at) * noise(seed, trial, 0.01);
        let (found, _) = History::of(&sample).bisect();
        assert_eq!((found.next, &found.suspects[..]), (Next::Found, &steps[..]));
        assert!((found.change.change.unwrap() - 0.44).abs() < 0.04);

        let sample = |at, trial| (100.0 + at as f64 / 2.0) * noise(seed, trial, 0.01);
        let (found, _) = History::of(&sample).bisect();
        assert!(found.next == Next::Narrowed && found.is_gradual && found.culprits.is_empty());
    }
}

#[test]
fn broken_candidates_widen_the_range_only_if_they_hide_the_step() {
    let sample = |at, trial| level(&[40], at) * noise(1, trial, 0.02);
    for (broken, next, suspects) in [
        (&[31, 32, 33, 41][..], Next::Found, &[40][..]),
        (&[39], Next::Narrowed, &[39, 40]),
        (&[38, 39, 40, 41], Next::Narrowed, &[38, 39, 40, 41, 42]),
    ] {
        let (found, _) = History {
            broken,
            ..History::of(&sample)
        }
        .bisect();
        assert_eq!((found.next, &found.suspects[..]), (next, suspects));
    }
}

#[test]
fn the_range_holds_the_step_whenever_the_trials_run_out() {
    for max_trials in (2..30).step_by(2) {
        let sample = |at, trial| level(&[23], at) * noise(max_trials, trial, 0.04);
        let (found, pairs) = History {
            max_trials,
            ..History::of(&sample)
        }
        .bisect();
        assert!(
            found.suspects.contains(&23) && 2 * pairs.len() <= max_trials,
            "{found:?}"
        );
    }
}

#[test]
fn fewer_candidates_are_built_if_that_is_slow() {
    let built = |build_cost| {
        let count = |seed| {
            let sample = |at, trial| level(&[3 * seed + 1], at) * noise(seed, trial, 0.1);
            let (_, pairs) = History {
                build_cost,
                ..History::of(&sample)
            }
            .bisect();
            BTreeSet::from_iter(pairs.iter().flat_map(|it| it.candidates)).len()
        };
        (0..20).map(count).sum::<usize>()
    };
    assert!(built(20.0) < built(0.0));
}

#[test]
fn any_values_will_do() {
    for (good, bad, better) in [
        (0.0, 3.0, Direction::Lower),
        (3.0, 0.0, Direction::Higher),
        (-10.0, -5.0, Direction::Lower),
        (1.0, -1.0, Direction::Higher),
        (1e-300, 2e-300, Direction::Lower),
        (f64::MAX, f64::MAX / 2.0, Direction::Higher),
        (1.0, 1e12, Direction::Lower),
    ] {
        let sample = |at, _| if at < 9 { good } else { bad };
        let (found, _) = History {
            better,
            ..History::of(&sample)
        }
        .bisect();
        assert_eq!(
            (found.next, &found.suspects[..]),
            (Next::Found, &[9][..]),
            "{good} {bad}"
        );
        let (same, _) = History {
            better,
            ..History::of(&|_, _| good)
        }
        .bisect();
        assert_eq!(same.next, Next::NotReproduced, "{good}");
    }
}

#[test]
fn a_clear_change_stays_confirmed() {
    for seed in 0..10 {
        let sample = |at, trial| level(&[40], at) * noise(seed, trial, 0.01);
        for max_trials in (10..30).step_by(4) {
            let (found, _) = History {
                max_trials,
                ..History::of(&sample)
            }
            .bisect();
            assert!(
                found.is_reproduced && found.suspects.contains(&40),
                "{seed} {max_trials} {found:?}"
            );
        }
    }
}

#[test]
fn a_step_that_was_taken_back_hides_no_other_and_mixes_up_no_figure() {
    for (levels, culprits) in [
        ([100.0, 150.0, 120.0, 120.0], &[(20, 0.5)][..]),
        ([100.0, 160.0, 100.0, 115.0], &[(20, 0.6), (55, 0.15)]),
        ([100.0, 130.0, 100.0, 120.0], &[(20, 0.3), (55, 0.2)]),
    ] {
        for seed in 0..5 {
            let level = |at| levels[[20, 40, 55].iter().filter(|it| **it <= at).count()];
            let (found, _) =
                History::of(&|at, trial| level(at) * noise(seed, trial, 0.01)).bisect();
            assert_eq!(
                found.suspects,
                Vec::from_iter(culprits.iter().map(|it| it.0)),
                "{levels:?} {seed}"
            );
            let changes = found.culprits.iter().map(|it| &it.1).chain([&found.change]);
            let truths = culprits
                .iter()
                .map(|it| it.1)
                .chain([levels[3] / 100.0 - 1.0]);
            assert!(
                changes
                    .zip(truths)
                    .all(|(it, truth)| (it.change.unwrap() - truth).abs() < 0.04),
                "{found:?}"
            );
        }
    }
}
