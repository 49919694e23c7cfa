//! Benchmark noise: recorded, and from seeded models.

use benchfold_statistics::Random;

use crate::mean;

/// Consecutive runs of unchanged programs, as `record` writes them.
pub(crate) struct Recording {
    pub(crate) name: String,
    /// The times of each.
    pub(crate) programs: Vec<Vec<f64>>,
}

impl Recording {
    pub(crate) fn of(name: &str, csv: &str) -> Self {
        let rows = Vec::from_iter(csv.lines().map(|it| Vec::from_iter(it.split(','))));
        let times = |column: usize| {
            let power = if rows[0][column].ends_with("_per_s") {
                -1
            } else {
                1
            };
            Vec::from_iter(
                rows[1..]
                    .iter()
                    .map(|it| it[column].parse::<f64>().unwrap().powi(power)),
            )
        };
        Self {
            name: name.to_owned(),
            programs: (0..rows[0].len()).map(times).collect(),
        }
    }

    /// Some consecutive runs of any program, with their noise as large as in a suite of 2%.
    pub(crate) fn scaled(&self, count: usize, random: &mut Random) -> Vec<f64> {
        let all = &self.programs[random.below(self.programs.len())];
        let level = mean(all.iter().map(|it| it.ln()));
        let own = mean(all.iter().map(|it| (it.ln() - level).powi(2))).sqrt();
        let (size, start) = (size_about(0.02, random), random.below(all.len() - count));
        Vec::from_iter(
            all[start..start + count]
                .iter()
                .map(|it| ((it.ln() - level) * size / own).exp()),
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Normal,
    /// Exponential: a floor, and a long tail of slow runs.
    Skewed,
    /// Student's t with three degrees of freedom.
    HeavyTailed,
    /// One run in ten is slower by 3 to 20 times the usual noise.
    Outliers,
    /// Two speeds, as when a JIT compiler decides one way or the other.
    Bimodal,
    /// Neighbours correlate, at 0.3 to 0.8.
    Drifting,
    /// Half of the noise is a wander that takes tens of runs to fade.
    Wandering,
    /// Slow spells that last three runs on average.
    Bursts,
}

impl Shape {
    pub(crate) const ALL: [Self; 8] = [
        Self::Normal,
        Self::Skewed,
        Self::HeavyTailed,
        Self::Outliers,
        Self::Bimodal,
        Self::Drifting,
        Self::Wandering,
        Self::Bursts,
    ];

    /// The times of consecutive runs of one benchmark. `size` is its noise, as a fraction.
    pub(crate) fn runs(self, size: f64, count: usize, random: &mut Random) -> Vec<f64> {
        let (slow_share, memory) = (random.between(0.1, 0.5), random.between(0.3, 0.8));
        let (mut drift, mut is_slow) = (random.normal(), false);
        let mut next = || {
            let fresh = random.normal();
            let mut fade = |memory: f64, fresh: f64| {
                drift = memory * drift + (1.0 - memory * memory).sqrt() * fresh;
                drift
            };
            match self {
                Self::Normal => fresh,
                Self::Skewed => -random.uniform().ln(),
                Self::HeavyTailed => {
                    let squares: f64 = (0..3).map(|_| random.normal().powi(2)).sum();
                    0.75 * fresh / (squares / 3.0).sqrt()
                }
                Self::Outliers if random.uniform() < 0.1 => 0.5 * random.between(3.0, 20.0),
                Self::Outliers => 0.5 * fresh,
                Self::Bimodal => 0.25 * fresh + 2.2 * f64::from(random.uniform() < slow_share),
                Self::Drifting => fade(memory, fresh),
                Self::Wandering => (fade(0.95, fresh) + random.normal()) / 2f64.sqrt(),
                Self::Bursts => {
                    is_slow = random.uniform() < if is_slow { 0.67 } else { 0.03 };
                    0.6 * fresh + 3.0 * f64::from(is_slow)
                }
            }
        };
        (0..count).map(|_| (size * next()).exp()).collect()
    }
}

/// Most benchmarks are quiet and a few very noisy, so the size of their noise is log-normal.
fn size_about(median: f64, random: &mut Random) -> f64 {
    (median * (1.1 * random.normal()).exp()).min(0.4)
}

/// A kind of benchmark suite.
#[derive(Clone, Copy)]
pub(crate) struct Suite {
    /// Absent for all shapes alike.
    shape: Option<Shape>,
    median: f64,
}

impl Suite {
    pub(crate) fn mixed() -> [(String, Self); 3] {
        [0.01, 0.02, 0.04].map(|median| {
            (
                format!("Modelled, {}%", median * 100.0),
                Self {
                    shape: None,
                    median,
                },
            )
        })
    }

    pub(crate) fn of_shape(shape: Shape) -> (String, Self) {
        (
            format!("{shape:?}, 2%"),
            Self {
                shape: Some(shape),
                median: 0.02,
            },
        )
    }

    /// Each run gets one of four kinds of machine, under some load. Each benchmark feels the kinds
    /// in its own way.
    pub(crate) fn on_shared_machines(
        self,
        benchmarks: usize,
        count: usize,
        random: &mut Random,
    ) -> Vec<Vec<f64>> {
        let kinds = [0; 4].map(|_| 0.1 * random.normal());
        let machines =
            Vec::from_iter((0..count).map(|_| (random.below(4), 0.04 * random.normal())));
        Vec::from_iter((0..benchmarks).map(|_| {
            let sensitivity = random.between(0.6, 1.4);
            let speeds = kinds.map(|it| sensitivity * it + 0.04 * random.normal());
            let runs = self.runs(count, random).into_iter().zip(&machines);
            Vec::from_iter(
                runs.map(|(run, (kind, load))| run * (speeds[*kind] + sensitivity * load).exp()),
            )
        }))
    }

    pub(crate) fn runs(self, count: usize, random: &mut Random) -> Vec<f64> {
        let any = Shape::ALL[random.below(Shape::ALL.len())];
        let size = size_about(self.median, random);
        self.shape.unwrap_or(any).runs(size, count, random)
    }
}
