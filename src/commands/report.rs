//! `benchfold report`: a Run's results, from a log or from the cluster.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use benchfold_events::{FieldError, Kind, Object, Run, keys};
use benchfold_machine::ObjectSummary;
use benchfold_report::history::MAX_EARLIER_RUNS;
use benchfold_report::{Exit, Format, Report, Secrets, View};
use benchfold_web::LogState;

use crate::failure::{Failure, Result};
use crate::flags::cluster::ClusterFlags;
use crate::flags::object::{KindAndName, check_one_namespace};
use crate::flags::report::print_reports;
use crate::report_data::{fetch_checks, list_runs, read_log, runs_before};

#[derive(clap::Args)]
#[command(
    override_usage = "benchfold report [OPTIONS] [KIND/NAME] [SOURCE]...",
    mut_arg("namespace", |flag| flag.help("The namespace [default: any in a SOURCE, or the context's]")),
    after_help = "The exit code is that of `benchfold run`, or 4 while the Run is unfinished.

Examples:
  benchfold report ./log -o html > report.html
  benchfold report run/gate-7-3f9a2 ./log -o csv
  benchfold report ./log --metric '*/p99' --statistic median --columns build
  benchfold report scenario/gate -n perf -o markdown"
)]
pub(crate) struct Args {
    /// First, if not the latest Run is wanted: run/NAME, or scenario/NAME for its latest. Then a log
    /// folder, a controller's URL or event files [default: the cluster]
    #[arg(value_name = "SOURCE")]
    words: Vec<PathBuf>,
    /// How to print it
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    secrets: Secrets,
    #[command(flatten)]
    view: View,
    #[command(flatten, next_help_heading = "In a cluster")]
    cluster: ClusterFlags,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let wanted = self.words.first().and_then(|first| parse_object(first));
        let sources = &self.words[usize::from(wanted.is_some())..];
        if let Some(KindAndName(kind, _)) = wanted
            && !matches!(kind, Kind::Run | Kind::Scenario)
        {
            let cause = format!("a {kind} has no report; name run/NAME or scenario/NAME");
            return Err(Failure::bad_input(cause));
        }
        let wanted = RunSelector(wanted);
        let mut report = match sources {
            [] => self.read_from_cluster(&wanted)?,
            _ if self.cluster.selects_cluster() => {
                let cause = "--kubeconfig and --context name a cluster, so they take no SOURCE";
                return Err(Failure::bad_input(cause));
            }
            _ => read_log(sources, |state| self.read_from_log(&wanted, state))??,
        };
        report.select(&self.view).map_err(Failure::bad_input)?;
        let exit = report.exit();
        print_reports(self.output, &[report], false, self.secrets).map(|()| exit)
    }

    fn read_from_log(&self, wanted: &RunSelector, state: &LogState) -> Result<Report> {
        let namespace = self.cluster.namespace.as_ref();
        let in_namespace =
            |it: &ObjectSummary| namespace.is_none_or(|wanted| *wanted == it.namespace);
        let is_wanted = |it: &ObjectSummary| {
            in_namespace(it) && wanted.matches(it.kind, &it.name, &it.scenario)
        };
        if let Some(KindAndName(kind, name)) = &wanted.0 {
            let matches = state.objects(is_wanted).into_iter();
            let namespaces = matches.map(|it| it.summary.namespace.as_str());
            check_one_namespace(*kind, name, namespaces.collect())?;
        }
        let found = state.latest(is_wanted);
        let report = found.and_then(|found| state.report(found, MAX_EARLIER_RUNS));
        report.ok_or_else(|| {
            let runs = state.objects(|it| it.kind == Kind::Run && in_namespace(it));
            let names = (runs.iter()).map(|it| (&*it.summary.name, &*it.summary.scenario));
            let scope = namespace.map(|it| format!("namespace {it} of the log"));
            wanted.not_found(&scope.unwrap_or("the log".to_owned()), names)
        })
    }

    fn read_from_cluster(&self, wanted: &RunSelector) -> Result<Report> {
        let cluster = self.cluster.connect()?;
        let namespace = self.cluster.namespace_in(&cluster);
        let runs = list_runs(&cluster, namespace)?;
        let is_wanted = |it: &Run| wanted.matches(Kind::Run, &it.meta.name, it.history_name());
        let Some(found) = runs.iter().rposition(is_wanted) else {
            let names = (runs.iter()).map(|it| (&*it.meta.name, it.history_name()));
            return Err(wanted.not_found(&format!("namespace {namespace}"), names));
        };
        let run = runs[found].clone();
        let earlier = runs_before(runs, &run.meta);
        let selector = format!("{}={}", keys::RUN, keys::label_value(&run.meta.name));
        let jobs = cluster.list(Kind::BenchmarkJob, namespace, &selector)?;
        let jobs = jobs.into_iter().filter_map(|object| match object {
            Object::BenchmarkJob(job) if job.meta.owned_by(Kind::Run) == Some(run.meta.uid) => {
                Some(*job)
            }
            _ => None,
        });
        let jobs = jobs.collect();
        let mut report = Report::from_run(run, jobs, earlier);
        fetch_checks(&self.cluster, &mut report);
        Ok(report)
    }
}

fn parse_object(word: &Path) -> Option<KindAndName> {
    word.to_str().filter(|_| !word.exists())?.parse().ok()
}

/// `None` matches any Run.
struct RunSelector(Option<KindAndName>);

impl RunSelector {
    fn matches(&self, kind: Kind, name: &str, scenario: &str) -> bool {
        match &self.0 {
            None => true,
            Some(KindAndName(Kind::Scenario, wanted)) => kind == Kind::Run && wanted == scenario,
            Some(KindAndName(_, wanted)) => kind == Kind::Run && wanted == name,
        }
    }

    /// `runs` gives the name of each existing Run and of its Scenario, for a suggestion.
    fn not_found<'a>(
        &self,
        scope: &str,
        runs: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Failure {
        let Some(KindAndName(kind, name)) = &self.0 else {
            return Failure::bad_input(format!("{scope} holds no Run"));
        };
        let known = runs.map(|(run, scenario)| if *kind == Kind::Run { run } else { scenario });
        let unknown = FieldError::unknown(&kind.to_string(), name, BTreeSet::from_iter(known));
        Failure::bad_input(format!("{scope} holds no such Run: {unknown}"))
    }
}
