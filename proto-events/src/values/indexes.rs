//! Sets of job numbers, written as in `0-57,59`, which keep a large Run's status small.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A set of whole numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Indexes {
    /// First to last, inclusive. Ranges neither overlap nor touch.
    ranges: BTreeMap<u32, u32>,
}

impl Indexes {
    /// Whether it holds `index`.
    pub fn contains(&self, index: u32) -> bool {
        self.end_of_range_at(index).is_some()
    }

    /// The first number from `index` on that it does not hold.
    pub fn first_absent_from(&self, index: u32) -> u32 {
        self.end_of_range_at(index)
            .map_or(index, |last| last.saturating_add(1))
    }

    fn end_of_range_at(&self, index: u32) -> Option<u32> {
        let (_, last) = self.ranges.range(..=index).next_back()?;
        (*last >= index).then_some(*last)
    }

    /// Adds `first..=last`.
    pub fn insert(&mut self, mut first: u32, mut last: u32) {
        while let Some((&from, &to)) = self.ranges.range(..=last.saturating_add(1)).next_back()
            && to.saturating_add(1) >= first
        {
            self.ranges.remove(&from);
            (first, last) = (first.min(from), last.max(to));
        }
        self.ranges.insert(first, last);
    }

    /// How many numbers it holds.
    pub fn count(&self) -> u32 {
        let size = |(first, last): (&u32, &u32)| (last - first).saturating_add(1);
        self.ranges.iter().map(size).fold(0, u32::saturating_add)
    }

    /// Its numbers, in order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.ranges.iter().flat_map(|(first, last)| *first..=*last)
    }
}

impl From<Indexes> for String {
    fn from(indexes: Indexes) -> Self {
        let range = |(first, last)| match first == last {
            true => format!("{first}"),
            false => format!("{first}-{last}"),
        };
        indexes.ranges.into_iter().map(range).join(",")
    }
}

impl TryFrom<String> for Indexes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut indexes = Self::default();
        for range in text.split_terminator(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            match (first.parse(), last.parse()) {
                (Ok(first), Ok(last)) if first <= last => indexes.insert(first, last),
                _ => return Err(format!("`{range}` is not a number or a range")),
            }
        }
        Ok(indexes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn touching_ranges_merge_and_gaps_are_found() {
        let mut indexes = Indexes::try_from("7,0-2,4".to_owned()).unwrap();
        indexes.insert(3, 3);
        assert_eq!(String::from(indexes.clone()), "0-4,7");
        assert_eq!(indexes.count(), 6);
        let gaps = [0, 5, 7].map(|index| indexes.first_absent_from(index));
        assert_eq!(gaps, [5, 5, 8]);
        assert!(Indexes::try_from("3-1".to_owned()).is_err());
    }
}
