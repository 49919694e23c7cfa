//! `benchfold bisect`: confirms a regression, and finds the candidate that brought it.

mod candidates;
mod checkpoint;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use benchfold_events::{
    AlertSummary, Better, Bisect, BisectMetric, BisectOutcome, History, Investigation, Metric, Run,
    ScenarioSpec, Scope, is_same_commit, short_commit,
};
use benchfold_local::Checkouts;
use benchfold_local::executor::Executor;
use benchfold_machine::{
    bisect_defaults, bisection_spec, investigation_spec, metrics_named, metrics_of_alert,
};
use benchfold_manifest::{ParameterOverride, SpecOverrides};
use benchfold_report::{Exit, Format, Report, Secrets};
use benchfold_results::{Location, Store};
use benchfold_text::safe_line;
use chrono::Utc;
use itertools::Itertools;
use serde_json::json;

use crate::execution::{RunOutcome, Target, kubernetes, local};
use crate::failure::{Failure, Result};
use crate::flags::cluster::ClusterFlags;
use crate::flags::history::store_or_variable;
use crate::flags::report::{ReportFile, print_reports};
use crate::flags::retention::RetentionFlags;
use crate::flags::series::{parse_better, parse_threshold};
use crate::input::work::{self, WorkItem};
use crate::repository::{CHECKOUT, Repository, reads_checkout};
use crate::terminal::output;
use checkpoint::Checkpoint;

const MAX_COMMITS_SHOWN: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "The exit code is 1 if the culprit is found, 4 if it is only narrowed down, and 0 if the bad\n\
candidate is not worse than the good one.

Examples:
  benchfold bisect bench.yaml --good v1.4.0 --bad main
  benchfold bisect bench.yaml --alert 3fa9c1d2 --store benchfold.db
  benchfold bisect load.yaml --candidates tags.txt --parameter image --backend kubernetes"
)]
pub(crate) struct Args {
    /// A YAML or JSON file with one Scenario, or - for standard input
    file: PathBuf,
    /// A candidate from before the regression [default: the alert's, or the first of --candidates]
    #[arg(long, value_name = "REV", required_unless_present_any = ["alert", "candidates"])]
    good: Option<String>,
    /// A candidate that has it [default: the alert's, or the last of --candidates]
    #[arg(long, value_name = "REV", required_unless_present_any = ["alert", "candidates"])]
    bad: Option<String>,
    /// The git repository whose commits are the candidates [default: .]
    #[arg(long, value_name = "DIR", conflicts_with = "candidates")]
    repo: Option<PathBuf>,
    /// A file of commits, images or versions: one a line, oldest first
    #[arg(long, value_name = "FILE")]
    candidates: Option<PathBuf>,
    /// The parameter that takes a candidate's name [default: that of `investigate`, or commit]
    #[arg(long, value_name = "NAME")]
    parameter: Option<String>,
    /// The metric or series, in which * matches any text [default: what the regression objectives judge]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Whether its lower or higher values are better [default: as the objective or the parser says]
    #[arg(long, value_name = "lower|higher", value_parser = parse_better)]
    better: Option<Better>,
    /// The smallest change that matters, as in 2% [default: the objective's, or 5%]
    #[arg(long, value_parser = parse_threshold)]
    threshold: Option<f64>,
    /// The most trials [default: that of `investigate`, or 400]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=2000))]
    max_trials: Option<u32>,
    /// Give one of spec.parameters another value; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<ParameterOverride>,
    /// Give an axis other values; may be repeated
    #[arg(long, value_name = "NAME=V1,V2")]
    matrix: Vec<ParameterOverride>,
    /// Keep a log of a local run in this folder, for `explain`, `replay`, `report` and `ui`
    #[arg(long, value_name = "DIR")]
    log: Option<PathBuf>,
    #[command(flatten)]
    retention: RetentionFlags,
    /// How to print the outcome
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    /// Also write the Run's report to this .html, .md, .csv, .xml (JUnit), .json or .txt file; may be repeated
    #[arg(long, value_name = "[FORMAT=]FILE")]
    report: Vec<ReportFile>,
    #[command(flatten)]
    secrets: Secrets,
    /// Investigate this alert of the store, and give it the outcome
    #[arg(long, value_name = "ID", help_heading = "History")]
    alert: Option<String>,
    /// Save the samples in this store, to go on after an interruption [env: BENCHFOLD_STORE]
    #[arg(long, value_name = "FILE|URL", help_heading = "History")]
    store: Option<PathBuf>,
    #[command(flatten, next_help_heading = "In a cluster")]
    cluster: ClusterFlags,
}

/// The alert that is investigated, and where it is.
struct Alert<'a> {
    store: &'a Location,
    scope: Scope,
    summary: AlertSummary,
}

