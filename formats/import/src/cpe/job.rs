//! Converts the spec of a `batch/v1` Job to a step.

use benchfold_events::{FieldPath, Span};
use serde_json::{Value, json};

use super::render::RenderedCell;
use crate::ImportError;
use crate::input_object::InputObject;
use crate::json::{set_opt, set_pod_counts};

/// The fields of a Job that a step has equivalents for. They must be the same in every cell.
const COUNT_FIELDS: [&str; 4] = [
    "parallelism",
    "completions",
    "backoffLimit",
    "activeDeadlineSeconds",
];
const MAX_RETRIES: u32 = 20;

/// Whether a step with a pod template can run these Jobs.
pub(super) fn fits_a_step(cells: &[RenderedCell]) -> bool {
    let first = &cells[0].spec;
    cells.iter().all(|cell| {
        COUNT_FIELDS
            .iter()
            .all(|count| cell.spec[count] == first[count])
    })
}

/// The step's fields other than its template. This also adjusts the cells' templates so that a step
/// accepts them.
pub(super) fn step(input: &InputObject, cells: &mut [RenderedCell]) -> Result<Value, ImportError> {
    let path = FieldPath::spec().field("benchmarkSpec");
    // A pod template's top-level fields cannot come from a lookup table, so all cells must have the
    // same ones.
    let has_metadata = cells
        .iter()
        .any(|cell| cell.spec["template"]["metadata"].is_object());
    for RenderedCell { spec, .. } in cells.iter_mut() {
        let fields = spec
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys());
        for field in
            fields.filter(|field| *field != "template" && !COUNT_FIELDS.contains(&field.as_str()))
        {
            input.warn(&path, format!("the Job's `{field}` is left out, since Benchfold runs, repeats and deletes Jobs itself"));
        }
        let Some(template) = spec.get_mut("template").filter(|it| it.is_object()) else {
            return Err(input.import_error(path.error("renders no `template`, which a Job needs")));
        };
        if has_metadata && template["metadata"].is_null() {
            template["metadata"] = json!({});
        }
        if let Some(policy) = template
            .pointer_mut("/spec/restartPolicy")
            .filter(|it| **it != "Never")
        {
            input.warn(&path, "`restartPolicy` becomes Never, since a restart would mix two samples; set the step's `retries`");
            *policy = "Never".into();
        }
    }
    let [parallelism, completions, retries, deadline] = COUNT_FIELDS.map(|name| {
        let written = &cells[0].spec[name];
        let count = written.as_u64().and_then(|count| u32::try_from(count).ok());
        if count.is_none() && !written.is_null() {
            input.warn(
                &path,
                format!("the Job's `{name}` is no whole number, and is left out"),
            );
        }
        count
    });
    let mut step = json!({});
    set_pod_counts(&mut step, parallelism, completions);
    match retries {
        None => input.note(&path, "a failed Job is not repeated, where Kubernetes would do so six times; see the step's `retries`"),
        Some(0..=MAX_RETRIES) => {}
        Some(_) => input.warn(&path, format!("`backoffLimit` becomes `retries`, which is at most {MAX_RETRIES}")),
    }
    let retries = retries.map(|count| count.min(MAX_RETRIES));
    set_opt(&mut step, "retries", retries.filter(|count| *count > 0));
    let timeout = deadline.map(|seconds| Span::seconds(seconds.into()).to_string());
    set_opt(&mut step, "timeout", timeout);
    Ok(step)
}
