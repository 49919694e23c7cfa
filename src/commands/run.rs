//! `benchfold run`: runs a file's work, shows its progress, and prints what it measured.

use std::path::PathBuf;

use benchfold_events::json::items;
use benchfold_events::{History, Run};
use benchfold_report::{Exit, Format, Report, Secrets, View};
use itertools::Itertools;
use serde_json::Value;

use crate::checkout;
use crate::execution::{Backend, RunOutcome, Target, Tracker, kubernetes, local};
use crate::failure::{Failure, Result};
use crate::flags::artifacts::ArtifactFlags;
use crate::flags::cluster::ClusterFlags;
use crate::flags::history::{HistoryFlags, store_or_variable};
use crate::flags::overrides::OverrideFlags;
use crate::flags::report::{ReportFile, print_reports};
use crate::flags::retention::RetentionFlags;
use crate::input::work::{self, WorkItem};
use crate::report_data;
use crate::terminal::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold run examples/quickstart.yaml
  benchfold run gate.yaml --set image=cache:7.4 --report gate.html --report gate.md
  benchfold run gate.yaml --store benchfold.db --against main
  benchfold run gate.yaml --backend podman --build head.image=cache:pr-7
  benchfold run gate.yaml --backend kubernetes --build head.image=cache:pr-7 --replace
  benchfold run scenario/nightly -n perf")]
pub(crate) struct Args {
    /// A YAML or JSON file, - for standard input, or scenario/NAME to rerun one in the cluster
    file: PathBuf,
    /// Keep a log of a local run in this folder, for `explain`, `replay`, `report` and `ui`
    #[arg(long, value_name = "DIR")]
    log: Option<PathBuf>,
    #[command(flatten)]
    retention: RetentionFlags,
    #[command(flatten)]
    artifacts: ArtifactFlags,
    #[command(flatten)]
    settings: OverrideFlags,
    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    /// Also write them to this .html, .md, .csv, .xml (JUnit), .json or .txt file; may be repeated
    #[arg(long, value_name = "[FORMAT=]FILE")]
    report: Vec<ReportFile>,
    #[command(flatten)]
    secrets: Secrets,
    #[command(flatten)]
    view: View,
    /// Store a local run's results in this SQLite file or PostgreSQL URL [env: BENCHFOLD_STORE]
    #[arg(long, value_name = "FILE|URL", help_heading = "History")]
    store: Option<PathBuf>,
    #[command(flatten, next_help_heading = "History")]
    place: HistoryFlags,
    #[command(flatten, next_help_heading = "In a cluster")]
    cluster: ClusterFlags,
    /// Cancel the unfinished Runs that earlier calls started for this Scenario and branch
    #[arg(long, help_heading = "In a cluster")]
    replace: bool,
}

impl Args {
    pub(crate) fn execute(self, target: Option<Target>) -> Result<Exit> {
        let target = target.unwrap_or(Target::Backend(match self.scenario_name() {
            Some(_) => Backend::Kubernetes,
            None => Backend::Local,
        }));
        let (planned, RunOutcome { trackers, failure }) = self.run_work(target)?;
        let is_complete =
            trackers.len() == planned && trackers.iter().all(|it| it.phase().is_final());
        let report = |tracker: Tracker| {
            let earlier = tracker.run().map(|run| self.history(run, target));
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
        let mut exit = exits.fold(Exit::Success, Exit::worst);
        // The files come first, as standard output may be gone or may block.
        for file in &self.report {
            if let Err(failure) = file.write(&reports, planned != 1, self.secrets) {
                output::note(format_args!("error: {}", failure.message));
                exit = Exit::Failed;
            }
        }
        print_reports(self.output, &reports, planned != 1, self.secrets)?;
        failure.map_or(Ok(if is_complete { exit } else { Exit::Failed }), Err)
    }

    /// Only the HTML report shows earlier Runs, so failing to fetch them is just a warning.
    fn history(&self, run: &Run, target: Target) -> Vec<Run> {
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

    fn scenario_name(&self) -> Option<&str> {
        let name = self.file.to_str()?.strip_prefix("scenario/")?;
        (!name.is_empty() && !self.file.exists()).then_some(name)
    }

    fn check_flags(&self, target: Target) -> Result<()> {
        let is_local = !target.is_cluster();
        let misuse = if is_local && self.scenario_name().is_some() {
            "scenario/NAME is in a cluster; a local run needs a file"
        } else if is_local && self.replace {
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

    /// Also returns how many items were to run.
    fn run_work(&self, target: Target) -> Result<(usize, RunOutcome)> {
        self.check_flags(target)?;
        let given = self.place.history();
        if let Some(name) = self.scenario_name() {
            return Ok((
                1,
                kubernetes::rerun(
                    name,
                    &self.settings.overrides(),
                    &given,
                    self.replace,
                    &self.cluster,
                )?,
            ));
        }
        // The variable may be set for other commands, so in a cluster it is ignored.
        let store = match target.is_cluster() {
            true => None,
            false => store_or_variable(self.store.as_deref())?,
        };
        // Only `against` decides whether a spec is valid. The rest is added once it has been read.
        let against = |spec: &Value| History {
            against: given.against.clone().or_else(|| {
                (store.is_some() && lacks_a_base(spec)).then(|| {
                    output::note("note: judging against main, as --against names no other branch");
                    "main".to_owned()
                })
            }),
            ..History::default()
        };
        let items = work::read_with_history(&self.file, &self.settings.overrides(), against)?;
        let Some(executor) = target.executor()? else {
            let history = |item: &WorkItem| with_defaults(item, &given);
            return Ok((
                items.len(),
                kubernetes::run(&items, history, self.replace, &self.cluster, &mut |_| {})?,
            ));
        };
        let local = |item: &WorkItem| match store {
            Some(_) => item.for_local_run(&with_defaults(item, &given)),
            None => item.for_local_run(&given),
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
        Ok((items.len(), outcome))
    }
}

/// Whether a Scenario has a `regression` objective, and nothing to compare with.
fn lacks_a_base(spec: &Value) -> bool {
    let bases = [
        &spec["builds"][1],
        &spec["profile"],
        &spec["history"]["against"],
    ];
    items(&spec["analysis"]["objectives"]).any(|it| !it["regression"].is_null())
        && bases.iter().all(|it| it.is_null())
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
