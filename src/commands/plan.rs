//! `benchfold plan`: validates a file, and shows what would run.

use std::iter;
use std::num::NonZeroU32;
use std::path::PathBuf;

use benchfold_events::{AnalysisSpec, Axis, FieldPath, Parameters, Placement, Stage};
use benchfold_machine::{Destination, Experiment, PlannedJob, Workload};
use benchfold_report::parameters::{pairs, text};
use benchfold_report::{Exit, Table};
use benchfold_text::safe_line;
use console::truncate_str;
use itertools::Itertools;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::flags::overrides::OverrideFlags;
use crate::input::work::{self, WorkItem, WorkSpec};
use crate::terminal::output::{self, OutputFlag};

/// A longer table shows only its first and last rows.
const MAX_ROWS: usize = 30;
const LAST_ROWS: usize = 5;
const MAX_VALUES: usize = 8;
const MAX_CELL_WIDTH: usize = 60;

#[derive(clap::Args)]
#[command(after_help = "Example:
  benchfold plan examples/redis.yaml")]
pub(crate) struct Args {
    /// A YAML or JSON file of Scenarios, BenchmarkJobs or Analyses; - for standard input
    file: PathBuf,
    #[command(flatten)]
    settings: OverrideFlags,
    /// Print the manifest of Job N, counted from 0
    #[arg(long, value_name = "N")]
    job: Option<usize>,
    /// List every cell and Job, however many there are
    #[arg(long, conflicts_with = "job")]
    all: bool,
    #[command(flatten)]
    output: OutputFlag,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let items = work::read(&self.file, &self.settings.overrides())?;
        // A template may fail only in a late repetition, so every job is rendered before printing.
        for item in &items {
            if let WorkSpec::Scenario { experiment, .. } = &item.work {
                let mut jobs = experiment.preview_jobs(&item.meta());
                jobs.try_for_each(|job| job.map(drop).map_err(|it| item.bad_input(&it)))?;
            }
        }
        match self.job {
            Some(number) => self.print_job(&items, number)?,
            None if self.output.is_json() => output::print_json(&List {
                api_version: "v1",
                kind: "List",
                items: &items,
            })?,
            None => self.print_overview(&items)?,
        }
        Ok(Exit::Success)
    }

    fn print_job(&self, items: &[WorkItem], number: usize) -> Result<()> {
        let (item, index) = all_jobs(items).nth(number).ok_or_else(|| {
            Failure::bad_input(match all_jobs(items).count().checked_sub(1) {
                Some(last) => format!("--job {number}: the Jobs are numbered 0 to {last}"),
                None => format!("--job {number}: an Analysis has no Jobs"),
            })
        })?;
        let job = preview_job(item, index)?;
        if self.output.is_json() {
            return output::print_json(&manifest(&job));
        }
        let yaml = benchfold_manifest::to_yaml(&manifest(&job)).map_err(Failure::failed)?;
        output::to_stdout(|out| out.write_all(yaml.as_bytes()))
    }

    fn print_overview(&self, items: &[WorkItem]) -> Result<()> {
        let mut first = 0;
        for item in items {
            let name = &item.manifest.name;
            let indexes = job_indexes(item);
            let count = indexes.len();
            match &item.work {
                WorkSpec::Scenario { experiment, .. } => {
                    let size = describe_size(experiment);
                    output::print(format_args!("Scenario {name}: {size}\n"))?;
                    print_history(item, experiment)?;
                    self.print_variants(experiment)?;
                    if experiment.spec().is_adaptive() {
                        output::print("Its trials depend on the samples. These are examples:\n")?;
                    }
                }
                WorkSpec::BenchmarkJob { .. } => {
                    output::print(format_args!("BenchmarkJob {name}: 1 Job\n"))?;
                }
                WorkSpec::Analysis(spec) => {
                    print_analysis(item, spec)?;
                    continue;
                }
            }
            let headings = [
                "JOB",
                "STAGE",
                "TRIAL",
                "REPETITION",
                "BUILD",
                "CELL",
                "STEP",
                "IMAGE",
            ];
            let row = |index: usize| {
                let job = preview_job(item, indexes[index])?;
                Ok(job_row(first + index, &job, &item.work))
            };
            self.print_table(Table::new(headings), count, row)?;
            first += count;
        }
        if first > 0 {
            output::note("To see a Job's manifest, add --job N.");
        }
        Ok(())
    }

    fn print_variants(&self, experiment: &Experiment) -> Result<()> {
        let spec = experiment.spec();
        if !spec.builds.is_empty() {
            let row = |index: usize| {
                let build = &spec.builds[index];
                Ok(vec![build.name.clone(), pairs(&build.parameters)])
            };
            self.print_table(Table::new(["BUILD", "PARAMETERS"]), spec.builds.len(), row)?;
        }
        let (searched, fixed): (Vec<_>, Vec<_>) = spec.searched_axes().partition(|it| it.1);
        if !searched.is_empty() {
            let row = |index: usize| {
                let Axis { name, values, .. } = searched[index].0;
                let shown = match &values[..] {
                    [first, second, .., last] if values.len() > MAX_VALUES => {
                        format!("{}, {}, …, {}", text(first), text(second), text(last))
                    }
                    all => all.iter().map(text).join(", "),
                };
                Ok(vec![name.clone(), values.len().to_string(), shown])
            };
            self.print_table(
                Table::new(["SEARCHED AXIS", "COUNT", "VALUES"]),
                searched.len(),
                row,
            )?;
        }
        if !fixed.is_empty() {
            let headings = fixed.iter().map(|(axis, _)| {
                let role = if axis.optimize { " (optimized)" } else { "" };
                format!("{}{role}", axis.name)
            });
            let cells = experiment.cells();
            let row = |index: usize| {
                let (axes, cell) = (spec.matrix.iter(), &cells[index].0);
                Ok(axes.flat_map(|it| cell.get(&it.name)).map(text).collect())
            };
            self.print_table(Table::new(headings), cells.len(), row)?;
        }
        Ok(())
    }

    fn print_table(
        &self,
        mut table: Table,
        count: usize,
        row: impl Fn(usize) -> Result<Vec<String>>,
    ) -> Result<()> {
        let hidden = match self.all || count <= MAX_ROWS {
            true => 0..0,
            false => MAX_ROWS - 2 * LAST_ROWS..count - LAST_ROWS,
        };
        let truncated = |cell| truncate_str(&safe_line(cell), MAX_CELL_WIDTH, "…").into_owned();
        for index in 0..count {
            if !hidden.contains(&index) {
                table.row(row(index)?.into_iter().map(truncated));
            } else if index == hidden.start {
                table.row(["…"]);
            }
        }
        match hidden.len() {
            0 => output::print(format_args!("{table}\n")),
            left => output::print(format_args!("{table}\n({left} more; --all lists them)\n")),
        }
    }
}

