//! Chooses the pair that tells the most for its cost: the one on whose difference the likely
//! hypotheses disagree the most.

use std::collections::BTreeSet;

use super::posterior::{Hypothesis, Model, Posterior};
use crate::moments::Moments;

/// The posterior is represented by so many evenly drawn hypotheses.
const DRAWS: usize = 64;
/// Of each segment, so many candidates are considered.
const OPTIONS_PER_SEGMENT: usize = 15;
/// Its multiples, less their whole part, are spread evenly.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

pub(super) struct Chooser<'a> {
    pub(super) model: &'a Model,
    pub(super) skipped: &'a BTreeSet<usize>,
    /// What a candidate that has not been measured adds to the cost of a pair, in pairs.
    pub(super) build_cost: Option<f64>,
}

/// A hypothesis with exact places: each rise goes from one candidate to another.
struct Draw(Vec<(usize, usize, f64)>);

impl Draw {
    fn level(&self, candidate: usize) -> f64 {
        let part = |(from, to, rise): &(usize, usize, f64)| {
            rise * (candidate.clamp(*from, *to) - from) as f64 / (to - from) as f64
        };
        self.0.iter().map(part).sum()
    }
}

impl Chooser<'_> {
    /// The candidates within a segment that may still be tried.
    pub(super) fn untried(&self, segment: usize) -> Vec<usize> {
        let inner = self.model.start(segment) + 1..self.model.ends[segment];
        let open = inner.filter(|it| self.build_cost.is_some() && !self.skipped.contains(it));
        open.collect()
    }

    /// `None` if the hypotheses agree on every pair.
    pub(super) fn best_pair(&self, posterior: &Posterior) -> Option<[usize; 2]> {
        let (drawn, model) = (draw(posterior), self.model);
        let segments = drawn.iter().flat_map(|(it, _)| &it.rises).map(|it| it.0);
        let mut new = Vec::new();
        for segment in BTreeSet::from_iter(segments) {
            let untried = self.untried(segment);
            let parts = untried.len().min(OPTIONS_PER_SEGMENT) + 1;
            let spread = (1..parts).map(|it| untried[it * (untried.len() + 1) / parts - 1]);
            new.extend(spread.map(|it| (it, self.worth(it, segment))));
        }
        let draws = Vec::from_iter(drawn.iter().map(|(it, at)| self.place(it, *at)));
        let levels = |(at, worth)| {
            (
                at,
                worth,
                Vec::from_iter(draws.iter().map(|it| it.level(at))),
            )
        };
        let built = [0].into_iter().chain(model.ends.iter().copied());
        let built = built.filter(|it| !self.skipped.contains(it));
        let built = Vec::from_iter(built.map(|it| levels((it, 1.0))));
        let new = Vec::from_iter(new.into_iter().map(levels));
        let (mut best, mut most) = (None, model.total * model.total * 1e-6);
        let mut gaps = vec![0.0; draws.len()];
        for (index, (reference, _, base)) in built.iter().enumerate() {
            for (other, worth, own) in built[index + 1..].iter().chain(&new) {
                (gaps.iter_mut().zip(own.iter().zip(base))).for_each(|(it, (a, b))| *it = a - b);
                let gain = Moments::of_scaled(&gaps).variance() * worth;
                // Of equals, the first wins on every platform and despite rounding.
                if gain > most * (1.0 + 1e-6) {
                    (best, most) = (Some([*reference.min(other), *reference.max(other)]), gain);
                }
            }
        }
        best
    }

    /// What a new candidate's pair is worth beside an old one's. Broken commits come in runs, so one
    /// that is near such a commit is likely to be broken too.
    fn worth(&self, candidate: usize, segment: usize) -> f64 {
        let (start, end) = (self.model.start(segment), self.model.ends[segment]);
        let before = self.skipped.range(start + 1..candidate).next_back();
        let after = self.skipped.range(candidate..end).next();
        let side = |broken: Option<&usize>, working: usize| {
            let distance = candidate.abs_diff(*broken.unwrap_or(&working));
            (if broken.is_some() { 0.2 } else { 1.0 }, distance as f64)
        };
        let [(first, near), (second, far)] = [side(before, start), side(after, end)];
        let works = (first * far + second * near) / (near + far);
        works / (1.0 + self.build_cost.unwrap_or_default())
    }

    /// `fraction` says where in its segment the first step is.
    fn place(&self, hypothesis: &Hypothesis, fraction: f64) -> Draw {
        let place = |(index, &(segment, rise)): (usize, &(usize, f64))| {
            let (start, length) = (self.model.start(segment), self.model.length(segment));
            let fraction = (fraction * (1.0 + index as f64 * DRAWS as f64 * GOLDEN_RATIO)).fract();
            let before = start + (fraction * length as f64) as usize;
            match hypothesis.is_slope {
                true => (start, start + length, rise),
                false => (before, before + 1, rise),
            }
        };
        Draw(hypothesis.rises.iter().enumerate().map(place).collect())
    }
}

/// Systematic sampling. Each draw comes with how far into its hypothesis's share it fell.
fn draw(posterior: &Posterior) -> Vec<(&Hypothesis, f64)> {
    let (mut draws, mut before) = (Vec::new(), 0.0);
    for hypothesis in &posterior.0 {
        let after = before + hypothesis.probability;
        while let next = (draws.len() as f64 + 0.5) / DRAWS as f64
            && next < after
        {
            draws.push((hypothesis, (next - before) / hypothesis.probability));
        }
        before = after;
    }
    draws
}
