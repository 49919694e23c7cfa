//! The regret of a search on fully measured systems, beside random choice and Optuna's TPE; how
//! honest its figures are; and the time that a choice takes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use benchfold_statistics::{
    Dimension, Direction, Point, Random, Search, SearchTrial, Space, Stage,
};
use serde_json::json;

use crate::noise::Recording;
use crate::{heading, mean, row};

const TRIALS: usize = 50;
const NOISE: f64 = 0.03;
const SEEDS: Range<u64> = 0..100;

/// A system that was measured in every cell that runs.
struct System {
    name: String,
    /// The values of each axis.
    axes: Vec<Vec<f64>>,
    better: Direction,
    cells: BTreeMap<Point, f64>,
}

impl System {
    /// One for each column that ends in `+` or `-`. The others are the axes.
    fn all_in(path: &Path) -> Vec<Self> {
        let text = std::fs::read_to_string(path).unwrap();
        let mut lines = text.lines().map(|it| it.split(',').map(str::trim));
        let names = Vec::from_iter(lines.next().unwrap());
        let rows =
            Vec::from_iter(lines.map(|it| Vec::from_iter(it.map(|it| it.parse::<f64>().unwrap()))));
        let (results, axes): (Vec<_>, Vec<_>) =
            (0..names.len()).partition(|it| names[*it].ends_with(['+', '-']));
        let values = |column: &usize| {
            let mut values = Vec::from_iter(rows.iter().map(|it| it[*column]));
            values.sort_by(f64::total_cmp);
            values.dedup();
            values
        };
        let values = Vec::from_iter(axes.iter().map(values));
        let point = |row: &Vec<f64>| {
            let own = axes.iter().zip(&values);
            Point::from_iter(own.map(|(at, all)| all.partition_point(|it| *it < row[*at]) as u32))
        };
        let system = |column: usize| Self {
            name: format!("{} {}", path.file_stem().unwrap().display(), names[column]),
            axes: values.clone(),
            better: if names[column].ends_with('+') {
                Direction::Higher
            } else {
                Direction::Lower
            },
            cells: rows.iter().map(|it| (point(it), it[column])).collect(),
        };
        results.into_iter().map(system).collect()
    }

    /// Six axes with rough effects that depend on each other. A third of its cells fail.
    fn made_up(seed: u64) -> Self {
        let (mut random, sizes) = (Random(seed), [4, 5, 3, 6, 2, 4]);
        let mut effect = |size: usize| {
            let (weight, best) = (0.8 * random.uniform().powi(2), random.uniform());
            let at = |it: usize| {
                2.0 * (it as f64 / (size - 1) as f64 - best).powi(2) + 0.2 * random.normal()
            };
            Vec::from_iter((0..size).map(at).map(|it| weight * it))
        };
        let effects = sizes.map(&mut effect);
        let pairs = [0; 4].map(|_| {
            (
                random.below(6),
                random.below(6),
                [0; 36].map(|_| 0.1 * random.normal()),
            )
        });
        let cell = |mut number: usize| {
            let at = sizes.map(|size| (number % size, number /= size).0);
            let own = effects.iter().zip(at).map(|(effect, at)| effect[at]);
            let shared = pairs.iter().map(|(a, b, it)| it[6 * at[*a] + at[*b]]);
            let value = own.chain(shared).sum::<f64>() + 0.03 * random.normal();
            (at[0] + at[1] < 5).then(|| (Vec::from(at.map(|it| it as u32)), value.exp()))
        };
        Self {
            name: "made up".to_owned(),
            axes: sizes
                .map(|it| (1..=it).map(|it| it as f64).collect())
                .into(),
            better: Direction::Lower,
            cells: (0..sizes.iter().product()).filter_map(cell).collect(),
        }
    }

    /// The lower, the better.
    fn loss(&self, value: f64) -> f64 {
        if self.better == Direction::Lower {
            value
        } else {
            -value
        }
    }

    fn sample(&self, point: &Point, random: &mut Random) -> Option<f64> {
        Some(self.cells.get(point)? * (1.0 + NOISE * random.normal()))
    }

    fn regret(&self, point: &Point) -> f64 {
        let best = self
            .cells
            .values()
            .map(|it| self.loss(*it))
            .fold(f64::MAX, f64::min);
        (self.loss(self.cells[point]) - best) / best.abs()
    }

    /// The regret of the cell with the best sample.
    fn regret_of_best(&self, trials: impl Iterator<Item = (Point, Option<f64>)>) -> f64 {
        let losses = trials.filter_map(|(point, value)| Some((point, self.loss(value?))));
        self.regret(&losses.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0)
    }

    fn at_random(&self, seed: u64) -> f64 {
        let mut random = Random(seed);
        self.regret_of_best((0..TRIALS).map(|_| {
            let point = Point::from_iter(self.axes.iter().map(|it| random.below(it.len()) as u32));
            let value = self.sample(&point, &mut random);
            (point, value)
        }))
    }

    fn by_tpe(&self, seed: u64, optuna: &mut Child) -> f64 {
        let (input, output) = optuna.stdin.as_mut().zip(optuna.stdout.as_mut()).unwrap();
        let (mut lines, mut random) = (BufReader::new(output).lines(), Random(seed));
        let axes = Vec::from_iter(self.axes.iter().map(|it| (it.len(), it.len() > 2)));
        writeln!(input, "{}", json!([seed, TRIALS, axes])).unwrap();
        self.regret_of_best((0..TRIALS).map(|_| {
            let point: Point = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
            let value = self.sample(&point, &mut random);
            writeln!(input, "{}", json!(value.map(|it| self.loss(it)))).unwrap();
            (point, value)
        }))
    }

