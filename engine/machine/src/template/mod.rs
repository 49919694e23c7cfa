//! Renders a pod template and checks the result, in one walk.

mod expression;
mod meter;
mod query;
mod shape;

use benchfold_events::{FieldError, FieldPath, Parameters, PathSegment, PodTemplate};
use serde_json::{Map, Value};

pub(crate) use expression::Variables;
pub use expression::as_text;
use expression::{as_integer, evaluate, split_at_end};
pub(crate) use meter::{Meter, cost, cost_of_fields};
pub use query::render_query;
use shape::Shape;

/// The most that substitution may put into one template.
const MAX_BYTES: usize = 512 * 1024;
/// A manifest must still be readable inside a record.
const MAX_DEPTH: usize = 100;

pub(crate) fn has_expression(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("{{"),
        Value::Array(items) => items.iter().any(has_expression),
        Value::Object(fields) => fields.values().any(has_expression),
        _ => false,
    }
}

/// An error's path is relative to the template.
pub(crate) fn render(
    template: &PodTemplate,
    names: &Variables,
    meter: &Meter,
) -> Result<Map<String, Value>, FieldError> {
    let shape = Shape::named("PodTemplateSpec");
    Renderer::all(&template.fields(), shape, names, meter)
}

/// The same for a manifest of any kind. Only the pod templates in it are checked.
pub(crate) fn render_manifest(
    manifest: &Map<String, Value>,
    names: &Variables,
    meter: &Meter,
) -> Result<Map<String, Value>, FieldError> {
    let rendered = Renderer::all(manifest, Shape::Map("open"), names, meter)?;
    match rendered.values().map(depth).max() >= Some(MAX_DEPTH) {
        true => Err(here(format!(
            "with its parameters, it is nested more than {MAX_DEPTH} levels deep"
        ))),
        false => Ok(rendered),
    }
}

fn depth(value: &Value) -> usize {
    let inner = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(fields) => fields.values().map(depth).max(),
        _ => None,
    };
    inner.map_or(0, |inner| inner + 1)
}

/// Whether a part of a manifest of any kind is a pod template.
pub fn is_pod_template(fields: &Map<String, Value>) -> bool {
    fields
        .get("spec")
        .is_some_and(|spec| spec["containers"].is_array())
        && fields.keys().all(|key| key == "spec" || key == "metadata")
}

/// A parameter hides a built-in variable of its name, which remains as `benchfold.NAME`.
pub(crate) fn variables(built_in: Variables, parameters: &Parameters) -> Variables {
    let mut all = built_in.clone();
    all.extend(parameters.0.clone());
    all.insert("benchfold".to_owned(), Value::from_iter(built_in));
    all
}

/// As in `clients=8`.
pub(crate) fn pairs(parameters: &Parameters) -> impl Iterator<Item = String> {
    parameters
        .0
        .iter()
        .map(|(name, value)| format!("{name}={}", as_text(value)))
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Written,
    /// Never parsed again.
    Substituted,
}

struct Renderer<'a> {
    names: &'a Variables,
    meter: &'a Meter,
    substituted_bytes: usize,
}

