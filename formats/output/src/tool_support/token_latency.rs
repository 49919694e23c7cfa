//! What the benchmarks of LLM servers share.

use super::metric_kind::latency_statistic;
use super::sink::MetricSink;

/// Records a statistic of an LLM server's latencies under `prefix`, such as `first_token/`. Their
/// tools print 0 for what they could not time.
pub(crate) fn put_token_latency(
    prefix: &str,
    word: &str,
    seconds: Option<f64>,
    sink: &mut MetricSink,
) {
    let Some((name, kind)) = latency_statistic(word) else {
        return;
    };
    let name = format!("{prefix}{name}");
    // The median may come again as a percentile.
    if sink.get(&name).is_none() {
        sink.put(&name, seconds.filter(|it| *it > 0.0), kind);
    }
}
