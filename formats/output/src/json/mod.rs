//! The `json` parser: the numeric leaves of the last JSON object, or list of objects.

mod histograms;
mod log_lines;
mod paths;
mod scan;

use std::collections::BTreeSet;

use benchfold_events::{JsonPath, Metric, Results};
use regex::{Captures, regex};
use serde_json::Value;

use super::case::fit_name;
use super::unit::is_listed;
use super::{NoResult, ParseResult, ParsedMetric, Stream, StreamParser};
use histograms::Histograms;
use log_lines::{LogLine, StreamObjects, TIME_KEYS};
pub(super) use paths::metric_name;

/// The fields that may give the objects of a list their names.
const NAMING_KEYS: [&str; 6] = ["name", "benchmark", "test", "case", "id", "label"];

pub(super) struct JsonParser {
    /// Standard output and standard error. If the backend merges them, everything is in the first.
    streams: [StreamObjects; 2],
    current: Stream,
    paths: Vec<JsonPath>,
    expected: Vec<String>,
    limit: usize,
}

impl JsonParser {
    pub(super) fn new(results: &Results, limit: usize) -> Self {
        Self {
            streams: Default::default(),
            current: Stream::Stdout,
            paths: results.paths.clone(),
            expected: results.expect.clone(),
            limit,
        }
    }

    /// Chooses between the last plain object and a log line after it. The object wins, unless only
    /// the log line has the metrics that the step needs.
    fn object_or_later_line(&self, plain: ParseResult, line: &LogLine) -> ParseResult {
        let logged = self.measure(&line.object);
        let [plain_names, logged_names] = [&plain, &logged].map(|measured| {
            BTreeSet::from_iter(measured.iter().flatten().map(|it| it.metric.name.clone()))
        });
        let is_enough = |names: &BTreeSet<_>| {
            !names.is_empty() && self.expected.iter().all(|it| names.contains(it))
        };
        if self.is_selective() && !is_enough(&plain_names) && is_enough(&logged_names) {
            return logged;
        }
        let mut shared = plain_names.intersection(&logged_names);
        match shared.find(|it| !line.has_level && !is_listed(it, TIME_KEYS)) {
            Some(name) => Err(NoResult::new(
                "the last JSON object may be a log line or the result, and the one before it has a \
                 number of the same name; give log lines a `level`, and the result no message",
            )
            .quoting(name)),
            None => plain,
        }
    }

    /// Whether the step says which numbers it needs.
    fn is_selective(&self) -> bool {
        !self.paths.is_empty() || !self.expected.is_empty()
    }

    fn measure(&self, bytes: &[u8]) -> ParseResult {
        let text = String::from_utf8_lossy(bytes);
        let object = serde_json::from_str(&text).or_else(|error| {
            if !self.is_selective() {
                return Err(syntax_error(&text, &error));
            }
            let text = quote_non_finite(&text);
            serde_json::from_str(&text).map_err(|error| syntax_error(&text, &error))
        })?;
        let names = item_names(&object);
        if !self.paths.is_empty() {
            return paths::pick(&object, &names, &self.paths, self.limit);
        }
        let (mut metrics, mut histograms) = (Vec::new(), Histograms::default());
        for (name, item) in names.iter().zip(object.as_array().into_iter().flatten()) {
            collect(
                item,
                Some(&fit_name(name)),
                self.limit,
                &mut histograms,
                &mut metrics,
            )?;
        }
        if names.is_empty() {
            collect(&object, None, self.limit, &mut histograms, &mut metrics)?;
        }
        if metrics.is_empty() {
            let cause = "looked for numbers in the last JSON object of the output, and it has none \
                         (a number in quotes is text)";
            return Err(NoResult::new(cause).quoting(&text));
        }
        Ok(metrics)
    }
}

impl StreamParser for JsonParser {
    fn set_stream(&mut self, stream: Stream) {
        self.current = stream;
    }

    fn feed(&mut self, text: &[u8]) {
        self.streams[self.current as usize].feed(text);
    }

