//! CSV with a row per run and a column per metric, a row per value, or a mix of the two.

mod column;
mod heading;
mod labels;
mod layout;
mod metric_column;
mod report;
mod roles;
mod row;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use benchfold_output::{Cell, DecimalMark};

use crate::sequence::count_distinct;
use crate::{Runs, RunsError, Series, quoted, unit};
use column::Column;
use heading::{Heading, better};
use layout::Layout;
use metric_column::Metric;
pub use report::ReportColumns;
use roles::Role;
use row::Row;

/// Each name repeats headings and cells, so a small file could otherwise ask for gigabytes.
const MOST_NAMES_MIB: usize = 128;
const MOST_METRICS: usize = 100_000;

pub(super) fn read(
    text: &str,
    given: Option<DecimalMark>,
    is_history: bool,
) -> Result<Runs, RunsError> {
    let mut notes = Vec::new();
    let layout = Layout::of(text, &mut notes)?;
    let refuse = |cause: String| Err(RunsError::at(layout.header.line, cause));
    let headings = layout.header.cells.iter().enumerate();
    let columns = Vec::from_iter(headings.map(|(at, name)| Column::new(name, at, &layout.runs)));
    let table = Table {
        roles: roles::of(&layout, &columns, is_history, &mut notes)?,
        layout: &layout,
        columns: &columns,
    };
    let measurements = table.with(&[Role::Measurement]);
    let mut headings = BTreeSet::new();
    if let Some(column) = measurements.iter().find(|it| !headings.insert(it.name)) {
        return refuse(format!("two columns are named {}", quoted(column.name)));
    }
    let mut labelling = table.with(&[Role::Label]);
    if measurements.is_empty() {
        return refuse(
            match labelling
                .iter()
                .find(|it| it.find(Cell::is_number).is_some())
            {
                Some(column) => format!(
                    "found no metric: column {} labels the runs; if it is a measurement, rename it",
                    quoted(column.name)
                ),
                None => "found no column of numbers; for a tool's output, give --parser".to_owned(),
            },
        );
    }
    // A commit names a run better than its time does, so it comes first.
    labelling.sort_by_key(|column| column.heading);
    let are_samples = !table
        .with(&[Role::Repetition, Role::Name, Role::Axis])
        .is_empty();
    let naming = table.naming();
    let subject = table.subject(&naming, &measurements);
    let labels = labels::of(
        &labelling,
        layout.runs.len(),
        are_samples,
        subject,
        &mut notes,
    );

    let shown = Vec::from_iter(measurements.iter().filter_map(|it| it.shown_mark()));
    let common = shown
        .first()
        .filter(|&mark| shown.iter().all(|it| it == mark));
    let (units, directions) = (table.with(&[Role::Unit]), table.with(&[Role::Better]));
    let owner = |it: &Column| heading::unit_of(it.name).unwrap_or_default();
    let owned = Vec::from_iter(units.iter().map(|&it| (owner(it), it)));
    let mut metrics = Vec::new();
    for column in &measurements {
        let mark = match given.or(column.shown_mark()).or(common.copied()) {
            Some(mark) => mark,
            None => column.usual_mark(layout.separator, &mut notes)?,
        };
        let is_alone = measurements.len() == 1;
        metrics.push(Metric::new(
            column,
            column.values(mark)?,
            &layout,
            &owned,
            is_alone,
        ));
    }
    let (mut series, mut names, mut name_bytes) = (Vec::new(), BTreeSet::new(), 0);
    for rows in table.groups(&naming, &labelling, &units) {
        let first = &layout.runs[rows.places[0]];
        let labels: Arc<[_]> = rows.places.iter().map(|&at| labels[at].clone()).collect();
        let stated = directions.iter().flat_map(|column| {
            let cells = rows.places.iter().map(|&at| column.text(&layout.runs[at]));
            cells.filter_map(better)
        });
        let better = stated.last();
        let start = Vec::from_iter(naming.iter().filter_map(|it| table.part_of_name(it, first)));
        let start = start
            .into_iter()
            .chain(rows.dimension)
            .collect::<Vec<_>>()
            .join("/");
        for metric in &metrics {
            let is_value = metric.column.heading == Heading::Value;
            let name = match &*start {
                "" => metric.column.name.to_owned(),
                _ if is_value => start.clone(),
                _ => format!("{start}/{}", metric.column.name),
            };
            name_bytes += name.len();
            if name_bytes > MOST_NAMES_MIB << 20 || series.len() == MOST_METRICS {
                let cause = format!(
                    "the limit is {MOST_METRICS} metrics, with a limit of {MOST_NAMES_MIB} MiB for their names"
                );
                return Err(RunsError::at(first.line, cause));
            }
            if !names.insert(name.clone()) {
                let cause = format!("two different metrics would be named {}", quoted(&name));
                return Err(RunsError::at(first.line, cause));
            }
            let (unit, values) = metric.in_one_unit(&name, &rows.places, &layout.runs)?;
            let better = better.filter(|_| is_value || metrics.len() == 1);
            let labels = labels.clone();
            series.push(Series {
                name,
                unit,
                better,
                values,
                labels,
            });
        }
    }
    notes.extend(
        gaps(&measurements)
            .into_iter()
            .chain(near_namesakes(&series)),
    );
    Ok(Runs { series, notes })
}

