//! Checks a Scenario's matrix, builds, exclusions and `forEach`.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{FieldError, FieldPath, Scale, ScenarioSpec, Step};

use super::search::MAX_NUMBER;
use crate::rules;
use crate::rules::refuse;
use crate::strategy::listed_axes;
use crate::template::as_text;

const MAX_CELLS: u64 = ScenarioSpec::MAX_CELLS as u64;
const MAX_EXCLUSIONS: usize = 100;

pub(super) fn check_ranges(spec: &ScenarioSpec) -> Result<(), FieldError> {
    for (index, (axis, is_searched)) in spec.searched_axes().enumerate() {
        let (Some(range), path) = (axis.range, FieldPath::spec().field("matrix").item(index))
        else {
            continue;
        };
        if !axis.values.is_empty() {
            return refuse(
                &path,
                "range",
                "stands for the values; give one or the other",
            );
        }
        let (is_log, step) = (range.scale == Scale::Log, range.step);
        let needs_step = step.is_none() && !is_log && !is_searched && !range.has_whole_ends();
        let rules = [
            (range.to < range.from, "to", "is below `from`"),
            (range.from < -MAX_NUMBER, "from", "must be at least -1e15"),
            (range.to > MAX_NUMBER, "to", "must be at most 1e15"),
            (
                is_log && range.from < 1.0 / MAX_NUMBER,
                "from",
                "must be above 0 on a log scale",
            ),
            (
                is_log && step.is_some_and(|it| it <= 1.0),
                "step",
                "is a factor on a log scale, and must be above 1",
            ),
            (
                step.is_some_and(|it| it < 1.0 / MAX_NUMBER),
                "step",
                "must be above 0",
            ),
            (
                needs_step,
                "step",
                "is needed, as the ends are not whole numbers",
            ),
        ];
        let (path, count) = (path.field("range"), range.count());
        rules::check(&path, rules)?;
        if !is_searched && count > MAX_CELLS as f64 {
            return Err(path.error(format!(
                "has {count} values, and the limit is {MAX_CELLS}; give a `step`, or let a `search` choose among them"
            )));
        }
    }
    Ok(())
}

/// Returns the number of listed cells, without building any.
pub(super) fn check_axes(spec: &ScenarioSpec) -> Result<u32, FieldError> {
    let matrix = FieldPath::spec().field("matrix");
    let sizes = listed_axes(spec)
        .filter(|it| it.1)
        .map(|it| it.0.values.len().max(usize::from(it.0.range.is_some())) as u64);
    let combinations = sizes.fold(1, u64::saturating_mul);
    if combinations > MAX_CELLS {
        let count = match combinations {
            u64::MAX => "countless".to_owned(),
            count => count.to_string(),
        };
        return Err(matrix.error(format!("has {count} cells, and the limit is {MAX_CELLS}")));
    }
    check_unique("axis", spec.matrix.iter().map(|it| &it.name), &matrix)?;
    for (index, axis) in spec.matrix.iter().enumerate() {
        let (path, name) = (matrix.item(index), &axis.name);
        if name.is_empty() {
            return Err(path.field("name").error("is empty"));
        }
        if axis.values.is_empty() {
            let cause = format!("the axis `{name}` is empty; give it at least one value");
            return refuse(&path, "values", &cause);
        }
        rules::check_len(&axis.values, ScenarioSpec::MAX_CELLS, &path.field("values"))?;
        if let Some((index, value)) = first_duplicate(axis.values.iter().map(as_text)) {
            return Err(path.field("values").item(index).error(format!(
                "duplicate value {value} in the axis `{name}`; use `repetitions` to repeat"
            )));
        }
        if axis.optimize && spec.best.is_none() {
            return refuse(&path, "optimize", "needs `best`, to say by which metric");
        }
    }
    Ok(combinations as u32)
}

pub(super) fn check_builds(spec: &ScenarioSpec) -> Result<(), FieldError> {
    let builds = FieldPath::spec().field("builds");
    check_unique("build", spec.builds.iter().map(|it| &it.name), &builds)?;
    let axes = BTreeSet::from_iter(spec.matrix.iter().map(|axis| &axis.name));
    for (index, build) in spec.builds.iter().enumerate() {
        if build.name.is_empty() {
            return Err(builds.item(index).field("name").error("is empty"));
        }
        if let Some(axis) = build.parameters.0.keys().find(|it| axes.contains(it)) {
            let path = builds.item(index).field("parameters").field(axis);
            return Err(path.error("is also an axis of the matrix; set it in one of the two"));
        }
    }
    Ok(())
}