    fn finish(mut self: Box<Self>, whole: bool) -> ParseResult {
        let [mut out, mut err] = std::mem::take(&mut self.streams);
        let out_has_object = out.end(whole);
        let err_has_object = err.end(whole);
        // Standard output wins, unless it has nothing, or only a log line against an object.
        let loses = out.logged.iter().all(|it| it.has_level && err_has_object);
        let (has_object, StreamObjects { plain, logged, .. }) = match loses && !out_has_object {
            true => (err_has_object, err),
            false => (out_has_object, out),
        };
        match logged {
            Some(line) if !has_object => self.measure(&line.object),
            Some(line) if line.after == plain.count => {
                self.object_or_later_line(self.measure(&plain.take(whole)?), &line)
            }
            // A log line before the last object cannot be the result.
            _ => self.measure(&plain.take(whole)?),
        }
    }
}

/// Puts quotes around `NaN` and `Infinity` as Python and C write them, which makes the JSON valid.
pub(crate) fn quote_non_finite(text: &str) -> String {
    let token = regex!(r#""(?:[^"\\]|\\.)*"|([-+]?(?i-u:nan|infinity|inf))"#);
    let quoted = token.replace_all(text, |token: &Captures<'_>| match token.get(1) {
        Some(word) => format!("\"{}\"", word.as_str()),
        None => token[0].to_owned(),
    });
    quoted.into_owned()
}

/// The names of a list's objects, if all have different ones. Unlike an index, a name stays the
/// same when a benchmark is added.
fn item_names(list: &Value) -> Vec<&str> {
    let names = |key: &&str| {
        let items = list.as_array()?.iter();
        let names: Vec<_> = items.map(|it| it[key].as_str()).collect::<Option<_>>()?;
        (BTreeSet::from_iter(&names).len() == names.len()).then_some(names)
    };
    NAMING_KEYS.iter().find_map(names).unwrap_or_default()
}

/// Adds the numeric leaves of `value`. It stops just past the limits on names and metrics, so that
/// the reader reports them.
fn collect<'a>(
    value: &'a Value,
    name: Option<&str>,
    limit: usize,
    histograms: &mut Histograms<'a>,
    metrics: &mut Vec<ParsedMetric>,
) -> Result<(), NoResult> {
    if metrics.len() > limit {
        return Ok(());
    }
    metrics.extend(value.as_f64().map(|value| {
        ParsedMetric::from(Metric {
            name: name.unwrap_or_default().to_owned(),
            value,
            ..Metric::default()
        })
    }));
    let name_of = |key: String| {
        let mut name = name.map(|name| format!("{name}.{key}")).unwrap_or(key);
        name.truncate(name.ceil_char_boundary(Metric::MAX_NAME_BYTES + 1));
        name
    };
    for mut statistic in histograms.statistics(value, "")? {
        statistic.metric.name = name_of(statistic.metric.name);
        metrics.push(statistic);
    }
    for (key, child) in paths::children(value) {
        collect(child, Some(&name_of(key)), limit, histograms, metrics)?;
    }
    Ok(())
}

fn syntax_error(text: &str, error: &serde_json::Error) -> NoResult {
    const CONTEXT_BYTES: usize = 24;
    let line = text.lines().nth(error.line().saturating_sub(1));
    let line = line.unwrap_or_default();
    let from = |back: usize| &line[line.floor_char_boundary(error.column().saturating_sub(back))..];
    // serde_json stops at the first or the second letter of these words.
    let is_non_finite = [from(1), from(2)].iter().any(|rest| {
        let rest = rest.trim_start_matches(['+', '-']).to_lowercase();
        let word = rest.split(|c: char| !c.is_alphabetic()).next();
        matches!(word, Some("nan" | "inf" | "infinity"))
    });
    let cause = if is_non_finite {
        "holds NaN or Infinity; if that number does not matter, pick the others with `paths`"
            .to_owned()
    } else {
        format!("is broken ({error} of the object)")
    };
    NoResult::new(format!("the last JSON object of the output {cause}"))
        .quoting(from(CONTEXT_BYTES))
}
