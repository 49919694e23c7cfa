//! Oha.

use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Oha;

impl Tool for Oha {
    const LOOKS_FOR: &str = "";
    const ORDER: &str = "";
    const METRICS: MetricTable = &[];

    fn parse_line(&mut self, _line: &str, _sink: &mut MetricSink) {}
}
