//! The parsers of benchmark tools. Each says what its tool's lines and JSON documents mean, and
//! writes that on a [`Sheet`]; the rest is shared.

/// The first groups of a pattern in a line; those that took no part are empty.
macro_rules! groups {
    ($line:expr, $pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        super::text::groups(&REGEX, $line)
    }};
}

mod csv;
mod documents;
mod kind;
mod record;
mod sheet;
mod text;

mod coremark;
mod criterion;
mod fio;
mod go_bench;
mod google_benchmark;
mod gromacs;
mod hyperfine;
mod iperf3;
mod jmh;
mod k6;
mod linpack;
mod mlperf;
mod osu;
mod pgbench;
mod redis_benchmark;
mod stress_ng;
mod sysbench;
mod time;
mod wrk;

use std::collections::BTreeSet;

use benchfold_events::{Parser, Results};
use serde_json::Value;

use super::json::Json;
use super::lines::Lines;
use super::patterns::Patterns;
use super::{Format, Limits, Measured, NoResult};
use documents::Documents;
use sheet::Sheet;

/// No tool's text has a longer line.
const LONGEST_TEXT_BYTES: usize = 4096;

type Metrics = &'static [(&'static str, Option<&'static str>)];

trait Tool: Default + Send + Sync + 'static {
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

/// A tool's constants, and its parser.
pub(super) struct Description {
    pub(super) metrics: Metrics,
    pub(super) cases: &'static [&'static str],
    pub(super) has_custom_metrics: bool,
    pub(super) renamed: &'static [(&'static str, &'static str)],
    reader: fn(Limits) -> Box<dyn Format>,
}

pub(super) fn describe(parser: Parser) -> Option<Description> {
    fn of<T: Tool>() -> Description {
        Description {
            metrics: T::METRICS,
            cases: T::CASES,
            has_custom_metrics: T::HAS_CUSTOM_METRICS,
            renamed: T::RENAMED,
            reader: reader::<T>,
        }
    }
    Some(match parser {
        Parser::Json | Parser::Regex => return None,
        Parser::Coremark => of::<coremark::Coremark>(),
        Parser::Criterion => of::<criterion::Criterion>(),
        Parser::Fio => of::<fio::Fio>(),
        Parser::GoBench => of::<go_bench::GoBench>(),
        Parser::GoogleBenchmark => of::<google_benchmark::GoogleBenchmark>(),
        Parser::Gromacs => of::<gromacs::Gromacs>(),
        Parser::Hyperfine => of::<hyperfine::Hyperfine>(),
        Parser::Iperf3 => of::<iperf3::Iperf3>(),
        Parser::Jmh => of::<jmh::Jmh>(),
        Parser::K6 => of::<k6::K6>(),
        Parser::Linpack => of::<linpack::Linpack>(),
        Parser::Mlperf => of::<mlperf::Mlperf>(),
        Parser::Osu => of::<osu::Osu>(),
        Parser::Pgbench => of::<pgbench::Pgbench>(),
        Parser::RedisBenchmark => of::<redis_benchmark::RedisBenchmark>(),
        Parser::StressNg => of::<stress_ng::StressNg>(),
        Parser::Sysbench => of::<sysbench::Sysbench>(),
        Parser::Time => of::<time::Time>(),
        Parser::Wrk => of::<wrk::Wrk>(),
    })
}

pub(super) fn format(parser: Parser, results: &Results, limits: Limits) -> Box<dyn Format> {
    match describe(parser) {
        Some(tool) => (tool.reader)(limits),
        None if parser == Parser::Json => Box::new(Json::new(results, limits.metrics)),
        None => Box::new(Patterns::new(&results.patterns, limits.metrics)),
    }
}

/// A tool may print one result both as text and as JSON, so the forms are read apart.
struct Reader<T> {
    lines: Lines,
    documents: Documents,
    text: (T, Sheet),
    json: (T, Sheet),
    has_json: bool,
    containers: Containers,
}

/// Who wrote the output, by the checksums of their names.
#[derive(Default)]
struct Containers {
    current: u32,
    /// The last to give a value, and all that have.
    latest: u32,
    all: BTreeSet<u32>,
}

fn reader<T: Tool>(limits: Limits) -> Box<dyn Format> {
    Box::new(Reader::<T> {
        lines: Lines::new(documents::LARGEST_BYTES),
        documents: Documents::new(T::JSON_KEYS),
        text: (T::default(), Sheet::new(limits)),
        json: (T::default(), Sheet::new(limits)),
        has_json: false,
        containers: Containers::default(),
    })
}

impl<T: Tool> Format for Reader<T> {
    fn enter(&mut self, container: &[u8]) {
        self.containers.current = crc32fast::hash(container);
    }

    fn feed(&mut self, text: &[u8]) {
        self.lines.feed(text, |line| {
            // Text that was copied from a web page has no-break spaces.
            let line = &line.replace('\u{a0}', " ");
            let values = self.text.1.values();
            if line.len() <= LONGEST_TEXT_BYTES {
                self.text.0.line(line.trim(), &mut self.text.1);
            }
            let Containers {
                current,
                latest,
                all,
            } = &mut self.containers;
            if self.text.1.values() > values
                && std::mem::replace(latest, *current) != *current
                && !all.insert(*current)
            {
                let cause = "the results of several containers are interleaved; give one's alone";
                self.text.1.fail(cause, "");
            }
            self.documents.line(line, |document| match document {
                Ok(document) => {
                    self.has_json = true;
                    self.json.0.json(&document, &mut self.json.1);
                }
                Err(flaw) => self.json.1.fail(&flaw, ""),
            });
        });
    }

    fn finish(mut self: Box<Self>, whole: bool) -> Result<Vec<Measured>, NoResult> {
        self.feed(b"\n");
        self.text.0.finish(&mut self.text.1);
        self.json.0.finish(&mut self.json.1);
        let (text, mut json) = (self.text.1, self.json.1);
        if self.documents.is_cut_off() {
            json.fail("the tool's JSON is cut off", "");
        }
        let wanted = match self.has_json {
            true => format!("{} (a number in quotes is text)", T::WANTED),
            false => T::WANTED.to_owned(),
        };
        if json.is_blank() {
            return text.finish(whole, &wanted, T::FIRST);
        }
        // JSON has more digits, but some failures are told in text alone.
        json.take_failure(text);
        json.finish(whole, &wanted, T::FIRST)
    }
}