impl Renderer<'_> {
    fn all(
        fields: &Map<String, Value>,
        shape: Shape,
        names: &Variables,
        meter: &Meter,
    ) -> Result<Map<String, Value>, FieldError> {
        let cost = cost_of_fields(fields) + cost_of_fields(names);
        meter.charge(cost).map_err(here)?;
        let mut renderer = Renderer {
            names,
            meter,
            substituted_bytes: 0,
        };
        renderer.fields(fields, shape, Origin::Written)
    }

    fn value(&mut self, value: &Value, shape: Shape, origin: Origin) -> Result<Value, FieldError> {
        match (value, shape) {
            (Value::String(text), _) if origin == Origin::Written && text.contains("{{") => {
                let value = self.substitute(text).map_err(here)?;
                self.value(&value, shape, Origin::Substituted)
            }
            (Value::Object(fields), Shape::Open) if is_pod_template(fields) => {
                self.value(value, Shape::named("PodTemplateSpec"), origin)
            }
            (Value::Object(fields), Shape::Open) => {
                let fields = self.fields(fields, Shape::Map("open"), origin)?;
                // An expression may have given its containers.
                match is_pod_template(&fields) {
                    true => self.value(&fields.into(), shape, Origin::Substituted),
                    false => Ok(fields.into()),
                }
            }
            (Value::Array(_), Shape::Open) => self.value(value, Shape::List("open"), origin),
            (Value::Null, Shape::Text) if origin == Origin::Substituted => {
                Err(here("the parameter has no value"))
            }
            (_, Shape::Text) if origin == Origin::Substituted => Ok(as_text(value).into()),
            (Value::Array(items), Shape::List(item)) => {
                let shape = Shape::named(item);
                let item = |(at, value)| {
                    self.value(value, shape, origin)
                        .map_err(|it| within(PathSegment::Item(at), it))
                };
                items.iter().enumerate().map(item).collect()
            }
            (Value::Object(fields), Shape::Map(_) | Shape::Fields(_)) => {
                self.fields(fields, shape, origin).map(Value::Object)
            }
            (Value::String(_), Shape::Text | Shape::Quantity | Shape::Port)
            | (Value::Bool(_), Shape::Flag)
            | (Value::Number(_), Shape::Quantity)
            | (_, Shape::Any | Shape::Open) => Ok(value.clone()),
            (_, Shape::Integer | Shape::Port) => as_integer(value)
                .map(Value::from)
                .ok_or_else(|| mismatch(value, shape)),
            _ => Err(mismatch(value, shape)),
        }
    }

    fn fields(
        &mut self,
        fields: &Map<String, Value>,
        shape: Shape,
        origin: Origin,
    ) -> Result<Map<String, Value>, FieldError> {
        let known = match shape {
            Shape::Fields(known) => known,
            _ => &[],
        };
        let mut rendered = Map::new();
        for (name, value) in fields {
            let shape = match (shape, known.iter().find(|field| field.name == name)) {
                (Shape::Map(values), _) => values,
                (_, Some(field)) => field.shape,
                _ => {
                    let cause = FieldError::unknown("field", name, known.iter().map(|it| it.name));
                    return Err(FieldPath::default().field(name).error(cause));
                }
            };
            // To Kubernetes, a field without a value is an absent one.
            if !value.is_null() {
                let value = self.value(value, Shape::named(shape), origin);
                let value = value.map_err(|it| within(PathSegment::Field(name.clone()), it))?;
                rendered.insert(name.clone(), value);
            }
        }
        let mut required = known.iter().filter(|it| it.required);
        match required.find(|it| !rendered.contains_key(it.name)) {
            Some(field) => Err(here(format!("missing field `{}`", field.name))),
            None => Ok(rendered),
        }
    }

    /// Evaluates the expressions in `text`. If it is just one expression, the value keeps its type.
    fn substitute(&mut self, text: &str) -> Result<Value, String> {
        let (mut rendered, mut rest) = (String::new(), text);
        while let Some((before, inside)) = rest.split_once("{{") {
            let unclosed = "`{{` is never closed; for the braces themselves, write {{ '{{' }}";
            let (source, after) = split_at_end(inside).ok_or(unclosed)?;
            let value = evaluate(source, self.names, self.meter)?;
            let value_text = as_text(&value);
            self.substituted_bytes += value_text.len();
            if self.substituted_bytes > MAX_BYTES {
                return Err(format!(
                    "the substituted values pass the limit of {} KiB",
                    MAX_BYTES / 1024
                ));
            }
            if rest.len() == text.len() && before.is_empty() && after.is_empty() {
                return Ok(value);
            }
            if value.is_null() {
                return Err(format!("`{source}` has no value"));
            }
            rendered.extend([before, &value_text]);
            rest = after;
        }
        Ok((rendered + rest).into())
    }
}

pub(crate) fn prefix_path(field: FieldPath) -> impl FnOnce(FieldError) -> FieldError {
    move |mut error| {
        error.path.0.splice(..0, field.0);
        error
    }
}

fn here(cause: impl Into<String>) -> FieldError {
    FieldPath::default().error(cause)
}

fn within(segment: PathSegment, mut error: FieldError) -> FieldError {
    error.path.0.insert(0, segment);
    error
}

fn mismatch(value: &Value, shape: Shape) -> FieldError {
    let found = match (value, shape) {
        (Value::Null, _) => "nothing".to_owned(),
        (Value::Array(_), _) => "a list".to_owned(),
        (Value::Object(_), Shape::Text) => {
            "a map; put text that holds `: ` or begins with `{` in quotes".to_owned()
        }
        (Value::Object(_), _) => "a map".to_owned(),
        (Value::String(text), _) => format!("the text \"{text:.40}\""),
        (other, Shape::Text) => format!("{other}; write it in quotes, as \"{other}\""),
        (other, _) => other.to_string(),
    };
    here(format!("expected {}, found {found}", shape.description()))
}

#[cfg(test)]
mod tests;
