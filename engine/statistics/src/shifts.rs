//! Change-point detection: finds the lasting shifts in a history of runs.
//!
//! Spikes are clipped, and the history is cut into far too many pieces. Then the weakest cut is
//! removed repeatedly, until each that remains is a large, abrupt step beyond the drift.
//!
//! An excursion is a brief level that is followed by a return. Clear excursions are removed
//! beforehand, since they would be taken for noise and hide a shift nearby.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use libm::log;

use crate::difference::Scale;
use crate::moments::Moments;

const MIN_LEVEL_RUNS: usize = 5;
/// A level that lasts fewer runs than this, and is followed by a return, is an excursion.
const MIN_LASTING_RUNS: usize = 10;
/// The most runs on each side of a cut that are used to judge it.
const WINDOW_RUNS: usize = 60;
/// The runs on each side that show whether a step is abrupt.
const NEAR_WINDOW_RUNS: usize = 10;
/// The smallest step that counts as a shift, as a multiple of its standard error.
const MIN_STRENGTH: f64 = 3.23;
/// Drift too slow to show within a level is taken to be this share of the threshold.
const ASSUMED_DRIFT: f64 = 0.15;

/// Beyond this depth of recursion, a piece is cut near its middle. In a regular pattern the best
/// cut is always near an end, which would take quadratic time.
const MAX_FREE_CUT_DEPTH: usize = 64;
/// Removing a cut changes the strength of three on each side, and each of those looks at two more.
const NEIGHBOURS: usize = 5;

/// A change point: a lasting change of level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    /// The first run at the new level.
    pub index: usize,
    /// From the median before to the median after, as a fraction of the former. From a level of
    /// zero, it is 1 or -1.
    pub change: f64,
    /// The median before.
    pub before: f64,
    /// The median after.
    pub after: f64,
}

impl Shift {
    /// The fewest runs in which a shift can be found.
    pub const MIN_RUNS: usize = 2 * MIN_LEVEL_RUNS;

    /// The change from the level before this shift to the level after a `later` one.
    pub fn change_until(&self, later: &Self) -> f64 {
        change(self.before, later.after)
    }
}

/// The shifts of at least `threshold`, oldest first. Values that are not finite are passed over.
pub fn shifts(history: &[f64], threshold: f64) -> Vec<Shift> {
    let is_finite = |at: &usize| history[*at].is_finite();
    let present = Vec::from_iter((0..history.len()).filter(is_finite));
    if present.len() < Shift::MIN_RUNS {
        return Vec::new();
    }
    let values = |runs: &[usize]| Vec::from_iter(runs.iter().map(|&at| history[at]));
    let excursions = Series::new(values(&present), threshold, ExcursionPolicy::Kept).excursions();
    let is_lasting = |at: &usize| {
        let next = excursions.partition_point(|it| it.end <= *at);
        excursions.get(next).is_none_or(|it| !it.contains(at))
    };
    let lasting = Vec::from_iter((0..present.len()).filter(is_lasting));
    let indexes = Vec::from_iter(lasting.iter().map(|&at| present[at]));
    let series = Series::new(values(&indexes), threshold, ExcursionPolicy::RuledOut);
    let shift = |around: &[usize]| {
        let (before, after) = series.levels(around[0], around[1], around[2], WINDOW_RUNS);
        // A shift that overshot, and then recovered in part, began with its excursion.
        let mut first = lasting[around[1]];
        while let Ok(at) = excursions.binary_search_by_key(&first, |it| it.end) {
            let level = median(&values(&present[excursions[at].clone()]));
            if (level > before.midpoint(after)) != (after > before) {
                break;
            }
            first = excursions[at].start;
        }
        Shift {
            index: present[first],
            change: change(before, after),
            before,
            after,
        }
    };
    series.cuts().windows(3).map(shift).collect()
}

/// Whether the two steps of an excursion may remain as cuts.
#[derive(Clone, Copy, PartialEq)]
enum ExcursionPolicy {
    Kept,
    RuledOut,
}

struct Series {
    raw: Vec<f64>,
    /// The values with spikes clipped. They are logarithms, or else multiples of the usual size, so
    /// that steps are fractions.
    despiked: Vec<f64>,
    threshold: f64,
    excursions: ExcursionPolicy,
}

impl Series {
    fn new(raw: Vec<f64>, threshold: f64, excursions: ExcursionPolicy) -> Self {
        let sizes: Vec<_> = raw.iter().filter(|&&v| v != 0.0).map(|v| v.abs()).collect();
        let usual = if sizes.is_empty() {
            1.0
        } else {
            median(&sizes)
        };
        let is_positive = raw.iter().all(|&value| value > 0.0);
        let scale = |&value: &f64| match is_positive {
            true => log(value),
            // The bound keeps sums of squares finite.
            false => (value / usual).clamp(-1e100, 1e100),
        };
        let despiked = without_spikes(&raw.iter().map(scale).collect::<Vec<_>>());
        Self {
            raw,
            despiked,
            threshold: threshold.max(0.0),
            excursions,
        }
    }

