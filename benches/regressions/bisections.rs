//! How often a bisection of 256 candidates blames the right one, and in how many trials.

use std::collections::BTreeSet;
use std::ops::Range;

use benchfold_statistics::{Assessment, Bisection, CompareOptions, Direction, Next, Pair, Random};

use crate::noise::{Recording, Shape};
use crate::{SLOWDOWN, heading, row, share};

const CANDIDATES: usize = 256;
const MAX_TRIALS: usize = 400;
/// The constants of the search were chosen on seeds below these.
const SEEDS: Range<u64> = 2000..2500;

#[derive(Clone, Copy, PartialEq)]
enum Truth {
    Steps(usize),
    Slope,
    /// Three times the slowdown, which is taken back, and then a step.
    Detour,
}

struct Outcome {
    assessment: Assessment,
    steps: Vec<usize>,
    trials: usize,
    builds: usize,
}

pub(crate) fn evaluate(recordings: &[Recording]) {
    let drifting = Recording::of("drifting", include_str!("same-code.csv"));
    heading(&[
        "Noise",
        "Truth",
        "Right",
        "Wrong",
        "Narrowed",
        "Range misses",
        "Gradual",
        "Not reproduced",
        "Trials",
        "Builds",
        "Change in interval",
    ]);
    let normal = |random: &mut Random| Shape::Normal.runs(0.05, MAX_TRIALS, random);
    for truth in [
        Truth::Steps(1),
        Truth::Steps(0),
        Truth::Steps(2),
        Truth::Slope,
    ] {
        report("Independent, 5%", truth, 0.0, &normal);
    }
    report("The same, slow builds", Truth::Steps(1), 20.0, &normal);
    // One trial in twenty is slower by as much as the step.
    let spiky = |count| {
        move |random: &mut Random| {
            let runs = Shape::Normal.runs(0.01, count, random).into_iter();
            Vec::from_iter(runs.map(|it| {
                if random.below(20) == 0 {
                    it * SLOWDOWN
                } else {
                    it
                }
            }))
        }
    };
    report("1%, with spikes", Truth::Steps(1), 0.0, &spiky(MAX_TRIALS));
    report("The same, 24 trials", Truth::Steps(1), 0.0, &spiky(24));
    report("5%, 40 trials", Truth::Steps(1), 0.0, &|random| {
        Shape::Normal.runs(0.05, 40, random)
    });
    let quiet = |random: &mut Random| Shape::Normal.runs(0.01, MAX_TRIALS, random);
    for truth in [
        Truth::Steps(1),
        Truth::Steps(2),
        Truth::Steps(3),
        Truth::Slope,
        Truth::Detour,
    ] {
        report("Independent, 1%", truth, 0.0, &quiet);
    }
    for recording in [&drifting].into_iter().chain(recordings) {
        // From any run on, and round again.
        let recorded = |random: &mut Random| {
            let runs = &recording.programs[random.below(recording.programs.len())];
            let all = runs.iter().copied().cycle().skip(random.below(runs.len()));
            all.take(MAX_TRIALS).collect()
        };
        for truth in [Truth::Steps(1), Truth::Steps(0)] {
            report(
                &format!("Recorded, {}", recording.name),
                truth,
                0.0,
                &recorded,
            );
        }
    }
}

fn report(noise: &str, truth: Truth, build_cost: f64, runs: &dyn Fn(&mut Random) -> Vec<f64>) {
    let bisect = |seed| {
        let random = &mut Random(seed);
        bisect(truth, build_cost, &runs(random), random)
    };
    let all = Vec::from_iter(SEEDS.map(bisect));
    let of = |holds: &dyn Fn(&Assessment, &[usize]) -> bool| {
        share(all.iter().map(|it| holds(&it.assessment, &it.steps)))
    };
    let median = |count: fn(&Outcome) -> usize| {
        let mut counts = Vec::from_iter(all.iter().map(count));
        counts.sort_unstable();
        counts[counts.len() / 2].to_string()
    };
    let (name, change) = match truth {
        Truth::Steps(0) => ("no change".to_owned(), 0.0),
        Truth::Steps(1) => ("a step".to_owned(), SLOWDOWN - 1.0),
        Truth::Steps(count) => (format!("{count} steps"), SLOWDOWN.powi(count as i32) - 1.0),
        Truth::Detour => ("a detour, then a step".to_owned(), SLOWDOWN - 1.0),
        Truth::Slope => ("a slope".to_owned(), SLOWDOWN * SLOWDOWN - 1.0),
    };
    row(&[
        noise,
        &name,
        &of(&|it, steps| {
            it.next == Next::Found
                && (it.suspects == steps || truth == Truth::Detour && it.suspects == steps[1..])
        }),
        &of(&|it, steps| {
            it.next == Next::Found && it.suspects.iter().any(|it| !steps.contains(it))
        }),
        &of(&|it, _| it.next == Next::Narrowed),
        &of(&|it, steps| {
            it.next == Next::Narrowed && steps.iter().any(|at| !it.suspects.contains(at))
        }),
        &of(&|it, _| it.is_gradual),
        &of(&|it, _| it.next == Next::NotReproduced),
        &median(|it| it.trials),
        &median(|it| it.builds),
        &of(&|it, _| {
            it.change
                .interval
                .is_some_and(|(low, high)| (low..=high).contains(&change))
        }),
    ]);
}

/// `noise` has a factor for each trial that may run.
fn bisect(truth: Truth, build_cost: f64, noise: &[f64], random: &mut Random) -> Outcome {
    let mut steps = BTreeSet::new();
    while matches!(truth, Truth::Steps(count) if steps.len() < count) {
        steps.insert(1 + random.below(CANDIDATES - 1));
    }
    let mut mended = 0;
    if truth == Truth::Detour {
        mended = CANDIDATES / 2 + random.below(CANDIDATES / 4);
        steps = [
            1 + random.below(mended - 1),
            mended + 1 + random.below(CANDIDATES - mended - 1),
        ]
        .into();
    }
    let level = |candidate: usize| match truth {
        Truth::Steps(_) => SLOWDOWN.powi(steps.range(..=candidate).count() as i32),
        Truth::Detour => match steps.range(..=candidate).count() {
            1 if candidate < mended => SLOWDOWN.powi(3),
            count => SLOWDOWN.powi(i32::from(count == 2)),
        },
        Truth::Slope => SLOWDOWN.powf(2.0 * candidate as f64 / (CANDIDATES - 1) as f64),
    };
    let mut pairs = Vec::<Pair>::new();
    loop {
        let trials = 2 * pairs.len();
        let assessment = Bisection {
            candidates: CANDIDATES,
            pairs: &pairs,
            skipped: &BTreeSet::new(),
            better: Direction::Lower,
            threshold: CompareOptions::THRESHOLD,
            resolution: 0.0,
            comparisons: 1,
            build_cost: Some(build_cost),
            is_last: trials == noise.len(),
        }
        .assess();
        let Next::Measure(purpose, candidates) = assessment.next else {
            return Outcome {
                builds: BTreeSet::from_iter(pairs.iter().flat_map(|it| it.candidates)).len(),
                steps: Vec::from_iter(steps),
                assessment,
                trials,
            };
        };
        let sample = |at: usize| level(candidates[at]) * noise[trials + (at + pairs.len()) % 2];
        let values = [0, 1].map(sample);
        pairs.push(Pair {
            candidates,
            values,
            purpose,
        });
    }
}
