//! How a step's output becomes metrics.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::{Better, Combine, FieldError, FieldPath, FilePattern, Metric, ResultFiles, is_default};

/// How to read a step's results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Results {
    /// The format of the output. Without one, the step's only metric is `duration`.
    #[serde(skip_serializing_if = "is_default")]
    pub parser: Option<Parser>,
    /// What the parser reads: the container's `output` (the default) or its `terminationMessage`.
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<ResultSource>,
    /// The file that the parser reads in place of the output, or a list of them. `*` stands for any
    /// part of a name. The measured container needs a `command`.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<ResultFiles>,
    /// For the `json` parser: the numbers to take. Default: all of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<JsonPath>,
    /// For the `regex` parser: what to look for in each line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<Pattern>,
    /// How the values from several pods are combined into one, by metric name, in which `*` matches
    /// any text. The parsers for specific tools know this already.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub combine: BTreeMap<String, Combine>,
    /// Metrics that the output must contain. If one is missing, the step fails with NoResult.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<String>,
    /// Whether the end of the output is kept in the log and, on failure, in the status. Turn it
    /// off where the output may hold a secret. Default: true.
    #[serde(skip_serializing_if = "is_default")]
    pub capture: Option<bool>,
}

impl Results {
    /// Whether any of the output may be kept.
    pub fn captures(&self) -> bool {
        self.capture.unwrap_or(true)
    }

    /// Whether a parser reads the container's output, and so needs all of it.
    pub fn is_in_output(&self) -> bool {
        self.parser.is_some() && !self.reads_termination_message() && self.file.is_none()
    }

    /// Whether the result is in the termination message.
    pub fn reads_termination_message(&self) -> bool {
        self.source == Some(ResultSource::TerminationMessage)
    }

    /// The same choice of `capture`, with nothing to parse.
    pub fn without_parser(&self) -> Self {
        Self {
            capture: self.capture,
            ..Self::default()
        }
    }

    /// The files that hold the result; none if the output or the termination message does.
    pub fn files(&self) -> &[FilePattern] {
        match &self.file {
            Some(ResultFiles::One(file)) => std::slice::from_ref(file),
            Some(ResultFiles::Several(files)) => files,
            None => &[],
        }
    }

    /// Checks the rules that decoding does not enforce, for the results at `path`.
    pub fn check(&self, path: &FieldPath) -> Result<(), FieldError> {
        let refuse = |field, cause: &str| Err(path.field(field).error(cause));
        match self.parser {
            None if !self.expect.is_empty() => {
                return refuse("expect", "needs a `parser` to find these metrics");
            }
            None if !self.combine.is_empty() => return refuse("combine", "needs a `parser`"),
            None if self.reads_termination_message() => {
                return refuse("source", "needs a `parser`");
            }
            None if self.file.is_some() => return refuse("file", "needs a `parser`"),
            _ if self.file.is_some() && self.files().is_empty() => {
                return refuse("file", "names no file");
            }
            _ if self.file.is_some() && self.source.is_some() => {
                return refuse("file", "takes the place of `source`; give one of the two");
            }
            Some(Parser::Regex) if self.patterns.is_empty() => {
                return refuse("parser", "the `regex` parser needs at least one pattern");
            }
            _ => {}
        }
        FilePattern::check_all(self.files(), &path.field("file"))?;
        if !self.paths.is_empty() && self.parser != Some(Parser::Json) {
            return refuse("paths", "only the `json` parser takes paths");
        }
        if !self.patterns.is_empty() && self.parser != Some(Parser::Regex) {
            return refuse("patterns", "only the `regex` parser takes patterns");
        }
        for (field, count, max) in [
            ("paths", self.paths.len(), Metric::MAX_PER_STEP),
            ("combine", self.combine.len(), Metric::MAX_PER_STEP),
            ("patterns", self.patterns.len(), Pattern::MAX_PER_STEP),
        ] {
            if count > max {
                return refuse(field, &format!("has {count} entries; the limit is {max}"));
            }
        }
        let mut names = BTreeSet::new();
        for (index, entry) in self.paths.iter().enumerate() {
            let path = path.field("paths").item(index);
            let name = entry.name.as_ref().unwrap_or(&entry.path);
            if entry.path.is_empty() || name.is_empty() {
                return Err(path.error("needs a `path`, and a `name` that is not empty"));
            }
            if !names.insert(name) {
                return Err(path.error(format!("an earlier path is also named `{name}`")));
            }
        }
        for (index, pattern) in self.patterns.iter().enumerate() {
            let path = path.field("patterns").item(index).field("pattern");
            pattern.compile().map_err(|cause| path.error(cause))?;
        }
        Ok(())
    }
}

/// What a parser reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ResultSource {
    /// Standard output and standard error.
    #[default]
    Output,
    /// The file at the container's `terminationMessagePath`.
    TerminationMessage,
}

