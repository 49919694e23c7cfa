//! What `run` and `ci` share: their flags, and the way from a file's work to its reports.

use std::path::PathBuf;

use benchfold_events::{History, Run};
use benchfold_report::{Exit, Format, Report, Secrets, View};
use benchfold_results::Location;
use itertools::Itertools;

use crate::checkout;
use crate::execution::{RunOutcome, Target, Tracker, kubernetes, local};
use crate::failure::{Failure, Result};
use crate::flags::artifacts::ArtifactFlags;
use crate::flags::cluster::ClusterFlags;
use crate::flags::history::{HistoryFlags, store_or_variable};
use crate::flags::overrides::OverrideFlags;
use crate::flags::report::{ReportFile, print_reports};
use crate::flags::retention::RetentionFlags;
use crate::input::work::WorkItem;
use crate::report_data;
use crate::terminal::output;

#[derive(clap::Args)]
pub(crate) struct RunFlags {
    /// Keep a log of a local run in this folder, for `explain`, `replay`, `report` and `ui`
    #[arg(long, value_name = "DIR")]
    log: Option<PathBuf>,
    #[command(flatten)]
    retention: RetentionFlags,
    #[command(flatten)]
    artifacts: ArtifactFlags,
    #[command(flatten)]
    pub(crate) settings: OverrideFlags,
    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(crate) output: Format,
    /// Also write them to this .html, .md, .csv, .xml (JUnit), .json or .txt file; may be repeated
    #[arg(long, value_name = "[FORMAT=]FILE")]
    report: Vec<ReportFile>,
    #[command(flatten)]
    pub(crate) secrets: Secrets,
    #[command(flatten)]
    view: View,
    /// Store a local run's results here: an SQLite file, a PostgreSQL URL or git:REMOTE [env: BENCHFOLD_STORE]
    #[arg(long, value_name = "FILE|URL", help_heading = "History")]
    store: Option<PathBuf>,
    #[command(flatten, next_help_heading = "History")]
    pub(crate) place: HistoryFlags,
    #[command(flatten, next_help_heading = "In a cluster")]
    cluster: ClusterFlags,
    /// Cancel the unfinished Runs that earlier calls started for this Scenario and branch
    #[arg(long, help_heading = "In a cluster")]
    replace: bool,
}

/// Work that has ended.
pub(crate) struct Measured {
    pub(crate) reports: Vec<Report>,
    pub(crate) exit: Exit,
    /// Whether several items were to run.
    is_list: bool,
    /// What ended the work early.
    pub(crate) failure: Option<Failure>,
}

impl Measured {
    /// The first item's Run.
    pub(crate) fn run(&self) -> Option<&Run> {
        self.reports.first()?.run()
    }

    pub(crate) fn is_stored(&self) -> bool {
        let storage = self
            .run()
            .and_then(|it| it.status.as_ref()?.storage.as_ref());
        storage.is_some_and(|it| it.stored)
    }
}

impl RunFlags {
    pub(crate) fn check(&self, target: Target) -> Result<()> {
        let is_local = !target.is_cluster();
        let misuse = if is_local && self.replace {
            "--replace needs --backend kubernetes"
        } else if !is_local && self.artifacts.is_given() {
            "--artifacts is for local runs; in a cluster the controller keeps them, so start that with --artifacts"
        } else if !is_local && self.store.is_some() {
            "--store is for local runs; in a cluster only the controller writes to the store, so start that with --store"
        } else {
            return target.check_flags(&self.cluster, self.log.as_deref());
        };
        Err(Failure::bad_input(misuse))
    }

    /// The variable may be set for other commands, so in a cluster it is ignored.
    pub(crate) fn store(&self, target: Target) -> Result<Option<Location>> {
        match target.is_cluster() {
            true => Ok(None),
            false => store_or_variable(self.store.as_deref()),
        }
    }

    /// Runs a Scenario that is in the cluster.
    pub(crate) fn rerun(&self, name: &str, target: Target) -> Result<Measured> {
        let (overrides, given) = (self.settings.overrides(), self.place.history());
        let outcome = kubernetes::rerun(name, &overrides, &given, self.replace, &self.cluster)?;
        Ok(self.report(1, outcome, target))
    }

