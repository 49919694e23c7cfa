//! Follows a Run until it ends, and cancels it on an interrupt.

use std::time::Duration;

use benchfold_events::{Kind, Object, Reason, Target, keys};
use tokio::time::{Instant, sleep_until};

use super::tracker::Tracker;
use super::{RunError, RunUpdate};
use crate::Cluster;
use crate::api::{ErrorKind, ResourceUrl, retry};

/// Longer than a restart of the controller, or a failover, takes.
const IDLE_WARNING_AFTER: Duration = Duration::from_secs(60);

pub(super) async fn follow_run(
    cluster: &Cluster,
    run: &Target,
    report: &mut impl FnMut(RunUpdate),
) -> Result<(), RunError> {
    let jobs = owned_by(run, Kind::BenchmarkJob);
    let mut tracker = Tracker::start(cluster, run);
    let (mut watches_jobs, mut is_cancelled, mut has_ended) = (false, false, false);
    let (mut is_wait_explained, mut last_status) = (false, None);
    let mut quiet_since = Instant::now();
    while !has_ended {
        let change = tokio::select! {
            change = tracker.next() => change,
            () = sleep_until(quiet_since + IDLE_WARNING_AFTER), if !is_wait_explained => {
                quiet_since = Instant::now();
                if is_idle(cluster, run).await {
                    is_wait_explained = true;
                    report(RunUpdate::Note(&format!(
                        "no pod of Run {} runs, and nothing has changed for {} s; is `benchfold controller` running? The Run goes on once it is",
                        run.name,
                        IDLE_WARNING_AFTER.as_secs()
                    )));
                }
                continue;
            }
            () = cluster.interrupted(1), if !is_cancelled => {
                is_cancelled = true;
                report(RunUpdate::Note(&format!("cancelling Run {}; interrupt again to stop waiting", run.name)));
                cancel(cluster, run).await?;
                continue;
            }
        };
        let deleted = || RunError::Failed(format!("Run {} was deleted before it ended", run.name));
        let object = change.ok_or_else(deleted)?;
        if let Object::Run(run) = &object {
            // Our own heartbeat is no sign of the controller.
            if last_status.replace(run.status.clone()).as_ref() == Some(&run.status) {
                continue;
            }
            let common = run.status.as_ref().map(|it| &it.common);
            has_ended = common.is_some_and(|it| it.phase.is_final());
            let reason = common.and_then(|it| it.reason);
            is_wait_explained =
                reason.is_some_and(|it| !it.is_routine() && it != Reason::Cancelled);
        }
        quiet_since = Instant::now();
        report(RunUpdate::Observed(object));
        if !std::mem::replace(&mut watches_jobs, true) {
            tracker.watch(Kind::BenchmarkJob, jobs.clone());
        }
    }

    // The watch of the BenchmarkJobs may lag behind that of the Run.
    let list = || cluster.api.list_objects(&jobs, Kind::BenchmarkJob);
    let last = retry(cluster.server(), list).await?.objects;
    last.into_iter().map(RunUpdate::Observed).for_each(report);
    Ok(())
}

fn owned_by(run: &Target, kind: Kind) -> ResourceUrl {
    let selector = format!("{}={}", keys::RUN, keys::label_value(&run.name));
    ResourceUrl::namespaced(kind, &run.namespace).with_labels(&selector)
}

/// Whether none of the Run's pods is running. False if they cannot be listed.
async fn is_idle(cluster: &Cluster, run: &Target) -> bool {
    let url = owned_by(run, Kind::Pod);
    let pods = cluster.api.list_objects(&url, Kind::Pod).await;
    let has_stopped = |it: &Object| matches!(it, Object::Pod(pod) if pod.has_stopped());
    pods.is_ok_and(|it| it.objects.iter().all(has_stopped))
}

async fn cancel(cluster: &Cluster, run: &Target) -> Result<(), RunError> {
    match retry(cluster.server(), || cluster.api.cancel_run(run)).await {
        Err(error) if error.kind != ErrorKind::NotFound => Err(RunError::Failed(format!(
            "Run {} goes on, since it cannot be cancelled: {error}",
            run.name
        ))),
        _ => Ok(()),
    }
}
