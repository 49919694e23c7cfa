//! Finds the candidates at which a metric got worse, from noisy pairs of samples.
//!
//! 1. `pair` confirms that the last candidate is worse than the first.
//! 2. `posterior` weighs where the change may be, with the fits of `regression`.
//! 3. `choice` picks the next pair.
//! 4. A suspect is checked against its parent, on pairs that had no part in singling it out.
//!
//! The search also uses how pairs differ from each other, as far as the machine is steady. Every
//! conclusion and every figure rests only on the differences within pairs.

mod choice;
mod pair;
mod posterior;
mod regression;

use std::collections::BTreeSet;

use libm::log1p;

use crate::difference::Estimate;
use crate::moments::Moments;
use crate::sample_stats::median;
use crate::{CompareOptions, Comparison, Direction, compare, finite};
use choice::Chooser;
pub use pair::{Confirmation, Pair, Purpose};
use posterior::{Hypothesis, Model, Posterior};
use regression::Regression;

/// The probability at which a suspect is checked, and that at which it is blamed.
const SUSPECTED: f64 = 0.6;
const SURE: f64 = 0.99;
/// The search goes on while one more step is likelier than this.
const MAX_OTHER_STEP: f64 = 0.05;
const MIN_CHECKS: f64 = 3.0;
/// By how many standard errors the checks alone must show the step.
const CHECK_STD_ERRORS: f64 = 2.0;
/// A range is widened until it holds the change with this probability.
const COVERAGE: f64 = 0.98;
/// A slope is called that once no segment is more than one in so many parts of it.
const MIN_SLOPE_PARTS: usize = 8;
/// To stop as soon as the pairs agree makes an interval too narrow, by about this factor.
const STOPPING_CORRECTION: f64 = 1.2;
/// By this share, noise may make a part of the change seem larger than the whole.
const MAX_EXCESS: f64 = 0.25;
/// The limits of a build's cost, in pairs. With more, repeats would use up the trials.
const BUILD_COST: (f64, f64) = (0.15, 4.0);
/// The standard deviation of the difference of two rounded values, in steps of the rounding.
const ROUNDING_NOISE: f64 = 0.41;

/// A bisection so far.
#[derive(Clone, Copy, Debug)]
pub struct Bisection<'a> {
    /// How many candidates there are. The first is good, and the last is said to be bad.
    pub candidates: usize,
    /// What has been measured, in the order of time.
    pub pairs: &'a [Pair],
    /// The candidates that do not build or run.
    pub skipped: &'a BTreeSet<usize>,
    /// Whether lower or higher values are better.
    pub better: Direction,
    /// The smallest change that matters, as a fraction.
    pub threshold: f64,
    /// The resolution of a sample, in its unit; 0 if exact.
    pub resolution: f64,
    /// How many series are tested together, this one included.
    pub comparisons: usize,
    /// How many pairs take as long as building a candidate. Absent if no more may be built.
    pub build_cost: Option<f64>,
    /// Whether the trials have run out.
    pub is_last: bool,
}

/// What the pairs so far show.
#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    /// What follows.
    pub next: Next,
    /// Whether the last candidate is surely worse than the first.
    pub is_reproduced: bool,
    /// From the first candidate to the last.
    pub change: Comparison,
    /// The candidates among which the change is, in order.
    pub suspects: Vec<usize>,
    /// The probability of that. Until the change is reproduced, it is 0.
    pub probability: f64,
    /// Whether the change is spread over the suspects.
    pub is_gradual: bool,
    /// The candidates that have been checked against their parents, each with its own change.
    pub culprits: Vec<(usize, Comparison)>,
}

/// What follows the pairs so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// These two candidates are to be measured, of which the first is the older.
    Measure(Purpose, [usize; 2]),
    /// The culprits explain the change.
    Found,
    /// No more can be told than that the change is among the suspects.
    Narrowed,
    /// The last candidate is not worse than the first.
    NotReproduced,
}

