//! How often shifts in histories of 100 runs are found, and how often false ones.

use std::collections::BTreeSet;

use benchfold_statistics::{
    Cause, CommonMode, CompareOptions, Direction, History, Random, Shift, creeps, shifts,
};

use crate::noise::{Recording, Shape, Suite};
use crate::rivals::otava;
use crate::{SLOWDOWN, heading, mean, row, share, slowed};

const RUNS: usize = 100;
const THRESHOLD: f64 = CompareOptions::THRESHOLD;
/// A shift is found if it is placed within this many runs.
const TOLERANCE: usize = 3;

/// The runs of each benchmark.
type Benchmarks = Vec<Vec<f64>>;

pub(crate) fn evaluate(recordings: &[Recording]) {
    heading(&[
        "Suite",
        "Detector",
        "Steps found",
        "Alarms for a benchmark in 100 runs",
    ]);
    for recording in recordings {
        let starts = (0..=recording.programs[0].len() - RUNS).step_by(10);
        let window = |start: usize| {
            recording
                .programs
                .iter()
                .map(move |it| it[start..start + RUNS].to_vec())
        };
        suites(
            &recording.name,
            &Vec::from_iter(starts.map(|it| window(it).collect())),
        );
    }
    for (name, suite) in Suite::mixed() {
        let random = &mut Random(3);
        let all = Vec::from_iter((0..100).map(|_| suite.on_shared_machines(12, RUNS, random)));
        suites(&format!("{name}, on shared machines"), &all);
    }
    heading(&[
        "One series with a spike",
        "Detector",
        "Steps found",
        "With a false change",
    ]);
    let random = &mut Random(4);
    let mut noises = Vec::<(String, Benchmarks)>::new();
    for (recording, size) in recordings
        .iter()
        .flat_map(|it| [(it, ""), (it, ", scaled to 2%")])
    {
        let shuffled = (0..1200).map(|at| {
            let runs = match size {
                "" => recording.programs[at % recording.programs.len()].clone(),
                _ => recording.scaled(2 * RUNS, random),
            };
            Vec::from_iter((0..RUNS).map(|_| runs[random.below(runs.len())]))
        });
        noises.push((
            format!("{}, shuffled{size}", recording.name),
            shuffled.collect(),
        ));
    }
    for (name, suite) in Suite::mixed()
        .into_iter()
        .chain(Shape::ALL.map(Suite::of_shape))
    {
        noises.push((name, (0..2000).map(|_| suite.runs(RUNS, random)).collect()));
    }
    noises
        .iter()
        .for_each(|(name, all)| single_series(name, all));
    heading(&[
        "One series",
        "Detour of 30 runs: both shifts",
        "Half mended",
        "Ten times the noise, after two runs",
        "False, at any last run",
        "False creep",
        "Slope found",
    ]);
    for recording in recordings {
        let windows = recording
            .programs
            .iter()
            .flat_map(|it| it.windows(RUNS).step_by(5));
        shapes(
            &recording.name,
            &Vec::from_iter(windows.map(<[f64]>::to_vec)),
        );
    }
    noises.iter().for_each(|(name, all)| shapes(name, all));
}

fn histories(benchmarks: &Benchmarks) -> Vec<History<'_>> {
    Vec::from_iter(benchmarks.iter().map(|values| History {
        values,
        runs: (0..values.len()).map(Some).collect(),
        better: Some(Direction::Lower),
    }))
}

/// The shifts of each benchmark, as `changes` finds them.
fn together(benchmarks: &Benchmarks) -> Vec<Vec<Shift>> {
    let all = histories(benchmarks);
    let common = CommonMode::of_peers(&all, THRESHOLD);
    let of = |(at, history)| common.adjust(history, Some(at), THRESHOLD).shifts;
    all.iter().enumerate().map(of).collect()
}

fn places(shifts: &[Shift]) -> Vec<usize> {
    shifts.iter().map(|it| it.index).collect()
}

/// The same for each history by itself, in the form of a rival's answer.
fn alone(all: &[Vec<f64>]) -> Option<Vec<Vec<usize>>> {
    Some(
        all.iter()
            .map(|it| places(&shifts(it, THRESHOLD)))
            .collect(),
    )
}

fn is_placed(places: &[usize], start: usize) -> bool {
    places.iter().any(|it| it.abs_diff(start) <= TOLERANCE)
}

