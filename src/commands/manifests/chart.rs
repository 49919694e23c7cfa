//! Renders the Helm chart's templates without Helm.

use std::error::Error;
use std::sync::LazyLock;

use gotmpl::{Template, TemplateError};
use serde_json::{Map, Value, json};

const VALUES: &str = include_str!("../../../deploy/values.yaml");
/// The other templates are for Helm alone: its hook, monitoring, and its copy of the CRDs.
const TEMPLATES: &str = concat!(
    include_str!("../../../deploy/templates/_helpers.tpl"),
    include_str!("../../../deploy/templates/rights.yaml"),
    include_str!("../../../deploy/templates/controller.yaml"),
);

/// Those of Helm's functions that the templates use. [`call`] implements them.
const HELM_FUNCTIONS: &str = "dict fail has include int list merge nindent omit quote replace splitn ternary toJson trimSuffix";

static CHART: LazyLock<Template> = LazyLock::new(|| {
    let mut chart = Template::new("chart");
    for name in HELM_FUNCTIONS.split(' ') {
        chart = chart.func(name, move |args| {
            let args = Vec::from_iter(args.iter().map(to_json));
            let failed = || TemplateError::Exec(format!("{name} {}", json!(args)));
            gotmpl::to_value(&call(name, &args).ok_or_else(failed)?)
        });
    }
    chart.parse(TEMPLATES).expect("the chart parses")
});

pub(super) fn default_values() -> Value {
    benchfold_manifest::read_document(VALUES.as_bytes()).expect("values.yaml parses")
}

/// The objects of a release, in an order in which they can be applied. `api_versions` are those
/// that the cluster is taken to serve.
pub(super) fn render(
    values: &Value,
    namespace: &str,
    api_versions: &[&str],
) -> Result<Vec<Value>, Box<dyn Error>> {
    let context = json!({
        "Values": values,
        "Release": {"Namespace": namespace, "Service": "benchfold"},
        "Capabilities": {"APIVersions": api_versions},
    });
    let yaml = CHART.execute_to_string(&gotmpl::to_value(&context)?)?;
    let mut objects = benchfold_manifest::parse_documents(&yaml)?;
    objects.retain(Value::is_object);
    Ok(objects)
}

/// Calls one of Helm's functions. Returns `None` if it fails, as `fail` always does.
fn call(function: &str, args: &[Value]) -> Option<Value> {
    use Value::{Array, Bool, Object, String};

    Some(match (function, args) {
        ("dict", pairs) => {
            let entry = |pair: &[Value]| Some((pair[0].as_str()?.to_owned(), pair.get(1)?.clone()));
            Object(pairs.chunks(2).map(entry).collect::<Option<_>>()?)
        }
        ("has", [item, Array(items)]) => items.contains(item).into(),
        ("include", [String(name), context]) => {
            let context = gotmpl::to_value(context).ok()?;
            json!(CHART.execute_template_to_string(name, &context).ok()?)
        }
        ("int", [number]) => number.as_i64().unwrap_or(0).into(),
        ("list", items) => items.into(),
        // The first map that has a key wins.
        ("merge", maps) => {
            let maps = maps.iter().rev().filter_map(Value::as_object);
            Object(maps.flat_map(Map::clone).collect())
        }
        ("nindent", [width, String(text)]) => {
            let newline = format!("\n{}", " ".repeat(width.as_u64()? as usize));
            format!("\n{text}").replace('\n', &newline).into()
        }
        ("omit", [Object(map), String(key)]) => {
            Object(map.clone().into_iter().filter(|it| it.0 != *key).collect())
        }
        ("quote", [value @ String(_)]) | ("toJson", [value]) => value.to_string().into(),
        ("replace", [String(old), String(new), String(text)]) => text.replace(old, new).into(),
        ("splitn", [String(separator), count, String(text)]) => {
            let parts = text.splitn(count.as_u64()? as usize, separator).enumerate();
            Value::from_iter(parts.map(|(index, part)| (format!("_{index}"), part)))
        }
        ("ternary", [yes, _, Bool(true)]) => yes.clone(),
        ("ternary", [_, no, Bool(false)]) => no.clone(),
        ("trimSuffix", [String(end), String(text)]) => {
            text.strip_suffix(end).unwrap_or(text).into()
        }
        _ => return None,
    })
}

fn to_json(value: &gotmpl::Value) -> Value {
    use gotmpl::Value::{Bool, Float, Int, List, Map, String, Uint};

    match value {
        Bool(it) => json!(it),
        Int(it) => json!(it),
        Uint(it) => json!(it),
        Float(it) => json!(it),
        String(it) => json!(**it),
        List(items) => items.iter().map(to_json).collect(),
        Map(map) => map.iter().map(|(key, it)| (&**key, to_json(it))).collect(),
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::Kind;

    use super::*;

    #[test]
    fn the_chart_lists_every_kind_of_ours() {
        let listed = call("include", &[json!("benchfold.kinds"), Value::Null]);
        let ours = Kind::ALL.into_iter().filter(|kind| kind.is_ours());
        let plurals = Vec::from_iter(ours.map(Kind::plural));
        assert_eq!(listed.unwrap(), plurals.join(", "));
    }
}
