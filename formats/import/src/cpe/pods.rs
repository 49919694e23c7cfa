//! Pod templates, which we check more strictly than CPE's jobs were.

use benchfold_events::{BenchmarkJobSpec, Meta, Place, Segment};
use benchfold_machine::{is_pod_template, preview_alone};
use serde_json::Value;

use crate::input_object::Source;

/// Makes each pod template in `value` one that a step accepts.
pub(super) fn mend(source: &Source, value: &mut Value) {
    let place = Place::spec().field("benchmarkSpec");
    if value.as_object().is_some_and(is_pod_template) {
        let mut containers = value["spec"]["containers"].as_array().into_iter().flatten();
        if containers.any(|container| container["image"].is_null()) {
            source.warn(
                &place,
                "a container has no `image`, so Kubernetes will refuse its pod; add one",
            );
        }
        while mend_first(source, &place, value).is_some() {}
        return;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mend(source, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mend(source, field)),
        _ => {}
    }
}

/// Nothing if the template has no problem, or its first is of another sort.
fn mend_first(source: &Source, place: &Place, template: &mut Value) -> Option<()> {
    let spec = BenchmarkJobSpec {
        template: template.as_object()?.clone().into(),
        ..BenchmarkJobSpec::default()
    };
    let problem = preview_alone(&Meta::default(), &spec).err()?;
    let [_spec, _template, path @ ..] = &problem.place.0[..] else {
        return None;
    };
    if problem.cause.starts_with("expected text") {
        let scalar = follow(template, path).filter(|it| it.is_number() || it.is_boolean())?;
        *scalar = scalar.to_string().into();
        source.note(
            place,
            "a number or a boolean where a pod has text is put in quotes",
        );
    } else if let (true, [parents @ .., Segment::Field(name)]) =
        (problem.cause.starts_with("unknown field"), path)
    {
        follow(template, parents)?.as_object_mut()?.remove(name)?;
        let field = Place(path.to_vec());
        source.warn(place, format!("a pod has no field `{field}`, and Kubernetes would ignore it, so it is left out; check its spelling and indentation"));
    } else {
        return None;
    }
    Some(())
}

fn follow<'a>(value: &'a mut Value, path: &[Segment]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, segment| match segment {
        Segment::Field(name) => value.get_mut(name),
        Segment::Item(index) => value.get_mut(index),
    })
}
