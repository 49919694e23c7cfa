//! Wide CSV: a row for each build and cell, and a column for each metric, in base units.

use std::collections::HashMap;
use std::io::Write;

use benchfold_events::MetricResult;
use benchfold_samples::ReportColumns;
use itertools::Itertools;

use super::csv::{axes, cell_values, escape_formula};
use crate::Report;
use crate::data::caveats::is_of_worst_pod;
use crate::values::groups::group_by;

const FIRST: [&str; 2] = ["run", "build"];
const LAST: [&str; 2] = ["statistic", "samples"];

pub(crate) fn write(reports: &[Report], out: &mut dyn Write) -> csv::Result<()> {
    let axes = axes(reports);
    let results = reports.iter().flat_map(Report::shown_results);
    let metrics = results.map(heading).unique().collect_vec();
    let columns = HashMap::<_, usize>::from_iter(metrics.iter().zip(0..));
    let axis_heading = |axis: &&str| match LAST.iter().any(|it| it.eq_ignore_ascii_case(axis)) {
        true => format!("{}{axis}", ReportColumns::AXIS_PREFIX),
        false => escape_formula(&ReportColumns::heading(axis)),
    };
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(itertools::chain!(
        FIRST.map(String::from),
        axes.iter().map(axis_heading),
        LAST.map(String::from),
        metrics.iter().map(|it| escape_formula(it)),
    ))?;
    for report in reports {
        let statistic = report.selection.statistic;
        // As JSON, `1` and `"1"` are two cells.
        let cell =
            |it: &&MetricResult| (it.build.clone(), serde_json::to_string(&it.parameters).ok());
        for results in &group_by(report.shown_results(), cell) {
            let first = results[0];
            let mut values = vec![String::new(); metrics.len()];
            for it in results {
                values[columns[&heading(it)]] = statistic.of(it).to_string();
            }
            let fewest = results.iter().map(|it| it.count).min().unwrap_or_default();
            writer.write_record(itertools::chain!(
                [
                    &report.meta().name,
                    first.build.as_deref().unwrap_or_default()
                ]
                .map(escape_formula),
                cell_values(&axes, first),
                [statistic.name().to_owned(), fewest.to_string()],
                values,
            ))?;
        }
    }
    Ok(writer.flush()?)
}

/// As in `load/p99 (s)`.
fn heading(result: &MetricResult) -> String {
    let mut heading = format!("{}/{}", result.step, result.metric);
    heading.extend((!result.unit.0.is_empty()).then(|| format!(" ({})", result.unit)));
    heading.extend(is_of_worst_pod(result).then_some(" [worst pod]"));
    heading
}
