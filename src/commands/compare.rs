//! `benchfold compare`: whether head is worse than base.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use benchfold_events::{Better, Unit};
use benchfold_files::Input;
use benchfold_report::quantity::{Quantity, interval, percent};
use benchfold_report::{Exit, Table};
use benchfold_samples::{Series, SeriesSet};
use benchfold_statistics::{
    CompareInput, CompareOptions, Comparison, Direction, Finding, compare_all,
};
use itertools::{Itertools, izip};
use serde::Serialize;
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::flags::series::{SeriesFlags, format_percent, note_missing_direction, short_list};
use crate::input::series::{self, FileRole, finite_values, print_notes};
use crate::terminal::output::{self, OutputFlag};

#[derive(clap::Args)]
#[command(
    after_help = "A change is inconclusive unless --better, the parser or a unit tells the good direction.\n\
    The exit code is 1 for a regression, or else 4 if a comparison is inconclusive.

Examples:
  benchfold compare base.csv head.csv --better higher
  benchfold compare --parser go-bench old.txt new.txt"
)]
pub(crate) struct Args {
    /// The samples before: CSV with a row per run or per value, a folder of such files,
    /// or - for standard input
    base: PathBuf,
    /// The samples after, likewise
    head: PathBuf,
    /// The runs were alternated: each row of HEAD was measured next to the same row of BASE
    #[arg(long)]
    paired: bool,
    #[command(flatten)]
    flags: SeriesFlags,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    unit: Unit,
    better: Option<Better>,
    base: Side,
    head: Side,
    change: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    verdict: String,
    repetitions_needed: Option<u32>,
    slow_runs: usize,
}

#[derive(Serialize)]
struct Side {
    count: usize,
    typical: Option<f64>,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let metrics = self.metrics()?;
        let comparisons = self.comparisons(&metrics);
        let rows = metrics.iter().zip(&comparisons).map(Row::new).collect_vec();
        let undirected = rows.iter().filter(|it| it.needs_direction());
        note_missing_direction(&Vec::from_iter(undirected.map(|it| &it.name)));
        let findings = comparisons.iter().map(|it| it.finding);
        let count = |finding| findings.clone().filter(|it| *it == finding).count();
        let (regressed, inconclusive) = (count(Finding::Regression), count(Finding::Inconclusive));
        let text = format!(
            "{}\n\n{regressed} regressed, {} improved, {} unchanged, {inconclusive} inconclusive. \
             The threshold is {}.",
            table(&rows),
            count(Finding::Improvement),
            count(Finding::Unchanged),
            format_percent(self.flags.threshold),
        );
        self.output.print(&json!({ "comparisons": rows }), text)?;
        Ok(match (regressed, inconclusive) {
            (0, 0) => Exit::Success,
            (0, _) => Exit::Inconclusive,
            _ => Exit::Finding,
        })
    }

    /// A metric without a good direction is Inconclusive, unless it is Unchanged either way.
    fn comparisons(&self, metrics: &[(Series, Vec<f64>)]) -> Vec<Comparison> {
        let assuming = |default| {
            let cases = metrics.iter().map(|(base, head)| CompareInput {
                base: &base.values,
                head,
                options: CompareOptions {
                    threshold: self.flags.threshold,
                    paired: self.paired,
                    ..CompareOptions::new(match base.better.unwrap_or(default) {
                        Better::Higher => Direction::Higher,
                        Better::Lower => Direction::Lower,
                    })
                },
            });
            compare_all(&cases.collect::<Vec<_>>())
        };
        let mut comparisons = assuming(Better::Lower);
        if metrics.iter().any(|(base, _)| base.better.is_none()) {
            let both = izip!(&mut comparisons, assuming(Better::Higher), metrics);
            for (comparison, other, _) in both.filter(|(.., (base, _))| base.better.is_none()) {
                if comparison.finding == Finding::Unchanged {
                    *comparison = other;
                }
                if comparison.finding != Finding::Unchanged {
                    (comparison.finding, comparison.repetitions_needed) =
                        (Finding::Inconclusive, None);
                }
            }
        }
        comparisons
    }

    /// Each of base's metrics, with head's values. A metric that head lacks is kept, so that a
    /// broken benchmark does not pass.
    fn metrics(&self) -> Result<Vec<(Series, Vec<f64>)>> {
        if self.base == Path::new("-") && self.head == self.base {
            return Err(Failure::bad_input(
                "only one of BASE and HEAD can be standard input",
            ));
        }
        let sides = series::read(&self.flags, &[&self.base, &self.head], FileRole::Samples)?;
        let mut sides = sides.into_iter();
        let mut side = || print_notes(SeriesSet::join(sides.next().unwrap_or_default()));
        let (mut base, head) = (side()?, side()?);
        let (base_name, head_name) = (Input::name(&self.base), Input::name(&self.head));
        let head = print_notes(SeriesSet::aligned_with(&head_name, head, &base))?;
        let mut head: BTreeMap<_, _> = head.into_iter().map(|it| (it.name.clone(), it)).collect();
        for series in &mut base {
            series.better = series.better.or_else(|| head.get(&series.name)?.better);
        }
        if !base.iter().any(|it| head.contains_key(&it.name)) {
            return Err(Failure::bad_input(format!(
                "no metric is in both files: {base_name} has {}, and {head_name} has {}",
                short_list(base.iter().map(|it| &it.name)),
                short_list(head.keys()),
            )));
        }
        let mut metrics = Vec::new();
        for base in self.flags.select(base)? {
            let head = head.remove(&base.name).unwrap_or_default();
            let (name, rows) = (&base.name, (base.values.len(), head.values.len()));
            if self.paired && rows.0 != rows.1 && rows.1 > 0 {
                return Err(Failure::bad_input(format!(
                    "--paired needs the same runs on both sides, but `{name}` has {} in \
                     {base_name} and {} in {head_name}",
                    rows.0, rows.1
                )));
            }
            metrics.push((base, head.values));
        }
        head.retain(|name, _| self.flags.is_wanted(name));
        if !head.is_empty() {
            let new = short_list(head.keys());
            output::note(format_args!(
                "note: not compared, since only {head_name} has it: {new}"
            ));
        }
        Ok(metrics)
    }
}

