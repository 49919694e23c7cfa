//! Converts Katalyst's ServiceProfileDescriptor to a Profile.

use benchfold_events::{FieldPath, Kind, TargetRef};
use serde::Deserialize;
use serde_json::{Number, Value, json};

use crate::Result;
use crate::input_object::InputObject;
use crate::json::{non_empty, set_opt};
use crate::output::OutputObject;
use crate::unique_names::UniqueNames;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    target_ref: TargetRef,
    baseline_percent: Option<u32>,
    #[serde(default)]
    business_indicator: Vec<Indicator>,
    #[serde(default)]
    system_indicator: Vec<Indicator>,
    #[serde(default)]
    extended_indicator: Vec<Value>,
}

#[derive(Deserialize)]
struct Indicator {
    name: String,
    #[serde(default)]
    indicators: Vec<Bound>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bound {
    indicator_level: String,
    value: Number,
}

pub(crate) fn profile(input: &InputObject) -> Result<OutputObject<'_>> {
    let (descriptor, path): (Descriptor, _) = (input.spec()?, FieldPath::spec());
    if descriptor.baseline_percent.is_some() {
        input.warn(&path.field("baselinePercent"), "is left out: Benchfold keeps no control group of pods; to compare two settings, make them the `builds` of a Scenario");
    }
    for (index, extended) in descriptor.extended_indicator.iter().enumerate() {
        let name = extended["name"].as_str().unwrap_or_default();
        input.warn(&path.field("extendedIndicator").item(index), format!("`{name}` configures a plugin of Katalyst, and is left out; keep the descriptor if you need it"));
    }
    let mut names = UniqueNames::default();
    let mut indicators: Vec<Value> = Vec::new();
    for (field, list) in [
        ("businessIndicator", &descriptor.business_indicator),
        ("systemIndicator", &descriptor.system_indicator),
    ] {
        for (index, indicator) in list.iter().enumerate() {
            let path = path.field(field).item(index);
            input.warn(&path, "Katalyst's plugins do not feed a Profile; give each indicator a `provider` and a `query` in the unit of its bounds, and swap its bounds where higher is better");
            let name = names.claim(&indicator.name);
            if name != indicator.name {
                let message =
                    format!("an earlier indicator has this name, so it is called `{name}`");
                input.warn(&path, message);
            }
            let mut converted = bounds(input, indicator, &path);
            converted["name"] = name.into();
            indicators.push(converted);
        }
    }
    let mut spec = json!({"targetRef": descriptor.target_ref});
    set_opt(&mut spec, "indicators", non_empty(indicators));
    Ok(OutputObject::new(input, Kind::Profile, spec))
}

/// Katalyst's LowerBound and UpperBound are two degrees of severity, not the ends of a range.
fn bounds(input: &InputObject, indicator: &Indicator, path: &FieldPath) -> Value {
    let mut converted = json!({"better": "lower"});
    for (index, bound) in indicator.indicators.iter().enumerate() {
        let (level, value) = (&bound.indicator_level, &bound.value);
        let field = match level.as_str() {
            "LowerBound" => Some("ideal"),
            "UpperBound" => Some("broken"),
            _ => None,
        };
        match field.filter(|field| converted[field].is_null()) {
            Some(field) => converted[field] = value.clone().into(),
            None => input.warn(
                &path.field("indicators").item(index),
                format!("the `{level}` {value} of `{}` is left out; an indicator has one LowerBound and one UpperBound", indicator.name),
            ),
        }
    }
    converted
}
