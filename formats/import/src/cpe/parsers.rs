//! Maps CPE's `parserKey` to a parser of Benchfold's.

use serde_json::{Value, json};

use super::patterns;
use crate::input_object::{InputObject, spec_field};

/// The metric by which CPE chooses the best configuration. If its name depends on the output, `Err`
/// holds an example.
pub(super) type BestMetric = Result<&'static str, &'static str>;

/// The step's `results`. Some tools measure one of several things, and `template` tells which.
pub(super) fn choose(
    input: &InputObject,
    key: &str,
    template: &str,
) -> (Option<Value>, BestMetric) {
    let path = spec_field("parserKey");
    let mentions = |words: &[&str]| words.iter().any(|word| template.contains(word));
    let by_patterns = |patterns, best_metric, remark| {
        input.note(&path, format!("`{key}` becomes the patterns in `results`, whose metrics have other names, and base units{remark}"));
        (
            Some(json!({"parser": "regex", "patterns": patterns})),
            best_metric,
        )
    };
    let (parser, best_metric) = match key {
        "coremark" => ("coremark", Ok("rate")),
        "sysbench" => ("sysbench", Ok("eps")),
        "iperf3" => ("iperf3", Ok("bandwidth")),
        "fio" => ("fio", Err("JOB/read/iops")),
        "stress" => ("stress-ng", Err("STRESSOR/rate")),
        "time" => ("time", Ok("real")),
        "osu" if mentions(&["_bw", "_bibw", "_mbw"]) => ("osu", Ok("1048576/bandwidth")),
        "osu" if mentions(&["osu_"]) => ("osu", Ok("1048576/latency")),
        "osu" => ("osu", Err("1048576/latency")),
        "gromacs" => ("gromacs", Ok("performance")),
        "linpack" => ("linpack", Ok("flops")),
        "mlperf" => ("mlperf", Ok("rate")),
        "tpcc" => {
            let remark = "; a failed audit check fails the step";
            return by_patterns(patterns::tpcc(), Ok("tpmC"), remark);
        }
        "gloo" => {
            let patterns = patterns::gloo(mentions(&["--nanos"]));
            return by_patterns(patterns, Err("SIZE/bandwidth"), "");
        }
        "fmwork" => return by_patterns(patterns::fmwork(), Ok("P95/time"), ""),
        "fmtrain" => return by_patterns(patterns::fmtrain(), Ok("loss"), ""),
        "megatron" => {
            let remark = "; the last interval counts, where CPE takes the mean of all";
            return by_patterns(patterns::megatron(), Ok("tokens_per_gpu"), remark);
        }
        "" | "default" => return (None, Err("METRIC")),
        _ => {
            input.warn(&path, format!("Benchfold has no parser for `{key}`, so the only metric is `duration`; describe the output in `results`, with the `regex` or `json` parser"));
            return (None, Err("METRIC"));
        }
    };
    input.note(&path, format!("the metrics have other names, and base units; `benchfold parse --parser {parser} LOG` lists them"));
    (Some(json!({"parser": parser})), best_metric)
}
