//! Wraps sled, and adds what it lacks: real syncs, read-only access, and errors instead of panics.

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Once;

use benchfold_core::LogError;

use super::disk::{self, files_in};
use crate::error::{IoContext, Result, io_error};

const SEGMENT_BYTES: usize = 8 << 20;
const CACHE_BYTES: u64 = 32 << 20;

pub(crate) struct Database {
    db: sled::Db,
    /// sled's data file, and its path.
    data: File,
    path: PathBuf,
}

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let config = sled::Config::new()
            .path(path)
            .segment_size(SEGMENT_BYTES)
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None);
        // sled's threads hold its lock for a moment after an earlier handle was dropped.
        let db = call_sled(|| disk::retry_while_busy(|| config.open(), is_locked))?;
        let path = path.join("db");
        let data = File::open(&path).at(&path)?;
        Ok(Self { db, data, path })
    }

    /// Opens a private copy. sled writes to whatever it opens, and cuts off what it cannot read.
    pub(crate) fn open_copy(path: &Path, parent: &Path) -> Result<Self> {
        // The directory is deleted on return, and the copy lives on as an open file.
        let temp_dir = tempfile::tempdir_in(parent).map_err(temp_copy_error)?;
        for file in files_in(path)? {
            let mut original = File::open(&file).at(&file)?;
            File::create(temp_dir.path().join(file.file_name().unwrap_or_default()))
                .and_then(|mut copy| std::io::copy(&mut original, &mut copy))
                .map_err(temp_copy_error)?;
        }
        disk::require_free_space(temp_dir.path(), 0).map_err(temp_copy_error)?;
        Self::open(temp_dir.path())
    }

    pub(crate) fn tree(&self) -> &sled::Tree {
        &self.db
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.data.metadata().map_or(0, |it| it.len())
    }

    /// Makes all writes durable. On Linux sled's `flush` stops short of the disk.
    pub(crate) fn sync(&self) -> Result {
        call_sled(|| self.db.flush())?;
        self.data.sync_data().at(&self.path)
    }
}

fn temp_copy_error(cause: impl std::fmt::Display) -> LogError {
    LogError::Unusable(format!(
        "a log is read from a temporary copy, which could not be made in {} \
         (TMPDIR names another place): {cause}",
        std::env::temp_dir().display()
    ))
}

fn is_locked<T>(result: &sled::Result<T>) -> bool {
    matches!(result, Err(sled::Error::Io(error)) if error.to_string().contains("acquire lock"))
}

thread_local! {
    static EXPECTING_PANIC: Cell<bool> = const { Cell::new(false) };
}

/// Calls sled and catches its panics, which are common on damaged files. Reports damage separately
/// from I/O errors.
pub(crate) fn call_sled<T>(call: impl FnOnce() -> sled::Result<T>) -> Result<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if EXPECTING_PANIC.get() {
                tracing::debug!("sled {panic}");
            } else {
                report(panic);
            }
        }));
    });
    EXPECTING_PANIC.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    EXPECTING_PANIC.set(false);

    let unreadable = "sled cannot read its files";
    let result = result.map_err(|_| LogError::Damaged(unreadable.into()))?;
    let locked = is_locked(&result);
    result.map_err(|error| match &error {
        sled::Error::Io(cause) if locked || cause.raw_os_error().is_some() => {
            io_error(cause, format!("cannot use the log: {cause}"))
        }
        _ => LogError::Damaged(format!("{unreadable}: {error}")),
    })
}
