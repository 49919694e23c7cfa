//! Benchfold's own files: a header, and then one record on each line.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use benchfold_core::{Entry, Envelope, FORMAT, Machine, Position};
use benchfold_events::{Place, decode};
use benchfold_machine::Controller;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::documents::Documents;
use crate::recording::whole;
use crate::{FileError, Record, Warn};

/// The first line of an event file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// Marks an event file.
    benchfold: Mark,
    /// The version of the format.
    format: u32,
    /// What was recorded: a cluster's UID, `local`, or `recording` if no controller took part.
    pub world: String,
    /// The kinds of values that were hidden.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<String>,
    /// The Run that the file was cut to, as `NAMESPACE/NAME`. Its positions then have gaps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// Whether it comes from a watch, which has no clock. A record's `at` is then only the latest
    /// time that any object had stated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untimed: bool,
    /// The position after the last record, by which a cut shows. A file that is written as the
    /// records come has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<u64>")]
    pub end: Option<Position>,
    /// Whether it was made from a damaged log or a cut file, so that the history's end is missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Mark {
    Events,
}

impl Header {
    const RECORDING: &str = "recording";

    /// The header of a whole log of `world`.
    pub fn new(world: &str) -> Self {
        Self {
            benchfold: Mark::Events,
            format: FORMAT,
            world: world.to_owned(),
            hidden: Vec::new(),
            run: None,
            untimed: false,
            end: None,
            truncated: false,
        }
    }

    /// The header of what a [`Recorder`](crate::Recorder) gives.
    pub fn of_recording() -> Self {
        Self::new(Self::RECORDING)
    }

    /// Whether the records only say what was seen, and hold no decisions.
    pub fn is_recording(&self) -> bool {
        self.world == Self::RECORDING
    }

    /// Whether nothing was hidden or cut away.
    pub fn is_whole(&self) -> bool {
        self.hidden.is_empty() && self.run.is_none()
    }

    /// The header that a file's first document is, if it claims to be one.
    pub(crate) fn recognise(first: &Value) -> Result<Option<Self>, String> {
        let first = first.get(0).unwrap_or(first);
        if first.get("benchfold").is_none() {
            return Ok(None);
        }
        refuse_newer(first["format"].as_u64().unwrap_or_default())?;
        let header = typed(&mut first.clone());
        header
            .map(Some)
            .map_err(|error| format!("bad header: {error}"))
    }
}

/// To JSON Schema, 12.0 is an integer.
fn typed<T: DeserializeOwned>(value: &mut Value) -> Result<T, String> {
    fn drop_points(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(drop_points),
            Value::Object(fields) => fields.values_mut().for_each(drop_points),
            _ if value.is_f64() => *value = whole(value).unwrap_or(value.take()),
            _ => {}
        }
    }
    let decoded = decode(value, &Place::default()).or_else(|_| {
        drop_points(value);
        decode(value, &Place::default())
    });
    decoded.map_err(|problem| problem.to_string())
}

fn refuse_newer(format: u64) -> Result<(), String> {
    if format > FORMAT.into() {
        return Err(format!(
            "the event file has format {format}, and this version reads up to format {FORMAT}; \
             upgrade"
        ));
    }
    Ok(())
}

/// Writes an event file. It does not buffer.
pub struct EventWriter<W>(W);

impl<W: Write> EventWriter<W> {
    /// Writes the header.
    pub fn new(out: W, header: &Header) -> io::Result<Self> {
        let mut writer = Self(out);
        writer.line(header).map(|()| writer)
    }

    /// Writes a record.
    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        self.line(record)
    }

    /// What it writes to.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.0
    }

    /// JSON allows the control characters above ASCII, and some terminals obey them.
    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let text = serde_json::to_string(value)?;
        let mut line = String::with_capacity(text.len() + 1);
        for c in text.chars() {
            match c.is_control() {
                true => line += &format!("\\u{:04x}", u32::from(c)),
                false => line.push(c),
            }
        }
        line.push('\n');
        self.0.write_all(line.as_bytes())
    }
}

/// Reads an event file, and gives each record as soon as it has arrived. It ends after an error.
pub struct EventReader<'a> {
    header: Header,
    documents: Option<Documents<'a>>,
    /// Those left of a file that is one JSON array, as `jq -s` makes it.
    pending: VecDeque<Value>,
    /// Where the latest document begins.
    line: u64,
    next: Position,
    /// The logic that wrote the records so far.
    logic: u32,
    /// Whether the last record so far ends a batch.
    ends_a_batch: bool,
    is_cut: bool,
}

