//! Fixes pod templates, which Benchfold checks more strictly than CPE does.

use benchfold_events::json::{items, value_at};
use benchfold_events::{BenchmarkJobSpec, FieldPath, Meta, PathSegment};
use benchfold_machine::{is_pod_template, preview_standalone_job};
use serde_json::Value;

use crate::input_object::{InputObject, spec_field};

pub(super) fn fix_templates(input: &InputObject, value: &mut Value) {
    let path = spec_field("benchmarkSpec");
    if value.as_object().is_some_and(is_pod_template) {
        if items(&value["spec"]["containers"]).any(|it| it["image"].is_null()) {
            let message = "a container has no `image`, so Kubernetes will refuse its pod; add one";
            input.warn(&path, message);
        }
        while fix_first_error(input, &path, value).is_some() {}
        return;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fix_templates(input, item)),
        Value::Object(fields) => fields.values_mut().for_each(|it| fix_templates(input, it)),
        _ => {}
    }
}

/// Returns `None` if there is no error, or it cannot be fixed.
fn fix_first_error(input: &InputObject, path: &FieldPath, template: &mut Value) -> Option<()> {
    let spec = BenchmarkJobSpec {
        template: template.as_object()?.clone().into(),
        ..BenchmarkJobSpec::default()
    };
    let error = preview_standalone_job(&Meta::default(), &spec).err()?;
    let [_spec, _template, segments @ ..] = &error.path.0[..] else {
        return None;
    };
    if error.cause.starts_with("expected text") {
        let scalar = value_at(template, segments).filter(|it| it.is_number() || it.is_boolean())?;
        *scalar = scalar.to_string().into();
        let message = "a number or a boolean where a pod has text is put in quotes";
        input.note(path, message);
    } else if let (true, [parents @ .., PathSegment::Field(name)]) =
        (error.cause.starts_with("unknown field"), segments)
    {
        value_at(template, parents)?.as_object_mut()?.remove(name)?;
        let field = FieldPath(segments.to_vec());
        input.warn(path, format!("a pod has no field `{field}`, and Kubernetes would ignore it, so it is left out; check its spelling and indentation"));
    } else {
        return None;
    }
    Some(())
}
