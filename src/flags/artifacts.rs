//! The flags that say where artifacts are kept, and for how long.

use benchfold_artifacts::{Location, Storage};
use benchfold_events::Span;
use chrono::Utc;

use crate::failure::{Failure, Result};

pub(crate) const ARTIFACTS_VARIABLE: &str = "BENCHFOLD_ARTIFACTS";

#[derive(clap::Args)]
pub(crate) struct ArtifactFlags {
    /// Keep the output and the named files of every attempt here: a folder or s3://BUCKET/PREFIX
    #[arg(long, value_name = "DIR|URL", env = ARTIFACTS_VARIABLE, hide_env_values = true)]
    artifacts: Option<Location>,
    /// Delete artifacts after this long
    #[arg(long, value_name = "DURATION", default_value = "30d")]
    artifacts_max_age: Span,
}

impl ArtifactFlags {
    /// Whether `--artifacts` is on the command line. The variable may be set for other commands.
    pub(crate) fn is_given(&self) -> bool {
        let from_variable = std::env::var(ARTIFACTS_VARIABLE)
            .ok()
            .and_then(|it| it.parse().ok());
        self.artifacts.is_some() && self.artifacts != from_variable
    }

    pub(crate) fn create(&self) -> Result<Option<Storage>> {
        let create = |location| {
            let created = Storage::create(location, self.artifacts_max_age);
            created.map_err(|error| Failure::failed(format!("cannot use {location}: {error}")))
        };
        self.artifacts.as_ref().map(create).transpose()
    }
}

pub(crate) fn open(location: &Location) -> Result<Storage> {
    Storage::open(location).map_err(|error| unreadable(location, &error))
}

pub(crate) fn unreadable(location: &Location, error: &dyn std::fmt::Display) -> Failure {
    Failure::failed(format!("cannot read the artifacts in {location}: {error}"))
}

/// Deletes what has expired. A failure is only a warning, as the next time makes up for it.
pub(crate) fn prune(storage: &Storage) {
    if let Err(error) = storage.prune(Utc::now()) {
        tracing::warn!(
            "cannot delete old artifacts in {}: {error}",
            storage.location()
        );
    }
}
