//! The temporary files of all pods: those on the node, and those that pass through this host.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::executor::{Error, Executor, Files, HostFiles, Medium};

pub(crate) struct TempStorage {
    pub(crate) executor: Arc<dyn Executor>,
    host: HostFiles,
}

impl TempStorage {
    pub(crate) fn new(executor: Arc<dyn Executor>) -> Self {
        let host = HostFiles::default();
        Self { executor, host }
    }

    pub(super) fn node(&self) -> &dyn Files {
        self.executor.files()
    }

    /// The folder of this host for files of our own.
    pub(crate) fn host_folder(&self) -> Result<PathBuf, Error> {
        self.host.temp_folder(Medium::Disk)
    }

    /// Has `write` make a file or folder on this host, and moves that to `path` on the node.
    pub(super) fn put(
        &self,
        path: &Path,
        write: impl FnOnce(&dyn Files, &Path) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let staging = TempDir::new_in(self.host_folder()?)?;
        let draft = staging.path().join(path.file_name().unwrap_or_default());
        write(&self.host, &draft)?;
        self.node().upload(&draft, path.parent().unwrap_or(path))
    }

    /// Moves a file of the node to this host. One that is missing is empty.
    pub(super) fn take(&self, path: &Path) -> Result<tempfile::TempPath, Error> {
        let file = tempfile::NamedTempFile::new_in(self.host_folder()?)?.into_temp_path();
        self.node().download(path, &file).map(|()| file)
    }

    pub(crate) fn remove_claim(&self, name: &str) {
        if let Ok(folder) = self.node().temp_folder(Medium::Disk) {
            self.node().remove(&folder.join(name));
        }
    }
}
