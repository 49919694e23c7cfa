//! What the time on a record is worth.

use benchfold_core::Time;
use benchfold_files::Header;

#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    /// A log's. It is finer than the cluster's own times.
    Controller,
    /// That of `record`, or of an audit log.
    Recorder,
    /// A watch has none.
    None,
}

impl Clock {
    pub fn of(header: &Header) -> Self {
        match (header.is_recording(), header.untimed) {
            (false, _) => Self::Controller,
            (true, false) => Self::Recorder,
            (true, true) => Self::None,
        }
    }

    /// When a record that is stamped `at` was seen.
    pub(crate) fn observed_at(self, at: Time) -> Option<Time> {
        (self != Self::None).then_some(at)
    }

    /// The time to show for what an object says happened at `stated_time`.
    pub(crate) fn display_time(self, stated_time: Option<Time>, at: Time) -> Option<Time> {
        stated_time
            .filter(|_| self != Self::Controller)
            .or(self.observed_at(at))
    }
}