fn print_history(item: &WorkItem, experiment: &Experiment) -> Result<()> {
    let spec = experiment.spec();
    if spec.history.is_none() {
        return Ok(());
    }
    let preview = experiment.preview_history(&item.meta());
    let (Destination { scope, against }, commits) = preview.map_err(|it| item.bad_input(&it))?;
    let mut commits = commits.iter().unique().map(|commit| match commit {
        Some(commit) => format!("commit {commit}"),
        None => "a commit named after the Run".to_owned(),
    });
    let mut line = format!("Results go to {scope}, at {}.", commits.join(" and "));
    if let Some(branch) = against.filter(|_| spec.builds.len() < 2) {
        line += &format!(" They are judged against branch {branch}.");
    }
    output::print(safe_line(line) + "\n")
}

fn print_analysis(item: &WorkItem, spec: &AnalysisSpec) -> Result<()> {
    let window = match spec.from.zip(spec.to) {
        Some((from, to)) => format!("from {from:?} to {to:?}"),
        None => format!("over the last {}", spec.recent.unwrap_or_default()),
    };
    let (name, queries) = (&item.manifest.name, item.queries()?);
    if let Some(definition) = spec.definition.as_ref().filter(|_| queries.is_empty()) {
        let source = format!("by the AnalysisDefinition {definition}, which the file lacks");
        return output::print(safe_line(format!("Analysis {name}: {window}, {source}")) + "\n");
    }
    let mut table = Table::new(["OBJECTIVE", "PROVIDER", "REDUCE", "QUERY"]);
    for (objective, query) in queries {
        let reduce = objective.reduce.unwrap_or_default().to_string();
        let provider = objective.provider.unwrap_or_default();
        table.row([objective.name, provider, reduce, query].map(safe_line));
    }
    output::print(format_args!("Analysis {name}: {window}\n\n{table}\n"))
}

/// Each Job as its item and its index there, so that only those shown need rendering.
fn all_jobs(items: &[WorkItem]) -> impl Iterator<Item = (&WorkItem, u32)> {
    (items.iter()).flat_map(|item| iter::repeat(item).zip(job_indexes(item)))
}

fn job_indexes(item: &WorkItem) -> Vec<u32> {
    match &item.work {
        WorkSpec::Scenario { experiment, .. } => experiment.known_jobs().collect(),
        WorkSpec::BenchmarkJob { .. } => vec![0],
        WorkSpec::Analysis(_) => Vec::new(),
    }
}

