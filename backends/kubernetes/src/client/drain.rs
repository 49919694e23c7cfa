//! Clears our finalizers from all Runs before an uninstall, so that no deletion hangs afterwards.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use benchfold_events::{Kind, Meta, Object, keys};
use serde_json::{Value, json};

use crate::api::{ApiError, ApiResult, ErrorKind, ResourceUrl, preconditions, tolerate};
use crate::{Cluster, ClusterError};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// What [`drain`] has done to a Run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DrainAction {
    /// A controller will now clean up after it.
    Cancelled,
    /// These finalizers were removed, and their cleanup was not done.
    Released(Vec<String>),
}

/// Cancels the Runs that have a finalizer of ours, and waits until a controller has removed those.
/// After `timeout` it removes them itself.
pub fn drain(
    cluster: &Cluster,
    namespace: Option<&str>,
    timeout: Duration,
    report: impl Fn(&Meta, DrainAction),
) -> Result<(), ClusterError> {
    let runs = ResourceUrl::of_kind(Kind::Run, namespace);
    let (runs, began) = (cluster.shard.add_selector(runs), Instant::now());
    let is_ours = |finalizer: &String| finalizer.starts_with(keys::PREFIX);
    let work = async {
        let mut cancelled = BTreeSet::new();
        loop {
            let listing = match cluster.api.list_objects(&runs, Kind::Run).await {
                Err(error) if error == ApiError::missing_crd(runs.resource) => return Ok(()),
                listing => listing?,
            };
            let all = listing.objects.iter().map(Object::meta);
            let blocked: Vec<_> = all.filter(|it| it.finalizers.iter().any(is_ours)).collect();
            if blocked.is_empty() {
                return Ok(());
            }
            for run in blocked {
                let target = run.target(Kind::Run);
                // Cancel it even if no controller runs, or the next one would put the finalizers back.
                if !cancelled.contains(&run.uid) {
                    if was_applied(cluster.api.cancel_run(&target).await)? {
                        cancelled.insert(run.uid);
                        report(run, DrainAction::Cancelled);
                    }
                } else if began.elapsed() >= timeout {
                    let (ours, others) = run.finalizers.iter().cloned().partition(is_ours);
                    let mut metadata = preconditions(&target);
                    metadata["finalizers"] = json!(others);
                    let patch = json!({"metadata": metadata});
                    if was_applied(cluster.api.patch(&ResourceUrl::of(&target), &patch).await)? {
                        report(run, DrainAction::Released(ours));
                    }
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    let done = cluster.run_until_interrupted(work);
    done.unwrap_or_else(|| Err(ApiError::unknown("interrupted")))
        .map_err(|error| ClusterError(format!("cannot drain the Runs: {error}")))
}

/// Returns false if the Run has changed or gone since it was listed.
fn was_applied(reply: ApiResult<Value>) -> ApiResult<bool> {
    Ok(tolerate(&[ErrorKind::NotFound, ErrorKind::Conflict], reply)?.is_some())
}
