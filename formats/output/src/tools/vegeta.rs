//! Vegeta.

use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Vegeta;

impl Tool for Vegeta {
    const LOOKS_FOR: &str = "";
    const ORDER: &str = "";
    const METRICS: MetricTable = &[];

    fn parse_line(&mut self, _line: &str, _sink: &mut MetricSink) {}
}
