//! How often a gate is right, and what it spends.

use benchfold_statistics::{
    CompareInput, CompareOptions, Direction, Finding, Look, Random, compare, compare_all,
};

use crate::noise::{Recording, Suite};
use crate::rivals::MannWhitney;
use crate::{SLOWDOWN, heading, mean, row, share, slowed};

/// The repetitions at each look of a Run with `repetitions: 5` and `maxRepetitions: 30`.
const LOOKS: [usize; 4] = [5, 10, 20, 30];
const MOST: usize = LOOKS[3];
const METRICS: usize = 500;

/// The samples of base and of head.
type Sides = [Vec<f64>; 2];

pub(crate) fn evaluate(recordings: &[Recording]) {
    let real = recordings.iter().map(|it| {
        let windows = it.programs.iter().flat_map(|runs| runs.windows(2 * MOST));
        (it.name.clone(), Vec::from_iter(windows.map(alternated)))
    });
    let scaled = recordings.iter().map(|it| {
        let random = &mut Random(7);
        let cases = (0..20_000).map(|_| alternated(&it.scaled(2 * MOST, random)));
        (format!("{}, scaled to 2%", it.name), cases.collect())
    });
    let modelled = Suite::mixed().map(|(name, suite)| {
        let random = &mut Random(1);
        let cases = (0..20_000).map(|_| alternated(&suite.runs(2 * MOST, random)));
        (name, cases.collect())
    });
    let noises = Vec::from_iter(real.chain(scaled).chain(modelled));
    heading(&[
        "Gate",
        "Noise",
        "Same build: fails",
        "passes",
        "trials",
        "Slower: fails",
        "passes",
        "trials",
        "A run in four 40% slower: fails",
        "passes",
        "trials",
    ]);
    for (name, cases) in &noises {
        one_metric(name, cases);
    }
    heading(&[
        "Noise",
        "Any of 500 fails",
        "trials a cell",
        "Mann-Whitney",
        "One slower among them found",
    ]);
    for (name, cases) in &noises {
        many_metrics(name, cases);
    }
    heading(&[
        "Noise",
        "Usual noise",
        "Detectable with 10 pairs",
        "found",
        "Five a side, in blocks: false",
    ]);
    for (name, cases) in &noises {
        detectable(name, cases);
    }
}

/// Deals consecutive runs out as a Run does: AB BA BA AB.
fn alternated(runs: &[f64]) -> Sides {
    let pairs = || runs.chunks(2).enumerate();
    [0, 1].map(|side| Vec::from_iter(pairs().map(|(at, two)| two[(side + at.div_ceil(2)) % 2])))
}

fn options(look: Look) -> CompareOptions {
    CompareOptions {
        paired: true,
        look,
        ..CompareOptions::new(Direction::Lower)
    }
}

/// The findings of a Run with a cell for each case, and the mean trials of a cell.
fn gate(cases: &[&Sides]) -> (Vec<Finding>, f64) {
    let (mut counts, mut findings) = (
        vec![0; cases.len()],
        vec![Finding::Inconclusive; cases.len()],
    );
    for repetitions in LOOKS {
        let open = counts.iter_mut().zip(&findings);
        for (count, _) in open.filter(|(_, it)| **it == Finding::Inconclusive) {
            *count = repetitions;
        }
        let inputs = cases
            .iter()
            .zip(&counts)
            .map(|([base, head], &count)| CompareInput {
                base: &base[..count],
                head: &head[..count],
                options: options(if count < MOST {
                    Look::Interim
                } else {
                    Look::Last
                }),
            });
        findings = Vec::from_iter(
            compare_all(&Vec::from_iter(inputs))
                .iter()
                .map(|it| it.finding),
        );
        if findings.contains(&Finding::Regression) {
            break;
        }
    }
    (findings, mean(counts.iter().map(|it| 2.0 * *it as f64)))
}

fn slower([base, head]: &Sides) -> Sides {
    [base.clone(), slowed(head, 0, SLOWDOWN)]
}

