//! Where a store is kept.

use std::fmt;
use std::path::{Path, PathBuf};

use benchfold_postgres::PostgresUrl;

use crate::error::{Result, StoreError};
use crate::git::Remote;

/// Where a store is kept. It displays without a password.
#[derive(Clone)]
pub enum Location {
    /// An SQLite file.
    File(PathBuf),
    /// A PostgreSQL database.
    Postgres(Box<PostgresUrl>),
    /// An SQLite file that a git remote holds.
    Git(Remote),
}

impl Location {
    /// Parses the value of `--store`. An error does not repeat it, as it may hold a password.
    pub fn parse(argument: &Path) -> Result<Self> {
        match argument.to_str() {
            Some(url) if PostgresUrl::has_scheme(url) => Ok(Self::Postgres(Box::new(
                url.parse().map_err(StoreError::BadInput)?,
            ))),
            Some(text) if let Some(remote) = Remote::parse(text) => Ok(Self::Git(remote)),
            Some(text)
                if ["", "git:"].contains(&text)
                    || text.contains("://")
                    || text.contains("password=") =>
            {
                let cause =
                    "a store is a file, git:REMOTE, or a URL like postgres://USER@HOST/DATABASE";
                Err(StoreError::BadInput(cause.to_owned()))
            }
            _ => Ok(Self::File(argument.to_owned())),
        }
    }

    /// Names the store in an error of the database.
    pub(crate) fn blame(&self, error: StoreError) -> StoreError {
        match error {
            StoreError::Unusable(cause) => {
                StoreError::Unusable(format!("the store {self}: {cause}"))
            }
            other => other,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Postgres(url) => url.fmt(f),
            Self::Git(remote) => remote.fmt(f),
        }
    }
}
