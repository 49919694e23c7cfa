//! Fetches what a report needs beyond its own Run: earlier Runs, Analyses and Profiles.

use std::path::{Path, PathBuf};

use benchfold_events::{Kind, Meta, Object, Run};
use benchfold_kubernetes::Cluster;
use benchfold_report::history::MAX_EARLIER_RUNS;
use benchfold_report::{Report, history_name, scenario_name};
use benchfold_web::LogIndex;

use crate::failure::Result;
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

pub(crate) fn index_log(sources: &[PathBuf]) -> Result<LogIndex> {
    let mut index = LogIndex::default();
    for record in RecordSource::open(sources)?.records() {
        index.add(&record?);
    }
    Ok(index)
}

pub(crate) fn history_from_log(folder: &Path, run: &Meta) -> Result<Vec<Run>> {
    let index = index_log(&[folder.to_owned()])?;
    let state = index.at(None);
    let found = state.latest(|it| it.uid == run.uid);
    let earlier = found.map(|it| state.earlier_runs(it.history, MAX_EARLIER_RUNS));
    Ok(earlier.unwrap_or_default())
}

pub(crate) fn history_from_cluster(flags: &ClusterFlags, run: &Meta) -> Result<Vec<Run>> {
    let runs = list_runs(&flags.connect()?, &run.namespace)?;
    Ok(runs_before(runs, run))
}

/// The last of `runs` that the same Scenario made before `run`.
pub(crate) fn runs_before(runs: Vec<Run>, run: &Meta) -> Vec<Run> {
    let earlier = runs.into_iter().take_while(|it| it.meta.uid != run.uid);
    let mut earlier = Vec::from_iter(earlier);
    earlier.retain(|it| history_name(it) == scenario_name(run));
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
