//! What the parsers in `tools` share.

mod case_run;
pub(crate) mod csv;
pub(crate) mod json;
pub(crate) mod metric_kind;
mod parser;
mod sink;
pub(crate) mod text;

use serde_json::Value;

pub(crate) use parser::reader;
pub(crate) use sink::Sheet;

/// The first groups of a pattern in a line; those that took no part are empty.
macro_rules! groups {
    ($line:expr, $pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        $crate::tool_support::text::groups(&REGEX, $line)
    }};
}
pub(crate) use groups;

/// No tool's text has a longer line.
pub(crate) const LONGEST_TEXT_BYTES: usize = 4096;

pub(crate) type Metrics = &'static [(&'static str, Option<&'static str>)];

pub(crate) trait Tool: Default + Send + Sync + 'static {
    /// Completes "looked for …".
    const WANTED: &str;
    /// The cases, and the metrics of each, that come first. The others follow as they are printed.
    const FIRST: &[&str];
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
