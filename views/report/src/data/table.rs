//! A step's results as a table: a row for each, or a column for each value of one axis.

use std::collections::BTreeMap;

use benchfold_events::Grade;
use itertools::Itertools;

use super::results::{Row, StepResults, combination, leading};
use super::verdict;
use super::view::{Columns, Statistic};
use crate::values::badge::{Badge, Tone};
use crate::values::grid::{Cell, Grid, Heading};
use crate::values::parameters::text;
use crate::values::quantity::{self, Quantity, interval, percent, share};

impl StepResults<'_> {
    /// A table of at most `limit` results, and a note if some are left out.
    pub(crate) fn grid(&self, limit: usize) -> (Grid, Option<String>) {
        self.grid_of(&self.rows, limit)
    }

    /// The same, of the decisive metrics alone if there are any.
    pub(crate) fn decisive_grid(&self, limit: usize) -> (Grid, Option<String>) {
        match Vec::from_iter(self.rows.iter().filter(|it| it.is_decisive).copied()) {
            rows if rows.is_empty() => self.grid(limit),
            rows => self.grid_of(&rows, limit),
        }
    }

    fn grid_of(&self, rows: &[Row], limit: usize) -> (Grid, Option<String>) {
        let (shown, all) = (leading(rows, limit), self.rows.len());
        let order = match shown.len() < rows.len() {
            true => "The failing ones and the largest changes come first.",
            false => "They decided nothing.",
        };
        let note = format!(
            "Rows not shown: {} of {all}. {order} --metric picks others, and CSV and JSON have all.",
            all - shown.len()
        );
        let grid = match &self.selection.columns {
            Some(columns) => self.side_by_side(&shown, columns),
            None => self
                .list(&shown)
                .without(|it| matches!(it, Heading::Fixed("Base"))),
        };
        (grid, (shown.len() < all).then_some(note))
    }

    pub(crate) fn list(&self, shown: &[Row]) -> Grid {
        let statistic = self.selection.statistic;
        let rows = shown.iter().map(|row| {
            let names = names(row, &self.axes, true).into_iter().map(Cell::text);
            names.chain(cells(row, statistic)).collect()
        });
        let change = if statistic == Statistic::Mean {
            "Change"
        } else {
            "Change of mean"
        };
        #[rustfmt::skip]
        let figures = [
            "N", "Base", statistic.title(), "95% CI", "Min", "Max", "Pods", change, "90% interval", "", "",
            "Missed bound", "Noise", "Detects",
        ];
        let headings = name_headings(&self.axes).chain(figures.map(Heading::Fixed));
        Grid::new(headings.collect(), without_repeated_metrics(rows.collect()))
    }

    fn side_by_side(&self, shown: &[Row], columns: &Columns) -> Grid {
        let statistic = self.selection.statistic;
        let mut axes = self.axes.clone();
        axes.retain(|it| *columns != Columns::Axis((*it).clone()));
        let column = |Row { result, .. }: &Row| match columns {
            Columns::Builds => result.build.clone(),
            Columns::Axis(axis) => {
                (result.parameters.0.get(axis)).map(|it| format!("{axis}={}", text(it)))
            }
        };
        // In the order of all rows, which is that of the spec.
        let used = shown.iter().map(column).counts();
        let values = self.rows.iter().map(column).unique();
        let values = Vec::from_iter(values.filter(|it| used.contains_key(it)));
        let places = BTreeMap::from_iter(values.iter().zip(0..));
        let (mut rows, mut indexes) = (Vec::<Vec<Cell>>::new(), BTreeMap::new());
        for row in shown {
            let names = names(row, &axes, *columns != Columns::Builds);
            let first = names.len() + 1;
            let index = *indexes.entry(names).or_insert_with_key(|names| {
                let names = names.iter().map(|it| Cell::text(it.as_ref()));
                let pods = Cell::text(combination(row.result));
                rows.push(
                    names
                        .chain([pods])
                        .pad_using(first + 2 * values.len(), |_| Cell::Empty)
                        .collect(),
                );
                rows.len() - 1
            });
            let mut value = Quantity::new(statistic.of(row.result), &row.result.unit).to_string();
            // Beside the base's value, a change must be that between the two.
            let change = change_text(row).and_then(|of_mean| match statistic {
                Statistic::Mean => Some(of_mean),
                _ => Some(quantity::change(
                    statistic.of(row.base?),
                    statistic.of(row.result),
                )),
            });
            value.extend(change.map(|it| format!(" ({it})")));
            let at = first + 2 * places[&column(row)];
            rows[index][at] = Cell::number(Some(value));
            rows[index][at + 1] = Cell::badge(finding(row).or(best(row)));
        }
        let values = values.iter().flat_map(|it| {
            let statistic = statistic.name();
            let name = it
                .as_ref()
                .map_or(statistic.to_owned(), |it| format!("{it} {statistic}"));
            [name, String::new()].map(Heading::Value)
        });
        let headings = name_headings(&axes)
            .chain([Heading::Fixed("Pods")])
            .chain(values);
        Grid::new(headings.collect(), without_repeated_metrics(rows))
    }
}

