//! Benchmarkdotnet.

use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Benchmarkdotnet;

impl Tool for Benchmarkdotnet {
    const LOOKS_FOR: &str = "";
    const ORDER: &str = "";
    const METRICS: MetricTable = &[];

    fn parse_line(&mut self, _line: &str, _sink: &mut MetricSink) {}
}
