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

pub(crate) use self::csv::{CsvHeader, CsvRow, plain};
use crate::{Format, Limits};
pub(crate) use json::{distinct, entries, items, trimmed_str};
pub(crate) use metric_kind::*;
use parser::reader;
pub(crate) use sink::Sheet;
pub(crate) use text::{Field, field, first_word, groups_of, pair};

/// The first capture groups of a pattern in a line, if it matches. Unmatched groups are empty.
macro_rules! groups {
    ($line:expr, $pattern:literal) => {
        $crate::tool_support::groups_of(regex::regex!($pattern), $line)
    };
}
pub(crate) use groups;

/// No tool's text has a longer line.
pub(crate) const LONGEST_TEXT_BYTES: usize = 4096;

pub(crate) type Metrics = &'static [(&'static str, Option<&'static str>)];

pub(crate) trait Tool: Default + Send + Sync + 'static {
    /// Completes "looked for …".
    const WANTED: &str;
    /// The cases, and the metrics of each, that come first. The others follow as they are printed.
    const FIRST: &str;
    /// What its cases can be called; `*` stands for any text.
    const CASES: &[&str] = &[""];
    /// Every metric of a case: names between spaces, and their unit if it is always the same.
    /// `p#` is any percentile.
    const METRICS: Metrics;
    /// Whether a benchmark can add metrics of its own.
    const HAS_CUSTOM_METRICS: bool = false;
    /// The tool's own words for metrics that have other names here.
    const RENAMED: &[(&str, &str)] = &[];
    /// A JSON document is the tool's own only if it holds one of these.
    const JSON_KEYS: &[&str] = &[];

    /// Takes a line that is trimmed and not empty.
    fn line(&mut self, line: &str, sheet: &mut Sheet);

    fn json(&mut self, _document: &Value, _sheet: &mut Sheet) {}

    /// For what is known only at the end of the output.
    fn finish(&mut self, _sheet: &mut Sheet) {}
}

/// A tool's constants, and its parser.
pub(crate) struct Description {
    pub(crate) metrics: Metrics,
    pub(crate) cases: &'static [&'static str],
    pub(crate) has_custom_metrics: bool,
    pub(crate) renamed: &'static [(&'static str, &'static str)],
    pub(crate) reader: fn(Limits) -> Box<dyn Format>,
}

pub(crate) fn spec<T: Tool>() -> Description {
    Description {
        metrics: T::METRICS,
        cases: T::CASES,
        has_custom_metrics: T::HAS_CUSTOM_METRICS,
        renamed: T::RENAMED,
        reader: reader::<T>,
    }
}
