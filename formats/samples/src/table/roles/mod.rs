//! Tells what each column of a table is for, by its heading and its cells.

mod axes;
mod cells;

use benchfold_output::Cell;

use super::column::Column;
use super::heading::{self, Heading};
use super::layout::Layout;
use super::{ReportColumns, labels};
use crate::date::{Date, time_of_day};
use crate::sequence::{self, count_distinct, distinct};
use crate::{RunsError, quoted};
use axes::{FAR, FEWEST_ALIKE, NEAR, Rows};
use cells::{
    FEWEST_IN_ORDER, counts, has_days, has_fraction, holds_dates_in_order, is_dated, takes_turns,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Names the run.
    Label,
    /// Numbers the samples of a run.
    Repetition,
    /// Its cell is a part of the series' name.
    Name,
    /// Its heading and its cell are.
    Axis,
    Measurement,
    Unit,
    Better,
    Ignored,
}

/// One for each column. A table that `is_history` holds all the runs, and not some samples.
pub(super) fn of(
    layout: &Layout,
    columns: &[Column],
    is_history: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<Role>, RunsError> {
    let matrix = ReportColumns::axes(&layout.header.cells);
    let has = |heading| (columns.iter()).any(|it| it.heading == heading && !it.is_empty());
    let is_value = |it: &&Column| it.heading == Heading::Value && !it.is_text();
    let table = Table {
        layout,
        columns,
        is_history,
        value: columns.iter().find(is_value).map(|it| it.index),
        has_dates: columns.iter().any(|it| is_dated(it) && !it.is_empty()),
        has_steps: has(Heading::Step) && has(Heading::Metric),
    };
    let refusal = |cause| RunsError::at(layout.header.line, cause);
    let mut roles = Vec::new();
    for column in columns {
        roles.push(match &matrix {
            Some(matrix) if matrix.contains(&column.index) => Some(Role::Axis),
            Some(_) if column.heading == Heading::Build => Some(Role::Name),
            Some(_) if column.heading == Heading::Remark => Some(Role::Ignored),
            _ => table.by_itself(column).map_err(refusal)?,
        });
    }
    table.settle_labels(&mut roles);
    table.settle_names(&mut roles);
    table.find_axes(&mut roles).map_err(refusal)?;
    let is_long = table.is_long() && !table.with(&roles, &[Role::Name, Role::Axis]).is_empty();
    let decide = |(column, role): (&Column, Option<Role>)| {
        let is_aside = || column.heading == Heading::Remark || heading::is_aside(column.name);
        role.unwrap_or(match column.is_text() || is_long && is_aside() {
            true => Role::Ignored,
            false => Role::Measurement,
        })
    };
    let roles = Vec::from_iter(columns.iter().zip(roles).map(decide));
    // What the columns of our own report are for is no guess.
    let guessed = columns.iter().zip(&roles).filter(|_| matrix.is_none());
    notes.extend(guessed.filter_map(|(column, role)| note(column, *role)));
    Ok(roles)
}

/// Says what became of numbers that are not judged, and of text that is not used.
fn note(column: &Column, role: Role) -> Option<String> {
    let name = match column.name {
        "" => (column.index + 1).to_string(),
        name => quoted(name),
    };
    let purpose = match role {
        _ if column.is_empty() => return None,
        Role::Ignored => {
            let why = match column.is_text() {
                true => "holds text",
                false => "describes the row",
            };
            return Some(format!("passing over column {name}, which {why}"));
        }
        _ if column.is_text() => return None,
        Role::Label => "label the runs",
        Role::Repetition => "number the samples",
        Role::Name | Role::Axis => {
            return Some(format!("taking column {name} to tell metrics apart"));
        }
        Role::Measurement | Role::Unit | Role::Better => return None,
    };
    Some(format!(
        "taking column {name} to {purpose}; if it is a measurement, rename it"
    ))
}

struct Table<'a> {
    layout: &'a Layout,
    columns: &'a [Column<'a>],
    is_history: bool,
    /// The index of a column of values, where others say what each is.
    value: Option<usize>,
    has_dates: bool,
    /// It has steps and metrics, like a report that has lost some columns.
    has_steps: bool,
}

