//! Detects what each file holds, and reads all of them as one history.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::documents::DocumentReader;
use crate::recording::{self, TimedEvents, is_audit_log};
use crate::{EventReader, FileError, Header, Input, PipeLimit, Record, Result, WarningSink};

/// A pipe can be read only once, so it is copied to a temporary file.
const PIPE_LIMIT: PipeLimit = PipeLimit {
    mib: 1024,
    lines: None,
};

/// One event file, or any number of recordings. They can be read more than once.
pub struct Files {
    files: Vec<OpenFile>,
    header: Header,
    warn: WarningSink,
    is_truncated: Cell<bool>,
}

struct OpenFile {
    name: String,
    file: File,
    /// The length when it was opened, so that a growing file reads the same each time.
    length: u64,
}

enum Content<'a> {
    Events(Box<EventReader<'a>>),
    /// The flag says whether it has a timestamp for each event, as an audit log does.
    Recording(TimedEvents<'a>, bool),
    /// No record, but perhaps an error of kubectl.
    Empty(TimedEvents<'a>),
}

impl Files {
    /// Opens the files at `paths`; `-` is standard input.
    pub fn open(paths: &[PathBuf], warn: WarningSink) -> Result<Self> {
        let files: Vec<_> = paths.iter().map(|it| OpenFile::open(it)).try_collect()?;
        let (mut header, mut all_empty) = (Header::for_recording(), true);
        for file in &files {
            match file.content(&warn)? {
                Content::Events(events) if files.len() == 1 => header = events.header().clone(),
                Content::Events(events) if !events.header().is_recording() => {
                    let cause = "a controller's log is a whole history, and cannot be merged with \
                                 other files; name it alone";
                    return Err(FileError::in_file(&file.name, cause));
                }
                Content::Events(events) => header.untimed |= events.header().untimed,
                Content::Recording(_, has_clock) => header.untimed |= !has_clock,
                Content::Empty(_) => continue,
            }
            all_empty = false;
        }
        match files.first().filter(|_| all_empty) {
            Some(file) => Err(FileError::in_file(&file.name, "it holds no whole record")),
            None => Ok(Self {
                files,
                header,
                warn,
                is_truncated: Cell::new(false),
            }),
        }
    }

    /// The header of the history.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Whether this is an event file that lacks its end. Known once the records have been read.
    pub fn is_truncated(&self) -> bool {
        self.is_truncated.get()
    }

    /// Every record, from the start. It ends after an error.
    pub fn records(&self) -> Box<dyn Iterator<Item = Result<Record>> + '_> {
        let mut recordings = Vec::new();
        for file in &self.files {
            match file.content(&self.warn) {
                Ok(Content::Events(mut events)) if self.files.len() == 1 => {
                    return Box::new(std::iter::from_fn(move || {
                        let record = events.next();
                        self.is_truncated.set(events.is_truncated);
                        record
                    }));
                }
                Ok(Content::Events(events)) => recordings.push(recording::read_event_file(*events)),
                Ok(Content::Recording(it, _) | Content::Empty(it)) => recordings.push(it),
                Err(error) => return Box::new(std::iter::once(Err(error))),
            }
        }
        Box::new(recording::merge(recordings))
    }
}

impl OpenFile {
    fn open(path: &Path) -> Result<Self> {
        let name = Input::name(path);
        let open = || {
            let file = Input::open(path, PIPE_LIMIT)?.into_file()?;
            Ok((file.metadata()?.len(), file))
        };
        let (length, file) = open().map_err(|error: io::Error| FileError::in_file(&name, error))?;
        Ok(Self { name, file, length })
    }

    fn content(&self, warn: &WarningSink) -> Result<Content<'_>> {
        let bytes = ReadAt(&self.file, 0).take(self.length);
        let mut documents = DocumentReader::new(&self.name, bytes, warn.clone())?;
        let Some(first) = documents.next()? else {
            return Ok(Content::Empty(recording::read_empty(documents)));
        };
        let value = documents.parse(&first)?;
        let header = Header::detect(&value).map_err(|it| documents.error(first.line, it))?;
        Ok(match header {
            Some(it) => Content::Events(Box::new(EventReader::resume(it, value, documents))),
            None => Content::Recording(recording::read(first, documents), is_audit_log(&value)),
        })
    }
}

/// Reads from an offset of its own, so that several can share a file.
struct ReadAt<'a>(&'a File, u64);

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read_at(buffer, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }
}