impl Args {
    pub(crate) fn execute(self, target: Target) -> Result<Exit> {
        target.check_flags(&self.cluster, self.log.as_deref())?;
        let store = store_or_variable(self.store.as_deref())?;
        let alert = self
            .alert
            .as_ref()
            .map(|id| read_alert(id, store.as_ref()))
            .transpose()?;
        let overrides = SpecOverrides {
            parameters: self.set.clone(),
            matrix: self.matrix.clone(),
            ..SpecOverrides::default()
        };
        let mut repository = None;
        let item = work::read_one_scenario(&self.file, &overrides, |spec| {
            self.derive_spec(
                spec,
                alert.as_ref().map(|it| &it.summary),
                target,
                &mut repository,
            )
        })?;
        let mut spec = item.scenario().cloned().unwrap_or_default();
        let executor = target.executor()?;
        let node = executor.as_ref().map(|it| it.node());
        let resume = |store| Checkpoint::resume(store, &mut spec, node);
        let mut checkpoint = store.as_ref().map(resume).transpose()?;
        let mut checkouts = None;
        if let Some((repository, executor)) = repository.as_ref().zip(executor.as_ref())
            && reads_checkout(&spec)
        {
            let folders = checkouts.insert(Arc::new(Checkouts::new(executor)?));
            repository.add_checkouts(&mut spec, folders);
        }
        let observe = &mut |run: &Run| _ = checkpoint.as_mut().and_then(|it| it.observe(run));
        let RunOutcome { trackers, failure } =
            self.run(&item.with_spec(&spec)?, executor, checkouts, observe)?;
        let report = trackers
            .into_iter()
            .next()
            .and_then(|it| it.into_report(Vec::new()));
        let Some((found, report)) = report.and_then(|it| Some((it.investigation()?, it))) else {
            return Err(failure.unwrap_or(Failure::failed("the bisection was cancelled")));
        };
        let (exit, reports) = (report.exit(), [report]);
        let stored = store_outcome(&found, alert, checkpoint);
        let written = Vec::from_iter(
            self.report
                .iter()
                .map(|it| it.write(&reports, false, self.secrets)),
        );
        self.print(&reports, &found, repository)?;
        written
            .into_iter()
            .chain([stored])
            .chain(failure.map(Err))
            .try_for_each(|it| it)?;
        Ok(
            if found.finding.outcome.is_some() || exit == Exit::BadInput {
                exit
            } else {
                Exit::Failed
            },
        )
    }

