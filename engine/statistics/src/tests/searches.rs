use crate::{
    CapacityTest, Dimension, Direction, Point, Random, Resolution, Search, SearchTrial, Space,
    Stage,
};

fn numbers(count: u32) -> Dimension {
    Dimension::linear(&Vec::from_iter((0..count).map(f64::from)))
}

/// The trials of a whole search, and its importance.
fn run(
    space: &Space,
    (budget, at_once, seed): (usize, usize, u64),
    mut sample: impl FnMut(&Point) -> Option<f64>,
) -> (Vec<SearchTrial>, Option<Vec<f64>>) {
    let mut trials = Vec::new();
    loop {
        let search = Search {
            space,
            better: Direction::Lower,
            budget,
            repetitions: 1,
            is_compared: seed % 3 == 0,
            seed,
            trials: &trials,
        };
        let next = search.next(at_once);
        assert!(next.len() <= at_once && trials.len() + next.len() <= budget);
        if next.is_empty() {
            let importance = search.importance();
            return (trials, importance);
        }
        let ended = |(point, stage)| SearchTrial {
            value: sample(&point),
            point,
            stage,
            excess: None,
        };
        trials.extend(next.into_iter().map(ended));
    }
}

#[test]
fn a_search_finds_a_noisy_optimum_at_the_edge_of_failure_and_the_axes_that_matter() {
    let dimensions = &[numbers(100), Dimension::categories(4), numbers(100)];
    let space = Space {
        dimensions,
        exclusions: Vec::new(),
    };
    let truth = |it: &Point| {
        (it[0] <= 70)
            .then(|| (2.0 - f64::from(it[0]) / 70.0) * [1.2, 1.0, 1.5, 1.1][it[1] as usize])
    };
    let mut regret = 0.0;
    for seed in 0..10 {
        let mut random = Random(seed);
        let (trials, importance) = run(&space, (50, 1, seed), |it| {
            Some(truth(it)? * (1.0 + 0.03 * random.normal()))
        });
        regret += (truth(&trials[49].point).unwrap() - 1.0) / 10.0;
        let shares = importance.unwrap();
        assert!(shares[0] > 0.3 && shares[2] < 0.1, "{shares:?}");
    }
    // Random choice has 12%.
    assert!(regret < 0.04, "{regret}");
}

#[test]
fn among_equal_cells_the_verified_value_has_no_luck_and_no_axis_matters_much() {
    let space = Space {
        dimensions: &[numbers(30), numbers(30)],
        exclusions: Vec::new(),
    };
    let (mut verified, mut shares) = (Vec::new(), 0.0);
    for seed in 0..60 {
        let mut random = Random(seed);
        let (trials, importance) = run(&space, (24, 2, seed), |_| {
            Some(1.0 + 0.05 * random.normal())
        });
        let last = trials.iter().filter(|it| it.stage == Stage::Verify);
        assert!(last.clone().all(|it| it.point == trials[23].point));
        verified.extend(last.filter_map(|it| it.value));
        shares += importance.unwrap().iter().sum::<f64>() / 60.0;
    }
    // The best of 18 samples would be 9% too good.
    let mean = verified.iter().sum::<f64>() / verified.len() as f64;
    assert!(
        (mean - 1.0).abs() < 0.012 && shares < 0.15,
        "{mean} {shares}"
    );
}

#[test]
fn any_search_keeps_to_its_budget_and_its_exclusions_and_ends_with_a_cell_that_runs() {
    for seed in 0..300 {
        let mut random = Random(seed);
        let sizes = Vec::from_iter((0..=random.below(4)).map(|_| 1 + random.below(5)));
        let dimension = |size: &usize| match random.below(2) {
            0 => Dimension::categories(*size),
            _ => Dimension::listed(&Vec::from_iter((0..*size).map(|_| 1e300 * random.normal()))),
        };
        let dimensions = &Vec::from_iter(sizes.iter().map(dimension));
        let exclusions = Vec::from_iter((0..random.below(4)).map(|_| {
            let axes = [0; 2].map(|_| random.below(sizes.len()));
            Vec::from(axes.map(|it| (it, random.below(sizes[it]) as u32)))
        }));
        let space = Space {
            dimensions,
            exclusions,
        };
        let plan = (3 + random.below(20), 1 + random.below(5), seed);
        let extreme = [0.0, -1.0, 1.0, f64::MAX, f64::MIN, 5e-324];
        let (trials, importance) = run(&space, plan, |it| {
            (it[0] != 1).then(|| extreme[random.below(6)])
        });
        assert_eq!(
            trials.is_empty(),
            space.any_point().is_none(),
            "seed {seed}"
        );
        let is_excluded = |it: &SearchTrial| {
            (space.exclusions.iter())
                .any(|all| all.iter().all(|(axis, value)| it.point[*axis] == *value))
        };
        assert!(!trials.iter().any(is_excluded), "seed {seed}");
        let is_verified = trials.last().is_some_and(|it| it.stage == Stage::Verify);
        assert_eq!(
            is_verified,
            trials.iter().any(|it| it.value.is_some()),
            "seed {seed}"
        );
        assert!(
            importance
                .iter()
                .flatten()
                .all(|it| (0.0..=1.0).contains(it)),
            "seed {seed}"
        );
    }
}

#[test]
fn any_capacity_test_ends_at_its_resolution_although_a_trial_goes_wrong() {
    for seed in 0..2000 {
        let mut random = Random(seed);
        let (from, resolution) = [
            (1.0, Resolution::Share(0.05)),
            (100.0, Resolution::Share(0.001)),
            (0.25, Resolution::Share(1.0)),
            (0.001, Resolution::Share(0.1)),
            (3.0, Resolution::Amount(10.0)),
            (0.5, Resolution::Amount(0.1)),
        ][random.below(6)];
        let to = from * (2 + random.below(3000)) as f64;
        let (test, limit) = (
            CapacityTest {
                from,
                to,
                resolution,
            },
            libm::pow(to / from, random.between(-0.1, 1.1)) * from,
        );
        let (mut trials, wrong, start) = (
            Vec::new(),
            random.below(30),
            random.below(2) as f64 * to / 3.0,
        );
        let edge = loop {
            let edge = test.edge(start, &trials);
            let Some(load) = edge.next else { break edge };
            assert!((from..=to).contains(&load) && (from.fract() > 0.0 || load.fract() == 0.0));
            trials.push((load, (load <= limit) != (trials.len() == wrong)));
        };
        let is_right = match (edge.passes, edge.fails, resolution) {
            (None, fails, _) => fails == Some(from) && limit < from,
            (Some(low), None, _) => low == to && to <= limit,
            (Some(low), Some(high), _) if !(low..high).contains(&limit) => false,
            (Some(low), Some(high), Resolution::Amount(it)) => high - low <= it * 1.000_001,
            (Some(low), Some(high), Resolution::Share(it)) => {
                high - low <= it * low * 1.000_001 || high - low == 1.0
            }
        };
        assert!(is_right, "seed {seed}: {test:?} {limit} {trials:?}");
    }
}