/// `Parse` beside `parse` is more likely a slip than a second benchmark.
fn near_namesakes(series: &[Series]) -> Option<String> {
    let mut known = BTreeMap::new();
    series.iter().find_map(|Series { name, .. }| {
        let key = name.to_lowercase().replace("./", "/");
        let other = known.insert(key.trim_end_matches('.').to_owned(), name)?;
        Some(format!(
            "taking {} and {} to be two metrics",
            quoted(other),
            quoted(name)
        ))
    })
}

fn gaps(columns: &[&Column]) -> Option<String> {
    let mut gaps = columns.iter().flat_map(|column| {
        let missing = column.rows().filter(|(_, cell)| *cell == Cell::Missing);
        missing.map(|(row, _)| (row.line, column.name))
    });
    let (line, name) = gaps.next()?;
    let more = match gaps.count() {
        0 => String::new(),
        more => format!(", nor in {more} more"),
    };
    Some(format!(
        "no value in the cell of {} on line {line}{more}",
        quoted(name)
    ))
}

struct Table<'a> {
    layout: &'a Layout,
    columns: &'a [Column<'a>],
    roles: Vec<Role>,
}

/// The rows that measured the same thing.
#[derive(Default)]
struct Group {
    places: Vec<usize>,
    /// A part of its name, where one name stands for both a time and a size, say.
    dimension: Option<String>,
}

impl<'a> Table<'a> {
    fn with(&self, roles: &[Role]) -> Vec<&'a Column<'a>> {
        let columns = self.columns.iter();
        columns
            .filter(|it| roles.contains(&self.roles[it.index]))
            .collect()
    }

    /// Sorted as in `load/head/clients=8/qps`, so that the order of the columns is no part of a name.
    fn naming(&self) -> Vec<&'a Column<'a>> {
        let mut columns = self.with(&[Role::Name, Role::Axis]);
        columns.sort_by_key(|column| {
            let rank = match (self.roles[column.index], column.heading) {
                (Role::Axis, _) => 2,
                (_, Heading::Step) => 0,
                (_, Heading::Metric) => 3,
                _ => 1,
            };
            (rank, ReportColumns::axis(column.name))
        });
        columns
    }

    fn part_of_name(&self, column: &Column<'a>, row: &'a Row) -> Option<String> {
        let cell = Some(ReportColumns::text(column.text(row))).filter(|it| !it.is_empty())?;
        Some(match self.roles[column.index] {
            Role::Axis => format!("{}={cell}", ReportColumns::axis(column.name)),
            _ => cell.to_owned(),
        })
    }

    /// The one name that all rows of a wide table have.
    fn subject(&self, naming: &[&Column<'a>], measurements: &[&Column]) -> Option<Arc<str>> {
        let is_wide = measurements.iter().all(|it| it.heading != Heading::Value);
        match naming {
            [only] if is_wide && count_distinct(only.texts()) == 1 => {
                self.part_of_name(only, &self.layout.runs[0]).map(Arc::from)
            }
            _ => None,
        }
    }

    /// In the order of their first rows.
    fn groups(&self, naming: &[&Column], labelling: &[&Column], units: &[&Column]) -> Vec<Group> {
        let (series, runs) = [naming, labelling]
            .map(|it| column::groups(self.layout, it))
            .into();
        let mut known = BTreeMap::new();
        let stated = units.iter().take(usize::from(!labelling.is_empty()));
        let stated = stated.flat_map(|it| it.texts());
        let dimension = |it| {
            known
                .entry(it)
                .or_insert_with(|| unit::dimension(it))
                .clone()
        };
        let dimensions = Vec::from_iter(stated.map(dimension));
        // One run cannot have changed its unit, so these are two metrics.
        let (mut first, mut twofold) = (BTreeMap::new(), BTreeSet::new());
        for (at, dimension) in dimensions.iter().enumerate().filter(|it| !it.1.is_empty()) {
            if *first.entry((series[at], runs[at])).or_insert(dimension) != dimension {
                twofold.insert(series[at]);
            }
        }
        let (mut groups, mut places) = (Vec::<Group>::new(), BTreeMap::new());
        for (at, series) in series.iter().enumerate() {
            let dimension = dimensions.get(at).filter(|_| twofold.contains(series));
            let place = *places.entry((series, dimension)).or_insert(groups.len());
            if place == groups.len() {
                groups.push(Group {
                    dimension: dimension.map(|it| format!("unit={it}")),
                    ..Group::default()
                });
            }
            groups[place].places.push(at);
        }
        groups
    }
}