    fn derive_spec<'a>(
        &'a self,
        spec: &ScenarioSpec,
        alert: Option<&AlertSummary>,
        target: Target,
        repository: &mut Option<Repository<'a>>,
    ) -> Result<ScenarioSpec> {
        let ends = alert.map(AlertSummary::ends);
        let good = self.good.as_deref().or(ends.map(|it| &**it[0]));
        let bad = self.bad.as_deref().or(ends.map(|it| &**it[1]));
        let defaults = bisect_defaults(spec);
        let mut bisect = Bisect {
            metrics: self.metrics(spec, alert)?,
            parameter: self.parameter.clone().unwrap_or(defaults.parameter),
            max_trials: self.max_trials.unwrap_or(defaults.max_trials),
            ..defaults
        };
        let (good_name, bad_name) = (good.unwrap_or_default(), bad.unwrap_or_default());
        if let Some(file) = &self.candidates {
            bisect.candidates = candidates::read(file, good, bad)?;
        } else if spec.has_candidates_step() && self.repo.is_none() && !reads_checkout(spec) {
            bisect.candidates = vec![good_name.to_owned(), bad_name.to_owned()];
            return Ok(investigation_spec(spec, self.within(alert, bisect)));
        } else {
            let found = Repository::open(self.repo.as_deref().unwrap_or(Path::new(".")));
            let advise = |it| Failure::bad_input(format!("{it}; give --repo or --candidates"));
            let found = repository.insert(found.map_err(advise)?);
            (bisect.candidates, bisect.gaps) = found.commits(good_name, bad_name)?;
            if reads_checkout(spec) && target.is_cluster() {
                return Err(Failure::bad_input(format!(
                    "pods cannot see a `{CHECKOUT}` of this host; have a setup step fetch `{}` into a volume",
                    bisect.parameter
                )));
            }
            // The folder is known only once the spec is known to be valid.
            let folder = reads_checkout(spec).then(|| (CHECKOUT.to_owned(), json!("/{{ build }}")));
            bisect.parameters.0.extend(folder);
        }
        match bisect.candidates.len() {
            count if count > Bisect::MAX_CANDIDATES => Err(Failure::bad_input(format!(
                "there are {count} candidates, and the limit is {}; give a narrower range",
                Bisect::MAX_CANDIDATES
            ))),
            _ if spec.is_adaptive() => Err(Failure::bad_input(
                "a Scenario with `search` or `capacity` cannot be bisected; remove that, and give the \
                 values to measure at in `parameters`",
            )),
            _ => Ok(bisection_spec(spec, self.within(alert, bisect))),
        }
    }

    /// Other ends than the alert's may leave its change out.
    fn within(&self, alert: Option<&AlertSummary>, bisect: Bisect) -> Bisect {
        let is_candidate =
            |name: &&String| bisect.candidates.iter().any(|it| is_same_commit(it, name));
        let has_change =
            |it: &AlertSummary| [&it.last_good, &it.first_bad].iter().all(is_candidate);
        let partial = (self.good.is_some() || self.bad.is_some()) && !alert.is_none_or(has_change);
        Bisect { partial, ..bisect }
    }

    fn metrics(
        &self,
        spec: &ScenarioSpec,
        alert: Option<&AlertSummary>,
    ) -> Result<Vec<BisectMetric>> {
        let mut metrics = match alert.filter(|_| self.metric.is_none()) {
            Some(alert) => metrics_of_alert(spec, alert),
            None => metrics_named(spec, self.metric.as_deref()),
        };
        if metrics.is_empty() && spec.steps.iter().all(|it| it.results.parser.is_none()) {
            metrics = metrics_named(spec, Some(Metric::DURATION));
        }
        for metric in &mut metrics {
            metric.better = self.better.or(metric.better);
            metric.threshold = self.threshold.or(metric.threshold);
        }
        match metrics.is_empty() {
            true => Err(Failure::bad_input(
                "no `regression` objective judges a step's metric, so give --metric",
            )),
            false => Ok(metrics),
        }
    }

    fn run(
        &self,
        item: &WorkItem,
        executor: Option<Arc<dyn Executor>>,
        checkouts: Option<Arc<Checkouts>>,
        observe: &mut dyn FnMut(&Run),
    ) -> Result<RunOutcome> {
        let Some(executor) = executor else {
            let items = std::slice::from_ref(item);
            return kubernetes::run(items, |_| History::default(), false, &self.cluster, observe);
        };
        let options = local::Options {
            executor,
            log: self.log.as_deref(),
            retention: self.retention.retention(),
            store: None,
            artifacts: None,
            checkouts,
        };
        local::run(
            &[item.for_local_run(&History::default())?],
            options,
            observe,
        )
    }

    fn print(
        &self,
        reports: &[Report],
        found: &Investigation,
        repository: Option<Repository>,
    ) -> Result<()> {
        if self.output == Format::Json {
            let mut document = json!(found);
            (document["outcome"], document["change"]) = (
                json!(found.finding.outcome),
                json!(found.finding.change.change),
            );
            if let Some(failure) = reports.iter().find_map(Report::failure) {
                output::note(format_args!("error: {failure}"));
            }
            return output::print_json(&document);
        }
        print_reports(self.output, reports, false, self.secrets)?;
        let is_short =
            found.finding.reproduced && (1..=MAX_COMMITS_SHOWN).contains(&found.culprits.len());
        let Some(repository) = repository.filter(|_| self.output == Format::Text && is_short)
        else {
            return Ok(());
        };
        let is_found = found.finding.outcome == Some(BisectOutcome::Found);
        let lines = found
            .culprits
            .iter()
            .flat_map(|it| repository.describe(it, is_found));
        output::print(lines.map(|it| format!("  {}", safe_line(it))).join("\n"))
    }
}

fn read_alert<'a>(id: &str, store: Option<&'a Location>) -> Result<Alert<'a>> {
    let store = store.ok_or(Failure::bad_input("--alert needs the --store that has it"))?;
    let (scope, summary) = Store::open(store)?.read(|it| it.alert_summary(id))?;
    if summary.series.is_empty() {
        return Err(Failure::bad_input(format!(
            "no series of alert {id} has got worse"
        )));
    }
    let [good, bad] = summary.ends().map(|it| short_commit(it));
    output::note(format_args!(
        "investigating alert {id} in {scope}, whose change is between {good} and {bad}"
    ));
    Ok(Alert {
        store,
        scope,
        summary,
    })
}

/// The samples stay while more trials could tell more.
fn store_outcome(
    found: &Investigation,
    alert: Option<Alert>,
    checkpoint: Option<Checkpoint>,
) -> Result<()> {
    let Some(outcome) = found.finding.outcome else {
        return Ok(());
    };
    if let Some(Alert {
        store,
        scope,
        summary,
    }) = alert
    {
        let mut store = Store::open_to_write(store)?;
        store.write(Utc::now(), |it| {
            it.record_investigation(&scope, &summary.id, found)
        })?;
    }
    checkpoint
        .filter(|_| outcome != BisectOutcome::Narrowed)
        .map_or(Ok(()), |it| it.save(None))
}
