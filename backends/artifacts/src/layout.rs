//! The names of what is stored, and the file that describes an attempt.

use benchfold_agent::FileRoles;
use benchfold_events::{AttemptInfo, Time};
use serde::{Deserialize, Serialize};

/// The file that holds a pod's output.
pub const OUTPUT: &str = "output.log";
/// The folder that holds a pod's files.
pub const FILES: &str = "files";
pub(crate) const MANIFEST: &str = "attempt.json";
pub(crate) const LARGE_FILES: &str = "large-files.tar";
/// A key of S3 has at most 1,024 bytes.
const MAX_PATH_BYTES: usize = 512;
/// A file system allows 255, and the library adds to a name while it writes.
const MAX_NAME_BYTES: usize = 240;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Manifest {
    pub(crate) attempt: AttemptInfo,
    pub(crate) saved: Time,
    pub(crate) expires: Time,
    /// The pod, the name and the size of each file that is in a pod's [`LARGE_FILES`].
    pub(crate) large_files: Vec<(u32, String, u64)>,
    pub(crate) roles: Vec<(u32, FileRoles)>,
    /// What is missing of a pod, and why.
    pub(crate) notes: Vec<(u32, String)>,
}

/// What follows the pod's number in `path`, if that is something which is saved of a pod.
pub(crate) fn pod_object(path: &str) -> Option<(u32, &str)> {
    let (pod, rest) = path.split_once('/')?;
    let is_known = [OUTPUT, LARGE_FILES].contains(&rest) || rest.split_once('/')?.0 == FILES;
    is_known.then_some((pod.parse().ok()?, rest))
}

/// Whether `path` stays below the folder that it is joined to, and any storage can hold it.
pub(crate) fn is_plain(path: &str) -> bool {
    let is_name = |name: &str| {
        !matches!(name, "" | "." | "..")
            && !name.contains(char::is_control)
            && name.len() <= MAX_NAME_BYTES
    };
    // In a folder, the library keeps `NAME#123` for files that it is still writing.
    let is_reserved = path
        .rsplit_once('#')
        .is_some_and(|it| it.1.parse::<u64>().is_ok());
    path.len() <= MAX_PATH_BYTES && !is_reserved && path.split('/').all(is_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_a_pod_cannot_leave_its_folder() {
        for path in [
            "../a",
            "a/../../b",
            "/etc/a",
            "a//b",
            "",
            "a\nb",
            "a#12",
            &"n".repeat(254),
        ] {
            assert!(!is_plain(path), "{path:?}");
        }
        assert!(is_plain("out/..a/b c#d.svg"));
    }
}