impl<'a> EventReader<'a> {
    /// Reads the header. Errors and warnings call the file `name`.
    pub fn new(name: &str, source: impl Read + 'a, warn: Warn) -> Result<Self, FileError> {
        let mut documents = Documents::new(name, source, warn)?;
        let first = documents.next()?;
        let first = first.ok_or_else(|| FileError::of(name, "it is empty"))?;
        let value = documents.parse(&first)?;
        let header = Header::recognise(&value)
            .and_then(|header| header.ok_or("it is not an event file".to_owned()))
            .map_err(|cause| documents.error(first.line, cause))?;
        Ok(Self::after(header, value, documents))
    }

    /// `first` is the document that holds the header.
    pub(crate) fn after(header: Header, mut first: Value, documents: Documents<'a>) -> Self {
        let items = first.as_array_mut().map(std::mem::take);
        Self {
            header,
            documents: Some(documents),
            pending: items.into_iter().flatten().skip(1).collect(),
            line: 1,
            next: Position::default(),
            logic: Controller::LOGIC,
            ends_a_batch: false,
            is_cut: false,
        }
    }

    /// The file's header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Once it has been read to its end: whether records are known to be missing there.
    pub(crate) fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// Says why records are known to be missing at the end, if they are.
    fn cut(&self, documents: &Documents) -> Option<String> {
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
            None if self.ends_a_batch && !documents.is_cut() => None,
            None => Some(format!("the file is cut off before record {next}")),
        }
    }

    fn next_record(&mut self, documents: &mut Documents) -> Result<Option<Record>, FileError> {
        loop {
            if let Some(value) = self.pending.pop_front() {
                if value.get("benchfold").is_some() {
                    let cause = "another event file begins here; split the file before this line";
                    return Err(documents.error(self.line, cause));
                }
                let record = self.record_of(value).map(Some);
                return record.map_err(|cause| documents.error(self.line, cause));
            }
            let document = documents.next()?;
            // The positions show whether anything is missing.
            documents.take_gap();
            let Some(document) = document else {
                return Ok(None);
            };
            self.line = document.line;
            if let Ok(record) = documents.parse(&document) {
                return Ok(Some(record));
            }
            match documents.parse(&document)? {
                Value::Array(items) => self.pending.extend(items),
                value => self.pending.push_back(value),
            }
        }
    }

    fn record_of(&self, mut value: Value) -> Result<Record, String> {
        typed(&mut value).or_else(|cause| {
            let Ok(envelope) = Envelope::deserialize(&value) else {
                return Err(cause);
            };
            refuse_newer(envelope.format().unwrap_or_default().into())?;
            Err(match self.logic > Controller::LOGIC {
                true => format!(
                    "the record is of a newer format: logic {} wrote it, and this is logic {}; \
                     upgrade",
                    self.logic,
                    Controller::LOGIC
                ),
                false => cause,
            })
        })
    }

    fn read(&mut self, documents: &mut Documents) -> Result<Option<Record>, FileError> {
        let Some(record) = self.next_record(documents)? else {
            if let Some(cause) = self.cut(documents) {
                self.is_cut = true;
                if !documents.is_cut() {
                    documents.warn(self.line, cause);
                }
            }
            return Ok(None);
        };
        let line = self.line;
        let refuse = |cause| documents.error(line, cause);
        match &record.entry {
            Entry::Started { format, logic } => {
                refuse_newer((*format).into()).map_err(refuse)?;
                self.logic = *logic;
            }
            Entry::Trimmed(trimmed) => {
                refuse_newer(trimmed.format.into()).map_err(refuse)?;
                self.logic = trimmed.logic;
                if self.next == Position::default() {
                    self.next = record.position;
                }
            }
            _ => {}
        }
        let (found, next) = (record.position, self.next);
        if found < next || found > next && self.header.run.is_none() {
            return Err(refuse(format!(
                "expected record {next}, found record {found}"
            )));
        }
        self.next = found.next();
        self.ends_a_batch = matches!(record.entry, Entry::Planned(_));
        Ok(Some(record))
    }
}

impl Iterator for EventReader<'_> {
    type Item = Result<Record, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut documents = self.documents.take()?;
        let record = self.read(&mut documents).transpose()?;
        self.documents = record.is_ok().then_some(documents);
        Some(record)
    }
}
