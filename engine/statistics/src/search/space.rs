//! The cells among which a search chooses. They are never listed, as there may be countless.

use libm::log;

use crate::Random;

/// How often a cell is drawn anew, if the exclusions leave its last axes no value.
const MAX_DRAWS: usize = 20;

/// The index of each axis's value.
pub type Point = Vec<u32>;

/// One axis, as the model sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Dimension {
    /// Where each value lies, from 0 to 1.
    positions: Vec<f64>,
    /// The indexes of the values, from the least.
    ascending: Vec<u32>,
    is_ordered: bool,
}

impl Dimension {
    /// Values that have no order.
    pub fn categories(count: usize) -> Self {
        Self {
            is_ordered: false,
            ..Self::linear(&Vec::from_iter((0..count).map(|it| it as f64)))
        }
    }

    /// Numbers above 0 that are far apart by their ratios.
    pub fn logarithmic(numbers: &[f64]) -> Self {
        Self::linear(&Vec::from_iter(numbers.iter().map(|it| log(*it))))
    }

    /// Numbers that are far apart by their differences.
    pub fn linear(numbers: &[f64]) -> Self {
        let mut ascending = Vec::from_iter(0..numbers.len() as u32);
        ascending.sort_by(|a, b| numbers[*a as usize].total_cmp(&numbers[*b as usize]));
        let [low, high] = [ascending.first(), ascending.last()]
            .map(|it| it.map_or(0.0, |at| numbers[*at as usize] / 2.0));
        let position = |it: &f64| crate::finite((it / 2.0 - low) / (high - low));
        Self {
            positions: numbers.iter().map(position).collect(),
            ascending,
            is_ordered: numbers.len() > 2,
        }
    }

    /// Numbers that someone has listed. They lie halfway between their ranks and their places on
    /// the scale that spreads them more evenly, linear or logarithmic.
    pub fn listed(numbers: &[f64]) -> Self {
        let mut chosen = Self::linear(numbers);
        let mut ranks = vec![0.0; numbers.len()];
        for (rank, at) in chosen.ascending.iter().enumerate() {
            ranks[*at as usize] = rank as f64 / (numbers.len() - 1).max(1) as f64;
        }
        let unevenness = |it: &Self| -> f64 {
            let gaps = it.positions.iter().zip(&ranks);
            gaps.map(|(own, even)| (own - even).abs()).sum()
        };
        if numbers.iter().all(|it| *it > 0.0) {
            let logarithmic = Self::logarithmic(numbers);
            if unevenness(&logarithmic) < unevenness(&chosen) {
                chosen = logarithmic;
            }
        }
        for (position, rank) in chosen.positions.iter_mut().zip(ranks) {
            *position = position.midpoint(rank);
        }
        chosen
    }

    pub(super) fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    pub(super) fn position(&self, value: u32) -> f64 {
        self.positions.get(value as usize).copied().unwrap_or(0.0)
    }

    fn len(&self) -> usize {
        self.positions.len()
    }

    /// The rank of the value nearest to `position`.
    fn rank_near(&self, position: f64) -> usize {
        let midpoint = |rank: usize| {
            let [below, above] = [rank, rank + 1].map(|it| self.position(self.ascending[it]));
            below.midpoint(above)
        };
        let (mut low, mut high) = (0, self.len() - 1);
        while low < high {
            match low.midpoint(high) {
                middle if midpoint(middle) < position => low = middle + 1,
                middle => high = middle,
            }
        }
        low
    }

    /// The value at this share of the axis. A short axis gives each of its values an equal share.
    fn at_share(&self, share: f64) -> u32 {
        self.ascending[match self.len() {
            count if !self.is_ordered || count <= 20 => (share * count as f64) as usize,
            _ => self.rank_near(share),
        }]
    }

