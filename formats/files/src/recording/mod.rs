//! Converts the output of kubectl, a raw watch or an audit log into ordinary records.

mod fixups;
mod merge;
mod parser;
mod recorder;

use benchfold_core::Entry;
use benchfold_events::{Event, Time};
use itertools::Itertools;

pub(crate) use merge::merge;
use parser::RecordingParser;
pub(crate) use parser::is_audit_log;
pub use recorder::Recorder;

use crate::documents::{Document, DocumentReader, Ending, TRUNCATED_MID_FILE};
use crate::{EventReader, Result};

/// An event, after the earliest time at which it can have been seen.
type TimedEvent = (Time, Event);

/// The events of one file. The iterator may go on after an error.
pub(crate) type TimedEvents<'a> = Box<dyn Iterator<Item = Result<TimedEvent>> + 'a>;

pub(crate) fn read(first: Document, mut documents: DocumentReader<'_>) -> TimedEvents<'_> {
    let (mut first, mut parser, mut has_ended) = (Some(first), RecordingParser::default(), false);
    let mut next = move || loop {
        if !parser.events.is_empty() || has_ended {
            return Ok(parser.events.pop_front());
        }
        let document = match first.take() {
            None => documents.next()?,
            first => first,
        };
        parser.add_gap(documents.take_gap());
        match document {
            Some(document) => read_document(&document, &mut documents, &mut parser)?,
            None => {
                if let Some(text) = parser.warning_if_empty() {
                    documents.warn(1, text);
                }
                has_ended = true;
            }
        }
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

fn read_document(
    document: &Document,
    documents: &mut DocumentReader,
    parser: &mut RecordingParser,
) -> Result<()> {
    let mut value = documents.parse(document)?;
    let (line, is_list) = (document.line, value.is_array() || value["items"].is_array());
    let may_be_truncated = match document.ending {
        Ending::Closed => false,
        // kubectl prints a watch event's type last, so a missing type reveals truncation.
        Ending::EofAtLineEnd => value.get("object").is_some(),
        Ending::Interrupted | Ending::EofMidLine => true,
    };
    let is_interrupted = document.ending == Ending::Interrupted;
    if may_be_truncated && parser::drop_truncated_tail(&mut value, is_interrupted || line > 1) {
        if is_interrupted {
            return Err(documents.corrupt(document, line, TRUNCATED_MID_FILE));
        }
        documents.mark_truncated(line);
    }
    parser.add_document(value).map_err(|cause| match is_list {
        true => documents.error(line, cause),
        false => documents.corrupt(document, line, cause),
    })?;
    if let Some(text) = parser.error.take() {
        parser.add_gap(Some(documents.report_gap(line, &text)));
    }
    Ok(())
}

/// The events of a file without a record: at most a gap, for an error of kubectl.
pub(crate) fn read_empty(mut documents: DocumentReader<'_>) -> TimedEvents<'_> {
    let mut parser = RecordingParser::default();
    parser.add_gap(documents.take_gap());
    Box::new(parser.events.into_iter().map(Ok))
}

pub(crate) fn read_event_file(events: EventReader<'_>) -> TimedEvents<'_> {
    Box::new(events.filter_map_ok(|record| match record.entry {
        Entry::Event(event) => Some((record.at, event)),
        _ => None,
    }))
}
