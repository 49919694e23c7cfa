//! A log's folder.
//!
//! ```text
//! log.current/
//!     identity       the layout's version and the world that is recorded
//!     acknowledged   how many records have been acknowledged
//!     contents       which of the following belong to the log; there from the first checkpoint
//!     sled-N/        the open segment, which begins at record N; `-0` is left out
//!     records-N      a closed segment
//!     recap-N        the state before record N, as records
//!     index-N        the index of the segment that ends before record N
//!     snapshot-N     the same, exactly, for the open segment
//!     keepsakes-N    what outlives trimming
//! log.url            where the writer serves the log, if it does
//! log.damaged-1/     the same, set aside
//! ```
//!
//! The folder itself may be a mount point, so it is never moved. Logs appear in it, and are set
//! aside, by one rename.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use benchfold_core::{LogError, Position};

use super::contents::{Contents, FileKind};
use super::disk::{self, files_in};
use crate::error::{IoContext, Result};

const LAYOUT_VERSION: u32 = 1;
const CURRENT: &str = "log.current";
const UNFINISHED: &str = "log.unfinished";
const DAMAGED: &str = "log.damaged-";
const IDENTITY: &str = "identity";
const ACKNOWLEDGED: &str = "acknowledged";
const CONTENTS: &str = "contents";
const NEW_CONTENTS: &str = "contents.new";

#[derive(Clone)]
pub(crate) struct LogDir(Arc<Path>);

impl LogDir {
    /// The current log of `folder`, which is created if there is none.
    pub(crate) fn find_or_create(folder: &Path, world: &str) -> Result<Self> {
        let current = folder.join(CURRENT);
        if current.try_exists().at(&current)? {
            return Ok(Self(current.into()));
        }
        let new = folder.join(UNFINISHED);
        // A log holds the output of pods, which is not for every user of the machine.
        let created = DirBuilder::new().recursive(true).mode(0o770).create(&new);
        created.at(&new)?;
        let identity = with_checksum(&format!("layout {LAYOUT_VERSION}\nworld {world}"));
        let mark = HighWaterMark::text(Position::default());
        write_durably(&new.join(IDENTITY), &identity)?;
        write_durably(&new.join(ACKNOWLEDGED), &mark)?;
        disk::sync(&new)?;
        fs::rename(&new, &current).at(&current)?;
        disk::sync(folder)?;
        // The folder may be new too. Its parent need not be ours to read.
        let _ = disk::sync(&folder.join(".."));
        Ok(Self(current.into()))
    }