fn share_placed(found: &[Vec<usize>], starts: &[usize]) -> String {
    share(
        found
            .iter()
            .zip(starts)
            .map(|(it, start)| is_placed(it, *start)),
    )
}

/// Each benchmark of each suite gets a step in its turn. No suite has a true change without that.
fn suites(name: &str, all: &[Benchmarks]) {
    let random = &mut Random(5);
    let (mut starts, mut stepped, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for suite in all {
        for at in 0..suite.len() {
            let (mut suite, start) = (suite.clone(), 20 + random.below(61));
            suite[at] = slowed(&suite[at], start, SLOWDOWN);
            found.push(places(&together(&suite)[at]));
            stepped.push(suite.swap_remove(at));
            starts.push(start);
        }
    }
    let report = |detector: &str, found: &[Vec<usize>], alarms: usize| {
        let placed = share_placed(found, &starts);
        row(&[
            name,
            detector,
            &placed,
            &format!("{:.2}", alarms as f64 / starts.len() as f64),
        ]);
    };
    let findings = |suite| {
        let causes = together(suite).concat().into_iter().map(|it| it.cause);
        let (own, shared): (Vec<_>, Vec<_>) = causes.partition(|it| *it == Cause::Own);
        own.len() + BTreeSet::from_iter(shared).len()
    };
    report("Benchfold", &found, all.iter().map(findings).sum());
    for (detector, find) in [
        ("Each series alone", alone as fn(&_) -> _),
        ("Otava", otava),
    ] {
        if let Some((found, alarms)) = find(&stepped).zip(find(&all.concat())) {
            report(detector, &found, alarms.concat().len());
        }
    }
}

fn single_series(name: &str, all: &Benchmarks) {
    let (random, mut spiked) = (&mut Random(6), all.clone());
    for runs in &mut spiked {
        runs[random.below(RUNS)] *= random.between(1.3, 3.0);
    }
    let starts = Vec::from_iter(all.iter().map(|_| 20 + random.below(61)));
    let stepped = Vec::from_iter(
        spiked
            .iter()
            .zip(&starts)
            .map(|(it, start)| slowed(it, *start, SLOWDOWN)),
    );
    for (detector, find) in [("Benchfold", alone as fn(&_) -> _), ("Otava", otava)] {
        if let Some((found, alarms)) = find(&stepped).zip(find(&spiked)) {
            let placed = share_placed(&found, &starts);
            row(&[
                name,
                detector,
                &placed,
                &share(alarms.iter().map(|it| !it.is_empty())),
            ]);
        }
    }
}

fn shapes(name: &str, all: &Benchmarks) {
    let found = |runs: &[f64]| shifts(runs, THRESHOLD);
    let crept = |runs: &[f64]| !creeps(runs, &places(&found(runs)), THRESHOLD).is_empty();
    let outcomes = Vec::from_iter(all.iter().map(|runs| {
        let slow = slowed(runs, 35, 1.2);
        let detour = places(&found(&slowed(&slow, 65, 1.0 / 1.2)));
        let half = found(&slowed(&slow, 65, 1.1 / 1.2));
        let remains = |last: &Shift| half.iter().any(|it| it.change_until(last) >= THRESHOLD);
        let logs = Vec::from_iter(runs.iter().map(|it| it.ln()));
        let level = mean(logs.iter().copied());
        let noise = mean(logs.iter().map(|it| (it - level).powi(2))).sqrt();
        let large = slowed(runs, RUNS - 2, (10.0 * noise).exp().max(SLOWDOWN));
        let is_recent = |end: usize| found(&runs[..end]).iter().any(|it| end - it.index < 5);
        let slope = |(at, run): (usize, &f64)| {
            run * SLOWDOWN.powf((at as f64 / 60.0 - 0.3).clamp(0.0, 1.0))
        };
        let slope = Vec::from_iter(runs.iter().enumerate().map(slope));
        [
            is_placed(&detour, 35) && is_placed(&detour, 65),
            half.last().is_some_and(remains),
            places(&found(&large)).contains(&(RUNS - 2)),
            (1..=RUNS).any(is_recent),
            crept(runs),
            crept(&slope) || !found(&slope).is_empty(),
        ]
    }));
    let shares = Vec::from_iter((0..6).map(|at| share(outcomes.iter().map(|it| it[at]))));
    row(&[name, &shares.join(" | ")]);
}
