//! The log on disk, in a folder.

pub(crate) mod batches;
mod contents;
pub(crate) mod database;
mod disk;
pub(crate) mod folder;
mod reader;
mod rollover;

use std::fmt;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use benchfold_core::{Checkpoint, Log, LogError, Position, Retention, Time};

use crate::error::{IoContext, Result, read_only_error, truncated_error};
use crate::frame::Encoder;
use crate::view::LogView;
use contents::Contents;
use database::Database;
use disk::Lock;
use folder::{HighWaterMark, LogDir};
use reader::SledReader;

/// A log in a folder. One process can write it at a time.
///
/// The records since the last checkpoint are in sled. sled does not give space back, so a
/// checkpoint packs them into a plain file, and begins a new database.
pub struct SledLog {
    reader: SledReader,
    /// Holds the lock, so it is dropped after the database.
    writer: Option<Writer>,
}

struct Writer {
    folder: PathBuf,
    encoder: Encoder,
    mark: HighWaterMark,
    /// Set once a write has failed. Only opening the log again can then tell what it holds.
    failure: Option<LogError>,
    _lock: Lock,
}

/// A damaged log that was moved out of the way.
#[derive(Debug)]
pub struct SetAside {
    /// Where it is now. [`SledLog::read`] takes this path.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: String,
}

impl SledLog {
    /// Opens the log in `folder` for writing, and creates both if need be.
    ///
    /// `world` is a cluster's UID, or `local`. The log of another world is refused.
    pub fn open(folder: impl AsRef<Path>, world: &str) -> Result<Self> {
        let folder = folder.as_ref();
        if folder.is_file() {
            let folder = folder.display();
            let message = format!("{folder} is a file, and a log needs a folder");
            return Err(LogError::Unusable(message));
        }
        std::fs::create_dir_all(folder).at(folder)?;
        let lock = Lock::for_writing(folder)?;
        // It is the last writer's. If it cannot be removed, the steps below will say why.
        let _ = std::fs::remove_file(folder.join(disk::URL_FILE));
        disk::require_free_space(folder, 0)?;
        let dir = LogDir::find_or_create(folder, world)?;
        let recorded = dir.world()?;
        if recorded != world {
            return Err(LogError::Unusable(format!(
                "the log in {} records another cluster or backend ({recorded}, and this is \
                 {world}); check which cluster is meant, or give this one another folder",
                folder.display()
            )));
        }
        let mut reader = SledReader::open(dir, recorded, Database::open)?;
        let end = reader.stored_end()?;
        if end < reader.end {
            return Err(truncated_error(end, reader.end));
        }
        reader.end = end;
        batches::remove_from(&reader.database, end)?;
        reader.database.sync()?;
        reader.dir.sync(reader.last_checkpoint())?;
        reader.dir.remove_unlisted(&reader.contents)?;
        let mark = reader.dir.mark()?;
        mark.advance(end)?;
        let writer = Some(Writer {
            folder: folder.into(),
            encoder: Encoder::new().at(folder)?,
            mark,
            failure: None,
            _lock: lock,
        });
        Ok(Self { reader, writer })
    }

    /// Opens the log for writing, and gives it to `load`: usually `|log| Runner::open(log, now)`.
    ///
    /// If either finds damage, the log is set aside within `folder`, a warning is logged, and
    /// `load` is called again with an empty log.
    pub fn open_or_set_aside<T>(
        folder: impl AsRef<Path>,
        world: &str,
        mut load: impl FnMut(Self) -> Result<T>,
    ) -> Result<(T, Option<SetAside>)> {
        let folder = folder.as_ref();
        let cause = match Self::open(folder, world).and_then(&mut load) {
            Err(LogError::Damaged(cause)) => cause,
            other => return Ok((other?, None)),
        };
        let path = Lock::for_writing(folder).and_then(|_lock| folder::set_aside(folder))?;
        let set_aside = SetAside { path, cause };
        tracing::warn!("{set_aside}");
        Ok((load(Self::open(folder, world)?)?, Some(set_aside)))
    }

