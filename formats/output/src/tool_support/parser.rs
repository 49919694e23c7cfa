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
    text: (T, Sheet),
    json: (T, Sheet),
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

pub(crate) fn reader<T: Tool>(limits: Limits) -> Box<dyn Format> {
    Box::new(Reader::<T> {
        lines: Lines::new(json::LARGEST_BYTES),
        documents: Documents::new(T::JSON_KEYS),
        text: (T::default(), Sheet::new(limits)),
        json: (T::default(), Sheet::new(limits)),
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
            let values = self.text.1.values();
            if line.len() <= LONGEST_TEXT_BYTES {
                self.text.0.line(line.trim(), &mut self.text.1);
            }
            let Containers {
                current,
                latest,
                all,
            } = &mut self.containers;
            if self.text.1.values() > values
                && std::mem::replace(latest, *current) != *current
                && !all.insert(*current)
            {
                let cause = "the results of several containers are interleaved; give one's alone";
                self.text.1.fail(cause, "");
            }
            self.documents.line(line, |document| match document {
                Ok(document) => {
                    self.has_json = true;
                    self.json.0.json(&document, &mut self.json.1);
                }
                Err(flaw) => self.json.1.fail(&flaw, ""),
            });
        });
    }

    fn finish(mut self: Box<Self>, whole: bool) -> Result<Vec<Measured>, NoResult> {
        self.feed(b"\n");
        self.text.0.finish(&mut self.text.1);
        self.json.0.finish(&mut self.json.1);
        let (text, mut json) = (self.text.1, self.json.1);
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
