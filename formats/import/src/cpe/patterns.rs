//! Patterns for the logs that CPE has a parser for, and Benchfold has none.
//!
//! A group that matches no number fails the step. That is how a pattern refuses a log.

use serde_json::{Value, json};

fn pattern(pattern: &str, unit: &str, better: &str) -> Value {
    match unit {
        "" => json!({"pattern": pattern, "better": better}),
        _ => json!({"pattern": pattern, "unit": unit, "better": better}),
    }
}

/// CockroachDB's `workload run tpcc`. `tpmC` stays a count per minute, as TPC-C defines it.
pub(super) fn tpcc() -> Vec<Value> {
    vec![
        pattern(
            r"^ *[\d.]+s +(?<tpmC>[\d.]+) +[\d.]+% |^Audit check \S+ (?<failed_audit>FAIL)",
            "",
            "higher",
        ),
        pattern(
            r"^ *[\d.]+s +[\d.]+ +(?<efficiency>[\d.]+)% ",
            "%",
            "higher",
        ),
        pattern(
            r"^ *[\d.]+s +[\d.]+ +[\d.]+% +(?<latency>\S+) +(?<p50>\S+) +(?<p90>\S+) +(?<p95>\S+) +(?<p99>\S+) +(?<max>\S+)$",
            "ms",
            "lower",
        ),
    ]
}

/// Gloo's `benchmark`. A case is a size in bytes. Only the heading names the unit of time.
pub(super) fn gloo(is_in_nanoseconds: bool) -> Vec<Value> {
    let (unit, other) = match is_in_nanoseconds {
        true => ("ns", "us"),
        false => ("us", "ns"),
    };
    // `mpirun --tag-output` puts `[1,0]<stdout>:` before each line.
    let start = r"(?:^|>:) *(?<case>\d+) +\d+ +";
    let times = r"(?<min>\d+) +(?<p50>\d+) +(?<p99>\d+) +(?<max>\d+)";
    vec![
        // The heading says GB/s, but Gloo divides by 1024³.
        pattern(
            &format!(r"{start}\d+ +\d+ +\d+ +\d+ +(?<bandwidth>\d+\.\d+) +\d+$"),
            "GiB/s",
            "higher",
        ),
        pattern(
            &format!(r"{start}{times} +\d+\.\d+ +\d+$| min \((?<unexpected_time>{other})\)"),
            unit,
            "lower",
        ),
    ]
}

/// A case is a row of statistics, such as `P95`. All its figures follow from the iteration's time.
pub(super) fn fmwork() -> Vec<Value> {
    let start = r"^(?<case>MIN|MAX|AVG|MED|P\d+) +";
    let row = |cells: &str, unit, better| pattern(&format!("{start}{cells}$"), unit, better);
    vec![
        row(r"(?<time>\S+) +\S+ +\S+ +\S+", "s", "lower"),
        row(
            r"\S+ +(?<sequences>\S+) +(?<tokens>\S+) +\S+",
            "1/s",
            "higher",
        ),
        row(r"\S+ +\S+ +\S+ +(?<per_token>\S+)", "ms", "lower"),
    ]
}

/// What the log calls `speed` is the time of a step.
pub(super) fn fmtrain() -> Vec<Value> {
    vec![
        pattern(r"^trainloss = (?<loss>\S+)$", "", "lower"),
        pattern(r"^speed = (?<step_time>\S+)$", "s", "lower"),
        pattern(r"^total_hours = (?<time>\S+)$", "h", "lower"),
    ]
}

/// Megatron-LM's line for each interval of training.
pub(super) fn megatron() -> Vec<Value> {
    vec![
        pattern(
            r"\| tokens-per-second-per-gpu: +(?<tokens_per_gpu>\S+) \|",
            "1/s",
            "higher",
        ),
        pattern(
            r"\| elapsed time per iteration \(ms\): +(?<iteration_time>\S+) \|",
            "ms",
            "lower",
        ),
        pattern(r"\| TFLOPs: +(?<flops>\S+) \|", "TFLOP/s", "higher"),
        pattern(r"\| lm loss: +(?<loss>\S+) \|", "", "lower"),
    ]
}

#[cfg(test)]
mod tests {
    use benchfold_output::OutputReader;

    use super::*;

