//! CSV with a row per sample, as `benchfold report` writes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::Unit;

use super::layout::{Layout, is_label};
use super::{RunsError, Series};

/// Columns that do not tell one series from another.
const ASIDES: [&str; 5] = ["metric", "value", "unit", "repetition", "node"];

/// Each row's name repeats the headings, so a small file could otherwise ask for gigabytes.
const MOST_NAMES_MIB: usize = 128;

/// What a column adds to a name, in the order in which it comes there.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Step,
    Build,
    Axis,
}

/// Each with its index. Sorted, so that the order of the columns is no part of a name.
fn naming_columns(header: &[String]) -> Vec<(Role, &String, usize)> {
    let columns = header.iter().enumerate().filter_map(|(index, column)| {
        let role = match &*column.to_ascii_lowercase() {
            "step" => Role::Step,
            "build" => Role::Build,
            name if name.is_empty() || is_label(name) || ASIDES.contains(&name) => return None,
            _ => Role::Axis,
        };
        Some((role, column, index))
    });
    let mut columns = Vec::from_iter(columns);
    columns.sort();
    columns
}

/// A series for each metric, step, build and cell, named as in `load/clients=8/qps`.
pub(super) fn series(
    layout: &Layout,
    metric: usize,
    values: Vec<f64>,
) -> Result<Vec<Series>, RunsError> {
    let (mut all, mut places) = (Vec::<(Series, Vec<Arc<str>>)>::new(), BTreeMap::new());
    let naming = naming_columns(&layout.header.cells);
    let mut name_bytes = 0;
    for (row, value) in layout.runs.iter().zip(values) {
        let cells = || {
            let cells = layout.header.cells.iter().zip(&row.cells);
            cells.filter(|(column, cell)| !column.is_empty() && !cell.is_empty())
        };
        let parts = naming.iter().filter_map(|(role, column, index)| {
            let cell = row.cells.get(*index).filter(|it| !it.is_empty())?;
            Some(match role {
                Role::Step | Role::Build => cell.clone(),
                Role::Axis => format!("{column}={cell}"),
            })
        });
        let name = Vec::from_iter(parts.chain(row.cells.get(metric).cloned())).join("/");
        name_bytes += name.len();
        if name_bytes > MOST_NAMES_MIB << 20 {
            let cause = format!(
                "the samples' names, with their headings, pass the limit of {MOST_NAMES_MIB} MiB"
            );
            return Err(RunsError::at(row.line, cause));
        }
        let place = *places.entry(name.clone()).or_insert(all.len());
        if place == all.len() {
            let unit = cells().find(|(column, _)| column.eq_ignore_ascii_case("unit"));
            let series = Series {
                name,
                unit: Unit(unit.map(|(_, unit)| unit.clone()).unwrap_or_default()),
                ..Series::default()
            };
            all.push((series, Vec::new()));
        }
        let label = cells().find(|(column, _)| is_label(column));
        all[place].0.values.push(value);
        all[place].1.push(label.map_or("", |(_, it)| it).into());
    }
    let labelled = |(series, labels): (Series, Vec<Arc<str>>)| Series {
        labels: labels.into(),
        ..series
    };
    Ok(all.into_iter().map(labelled).collect())
}
