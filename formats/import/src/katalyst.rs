//! Katalyst's ServiceProfileDescriptor.

use benchfold_events::{Kind, Place, TargetRef};
use serde::Deserialize;
use serde_json::{Number, Value, json};

use crate::ImportError;
use crate::input_object::Source;
use crate::json::{non_empty, put};
use crate::output::Converted;
use crate::unique_names::Names;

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

pub(crate) fn profile(source: &Source) -> Result<Converted<'_>, ImportError> {
    let (descriptor, place): (Descriptor, _) = (source.spec()?, Place::spec());
    if descriptor.baseline_percent.is_some() {
        source.warn(&place.field("baselinePercent"), "is left out: Benchfold keeps no control group of pods; to compare two settings, make them the `builds` of a Scenario");
    }
    for (index, extended) in descriptor.extended_indicator.iter().enumerate() {
        let name = extended["name"].as_str().unwrap_or_default();
        source.warn(&place.field("extendedIndicator").item(index), format!("`{name}` configures a plugin of Katalyst, and is left out; keep the descriptor if you need it"));
    }
    let mut names = Names::default();
    let mut indicators: Vec<Value> = Vec::new();
    for (field, list) in [
        ("businessIndicator", &descriptor.business_indicator),
        ("systemIndicator", &descriptor.system_indicator),
    ] {
        for (index, indicator) in list.iter().enumerate() {
            let place = place.field(field).item(index);
            source.warn(&place, "Katalyst's plugins do not feed a Profile; give each indicator a `provider` and a `query` in the unit of its bounds, and swap its bounds where higher is better");
            let name = names.unused(&indicator.name);
            if name != indicator.name {
                source.warn(
                    &place,
                    format!("an earlier indicator has this name, so it is called `{name}`"),
                );
            }
            let mut ours = bounds(source, indicator, &place);
            ours["name"] = name.into();
            indicators.push(ours);
        }
    }
    let mut spec = json!({"targetRef": descriptor.target_ref});
    put(&mut spec, "indicators", non_empty(indicators));
    Ok(Converted::new(source, Kind::Profile, spec))
}

/// The two levels are two degrees of severity, and no range.
fn bounds(source: &Source, indicator: &Indicator, place: &Place) -> Value {
    let mut ours = json!({"better": "lower"});
    for (index, bound) in indicator.indicators.iter().enumerate() {
        let (level, value) = (&bound.indicator_level, &bound.value);
        let field = match level.as_str() {
            "LowerBound" => Some("ideal"),
            "UpperBound" => Some("broken"),
            _ => None,
        };
        match field.filter(|field| ours[field].is_null()) {
            Some(field) => ours[field] = value.clone().into(),
            None => source.warn(
                &place.field("indicators").item(index),
                format!("the `{level}` {value} of `{}` is left out; an indicator has one LowerBound and one UpperBound", indicator.name),
            ),
        }
    }
    ours
}