impl Bisection<'_> {
    /// Whether the last candidate is worse than the first.
    pub fn confirm(&self) -> Confirmation {
        let difference = self.difference_of_ends(&Pair::scaled(self.pairs, self.better));
        pair::confirm(
            difference,
            log1p(self.threshold),
            self.comparisons,
            self.is_last,
        )
    }

    /// Assesses the pairs, and chooses the next.
    pub fn assess(&self) -> Assessment {
        let last = self.candidates.saturating_sub(1);
        let confirmation = self.confirm();
        let has_begun = self.pairs.iter().any(|it| it.purpose != Purpose::Confirm);
        let mut assessment = Assessment {
            next: Next::Measure(Purpose::Confirm, [0, last]),
            is_reproduced: false,
            change: self.compare(|it| it.candidates == [0, last]),
            suspects: (1..=last).collect(),
            probability: 0.0,
            is_gradual: false,
            culprits: Vec::new(),
        };
        match confirmation {
            Confirmation::NotWorse => {
                assessment.next = Next::NotReproduced;
                assessment.suspects.clear();
            }
            Confirmation::Unsure if !has_begun => {}
            _ if last > 0 => Search::new(self).assess(&mut assessment),
            _ => {}
        }
        if self.is_last && matches!(assessment.next, Next::Measure(..)) {
            assessment.next = Next::Narrowed;
        }
        assessment
    }

    fn difference_of_ends(&self, scaled: &[Pair]) -> Option<Estimate> {
        let ends = [0, self.candidates.saturating_sub(1)];
        let own = scaled.iter().filter(|it| it.candidates == ends);
        pair::typical_difference(own, self.rounding_noise())
    }

    fn rounding_noise(&self) -> f64 {
        let sizes = Vec::from_iter(self.pairs.iter().flat_map(|it| it.values.map(f64::abs)));
        let usual = median(&sizes).max(self.resolution).max(f64::MIN_POSITIVE);
        ROUNDING_NOISE * self.resolution / usual
    }

    fn compare(&self, is_wanted: impl Fn(&Pair) -> bool) -> Comparison {
        let wanted = self.pairs.iter().filter(|it| is_wanted(it));
        let [base, head] = [0, 1].map(|at| Vec::from_iter(wanted.clone().map(|it| it.values[at])));
        let options = CompareOptions {
            threshold: self.threshold,
            paired: true,
            resolution: self.resolution,
            ..CompareOptions::new(self.better)
        };
        let mut comparison = compare(&base, &head, &options);
        if let Some(((low, high), change)) = comparison.interval.zip(comparison.change) {
            let widen = |end: f64| finite(change + STOPPING_CORRECTION * (end - change));
            comparison.interval = Some((widen(low).max(low.min(-1.0)), widen(high)));
        }
        comparison
    }
}

/// A bisection whose change has been confirmed.
struct Search<'a> {
    bisection: &'a Bisection<'a>,
    model: Model,
    /// Those of the pairs, scaled and without spikes.
    differences: Vec<f64>,
    /// The standard deviation of one.
    noise: f64,
    /// From those differences alone.
    paired: Posterior,
    /// From the pairs' means too.
    guide: Posterior,
    /// A smaller step is no culprit.
    least: f64,
}

