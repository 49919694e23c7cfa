//! Parses the argument that says where a log is kept: a folder or a PostgreSQL URL.

use std::fmt;
use std::path::{Path, PathBuf};

use benchfold_log::PostgresUrl;

use crate::failure::{Failure, Result};

pub(crate) enum LogLocation {
    Folder(PathBuf),
    Postgres(Box<PostgresUrl>),
}

impl LogLocation {
    /// Not for use as a clap value parser: clap's errors repeat the argument, with any password.
    pub(crate) fn parse(argument: &Path) -> Result<Self> {
        match argument.to_str() {
            Some(url) if PostgresUrl::has_scheme(url) => {
                let url = url.parse().map_err(Failure::bad_input)?;
                Ok(Self::Postgres(Box::new(url)))
            }
            Some(text) if text.contains("://") || text.contains("password=") => {
                let cause = "a log is a folder, or a URL like postgres://USER@HOST/DATABASE";
                Err(Failure::bad_input(cause))
            }
            _ => Ok(Self::Folder(argument.to_owned())),
        }
    }
}

impl fmt::Display for LogLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Postgres(url) => url.fmt(f),
        }
    }
}
