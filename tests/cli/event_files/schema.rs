//! The published JSON Schema.

use serde_json::Value;

use super::{export, lines, ran_secrets};
use crate::Sandbox;

const PUBLISHED: &str = include_str!("../../../docs/reference/event-file.schema.json");

/// Checks the keywords that give a line its shape. It is stricter than JSON Schema: a field that
/// is not described is a fault.
fn fits(value: &Value, schema: &Value, root: &Value) -> bool {
    let list = |keyword: &str| schema[keyword].as_array();
    let fields = || value.as_object().into_iter().flatten();
    let is_type = |name: &Value| match name.as_str().unwrap() {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "integer" => value.is_u64() || value.is_i64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        _ => value.is_null(),
    };
    let field_fits = |(name, field): (&String, &Value)| {
        let described = schema["properties"]
            .get(name)
            .or(schema.get("additionalProperties"));
        described.map_or(schema["properties"].is_null(), |it| fits(field, it, root))
    };
    let item_fits = |(index, item): (usize, &Value)| {
        fits(
            item,
            schema["prefixItems"].get(index).unwrap_or(&schema["items"]),
            root,
        )
    };
    *schema != false
        && (schema["$ref"].as_str())
            .is_none_or(|to| fits(value, root.pointer(&to[1..]).unwrap(), root))
        && list("anyOf")
            .or(list("oneOf"))
            .is_none_or(|all| all.iter().any(|it| fits(value, it, root)))
        && list("type").map_or_else(
            || schema.get("type").is_none_or(is_type),
            |all| all.iter().any(is_type),
        )
        && list("enum").is_none_or(|all| all.contains(value))
        && schema.get("const").is_none_or(|only| only == value)
        && list("required").is_none_or(|all| all.iter().all(|name| fields().any(|it| name == it.0)))
        && fields().all(field_fits)
        && value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .all(item_fits)
}

#[test]
fn the_published_schema_is_current() {
    let printed = Sandbox::new().run(&["log", "schema"]).exits(0).stdout;
    assert!(
        printed == PUBLISHED,
        "run `cargo run -- log schema > docs/reference/event-file.schema.json`"
    );
}

#[test]
fn every_line_of_an_export_keeps_the_schema() {
    let sandbox = ran_secrets();
    let schema = sandbox.run(&["log", "schema"]).json();
    for mut line in lines(&export(&sandbox, &["log"])) {
        assert!(fits(&line, &schema, &schema), "{line}");
        line["entry"]["unknown"] = 1.into();
        assert!(!fits(&line, &schema, &schema), "{line}");
    }
}
