//! Decides whether the samples after a change (head) are worse than those before it (base).

use crate::difference::{Difference, Estimate, Scale, ScaledSamples};
use crate::{Direction, student};

/// The accepted probability of a false finding, in each direction.
const ALPHA: f64 = 0.05;
/// A detectable change is missed with this probability under normal noise, and twice as often
/// under real noise.
const BETA: f64 = 0.1;
const MAX_REPETITIONS: usize = 1000;

/// How two sets of samples are to be compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompareOptions {
    /// Whether lower or higher values are better.
    pub better: Direction,
    /// The smallest change that matters, as a fraction of the base.
    pub threshold: f64,
    /// `base[i]` and `head[i]` were measured one after the other. Ignored if the counts differ.
    pub paired: bool,
    /// How many comparisons are judged together, this one included.
    pub comparisons: usize,
    /// Whether samples are added until the comparison is settled.
    pub look: Look,
    /// The resolution of a sample, in its unit; 0 if exact. A smaller change is inconclusive.
    pub resolution: f64,
    /// If set, `base` is a history: the median of each recent run. `head` is the samples of one
    /// more run, and is judged by how much those runs differ from each other.
    pub history: Option<PointNoise>,
}

/// One of the times at which a growing set of samples is tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// The number of samples was fixed beforehand.
    Only,
    /// More samples follow, unless it is settled.
    Interim,
    /// The samples have grown as far as they may.
    Last,
}

impl Look {
    /// The factor by which repeated testing multiplies a p-value. As in the Haybittle-Peto rule,
    /// most of the risk is kept for the last look: doubt before that costs only more samples.
    fn correction(self) -> f64 {
        match self {
            Self::Only => 1.0,
            Self::Interim => ALPHA / 0.002,
            Self::Last => ALPHA / 0.025,
        }
    }
}

/// The usual samples behind each value of a history.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PointNoise {
    /// Their standard deviation, in their unit.
    pub std_dev: f64,
    /// Their number.
    pub samples: u32,
}

impl CompareOptions {
    /// The default threshold.
    pub const THRESHOLD: f64 = 0.05;

    /// The options for one test of one metric: exact, unpaired samples and the default threshold.
    pub fn new(better: Direction) -> Self {
        Self {
            better,
            threshold: Self::THRESHOLD,
            paired: false,
            comparisons: 1,
            look: Look::Only,
            resolution: 0.0,
            history: None,
        }
    }
}

/// The conclusion of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// Worse by the threshold or more, and beyond the noise.
    Regression,
    /// Better by the threshold or more, and beyond the noise.
    Improvement,
    /// The noise hides no regression, and no improvement is certain.
    Unchanged,
    /// The noise could hide a regression, or the samples are too few.
    Inconclusive,
}

/// How head differs from base. Its figures are finite; a change is a fraction of the base.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// The typical values of base and head, between which the change is taken.
    pub levels: Option<(f64, f64)>,
    /// Absent if a side has no samples, or the base is zero and may have changed.
    pub change: Option<f64>,
    /// The change's confidence interval; each end is a one-sided 95% bound. Absent without a
    /// change, or with only one sample on each side.
    pub interval: Option<(f64, f64)>,
    /// The conclusion.
    pub finding: Finding,
    /// The standard deviation of one typical sample, less what pairs have in common. It is present
    /// with the interval, as is `detectable`.
    pub noise: Option<f64>,
    /// The smallest change for the worse that so many samples tell from none, four times in five.
    pub detectable: Option<f64>,
    /// Roughly how many samples each side needs in total to settle an inconclusive comparison. It
    /// is never what a side has. Absent if the noise is unknown, or a thousand would not be enough.
    pub repetitions_needed: Option<u32>,
    /// In how many runs head is far worse than usual, if that makes its mean worse by the threshold
    /// and base has nothing like it. The levels are then the plain means of all samples.
    pub slow_runs: usize,
}

/// One metric's input to [`compare_all`].
#[derive(Clone, Copy, Debug)]
pub struct CompareInput<'a> {
    /// The samples before.
    pub base: &'a [f64],
    /// The samples after.
    pub head: &'a [f64],
    /// How to compare them.
    pub options: CompareOptions,
}

/// Compares one metric. Samples that are not finite are left out.
///
/// If `comparisons` is more than 1, it must assume the worst of the other metrics. **If you have
/// their samples, call [`compare_all`]**, which is much more sensitive.
pub fn compare(base: &[f64], head: &[f64], options: &CompareOptions) -> Comparison {
    let options = *options;
    compare_all(&[CompareInput {
        base,
        head,
        options,
    }])[0]
}

