//! `benchfold history show`: series and their points.

use std::io;

use benchfold_events::short_commit;
use benchfold_events::{Scope, Time};
use benchfold_report::quantity::{Quantity, direction};
use benchfold_report::{Table, escape_formula};
use benchfold_results::{Gap, History, Location, Point, Series, SeriesList, Store};
use benchfold_text::safe_line;
use chrono::{SecondsFormat, Utc};
use itertools::Itertools;

use crate::failure::Result;
use crate::flags::history::FilterFlags;
use crate::terminal::output;

/// The points in a plot, and the rows of a list, unless `--last` says otherwise.
const PLOTTED: u32 = 40;
const LISTED: usize = 10;
/// A plot's height is at least this share of its level, so that slight noise looks slight.
const MIN_PLOT_RANGE: f64 = 0.05;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold history show
  benchfold history show 'load/*/qps' --branch main -o csv")]
pub(super) struct Args {
    /// A series' name, a part of it, or a pattern with * [default: all]
    pattern: Option<String>,
    #[command(flatten)]
    filter: FilterFlags,
    /// Only the last N points of each series [default: 40 in a plot, and otherwise all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    last: Option<u32>,
    /// How to print the answer
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// For a person
    #[default]
    Text,
    /// One JSON document
    Json,
    /// A row for each sample
    Csv,
}

impl Args {
    pub(super) fn execute(self, location: &Location) -> Result<()> {
        let last = self
            .last
            .or((self.output == Format::Text).then_some(PLOTTED));
        Store::open(location)?.read(|reader| {
            let history = reader.history(
                &self.filter.filter(),
                self.pattern.as_deref(),
                last,
                Utc::now(),
            )?;
            Ok(match self.output {
                Format::Text => self.print_text(&history),
                Format::Json => output::print_json(&history),
                Format::Csv => output::to_stdout(|out| write_csv(&history.series, out)),
            })
        })?
    }

    fn print_text(&self, History { series, gaps }: &History) -> Result<()> {
        let scopes = series
            .all
            .iter()
            .map(|it| &it.scope)
            .merge(gaps.iter().map(|it| &it.scope));
        let mut parts = Vec::new();
        let listed = self.last.map_or(LISTED, |it| it as usize);
        for scope in scopes.dedup() {
            let own = series
                .all
                .iter()
                .filter(|it| it.scope == *scope)
                .collect_vec();
            let gaps = gaps.iter().filter(|it| it.scope == *scope).collect_vec();
            let mut table =
                Table::new(["SERIES", "POINTS", "LATEST", "COMMIT", "TREND", ""]).right([1, 2]);
            let mut details = Vec::new();
            for one in &own {
                let points = series.points(one)?;
                table.row(summary(one, &points, &gaps));
                if series.all.len() == 1 {
                    let last = &points[points.len().saturating_sub(listed)..];
                    let mut list = point_table(one, last).to_string();
                    if self.last.is_none() && last.len() < points.len() {
                        list += &format!("\nThese are the last {LISTED}. --last lists more.");
                    }
                    details.push(list);
                }
            }
            details.extend(
                (!gaps.is_empty())
                    .then(|| gap_table(&gaps[gaps.len().saturating_sub(listed)..]).to_string()),
            );
            let tables = (!own.is_empty())
                .then(|| table.to_string())
                .into_iter()
                .chain(details);
            parts.push(format!("{}\n{}", heading(scope), tables.format("\n\n")));
        }
        match parts.is_empty() {
            true => output::print("No series."),
            false => output::print(parts.join("\n\n")),
        }
    }
}

fn heading(scope: &Scope) -> String {
    safe_line(format_args!("In {scope}:"))
}

fn summary(series: &Series, points: &[Point], gaps: &[&Gap]) -> [String; 6] {
    let last = points.last();
    let stale = series
        .stale
        .then(|| format!("stale since {}", series.reported_at.format("%F")));
    [
        series.name.clone(),
        series.point_count.to_string(),
        last.map(|it| Quantity::new(it.value, &series.unit).to_string())
            .unwrap_or_default(),
        last.map_or("", |it| short_commit(&it.commit)).to_owned(),
        plot(points, gaps),
        stale.unwrap_or_default(),
    ]
}