impl<'a> Table<'a> {
    fn is_long(&self) -> bool {
        self.value.is_some()
    }

    fn with(&self, roles: &[Option<Role>], wanted: &[Role]) -> Vec<&'a Column<'a>> {
        let is_wanted = |it: &&Column| roles[it.index].is_some_and(|it| wanted.contains(&it));
        self.columns.iter().filter(is_wanted).collect()
    }

    /// Each row may have a time or an id of its own, so a commit tells best which belong together.
    fn run(&self, roles: &[Option<Role>]) -> Option<&'a Column<'a>> {
        let labels = self.with(roles, &[Role::Label]);
        let date = labels.iter().find(|it| it.heading == Heading::Date);
        let starts_daily = |it: &Column| date.is_some_and(|date| axes::varies_within(date, it));
        let telling = labels
            .iter()
            .filter(|it| !it.is_empty() && !starts_daily(it));
        telling.min_by_key(|it| it.heading).copied()
    }

    fn rows(&self, roles: &[Option<Role>], run: Option<&Column>, names: &[&Column]) -> Rows {
        let measured = Vec::from_iter(self.columns.iter().filter(|it| match roles[it.index] {
            None if self.is_long() || it.is_text() => false,
            None => matches!(it.heading, Heading::Other | Heading::Time),
            role => role == Some(Role::Measurement),
        }));
        Rows::new(self.layout, run.as_slice(), names, &measured)
    }

    /// A commit or a version that each run goes through is an axis, and a run's number that starts
    /// again for each commit counts its samples.
    fn settle_labels(&self, roles: &mut [Option<Role>]) {
        let labels = self.with(roles, &[Role::Label]);
        let find = |heading| labels.iter().copied().find(|it| it.heading == heading);
        let run = find(Heading::Run).or(find(Heading::Date));
        for column in labels.iter().filter(|it| it.heading <= Heading::Id) {
            let may_count =
                |run: &Column| column.heading == Heading::Run && run.heading == Heading::Date;
            if run.is_some_and(|run| !may_count(run) && axes::varies_within(run, column)) {
                roles[column.index] = Some(Role::Axis);
            }
        }
        let commit = find(Heading::Commit).filter(|it| roles[it.index] == Some(Role::Label));
        if let Some((run, commit)) = find(Heading::Run).zip(commit)
            && axes::restarts(run, commit)
        {
            roles[run.index] = Some(Role::Repetition);
        }
    }

    /// Where a wide table has a row per run, a `name` may be that of the run or of its author.
    fn settle_names(&self, roles: &mut [Option<Role>]) {
        let names = self.with(roles, &[Role::Name, Role::Axis]);
        let (&[column], false) = (&names[..], self.is_long()) else {
            return;
        };
        if column.heading != Heading::Name || count_distinct(column.texts()) < 2 {
            return;
        }
        let run = self.run(roles);
        let rows = self.rows(roles, run, &[]);
        let is_of_commits = !rows.has_repeats && run.is_some_and(|it| it.heading < Heading::Run);
        if rows.are_unique_in(column) {
            let is_of_runs = counts(column) || !rows.has_repeats && rows.run_count >= FEWEST_ALIKE;
            if is_of_commits || is_of_runs && !rows.differ_with(column, FAR) {
                roles[column.index] = Some(Role::Label);
            }
        } else if !rows.has_repeats && !rows.alternate_in(column) {
            let is_vague = self.is_history && column.name.eq_ignore_ascii_case("name");
            if is_of_commits || is_vague && rows.returns(column) > 0 {
                roles[column.index] = Some(Role::Ignored);
            }
        }
    }