    /// The regret, and by how much the reported value is too good.
    fn by_search(&self, seed: u64, at_once: usize) -> (f64, f64) {
        let dimensions = Vec::from_iter(self.axes.iter().map(|it| Dimension::listed(it)));
        let mut random = Random(!seed);
        let sample = |point: &Point| self.sample(point, &mut random);
        let (trials, _) = search(&dimensions, (self.better, TRIALS, at_once), seed, sample);
        let best = &trials.last().unwrap().point;
        let verified = trials
            .iter()
            .filter(|it| it.stage == Stage::Verify && it.point == *best);
        let (value, truth) = (mean(verified.filter_map(|it| it.value)), self.cells[best]);
        (self.regret(best), self.loss(truth - value) / truth)
    }
}

/// The trials, and the longest time that choosing any took, in milliseconds.
fn search(
    dimensions: &[Dimension],
    (better, budget, at_once): (Direction, usize, usize),
    seed: u64,
    mut sample: impl FnMut(&Point) -> Option<f64>,
) -> (Vec<SearchTrial>, f64) {
    let space = &Space {
        dimensions,
        exclusions: Vec::new(),
    };
    let (mut trials, mut longest) = (Vec::new(), 0.0);
    loop {
        let search = Search {
            space,
            better,
            budget,
            repetitions: 1,
            is_compared: false,
            seed,
            trials: &trials,
        };
        let started = Instant::now();
        let next = search.next(at_once);
        let importance = next.is_empty().then(|| search.importance());
        longest = f64::max(longest, started.elapsed().as_secs_f64() * 1e3);
        if std::hint::black_box(importance).is_some() {
            return (trials, longest);
        }
        for (point, stage) in next {
            let value = sample(&point);
            // Some cells miss an objective, so that every model is at work.
            let excess = (budget > TRIALS).then(|| f64::from(point[1]) / 100.0 - 0.7);
            trials.push(SearchTrial {
                point,
                stage,
                value,
                excess,
            });
        }
    }
}

/// It reads the systems from `tuning/*.csv` in the folder that `BENCHFOLD_CONFORMANCE_DATA` names.
pub(crate) fn evaluate(_: &[Recording]) {
    let folder = std::env::var("BENCHFOLD_CONFORMANCE_DATA").unwrap_or_default();
    let files = std::fs::read_dir(Path::new(&folder).join("tuning"))
        .into_iter()
        .flatten();
    let mut files = Vec::from_iter(files.map(|it| it.unwrap().path()));
    files.sort();
    let real = files
        .iter()
        .flat_map(|it| System::all_in(it))
        .map(|it| vec![it]);
    let python = |arguments: &[&str]| {
        let mut command = Command::new("python3");
        command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command
    };
    let has_optuna = python(&["-c", "import optuna"])
        .output()
        .is_ok_and(|it| it.status.success());
    let mut optuna = has_optuna.then(|| python(&["-c", include_str!("tpe.py")]).spawn().unwrap());
    let percent = |it: f64| format!("{:.1}%", 100.0 * it);
    heading(&[
        "System",
        "Random",
        "TPE",
        "Search",
        "4 at once",
        "Value too good by",
    ]);
    for systems in real.chain([(100..120).map(System::made_up).collect()]) {
        let cases = || SEEDS.zip(systems.iter().cycle());
        let own = Vec::from_iter(cases().map(|(seed, it)| it.by_search(seed, 1)));
        let tpe = optuna
            .as_mut()
            .map(|optuna| mean(cases().map(|(seed, it)| it.by_tpe(seed, optuna))));
        row(&[
            &systems[0].name,
            &percent(mean(cases().map(|(seed, it)| it.at_random(seed)))),
            &tpe.map(percent).unwrap_or_default(),
            &percent(mean(own.iter().map(|it| it.0))),
            &percent(mean(cases().map(|(seed, it)| it.by_search(seed, 4).0))),
            &percent(mean(own.iter().map(|it| it.1))),
        ]);
    }
    optuna.map(Child::wait_with_output);
}

/// How long a choice takes, with cells that fail and cells that miss an objective.
pub(crate) fn time(_: &[Recording]) {
    heading(&["Axes", "Trials", "Longest choice"]);
    for (axes, budget) in [
        (6, 50),
        (6, 200),
        (20, 200),
        (64, 200),
        (6, 1000),
        (64, 500),
    ] {
        let numbers = Vec::from_iter((0..100).map(f64::from));
        let mut random = Random(1);
        let sample = |point: &Point| {
            let distance = point
                .iter()
                .map(|it| (f64::from(*it) / 100.0 - 0.6).powi(2));
            (point[0] < 80).then(|| (1.0 + distance.sum::<f64>()) * (1.0 + NOISE * random.normal()))
        };
        let dimensions = vec![Dimension::linear(&numbers); axes];
        let (_, longest) = search(&dimensions, (Direction::Lower, budget, 1), 1, sample);
        row(&[
            &axes.to_string(),
            &budget.to_string(),
            &format!("{longest:.0} ms"),
        ]);
    }
}
