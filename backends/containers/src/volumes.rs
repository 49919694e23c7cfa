//! Volumes are folders of this host. A container may fill them as another user, and then only
//! another container can remove them.

use std::io;
use std::path::{Path, PathBuf};

use benchfold_local::executor::{Error, Files, Medium};

use crate::engine::{command, mount_flag};
use crate::{Containers, lock};

impl Containers {
    /// The command line that empties `folder` as the containers' root.
    fn empty(&self, folder: &Path) -> Option<Vec<String>> {
        let mount = mount_flag(folder, "/folder", false);
        let flags = vec!["--network=none".into(), "--user=0".into(), mount];
        let image = lock(&self.any_image).clone()?;
        Some(self.run_agent(flags, &image, &["remove", "/folder"]))
    }

    /// Says what is to go when this process ends: the containers first, and then the folders.
    pub(crate) fn plan_cleanup(&self) -> Result<(), Error> {
        let mut cleanup = lock(&self.cleanup);
        let line = |argv: Vec<String>| shlex::try_join(argv.iter().map(String::as_str));
        let script = || -> Result<String, shlex::QuoteError> {
            let filter = format!("--filter=label={}", self.label);
            let list = line(self.engine.argv(&["ps", "--all", "--quiet", &filter]))?;
            let remove = line(self.engine.argv(&["rm", "--force", "--volumes"]))?;
            // Podman keeps a container that others have joined, until those are gone.
            let mut script =
                format!("for _ in 1 2; do for id in $({list}); do {remove} $id; done; done");
            for folder in self.files.folders() {
                let remove = line(["rm", "-rf", "--", folder].map(Into::into).into())?;
                let empty = line(self.empty(Path::new(folder)).unwrap_or(vec![":".into()]))?;
                script += &format!("; {remove} || {{ {empty}; {remove}; }}");
            }
            Ok(script)
        };
        let script = script().map_err(io::Error::other)?;
        Ok(cleanup.set(&["sh".into(), "-c".into(), script])?)
    }
}

impl Files for Containers {
    fn temp_folder(&self, medium: Medium) -> Result<PathBuf, Error> {
        self.files.temp_folder(medium)
    }

    fn create_folder(&self, path: &Path, mode: u32) -> Result<(), Error> {
        self.files.create_folder(path, mode)
    }

    fn upload(&self, path: &Path, folder: &Path) -> Result<(), Error> {
        self.files.upload(path, folder)
    }

    fn download(&self, path: &Path, to: &Path) -> Result<(), Error> {
        self.files.download(path, to)
    }

    fn remove(&self, path: &Path) {
        self.files.remove(path);
        if let Some(argv) = self.empty(path).filter(|_| path.exists()) {
            command(&argv).output().ok();
            self.files.remove(path);
        }
    }
}
