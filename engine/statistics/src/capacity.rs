//! Finds the highest load that holds: double it until it does not, and then narrow the gap.
//!
//! Near the edge a trial can go either way, and elsewhere one can fail by accident. So the loads on
//! both sides of the edge are repeated until one outcome leads by two. If that overturns the first
//! trial, the search goes on from there.

use libm::{exp10, log2, log10};

/// Right at the edge, no outcome may ever lead by two.
const MAX_VOTES: usize = 5;

/// How near the highest load that passes and the lowest that does not must come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolution {
    /// As a share of the lower.
    Share(f64),
    /// In the unit of the load.
    Amount(f64),
}

/// The loads to try. `from` must be above 0, and below `to`.
#[derive(Clone, Copy, Debug)]
pub struct CapacityTest {
    /// The lowest load.
    pub from: f64,
    /// The highest load.
    pub to: f64,
    /// When the search ends.
    pub resolution: Resolution,
}

/// What a capacity test has found so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// The highest load that passes.
    pub passes: Option<f64>,
    /// The lowest load above that which does not.
    pub fails: Option<f64>,
    /// The load to try next. There is none once the test has ended.
    pub next: Option<f64>,
}

impl CapacityTest {
    fn is_whole(&self) -> bool {
        let amount = match self.resolution {
            Resolution::Share(_) => 0.0,
            Resolution::Amount(amount) => amount,
        };
        [self.from, self.to, amount]
            .iter()
            .all(|it| it.fract() == 0.0)
    }

    /// The widest gap above `load` that is narrow enough.
    fn gap_above(&self, load: f64) -> f64 {
        let gap = match self.resolution {
            Resolution::Share(share) => share * load,
            Resolution::Amount(amount) => amount,
        };
        if self.is_whole() { gap.max(1.0) } else { gap }
    }

    /// By how much two systems may differ, although the test gives both this capacity.
    pub fn uncertainty_at(&self, load: f64) -> f64 {
        let gap = self.gap_above(load);
        gap * load / (load + gap)
    }

    /// The most that a system may truly hold, if the test gives it this capacity, or 0 for none.
    pub fn most_for(&self, capacity: f64) -> f64 {
        match capacity {
            0.0 => self.from.next_down(),
            load if load >= self.to => f64::from(f32::MAX),
            load => (load + self.gap_above(load)).min(self.to).next_down(),
        }
    }

    /// The most trials. It leaves room for a few to be overturned.
    pub fn max_trials(&self) -> u32 {
        let halvings = log2(self.to / self.gap_above(self.to)).max(1.0).ceil();
        (log2(self.to / self.from).ceil() + 5.0 * halvings + 12.0) as u32
    }

    /// `from`, doubled again and again, and then `to`.
    fn doublings(&self) -> impl Iterator<Item = f64> {
        let next = |load: &f64| (*load < self.to).then(|| self.to.min(2.0 * load));
        std::iter::successors(Some(self.from), next)
    }

    /// A round number near the middle, unless the two are near enough.
    fn between(&self, low: f64, high: f64) -> Option<f64> {
        let gap = self.gap_above(low);
        let (middle, unit) = match self.resolution {
            Resolution::Share(_) => ((low * high).sqrt(), exp10(log10(gap / 2.0).floor())),
            Resolution::Amount(amount) => (low.midpoint(high), amount),
        };
        let unit = if self.is_whole() { unit.max(1.0) } else { unit };
        // Three tenths must come out as 0.3.
        let rounded = format!("{:.14e}", (middle / unit).round() * unit)
            .parse()
            .ok();
        rounded.filter(|it| high - low > gap * (1.0 + 1e-9) && low < *it && *it < high)
    }

    /// `trials` are the loads so far, each with whether it passed. The first is near `start`.
    pub fn edge(&self, start: f64, trials: &[(f64, bool)]) -> Edge {
        let votes = |load: f64| trials.iter().filter(move |it| it.0 == load);
        let lead = |load| -> i32 { votes(load).map(|it| if it.1 { 1 } else { -1 }).sum() };
        let loads = || trials.iter().map(|it| it.0);
        let fails = loads().filter(|it| lead(*it) < 0).reduce(f64::min);
        let is_below = |load: f64| fails.is_none_or(|it| load < it);
        let passing = loads().filter(|it| lead(*it) > 0 && is_below(*it));
        let passes = passing.reduce(f64::max);
        let new = match (passes, fails) {
            (Some(low), Some(high)) => self.between(low, high),
            (Some(low), None) => self.doublings().find(|it| *it > low),
            (None, Some(high)) => self.doublings().filter(|it| *it < high).last(),
            (None, None) => self
                .doublings()
                .filter(|it| *it <= start.max(self.from))
                .last(),
        };
        let contested = loads().find(|it| lead(*it) == 0);
        let mut ends = fails.into_iter().chain(passes);
        let next = contested
            .or(new)
            .or(ends.find(|it| lead(*it).abs() < 2 && votes(*it).count() < MAX_VOTES));
        Edge {
            passes,
            fails,
            next: next.filter(|_| trials.len() < self.max_trials() as usize),
        }
    }
}
