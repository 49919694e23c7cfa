//! Infers what each column of a table is for: first from its own heading and cells (`cells`), then
//! from how it varies with the other columns (`axes`).

mod axes;
mod cells;

use super::column::Column;
use super::heading::{self, Heading};
use super::layout::Layout;
use super::report::ReportColumns;
use crate::sequence::count_distinct;
use crate::{Result, SeriesError, quoted};
use axes::{Grouping, LARGE_CHANGE, MIN_REGULAR_RUNS, SMALL_CHANGE};
use cells::{has_days, is_counter_column, is_cyclic, is_date_column};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Names the run.
    Label,
    /// Numbers the samples of a run.
    Repetition,
    /// Its cell is a part of the series' name.
    Name,
    /// Its heading and its cell are a part of the series' name, as in `threads=8`.
    Axis,
    Measurement,
    Unit,
    Better,
    Ignored,
    /// Only while the roles are being inferred.
    Undecided,
}

/// `is_history` says that the table holds a whole history, not samples of one build.
pub(super) fn classify(
    layout: &Layout,
    columns: &[Column],
    is_history: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<Role>> {
    let matrix = ReportColumns::axes(&layout.header.cells);
    let filled = || columns.iter().filter(|it| !it.is_empty());
    let has = |heading| filled().any(|it| it.heading == heading);
    let is_value = |it: &&Column| it.heading == Heading::Value && !it.is_text();
    let mut classifier = Classifier {
        roles: Vec::new(),
        layout,
        columns,
        is_history,
        value: columns.iter().find(is_value).map(|it| it.index),
        has_dates: filled().any(is_date_column),
        has_steps: has(Heading::Step) && has(Heading::Metric),
    };
    let refusal = |cause| SeriesError::at(layout.header.line, cause);
    for column in columns {
        let role = match &matrix {
            Some(matrix) if matrix.contains(&column.index) => Role::Axis,
            Some(_) if column.heading == Heading::Build => Role::Name,
            Some(_) if column.heading == Heading::Comment => Role::Ignored,
            _ => classifier.role_from_cells(column).map_err(refusal)?,
        };
        classifier.roles.push(role);
    }
    classifier.refine_labels();
    classifier.refine_names();
    classifier.find_axes().map_err(refusal)?;
    let has_names = !classifier.with_role(&[Role::Name, Role::Axis]).is_empty();
    let is_long = classifier.is_long() && has_names;
    let decide = |(column, role): (&Column, Role)| match role {
        Role::Undecided if column.is_text() || is_long && is_auxiliary(column) => Role::Ignored,
        Role::Undecided => Role::Measurement,
        role => role,
    };
    let roles = Vec::from_iter(columns.iter().zip(classifier.roles).map(decide));
    // The roles in our own report are certain, so they need no notes.
    let guessed = columns.iter().zip(&roles).filter(|_| matrix.is_none());
    notes.extend(guessed.filter_map(|(column, role)| note(column, *role)));
    Ok(roles)
}

/// Whether a long table's column only describes its values, as `stddev` or `host` does.
fn is_auxiliary(column: &Column) -> bool {
    column.heading == Heading::Comment || heading::is_auxiliary(column.name)
}

/// A note for the user on a column of numbers that is no metric, or on text that is ignored.
fn note(column: &Column, role: Role) -> Option<String> {
    let name = match column.name {
        "" => (column.index + 1).to_string(),
        name => quoted(name),
    };
    let taking = |purpose| format!("taking column {name} to {purpose}");
    let doubtful = |purpose| taking(purpose) + "; if it is a measurement, rename it";
    let ignoring = |why| format!("passing over column {name}, which {why}");
    Some(match role {
        _ if column.is_empty() => return None,
        Role::Ignored if column.is_text() => ignoring("holds text"),
        Role::Ignored => ignoring("describes the row"),
        _ if column.is_text() => return None,
        Role::Label => doubtful("label the runs"),
        Role::Repetition => doubtful("number the samples"),
        Role::Name | Role::Axis => taking("tell metrics apart"),
        Role::Measurement | Role::Unit | Role::Better | Role::Undecided => return None,
    })
}

struct Classifier<'a> {
    layout: &'a Layout,
    columns: &'a [Column<'a>],
    roles: Vec<Role>,
    is_history: bool,
    /// The index of a long table's `value` column.
    value: Option<usize>,
    has_dates: bool,
    /// Whether it has the columns `step` and `metric`, like a report that has lost some others.
    has_steps: bool,
}

impl<'a> Classifier<'a> {
    fn is_long(&self) -> bool {
        self.value.is_some()
    }

    fn with_role(&self, wanted: &[Role]) -> Vec<&'a Column<'a>> {
        let is_wanted = |it: &&Column| wanted.contains(&self.roles[it.index]);
        self.columns.iter().filter(is_wanted).collect()
    }

    /// The label column that best identifies a run. A commit comes first, since each row may have a
    /// time or an id of its own.
    fn run_column(&self) -> Option<&'a Column<'a>> {
        let labels = self.with_role(&[Role::Label]);
        let date = labels.iter().find(|it| it.heading == Heading::Date);
        let starts_daily = |it: &Column| date.is_some_and(|date| axes::varies_within(date, it));
        let is_usable = |it: &&&Column| !it.is_empty() && !starts_daily(it);
        let usable = labels.iter().filter(is_usable);
        usable.min_by_key(|it| it.heading).copied()
    }

