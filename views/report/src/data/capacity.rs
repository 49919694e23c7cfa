//! What a capacity test has found: in words, and each objective's values at each load.

use std::collections::BTreeMap;

use benchfold_events::{
    Capacity, CellCapacity, MetricResult, Objective, Parameters, ScenarioSpec, Step, Summary, Unit,
    glob_matches, json_number,
};
use benchfold_machine::is_steering;

use super::Report;
use super::results::label;

/// A title, and a sentence for each build and cell.
pub(crate) fn describe(spec: &ScenarioSpec, summary: &Summary) -> Option<(String, Vec<String>)> {
    let name = &spec.capacity.as_ref()?.parameter;
    let sentence = |it: &CellCapacity| {
        let (value, limit) = (json_number(it.value), &it.limited_by);
        let fails_at = it.fails_at.map(json_number).map(|it| format!("At {it}"));
        let fails_at =
            fails_at.unwrap_or_else(|| "Its trials ran out, and at some loads".to_owned());
        let text = match it.fails_at {
            Some(from) if it.value == 0.0 => {
                format!(
                    "none. Even {name}={}, the lowest load, does not pass",
                    json_number(from)
                )
            }
            None if limit == "to" => format!("at least {name}={value}, the highest load to try"),
            _ if limit.starts_with("step ") => format!("{name}={value}. {fails_at}, {limit} fails"),
            _ if it.unmeasured => {
                format!("{name}={value}. {fails_at}, objective {limit} has no value")
            }
            _ => format!("{name}={value}. {fails_at}, objective {limit} gives way"),
        };
        let is_own = |own: &&MetricResult| {
            own.metric == Capacity::METRIC
                && (&own.build, &own.parameters) == (&it.build, &it.parameters)
        };
        let text = match summary
            .results
            .iter()
            .find(is_own)
            .filter(|it| it.min < it.max)
        {
            Some(all) => format!(
                "{text}. That is the middle of {} repetitions, which gave from {} to {}",
                all.count, all.min, all.max
            ),
            None => text,
        };
        match label(&it.parameters, it.build.as_deref()) {
            group if group.is_empty() => text,
            group => format!("{group}: {text}"),
        }
    };
    let lines = Vec::from_iter(summary.capacity.iter().map(sentence));
    (!lines.is_empty()).then(|| (format!("Capacity: the highest {name} that holds"), lines))
}

/// The samples of one objective's metric in one build and cell.
pub(crate) struct LoadCurve<'a> {
    pub(crate) title: String,
    pub(crate) objective: &'a Objective,
    pub(crate) capacity: &'a CellCapacity,
    pub(crate) unit: Unit,
    /// Each load that was tried, from the lowest. One at which a step failed may have no samples.
    pub(crate) loads: Vec<(f64, Vec<f64>)>,
}

impl Report {
    /// A curve for each build and cell, and each metric that an objective limits.
    pub(crate) fn load_curves(&self) -> Vec<LoadCurve<'_>> {
        let (spec, summary) = (&*self.spec, &self.status.summary);
        let Some(name) = spec.capacity.as_ref().map(|it| &it.parameter) else {
            return Vec::new();
        };
        let mut curves = Vec::new();
        for capacity in &summary.capacity {
            let group = (capacity.build.as_ref(), capacity.parameters.clone());
            let choices = self.status.progress.choices.iter();
            let choices = Vec::from_iter(
                choices.filter(|it| it.outcome.is_some() && self.group_of(it) == group),
            );
            let failed = choices.iter().filter(|it| it.is_unmeasured());
            // Loads are positive, so their bits are in their order.
            let failed =
                BTreeMap::from_iter(failed.filter_map(|it| Some((it.load?.to_bits(), Vec::new()))));
            for objective in self
                .status
                .progress
                .objectives(spec)
                .iter()
                .filter(|it| is_steering(spec, it))
            {
                let mut metrics = BTreeMap::new();
                let mut add = |metric: &str, unit: &Unit, load: Option<f64>, samples: &[f64]| {
                    let (_, loads) = metrics
                        .entry(metric.to_owned())
                        .or_insert_with(|| (unit.clone(), failed.clone()));
                    loads.entry(load?.to_bits()).or_default().extend(samples);
                    Some(())
                };
                for choice in &choices {
                    for query in choice
                        .queries
                        .iter()
                        .filter(|it| it.objective == objective.name)
                    {
                        add(
                            &query.objective,
                            &Unit::default(),
                            choice.load,
                            &[query.value],
                        );
                    }
                }
                let pattern = objective.metric.as_ref().unwrap_or(&objective.name);
                for result in summary.results.iter().filter(|_| objective.query.is_none()) {
                    let is_meant = |it: &Step| {
                        it.name == result.step
                            && objective
                                .step
                                .as_ref()
                                .map_or(!it.service, |name| *name == it.name)
                    };
                    if !glob_matches(pattern, &result.metric) || !spec.steps.iter().any(is_meant) {
                        continue;
                    }
                    let mut cell: Parameters = result.parameters.clone();
                    let load = cell.0.remove(name).and_then(|it| it.as_f64());
                    if load.is_some() && (result.build.as_ref(), cell) == group {
                        add(
                            &format!("{} {}", result.step, result.metric),
                            &result.unit,
                            load,
                            &result.samples,
                        );
                    }
                }
                let of = label(&capacity.parameters, capacity.build.as_deref());
                curves.extend(metrics.into_iter().map(|(metric, (unit, loads))| {
                    LoadCurve {
                        title: format!("{metric} {of}").trim_end().to_owned(),
                        objective,
                        capacity,
                        unit,
                        loads: Vec::from_iter(
                            loads
                                .into_iter()
                                .map(|(bits, it)| (f64::from_bits(bits), it)),
                        ),
                    }
                }));
            }
        }
        curves
    }
}
