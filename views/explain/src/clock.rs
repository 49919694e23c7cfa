//! Whose clock stamped the records, which decides whether an object's own timestamps are better.

use benchfold_core::Time;
use benchfold_files::Header;

/// The source of the records' timestamps.
#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    /// The controller wrote the log. Its times are finer than the cluster's, which are in seconds.
    Controller,
    /// The times come from `benchfold record`, or from an audit log.
    Recorder,
    /// The records come from a saved watch, which has no times.
    None,
}

impl Clock {
    /// The clock of the source that has this header.
    pub fn from_header(header: &Header) -> Self {
        match (header.is_recording(), header.untimed) {
            (false, _) => Self::Controller,
            (true, false) => Self::Recorder,
            (true, true) => Self::None,
        }
    }

    /// When a record stamped `at` was observed, or `None` if stamps mean nothing.
    pub(crate) fn observed_at(self, at: Time) -> Option<Time> {
        (self != Self::None).then_some(at)
    }

    /// The time to show for a change that the object dates at `stated`, in a record stamped `at`.
    pub(crate) fn display_time(self, stated_time: Option<Time>, at: Time) -> Option<Time> {
        stated_time
            .filter(|_| self != Self::Controller)
            .or(self.observed_at(at))
    }
}