    /// Runs `items`. `given` says where in the store their results go.
    pub(crate) fn run(
        &self,
        items: &[WorkItem],
        target: Target,
        given: &History,
        store: Option<Location>,
    ) -> Result<Measured> {
        let Some(executor) = target.executor()? else {
            let history = |item: &WorkItem| with_defaults(item, given);
            let outcome = kubernetes::run(items, history, self.replace, &self.cluster, &mut |_| {});
            return Ok(self.report(items.len(), outcome?, target));
        };
        let local = |item: &WorkItem| match store {
            Some(_) => item.for_local_run(&with_defaults(item, given)),
            None => item.for_local_run(given),
        };
        let items: Vec<_> = items.iter().map(local).try_collect()?;
        let options = local::Options {
            executor,
            log: self.log.as_deref(),
            retention: self.retention.retention(),
            store,
            artifacts: self.artifacts.create()?,
            checkouts: None,
        };
        let outcome = local::run(&items, options, &mut |_| {})?;
        Ok(self.report(items.len(), outcome, target))
    }

    fn report(&self, planned: usize, outcome: RunOutcome, target: Target) -> Measured {
        let RunOutcome { trackers, failure } = outcome;
        let is_complete = failure.is_none()
            && trackers.len() == planned
            && trackers.iter().all(|it| it.phase().is_final());
        let report = |tracker: Tracker| {
            let earlier = tracker.run().map(|run| self.earlier_runs(run, target));
            let mut report = tracker.into_report(earlier.unwrap_or_default())?;
            if target.is_cluster() {
                report_data::fetch_checks(&self.cluster, &mut report);
            }
            // The work is done, so a typo must not cost its results.
            if let Err(cause) = report.select(&self.view) {
                output::note(format_args!("warning: {cause}"));
            }
            Some(report)
        };
        let reports: Vec<Report> = trackers.into_iter().filter_map(report).collect();
        let exits = reports.iter().map(Report::exit);
        Measured {
            exit: match is_complete {
                true => exits.fold(Exit::Success, Exit::worst),
                false => Exit::Failed,
            },
            reports,
            is_list: planned != 1,
            failure,
        }
    }

    /// Only the HTML report shows earlier Runs, so failing to fetch them is just a warning.
    fn earlier_runs(&self, run: &Run, target: Target) -> Vec<Run> {
        let mut formats = self.report.iter().map(|it| it.format).chain([self.output]);
        let found = match &self.log {
            _ if !formats.any(|format| format == Format::Html) => return Vec::new(),
            Some(log) => report_data::history_from_log(log, &run.meta),
            None if !target.is_cluster() => return Vec::new(),
            None => report_data::history_from_cluster(&self.cluster, &run.meta),
        };
        found.unwrap_or_else(|it| {
            output::note(format_args!("warning: no history: {}", it.message));
            Vec::new()
        })
    }

    /// Writes the report files, and prints the results.
    pub(crate) fn print(&self, measured: Measured) -> Result<Exit> {
        let (reports, mut exit) = (&measured.reports, measured.exit);
        // The files come first, as standard output may be gone or may block.
        for file in &self.report {
            if let Err(failure) = file.write(reports, measured.is_list, self.secrets) {
                output::note(format_args!("error: {}", failure.message));
                exit = Exit::Failed;
            }
        }
        print_reports(self.output, reports, measured.is_list, self.secrets)?;
        measured.failure.map_or(Ok(exit), Err)
    }
}

/// `given`, with the checkout's commit and branch where the Scenario has none either.
fn with_defaults(item: &WorkItem, given: &History) -> History {
    let Some(spec) = item.scenario() else {
        return History::default();
    };
    let mut known = given.clone().or(spec.history.clone().unwrap_or_default());
    // Such builds name their own commits.
    if !spec.triggers.is_empty() || spec.builds.last().is_some_and(|it| it.commit.is_some()) {
        known.commit.get_or_insert_default();
    }
    let mut history = given
        .clone()
        .or(checkout::defaults(&known, given.against.as_deref()));
    if let (Some(commit), None) = (&history.commit, known.time) {
        history.time = checkout::times([&**commit]).remove(commit);
    }
    history
}
