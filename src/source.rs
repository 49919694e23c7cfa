//! The SOURCE of the commands that read history: a log, event files or a running controller.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use benchfold_core::{Entry, Log, LogError, Position, Replay, Time, recap, records};
use benchfold_events::{Event, Object, Outcome};
use benchfold_files::{Files, Header, Record, WarningSink};
use benchfold_local::TempFolder;
use benchfold_log::{LogView, PostgresLog, SledLog};
use benchfold_machine::Controller;
use benchfold_replay::Follower;
use benchfold_web::{LogCopy, RemoteLog};

use crate::failure::{Failure, Result};
use crate::log_location::LogLocation;
use crate::terminal::output;

/// The file in an imported log's folder that keeps the header of the original event file.
pub(crate) const IMPORTED_HEADER: &str = "imported.json";

#[derive(Clone, clap::Args)]
pub(crate) struct SourceArgs {
    /// A log folder, a PostgreSQL URL, a running controller's URL, an event file, or recordings
    /// such as `kubectl get -w -o json` makes; `-` is standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
}

/// An opened SOURCE. Its records can be read any number of times.
pub(crate) struct RecordSource {
    pub(crate) header: Header,
    reader: Reader,
    has_noted_trim: Cell<bool>,
    warnings: Warnings,
}

type Warnings = Rc<RefCell<BTreeSet<String>>>;

enum Reader {
    Log(LogView),
    Files(Files),
    Controller(RemoteLog),
}

impl SourceArgs {
    pub(crate) fn is_given(&self) -> bool {
        !self.sources.is_empty()
    }

    pub(crate) fn open(&self) -> Result<RecordSource> {
        RecordSource::open(&self.sources)
    }
}

pub(crate) fn object_in(record: &Record) -> Option<&Object> {
    match &record.entry {
        Entry::Event(Event::Observed(object))
        | Entry::Reply {
            outcome: Outcome::Done(object),
            ..
        } => Some(object),
        _ => None,
    }
}

fn open_folder(folder: &Path) -> Result<RecordSource> {
    // The log is copied to be read. A `TempFolder` is removed even if a signal ends this process
    // meanwhile. If TMPDIR is unusable, `SledLog::read` reports that.
    let log = match TempFolder::create_in(&std::env::temp_dir()) {
        Ok(temporary) => SledLog::read_with_temp_dir(folder, temporary.path()),
        Err(_) => SledLog::read(folder),
    };
    let log = log.map_err(|error| match SledLog::exists(folder) {
        true => error.into(),
        false => Failure::bad_input(error),
    })?;
    let path = folder.join(IMPORTED_HEADER);
    let header = match std::fs::read(&path) {
        Ok(bytes) => serde_json::from_slice(&bytes)
            .map_err(|error| Failure::failed(format!("{}: {error}", path.display())))?,
        Err(_) => Header::new(log.world()),
    };
    Ok(RecordSource::new(header, Reader::Log(log.view())))
}

/// Prints each warning once, although every pass over the files raises it again.
fn warn_once(printed: Warnings) -> WarningSink {
    Rc::new(move |text| {
        if printed.borrow_mut().insert(text.clone()) {
            output::note(format_args!("warning: {}", benchfold_text::safe_line(text)));
        }
    })
}

impl RecordSource {
    pub(crate) fn open(paths: &[PathBuf]) -> Result<Self> {
        let check_alone = |what| match paths.len() {
            1 => Ok(()),
            _ => Err(Failure::bad_input(format!(
                "only files can be merged; name {what} alone"
            ))),
        };
        let mut names = paths.iter().filter_map(|path| path.to_str());
        if let Some(url) = names.find(|name| RemoteLog::is_url(name)) {
            check_alone("a controller's URL")?;
            let remote = RemoteLog::open(url)?;
            let header = remote.header.clone();
            return Ok(Self::new(header, Reader::Controller(remote)));
        }
        for path in paths {
            if let LogLocation::Postgres(url) = LogLocation::parse(path)? {
                check_alone("a PostgreSQL URL")?;
                let log = PostgresLog::read(&url)?;
                return Ok(Self::new(Header::new(log.world()), Reader::Log(log)));
            }
        }
        let is_missing = |path: &&PathBuf| *path != Path::new("-") && !path.exists();
        if let Some(path) = paths.iter().find(is_missing) {
            return Err(Failure::bad_input(format!(
                "{} is not a log: there is no such file or folder",
                path.display()
            )));
        }
        match (paths.iter().find(|path| path.is_dir()), paths) {
            (Some(_), [folder]) => open_folder(folder),
            (Some(folder), _) => Err(Failure::bad_input(format!(
                "{} is a folder, and only files can be merged; name a log's folder alone",
                folder.display()
            ))),
            (None, _) => {
                let warnings = Warnings::default();
                let files = Files::open(paths, warn_once(Rc::clone(&warnings)))?;
                let source = Self::new(files.header().clone(), Reader::Files(files));
                Ok(Self { warnings, ..source })
            }
        }
    }

