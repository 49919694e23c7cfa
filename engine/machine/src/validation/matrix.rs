//! Checks a Scenario's matrix, builds, exclusions and `forEach`.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{FieldError, FieldPath, ScenarioSpec, Step};

use crate::rules;
use crate::rules::refuse;
use crate::template::as_text;

const MAX_CELLS: u64 = 10_000;
const MAX_EXCLUSIONS: usize = 100;

/// Returns the number of cells, without building any.
pub(super) fn check_axes(spec: &ScenarioSpec) -> Result<u32, FieldError> {
    let matrix = FieldPath::spec().field("matrix");
    let sizes = spec.matrix.iter().map(|axis| axis.values.len() as u64);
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
    for axis in spec.matrix.iter().rev() {
        axes.insert(&axis.name, (&axis.values, stride));
        stride *= axis.values.len() as u32;
    }
    let mut entries = Vec::new();
    for (index, entry) in spec.exclude.iter().enumerate() {
        let mut choices = Vec::new();
        for (name, value) in &entry.0 {
            let path = exclude.item(index).field(name);
            let Some(&(values, stride)) = axes.get(name) else {
                let known = spec.matrix.iter().map(|axis| axis.name.as_str());
                return Err(path.error(FieldError::unknown("axis", name, known)));
            };
            let Some(index) = values.iter().position(|it| it == value) else {
                return Err(path.error(format!("{value} is not a value of this axis")));
            };
            choices.extend((values.len() > 1).then_some(AxisValue {
                stride,
                count: values.len() as u32,
                index: index as u32,
            }));
        }
        entries.push(choices);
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