/// Numbers to take from a JSON object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonPath {
    /// Keys and indexes joined by dots, as in `jobs.0.iops`. `*` matches any one key or index.
    pub path: String,
    /// The metric's name; each `*` is filled from the path. Default: the path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// The unit that the number is written in, such as `ms` or `MiB/s`. It is converted to base units.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unit: Option<String>,
    /// Whether lower or higher values are better.
    #[serde(default, skip_serializing_if = "is_default")]
    pub better: Option<Better>,
}

/// Numbers to take from a line of text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    /// A regular expression. Each named group is a metric, except `unit` and `NAME_unit`, which
    /// capture units, and `case`, which is put before the metrics' names.
    pub pattern: String,
    /// The unit of numbers that are written without one. It is converted to base units.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unit: Option<String>,
    /// Whether lower or higher values are better.
    #[serde(default, skip_serializing_if = "is_default")]
    pub better: Option<Better>,
}

impl Pattern {
    const MAX_PER_STEP: usize = 32;
    const MAX_BYTES: usize = 1000;
    const MAX_COMPILED_BYTES: usize = 1 << 20;

    /// The expression, or what is wrong with it.
    pub fn compile(&self) -> Result<Regex, String> {
        if self.pattern.len() > Self::MAX_BYTES {
            return Err(format!("is longer than {} bytes", Self::MAX_BYTES));
        }
        let regex = RegexBuilder::new(&self.pattern)
            .size_limit(Self::MAX_COMPILED_BYTES)
            .build()
            .map_err(|error| {
                // The error's earlier lines only repeat the pattern.
                let text = error.to_string();
                let cause = text.lines().last().unwrap_or_default();
                let cause = cause.trim_start_matches("error: ");
                format!("is not a usable regular expression: {cause}")
            })?;
        if Self::metrics(&regex).next().is_none() {
            let cause = r"names no metric; put the number in a group, as in (?<qps>\S+)";
            return Err(cause.to_owned());
        }
        Ok(regex)
    }

    /// The names of the groups that are metrics.
    pub fn metrics(regex: &Regex) -> impl Iterator<Item = &str> {
        let names = regex.capture_names().flatten();
        names.filter(|name| !matches!(*name, "case" | "unit") && !name.ends_with("_unit"))
    }
}

/// A format of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Parser {
    /// The last JSON object in the output; its numeric leaves become metrics.
    Json,
    /// The named groups of `patterns`.
    Regex,
    /// BenchmarkDotNet's summary table, or its JSON or CSV export.
    Benchmarkdotnet,
    /// EEMBC CoreMark.
    Coremark,
    /// Criterion.rs, and Rust's own bench harness.
    Criterion,
    /// fio, as text or JSON.
    Fio,
    /// `go test -bench`, with or without `-json`.
    GoBench,
    /// Google Benchmark, as text, CSV or JSON.
    GoogleBenchmark,
    /// `gmx mdrun`.
    Gromacs,
    /// GuideLLM's JSON report.
    Guidellm,
    /// HdrHistogram's interval logs and percentile tables.
    HdrHistogram,
    /// hyperfine, as text or JSON.
    Hyperfine,
    /// iperf3, as text or JSON.
    Iperf3,
    /// JMH, as text or JSON.
    Jmh,
    /// k6's summary, as text or JSON.
    K6,
    /// HPL, HPC Challenge and Intel's LINPACK.
    Linpack,
    /// Locust's statistics, as text, CSV or JSON.
    Locust,
    /// MLPerf Inference's LoadGen summary.
    Mlperf,
    /// oha, as text or JSON.
    Oha,
    /// The OSU micro-benchmarks.
    Osu,
    /// PostgreSQL's pgbench.
    Pgbench,
    /// pytest-benchmark, as text or JSON.
    PytestBenchmark,
    /// redis-benchmark and valkey-benchmark, as text or CSV.
    RedisBenchmark,
    /// stress-ng with `--metrics`.
    StressNg,
    /// sysbench.
    Sysbench,
    /// A shell's `time`, or GNU, BSD or BusyBox time.
    Time,
    /// vegeta's report or its results, as text, CSV or JSON.
    Vegeta,
    /// `vllm bench serve`, as text or JSON.
    Vllm,
    /// wrk and wrk2.
    Wrk,
}

impl Parser {
    /// Every parser.
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.first_chunk().unwrap();
}

impl FromStr for Parser {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = Self::ALL.map(|parser| parser.to_string());
        let index = names.iter().position(|known| known == name);
        let unknown = || FieldError::unknown("parser", name, names.iter().map(String::as_str));
        index.map(|index| Self::ALL[index]).ok_or_else(unknown)
    }
}

display_as_serialised!(Parser);