    /// Opens a log, or one that was set aside, for reading. Nothing in `folder` is created or
    /// changed. Where sled can still open a damaged log, a scan gives the records before the
    /// damage, and then the error.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self> {
        Self::read_with_temp_dir(folder.as_ref(), &std::env::temp_dir())
    }

    /// [`read`](Self::read), with its copy made in `temporary`, which is empty again on return.
    pub fn read_with_temp_dir(folder: &Path, temporary: &Path) -> Result<Self> {
        let (dir, locked_by_writer) = LogDir::find(folder)?;
        let _lock = Lock::for_reading(&locked_by_writer)?;
        let world = dir.world()?;
        let mut reader = SledReader::open(dir, world, |it| Database::open_copy(it, temporary))?;
        match reader.stored_end() {
            // A scan will come upon the damage too.
            Err(LogError::Damaged(_)) => {}
            stored => reader.end = reader.end.max(stored?),
        }
        reader.end = reader.end.max(reader.last_checkpoint());
        Ok(Self {
            reader,
            writer: None,
        })
    }

    /// Whether `folder` holds a log, be it damaged or in use.
    pub fn exists(folder: impl AsRef<Path>) -> bool {
        LogDir::find(folder.as_ref()).is_ok()
    }

    /// What the log records, as it was given to [`open`](Self::open).
    pub fn world(&self) -> &str {
        &self.reader.world
    }

    /// A cheap read-only view of the log as it is now, which another thread can read.
    pub fn view(&self) -> LogView {
        LogView::new(self.reader.world.clone(), self.reader.clone())
    }

    /// Its size on disk.
    pub fn bytes(&self) -> u64 {
        self.reader.contents.bytes() + self.reader.database.bytes()
    }

    /// Tells readers who find the folder locked where this process serves the log.
    pub fn advertise(&self, url: &str) -> Result {
        let writer = self.writer.as_ref().ok_or_else(read_only_error)?;
        let path = writer.folder.join(disk::URL_FILE);
        // The URL holds a token, so the file must be new: an old one would keep its mode.
        let _ = std::fs::remove_file(&path);
        let mut options = std::fs::File::options();
        let file = options.write(true).create_new(true).mode(0o600).open(&path);
        file.and_then(|mut it| it.write_all(url.as_bytes()))
            .at(&path)
    }

    /// Makes a new log begin at `start`, so that it can take the records of a trimmed one.
    pub fn begin_at(&mut self, start: Position) -> Result {
        if self.start() != self.end() || start < self.end() {
            return Err(LogError::Unusable("the log has records already".into()));
        }
        if start == self.end() {
            return Ok(());
        }
        let mut contents = Contents::default();
        contents.open.first = start;
        self.change(|log| rollover::with_new_segment(log, contents))
    }

    /// Prepares and commits new contents. A failure before the commit changes nothing.
    fn change(&mut self, prepare: impl FnOnce(&SledReader) -> Result<SledReader>) -> Result {
        let writer = usable(&mut self.writer)?;
        let dir = self.reader.dir.clone();
        let prepared = prepare(&self.reader).and_then(|next| {
            if next.contents == self.reader.contents {
                return Ok(None);
            }
            dir.prepare(&next.contents).map(|()| Some(next))
        });
        let next = match prepared {
            Ok(Some(next)) => next,
            Ok(None) => return Ok(()),
            Err(error) => return dir.remove_unlisted(&self.reader.contents).and(Err(error)),
        };
        dir.commit().map_err(|cause| writer.fail(&cause))?;
        if next.contents.open != self.reader.contents.open {
            writer.encoder.close_group();
        }
        self.reader = next;
        // A reader may still hold the old database, and sled may add a file to it meanwhile.
        if let Err(error) = dir.remove_unlisted(&self.reader.contents) {
            tracing::debug!("left for the next sweep: {error}");
        }
        Ok(())
    }
}

fn usable(writer: &mut Option<Writer>) -> Result<&mut Writer> {
    let writer = writer.as_mut().ok_or_else(read_only_error)?;
    writer.failure.clone().map_or(Ok(writer), Err)
}

impl Writer {
    fn fail(&mut self, cause: &LogError) -> LogError {
        let failure = LogError::Unusable(format!(
            "a write to {} failed ({cause}); check the disk, then start again",
            self.folder.display()
        ));
        self.failure.insert(failure).clone()
    }
}

impl Log for SledLog {
    delegate_reads!(reader);

    fn append(&mut self, records: &[Vec<u8>]) -> Result {
        let writer = usable(&mut self.writer)?;
        if records.is_empty() {
            return Ok(());
        }
        let frame = writer.encoder.encode(records).at(&writer.folder)?;
        disk::require_free_space(&writer.folder, frame.bytes.len())?;
        let end = Position(self.reader.end.0 + records.len() as u64);
        batches::insert(&self.reader.database, self.reader.end, &frame)
            .and_then(|()| self.reader.database.sync())
            .and_then(|()| writer.mark.advance(end))
            .map_err(|cause| writer.fail(&cause))?;
        writer.encoder.confirm();
        self.reader.end = end;
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &Checkpoint) -> Result {
        if self.end() == self.last_checkpoint() {
            return Ok(());
        }
        self.change(|log| rollover::close_segment(log, checkpoint))
    }

    fn trim(&mut self, retention: &Retention, now: Time) -> Result {
        self.change(|log| Ok(rollover::trim(log, retention, now)))
    }
}

impl fmt::Debug for SledLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SledLog({}, up to {})", self.world(), self.end())
    }
}

impl fmt::Display for SetAside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the log is damaged ({}); it was set aside as {}, and a new one begins. \
             Only history is lost",
            self.cause,
            self.path.display()
        )
    }
}