    /// The runs of each excursion, and of the brief levels on its way there and back, in order.
    fn excursions(&self) -> Vec<Range<usize>> {
        let cuts = self.cuts();
        let runs = |&at: &usize| cuts[at]..cuts[at + 1];
        let is_brief = |at: &usize| runs(at).len() < MIN_LASTING_RUNS;
        let inner = Vec::from_iter(1..cuts.len() - 2);
        let groups = inner.chunk_by(|a, b| is_brief(a) && is_brief(b));
        let excursions = groups.filter(|it| it.iter().any(|&at| self.is_excursion(&cuts, at)));
        excursions.flatten().map(runs).collect()
    }

    /// The bounds of the pieces, both ends included.
    fn candidate_cuts(&self) -> Vec<usize> {
        let mut cuts = vec![0, self.despiked.len()];
        let mut pieces = vec![(0, self.despiked.len(), 0)];
        while let Some((start, end, depth)) = pieces.pop() {
            if end - start >= 2 * MIN_LEVEL_RUNS {
                let margin = match depth < MAX_FREE_CUT_DEPTH {
                    true => MIN_LEVEL_RUNS,
                    false => MIN_LEVEL_RUNS.max((end - start) / 4),
                };
                let cut = self.best_cut(start, end, margin);
                cuts.push(cut);
                pieces.extend([(start, cut, depth + 1), (cut, end, depth + 1)]);
            }
        }
        cuts.sort_unstable();
        cuts
    }

    /// The cut that leaves the least squared error, with at least `margin` runs on each side.
    fn best_cut(&self, start: usize, end: usize, margin: usize) -> usize {
        let piece = &self.despiked[start..end];
        #[cfg(test)]
        VISITS.set(VISITS.get() + piece.len());
        let mean = Moments::of(piece).mean;
        let (mut sum, mut best) = (0.0, (0.0, piece.len() / 2));
        for (before, value) in (1..=piece.len() - margin).zip(piece) {
            sum += value - mean;
            let gain = sum * sum / (before as f64 * (piece.len() - before) as f64);
            if before >= margin && gain > best.0 {
                best = (gain, before);
            }
        }
        start + best.1
    }

    /// The bounds of the levels, both ends included.
    fn cuts(&self) -> Vec<usize> {
        let cuts = &self.candidate_cuts();
        let mut all = Cuts::default();
        for (at, &cut) in cuts.iter().enumerate() {
            all.insert(cut, self.strength(cuts, at));
        }
        while let Some(&(_, weakest)) = all.weak.first() {
            all.remove(weakest);
            let (mut cuts, gap) = all.around(weakest);
            // Its neighbours now see farther, and may fit better elsewhere.
            for at in (gap - 1).max(1)..(gap + 1).min(cuts.len() - 1) {
                all.remove(cuts[at]);
                let (start, end) = window_around(cuts[at - 1], cuts[at], cuts[at + 1], WINDOW_RUNS);
                cuts[at] = self.best_cut(start, end, MIN_LEVEL_RUNS);
            }
            for at in gap.saturating_sub(3)..cuts.len().min(gap + 3) {
                all.insert(cuts[at], self.strength(&cuts, at));
            }
        }
        all.strengths.into_keys().collect()
    }

    /// The strength of the evidence that `cuts[at]` is a shift. A cut that is ruled out stays below
    /// [`MIN_STRENGTH`] but keeps its rank, since it may qualify once a weaker neighbour is
    /// removed.
    fn strength(&self, cuts: &[usize], at: usize) -> f64 {
        if at == 0 || at == cuts.len() - 1 {
            return f64::INFINITY;
        }
        let (start, cut, end) = (cuts[at - 1], cuts[at], cuts[at + 1]);
        let (from, to) = window_around(start, cut, end, WINDOW_RUNS);
        let (step, error) = step_and_error(&self.despiked[from..cut], &self.despiked[cut..to]);
        let strength = step / (error + ASSUMED_DRIFT * self.threshold).max(1e-12);
        let change = self.change(start, cut, end, WINDOW_RUNS);
        let is_large = change != 0.0 && change.abs() >= self.threshold;
        let is_abrupt = self.change(start, cut, end, NEAR_WINDOW_RUNS) / change >= 0.5;
        let is_ruled_out =
            |at| self.excursions == ExcursionPolicy::RuledOut && self.is_excursion(cuts, at);
        if is_large && is_abrupt && !is_ruled_out(at - 1) && !is_ruled_out(at) {
            strength
        } else {
            MIN_STRENGTH * strength / (MIN_STRENGTH + strength)
        }
    }

    /// Whether the piece that starts at `cuts[at]` is brief, and followed by a return.
    fn is_excursion(&self, cuts: &[usize], at: usize) -> bool {
        let Some(&[before, start, end, after]) = cuts.get(at.wrapping_sub(1)..at + 3) else {
            return false;
        };
        end - start < MIN_LASTING_RUNS && {
            let there = self.change(before, start, end, NEAR_WINDOW_RUNS);
            there * self.change(start, end, after, NEAR_WINDOW_RUNS) < 0.0
        }
    }