impl<'a> Search<'a> {
    fn new(bisection: &'a Bisection<'a>) -> Self {
        /// A pair's mean has a quarter of its difference's variance, but is compared with others.
        const MAX_WEIGHT: f64 = 3.0;
        const SPIKE_STD_DEVS: f64 = 4.0;
        let pairs = Pair::scaled(bisection.pairs, bisection.better);
        let threshold = log1p(bisection.threshold);
        let ends = bisection.difference_of_ends(&pairs);
        let (total, spread) = ends.map_or((0.0, 0.0), |it| (it.value, it.std_dev));
        let total = total.max(threshold / 2.0).max(1e-6);
        let (differences, noise, largest) = pair::winsorised(&pairs, total);
        let measured = pairs.iter().flat_map(|it| it.candidates);
        let measured = measured.chain([bisection.candidates - 1]);
        let model = Model {
            ends: Vec::from_iter(BTreeSet::from_iter(measured.filter(|it| *it > 0))),
            total,
            largest,
            spike: (total / 2.0).max(SPIKE_STD_DEVS * noise.max(spread)),
            noise,
            // Two builds of the same code differ a little, however often they are measured.
            floor: (0.03 * total).min(0.01).max(bisection.rounding_noise()),
        };
        let within = Regression::of_differences(&model.ends, &pairs, &differences);
        let between = Regression::of_means(&model.ends, &pairs, largest + 3.0 * noise);
        let paired = model.posterior(&within);
        let variance = |data: &Regression| {
            let likeliest = paired.0.iter().take(12).map(|it| data.residual(&it.rises));
            let squares = likeliest.fold(data.squares, f64::min);
            squares / (data.rows - 1.0).max(1.0) + model.floor * model.floor
        };
        let (own, other) = (variance(&within), variance(&between));
        // Until the means have shown their noise, it is taken to be that of the differences.
        let weight = own * (between.rows + 2.0) / (other * between.rows + 2.0 * own);
        Self {
            guide: model.posterior(&within.joined(&between, weight.min(MAX_WEIGHT))),
            noise: own.sqrt(),
            least: threshold.min(total / 4.0).max(total / 50.0),
            bisection,
            model,
            differences,
            paired,
        }
    }

    fn assess(&self, assessment: &mut Assessment) {
        let (bisection, model, count) = (self.bisection, &self.model, self.model.ends.len());
        let unchanged = self.paired.probability(|it| it.rises.is_empty());
        if unchanged > 0.5 {
            return;
        }
        let chooser = Chooser {
            model,
            skipped: bisection.skipped,
            build_cost: (bisection.build_cost).map(|it| it.max(BUILD_COST.0).min(BUILD_COST.1)),
        };
        let [sure, likely] = [&self.paired, &self.guide].map(|it| it.by_segment(count, self.least));
        let ends = |segment: usize| [model.start(segment), model.ends[segment]];
        let can_run = |it: &usize| ends(*it).iter().all(|it| !bisection.skipped.contains(it));
        let suspected = (0..count).filter(|it| likely[*it].max(sure[*it]) >= SUSPECTED);
        let (located, unchecked): (Vec<_>, Vec<_>) = suspected
            .filter(|it| chooser.untried(*it).is_empty())
            .partition(|it| sure[*it] >= SURE && (!can_run(it) || self.is_checked(ends(*it))));
        let is_missed =
            |it: &Hypothesis| it.is_slope || it.steps(self.least).any(|it| !located.contains(&it));
        // A step down is nobody's fault, but is found too, as another step up may hide beside it.
        let likeliest = self.paired.0.first().map_or(&[][..], |it| &it.rises);
        let goes_up = |at: &usize| likeliest.iter().any(|it| it.0 == *at && it.1 > 0.0);
        let blamed = Vec::from_iter(located.iter().copied().filter(goes_up));
        let is_explained =
            !blamed.is_empty() && self.paired.probability(is_missed) <= MAX_OTHER_STEP;
        let slope = self.paired.probability(|it| it.is_slope);
        let (segments, probability) = match is_explained {
            true => {
                let has_all = |it: &Hypothesis| {
                    it.steps(self.least)
                        .filter(|it| blamed.contains(it))
                        .count()
                        == blamed.len()
                };
                (blamed.clone(), self.paired.probability(has_all))
            }
            false => self.range(slope > 0.5),
        };
        let to_split = self
            .paired
            .0
            .first()
            .filter(|it| it.is_slope && slope >= SURE)
            .map(|it| {
                let length: usize = it.rises.iter().map(|it| model.length(it.0)).sum();
                let untried = it
                    .rises
                    .iter()
                    .map(|it| chooser.untried(it.0))
                    .max_by_key(Vec::len);
                let long = untried.filter(|it| it.len() * MIN_SLOPE_PARTS > length);
                long.map(|it| it[it.len() / 2])
            });
        let is_exact = |it: &&usize| model.length(**it) == 1 && self.is_checked(ends(**it));
        let exact = Vec::from_iter(blamed.iter().filter(is_exact));
        assessment.next = match (unchecked.iter().copied().find(can_run), to_split) {
            _ if is_explained && exact.len() == blamed.len() => Next::Found,
            _ if is_explained => Next::Narrowed,
            (_, Some(Some(middle))) => Next::Measure(Purpose::Search, [0, middle]),
            (_, Some(None)) => Next::Narrowed,
            (Some(segment), _) => Next::Measure(Purpose::Check, ends(segment)),
            _ => (chooser
                .best_pair(&self.guide)
                .or_else(|| chooser.best_pair(&self.paired)))
            .map_or(assessment.next, |it| Next::Measure(Purpose::Search, it)),
        };
        let own_change = |at: usize| (at, bisection.compare(|it| it.candidates == [at - 1, at]));
        assessment.culprits = exact
            .iter()
            .map(|it| own_change(model.ends[**it]))
            .collect();
        // More pairs than those of the ends span the whole change, unless they show something else.
        let all = likeliest
            .iter()
            .map(|it| it.0)
            .chain(segments.iter().copied());
        let spans_all = |pair: &Pair| all.clone().all(|it| pair.spans(model.ends[it]));
        if model.largest <= (1.0 + MAX_EXCESS) * model.total {
            assessment.change = bisection.compare(spans_all);
        }
        assessment.is_reproduced = unchanged <= 1.0 - SURE;
        assessment.is_gradual = !is_explained && slope > 0.9;
        assessment.probability = probability;
        let members = |it: &usize| model.start(*it) + 1..=model.ends[*it];
        assessment.suspects = segments.iter().flat_map(members).collect();
    }

