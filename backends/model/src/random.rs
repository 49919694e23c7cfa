//! Random numbers from a seed.

use benchfold_events::{Span, Uid};

#[derive(Clone, Debug, Default)]
pub(crate) struct Random(benchfold_statistics::Random);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(benchfold_statistics::Random(seed))
    }

    pub(crate) fn next(&mut self) -> u64 {
        self.0.bits()
    }

    /// A number from `min` to `max`, both included.
    pub(crate) fn between(&mut self, min: u64, max: u64) -> u64 {
        min + self.next() % (max - min + 1)
    }

    pub(crate) fn percent(&mut self, chance: u64) -> bool {
        self.next() % 100 < chance
    }

    pub(crate) fn millis(&mut self, min: u64, max: u64) -> Span {
        Span::millis(self.between(min, max))
    }

    /// Up to `max_seconds`, with each order of magnitude about as likely as the next.
    pub(crate) fn delay(&mut self, max_seconds: u64) -> Span {
        let max = (max_seconds * 1000) >> self.between(0, 9);
        self.millis(max / 2, max)
    }

    pub(crate) fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        let last = items.len().checked_sub(1)?;
        Some(items.swap_remove(self.between(0, last as u64) as usize))
    }

    pub(crate) fn uid(&mut self) -> Uid {
        let bits = u128::from(self.next()) << 64 | u128::from(self.next());
        Uid(uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid())
    }
}