    /// Another value, which is mostly near.
    fn step_from(&self, value: u32, random: &mut Random) -> u32 {
        if self.len() == 1 {
            return value;
        }
        if !self.is_ordered || random.below(4) == 0 {
            return (value + 1 + random.below(self.len() - 1) as u32) % self.len() as u32;
        }
        let step = random.normal() * [0.02, 0.1, 0.3][random.below(3)];
        let [from, to] = [0.0, step].map(|it| self.rank_near(self.position(value) + it));
        self.ascending[match to == from {
            true if step < 0.0 => from.saturating_sub(1),
            true => (from + 1).min(self.len() - 1),
            false => to,
        }]
    }
}

/// The combinations of some axes' values. Each axis must have a value.
#[derive(Clone, Debug, Default)]
pub struct Space<'a> {
    /// The axes.
    pub dimensions: &'a [Dimension],
    /// Each leaves out the cells that have all of its values: an axis, and a value's index.
    pub exclusions: Vec<Vec<(usize, u32)>>,
}

impl Space<'_> {
    /// Whether the first axes, which have these values, break no exclusion.
    fn allows(&self, start: &[u32]) -> bool {
        let holds = |(axis, value): &(usize, u32)| start.get(*axis) == Some(value);
        !self.exclusions.iter().any(|it| it.iter().all(holds))
    }

    /// The cell that has these values or, where those are excluded, later ones.
    pub fn allowed_near(&self, wanted: &[u32]) -> Option<Point> {
        // Going back further would take time that doubles with each axis.
        let mut steps_left = 200 + 4 * wanted.len();
        let mut point = Vec::new();
        self.complete(&mut point, wanted, &mut steps_left)
            .then_some(point)
    }

    fn complete(&self, point: &mut Point, wanted: &[u32], steps_left: &mut usize) -> bool {
        if !self.allows(point) {
            return false;
        }
        let Some((dimension, first)) = self.dimensions.iter().zip(wanted).nth(point.len()) else {
            return true;
        };
        for offset in 0..dimension.len() as u32 {
            let Some(left) = steps_left.checked_sub(1) else {
                break;
            };
            *steps_left = left;
            point.push((first + offset) % dimension.len() as u32);
            if self.complete(point, wanted, steps_left) {
                return true;
            }
            point.pop();
        }
        false
    }

    /// Any cell, unless the exclusions seem to leave none.
    pub fn any_point(&self) -> Option<Point> {
        let mut random = Random(0);
        (0..MAX_DRAWS).find_map(|_| self.allowed_near(&self.draw(&mut random)))
    }

    /// Values at random, which may be excluded.
    pub(super) fn draw(&self, random: &mut Random) -> Point {
        let values = self.dimensions.iter();
        values.map(|it| it.at_share(random.uniform())).collect()
    }

    /// Cells that cover each axis evenly: a Latin hypercube.
    pub(super) fn spread(&self, count: usize, random: &mut Random) -> Vec<Point> {
        let mut points = vec![Vec::new(); count];
        for dimension in self.dimensions {
            let mut strata = Vec::from_iter(0..count);
            for point in &mut points {
                let stratum = strata.swap_remove(random.below(strata.len()));
                point.push(dimension.at_share((stratum as f64 + random.uniform()) / count as f64));
            }
        }
        points.iter().flat_map(|it| self.allowed_near(it)).collect()
    }

    /// All cells, if there are no more than `limit` before the exclusions.
    pub(super) fn all(&self, limit: usize) -> Option<Vec<Point>> {
        let mut points = vec![Point::new()];
        for dimension in self.dimensions {
            if points.len() * dimension.len() > limit {
                return None;
            }
            let values = 0..dimension.len() as u32;
            let longer = |start: Point| values.clone().map(move |it| [&start, &[it][..]].concat());
            points = points.into_iter().flat_map(longer).collect();
        }
        points.retain(|it| self.allows(it));
        Some(points)
    }

    /// A cell that differs from `point` in a few axes, unless that one is excluded.
    pub(super) fn neighbour(&self, point: &[u32], random: &mut Random) -> Option<Point> {
        let mut moved = point.to_vec();
        for _ in 0..[1, 1, 2, 3][random.below(4)] {
            let axis = random.below(moved.len());
            *moved.get_mut(axis)? = self.dimensions.get(axis)?.step_from(point[axis], random);
        }
        self.allows(&moved).then_some(moved)
    }
}
