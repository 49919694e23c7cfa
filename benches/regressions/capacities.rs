//! How near a capacity test comes to the true edge, and how often a gate on it is right.

use benchfold_statistics::{
    CapacityTest, CompareOptions, Direction, Finding, Random, Resolution, compare,
};

use crate::noise::Recording;
use crate::{heading, mean, row, share};

const SEEDS: u64 = 2000;
const TEST: CapacityTest = CapacityTest {
    from: 100.0,
    to: 100_000.0,
    resolution: Resolution::Share(0.05),
};

/// The capacity and the trials, if each trial's own edge differs by `noise` and some fail anyway.
fn find(edge: f64, (noise, accidents): (f64, f64), random: &mut Random) -> (f64, f64) {
    let mut trials = Vec::new();
    loop {
        let found = TEST.edge(0.0, &trials);
        let Some(load) = found.next else {
            return (found.passes.unwrap_or(0.0), trials.len() as f64);
        };
        let holds = load <= edge * (noise * random.normal()).exp();
        trials.push((load, holds && random.uniform() > accidents));
    }
}

pub(crate) fn evaluate(_: &[Recording]) {
    heading(&[
        "Noise",
        "Accidents",
        "Trials",
        "Within 5% below",
        "Within 10%",
        "False alarms",
        "Finds -20%",
    ]);
    for conditions in [(0.0, 0.0), (0.0, 0.05), (0.03, 0.0), (0.1, 0.0)] {
        let mut random = Random(7);
        let edges = Vec::from_iter((0..SEEDS).map(|_| random.between(6.0, 11.0).exp()));
        let found = Vec::from_iter(edges.iter().map(|it| find(*it, conditions, &mut random)));
        let ratios = || found.iter().zip(&edges).map(|(found, edge)| found.0 / edge);
        let mut regresses = |factor: f64| {
            share(edges.iter().map(|edge| {
                let [base, head] = [1.0, factor]
                    .map(|it| [0; 3].map(|_| find(edge * it, conditions, &mut random).0));
                let options = CompareOptions {
                    resolution: TEST.uncertainty_at(base.into_iter().fold(f64::MAX, f64::min)),
                    ..CompareOptions::new(Direction::Higher)
                };
                compare(&base, &head, &options).finding == Finding::Regression
            }))
        };
        row(&[
            &format!("{}%", 100.0 * conditions.0),
            &format!("{}%", 100.0 * conditions.1),
            &format!("{:.0}", mean(found.iter().map(|it| it.1))),
            &share(ratios().map(|it| (1.0 / 1.05..=1.0).contains(&it))),
            &share(ratios().map(|it| (0.9..=1.1).contains(&it))),
            &regresses(1.0),
            &regresses(0.8),
        ]);
    }
}
