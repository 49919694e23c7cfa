//! A node's files.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, io};

use benchfold_agent::force_remove;

use super::Error;
use super::cleanup::TempFolder;

/// What the kubelet does with a node's files. An executor whose node is this host uses [`HostFiles`].
pub trait Files: Send + Sync {
    /// A private folder, the same on each call. It must go when this process ends, however that ends.
    fn temp_folder(&self, medium: Medium) -> Result<PathBuf, Error>;

    /// Makes a folder with this mode, and its parents, unless something is at `path` already.
    fn create_folder(&self, path: &Path, mode: u32) -> Result<(), Error>;

    /// Moves a file or folder of this host into a `folder` of the node, with its name and modes.
    fn upload(&self, path: &Path, folder: &Path) -> Result<(), Error>;

    /// Moves a regular file of the node to the path `to` of this host. If there is no such file,
    /// `to` stays as it is, or empty.
    fn download(&self, path: &Path, to: &Path) -> Result<(), Error>;

    /// Removes what is at `path`, whatever a container has made of it.
    fn remove(&self, path: &Path);
}

/// What holds a volume.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Medium {
    /// The disk of `TMPDIR`.
    Disk,
    /// Memory, where the node has a folder for that.
    Memory,
}

/// The files of this host. Each temporary folder is made when it is first needed.
#[derive(Default)]
pub struct HostFiles {
    disk: OnceLock<io::Result<TempFolder>>,
    memory: OnceLock<io::Result<TempFolder>>,
}

impl HostFiles {
    /// The temporary folders that have been made.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        let made = self.disk.get().into_iter().chain(self.memory.get());
        // They are sent as JSON, which holds only text.
        made.flatten().filter_map(|it| it.path().to_str())
    }
}

impl Files for HostFiles {
    fn temp_folder(&self, medium: Medium) -> Result<PathBuf, Error> {
        let memory = Path::new("/dev/shm");
        let (cell, parent) = match medium == Medium::Memory && memory.is_dir() {
            true => (&self.memory, memory.to_owned()),
            false => (&self.disk, env::temp_dir()),
        };
        match cell.get_or_init(|| TempFolder::create_in(&parent)) {
            Ok(folder) => Ok(folder.path().to_owned()),
            Err(error) => Err(cannot("make a folder in", &parent, error)),
        }
    }

    fn create_folder(&self, path: &Path, mode: u32) -> Result<(), Error> {
        if path.exists() {
            return Ok(());
        }
        fs::create_dir_all(path)
            .and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))
            .map_err(|error| cannot("make", path, &error))
    }

    fn upload(&self, path: &Path, folder: &Path) -> Result<(), Error> {
        let to = folder.join(path.file_name().unwrap_or_default());
        fs::rename(path, &to).map_err(|error| cannot("write", &to, &error))
    }

    fn download(&self, path: &Path, to: &Path) -> Result<(), Error> {
        // Opening a FIFO would block for ever, and a container's link would lead to our files.
        match path.symlink_metadata().is_ok_and(|it| it.is_file()) {
            true => fs::rename(path, to).map_err(|error| cannot("move", path, &error)),
            false => Ok(()),
        }
    }

    fn remove(&self, path: &Path) {
        force_remove(path);
    }
}

fn cannot(verb: &str, path: &Path, error: &io::Error) -> Error {
    Error::Failed(format!("cannot {verb} {}: {error}", path.display()))
}
