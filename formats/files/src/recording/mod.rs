//! What kubectl, a raw watch or an audit log saw, as ordinary records.

mod lenient;
mod recorder;
mod shapes;

use std::collections::VecDeque;

use benchfold_core::Entry;
use benchfold_events::{Event, Kind, Time, Uid, Version};

pub(crate) use lenient::whole;
pub use recorder::Recorder;
use shapes::Reading;
pub(crate) use shapes::is_audit_log;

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
    if may_be_cut && shapes::drop_unfinished(&mut value, is_interrupted || line > 1) {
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

/// Keeps each file's own order. Between files, versions order what is of one kind, and times the
/// rest. The order of `files` has no part in it.
pub(crate) fn merge(files: Vec<Sightings<'_>>) -> impl Iterator<Item = Result<Record, FileError>> {
    let mut files: Vec<_> = files
        .into_iter()
        .map(|file| file.fuse().peekable())
        .collect();
    let (mut recorder, mut ready) = (Recorder::default(), VecDeque::new());
    std::iter::from_fn(move || {
        while ready.is_empty() {
            let heads = files.iter_mut().enumerate();
            let heads: Vec<_> = heads
                .filter_map(|(index, file)| Some((file.peek()?.as_ref().ok().map(rank), index)))
                .collect();
            let has_no_elder = |(head, _): &&(Option<Rank>, usize)| {
                let mut others = heads.iter().filter_map(|(other, _)| head.zip(*other));
                !others.any(|(head, other)| other.kind == head.kind && other.version < head.version)
            };
            // An error has no rank, and so comes first.
            let (_, index) = *heads.iter().filter(has_no_elder).min()?;
            match files[index].next()? {
                Ok(Sighting { at, event }) => ready.extend(recorder.see(at, event)),
                Err(error) => {
                    files.clear();
                    return Some(Err(error));
                }
            }
        }
        ready.pop_front().map(Ok)
    })
}

/// Times are whole seconds. Within one, versions are the best guess even between kinds, since most
/// clusters count all kinds together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    at: Time,
    version: Version,
    kind: Option<Kind>,
    uid: Uid,
    is_removal: bool,
}

fn rank(Sighting { at, event }: &Sighting) -> Rank {
    let (version, kind, uid) = match event {
        Event::Observed(it) => (it.meta().version, Some(it.kind()), it.meta().uid),
        Event::Removed { kind, uid, version } => (*version, Some(*kind), *uid),
        Event::Warned(warning) => (warning.version, None, warning.subject),
        _ => Default::default(),
    };
    Rank {
        at: *at,
        version,
        kind,
        uid,
        is_removal: matches!(event, Event::Removed { .. }),
    }
}
