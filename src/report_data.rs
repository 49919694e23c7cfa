//! Fetches what a report needs beyond its own Run: earlier Runs, Analyses and Profiles.

use std::path::{Path, PathBuf};
use std::time::Duration;

use benchfold_events::{Kind, Meta, Object, Run};
use benchfold_kubernetes::Cluster;
use benchfold_report::Report;
use benchfold_report::history::MAX_EARLIER_RUNS;
use benchfold_web::{LogIndex, LogState};

use crate::failure::{Failure, Result};
use crate::flags::cluster::ClusterFlags;
use crate::source::RecordSource;

/// Restores the checks that a Run's status leaves out, using its Analysis and Profile. A user who
/// may not read those still gets a report, which counts the missing checks.
pub(crate) fn fetch_checks(flags: &ClusterFlags, report: &mut Report) {
    if report.needs_analysis() {
        let (cluster, namespace) = (flags.connect().ok(), report.meta().namespace.clone());
        let list = |kind| cluster.as_ref()?.list(kind, &namespace, "").ok();
        let related = [Kind::Analysis, Kind::Profile].into_iter().filter_map(list);
        report.restore_checks(related.flatten());
    }
}

/// Calls `read` with the state at the end of a SOURCE.
pub(crate) fn read_log<T>(sources: &[PathBuf], read: impl FnOnce(&LogState) -> T) -> Result<T> {
    let source = RecordSource::open(sources)?;
    let mut index = LogIndex::new(source.header.clone(), source.log_or_copy()?);
    let answer = index.at(None, Duration::MAX, |state| {
        state.caveat().map_or_else(|| Ok(read(state)), Err)
    })?;
    answer.map_err(Failure::failed)
}

pub(crate) fn history_from_log(folder: &Path, run: &Meta) -> Result<Vec<Run>> {
    read_log(&[folder.to_owned()], |state| {
        let found = state.latest(|it| it.uid == run.uid);
        found.map_or(Vec::new(), |it| {
            state.earlier_runs(it.summary, MAX_EARLIER_RUNS)
        })
    })
}

pub(crate) fn history_from_cluster(flags: &ClusterFlags, run: &Meta) -> Result<Vec<Run>> {
    let runs = list_runs(&flags.connect()?, &run.namespace)?;
    Ok(runs_before(runs, run))
}

/// The last of `runs` that the same Scenario made before `run`.
pub(crate) fn runs_before(runs: Vec<Run>, run: &Meta) -> Vec<Run> {
    let earlier = runs.into_iter().take_while(|it| it.meta.uid != run.uid);
    let mut earlier = Vec::from_iter(earlier);
    earlier.retain(|it| it.history_name() == run.scenario_name());
    earlier.split_off(earlier.len().saturating_sub(MAX_EARLIER_RUNS))
}

/// The Runs of a namespace, oldest first.
pub(crate) fn list_runs(cluster: &Cluster, namespace: &str) -> Result<Vec<Run>> {
    let objects = cluster.list(Kind::Run, namespace, "")?;
    let mut runs = Vec::from_iter(objects.into_iter().filter_map(|object| match object {
        Object::Run(run) => Some(*run),
        _ => None,
    }));
    runs.sort_by_key(|run| (run.meta.created, run.spec.get().map_or(0, |it| it.number)));
    Ok(runs)
}