fn name_headings(axes: &[&String]) -> impl Iterator<Item = Heading> {
    let axes = axes.iter().map(|it| Heading::Axis(it.to_string()));
    itertools::chain!([Heading::Fixed("Metric")], axes, [Heading::Fixed("Build")])
}

fn names(Row { result, .. }: &Row, axes: &[&String], with_build: bool) -> Vec<Option<String>> {
    let cell = axes.iter().map(|it| result.parameters.0.get(*it).map(text));
    let build = result.build.clone().filter(|_| with_build);
    itertools::chain!([Some(result.metric.clone())], cell, [build]).collect()
}

fn without_repeated_metrics(mut rows: Vec<Vec<Cell>>) -> Vec<Vec<Cell>> {
    for at in (1..rows.len()).rev() {
        if rows[at][0] == rows[at - 1][0] {
            rows[at][0] = Cell::Empty;
        }
    }
    rows
}

/// A missed target, or else what a comparison found, or else why it could not be judged.
fn finding(row: &Row) -> Option<Badge> {
    let missed = row
        .target
        .and_then(|(check, it)| verdict::miss(check, it).map(|_| check.result));
    let found = row.change.and_then(|it| it.finding).map(Badge::from);
    missed
        .map(Badge::from)
        .or(found)
        .or(row.unmet().map(Grade::into))
}

fn change_text(row: &Row) -> Option<String> {
    let from_zero = row
        .is_from_zero()
        .then(|| quantity::change(0.0, row.result.mean));
    row.change.map(|it| percent(it.size)).or(from_zero)
}

/// With the value that was judged, if the table shows another.
fn miss(row: &Row, statistic: Statistic) -> Option<String> {
    let (check, objective) = row.target?;
    let (bound, by) = verdict::miss(check, objective)?;
    let [judged, shown] = [check.value?, statistic.of(row.result)]
        .map(|it| Quantity::new(it, &check.unit).to_string());
    Some(match judged == shown {
        true => format!("{bound} by {by}"),
        false => format!("{judged} is {bound} by {by}"),
    })
}

fn best(row: &Row) -> Option<Badge> {
    row.is_best.then(|| Badge::new("best", Tone::Best))
}

fn cells(row: &Row, statistic: Statistic) -> [Cell; 14] {
    let (result, change) = (row.result, row.change);
    let value = Quantity::new(statistic.of(result), &result.unit);
    let margin = (statistic.interval(result)).map(|it| value.margin(it.1 - result.mean));
    let (noise, detectable) = change.and_then(|it| it.noise).unzip();
    let extreme = |it: Statistic| {
        (result.count > 1 && it != statistic).then(|| Quantity::new(it.of(result), &result.unit))
    };
    [
        Cell::number(Some(result.count)),
        Cell::number(row.base.map(|it| Quantity::new(statistic.of(it), &it.unit))),
        Cell::number(Some(value)),
        Cell::number(margin.map(|margin| format!("± {margin}"))),
        Cell::number(extreme(Statistic::Min)),
        Cell::number(extreme(Statistic::Max)),
        Cell::text(combination(result)),
        Cell::number(change_text(row)),
        Cell::number(change.and_then(|it| it.interval).map(interval)),
        Cell::badge(finding(row)),
        Cell::badge(best(row)),
        Cell::text(miss(row, statistic)),
        Cell::number(noise.map(share)),
        Cell::number(detectable.map(share)),
    ]
}
