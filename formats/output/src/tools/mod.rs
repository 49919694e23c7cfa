//! The parsers of benchmark tools. Each says what its tool's lines and JSON documents mean, and
//! writes that on a [`Sheet`]; the rest is shared.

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

use benchfold_events::Parser;

use crate::tool_support::{Metrics, Tool, reader};
use crate::{Format, Limits};

/// A tool's constants, and its parser.
pub(super) struct Description {
    pub(super) metrics: Metrics,
    pub(super) cases: &'static [&'static str],
    pub(super) has_custom_metrics: bool,
    pub(super) renamed: &'static [(&'static str, &'static str)],
    pub(super) reader: fn(Limits) -> Box<dyn Format>,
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
