//! The parsers of benchmark tools: one file for each tool, and the table that lists them.
//!
//! To add one:
//! 1. Add a variant to [`Parser`].
//! 2. Implement `Tool` in a new file here (`coremark.rs` is a short example), and list it below.
//! 3. Put its output in `fixtures/recorded/`, in a file whose name starts with the parser's, and
//!    its metrics in `fixtures/expected.txt`.

mod benchmarkdotnet;
mod coremark;
mod criterion;
mod fio;
mod go_bench;
mod google_benchmark;
mod gromacs;
mod guidellm;
mod hdr_histogram;
mod hyperfine;
mod iperf3;
mod jmh;
mod k6;
mod linpack;
mod locust;
mod mlperf;
mod oha;
mod osu;
mod pgbench;
mod pytest_benchmark;
mod redis_benchmark;
mod stress_ng;
mod sysbench;
mod time;
mod vegeta;
mod vllm;
mod wrk;

use benchfold_events::Parser;

use crate::tool_support::{ToolSpec, spec};

/// The table of all tools. `None` for the parsers that belong to no tool.
pub(super) fn spec_of(parser: Parser) -> Option<ToolSpec> {
    Some(match parser {
        Parser::Json | Parser::Regex => return None,
        Parser::Benchmarkdotnet => spec::<benchmarkdotnet::Benchmarkdotnet>(),
        Parser::Coremark => spec::<coremark::Coremark>(),
        Parser::Criterion => spec::<criterion::Criterion>(),
        Parser::Fio => spec::<fio::Fio>(),
        Parser::GoBench => spec::<go_bench::GoBench>(),
        Parser::GoogleBenchmark => spec::<google_benchmark::GoogleBenchmark>(),
        Parser::Gromacs => spec::<gromacs::Gromacs>(),
        Parser::Guidellm => spec::<guidellm::Guidellm>(),
        Parser::HdrHistogram => spec::<hdr_histogram::HdrHistogram>(),
        Parser::Hyperfine => spec::<hyperfine::Hyperfine>(),
        Parser::Iperf3 => spec::<iperf3::Iperf3>(),
        Parser::Jmh => spec::<jmh::Jmh>(),
        Parser::K6 => spec::<k6::K6>(),
        Parser::Linpack => spec::<linpack::Linpack>(),
        Parser::Locust => spec::<locust::Locust>(),
        Parser::Mlperf => spec::<mlperf::Mlperf>(),
        Parser::Oha => spec::<oha::Oha>(),
        Parser::Osu => spec::<osu::Osu>(),
        Parser::Pgbench => spec::<pgbench::Pgbench>(),
        Parser::PytestBenchmark => spec::<pytest_benchmark::PytestBenchmark>(),
        Parser::RedisBenchmark => spec::<redis_benchmark::RedisBenchmark>(),
        Parser::StressNg => spec::<stress_ng::StressNg>(),
        Parser::Sysbench => spec::<sysbench::Sysbench>(),
        Parser::Time => spec::<time::Time>(),
        Parser::Vegeta => spec::<vegeta::Vegeta>(),
        Parser::Vllm => spec::<vllm::Vllm>(),
        Parser::Wrk => spec::<wrk::Wrk>(),
    })
}