/// A bar for each point, and a cross for each gap among or after them.
fn plot(points: &[Point], gaps: &[&Gap]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let Some((low, high)) = points.iter().map(|it| it.value).minmax().into_option() else {
        return String::new();
    };
    let middle = low.midpoint(high);
    let range = (high / 2.0 - low / 2.0)
        .max(middle.abs() * MIN_PLOT_RANGE / 2.0)
        .max(f64::MIN_POSITIVE);
    let bar = |value: f64| BARS[(((value - middle) / range * 4.0 + 4.0) as usize).min(7)];
    let is_missing =
        |gap: &&&Gap| gap.time >= points[0].time && points.iter().all(|it| it.commit != gap.commit);
    let crosses = gaps
        .iter()
        .filter(is_missing)
        .unique_by(|it| &it.commit)
        .map(|it| (it.time, '×'));
    let bars = points.iter().map(|it| (it.time, bar(it.value)));
    bars.merge_by(crosses, |a, b| a.0 <= b.0)
        .map(|(_, it)| it)
        .tail(points.len().max(PLOTTED as usize))
        .collect()
}

fn minute(time: Time) -> String {
    time.format("%F %R").to_string()
}

fn point_table(series: &Series, points: &[Point]) -> Table {
    let artifacts = points
        .iter()
        .any(|it| !it.artifacts.is_empty())
        .then_some("ARTIFACTS");
    let headings = ["COMMIT", "TIME", "VALUE", "SAMPLES", "RUN"];
    let mut table = Table::new(headings.into_iter().chain(artifacts)).right([2, 3]);
    for point in points {
        table.row([
            short_commit(&point.commit).to_owned(),
            minute(point.time),
            Quantity::new(point.value, &series.unit).to_string(),
            point.samples.len().to_string(),
            point.runs.last().cloned().unwrap_or_default(),
            point.artifacts.last().cloned().unwrap_or_default(),
        ]);
    }
    table
}

fn gap_table(gaps: &[&Gap]) -> Table {
    let artifacts = gaps
        .iter()
        .any(|it| it.artifacts.is_some())
        .then_some("ARTIFACTS");
    let headings = ["GAP AT", "TIME", "RUN", "REASON", "MESSAGE"];
    let mut table = Table::new(headings.into_iter().chain(artifacts));
    for gap in gaps {
        table.row([
            short_commit(&gap.commit),
            &minute(gap.time),
            &gap.run,
            &gap.reason,
            &gap.message,
            gap.artifacts.as_deref().unwrap_or_default(),
        ]);
    }
    table
}

fn write_csv(all: &SeriesList, out: &mut dyn io::Write) -> io::Result<()> {
    // It keeps the error's kind, by which a closed pipe is told.
    let unwrap = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::Writer::from_writer(out);
    let headings = [
        "suite", "branch", "testbed", "name", "commit", "time", "value", "unit", "better",
    ];
    writer.write_record(headings).map_err(unwrap)?;
    for series in &all.all {
        let Scope {
            suite,
            branch,
            testbed,
        } = &series.scope;
        let names = [suite, branch, testbed, &series.name].map(|it| escape_formula(it));
        let (unit, better) = (escape_formula(&series.unit.0), direction(series.better));
        for point in all.points(series).map_err(io::Error::other)? {
            let commit = escape_formula(&point.commit);
            let time = point.time.to_rfc3339_opts(SecondsFormat::AutoSi, true);
            for sample in point.samples {
                let rest = [&*commit, &time, &sample.to_string(), &unit, better];
                writer
                    .write_record(names.iter().map(String::as_str).chain(rest))
                    .map_err(unwrap)?;
            }
        }
    }
    writer.flush()
}
