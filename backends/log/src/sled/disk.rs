//! File system helpers: free space, syncs and locks.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use benchfold_core::LogError;

use crate::error::{IoContext, Result};

/// The file in which the holder of the lock says where it serves the log.
pub(crate) const URL_FILE: &str = "log.url";
const MIB: u64 = 1 << 20;
/// The space that must stay free, since sled cannot recover from a failed write. Opening it writes
/// up to one of sled's own segments.
const RESERVE_BYTES: u64 = 16 * MIB;
/// sled writes a value again whenever it consolidates or splits the value's page.
const WRITE_AMPLIFICATION: u64 = 6;

/// Refuses to write `bytes` unless the reserve stays free.
pub(crate) fn require_free_space(path: &Path, bytes: usize) -> Result {
    let space = (rustix::fs::statvfs(path).map_err(io::Error::from)).at(path)?;
    let free = space.f_bavail.saturating_mul(space.f_frsize);
    let needed = RESERVE_BYTES + bytes as u64 * WRITE_AMPLIFICATION;
    // Some network file systems give no figures at all.
    if free >= needed || space.f_blocks == 0 {
        return Ok(());
    }
    Err(LogError::Full(format!(
        "the disk of {} has {} MiB free, and {} MiB are needed; free some space or enlarge it",
        path.display(),
        free / MIB,
        needed.div_ceil(MIB),
    )))
}

/// Makes a file's content, or a folder's list of names, durable.
pub(crate) fn sync(path: &Path) -> Result {
    File::open(path).and_then(|file| file.sync_all()).at(path)
}

/// Repeats `attempt` for up to a second, so that another holder can release a lock.
pub(crate) fn retry_while_busy<T>(
    mut attempt: impl FnMut() -> T,
    is_busy: impl Fn(&T) -> bool,
) -> T {
    let deadline = Instant::now() + Duration::from_secs(1);
    loop {
        let result = attempt();
        if !is_busy(&result) || Instant::now() >= deadline {
            return result;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A lock on a folder. It needs no file, and ends with its process.
pub(crate) struct Lock(File);

impl Lock {
    pub(crate) fn for_writing(folder: &Path) -> Result<Self> {
        let advice = "stop that process, or give this one another folder";
        Self::take(folder, File::try_lock, advice)
    }

    pub(crate) fn for_reading(folder: &Path) -> Result<Self> {
        let url = std::fs::read_to_string(folder.join(URL_FILE)).ok();
        let is_url =
            |it: &String| it.starts_with("http://") && it.bytes().all(|c| c.is_ascii_graphic());
        let advice = match url.filter(is_url) {
            Some(url) => format!("it serves the log, so name {url} in place of the folder"),
            None => "stop that process, or wait for it to end, and try again. A controller \
                     with --listen can be read while it runs"
                .to_owned(),
        };
        Self::take(folder, File::try_lock_shared, &advice)
    }

    fn take(
        folder: &Path,
        try_lock: fn(&File) -> Result<(), TryLockError>,
        advice: &str,
    ) -> Result<Self> {
        let file = File::open(folder).at(folder)?;
        let is_busy = |result: &_| matches!(result, Err(TryLockError::WouldBlock));
        match retry_while_busy(|| try_lock(&file), is_busy) {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::Error(error)) => Err(error).at(folder),
            Err(TryLockError::WouldBlock) => Err(LogError::Unusable(format!(
                "the log in {} is in use by another process; {advice}",
                folder.display()
            ))),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is starting shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// The files directly in `folder`; none if it is missing.
pub(crate) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.try_exists().at(folder)? {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder).at(folder)?;
    let paths: Result<Vec<_>, _> = entries.map(|entry| Ok(entry?.path())).collect();
    let files = paths.at(folder)?.into_iter().filter(|path| path.is_file());
    Ok(files.collect())
}
