//! Runs a [`Tool`] over a stream of output.

use std::collections::BTreeSet;

use super::json::{self, Documents};
use super::{LONGEST_TEXT_BYTES, Sheet, Tool};
use crate::lines::Lines;
use crate::{Format, Limits, Measured, NoResult};

/// A tool may print one result both as text and as JSON, so the forms are read apart.
struct Reader<T> {
    lines: Lines,
    documents: Documents,
    text_tool: T,
    text_sink: Sheet,
    json_tool: T,
    json_sink: Sheet,
    has_json: bool,
    containers: Containers,
}

/// Who wrote the output, by the checksums of their names.
#[derive(Default)]
struct Containers {
    current: u32,
    /// The last to give a value, and all that have.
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

pub(super) fn reader<T: Tool>(limits: Limits) -> Box<dyn Format> {
    Box::new(Reader::<T> {
        lines: Lines::new(json::LARGEST_BYTES),
        documents: Documents::new(T::JSON_KEYS),
        text_tool: T::default(),
        text_sink: Sheet::new(limits),
        json_tool: T::default(),
        json_sink: Sheet::new(limits),
        has_json: false,
        containers: Containers::default(),
    })
}

impl<T: Tool> Format for Reader<T> {
    fn enter(&mut self, container: &[u8]) {
        self.containers.current = crc32fast::hash(container);
    }

    fn feed(&mut self, text: &[u8]) {
        self.lines.feed(text, |line| {
            // Text that was copied from a web page has no-break spaces.
            let line = &line.replace('\u{a0}', " ");
            let values = self.text_sink.values();
            if line.len() <= LONGEST_TEXT_BYTES {
                self.text_tool.line(line.trim(), &mut self.text_sink);
            }
            if self.text_sink.values() > values && self.containers.record_value() {
                let cause = "the results of several containers are interleaved; give one's alone";
                self.text_sink.fail(cause, "");
            }
            self.documents.line(line, |document| match document {
                Ok(document) => {
                    self.has_json = true;
                    self.json_tool.json(&document, &mut self.json_sink);
                }
                Err(flaw) => self.json_sink.fail(&flaw, ""),
            });
        });
    }

    fn finish(mut self: Box<Self>, whole: bool) -> Result<Vec<Measured>, NoResult> {
        self.feed(b"\n");
        self.text_tool.finish(&mut self.text_sink);
        self.json_tool.finish(&mut self.json_sink);
        let (text, mut json) = (self.text_sink, self.json_sink);
        if self.documents.is_cut_off() {
            json.fail("the tool's JSON is cut off", "");
        }
        let wanted = match self.has_json {
            true => format!("{} (a number in quotes is text)", T::WANTED),
            false => T::WANTED.to_owned(),
        };
        if json.is_blank() {
            return text.finish(whole, &wanted, T::FIRST);
        }
        // JSON has more digits, but some failures are told in text alone.
        json.take_failure(text);
        json.finish(whole, &wanted, T::FIRST)
    }
}
