//! Parses a container's output into metrics, as a stream.
//!
//! [`OutputReader`] strips terminal escapes and line prefixes, and passes the rest to one parser:
//! `json`, `patterns` for regexes, or one of `tools`, which says how to add another.

mod case;
mod catalog;
mod cell;
mod distribution;
mod escapes;
mod json;
mod lines;
mod no_result;
mod patterns;
mod prefixes;
mod quantity;
mod saved;
mod tail;
mod tool_support;
mod tools;
mod unit;

use std::collections::BTreeMap;

use benchfold_events::{
    Better, Combine, Metric, Output, Parser, ResultSource, Results, Unit, glob_matches,
};

use case::NameParts;
pub use catalog::{MetricCatalog, UnknownMetric, metric_catalog};
pub use cell::{CellKind, DecimalMark};
use escapes::EscapeFilter;
use json::JsonParser;
use no_result::NoResult;
use patterns::RegexParser;
use prefixes::PrefixFilter;
pub use quantity::parse_quantity;
pub use saved::{SavedOutput, SavedOutputError, align_outputs, read_saved_output};
use tail::Tail;
pub use unit::{round_significant, unit_symbol};

/// The kubelet keeps at most this much of a termination message, from its end.
const MAX_MESSAGE_BYTES: usize = 4096;
/// The kubelet also divides this evenly among a pod's containers, and cuts the end off a message
/// that exceeds its share.
const MAX_POD_MESSAGE_BYTES: usize = 12 * 1024;

/// One of a process's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

#[derive(Clone, Copy, Default)]
struct Limits {
    metrics: usize,
    /// All values, including those of repetitions.
    values: usize,
}

impl Limits {
    /// A step's metrics must fit in a status.
    const STEP: Self = Self {
        metrics: Metric::MAX_PER_STEP,
        values: 100_000,
    };
    const FILE: Self = Self {
        metrics: 100_000,
        values: 1_000_000,
    };
}

/// Reads one container's output: any bytes, in pieces of any size, in bounded memory.
pub struct OutputReader {
    /// `None` if the step does not capture its output.
    tail: Option<Tail>,
    parser: Option<Box<dyn StreamParser>>,
    source: ResultSource,
    combine: BTreeMap<String, Combine>,
    escapes: EscapeFilter,
    prefixes: PrefixFilter,
    limits: Limits,
    message_bytes: usize,
    message_limit: usize,
    bytes_read: u64,
}

/// A parser of streamed output. It gets the text without escape sequences and line prefixes, and
/// must use bounded memory.
trait StreamParser: Send + Sync {
    fn feed(&mut self, text: &[u8]);

    /// The container that wrote the following lines, if their prefix names it.
    fn set_container(&mut self, _container: &[u8]) {}

    /// Called with the stream that the following lines come from.
    fn set_stream(&mut self, _stream: Stream) {}

    /// If `whole` is false, the start of the output was lost, and a result counts only if it is
    /// provably complete.
    fn finish(self: Box<Self>, whole: bool) -> ParseResult;
}

type ParseResult = Result<Vec<ParsedMetric>, NoResult>;

/// A metric, with the repetitions behind it.
#[derive(Clone, Debug, PartialEq)]
pub struct ParsedMetric {
    /// The metric as a step's status would show it.
    pub metric: Metric,
    /// Each value that the output holds for it, in order; at least one.
    pub samples: Vec<f64>,
    /// Whether it only summarises repetitions that another metric lists, as their minimum does.
    pub is_summary: bool,
    /// `None` for the `json` and `regex` parsers.
    name_parts: Option<NameParts>,
    /// Set if it is the mean or a percentile of a histogram.
    origin: Option<distribution::Origin>,
}

impl ParsedMetric {
    /// The metric for a number that a user's path or pattern found. `unit` is its default unit.
    fn from_text(name: &str, text: &str, unit: &str, better: Option<Better>) -> Option<Self> {
        let (value, unit) = parse_quantity(text, unit)?;
        Some(Self::from(Metric {
            name: name.to_owned(),
            value,
            unit: Unit(unit),
            better,
            ..Metric::default()
        }))
    }
}

impl From<Metric> for ParsedMetric {
    fn from(metric: Metric) -> Self {
        Self {
            samples: vec![metric.value],
            metric,
            is_summary: false,
            name_parts: None,
            origin: None,
        }
    }
}

impl OutputReader {
    /// A reader for a step with these `results`.
    pub fn new(results: &Results) -> Self {
        Self::with_limits(Limits::STEP, results)
    }

    fn with_limits(limits: Limits, results: &Results) -> Self {
        let new_parser = |parser| match tools::spec_of(parser) {
            Some(tool) => (tool.new_parser)(limits),
            None if parser == Parser::Json => Box::new(JsonParser::new(results, limits.metrics)),
            None => Box::new(RegexParser::new(&results.patterns, limits.metrics)),
        };
        Self {
            tail: results.captures().then(Tail::default),
            parser: results.parser.map(new_parser),
            source: results.source.unwrap_or_default(),
            combine: results.combine.clone(),
            prefixes: PrefixFilter::new(results.parser),
            limits,
            message_bytes: 0,
            message_limit: MAX_MESSAGE_BYTES,
            escapes: EscapeFilter::default(),
            bytes_read: 0,
        }
    }