impl Row {
    fn new(((base, head), comparison): (&(Series, Vec<f64>), &Comparison)) -> Self {
        let side = |values, typical| Side {
            count: finite_values(values).len(),
            typical,
        };
        let (before, after) = comparison.levels.unzip();
        let (low, high) = comparison.interval.unzip();
        Self {
            name: base.name.clone(),
            unit: base.unit.clone(),
            better: base.better,
            base: side(&base.values, before),
            head: side(head, after),
            change: comparison.change,
            low,
            high,
            verdict: format!("{:?}", comparison.finding),
            repetitions_needed: comparison.repetitions_needed,
            slow_runs: comparison.slow_runs,
        }
    }

    fn needs_direction(&self) -> bool {
        self.better.is_none() && self.verdict == "Inconclusive" && self.head.count > 0
    }

    fn advice(&self) -> String {
        let slow = (self.slow_runs > 0)
            .then(|| format!("{} of {} runs far worse", self.slow_runs, self.head.count));
        let remedy = match (self.base.count, self.head.count, self.repetitions_needed) {
            (0, ..) => "no values in base".to_owned(),
            (_, 0, _) => "no values in head".to_owned(),
            _ if self.needs_direction() => "needs --better".to_owned(),
            (1, 1, _) => "one run a side shows no noise; try 5".to_owned(),
            (.., Some(needed)) => format!("about {needed} runs a side would settle it"),
            _ if self.verdict == "Inconclusive" => "too noisy for this threshold".to_owned(),
            _ => return slow.unwrap_or_default(),
        };
        slow.map_or(remedy.clone(), |slow| format!("{slow}; {remedy}"))
    }
}

fn table(rows: &[Row]) -> Table {
    let headings = [
        "METRIC",
        "BASE",
        "HEAD",
        "RUNS",
        "CHANGE",
        "90% INTERVAL",
        "VERDICT",
        "",
    ];
    let mut table = Table::new(headings).right(1..=4);
    for row in rows {
        let quantity = |value| Quantity::new(value, &row.unit).to_string();
        table.row([
            row.name.clone(),
            row.base.typical.map(quantity).unwrap_or_default(),
            row.head.typical.map(quantity).unwrap_or_default(),
            format!("{}+{}", row.base.count, row.head.count),
            row.change.map(percent).unwrap_or_default(),
            row.low.zip(row.high).map(interval).unwrap_or_default(),
            row.verdict.clone(),
            row.advice(),
        ]);
    }
    table
}
