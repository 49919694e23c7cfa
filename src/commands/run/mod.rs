//! `benchfold run`: runs a file's work, shows its progress, and prints what it measured.

mod kubernetes;
mod local;
mod progress;
mod tracker;

use std::path::PathBuf;

use benchfold_events::Run;
use benchfold_report::{Exit, Format, Report};

use crate::failure::Failure;
use crate::flags::cluster::ClusterFlags;
use crate::flags::report::{ReportFile, SecretsFlag, print_reports};
use crate::flags::retention::RetentionFlags;
use crate::flags::set::SetFlag;
use crate::input::work::{self, WorkItem};
use crate::report_data;
use crate::terminal::output;
use tracker::Tracker;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold run examples/quickstart.yaml
  benchfold run gate.yaml --set image=cache:7.4 --report gate.html --report gate.md
  benchfold run scenario/nightly -n perf")]
pub(crate) struct Args {
    /// A YAML or JSON file, - for standard input, or scenario/NAME to rerun one in the cluster
    file: PathBuf,
    /// Where to run it [default: local, for a file]
    #[arg(long, value_enum)]
    backend: Option<Backend>,
    /// Keep a log of a local run in this folder, for `explain`, `replay`, `report` and `ui`
    #[arg(long, value_name = "DIR")]
    log: Option<PathBuf>,
    #[command(flatten)]
    retention: RetentionFlags,
    #[command(flatten)]
    settings: SetFlag,
    /// How to print the results
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    /// Also write them to this .html, .md, .csv, .xml (JUnit), .json or .txt file; may be repeated
    #[arg(long, value_name = "[FORMAT=]FILE")]
    report: Vec<ReportFile>,
    #[command(flatten)]
    secrets: SecretsFlag,
    #[command(flatten, next_help_heading = "In a cluster")]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Backend {
    /// As processes of this host; images are ignored
    Local,
    /// As Jobs, through the controller of a cluster
    Kubernetes,
}

/// The result of running the items of a file.
struct RunOutcome {
    trackers: Vec<Tracker>,
    /// How many items were to run.
    planned: usize,
    /// What ended the work early. Everything measured before that is still reported.
    failure: Option<Failure>,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit, Failure> {
        let RunOutcome {
            trackers,
            planned,
            failure,
        } = self.run_work()?;
        let is_complete =
            trackers.len() == planned && trackers.iter().all(|it| it.phase().is_final());
        let report = |tracker: Tracker| {
            let earlier = tracker.run().map(|run| self.history(run));
            let mut report = tracker.into_report(earlier.unwrap_or_default())?;
            if !self.is_local() {
                report_data::fetch_checks(&self.cluster, &mut report);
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

    /// The Runs before this one. Only the HTML report shows them, so failing to fetch them is just
    /// a warning.
    fn history(&self, run: &Run) -> Vec<Run> {
        let mut formats = self.report.iter().map(|it| it.format).chain([self.output]);
        let found = match &self.log {
            _ if !formats.any(|format| format == Format::Html) => return Vec::new(),
            Some(log) => report_data::history_from_log(log, &run.meta),
            None if self.is_local() => return Vec::new(),
            None => report_data::history_from_cluster(&self.cluster, &run.meta),
        };
        found.unwrap_or_else(|it| {
            output::note(format_args!("warning: no history: {}", it.message));
            Vec::new()
        })
    }

    /// The NAME of `scenario/NAME`.
    fn scenario_name(&self) -> Option<&str> {
        let name = self.file.to_str()?.strip_prefix("scenario/")?;
        (!name.is_empty() && !self.file.exists()).then_some(name)
    }

    fn is_local(&self) -> bool {
        let default = self
            .scenario_name()
            .map_or(Backend::Local, |_| Backend::Kubernetes);
        self.backend.unwrap_or(default) == Backend::Local
    }

    fn run_work(&self) -> Result<RunOutcome, Failure> {
        let (name, is_local) = (self.scenario_name(), self.is_local());
        let misuses = [
            (
                is_local && name.is_some(),
                "scenario/NAME is in a cluster; a local run needs a file",
            ),
            (
                is_local && self.cluster.any_given(),
                "--kubeconfig, --context and --namespace need --backend kubernetes",
            ),
            (
                !is_local && self.log.is_some(),
                "--log is for local runs; in a cluster, the controller keeps the log",
            ),
            (
                self.log.as_ref().is_some_and(|it| it.is_file()),
                "--log names a file, and a log needs a folder",
            ),
            (
                (self.log.as_ref()).is_some_and(|it| it.to_string_lossy().contains("://")),
                "a local run's --log is a folder; `log import` can move it to PostgreSQL",
            ),
        ];
        if let Some((_, misuse)) = misuses.iter().find(|(applies, _)| *applies) {
            return Err(Failure::bad_input(misuse));
        }
        if let Some(name) = name {
            return kubernetes::rerun(name, &self.settings, &self.cluster);
        }
        let items = work::read(&self.file, &self.settings)?;
        if !is_local {
            return kubernetes::run(&items, &self.cluster);
        }
        let items: Result<Vec<_>, _> = items.iter().map(WorkItem::for_local_run).collect();
        local::run(&items?, self.log.as_deref(), self.retention.retention())
    }
}