    fn new(header: Header, reader: Reader) -> Self {
        Self {
            header,
            reader,
            has_noted_trim: Cell::new(false),
            warnings: Warnings::default(),
        }
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = Result<Record>> {
        self.read(false)
    }

    /// With `follow`, a [live](Self::is_live) source goes on to yield each new record.
    pub(crate) fn read(&self, follow: bool) -> impl Iterator<Item = Result<Record>> {
        let records: Box<dyn Iterator<Item = _>> = match &self.reader {
            Reader::Log(log) => Box::new(log_records(log, Position::default())),
            Reader::Files(files) => Box::new(files.records().map(|record| Ok(record?))),
            Reader::Controller(remote) => {
                Box::new(remote.records(follow).map(|record| Ok(record?)))
            }
        };
        records.inspect(|record| record.iter().for_each(|it| self.note_trim(it)))
    }

    /// The log itself, if the source has checkpoints that let a reader skip records.
    pub(crate) fn log(&self) -> Result<Option<LogView>> {
        let log = match &self.reader {
            Reader::Log(log) if !self.header.is_recording() => Some(log.clone()),
            Reader::Controller(remote) => remote.view()?,
            _ => None,
        };
        (log.iter().flat_map(first_record)).for_each(|it| self.note_trim(&it));
        Ok(log)
    }

    /// The log itself, or else a copy of the records.
    pub(crate) fn log_or_copy(&self) -> Result<LogView> {
        if let Some(log) = self.log()? {
            return Ok(log);
        }
        let mut copy = LogCopy::default();
        for record in self.records() {
            copy.add(record?)?;
        }
        Ok(copy.view()?)
    }

    /// Gives `follower` at least the records that it needs. Returns the state at the end.
    pub(crate) fn follow(&self, follower: &mut dyn Follower) -> Result<Replay<Controller>> {
        if let Some(log) = self.log()? {
            return Ok(benchfold_replay::follow(&log, follower)?);
        }
        let mut replay = Replay::default();
        for record in self.records() {
            follower.read(&record?, &mut replay);
        }
        Ok(replay)
    }

    /// Whether anything had to be skipped in the records read so far.
    pub(crate) fn has_warned(&self) -> bool {
        !self.warnings.borrow().is_empty()
    }

    /// Whether it is a file that lacks its end, which is only known once all records are read.
    pub(crate) fn is_truncated(&self) -> bool {
        matches!(&self.reader, Reader::Files(files) if files.is_truncated())
    }

    /// Whether it is a file that does not say where it ends, and so could be truncated unnoticed.
    pub(crate) fn may_be_cut(&self) -> bool {
        matches!(self.reader, Reader::Files(_)) && self.header.end.is_none()
    }

    pub(crate) fn is_live(&self) -> bool {
        matches!(self.reader, Reader::Controller(_))
    }

    fn note_trim(&self, record: &Record) {
        if let Some((start, at)) = history_start(record)
            && !self.has_noted_trim.replace(true)
        {
            output::note(format_args!(
                "note: the log's history starts at record {start}, after {}. Of the time before, it \
                 keeps the objects that were there, and finished Runs.",
                at.format("%FT%TZ"),
            ));
        }
    }
}

/// Where and when a trimmed log's history starts, if `record` says so.
pub(crate) fn history_start(record: &Record) -> Option<(Position, Time)> {
    match &record.entry {
        Entry::Trimmed(trimmed) => Some((trimmed.start, record.at)),
        _ => None,
    }
}

/// It tells whether the log was trimmed, without a read of the Runs that were kept.
pub(crate) fn first_record(log: &LogView) -> Option<Record> {
    let start = log.start();
    let is_trimmed = start > Position::default();
    is_trimmed
        .then(|| {
            recap(log, start)
                .next()
                .or_else(|| records(log, start).next())
        })??
        .ok()
}

/// The records of `log`. An error for a damaged record says how far the log can still be replayed.
pub(crate) fn log_records(log: &LogView, from: Position) -> impl Iterator<Item = Result<Record>> {
    let mut last = from.0.checked_sub(1).map(Position);
    records(log, from).map(move |record| {
        last = record.as_ref().map(|it: &Record| it.position).ok().or(last);
        record.map_err(|error| match (&error, last) {
            (LogError::Damaged(_), Some(last)) => Failure::failed(format!(
                "{error}\n`benchfold replay --until {last}` reads the log up to there."
            )),
            _ => error.into(),
        })
    })
}