fn preview_job(item: &WorkItem, index: u32) -> Result<PlannedJob> {
    match &item.work {
        WorkSpec::Scenario { experiment, .. } => experiment
            .preview(&item.meta(), index)
            .map_err(|error| item.bad_input(&error)),
        WorkSpec::BenchmarkJob { job, .. } => Ok(PlannedJob {
            placement: Placement::default(),
            cell: Parameters::default(),
            setup: Vec::new(),
            job: (**job).clone(),
        }),
        WorkSpec::Analysis(_) => Err(item.bad_input(&FieldPath::spec().error("has no Jobs"))),
    }
}

/// Omits the owner, which does not exist yet: a cluster would delete the Job at once.
fn manifest(planned: &PlannedJob) -> Value {
    let mut manifest = planned.job.manifest();
    if let Some(metadata) = manifest["metadata"].as_object_mut() {
        metadata.remove("ownerReferences");
    }
    manifest
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(serialize_with = "serialize_jobs")]
    items: &'a [WorkItem],
}

fn serialize_jobs<S: Serializer>(items: &[WorkItem], serializer: S) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(None)?;
    for (item, index) in all_jobs(items) {
        let job = preview_job(item, index).map_err(|it| S::Error::custom(it.message))?;
        list.serialize_element(&manifest(&job))?;
    }
    list.end()
}

/// As in `8 Jobs in 4 trials (2 cells × 2 repetitions), 1 at a time`.
fn describe_size(experiment: &Experiment) -> String {
    let spec = experiment.spec();
    let counted =
        |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    let jobs = counted(experiment.job_count() as usize, "Job");
    let trials = counted(experiment.trial_count() as usize, "trial");
    if experiment.trial_count() == 1 {
        return format!("{jobs} in {trials}");
    }
    let mut factors = Vec::new();
    if !spec.builds.is_empty() {
        factors.push(counted(spec.builds.len(), "build"));
    }
    if spec.searched_axes().any(|it| !it.1) {
        factors.push(counted(experiment.cells().len(), "cell"));
    }
    let parallelism = spec.parallelism.unwrap_or(1);
    if spec.is_adaptive() {
        let what = spec.capacity.as_ref().map_or("a search".to_owned(), |it| {
            format!(
                "a capacity test of {} from {} to {}",
                safe_line(&it.parameter),
                it.from,
                it.to
            )
        });
        let each = (!factors.is_empty()).then(|| format!(", for each of {}", factors.join(" × ")));
        let each = each.unwrap_or_default();
        return format!("{what}{each}, in up to {trials}, {parallelism} at a time");
    }
    let min = spec.repetitions.unwrap_or(1);
    let (up_to, repetitions) = match spec.analysis.as_ref().and_then(|it| it.max_repetitions) {
        Some(max) if max > min => ("up to ", format!("{min} to {max} repetitions")),
        _ => ("", counted(min as usize, "repetition")),
    };
    factors.push(match spec.warmup as usize {
        0 => repetitions,
        warmup => format!("{repetitions} after {}", counted(warmup, "warm-up")),
    });
    let factors = factors.join(" × ");
    format!("{up_to}{jobs} in {trials} ({factors}), {parallelism} at a time")
}

fn job_row(number: usize, planned: &PlannedJob, work: &WorkSpec) -> Vec<String> {
    let placement = &planned.placement;
    let (service, container) = match work {
        WorkSpec::BenchmarkJob { spec, .. } => (spec.service, spec.container.as_deref()),
        WorkSpec::Analysis(_) => (false, None),
        WorkSpec::Scenario { spec, .. } => {
            let step = spec.all_steps().find(|(it, _)| it.name == placement.step);
            step.map_or((false, None), |(it, _)| {
                (it.service, it.container.as_deref())
            })
        }
    };
    let (pod, kind) = match &planned.job {
        Workload::Job(job) => (job.spec.template.fields().remove("spec"), String::new()),
        Workload::Custom(it) => (None, format!(" ({})", it.spec.kind.kind)),
    };
    let containers = pod.as_ref().and_then(|pod| pod["containers"].as_array());
    let mut containers = containers.into_iter().flatten();
    let measured = containers.find(|each| container.is_none_or(|name| each["name"] == name));
    let stage = match placement.stage {
        Stage::Setup => "setup",
        Stage::Warmup => "warm-up",
        Stage::Trial => "",
        Stage::Teardown => "teardown",
    };
    let unless_zero = |number| NonZeroU32::new(number).map_or(String::new(), |it| it.to_string());
    let suffix = if service && kind.is_empty() {
        " (service)"
    } else {
        &kind
    };
    let image = measured.and_then(|measured| measured["image"].as_str());
    vec![
        number.to_string(),
        stage.to_owned(),
        unless_zero(placement.trial),
        unless_zero(placement.repetition),
        placement.build.clone().unwrap_or_default(),
        pairs(&planned.cell),
        format!("{}{suffix}", placement.step),
        image.unwrap_or_default().to_owned(),
    ]
}