    fn change(&self, start: usize, cut: usize, end: usize, max_runs: usize) -> f64 {
        let (before, after) = self.levels(start, cut, end, max_runs);
        change(before, after)
    }

    fn levels(&self, start: usize, cut: usize, end: usize, max_runs: usize) -> (f64, f64) {
        let (start, end) = window_around(start, cut, end, max_runs);
        (median(&self.raw[start..cut]), median(&self.raw[cut..end]))
    }
}

fn change(before: f64, after: f64) -> f64 {
    let size = if before == 0.0 { after } else { before };
    Scale::Linear.fraction((after - before) / size.abs())
}

#[derive(Default)]
struct Cuts {
    strengths: BTreeMap<usize, f64>,
    /// Those below [`MIN_STRENGTH`]. No strength is negative, so their bits sort as they do.
    weak: BTreeSet<(u64, usize)>,
}

impl Cuts {
    fn insert(&mut self, cut: usize, strength: f64) {
        self.remove(cut);
        self.strengths.insert(cut, strength);
        if strength < MIN_STRENGTH {
            self.weak.insert((strength.to_bits(), cut));
        }
    }

    fn remove(&mut self, cut: usize) {
        if let Some(strength) = self.strengths.remove(&cut) {
            self.weak.remove(&(strength.to_bits(), cut));
        }
    }

    /// The nearest cuts on both sides of `index`, in order, and how many come before it.
    fn around(&self, index: usize) -> (Vec<usize>, usize) {
        let before = self.strengths.range(..index).rev().take(NEIGHBOURS);
        let mut cuts: Vec<_> = before.map(|(&cut, _)| cut).collect();
        cuts.reverse();
        let count = cuts.len();
        let after = self.strengths.range(index..).take(NEIGHBOURS);
        cuts.extend(after.map(|(&cut, _)| cut));
        (cuts, count)
    }
}

fn window_around(start: usize, cut: usize, end: usize, max_runs: usize) -> (usize, usize) {
    let start = start.max(cut.saturating_sub(max_runs));
    (start, end.min(cut + max_runs))
}

/// The step between two levels, and its standard error. Drifting noise makes neighbours alike, so
/// that many runs tell no more than a few independent ones.
fn step_and_error(before: &[f64], after: &[f64]) -> (f64, f64) {
    let sides = [before, after].map(|side| (side, Moments::of(side)));
    let [(_, first), (_, second)] = sides;
    let (count, squares) = (first.count + second.count, first.squares + second.squares);
    let products = sides.iter().flat_map(|(side, Moments { mean, .. })| {
        side.windows(2)
            .map(move |two| (two[0] - mean) * (two[1] - mean))
    });
    // Taking out two means hides some of the correlation, the more so in few runs.
    let correlation = products.sum::<f64>() / squares.max(f64::MIN_POSITIVE) + 4.0 / count;
    let correlation = correlation.clamp(0.0, 0.95);
    let runs_per_sample = (1.0 + correlation) / (1.0 - correlation);
    let variance_of_mean = |side: Moments| {
        let variance = side.variance().max(squares / (count - 2.0));
        // A brief level may be a burst that has not ended yet.
        let brevity = MIN_LASTING_RUNS as f64 / side.count;
        (1.0 + brevity * brevity) * variance / (side.count / runs_per_sample).max(2.0)
    };
    let error = (variance_of_mean(first) + variance_of_mean(second)).sqrt();
    ((second.mean - first.mean).abs(), error)
}

/// Pulls each value to within the usual noise of its neighbours' median, which keeps steps sharp.
fn without_spikes(values: &[f64]) -> Vec<f64> {
    let window = |at: usize, max_runs: usize, length: usize| {
        let last_start = length.saturating_sub(2 * max_runs + 1);
        let start = at.saturating_sub(max_runs).min(last_start);
        start..length.min(start + 2 * max_runs + 1)
    };
    let steps: Vec<_> = values.windows(2).map(|w| (w[1] - w[0]).abs()).collect();
    let clip = |(at, value): (usize, &f64)| {
        let level = median(&values[window(at, MIN_LEVEL_RUNS - 1, values.len())]);
        // The median step of normal noise is about one standard deviation.
        let noise = 2.5 * median(&steps[window(at, 25, steps.len())]);
        value.clamp(level - noise, level + noise)
    };
    values.iter().enumerate().map(clip).collect()
}

fn median(values: &[f64]) -> f64 {
    #[cfg(test)]
    VISITS.set(VISITS.get() + values.len());
    let (count, mut values) = (values.len(), values.to_vec());
    let mut nth = |at: usize| *values.select_nth_unstable_by(at, f64::total_cmp).1;
    nth((count - 1) / 2).midpoint(nth(count / 2))
}

#[cfg(test)]
thread_local! {
    /// How many values have been looked at.
    pub(crate) static VISITS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}
