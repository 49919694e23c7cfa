//! Tidy CSV: a row for each sample, in base units.

use std::collections::BTreeMap;
use std::io::Write;

use benchfold_events::MetricResult;
use benchfold_machine::good_direction;
use benchfold_samples::ReportColumns;
use benchfold_text::safe_line;
use itertools::Itertools;

use crate::Report;
use crate::data::jobs::placement;
use crate::data::results::combination;
use crate::values::parameters::text;
use crate::values::quantity::direction;

pub(crate) fn write(reports: &[Report], out: &mut dyn Write) -> csv::Result<()> {
    let axes = axes(reports);
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(itertools::chain!(
        ReportColumns::FIRST.map(String::from),
        (axes.iter()).map(|it| escape_formula(&ReportColumns::heading(it))),
        ReportColumns::LAST.map(String::from),
    ))?;
    for report in reports {
        let jobs = report.jobs.iter();
        let jobs = jobs.filter_map(|job| Some((placement(job)?.index, job)));
        let jobs = BTreeMap::from_iter(jobs);
        let created = report.meta().created.format("%FT%T%.3fZ").to_string();
        for result in report.shown_results() {
            let build = result.build.as_deref().unwrap_or_default();
            let names = [report.meta().name.as_str(), &result.step, build].map(escape_formula);
            let names = Vec::from_iter(names.into_iter().chain(cell_values(&axes, result)));
            let better = direction(good_direction(&report.spec, result));
            let mut indexes = result.jobs.iter();
            for value in &result.samples {
                let job = indexes.next().and_then(|index| jobs.get(&index));
                let repetition = job.and_then(|job| placement(job)).map(|it| it.repetition);
                let nodes = job.and_then(|job| Some(job.status.as_ref()?.nodes.join(" ")));
                let sample = [
                    (repetition.filter(|it| *it > 0)).map_or(String::new(), |it| it.to_string()),
                    escape_formula(&result.metric),
                    value.to_string(),
                    escape_formula(&result.unit.0),
                    escape_formula(&nodes.unwrap_or_default()),
                    better.to_owned(),
                    created.clone(),
                    combination(result).unwrap_or_default().to_owned(),
                ];
                writer.write_record(names.iter().chain(&sample))?;
            }
        }
    }
    Ok(writer.flush()?)
}

pub(super) fn axes(reports: &[Report]) -> Vec<&str> {
    let axes = reports.iter().flat_map(|report| report.spec.cell_names());
    axes.map(String::as_str).unique().collect()
}

pub(super) fn cell_values(axes: &[&str], result: &MetricResult) -> impl Iterator<Item = String> {
    let values = axes.iter().map(|axis| result.parameters.0.get(*axis));
    values.map(|value| escape_formula(&value.map(text).unwrap_or_default()))
}

/// `text` on one line, and such that a spreadsheet does not take it for a formula.
pub fn escape_formula(text: &str) -> String {
    let text = safe_line(text);
    let is_number = text.parse().is_ok_and(f64::is_finite);
    match text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number {
        true => format!("'{text}"),
        false => text,
    }
}