    /// Finds the log at `path` for a reader, and the folder that its writer would lock.
    pub(crate) fn find(path: &Path) -> Result<(Self, PathBuf)> {
        let no_log = |cause: &str| {
            let (path, advice) = (path.display(), "name a folder that was given to --log");
            LogError::Unusable(format!("{path} is not a log: {cause}; {advice}"))
        };
        if !path.try_exists().at(path)? {
            return Err(no_log("there is no such folder"));
        }
        if !path.is_dir() {
            return Err(no_log("it is a file"));
        }
        let current = path.join(CURRENT);
        if current.try_exists().at(&current)? {
            Ok((Self(current.into()), path.into()))
        } else if path.ends_with(CURRENT) {
            Ok((Self(path.into()), path.join("..")))
        } else if path.join(IDENTITY).exists() && path.join(ACKNOWLEDGED).exists() {
            Ok((Self(path.into()), path.into()))
        } else {
            Err(no_log(&format!("it has no {CURRENT} in it")))
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn path_of(&self, kind: FileKind, position: Position) -> PathBuf {
        self.0.join(kind.name(position))
    }

    pub(crate) fn contents(&self) -> Result<Contents> {
        let path = self.0.join(CONTENTS);
        // If the file was lost, so was the first segment, and the high-water mark detects that.
        if !path.try_exists().at(&path)? {
            return Ok(Contents::default());
        }
        read_checked(&path, |text| serde_json::from_str(text).ok())
    }

    /// Writes the next contents to a temporary file. They take effect on [`commit`](Self::commit).
    pub(crate) fn prepare(&self, contents: &Contents) -> Result {
        let path = self.0.join(NEW_CONTENTS);
        let text = serde_json::to_string(contents).map_err(io::Error::from);
        write_durably(&path, &with_checksum(&text.at(&path)?))
    }

    pub(crate) fn commit(&self) -> Result {
        fs::rename(self.0.join(NEW_CONTENTS), self.0.join(CONTENTS)).at(&self.0)?;
        disk::sync(&self.0)
    }

    /// Deletes what was trimmed, and what an interrupted checkpoint left.
    pub(crate) fn remove_unlisted(&self, contents: &Contents) -> Result {
        let wanted: BTreeSet<_> = contents.names().collect();
        for entry in fs::read_dir(&self.0).at(&self.0)? {
            let path = entry.at(&self.0)?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if FileKind::is_name(&name) && !wanted.contains(&*name) {
                match path.is_dir() {
                    true => fs::remove_dir_all(&path).at(&path)?,
                    false => fs::remove_file(&path).at(&path)?,
                }
            }
        }
        Ok(())
    }

    /// The name of the cluster or backend that is recorded. An unknown layout version is refused.
    pub(crate) fn world(&self) -> Result<String> {
        let (layout, rest) = read_checked(&self.0.join(IDENTITY), |text| {
            let (layout, rest) = text.strip_prefix("layout ")?.split_once('\n')?;
            Some((layout.parse::<u32>().ok()?, rest.to_owned()))
        })?;
        match rest.strip_prefix("world ") {
            Some(world) if layout == LAYOUT_VERSION => Ok(world.to_owned()),
            _ => Err(LogError::Unusable(format!(
                "{} has layout {layout}, and this version reads layout {LAYOUT_VERSION}; upgrade",
                self.0.display()
            ))),
        }
    }

    /// The high-water mark, which the log must reach.
    pub(crate) fn acknowledged(&self) -> Result<Position> {
        let parse = |text: &str| text.parse().ok().map(Position);
        read_checked(&self.0.join(ACKNOWLEDGED), parse)
    }

    pub(crate) fn mark(&self) -> Result<HighWaterMark> {
        let path = self.0.join(ACKNOWLEDGED);
        let file = File::options().write(true).open(&path).at(&path)?;
        Ok(HighWaterMark { file, path })
    }

    /// Syncs the files that sled made on opening, which it does not do itself.
    pub(crate) fn sync(&self, segment: Position) -> Result {
        let database = self.path_of(FileKind::Sled, segment);
        let mut paths = files_in(&database)?;
        paths.extend([database, self.0.to_path_buf()]);
        paths.iter().try_for_each(|path| disk::sync(path))
    }
}

/// Renames the current log as damaged, and returns its new path.
pub(crate) fn set_aside(folder: &Path) -> Result<PathBuf> {
    let numbered = |number| folder.join(format!("{DAMAGED}{number}"));
    let mut number = 1;
    while numbered(number).try_exists().at(&numbered(number))? {
        number += 1;
    }
    let path = numbered(number);
    fs::rename(folder.join(CURRENT), &path).at(&path)?;
    disk::sync(folder)?;
    Ok(path)
}

/// The number of acknowledged records. sled mistakes damage for the end of its data, and this mark
/// detects that.
pub(crate) struct HighWaterMark {
    file: File,
    path: PathBuf,
}

impl HighWaterMark {
    /// The text has a fixed length, so that it is overwritten within one sector.
    fn text(end: Position) -> String {
        with_checksum(&format!("{:020}", end.0))
    }

    /// Call this once the records are durable. It needs no sync of its own: after a power cut, a
    /// mark that lags behind the records is still a valid lower bound.
    pub(crate) fn advance(&self, end: Position) -> Result {
        let text = Self::text(end);
        self.file.write_all_at(text.as_bytes(), 0).at(&self.path)
    }
}

/// Adds a checksum, so that a flipped bit does not pass for another cluster or a later layout.
pub(crate) fn with_checksum(text: &str) -> String {
    format!("{text}\ncrc32 {:08x}\n", crc32fast::hash(text.as_bytes()))
}

fn write_durably(path: &Path, text: &str) -> Result {
    fs::write(path, text).at(path)?;
    disk::sync(path)
}

fn read_checked<T>(path: &Path, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
    let damaged = |cause| LogError::Damaged(format!("{} {cause}", path.display()));
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(damaged("is missing")),
        other => other.at(path)?,
    };
    let content = String::from_utf8_lossy(&bytes);
    content
        .rsplit_once("\ncrc32 ")
        .filter(|(text, _)| with_checksum(text) == content)
        .and_then(|(text, _)| parse(text))
        .ok_or_else(|| damaged("does not match its checksum"))
}
