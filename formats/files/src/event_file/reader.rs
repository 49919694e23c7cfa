//! Reads an event file, and checks that no record is missing.

use std::collections::VecDeque;
use std::io::Read;

use benchfold_core::{Entry, Envelope, Machine, Position};
use benchfold_machine::Controller;
use serde::Deserialize;
use serde_json::Value;

use super::header::{Header, check_format};
use crate::documents::DocumentReader;
use crate::numbers::decode_lenient;
use crate::{FileError, Record, Result, WarningSink};

/// Reads an event file, and gives each record as soon as it has arrived. It ends after an error.
pub struct EventReader<'a> {
    header: Header,
    documents: Option<DocumentReader<'a>>,
    /// The unread records of a file that is one JSON array, as `jq -s` makes it.
    pending: VecDeque<Value>,
    /// The line on which the latest document begins.
    line: u64,
    next: Position,
    /// The version of the logic that wrote the latest records.
    logic: u32,
    ends_a_batch: bool,
    /// Whether records are missing at the end. Known once the file has been read.
    pub(crate) is_truncated: bool,
}

impl<'a> EventReader<'a> {
    /// Reads the header. Errors and warnings call the file `name`.
    pub fn new(name: &str, source: impl Read + 'a, warn: WarningSink) -> Result<Self> {
        let mut documents = DocumentReader::new(name, source, warn)?;
        let first = documents.next()?;
        let first = first.ok_or_else(|| FileError::in_file(name, "it is empty"))?;
        let value = documents.parse(&first)?;
        let header = Header::detect(&value)
            .and_then(|header| header.ok_or("it is not an event file".to_owned()))
            .map_err(|cause| documents.error(first.line, cause))?;
        Ok(Self::resume(header, value, documents))
    }

    /// `first` is the document that holds the header, already read from `documents`.
    pub(crate) fn resume(header: Header, mut first: Value, documents: DocumentReader<'a>) -> Self {
        let items = first.as_array_mut().map(std::mem::take);
        Self {
            header,
            documents: Some(documents),
            pending: items.into_iter().flatten().skip(1).collect(),
            line: 1,
            next: Position::default(),
            logic: Controller::LOGIC,
            ends_a_batch: false,
            is_truncated: false,
        }
    }

    /// The file's header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    fn truncation_cause(&self, documents: &DocumentReader) -> Option<String> {
        let next = self.next;
        match self.header.end {
            Some(end) if next < end => Some(format!(
                "the file is cut off before record {next}; its header says that it goes on to \
                 record {}",
                end.0 - 1
            )),
            _ if self.header.truncated => Some(format!(
                "the history is cut off before record {next}, as the file was made from a damaged \
                 log or a cut file"
            )),
            Some(_) => None,
            None if next == Position::default() => {
                Some("the file is cut off after its header".to_owned())
            }
            // A recording ends wherever it was stopped.
            None if self.header.is_recording() => None,
            None if self.ends_a_batch && !documents.is_truncated => None,
            None => Some(format!("the file is cut off before record {next}")),
        }
    }

    fn parse_next(&mut self, documents: &mut DocumentReader) -> Result<Option<Record>> {
        loop {
            if let Some(value) = self.pending.pop_front() {
                if value.get("benchfold").is_some() {
                    let cause = "another event file begins here; split the file before this line";
                    return Err(documents.error(self.line, cause));
                }
                let record = self.decode_record(value).map(Some);
                return record.map_err(|cause| documents.error(self.line, cause));
            }
            let document = documents.next()?;
            // Ignore kubectl's errors here, since the positions show whether a record is missing.
            documents.take_gap();
            let Some(document) = document else {
                return Ok(None);
            };
            self.line = document.line;
            if let Some(record) = document.decode_json() {
                return Ok(Some(record));
            }
            match documents.parse(&document)? {
                Value::Array(items) => self.pending.extend(items),
                value => self.pending.push_back(value),
            }
        }
    }

    fn decode_record(&self, mut value: Value) -> Result<Record, String> {
        decode_lenient(&mut value).or_else(|cause| {
            let Ok(envelope) = Envelope::deserialize(&value) else {
                return Err(cause);
            };
            check_format(envelope.format().unwrap_or_default().into())?;
            let (theirs, ours) = (self.logic, Controller::LOGIC);
            Err(match theirs > ours {
                true => format!(
                    "the record is of a newer format: logic {theirs} wrote it, and this is logic \
                     {ours}; upgrade"
                ),
                false => cause,
            })
        })
    }

    fn read_checked(&mut self, documents: &mut DocumentReader) -> Result<Option<Record>> {
        let Some(record) = self.parse_next(documents)? else {
            if let Some(cause) = self.truncation_cause(documents) {
                self.is_truncated = true;
                if !documents.is_truncated {
                    documents.warn(self.line, cause);
                }
            }
            return Ok(None);
        };
        let error = |cause| documents.error(self.line, cause);
        match &record.entry {
            Entry::Started { format, logic } => {
                check_format((*format).into()).map_err(error)?;
                self.logic = *logic;
            }
            Entry::Trimmed(trimmed) => {
                check_format(trimmed.format.into()).map_err(error)?;
                self.logic = trimmed.logic;
                if self.next == Position::default() {
                    self.next = record.position;
                }
            }
            _ => {}
        }
        let (found, next) = (record.position, self.next);
        if found < next || found > next && self.header.run.is_none() {
            let cause = format!("expected record {next}, found record {found}");
            return Err(error(cause));
        }
        self.next = found.next();
        self.ends_a_batch = matches!(record.entry, Entry::Planned(_));
        Ok(Some(record))
    }
}

impl Iterator for EventReader<'_> {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut documents = self.documents.take()?;
        let record = self.read_checked(&mut documents).transpose()?;
        self.documents = record.is_ok().then_some(documents);
        Some(record)
    }
}