fn one_metric(noise: &str, same: &[Sides]) {
    let slow = Vec::from_iter(same.iter().map(slower));
    let random = &mut Random(8);
    let sometimes = Vec::from_iter(same.iter().map(|[base, head]| {
        let run = |it: &f64| if random.below(4) == 0 { it * 1.4 } else { *it };
        [base.clone(), head.iter().map(run).collect()]
    }));
    let score = |name: &str, judge: &dyn Fn(&Sides) -> (Finding, f64)| {
        let [same, slow, sometimes] = [same, &slow, &sometimes].map(|cases| {
            let all = Vec::from_iter(cases.iter().map(judge));
            let has = |wanted: &[Finding]| share(all.iter().map(|(it, _)| wanted.contains(it)));
            let passes = has(&[Finding::Unchanged, Finding::Improvement]);
            let trials = mean(all.iter().map(|(_, trials)| *trials));
            format!("{} | {passes} | {trials:.1}", has(&[Finding::Regression]))
        });
        row(&[name, noise, &same, &slow, &sometimes]);
    };
    score("5 to 30 pairs", &|case| {
        let (findings, trials) = gate(&[case]);
        (findings[0], trials)
    });
    score("5 pairs", &|[base, head]| {
        (
            compare(&base[..5], &head[..5], &options(Look::Only)).finding,
            10.0,
        )
    });
    for count in [10, MOST] {
        let test = MannWhitney::for_runs_a_side(count);
        score(&format!("Mann-Whitney, {count} a side"), &|[base, head]| {
            let is_slower = test.is_slower(&base[..count], &head[..count]);
            (
                [Finding::Unchanged, Finding::Regression][usize::from(is_slower)],
                2.0 * count as f64,
            )
        });
    }
}

fn many_metrics(noise: &str, cases: &[Sides]) {
    let (random, test) = (&mut Random(2), MannWhitney::for_runs_a_side(10));
    let outcomes = Vec::from_iter((0..200).map(|_| {
        let mut cells = Vec::from_iter((0..METRICS).map(|_| &cases[random.below(cases.len())]));
        let is_red = cells
            .iter()
            .any(|[base, head]| test.is_slower(&base[..10], &head[..10]));
        let ((findings, trials), slow) = (gate(&cells), slower(cells[0]));
        cells[0] = &slow;
        let is_found = gate(&cells).0[0] == Finding::Regression;
        (
            [findings.contains(&Finding::Regression), is_red, is_found],
            trials,
        )
    }));
    let [ours, theirs, found] = [0, 1, 2].map(|at| share(outcomes.iter().map(|(it, _)| it[at])));
    let trials = format!("{:.1}", mean(outcomes.iter().map(|(_, it)| *it)));
    row(&[noise, &ours, &trials, &theirs, &found]);
}

/// Whether ten pairs find the change that the ten before them called detectable.
fn detectable(noise: &str, cases: &[Sides]) {
    let any_change = CompareOptions {
        threshold: 0.0,
        ..options(Look::Only)
    };
    let outcomes = Vec::from_iter(cases.iter().map(|[base, head]| {
        let first = compare(&base[..10], &head[..10], &any_change);
        let (noise, size) = first.noise.zip(first.detectable).unwrap();
        let next = compare(
            &base[10..20],
            &slowed(&head[10..20], 0, 1.0 + size),
            &any_change,
        );
        (noise, size, next.finding == Finding::Regression)
    }));
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        format!("{:.1}%", 100.0 * values[values.len() / 2])
    };
    let in_blocks = cases.iter().map(|[runs, _]| {
        let unpaired = CompareOptions::new(Direction::Lower);
        compare(&runs[..5], &runs[5..10], &unpaired).finding == Finding::Regression
    });
    row(&[
        noise,
        &median(outcomes.iter().map(|it| it.0).collect()),
        &median(outcomes.iter().map(|it| it.1).collect()),
        &share(outcomes.iter().map(|it| it.2)),
        &share(in_blocks),
    ]);
}