    /// Takes the next piece of the output.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes_read += bytes.len() as u64;
        if let Some(tail) = &mut self.tail {
            tail.push(bytes);
        }
        if self.source == ResultSource::Output {
            self.parse(bytes);
        }
    }

    /// Takes all of `text`, piece by piece.
    pub fn feed_all(&mut self, text: &mut impl std::io::BufRead) -> std::io::Result<()> {
        while let piece @ [_, ..] = text.fill_buf()? {
            let length = piece.len();
            self.feed(piece);
            text.consume(length);
        }
        Ok(())
    }

    /// Like [`Self::feed`], for whole lines from a backend that keeps the two streams apart.
    pub fn feed_from(&mut self, stream: Stream, lines: &[u8]) {
        if let Some(parser) = &mut self.parser {
            parser.set_stream(stream);
        }
        self.feed(lines);
    }

    /// Sets how many containers the pod has, since they share the limit on termination messages.
    pub fn set_container_count(&mut self, containers: usize) {
        self.message_limit = MAX_MESSAGE_BYTES.min(MAX_POD_MESSAGE_BYTES / containers.max(1));
    }

    /// Takes the container's termination message, which counts only if it is the step's source.
    pub fn feed_termination_message(&mut self, bytes: &[u8]) {
        if self.source == ResultSource::TerminationMessage {
            self.message_bytes += bytes.len();
            self.parse(bytes);
        }
    }

    fn parse(&mut self, bytes: &[u8]) {
        if let Some(parser) = &mut self.parser {
            let plain = |text: &[u8]| self.prefixes.strip(text, &mut **parser);
            self.escapes.strip(bytes, plain);
        }
    }

    fn measure(&mut self, whole: bool) -> ParseResult {
        let Some(mut parser) = self.parser.take() else {
            return Ok(Vec::new());
        };
        self.prefixes.flush(&mut *parser);
        let mut parsed = match (self.source, self.message_bytes) {
            // The usual advice, to print the result last, would not help here.
            (ResultSource::Output, _) if !whole && self.bytes_read == 0 => Err(NoResult::new(
                "the output is incomplete: the log was rotated after its last line, and the node \
                 serves none of it; print less, write the result to the termination message, or \
                 raise the kubelet's containerLogMaxSize",
            )),
            (ResultSource::Output, _) => parser.finish(whole),
            (_, 0) => Err(NoResult::new(
                "the container left no termination message; write the result to the file at its \
                 terminationMessagePath",
            )),
            (_, bytes) if bytes >= self.message_limit => Err(NoResult::new(format!(
                "the termination message reaches Kubernetes' limit of {} bytes for this pod, \
                 so a part of it may be lost; write less",
                self.message_limit
            ))),
            _ => parser.finish(true).map_err(|why| NoResult {
                cause: format!("in the termination message: {}", why.cause),
                ..why
            }),
        };
        let (Ok(measured) | Err(NoResult { measured, .. })) = &mut parsed;
        for ParsedMetric { metric, .. } in measured.iter_mut() {
            let rules = self.combine.iter();
            let rules = rules.filter(|(pattern, _)| glob_matches(pattern, &metric.name));
            let closest =
                rules.max_by_key(|(pattern, _)| (**pattern == metric.name, pattern.len()));
            metric.combine = closest.map_or(metric.combine, |(_, combine)| *combine);
        }
        validate_metrics(measured, self.limits.metrics).and(parsed)
    }

    /// Ends the stream and returns the result. `whole` is false if log rotation lost its start.
    pub fn finish(mut self, whole: bool) -> Output {
        let parsed = self.measure(whole);
        let (no_result, measured) = match parsed {
            Ok(all) => (None, all),
            Err(why) => (Some(why.message(self.tail.is_some())), why.measured),
        };
        let uncaptured = (String::new(), self.bytes_read > 0);
        let (text, cut) = self.tail.map_or(uncaptured, Tail::finish);
        Output {
            distributions: distribution::collect(&measured),
            metrics: measured.into_iter().map(|it| it.metric).collect(),
            no_result,
            text,
            cut: cut || !whole,
            ..Output::default()
        }
    }
}

/// Checks what holds for every parser: few enough metrics, short unique names, finite values.
fn validate_metrics(metrics: &[ParsedMetric], limit: usize) -> Result<(), NoResult> {
    if metrics.len() > limit {
        let cause =
            format!("the result has more than {limit} numbers; print only those that matter");
        return Err(NoResult::new(cause));
    }
    let mut names = std::collections::BTreeSet::new();
    for Metric { name, value, .. } in metrics.iter().map(|it| &it.metric) {
        let cause = if name.len() > Metric::MAX_NAME_BYTES {
            format!("has a name of more than {} bytes", Metric::MAX_NAME_BYTES)
        } else if !names.insert(name) {
            "has the same name as another".to_owned()
        } else if !value.is_finite() {
            "is NaN or infinite".to_owned()
        } else {
            continue;
        };
        return Err(NoResult::new(format!("a metric {cause}")).quoting(name));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
