//! What the parsers in `tools` share.

mod case_run;
mod csv;
mod json;
mod metric_kind;
mod parser;
mod sink;
mod text;

pub(crate) use regex::regex;
use serde_json::Value;

pub(crate) use self::csv::{CsvHeader, CsvRow, normalize_heading};
use crate::{Limits, StreamParser};
pub(crate) use json::{distinct_items, entries, items, trimmed_str};
pub(crate) use metric_kind::*;
use parser::new_parser;
pub(crate) use sink::MetricSink;
pub(crate) use text::{Field, capture_array, first_word, key_value, put_field};

/// The first capture groups of a pattern in a line, if it matches. Unmatched groups are empty.
macro_rules! captures {
    ($line:expr, $pattern:literal) => {
        $crate::tool_support::capture_array(regex::regex!($pattern), $line)
    };
}
pub(crate) use captures;

/// No tool's text has a longer line.
pub(crate) const MAX_LINE_BYTES: usize = 4096;

pub(crate) type MetricTable = &'static [(&'static str, Option<&'static str>)];

pub(crate) trait Tool: Default + Send + Sync + 'static {
    /// Completes "looked for …".
    const LOOKS_FOR: &str;
    /// The cases, and the metrics of each, that come first. The others follow as they are printed.
    const ORDER: &str;
    /// What its cases can be called; `*` stands for any text.
    const CASES: &[&str] = &[""];
    /// Every metric of a case: names between spaces, and their unit if it is always the same.
    /// `p#` is any percentile.
    const METRICS: MetricTable;
    /// Whether a benchmark can add metrics of its own.
    const HAS_CUSTOM_METRICS: bool = false;
    /// The tool's own words for metrics that have other names here.
    const RENAMED: &[(&str, &str)] = &[];
    /// A JSON document is the tool's own only if it holds one of these.
    const JSON_KEYS: &[&str] = &[];

    /// Takes a line that is trimmed and not empty.
    fn parse_line(&mut self, line: &str, sink: &mut MetricSink);

    fn parse_json(&mut self, _document: &Value, _sheet: &mut MetricSink) {}

    /// For what is known only at the end of the output.
    fn finish(&mut self, _sheet: &mut MetricSink) {}
}

/// A tool's constants, and its parser.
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
