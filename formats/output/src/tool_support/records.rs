//! Output with a line for each request or interval. It is added up as it comes, so it may be of any
//! length.

use chrono::DateTime;

use super::MetricSink;

/// The reader of a tool's records. It sees each line before the [`super::Tool`] does.
pub(crate) trait Records: Send + Sync {
    /// Takes a trimmed line of any length, and returns whether it is a record, even a broken one.
    fn parse_line(&mut self, line: &str) -> bool;

    /// `sink` holds the tool's own summary, if the output has one.
    fn finish(self: Box<Self>, sink: &mut MetricSink);
}

/// The value for [`super::Tool::RECORDS`].
pub(crate) const fn records<R: Records + Default + 'static>() -> Option<fn() -> Box<dyn Records>> {
    Some(|| Box::new(R::default()))
}

/// From the earliest to the latest of some times, in nanoseconds.
#[derive(Default)]
pub(crate) struct TimeRange(Option<(i64, i64)>);

impl TimeRange {
    pub(crate) fn include(&mut self, time: i64) {
        let (first, last) = self.0.unwrap_or((time, time));
        self.0 = Some((first.min(time), last.max(time)));
    }

    pub(crate) fn seconds(&self) -> Option<f64> {
        self.0
            .map(|(first, last)| last.abs_diff(first) as f64 / 1e9)
    }
}

/// An RFC 3339 time, in nanoseconds since 1970.
pub(crate) fn nanoseconds_of(time: &str) -> Option<i64> {
    DateTime::parse_from_rfc3339(time)
        .ok()?
        .timestamp_nanos_opt()
}