/// Compares several metrics together, and gives the results in the same order.
///
/// It bounds the false discovery rate with the Benjamini-Hochberg procedure. A metric too quiet to
/// cross its threshold by chance costs the others nothing. `comparisons` matters only where it is
/// more than the number of inputs.
pub fn compare_all(cases: &[CompareInput<'_>]) -> Vec<Comparison> {
    let test: Vec<_> = cases.iter().map(MetricTest::of).collect();
    let declared = cases.iter().map(|case| case.options.comparisons).max();
    let unseen = declared.unwrap_or(0).saturating_sub(cases.len());
    let known = || test.iter().flatten();
    let false_alarm_rates: Vec<_> = known().map(MetricTest::false_alarm_rate).collect();
    let [worse, better] = [Finding::Regression, Finding::Improvement].map(|finding| {
        let candidates = known().filter(|test| test.candidate() == Some(finding));
        let p_values: Vec<_> = candidates.map(MetricTest::p_value).collect();
        benjamini_hochberg(&p_values, &false_alarm_rates, unseen)
    });
    let conclude = |test: &Option<MetricTest>| match test {
        Some(test) => test.conclude(SignificanceLevels { worse, better }),
        None => Comparison {
            levels: None,
            change: None,
            interval: None,
            noise: None,
            detectable: None,
            finding: Finding::Inconclusive,
            repetitions_needed: None,
            slow_runs: 0,
        },
    };
    test.iter().map(conclude).collect()
}

/// The largest p-value at which a regression, and an improvement, is significant.
#[derive(Clone, Copy)]
struct SignificanceLevels {
    worse: f64,
    better: f64,
}

/// The highest significance level at which the expected false findings are at most [`ALPHA`] of all
/// findings. `unseen` counts the comparisons whose samples are not known.
fn benjamini_hochberg(p_values: &[f64], false_alarm_rates: &[f64], unseen: usize) -> f64 {
    let mut false_alarm_rates = false_alarm_rates.to_vec();
    false_alarm_rates.sort_by(f64::total_cmp);
    let level_for = |findings: usize| {
        let mut budget = ALPHA * findings.max(1) as f64;
        let mut sharing = false_alarm_rates.len() as f64 + unseen as f64;
        for &false_alarm_rate in &false_alarm_rates {
            if false_alarm_rate * sharing >= budget {
                break;
            }
            budget -= false_alarm_rate;
            sharing -= 1.0;
        }
        (budget / sharing).min(ALPHA)
    };
    let mut findings = p_values.len();
    loop {
        let level = level_for(findings);
        match p_values.iter().filter(|&&p_value| p_value <= level).count() {
            fewer if fewer < findings => findings = fewer,
            _ => return level,
        }
    }
}

#[derive(Clone, Copy)]
struct MetricTest {
    difference: Difference,
    options: CompareOptions,
}

impl MetricTest {
    fn of(case: &CompareInput<'_>) -> Option<Self> {
        let options = case.options;
        let sides = ScaledSamples::of(case.base, case.head, options.paired)?;
        let test = |difference| Self {
            difference,
            options,
        };
        if let Some(PointNoise { std_dev, samples }) = options.history {
            return Some(test(sides.prediction(std_dev, samples)));
        }
        let typical = test(sides.difference());
        let is_worse = |it: &Self| it.candidate() == Some(Finding::Regression);
        // Head's slow runs must not be trimmed away, if they make it worse by the threshold.
        let trimmed = sides.trimmed(typical.difference).map(test);
        let typical = trimmed
            .filter(|it| is_worse(it) || !is_worse(&typical))
            .unwrap_or(typical);
        let means = sides.with_slow_runs(typical.difference, options.better);
        let means = means.map(test).filter(|means| {
            is_worse(means)
                && (!is_worse(&typical) || typical.p_value() > means.p_value().max(ALPHA))
        });
        Some(means.unwrap_or(typical))
    }

    fn p_value(&self) -> f64 {
        // A benchmark with two speeds gives n equal differences by chance, up to once in 4^n times.
        let floor = match self.options.look {
            Look::Interim => libm::pow(0.25, self.difference.count as f64),
            Look::Only | Look::Last => 0.0,
        };
        self.difference.p_value().max(floor) * self.options.look.correction()
    }

    /// The probability that this metric's noise alone reaches the threshold.
    fn false_alarm_rate(&self) -> f64 {
        let at_threshold = Estimate {
            value: self.threshold(),
            ..self.difference.with_outliers
        };
        at_threshold.p_value() * self.options.look.correction()
    }

    /// If the base is zero, any change matters.
    fn threshold(&self) -> f64 {
        match self.difference.scale {
            Scale::Absolute => 0.0,
            _ => self.options.threshold.max(0.0),
        }
    }

    fn change(&self) -> f64 {
        let Difference { scale, typical, .. } = self.difference;
        scale.fraction(typical.value)
    }

    /// The smallest change that the samples can show.
    fn resolution(&self) -> f64 {
        crate::finite(self.options.resolution / self.difference.unit).max(0.0)
    }

    fn interval(&self) -> Option<(f64, f64)> {
        let Difference { scale, typical, .. } = self.difference;
        (typical.df > 0.0).then(|| {
            let margin = typical.std_error * student::critical_value(ALPHA, typical.df);
            let (change, resolution) = (self.change(), self.resolution());
            let [low, high] = [-margin, margin].map(|it| scale.fraction(typical.value + it));
            // A coarse value is not negative, so it cannot lose more than all of itself.
            let least = (change - resolution).max(change.min(-1.0));
            let (low, high) = (low.min(least), high.max(change + resolution));
            (crate::finite(low), crate::finite(high))
        })
    }

    /// The finding that the change would be, if it were significant.
    fn candidate(&self) -> Option<Finding> {
        let size = self.change().abs();
        let is_worse = (self.change() > 0.0) == (self.options.better == Direction::Lower);
        // Rounding must not make one tick of the clock look like more.
        let is_large = size >= self.threshold() && size > self.resolution() * (1.0 + 1e-9);
        is_large.then_some(match is_worse {
            true => Finding::Regression,
            false => Finding::Improvement,
        })
    }

    fn finding(&self, levels: SignificanceLevels) -> Finding {
        match self.candidate() {
            Some(Finding::Regression) if self.p_value() <= levels.worse => Finding::Regression,
            Some(Finding::Improvement) if self.p_value() <= levels.better => Finding::Improvement,
            Some(Finding::Regression) => Finding::Inconclusive,
            _ if self.rules_regression_out() => Finding::Unchanged,
            _ => Finding::Inconclusive,
        }
    }

    /// No number of samples does so for a change just short of the threshold, so a narrow interval
    /// is enough too.
    fn rules_regression_out(&self) -> bool {
        let Some((low, high)) = self.interval() else {
            return false;
        };
        let worst = match self.options.better {
            Direction::Lower => high,
            Direction::Higher => -low,
        };
        // Nothing that head could do narrows the spread of a history.
        let narrow = self.options.history.map_or(1.0, |_| 4.0) * self.threshold();
        worst <= self.threshold() || high - low <= narrow
    }

    fn detectable(&self) -> f64 {
        // Trimming is chosen where its error happens to be small, so that promises too much.
        let Difference {
            scale, untrimmed, ..
        } = self.difference;
        let errors = [ALPHA, BETA].map(|risk| student::critical_value(risk, untrimmed.df));
        let size = untrimmed.std_error * (errors[0] + errors[1]);
        let change = match self.options.better {
            Direction::Lower => scale.fraction(size),
            Direction::Higher => -scale.fraction(-size),
        };
        change.max(self.resolution())
    }

    fn repetitions_needed(&self, levels: SignificanceLevels) -> Option<u32> {
        let is_inconclusive = |count| {
            let difference = self.difference.extrapolated(count);
            let grown = Self {
                difference,
                ..*self
            };
            grown.finding(levels) == Finding::Inconclusive
        };
        // The estimate is too rough to promise anything of only a few more.
        let count = self.difference.count;
        let (mut few, mut enough) = (count + count / 5, MAX_REPETITIONS);
        if few >= enough || is_inconclusive(enough) {
            return None;
        }
        while enough - few > 1 {
            match few.midpoint(enough) {
                count if is_inconclusive(count) => few = count,
                count => enough = count,
            }
        }
        Some(enough as u32 + u32::from(enough == self.difference.larger_count))
    }

    fn conclude(&self, levels: SignificanceLevels) -> Comparison {
        let finding = self.finding(levels);
        let is_fraction = self.difference.scale != Scale::Absolute
            || finding == Finding::Unchanged && self.change() == 0.0;
        let interval = self.interval().filter(|_| is_fraction);
        Comparison {
            levels: Some(self.difference.levels()),
            change: is_fraction.then(|| self.change()),
            interval,
            noise: interval.map(|_| crate::finite(self.difference.typical.std_dev)),
            detectable: interval.map(|_| self.detectable()),
            finding,
            repetitions_needed: match finding {
                Finding::Inconclusive if self.options.history.is_none() => {
                    self.repetitions_needed(levels)
                }
                _ => None,
            },
            slow_runs: self.difference.slow_runs,
        }
    }
}
