//! Runs a [`Tool`] over a stream of output.

use std::collections::BTreeSet;

use super::json::{self, DocumentScanner};
use super::{MAX_LINE_BYTES, MetricSink, Records, Tool};
use crate::lines::Lines;
use crate::{Limits, ParseResult, StreamParser};

/// A tool may print the same result as text and as JSON, so each form has its own state and sink.
#[derive(Default)]
struct ToolParser<T> {
    lines: Lines<{ json::MAX_BYTES }>,
    documents: DocumentScanner,
    text_tool: T,
    text_sink: MetricSink,
    json_tool: T,
    json_sink: MetricSink,
    has_json: bool,
    records: Option<Box<dyn Records>>,
    containers: Containers,
}

/// Detects interleaved results of several containers, each known by the checksum of its name.
#[derive(Default)]
struct Containers {
    current: u32,
    /// The last container that gave a value.
    latest: u32,
    all: BTreeSet<u32>,
}

impl Containers {
    /// Notes that the current container gave a value. Returns whether it did so before, with
    /// another container's values in between.
    fn record_value(&mut self) -> bool {
        let previous = std::mem::replace(&mut self.latest, self.current);
        previous != self.current && !self.all.insert(self.current)
    }
}

pub(super) fn new_parser<T: Tool>(limits: Limits) -> Box<dyn StreamParser> {
    Box::new(ToolParser::<T> {
        documents: DocumentScanner::new(T::JSON_KEYS),
        text_sink: MetricSink::new(limits),
        json_sink: MetricSink::new(limits),
        records: T::RECORDS.map(|new| new()),
        ..ToolParser::default()
    })
}

impl<T: Tool> StreamParser for ToolParser<T> {
    fn set_container(&mut self, container: &[u8]) {
        self.containers.current = crc32fast::hash(container);
    }

    fn feed(&mut self, text: &[u8]) {
        self.lines.feed(text, |line| {
            if self
                .records
                .as_mut()
                .is_some_and(|it| it.parse_line(line.trim()))
            {
                return;
            }
            // Text that was copied from a web page has no-break spaces.
            let line = &line.replace('\u{a0}', " ");
            let values = self.text_sink.values;
            if line.len() <= MAX_LINE_BYTES {
                self.text_tool.parse_line(line.trim(), &mut self.text_sink);
            }
            if self.text_sink.values > values && self.containers.record_value() {
                let cause = "the results of several containers are interleaved; give one's alone";
                self.text_sink.fail(cause, "");
            }
            self.documents.feed_line(line, |document| match document {
                Ok(document) => {
                    self.has_json = true;
                    self.json_tool.parse_json(&document, &mut self.json_sink);
                }
                Err(cause) => self.json_sink.fail(&cause, ""),
            });
        });
    }

    fn finish(mut self: Box<Self>, whole: bool) -> ParseResult {
        self.feed(b"\n");
        self.text_tool.finish(&mut self.text_sink);
        self.json_tool.finish(&mut self.json_sink);
        let (text, mut json) = (self.text_sink, self.json_sink);
        if self.documents.is_cut_off() {
            json.fail("the tool's JSON is cut off", "");
        }
        let looks_for = match self.has_json {
            true => format!("{} (a number in quotes is text)", T::LOOKS_FOR),
            false => T::LOOKS_FOR.to_owned(),
        };
        let mut sink = if json.is_empty() {
            text
        } else {
            // JSON wins because it has more digits, but some failures appear only in the text.
            json.merge_failures(text);
            json
        };
        // Nothing shows how many records were lost with the start.
        if let Some(records) = self.records.filter(|_| whole) {
            records.finish(&mut sink);
        }
        sink.finish(whole, &looks_for, T::ORDER)
    }
}