    /// Takes one column after the other, so that what merely follows from an axis is not another.
    fn find_axes(&self, roles: &mut [Option<Role>]) -> Result<(), String> {
        let (run, names) = (self.run(roles), self.with(roles, &[Role::Name, Role::Axis]));
        let mut rows = self.rows(roles, run, &names);
        let is_row_per_run = !rows.has_repeats
            && run.is_some_and(|it| self.is_history || it.heading < Heading::Run || has_days(it));
        if !rows.has_repeats && !is_row_per_run {
            // Each sample has its own time or number, which says nothing of runs.
            rows = self.rows(roles, None, &names);
        }
        let is_bare = !self.is_long() && names.is_empty() && rows.run_count == 1;
        let mut open = Vec::from_iter(self.columns.iter().filter(|it| match roles[it.index] {
            Some(Role::Label) => {
                matches!(it.heading, Heading::Version | Heading::Build | Heading::Id)
                    && run.is_some_and(|run| run.index != it.index)
            }
            role => role.is_none(),
        }));
        open.sort_by_cached_key(|it| match it.heading {
            Heading::Setting => 0,
            Heading::Remark | Heading::Repetition => 2,
            _ => 2 - usize::from(it.is_text()),
        });
        for column in open {
            let is_setting = column.heading == Heading::Setting;
            let is_key = is_setting
                || self
                    .value
                    .is_some_and(|it| column.index < it || column.is_text());
            let is_counter = || match column.heading {
                // Where no run has two rows, there is nothing to count but the rows.
                Heading::Repetition if column.is_whole() => {
                    counts(column) && (!is_row_per_run || rows.returns(column) == 0)
                }
                _ => {
                    (column.is_text() || is_key && !is_setting)
                        && rows.run_count == 1
                        && rows.are_unique_in(column)
                        && count_distinct(column.texts()) > 2
                        && counts(column)
                        && !rows.differ_with(column, FAR)
                }
            };
            if is_counter() {
                roles[column.index].get_or_insert(Role::Repetition);
                continue;
            }
            let is_axis = if is_row_per_run {
                let may_name = (is_key || column.is_text()) && column.heading != Heading::Remark;
                may_name && roles[column.index].is_none() && rows.alternate_in(column)
            } else {
                // Without names or labels, words must take turns to be more than remarks.
                let is_remark = || column.heading == Heading::Remark || !takes_turns(column);
                !(is_bare && !is_setting && column.is_text() && is_remark())
                    && rows.are_told_apart_by(column, is_key)
            };
            if !is_axis {
                continue;
            }
            if self.is_history && run.is_none() && rows.returns(column) == 0 {
                if is_bare {
                    continue;
                }
                return Err(format!(
                    "column {} may tell metrics apart, or hold a setting that changed between \
                     runs; add a column `run` or `commit`",
                    quoted(column.name)
                ));
            }
            // Seeds, say, need not count from 1.
            if column.heading == Heading::Repetition
                && column.is_whole()
                && !rows.differ_with(column, NEAR)
            {
                roles[column.index] = Some(Role::Repetition);
                continue;
            }
            roles[column.index] = Some(Role::Axis);
            rows.split_by(column);
        }
        Ok(())
    }

