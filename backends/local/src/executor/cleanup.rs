//! Work that is done when this process ends, however that ends.
//!
//! A supervisor knows of a folder before it is made, and removes it if this process dies. If both
//! are killed, the next process finds the folder's lock free, and removes it.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::net::Shutdown;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use benchfold_agent::force_remove;
use benchfold_agent::supervisor::{Request, send};

use super::Supervisor;
use super::session::greet;

const PREFIX: &str = "benchfold-";
/// Locked while the folder is in use. A folder without this file is never removed as abandoned.
const LOCK: &str = "benchfold.lock";

/// A command of this host that runs when this is dropped, or else when this process dies.
pub struct Cleanup {
    supervisor: Child,
    input: UnixStream,
}

impl Cleanup {
    /// Starts the process that waits. It has no command yet.
    pub fn new() -> io::Result<Self> {
        Self::removing(None)
    }

    /// Replaces the command: a program and its arguments.
    pub fn set(&mut self, argv: &[String]) -> io::Result<()> {
        send(&self.input, "", &argv)
    }

    fn removing(folder: Option<PathBuf>) -> io::Result<Self> {
        let (supervisor, input) = Supervisor::on_this_host(Vec::new())?.spawn(Stdio::null)?;
        let cleanup = Self { supervisor, input };
        greet(&cleanup.input, String::new(), &Request::CleanUp(folder))?;
        Ok(cleanup)
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.input.shutdown(Shutdown::Write).ok();
        self.supervisor.wait().ok();
    }
}

/// A private folder, removed on drop or else when this process ends.
pub struct TempFolder {
    path: PathBuf,
    lock: Option<File>,
    _cleanup: Option<Cleanup>,
}

impl TempFolder {
    /// Makes one in `parent`, and removes those that killed processes have left there.
    pub fn create_in(parent: &Path) -> io::Result<Self> {
        let parent = std::path::absolute(parent)?;
        remove_abandoned(&parent);
        // The name is short, since a socket's path below it has a length limit.
        let suffix = uuid::Uuid::new_v4().as_fields().0;
        let path = parent.join(format!("{PREFIX}{suffix:08x}"));
        if path.symlink_metadata().is_ok() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        // Without a supervisor or a lock the folder is still usable, and still removed on drop.
        let _cleanup = Cleanup::removing(Some(path.clone())).ok();
        DirBuilder::new().mode(0o700).create(&path)?;
        Ok(Self {
            lock: lock(&path).ok(),
            _cleanup,
            path,
        })
    }

    /// The folder's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        // On NFS, a folder cannot be removed while a file in it is open.
        self.lock = None;
        force_remove(&self.path);
        if self.path.exists() {
            tracing::warn!("cannot remove the temporary folder {}", self.path.display());
        }
    }
}

/// The file gets its name only once it is locked, so nobody takes a new folder for abandoned.
fn lock(folder: &Path) -> io::Result<File> {
    let file = tempfile::NamedTempFile::new_in(folder)?;
    file.as_file().lock()?;
    Ok(file.persist(folder.join(LOCK))?)
}

fn remove_abandoned(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    let is_abandoned = |entry: &fs::DirEntry| {
        let lock = || File::options().write(true).open(entry.path().join(LOCK));
        entry.file_name().to_string_lossy().starts_with(PREFIX)
            && (entry.metadata()).is_ok_and(|it| it.is_dir() && it.uid() == user)
            && lock().is_ok_and(|file| file.try_lock().is_ok())
    };
    (fs::read_dir(parent).into_iter().flatten().flatten())
        .filter(is_abandoned)
        .for_each(|entry| force_remove(&entry.path()));
}