    fn grouping(&self, run: Option<&Column>, names: &[&Column]) -> Grouping {
        let is_measured = |it: &&Column| match self.roles[it.index] {
            Role::Undecided if self.is_long() || it.is_text() => false,
            Role::Undecided => matches!(it.heading, Heading::Other | Heading::Time),
            role => role == Role::Measurement,
        };
        let measured = Vec::from_iter(self.columns.iter().filter(is_measured));
        Grouping::new(self.layout, run.as_slice(), names, &measured)
    }

    /// Corrects two kinds of apparent label. A commit or a version that varies within each run is
    /// an axis. A run number that restarts for each commit numbers its samples.
    fn refine_labels(&mut self) {
        let labels = self.with_role(&[Role::Label]);
        let find = |heading| labels.iter().copied().find(|it| it.heading == heading);
        let run = find(Heading::Run).or(find(Heading::Date));
        for column in labels.iter().filter(|it| it.heading <= Heading::Id) {
            let may_count =
                |run: &Column| column.heading == Heading::Run && run.heading == Heading::Date;
            if run.is_some_and(|run| !may_count(run) && axes::varies_within(run, column)) {
                self.roles[column.index] = Role::Axis;
            }
        }
        let commit = find(Heading::Commit).filter(|it| self.roles[it.index] == Role::Label);
        if let Some((run, commit)) = find(Heading::Run).zip(commit)
            && axes::restarts(run, commit)
        {
            self.roles[run.index] = Role::Repetition;
        }
    }

    /// In a wide table with a row per run, a `name` column may name the run or its author rather
    /// than a benchmark.
    fn refine_names(&mut self) {
        let names = self.with_role(&[Role::Name, Role::Axis]);
        let (&[column], false) = (&names[..], self.is_long()) else {
            return;
        };
        if column.heading != Heading::Name || count_distinct(column.texts()) < 2 {
            return;
        }
        let run = self.run_column();
        let rows = self.grouping(run, &[]);
        let is_of_commits = !rows.has_repeats && run.is_some_and(|it| it.heading < Heading::Run);
        if rows.is_unique_per_series(column) {
            let is_of_runs = is_counter_column(column)
                || !rows.has_repeats && rows.run_count >= MIN_REGULAR_RUNS;
            if is_of_commits || is_of_runs && !rows.level_depends_on(column, LARGE_CHANGE) {
                self.roles[column.index] = Role::Label;
            }
        } else if !rows.has_repeats && !rows.alternates(column) {
            let is_ambiguous = self.is_history && column.name.eq_ignore_ascii_case("name");
            if is_of_commits || is_ambiguous && rows.count_revisits(column) > 0 {
                self.roles[column.index] = Role::Ignored;
            }
        }
    }

    /// Finds the axes and the repetition counters. It decides one column at a time, so that a
    /// column which merely follows from an axis does not become another.
    fn find_axes(&mut self) -> Result<(), String> {
        let (run, names) = (self.run_column(), self.with_role(&[Role::Name, Role::Axis]));
        let mut rows = self.grouping(run, &names);
        let is_row_per_run = !rows.has_repeats
            && run.is_some_and(|it| self.is_history || it.heading < Heading::Run || has_days(it));
        if !rows.has_repeats && !is_row_per_run {
            // Each sample has its own time or number, which says nothing of runs.
            rows = self.grouping(None, &names);
        }
        let is_bare = !self.is_long() && names.is_empty() && rows.run_count == 1;
        let mut candidates = self.with_role(&[Role::Undecided, Role::Label]);
        candidates.retain(|it| {
            self.roles[it.index] == Role::Undecided
                || matches!(it.heading, Heading::Version | Heading::Build | Heading::Id)
                    && run.is_some_and(|run| run.index != it.index)
        });
        candidates.sort_by_cached_key(|it| match it.heading {
            Heading::Setting => 0,
            Heading::Comment | Heading::Repetition => 2,
            _ => 2 - usize::from(it.is_text()),
        });
        for column in candidates {
            let is_setting = column.heading == Heading::Setting;
            let precedes_value = self.value.is_some_and(|it| column.index < it);
            let is_key = is_setting || precedes_value || self.is_long() && column.is_text();
            let role = &mut self.roles[column.index];
            let is_counter = || match column.heading {
                // Where no run has two rows, there is nothing to count but the rows.
                Heading::Repetition if column.is_whole() => {
                    is_counter_column(column)
                        && (!is_row_per_run || rows.count_revisits(column) == 0)
                }
                _ => {
                    (column.is_text() || is_key && !is_setting)
                        && rows.run_count == 1
                        && rows.is_unique_per_series(column)
                        && count_distinct(column.texts()) > 2
                        && is_counter_column(column)
                        && !rows.level_depends_on(column, LARGE_CHANGE)
                }
            };
            if is_counter() {
                if *role == Role::Undecided {
                    *role = Role::Repetition;
                }
                continue;
            }
            let is_axis = if is_row_per_run {
                let may_name = (is_key || column.is_text()) && column.heading != Heading::Comment;
                may_name && *role == Role::Undecided && rows.alternates(column)
            } else {
                // Without names or labels, a text column is an axis only if its values cycle.
                let is_comment = || column.heading == Heading::Comment || !is_cyclic(column);
                !(is_bare && !is_setting && column.is_text() && is_comment())
                    && rows.is_axis(column, is_key)
            };
            if !is_axis {
                continue;
            }
            if self.is_history && run.is_none() && rows.count_revisits(column) == 0 {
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
                && !rows.level_depends_on(column, SMALL_CHANGE)
            {
                *role = Role::Repetition;
                continue;
            }
            *role = Role::Axis;
            rows.split_by(column);
        }
        Ok(())
    }
}