    /// Nothing if the role depends on how the column's cells lie among the runs.
    fn by_itself(&self, column: &Column) -> Result<Option<Role>, String> {
        let (is_text, is_empty, is_long) = (column.is_text(), column.is_empty(), self.is_long());
        let is_decimal = || !is_text && column.filled().any(has_fraction);
        let has_dates = || column.read_all(Date::of).is_some();
        Ok(Some(match column.heading {
            // A first column without a name numbers or dates the rows, as pandas and R write them.
            _ if column.name.is_empty() && column.index == 0 && (!is_long || has_dates()) => {
                Role::Label
            }
            _ if column.name.is_empty() => match column.find(Cell::is_number) {
                Some(_) if column.index > 0 && !is_text => {
                    return Err(format!(
                        "column {} has numbers but no name",
                        column.index + 1
                    ));
                }
                _ => Role::Ignored,
            },
            Heading::Unit if is_text || is_empty || is_long => Role::Unit,
            Heading::Better if is_empty || column.read_all(heading::better).is_some() => {
                Role::Better
            }
            Heading::Time => return self.of_time(column),
            Heading::Commit | Heading::Run if is_decimal() => return Ok(None),
            // Numbered revisions are in order, and how long a `hash` took is not.
            Heading::Commit
                if !is_text
                    && !column.name.eq_ignore_ascii_case("commit")
                    && !sequence::is_mostly_sorted(&distinct(column.figures())) =>
            {
                return Ok(None);
            }
            Heading::Commit | Heading::Version | Heading::Run => Role::Label,
            Heading::Date if is_dated(column) => Role::Label,
            Heading::Build if self.has_steps => Role::Name,
            Heading::Build | Heading::Id if self.counts_runs(column) => Role::Label,
            Heading::Repetition if is_empty => Role::Repetition,
            heading if heading.is_name() && (is_text || is_empty || is_long) => Role::Name,
            Heading::Value if !is_text => Role::Measurement,
            Heading::Build | Heading::Setting | Heading::Remark if is_empty => Role::Ignored,
            _ if is_empty && is_long => Role::Ignored,
            _ if is_text && column.heading != Heading::Remark && has_dates() => Role::Label,
            Heading::Setting if self.has_steps => Role::Axis,
            _ if !is_text && !self.has_dates && holds_dates_in_order(column)? => Role::Label,
            _ => return Ok(None),
        }))
    }

    /// A column `time` may say when a run was made, or how long it took.
    fn of_time(&self, column: &Column) -> Result<Option<Role>, String> {
        let doubt = |what| {
            Err(format!(
                "column {} may hold durations, or {what} that give the order of the runs; name it \
                 `timestamp`, or else `duration`, and write durations as in 12.5 or 12.5 s",
                quoted(column.name)
            ))
        };
        if let Some(times) = column.read_all(time_of_day) {
            let times = distinct(times);
            return match self.has_dates {
                true if times.iter().any(|it| *it >= 3600.0) => Ok(Some(Role::Label)),
                false if !sequence::is_mostly_sorted(&times) => doubt("times of day"),
                _ => Ok(Some(Role::Label)),
            };
        }
        // A duration in a form that we cannot read, such as `0:02.35` or `1m30s`, is refused later.
        let is_duration = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_digit())
                && text.chars().all(|c| "0123456789.,: hms".contains(c))
                && Date::of(text).is_none()
        };
        if column.is_empty() || column.is_text() && !column.filled().all(is_duration) {
            return Ok(Some(Role::Label));
        }
        if column.is_text() {
            return Ok(Some(Role::Measurement));
        }
        let numbers = column.read_all(|it| it.replace(',', ".").parse::<f64>().ok());
        let numbers = distinct(numbers.unwrap_or_default());
        let has_repeats = numbers.len() < column.filled().count();
        let is_sorted = sequence::is_mostly_sorted(&numbers);
        let is_dates = !self.has_dates && column.read_all(Date::of_number).is_some();
        // As in 0, 10, 20.
        let is_ticks = matches!(numbers[..], [first, second, ..] if first <= second - first
            && numbers.windows(2).all(|it| it[1] - it[0] == second - first));
        let is_label = match numbers.first() {
            _ if !is_dates => is_ticks && !has_repeats && column.is_whole(),
            Some(..1e9) => is_sorted && numbers.len() >= FEWEST_IN_ORDER,
            // Unix time, or about two seconds in nanoseconds.
            Some(..1e10) if !is_sorted && !self.is_long() => return doubt("timestamps"),
            _ => true,
        };
        Ok(is_label.then_some(Role::Label))
    }

    /// A column `build` may also hold the names of variants, or how long each build took.
    fn counts_runs(&self, column: &Column) -> bool {
        labels::numbers(column)
            .map(distinct)
            .is_some_and(|numbers| {
                let is_counter = !sequence::recurs(&numbers) && sequence::looks_counted(&numbers);
                self.is_long() && column.is_whole()
                    || is_counter && numbers.len() >= FEWEST_IN_ORDER
            })
    }
}
