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
    /// The last JSON object in the output. Each number in it becomes a metric.
    Json,
    /// The named groups of `patterns`.
    Regex,
    /// BenchmarkDotNet's summary table, Markdown, CSV or JSON. For each `Method/Param=value`:
    /// `time`, `stddev`, `median` and `bytes` (allocated). A table needs its `Method` and `Mean`
    /// columns. A benchmark without a result, two of one name, or a number such as `1,234` that is
    /// in doubt, gives NoResult.
    Benchmarkdotnet,
    /// EEMBC CoreMark: `rate` and `time`.
    Coremark,
    /// Criterion.rs, cargo-criterion's JSON, and Rust's own bench harness. For each benchmark:
    /// `time`, `low`, `high`, and `bandwidth` or `rate`. With another measurement than time, `time`
    /// has that unit, and `thrpt` is the throughput.
    Criterion,
    /// fio, as text or JSON. For each `JOB/read`, `JOB/write`, `JOB/trim` and `JOB/sync`: `iops`,
    /// `bandwidth`, `latency` and percentiles such as `p99`. Percentiles are of `clat`, unless
    /// `lat_percentiles` is set. Jobs of one name add up, and their percentile is the greatest,
    /// unless `json+` or `group_reporting` gives the exact one.
    Fio,
    /// `go test -bench`, with or without `-json`. For each benchmark: `time`, `bandwidth`, `bytes`
    /// and `allocs`. Repetitions are averaged. An ending such as `-8` is dropped if all names share
    /// it and it is at most 255. On one processor Go adds none, so a lone `size-64` needs `-v` or
    /// `-json`.
    GoBench,
    /// Google Benchmark, as text, CSV or JSON. For each benchmark: `time`, `cpu`, `bandwidth`,
    /// `rate` and its counters. Repetitions are averaged. An aggregate counts only if it is the
    /// mean of hidden repetitions.
    GoogleBenchmark,
    /// The output or log of `gmx mdrun`: `performance` (in ns/day), `time` and `cpu`.
    Gromacs,
    /// GuideLLM's JSON report. For each strategy: the metrics of `vllm`, `concurrency`, `scheduled`
    /// and `incomplete`. Rates and latencies are of the successful requests, and `per_token`
    /// includes the first token. A stop at a limit of errors fails the step. To keep the report
    /// under 16 MiB, use `--metrics kind=generative,sample_size=0`.
    Guidellm,
    /// HdrHistogram's interval logs of integers, in the V2 encoding. For each tag: `latency`,
    /// percentiles, `min`, `max` and `count`. Values are taken for nanoseconds, unless a line such
    /// as `#[Unit: us]` comes first. A table of percentiles gives NoResult.
    HdrHistogram,
    /// hyperfine, as text or JSON. For each command: `time`, `stddev`, `min`, `max`, `user` and
    /// `sys`.
    Hyperfine,
    /// iperf3, as text or JSON: `bandwidth` (received), `sent`, `retransmits`, `jitter` and `loss`.
    /// With `--bidir`, also under `reverse`.
    Iperf3,
    /// JMH, as text, CSV or JSON. For each `Class.method/param=value`, by its mode: `rate`, `time`,
    /// `sample` or `single`. A score that the table shows only as a power of ten is left out.
    Jmh,
    /// k6's summary as text or JSON, and its points as JSON or CSV. Metrics are named as in
    /// `http_reqs/rate`, `http_req_duration/p95` and `http_req_failed/rate`. A crossed threshold
    /// fails the step, and the metrics are kept. A trend or a rate that got no sample is left out.
    /// `--summary-export` gives a script's own trends no unit. CSV points alone give no counter's
    /// rate, and none of a script's own metrics.
    K6,
    /// HPL, HPC Challenge and Intel's LINPACK. For each configuration, and without a prefix for the
    /// fastest: `flops` and `time`.
    Linpack,
    /// Locust's final tables, `_stats.csv` or `--json`. For each of up to 60 requests such as `GET
    /// /cart`, and without a prefix for all: `rps`, `latency`, `p50`, `p95`, `p99` and `errors`.
    /// Failed requests count in rates and latencies. The tables have whole milliseconds. In
    /// `--json`, `rps` counts from the first response.
    Locust,
    /// MLPerf Inference's LoadGen summary: `rate`, `tokens`, `latency`, `p90` and `p99`.
    Mlperf,
    /// oha, as text or JSON: `rps`, `latency`, `p50`, `p99`, `errors` and `bandwidth`. `rps` counts
    /// responses, unlike oha's own figure. `errors` are the requests without a response, or with a
    /// status of 400 or more.
    Oha,
    /// The OSU micro-benchmarks. For each message size: `bandwidth`, `latency` or `rate`.
    Osu,
    /// PostgreSQL's pgbench: `tps`, `latency` and `errors`.
    Pgbench,
    /// pytest-benchmark, as text or JSON. For each test: `time`, `median`, `stddev`, `min` and
    /// `max`. Its rounds share a process, so they make one sample. The JSON does not tell of a
    /// failed test. Two rows of one name are refused, which `--benchmark-name=long` avoids.
    PytestBenchmark,
    /// redis-benchmark and valkey-benchmark, as text or CSV. For each test, such as `GET`: `rps`,
    /// `latency`, `p50`, `p95` and `p99`.
    RedisBenchmark,
    /// stress-ng's `--metrics`, as a table or YAML. For each stressor: `rate`, `ops`, `real`,
    /// `user` and `sys`.
    StressNg,
    /// sysbench: `eps`, `tps`, `qps`, `bandwidth`, `iops`, `latency`, `p95` and `errors`. For
    /// fileio, under `read` and `write`.
    Sysbench,
    /// The `time` of bash or zsh, or GNU, BSD or BusyBox time: `real`, `user`, `sys` and `memory`.
    Time,
    /// vegeta's report as text or JSON, and the JSON or CSV of `vegeta encode`: `rps` (successes),
    /// `rate` (sent), `latency`, `p50`, `p95`, `p99`, `errors` and `bandwidth`. Latencies include
    /// failed requests. The binary output gives NoResult.
    Vegeta,
    /// `vllm bench serve`, as text or JSON: `rps`, `tokens` (output tokens a second), `goodput`,
    /// `errors`, and percentiles under `first_token`, `per_token` and `inter_token`. The plain
    /// `latency` needs `e2el` in `--percentile-metrics`.
    Vllm,
    /// wrk and wrk2: `rps`, `latency`, `p50`, `p99`, `errors` and `bandwidth`.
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
