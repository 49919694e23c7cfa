//! A Run's best cells, in words.

use std::collections::BTreeSet;

use benchfold_events::{
    BestCell, BestMetric, Better, Judgement, Parameters, ScenarioSpec, Summary,
};
use itertools::Itertools;

use super::results::label;
use crate::values::parameters::pairs;
use crate::values::quantity::{Quantity, share};

/// An axis with a smaller share is not named.
const MIN_SHARE: f64 = 0.1;

/// What the best cells were chosen by, and a sentence for each.
pub(crate) fn describe(
    spec: &ScenarioSpec,
    summary: &Summary,
    judgement: &Judgement,
) -> Option<(String, Vec<String>)> {
    let by = spec.best.as_ref()?;
    let direction = match by.better {
        Better::Lower => "lowest",
        Better::Higher => "highest",
    };
    let mut title = format!("Best: {direction} {} of step {}", by.metric, by.step);
    let mut lines = Vec::from_iter(summary.best.iter().map(|it| best_sentence(it, by)));
    if spec.search.is_some() {
        title += ", of the cells that were tried";
        lines = Vec::from_iter(
            summary
                .best
                .iter()
                .zip(lines)
                .map(|(best, line)| line + &search_notes(best)),
        );
    }
    if by.within_objectives && !judgement.objectives.is_empty() {
        title += ", within the objectives";
        let group = |build: &Option<String>, cell: &Parameters| {
            let any_marked = spec.matrix.iter().any(|axis| axis.optimize);
            let is_fixed = |name: &String| {
                spec.matrix
                    .iter()
                    .any(|it| it.name == *name && !it.optimize)
            };
            let mut fixed = cell.clone();
            fixed.0.retain(|name, _| any_marked && is_fixed(name));
            label(&fixed, build.as_deref())
        };
        let won = BTreeSet::from_iter(
            summary
                .best
                .iter()
                .map(|it| group(&it.build, &it.parameters)),
        );
        let measured = summary
            .results
            .iter()
            .filter(|it| it.step == by.step && it.metric == by.metric);
        let groups = measured.map(|it| group(&it.build, &it.parameters)).unique();
        lines.extend(groups.filter(|it| !won.contains(it)).map(|group| {
            let colon = if group.is_empty() { "" } else { ": " };
            format!("{group}{colon}no cell meets the objectives")
        }));
    }
    (!lines.is_empty()).then_some((title, lines))
}

fn search_notes(best: &BestCell) -> String {
    let mut notes = match best.verified {
        0 => ". The search did not get to measure it again, so its value may be lucky".to_owned(),
        1 => ". Its value is that of 1 trial after it was chosen".to_owned(),
        count => format!(". Its value is the mean of {count} trials after it was chosen"),
    };
    if best.verified > 0 && best.tied {
        notes += "; the other's may be lucky";
    }
    let large = best.importance.iter().filter(|it| it.share >= MIN_SHARE);
    let large = large
        .map(|it| format!("{} {:.0}%", it.name, it.share * 100.0))
        .join(", ");
    match best.importance.len() {
        0 => {}
        _ if large.is_empty() => notes += ". No axis mattered more than the noise",
        1 => {}
        _ => notes += &format!(". Axes that mattered, by their estimated share: {large}"),
    }
    notes
}

fn best_sentence(best: &BestCell, by: &BestMetric) -> String {
    let with = |cell, value| format!("{} with {}", pairs(cell), Quantity::new(value, &best.unit));
    let build = best.build.as_ref().map(|name| format!("{name}: "));
    let mut line = build.unwrap_or_default() + &with(&best.parameters, best.value);
    if let Some((cell, mean)) = best.runner_up.as_ref().zip(best.runner_up_value) {
        let other = with(cell, mean);
        line += &match best.tied {
            true => format!(", but these samples cannot tell it apart from {other}"),
            false => format!(", clearly ahead of {other}"),
        };
        // A search measures its best cell again, which may then fall behind.
        let is_ahead = match by.better {
            Better::Lower => best.value < mean,
            Better::Higher => best.value > mean,
        };
        if mean != 0.0 && is_ahead {
            let lead = share(((best.value - mean) / mean).abs());
            line += &format!(". The lead is {lead} in {}", by.metric);
        }
    }
    let rejected = best.rejected.iter();
    let rejected = rejected.map(|it| {
        let how = if it.objective.starts_with("step ") {
            "has also failed, in"
        } else {
            "misses"
        };
        format!("{} {how} {}", with(&it.parameters, it.value), it.objective)
    });
    let more = (best.more_rejected > 0).then(|| format!("and {} more", best.more_rejected));
    match rejected.chain(more).join("; ") {
        rejected if rejected.is_empty() => line,
        rejected => format!("{line}. Better, but ruled out: {rejected}"),
    }
}
