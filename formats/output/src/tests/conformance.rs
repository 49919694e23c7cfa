//! Output that others recorded, from the folder in BENCHFOLD_CONFORMANCE_DATA.

use std::fs;

use super::tools::{mismatch, parser_of};
use super::*;

const EXPECTED: &str = "\
coremark.txt rate=160665.153736[1/s] | time=49.793[s]
criterion-bencher.txt benchmark2/time=0.000000628[s] | benchmark1/time=2.150123486[s]
criterion.txt benchmark2/time=0.0000002068[s] | benchmark3/time=0.00000000040199[s] | benchmark4/time=1.1502[s]
fio-2.json sequential_write/write/iops=133[1/s] | sequential_write/write/bandwidth=69752832[B/s] | sequential_write/write/latency=0.47873747[s] | sequential_write/write/p99=0.823296[s]
go-bench.txt BenchmarkBenchmark1/time=2.150163312[s] | BenchmarkBenchmark3/bytes=32808[B] | BenchmarkBenchmark4/allocs=16
google-benchmark.json benchmark1/iterations:1/time=2.150127433999998[s] | benchmark2/time=0.0000003599373991312118[s]
hyperfine.json benchmark1/time=2.1529678312000007[s] | benchmark3/min=0.0060809297[s] | benchmark4/errors=0
hyperfine.txt benchmark1/time=2.153[s] | benchmark2/time=0.0029[s] | benchmark3/sys=0.0062[s] | benchmark4/time=1.157[s]
jmh.json SampleBenchmark.benchmark1/time=2.150117148666667[s] | SampleBenchmark.benchmark2/time=0.0000001263057344644543[s]
jmh.txt SampleBenchmark.benchmark1/time=2.150108[s] | SampleBenchmark.benchmark3/time=0.001417[s]
k6.json iterations/rate=0.2322393325590401[1/s] | iteration_duration/p95=4.302760741[s] | benchmark1/mean=2151
linpack-hpcc.txt flops=33180000000[1/s] | time=1243.1[s]
mlperf-invalid.txt !INVALID
osu-bcast.txt 4/latency=0.00032926[s] | 8/min=0.000004[s] | 8/max=0.00005295[s]
osu-bw.txt 4/bandwidth=600000[B/s] | 8/bandwidth=1190000[B/s]
pgbench.txt tps=0.464352[1/s] | latency=2.153537[s] | run2/tps=940.733772[1/s] | errors=0
redis-benchmark.csv SET/rps=26567.48[1/s] | GET/p99=0.003999[s] | MSET/rps=26824.04[1/s]
redis-benchmark.txt SET/rps=28232.64[1/s] | GET/rps=27129.68[1/s] | MSET/p99=0.003647[s]
sysbench.txt eps=0.464662422749872[1/s] | latency=2.15193[s] | p95=2.15929[s] | run3/latency=0.00124[s]
time-builtin.txt real=2.156[s] | sys=0.005[s] | run1/real=2.153[s]
time-gnu.txt real=2.15[s] | memory=4177920[B] | run2/real=0[s]
wrk.txt rps=27751.65[1/s] | latency=0.00036363[s] | p99=0.000674[s] | bandwidth=82334187.52[B/s] | errors=0
wrk2.txt rps=998.43[1/s] | p99.9=0.00177[s] | max=0.00201[s]";

#[test]
fn outside_samples_give_the_values_that_they_show() {
    let Some(data) = skip::conformance_data() else {
        return;
    };
    let check = |(name, expected): (&str, &str)| {
        let bytes = fs::read(data.join("tool-output").join(name)).unwrap();
        mismatch(name, &read(&parser_of(name), &bytes, true), expected)
    };
    let wrong: String = EXPECTED
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter_map(check)
        .collect();
    assert!(wrong.is_empty(), "{wrong}");
}
