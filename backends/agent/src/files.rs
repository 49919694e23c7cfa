//! Finds the files that a pattern names, and none outside the pod's own.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use benchfold_events::FilePattern;
use itertools::Itertools;
use walkdir::WalkDir;

use crate::config::Mount;

/// Of one pod.
pub(crate) const MAX_FILES: usize = 1000;
/// How many names a search looks at.
const MAX_ENTRIES: usize = 100_000;
const MAX_NAMES_SHOWN: usize = 20;
/// A file's times come from a clock that lags by up to a tick.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub(crate) struct File {
    /// Its path in the pod, without a leading slash.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) bytes: u64,
    /// Whether it is as it was before the command began.
    pub(crate) is_stale: bool,
    /// False for a file of this host that is in none of the pod's volumes.
    pub(crate) is_in_pod: bool,
    version: Version,
}

/// Any write changes it: the device, the inode, the size, and the time of the last change.
type Version = (u64, u64, u64, i64, i64);

fn version(it: &Metadata) -> Version {
    (it.dev(), it.ino(), it.len(), it.ctime(), it.ctime_nsec())
}

pub(crate) struct Finder {
    /// `None` in a container, where every file is the pod's.
    mounts: Option<Vec<Mount>>,
    before: BTreeSet<Version>,
    began: SystemTime,
}

impl Finder {
    pub(crate) fn new(mounts: Option<Vec<Mount>>) -> Self {
        Self {
            mounts,
            before: BTreeSet::new(),
            began: SystemTime::now() - CLOCK_TICK,
        }
    }

    /// Notes files that exist before the command, which an earlier trial may have left.
    pub(crate) fn remember<'a>(
        &mut self,
        patterns: impl Iterator<Item = &'a FilePattern>,
        is_earlier: impl Fn(&File) -> bool,
    ) {
        let files = patterns.flat_map(|it| self.find(it)).flatten();
        self.before = files.filter(is_earlier).map(|it| it.version).collect();
    }

    /// Each file that matches, in the order of their names, or why it is left out.
    pub(crate) fn find(&self, pattern: &FilePattern) -> Vec<Result<File, String>> {
        let (fixed, root) = self.root_of(pattern);
        let name_of = |path: &Path| {
            let below = path.strip_prefix(&root).unwrap_or(path).iter();
            let parts = fixed
                .iter()
                .map(|it| (*it).into())
                .chain(below.map(|it| it.to_string_lossy()));
            parts.format("/").to_string()
        };
        let folder = match root.is_dir() && !root.is_symlink() {
            true => &root,
            false => root.parent().unwrap_or(&root),
        };
        let entries = WalkDir::new(&root).sort_by_file_name().into_iter();
        let mut seen = 0;
        let mut entries = entries.filter_entry(|it| {
            seen += 1;
            let name = name_of(it.path());
            let parts = Vec::from_iter(name.split('/'));
            it.depth() == 0
                || seen <= MAX_ENTRIES && pattern.matches(&parts, it.file_type().is_dir())
        });
        let mut found = Vec::new();
        for entry in entries.by_ref() {
            match entry {
                Ok(it) if it.file_type().is_dir() || it.depth() == 0 && root.is_dir() => {}
                Ok(it) if it.depth() == 0 && fixed.len() < pattern.parts().len() => {}
                Ok(it) => found.push(self.check(name_of(it.path()), it.path(), folder)),
                Err(error) if error.depth() == 0 && !root.exists() => {}
                Err(error) => {
                    let name = name_of(error.path().unwrap_or(&root));
                    let cause = error.io_error().map(ToString::to_string);
                    found.push(Err(format!(
                        "{name} cannot be read: {}",
                        cause.unwrap_or_default()
                    )));
                }
            }
        }
        if seen > MAX_ENTRIES {
            found.push(Err(format!(
                "the search for {pattern} passed the limit of {MAX_ENTRIES} names"
            )));
        }
        found
    }

    /// A link counts only if it leads to a file below `folder`, where the search began.
    fn check(&self, name: String, path: &Path, folder: &Path) -> Result<File, String> {
        let unreadable = |error| format!("{name} cannot be read: {error}");
        let written = std::path::absolute(path).map_err(unreadable)?;
        let path = path.canonicalize().map_err(unreadable)?;
        let holds = |folder: &Path| folder.canonicalize().is_ok_and(|it| path.starts_with(it));
        let metadata = path.metadata().map_err(unreadable)?;
        let mounts = || self.mounts.iter().flatten().map(|it| &it.folder);
        let is_in_pod = self.mounts.is_none() || mounts().any(|it| holds(it));
        if !holds(folder) || !is_in_pod && mounts().any(|it| written.starts_with(it)) {
            return Err(format!("{name} is a link that leads out of its folder"));
        }
        if name.contains(char::REPLACEMENT_CHARACTER) {
            return Err(format!("{name} has a name that is not UTF-8"));
        }
        if !metadata.is_file() {
            return Err(format!("{name} is not a regular file"));
        }
        // A link to a folder may be new, and lead to files that could not be remembered.
        let is_old =
            !is_in_pod && path != written && metadata.modified().is_ok_and(|it| it < self.began);
        let is_stale = is_old || self.before.contains(&version(&metadata));
        Ok(File {
            name,
            path,
            bytes: metadata.len(),
            is_stale,
            is_in_pod,
            version: version(&metadata),
        })
    }

    /// The parts of `pattern` before its first `*`, and where they lead on this host.
    fn root_of<'a>(&self, pattern: &'a FilePattern) -> (Vec<&'a str>, PathBuf) {
        let fixed = Vec::from_iter(
            pattern
                .parts()
                .into_iter()
                .take_while(|it| !it.contains('*')),
        );
        let start = if pattern.0.starts_with('/') { "/" } else { "." };
        let path = PathBuf::from_iter([start].iter().chain(&fixed));
        let mounts = self.mounts.iter().flatten();
        let mounted = mounts.filter_map(|it| Some((it, path.strip_prefix(&it.path).ok()?)));
        let innermost = mounted.max_by_key(|(it, _)| it.path.components().count());
        let root =
            innermost.map(|(it, below)| it.folder.components().chain(below.components()).collect());
        (fixed, root.unwrap_or(path))
    }

    /// Says that nothing matches `pattern`, and what the nearest folder holds.
    pub(crate) fn describe_missing(&self, pattern: &FilePattern) -> String {
        let (mut fixed, mut folder) = self.root_of(pattern);
        while !folder.is_dir() && fixed.pop().is_some() {
            folder.pop();
        }
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let names = entries.take(MAX_ENTRIES).map(|it| {
            let slash = if it.path().is_dir() { "/" } else { "" };
            format!("{}{slash}", it.file_name().display())
        });
        let names = names.sorted().collect_vec();
        let listed = match names.len() {
            0 => "is empty".to_owned(),
            1..=MAX_NAMES_SHOWN => format!("holds {}", names.join(", ")),
            all => {
                let (shown, more) = (names[..MAX_NAMES_SHOWN].join(", "), all - MAX_NAMES_SHOWN);
                format!("holds {shown} and {more} more")
            }
        };
        let folder = match (pattern.0.starts_with('/'), fixed.join("/")) {
            (true, path) => format!("/{path}"),
            (false, path) if path.is_empty() => "the working folder".to_owned(),
            (false, path) => path,
        };
        format!("there is no file {pattern}; {folder} {listed}")
    }
}
