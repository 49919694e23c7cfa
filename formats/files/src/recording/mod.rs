//! What kubectl, a raw watch or an audit log saw, as ordinary records.

mod fixups;
mod merge;
mod parser;
mod recorder;

use benchfold_core::Entry;
use benchfold_events::{Event, Time};

pub(crate) use merge::merge;
use parser::Reading;
pub(crate) use parser::is_audit_log;
pub use recorder::Recorder;

use crate::documents::{BROKEN_OFF, Document, Documents, Ending};
use crate::{EventReader, FileError, Record};

/// An event, and the earliest time at which it can have been seen.
pub(crate) struct Sighting {
    at: Time,
    event: Event,
}

/// One file's. It need not end after an error.
pub(crate) type Sightings<'a> = Box<dyn Iterator<Item = Result<Sighting, FileError>> + 'a>;

pub(crate) fn read(first: Document, mut documents: Documents<'_>) -> Sightings<'_> {
    let (mut first, mut reading, mut has_ended) = (Some(first), Reading::default(), false);
    let mut next = move || loop {
        if !reading.found.is_empty() || has_ended {
            return Ok(reading.found.pop_front());
        }
        let document = first
            .take()
            .map_or_else(|| documents.next(), |it| Ok(Some(it)))?;
        let gap = documents.take_gap();
        gap.into_iter().for_each(|cause| reading.gap(cause));
        match document {
            Some(document) => take_in(&document, &mut documents, &mut reading)?,
            None => {
                reading.conclusion().inspect(|text| documents.warn(1, text));
                has_ended = true;
            }
        }
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

fn take_in(
    document: &Document,
    documents: &mut Documents,
    reading: &mut Reading,
) -> Result<(), FileError> {
    let mut value: serde_json::Value = documents.parse(document)?;
    let (line, is_list) = (document.line, value.is_array() || value["items"].is_array());
    let may_be_cut = match document.ending {
        Ending::Closed => false,
        // kubectl prints a watch event's type last, so its lack shows a cut even at a line's end.
        Ending::Last => value.get("object").is_some(),
        Ending::Interrupted | Ending::MidLine => true,
    };
    let is_interrupted = document.ending == Ending::Interrupted;
    if may_be_cut && parser::drop_unfinished(&mut value, is_interrupted || line > 1) {
        if is_interrupted {
            return Err(documents.refuse(document, line, BROKEN_OFF));
        }
        documents.warn_of_cut(line);
    }
    reading.document(value).map_err(|cause| match is_list {
        true => documents.error(line, cause),
        false => documents.refuse(document, line, cause),
    })?;
    if let Some(text) = reading.error.take() {
        reading.gap(documents.gap(line, &text));
    }
    Ok(())
}

/// Of a file without a record.
pub(crate) fn gap_in(mut documents: Documents<'_>) -> Sightings<'_> {
    let mut reading = Reading::default();
    let gap = documents.take_gap();
    gap.into_iter().for_each(|cause| reading.gap(cause));
    Box::new(reading.found.into_iter().map(Ok))
}

pub(crate) fn seen_in(events: EventReader<'_>) -> Sightings<'_> {
    Box::new(events.filter_map(|record| match record {
        Ok(Record {
            at,
            entry: Entry::Event(event),
            ..
        }) => Some(Ok(Sighting { at, event })),
        Ok(_) => None,
        Err(error) => Some(Err(error)),
    }))
}
