//! Locust.

use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Locust;

impl Tool for Locust {
    const LOOKS_FOR: &str = "";
    const ORDER: &str = "";
    const METRICS: MetricTable = &[];

    fn parse_line(&mut self, _line: &str, _sink: &mut MetricSink) {}
}
