//! Finds a result's baseline in a Profile, by the name and the source of its indicator.

use benchfold_events::{Fingerprint, MetricResult, Parameters, Profile, Run, Unit};
use itertools::Itertools;

use crate::inspect::scenario_of;
use crate::status::truncate_to;
use crate::template::pairs;

const MAX_NAME_LENGTH: usize = 300;

/// As in `load/rps{clients=8}`.
pub(crate) fn indicator_name(result: &MetricResult) -> String {
    let slash = if result.step.is_empty() { "" } else { "/" };
    let cell = suffix(&result.parameters);
    let name = format!("{}{slash}{}{cell}", result.step, result.metric);
    if name.len() <= MAX_NAME_LENGTH {
        return name;
    }
    let digest = Fingerprint::of(&name);
    format!("{}{digest}", truncate_to(name, MAX_NAME_LENGTH))
}

fn suffix(cell: &Parameters) -> String {
    match pairs(cell).join(",") {
        pairs if pairs.is_empty() => pairs,
        pairs => format!("{{{pairs}}}"),
    }
}

/// The step and metric in the name of an indicator of `cell`, unless the name was shortened.
pub(crate) fn step_and_metric<'a>(name: &'a str, cell: &Parameters) -> Option<(&'a str, &'a str)> {
    let rest = name.strip_suffix(&suffix(cell))?;
    let is_of_other_cell = rest.ends_with('}') && rest.contains('=');
    (rest.split_once('/')).filter(|_| name.len() <= MAX_NAME_LENGTH && !is_of_other_cell)
}

pub(crate) fn source_of(run: &Run) -> String {
    match scenario_of(run) {
        Some(scenario) => format!("scenario/{scenario}"),
        None => format!("run/{}", run.meta.name),
    }
}

/// The baseline samples that `run` is compared with and their unit, by indicator.
pub(crate) fn baselines<'a>(
    profile: &'a Profile,
    run: &Run,
) -> impl Iterator<Item = (&'a str, (&'a [f64], &'a Unit))> {
    let source = source_of(run);
    let indicators = profile.status.iter().flat_map(|status| &status.indicators);
    let own = indicators.filter(move |it| it.source == source);
    own.filter_map(|it| Some((&*it.name, (&*it.baseline.as_ref()?.samples, &it.unit))))
}

/// Whether the Profile had no room for some indicators of the last Run of this one's source.
pub(crate) fn is_full(profile: &Profile, run: &Run) -> bool {
    let mut publishers = profile.status.iter().flat_map(|status| &status.publishers);
    publishers.any(|it| it.left_out > 0 && it.source == source_of(run))
}