pub(super) fn check_for_each(spec: &ScenarioSpec) -> Result<(), FieldError> {
    let axes = spec.matrix.iter().map(|axis| &*axis.name);
    let axes = BTreeSet::from_iter(axes.chain([Step::BUILD]));
    for (step, path) in spec.all_steps().filter(|it| !it.0.for_each.is_empty()) {
        let path = path.field("forEach");
        if spec.steps.iter().any(|it| it.name == step.name) {
            let cause = "is for setup and teardown; a step here runs in every trial already";
            return Err(path.error(cause));
        }
        if let Some(at) = step.for_each.iter().position(|it| !axes.contains(&**it)) {
            let cause = FieldError::unknown("axis", &step.for_each[at], axes);
            return Err(path.item(at).error(cause));
        }
        if let Some((at, name)) = first_duplicate(step.for_each.iter()) {
            return Err(path.item(at).error(format!("duplicate axis `{name}`")));
        }
    }
    Ok(())
}

/// One value of an axis, as it shows in the number of a cell.
struct AxisValue {
    /// How many cells pass before the axis changes.
    stride: u32,
    count: u32,
    index: u32,
}

/// Checks `exclude`, and returns the cells that it leaves.
pub(super) fn included_cells(
    spec: &ScenarioSpec,
    combinations: u32,
) -> Result<Vec<u32>, FieldError> {
    let exclude = FieldPath::spec().field("exclude");
    rules::check_len(&spec.exclude, MAX_EXCLUSIONS, &exclude)?;
    let (mut axes, mut stride) = (BTreeMap::new(), 1);
    for (axis, is_listed) in Vec::from_iter(listed_axes(spec)).into_iter().rev() {
        axes.insert(&axis.name, (axis, is_listed.then_some(stride)));
        stride *= if is_listed {
            axis.values.len() as u32
        } else {
            1
        };
    }
    let mut entries = Vec::new();
    for (index, entry) in spec.exclude.iter().enumerate() {
        // A search itself obeys the entries that name an axis of its own.
        let (mut choices, mut is_listed) = (Vec::new(), true);
        for (name, value) in &entry.0 {
            let path = exclude.item(index).field(name);
            let Some(&(axis, stride)) = axes.get(name) else {
                let known = spec.matrix.iter().map(|axis| axis.name.as_str());
                return Err(path.error(FieldError::unknown("axis", name, known)));
            };
            let values = &axis.values;
            let index = values.iter().position(|it| it == value);
            // A search has only a sample of a long range's values.
            let is_within = axis
                .range
                .zip(value.as_f64())
                .is_some_and(|(range, it)| (range.from..=range.to).contains(&it));
            if index.is_none() && !(is_within && stride.is_none()) {
                return Err(path.error(format!("{value} is not a value of this axis")));
            }
            let Some((index, stride)) = index.zip(stride) else {
                is_listed = false;
                continue;
            };
            choices.extend((values.len() > 1).then_some(AxisValue {
                stride,
                count: values.len() as u32,
                index: index as u32,
            }));
        }
        entries.extend(is_listed.then_some(choices));
    }
    let is_excluded = |cell: &u32| {
        let holds = |it: &AxisValue| cell / it.stride % it.count == it.index;
        entries.iter().any(|entry| entry.iter().all(holds))
    };
    Ok((0..combinations).filter(|it| !is_excluded(it)).collect())
}

fn check_unique<'a>(
    what: &str,
    names: impl Iterator<Item = &'a String>,
    list: &FieldPath,
) -> Result<(), FieldError> {
    first_duplicate(names).map_or(Ok(()), |(at, name)| {
        refuse(
            &list.item(at),
            "name",
            &format!("duplicate {what} `{name}`"),
        )
    })
}

pub(super) fn first_duplicate<T: Ord + Clone>(
    items: impl Iterator<Item = T>,
) -> Option<(usize, T)> {
    let mut seen = BTreeSet::new();
    items.enumerate().find(|(_, it)| !seen.insert(it.clone()))
}
