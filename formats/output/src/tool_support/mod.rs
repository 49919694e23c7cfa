//! The [`Tool`] trait, and the helpers that the parsers in `tools` share and import with a `*`.

mod case_run;
mod csv;
mod json;
mod metric_kind;
mod parser;
mod records;
mod sink;
mod text;
mod token_latency;

pub(crate) use benchfold_events::{Better, Combine, Histogram};
pub(crate) use regex::regex;
pub(crate) use serde_json::Value;

pub(crate) use self::csv::{CsvHeader, CsvRow, csv_cells, normalize_heading};
pub(crate) use crate::case::{Case, Qualifier, fit_name};
pub(crate) use crate::distribution::{MAX_BUCKETS, Tally};
pub(crate) use crate::quantity::*;
pub(crate) use crate::unit::{is_listed, round_significant};
use crate::{Limits, StreamParser};
pub(crate) use json::{distinct_items, entries, items, trimmed_str};
pub(crate) use metric_kind::*;
use parser::new_parser;
pub(crate) use records::{Records, TimeRange, nanoseconds_of, records};
pub(crate) use sink::MetricSink;
pub(crate) use text::{Field, first_word, groups, key_value, put_field};
pub(crate) use token_latency::put_token_latency;

/// A pattern's first capture groups as an array, if it matches the line. Unmatched ones are empty.
macro_rules! captures {
    ($line:expr, $pattern:literal) => {
        $crate::tool_support::groups(regex::regex!($pattern), $line)
    };
}
pub(crate) use captures;

/// Longer lines are not passed to [`Tool::parse_line`].
pub(crate) const MAX_LINE_BYTES: usize = 4096;

/// Rows of metric names, separated by spaces, with their unit if it is always the same.
pub(crate) type MetricTable = &'static [(&'static str, Option<&'static str>)];

/// The parser of one benchmark tool. It reads lines and JSON documents, and reports what they mean
/// to a [`MetricSink`]. Text and JSON go to separate instances.
pub(crate) trait Tool: Default + Send + Sync + 'static {
    /// What the parser needs to find. It completes the message "looked for …".
    const LOOKS_FOR: &str;
    /// The cases and metrics to list first, separated by spaces. The others follow as printed.
    const ORDER: &str;
    /// The names that its cases can have; `*` stands for any text.
    const CASES: &[&str] = &[""];
    /// Every metric that a case can have. `p#` stands for any percentile.
    const METRICS: MetricTable;
    /// Whether a benchmark can add metrics of its own.
    const HAS_CUSTOM_METRICS: bool = false;
    /// Pairs of the tool's own name for a metric and ours, for "did you mean" suggestions.
    const RENAMED: &[(&str, &str)] = &[];
    /// A JSON document goes to [`Self::parse_json`] only if it contains one of these strings.
    /// One like `"data":[` instead names a long list, which is emptied to keep within the limits.
    const JSON_KEYS: &[&str] = &[];
    /// Makes the reader of its lines for each request or interval, if it can write such.
    const RECORDS: Option<fn() -> Box<dyn Records>> = None;

    /// Takes a line that is trimmed and not empty.
    fn parse_line(&mut self, line: &str, sink: &mut MetricSink);

    fn parse_json(&mut self, _document: &Value, _sink: &mut MetricSink) {}

    /// Called at the end of the output, for what cannot be known earlier.
    fn finish(&mut self, _sink: &mut MetricSink) {}
}

pub(crate) struct ToolSpec {
    pub(crate) metrics: MetricTable,
    pub(crate) cases: &'static [&'static str],
    pub(crate) has_custom_metrics: bool,
    pub(crate) renamed: &'static [(&'static str, &'static str)],
    pub(crate) new_parser: fn(Limits) -> Box<dyn StreamParser>,
}

pub(crate) fn spec<T: Tool>() -> ToolSpec {
    ToolSpec {
        metrics: T::METRICS,
        cases: T::CASES,
        has_custom_metrics: T::HAS_CUSTOM_METRICS,
        renamed: T::RENAMED,
        new_parser: new_parser::<T>,
    }
}