    /// The metrics as `NAME=VALUE[UNIT]`, or why there are none.
    fn read(patterns: Vec<Value>, log: &str) -> String {
        let results = json!({"parser": "regex", "patterns": patterns});
        let mut reader = OutputReader::new(&serde_json::from_value(results).unwrap());
        reader.feed(log.as_bytes());
        let output = reader.finish(true);
        let metrics = output.metrics.iter();
        let shown = metrics.map(|it| format!("{}={}[{}]", it.name, it.value, it.unit));
        let shown = Vec::from_iter(shown).join(" ").replace("[]", "");
        output.no_result.unwrap_or(shown)
    }

    #[test]
    fn tpcc_gives_its_last_row_unless_an_audit_fails() {
        let log = "\
  300.0s        0            612            2.0     40.1     38.0     70.0     95.0    120.0  newOrder
Audit check 9.2.1.7: SKIP: too few
Audit check 9.2.2.5.1: PASS
_elapsed_______tpmC____efc__avg(ms)__p50(ms)__p90(ms)__p95(ms)__p99(ms)_pMax(ms)
  300.0s      122.4  95.2%     40.1     38.0     55.5     70.0     95.0    120.0
";
        assert_eq!(
            read(tpcc(), log),
            "tpmC=122.4 efficiency=0.952 latency=0.0401[s] p50=0.038[s] p90=0.0555[s] \
             p95=0.07[s] p99=0.095[s] max=0.12[s]"
        );
        assert!(read(tpcc(), &log.replace("PASS", "FAIL: late")).contains("`failed_audit`"));
    }

    #[test]
    fn gloo_gives_each_size_in_the_unit_of_its_heading() {
        let log = "\
Options:     processes=2, inputs=1, threads=1, verify=true
   size (B)   elements   min (us)   p50 (us)   p99 (us)   max (us)   bandwidth (GB/s)   iterations
        400        100         40         55         90        310              0.007        30000
[1,0]<stdout>:    4000000    1000000       1500       1860       2400       3100              2.000         1000
";
        assert_eq!(
            read(gloo(false), log),
            "400/bandwidth=7516192.768[B/s] 4000000/bandwidth=2147483648[B/s] 400/min=0.00004[s] \
             400/p50=0.000055[s] 400/p99=0.00009[s] 400/max=0.00031[s] 4000000/min=0.0015[s] \
             4000000/p50=0.00186[s] 4000000/p99=0.0024[s] 4000000/max=0.0031[s]"
        );
        let nanos = log.replace("(us)", "(ns)");
        assert!(read(gloo(true), &nanos).contains(" 400/min=0.00000004[s]"));
        assert!(read(gloo(false), &nanos).contains("`unexpected_time`"));
        assert!(read(gloo(true), log).contains("`unexpected_time`"));
    }

    #[test]
    fn fmwork_gives_each_row_of_statistics() {
        let log = "Tokens per iteration: 2

               s/iter           seqs/s         tokens/s         ms/token
AVG       0.040000000     25.000000000     50.000000000     20.000000000
P95       0.050000000     20.000000000     40.000000000     25.000000000
STD       0.006000000
";
        assert_eq!(
            read(fmwork(), log),
            "AVG/time=0.04[s] P95/time=0.05[s] AVG/sequences=25[1/s] AVG/tokens=50[1/s] \
             P95/sequences=20[1/s] P95/tokens=40[1/s] AVG/per_token=0.02[s] P95/per_token=0.025[s]"
        );
    }

    #[test]
    fn fmtrain_gives_its_last_step_if_it_completes() {
        let steps = "step = 10\ntrainloss = 10.5\nspeed = 1.25\n\nstep = 20\ntrainloss = 9.75\nspeed = 0.5\n";
        let log = format!("{steps}Job Complete!\ntotal_hours = 0.25\n");
        assert_eq!(
            read(fmtrain(), &log),
            "loss=9.75 step_time=0.5[s] time=900[s]"
        );
        assert!(read(fmtrain(), steps).contains("total_hours"));
        assert!(read(fmtrain(), &log.replace("9.75", "nan")).contains("`loss`"));
    }

    #[test]
    fn megatron_gives_its_last_interval() {
        let line = "2026-01-02 03:04:05,678 [Rank 7]:  iteration       20/   20 | consumed samples:   320 | \
            elapsed time per iteration (ms): 4000.0 | learning rate: 6.000E-06 | lm loss: 8.250000E+00 | \
            loss scale: 1.0 | TFLOPs: 310.50 | tokens-per-second-per-gpu: 2048.00 |\n";
        assert_eq!(
            read(megatron(), &(line.replace("2048", "900") + line)),
            "tokens_per_gpu=2048[1/s] iteration_time=4[s] flops=310500000000000[1/s] loss=8.25"
        );
    }
}
