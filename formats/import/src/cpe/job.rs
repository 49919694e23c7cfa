//! Converts the spec of a `batch/v1` Job to a step.

use benchfold_events::Span;
use benchfold_events::json::fields;
use itertools::Itertools;
use serde_json::{Value, json};

use super::render::RenderedCell;
use crate::Result;
use crate::input_object::{InputObject, spec_field};
use crate::json::{set_opt, set_pod_counts};

/// The fields of a Job that a step has equivalents for. They must be the same in every cell.
const COUNT_FIELDS: [&str; 4] = [
    "parallelism",
    "completions",
    "backoffLimit",
    "activeDeadlineSeconds",
];
const MAX_RETRIES: u32 = 20;

pub(super) fn fits_a_step(cells: &[RenderedCell]) -> bool {
    let is_constant = |count| cells.iter().map(|cell| &cell.spec[count]).all_equal();
    COUNT_FIELDS.into_iter().all(is_constant)
}

/// The step without its template. Also adjusts the cells' templates so that a step accepts them.
pub(super) fn step(input: &InputObject, cells: &mut [RenderedCell]) -> Result<Value> {
    let path = spec_field("benchmarkSpec");
    // A template's top-level fields cannot come from a lookup table, so all cells need the same.
    let has_metadata = (cells.iter()).any(|cell| cell.spec["template"]["metadata"].is_object());
    for RenderedCell { spec, .. } in cells.iter_mut() {
        for (field, _) in fields(spec) {
            if field != "template" && !COUNT_FIELDS.contains(&field.as_str()) {
                input.warn(&path, format!("the Job's `{field}` is left out, since Benchfold runs, repeats and deletes Jobs itself"));
            }
        }
        let Some(template) = spec.get_mut("template").filter(|it| it.is_object()) else {
            return Err(input.error(&path, "renders no `template`, which a Job needs"));
        };
        if has_metadata && template["metadata"].is_null() {
            template["metadata"] = json!({});
        }
        let policy = template.pointer_mut("/spec/restartPolicy");
        if let Some(policy) = policy.filter(|it| **it != "Never") {
            input.warn(&path, "`restartPolicy` becomes Never, since a restart would mix two samples; set the step's `retries`");
            *policy = "Never".into();
        }
    }
    let [parallelism, completions, retries, deadline] = COUNT_FIELDS.map(|name| {
        let written = &cells[0].spec[name];
        let count = written.as_u64().and_then(|count| u32::try_from(count).ok());
        if count.is_none() && !written.is_null() {
            let message = format!("the Job's `{name}` is no whole number, and is left out");
            input.warn(&path, message);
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
