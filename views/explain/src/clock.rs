//! Whose clock stamped the records, which decides whether an object's own timestamps are better.

use benchfold_core::Time;
use benchfold_files::Header;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Clock {
    /// The controller wrote the log. Its times are finer than the cluster's, which are in seconds.
    Controller,
    /// The times come from `benchfold record`, or from an audit log.
    Recorder,
    /// The records come from a saved watch, which has no times.
    None,
}

impl Clock {
    pub(crate) fn from_header(header: &Header) -> Self {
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

    pub(crate) fn display_time(self, stated: Option<Time>, at: Time) -> Option<Time> {
        let stated = stated.filter(|_| self != Self::Controller);
        stated.or(self.observed_at(at))
    }
}
