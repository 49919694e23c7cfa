//! Lists a Run's artifacts, and copies them to this host.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use benchfold_agent::FileRoles;
use benchfold_events::{AttemptInfo, Time};
use serde::Serialize;

use crate::layout::{FILES, LARGE_FILES, MANIFEST, Manifest, is_plain, pod_object};
use crate::save::for_each_file;
use crate::storage::{Result, Storage, has_link};

/// The artifacts of one attempt.
#[derive(Serialize)]
pub struct StoredAttempt {
    /// The attempt.
    #[serde(flatten)]
    pub attempt: AttemptInfo,
    /// The folder or S3 prefix that holds them.
    pub url: String,
    /// When they were saved.
    pub saved: Time,
    /// When they may be deleted.
    pub expires: Time,
    /// The files, in the order of their paths.
    pub files: Vec<StoredFile>,
    /// For each thing that is missing: the pod's number, and why.
    pub notes: Vec<(u32, String)>,
    /// For each pod: which of its files hold a result.
    #[serde(skip)]
    pub roles: Vec<(u32, FileRoles)>,
    #[serde(skip)]
    folder: String,
    /// The keys of its objects, below `folder`.
    #[serde(skip)]
    objects: Vec<String>,
}

/// An output or a file.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct StoredFile {
    /// As in `0/output.log` or `0/files/out/flame.svg`, where 0 is the pod's number.
    pub path: String,
    /// Its size.
    pub bytes: u64,
}

impl Storage {
    /// The Runs that have artifacts, in `namespace` or in any, as `NAMESPACE/RUN`.
    pub fn runs(&self, namespace: Option<&str>) -> Result<Vec<String>> {
        let namespaces =
            namespace.map_or_else(|| self.folders(""), |it| Ok(vec![it.to_owned()]))?;
        let runs = namespaces.iter().map(|it| self.folders(it));
        Ok(runs.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The attempts of the Run `NAMESPACE/RUN`, in the order in which they were saved.
    pub fn attempts(&self, run: &str) -> Result<Vec<StoredAttempt>> {
        let mut attempts = Vec::new();
        for folder in self.folders(run)? {
            let Some(manifest) = self.manifest(&folder)? else {
                continue;
            };
            let (mut files, mut objects) = (Vec::new(), Vec::new());
            for (path, object) in self.list(&folder)? {
                if pod_object(&path).is_some() {
                    objects.push(path.clone());
                    let bytes = object.size;
                    files.extend(
                        archived_pod(&path)
                            .is_none()
                            .then_some(StoredFile { path, bytes }),
                    );
                }
            }
            files.extend(
                manifest
                    .large_files
                    .into_iter()
                    .map(|(pod, name, bytes)| StoredFile {
                        path: format!("{pod}/{FILES}/{name}"),
                        bytes,
                    }),
            );
            files.sort();
            attempts.push(StoredAttempt {
                attempt: manifest.attempt,
                url: format!("{}/{folder}", self.location),
                saved: manifest.saved,
                expires: manifest.expires,
                files,
                notes: manifest.notes,
                roles: manifest.roles,
                folder,
                objects,
            });
        }
        attempts.sort_by_key(|it| it.saved);
        Ok(attempts)
    }

    /// `None` if `folder` has none of ours.
    pub(crate) fn manifest(&self, folder: &str) -> Result<Option<Manifest>> {
        let mut json = Vec::new();
        match self.get(&format!("{folder}/{MANIFEST}"), &mut json) {
            Err(error) if error.is_not_found() => Ok(None),
            result => result.map(|()| serde_json::from_slice(&json).ok()),
        }
    }

    /// Copies the attempt's [`StoredAttempt::files`] to their paths below `target`.
    pub fn fetch(&self, attempt: &StoredAttempt, target: &Path) -> Result {
        for path in &attempt.objects {
            let key = format!("{}/{path}", attempt.folder);
            let Some(pod) = archived_pod(path) else {
                self.get(&key, &mut create(target, path)?)?;
                continue;
            };
            fs::create_dir_all(target)?;
            let mut archive = tempfile::tempfile_in(target)?;
            self.get(&key, &mut archive)?;
            archive.rewind()?;
            // The pod wrote this archive, so only what was listed is taken from it.
            for_each_file(archive, &mut |name, content| {
                let path = format!("{pod}/{FILES}/{name}");
                if let Some(file) = attempt
                    .files
                    .iter()
                    .find(|it| it.path == path && is_plain(name))
                {
                    io::copy(&mut content.take(file.bytes), &mut create(target, &path)?)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl StoredAttempt {
    /// The name of its folder, which is its Job's.
    pub fn name(&self) -> &str {
        self.folder.rsplit('/').next().unwrap_or_default()
    }
}

/// The pod's number, if `path` is that of its archive of large files.
fn archived_pod(path: &str) -> Option<u32> {
    pod_object(path)
        .filter(|it| it.1 == LARGE_FILES)
        .map(|it| it.0)
}

/// Follows no link at or below `target`, so that nothing outside it is written.
fn create(target: &Path, path: &str) -> io::Result<File> {
    let file = target.join(path);
    if has_link(&file, path.split('/').count() + 1) {
        let cause = format!(
            "the path of {} has a link, which is not followed",
            file.display()
        );
        return Err(io::Error::other(cause));
    }
    fs::create_dir_all(file.parent().unwrap_or(target))?;
    File::create(file)
}
