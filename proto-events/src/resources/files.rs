//! The files that a step names in its measured container, and where they are kept.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FieldError, FieldPath, glob_matches, is_default};

/// A path in the measured container. `*` stands for any part of a name, `**` for any folders, and
/// a folder for all that it holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FilePattern(pub String);

impl FilePattern {
    const MAX_PER_FIELD: usize = 32;
    const MAX_BYTES: usize = 1000;
    /// Each multiplies the ways in which a path can match.
    const MAX_RECURSIVE_PARTS: usize = 2;

    /// Its names, from the outermost folder on.
    pub fn parts(&self) -> Vec<&str> {
        let parts = self.0.split('/');
        parts.filter(|it| !matches!(*it, "" | ".")).collect()
    }

    /// Whether it takes the file with these names or, with `is_folder`, may take one below them.
    pub fn matches(&self, path: &[&str], is_folder: bool) -> bool {
        fn matches(pattern: &[&str], path: &[&str], is_folder: bool) -> bool {
            match (pattern, path) {
                ([], _) => true,
                (_, []) => is_folder,
                (["**", rest @ ..], [_, below @ ..]) => {
                    matches(rest, path, is_folder) || matches(pattern, below, is_folder)
                }
                ([first, rest @ ..], [name, below @ ..]) => {
                    glob_matches(first, name) && matches(rest, below, is_folder)
                }
            }
        }
        matches(&self.parts(), path, is_folder)
    }

    /// Checks the patterns of the field at `path`.
    pub fn check_all(patterns: &[Self], path: &FieldPath) -> Result<(), FieldError> {
        if patterns.len() > Self::MAX_PER_FIELD {
            let (count, max) = (patterns.len(), Self::MAX_PER_FIELD);
            return Err(path.error(format!("has {count} entries; the limit is {max}")));
        }
        for pattern in patterns {
            let parts = pattern.parts();
            let cause = if pattern.0.len() > Self::MAX_BYTES {
                format!("a path is longer than {} bytes", Self::MAX_BYTES)
            } else if parts.is_empty() {
                format!("`{pattern}` names no file")
            } else if parts.contains(&"..") {
                format!("`{pattern}` has `..`; give the path without it")
            } else if parts.iter().filter(|it| **it == "**").count() > Self::MAX_RECURSIVE_PARTS {
                format!("`{pattern}` has `**` more than twice")
            } else if pattern.0.contains("{{") {
                format!("`{pattern}` is no template; put `*` where the name varies")
            } else {
                continue;
            };
            return Err(path.error(cause));
        }
        Ok(())
    }
}

impl fmt::Display for FilePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One path, or a list of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a path, or a list of paths")]
pub enum ResultFiles {
    /// A path.
    One(FilePattern),
    /// A list.
    Several(Vec<FilePattern>),
}

/// What was kept of an attempt's output and files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SavedArtifacts {
    /// The folder or S3 prefix that holds them. Empty if nothing was saved.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// How many files it holds.
    #[serde(skip_serializing_if = "is_default")]
    pub files: u32,
    /// What is missing, and why.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_takes_files_by_their_names_and_folders_whole() {
        for (pattern, path, expected) in [
            ("/out/*.svg", "out/a.svg", true),
            ("/out/*.svg", "out/sub/a.svg", false),
            ("/out/**/*.svg", "out/a.svg", true),
            ("/out/**/*.svg", "out/x/y/a.svg", true),
            ("/out/**/*.svg", "out/x/a.png", false),
            ("./out//", "out/x/y", true),
            ("/out", "output", false),
            ("/out/a/b", "out/a", false),
        ] {
            let parts = Vec::from_iter(path.split('/'));
            let found = FilePattern(pattern.into()).matches(&parts, false);
            assert_eq!(found, expected, "{pattern} {path}");
        }
    }
}