    fn is_checked(&self, candidates: [usize; 2]) -> bool {
        let all = self.bisection.pairs.iter().zip(&self.differences);
        let checks =
            all.filter(|(it, _)| (it.purpose, it.candidates) == (Purpose::Check, candidates));
        let checks = Moments::of(&Vec::from_iter(checks.map(|it| *it.1)));
        checks.count >= MIN_CHECKS
            && checks.mean.abs() * checks.count.sqrt() >= CHECK_STD_ERRORS * self.noise
    }

    /// The segments that hold the change, and the probability that they do. A further step that is
    /// merely possible could be anywhere, so each hypothesis counts with as many of its largest steps
    /// as there probably are.
    fn range(&self, is_gradual: bool) -> (Vec<usize>, f64) {
        let has = |count| {
            move |it: &Hypothesis| {
                !it.is_slope && it.rises.iter().filter(|it| it.1 >= self.least).count() >= count
            }
        };
        let probable = (2..).take_while(|count| self.paired.probability(has(*count)) > 0.5);
        let steps = probable.last().unwrap_or(1);
        let segments_of = |it: &Hypothesis| {
            let mut rises = it.rises.clone();
            rises.sort_by(|a, b| b.1.total_cmp(&a.1));
            rises.truncate(if it.is_slope || is_gradual {
                usize::MAX
            } else {
                steps
            });
            BTreeSet::from_iter(rises.into_iter().filter(|it| it.1 > 0.0).map(|it| it.0))
        };
        let all = self
            .paired
            .0
            .iter()
            .map(|it| (segments_of(it), it.probability));
        let mut all = Vec::from_iter(all.filter(|it| !it.0.is_empty()));
        let density = |(segments, probability): &(BTreeSet<usize>, f64)| {
            probability
                / segments
                    .iter()
                    .map(|it| self.model.length(*it))
                    .sum::<usize>() as f64
        };
        all.sort_by(|a, b| density(b).total_cmp(&density(a)));
        let wanted = COVERAGE * all.iter().map(|it| it.1).sum::<f64>();
        let (mut range, mut covered) = (BTreeSet::new(), 0.0);
        for (segments, _) in &all {
            if covered < wanted && !segments.is_subset(&range) {
                range.extend(segments);
                covered = all
                    .iter()
                    .filter(|it| it.0.is_subset(&range))
                    .map(|it| it.1)
                    .sum();
            }
        }
        (Vec::from_iter(range), f64::min(covered, 1.0))
    }
}
