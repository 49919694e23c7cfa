//! Fixes pod templates, which Benchfold checks more strictly than CPE does.

use benchfold_events::{BenchmarkJobSpec, FieldPath, Meta, PathSegment};
use benchfold_machine::{is_pod_template, preview_standalone_job};
use serde_json::Value;

use crate::input_object::InputObject;

/// Makes each pod template in `value` one that a step accepts.
pub(super) fn fix_templates(input: &InputObject, value: &mut Value) {
    let path = FieldPath::spec().field("benchmarkSpec");
    if value.as_object().is_some_and(is_pod_template) {
        let mut containers = value["spec"]["containers"].as_array().into_iter().flatten();
        if containers.any(|container| container["image"].is_null()) {
            input.warn(
                &path,
                "a container has no `image`, so Kubernetes will refuse its pod; add one",
            );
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

/// Fixes the template's first error. Returns `None` if there is none, or it cannot be fixed.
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
        input.note(
            path,
            "a number or a boolean where a pod has text is put in quotes",
        );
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

fn value_at<'a>(value: &'a mut Value, segments: &[PathSegment]) -> Option<&'a mut Value> {
    segments
        .iter()
        .try_fold(value, |value, segment| match segment {
            PathSegment::Field(name) => value.get_mut(name),
            PathSegment::Item(index) => value.get_mut(index),
        })
}
