//! Asks a cluster's controller for a Run, and follows that Run to its end.

mod drain;
mod follow;
mod lone_run;
mod rerun;
mod tracker;
mod write;

use std::time::Duration;

use benchfold_events::{History, Kind, Object, RefusalReason, Scenario, keys};
use benchfold_manifest::Manifest;
use serde_json::{Value, json};

use crate::Cluster;
use crate::api::{ApiError, ErrorKind};
pub use drain::{DrainAction, drain};
pub use lone_run::LoneRun;
use rerun::Rerun;

/// A controller answers within milliseconds, or some seconds if it is busy or just starting.
const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(15);

/// What to run.
#[derive(Clone, Copy, Debug)]
pub enum RunSource<'a> {
    /// A Run with a spec of its own, which no Scenario owns.
    Lone(&'a LoneRun),
    /// The next Run of the Scenario of this name, with this `history` in place of its own.
    Rerun(&'a str, &'a History),
}

/// Progress to show while waiting for a Run.
#[derive(Clone, Debug)]
pub enum RunUpdate<'a> {
    /// The Run, or one of its BenchmarkJobs, now looks like this.
    Observed(Object),
    /// A line for a person.
    Note(&'a str),
}

/// Why a Run could not be followed to its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunError {
    /// The Scenario is invalid, or there is none of that name.
    #[error("{0}")]
    BadInput(String),
    /// Anything else.
    #[error("{0}")]
    Failed(String),
}

impl From<ApiError> for RunError {
    fn from(error: ApiError) -> Self {
        match error.kind {
            ErrorKind::Refused(RefusalReason::Invalid) => Self::BadInput(error.message),
            _ => Self::Failed(error.message),
        }
    }
}

/// Starts one Run and waits for its end. `report` gets the Run before any of its BenchmarkJobs, and
/// the last version of each.
///
/// The cluster's first interrupt cancels the Run, and the second gives up waiting for it. If no
/// controller accepts the request, it is taken back.
pub fn run_and_wait(
    cluster: &Cluster,
    namespace: &str,
    source: RunSource,
    mut report: impl FnMut(RunUpdate),
) -> Result<(), RunError> {
    let work = async {
        match source {
            RunSource::Lone(new) => lone_run::run(cluster, namespace, new, &mut report).await,
            RunSource::Rerun(name, history) => {
                let rerun = Rerun::send(cluster, namespace, name, history).await?;
                let run = rerun.wait_for_run(&mut report).await?;
                follow::follow_run(cluster, &run, &mut report).await
            }
        }
    };
    let gave_up = "stopped waiting; see `kubectl get benchfold` for what still runs";
    cluster.runtime.block_on(async {
        tokio::select! {
            ended = work => ended,
            () = cluster.interrupted(2) => Err(RunError::Failed(gave_up.to_owned())),
        }
    })
}

/// Reads the Scenario of this name.
pub fn scenario(cluster: &Cluster, namespace: &str, name: &str) -> Result<Scenario, RunError> {
    let manifest =
        (cluster.runtime).block_on(write::read(cluster, Kind::Scenario, namespace, name));
    let manifest = manifest?.ok_or_else(|| rerun::no_scenario(namespace, name))?;
    Ok(rerun::scenario(&manifest)?)
}

/// Creates what a Scenario refers to, or brings its spec up to date. Labels and annotations are
/// added to those of others.
pub fn apply(cluster: &Cluster, namespace: &str, file: &Manifest) -> Result<(), RunError> {
    let change = |before: Option<Value>| {
        let mut manifest = before.unwrap_or_else(|| json!({"apiVersion": keys::API_VERSION}));
        (manifest["kind"], manifest["spec"]) = (json!(file.kind), file.spec.clone());
        manifest["metadata"]["name"] = json!(file.name);
        for (field, entries) in [("labels", &file.labels), ("annotations", &file.annotations)] {
            for (key, value) in entries {
                manifest["metadata"][field][key] = json!(value);
            }
        }
        Ok(manifest)
    };
    let written = write::update(cluster, file.kind, namespace, &file.name, change);
    cluster.runtime.block_on(written).map(drop)
}

fn no_controller(namespace: &str) -> RunError {
    RunError::Failed(format!(
        "no controller answered in {} s; is `benchfold controller` running, and watching namespace {namespace}?",
        CONTROLLER_TIMEOUT.as_secs(),
    ))
}
