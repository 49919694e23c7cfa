//! Removal of a folder that a workload has used.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Removes whatever a workload has made of a folder: read-only, very deep, or a file.
pub fn force_remove(folder: &Path) {
    if fs::remove_file(folder).is_ok() || fs::remove_dir_all(folder).is_ok() {
        return;
    }
    let unlock = |path: &Path| fs::set_permissions(path, Permissions::from_mode(0o700)).ok();
    unlock(folder);
    // Every subfolder is moved to the top, since path lengths and open files are limited.
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        let below = entries(&path).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        for old in Vec::from_iter(below.map(|it| it.path())) {
            let new = folder.join(uuid::Uuid::new_v4().to_string());
            unlock(&old);
            pending.extend(fs::rename(old, &new).ok().map(|()| new));
        }
    }
    fs::remove_dir_all(folder).ok();
}
