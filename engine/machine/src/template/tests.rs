//! Tests of rendering templates.

use serde_json::{Value, json};

use super::{Meter, render, render_manifest};

/// Renders one field of a container.
fn field(name: &str, value: Value) -> Result<Value, String> {
    let names = json!({
        "n": 8, "big": 9_007_199_254_740_993_u64, "ratio": 0.5, "word": "{{ n }}", "block-size": "4k",
        "flags": ["-t", 4], "limits": {"cpu": 2}, "services": {"my-db": {"host": "10.0.0.1"}},
    });
    let template = json!({"spec": {"containers": [{"name": "main", name: value}]}});
    let rendered = render(
        &serde_json::from_value(template).unwrap(),
        &serde_json::from_value(names).unwrap(),
        &Meter::for_template(),
    );
    rendered
        .map(|fields| fields["spec"]["containers"][0][name].clone())
        .map_err(|problem| problem.to_string())
}

#[test]
fn only_double_braces_are_special_and_text_stays_text() {
    for (written, rendered) in [
        ("{{ n }}", "8"),
        ("-t{{n}} {{ ratio }}", "-t8 0.5"),
        ("{{ big }}", "9007199254740993"),
        ("{{ word }}", "{{ n }}"),
        ("{{ block-size }}", "4k"),
        ("{{ services.my-db.host }}", "10.0.0.1"),
        ("{{ '{{' }}.Name}}", "{{.Name}}"),
        (
            r#"${#a} {% x %} {"a":{"b":{{ n }}}} %s"#,
            r#"${#a} {% x %} {"a":{"b":8}} %s"#,
        ),
        ("{{ n * 2 }} {{ n / 2 }} {{ n-1 }}", "16 4 7"),
        ("{{ 'one' if n == 1 else flags[0] }}", "-t"),
        (
            "{{ flags | join(' ') }} {{ limits.memory | default('none') }}",
            "-t 4 none",
        ),
        ("{{ limits }}", r#"{"cpu":2}"#),
    ] {
        assert_eq!(
            field("image", json!(written)),
            Ok(json!(rendered)),
            "{written}"
        );
    }
}

#[test]
fn a_lone_expression_keeps_its_type_where_the_field_is_not_text() {
    assert_eq!(field("args", json!("{{ flags }}")), Ok(json!(["-t", "4"])));
    assert_eq!(
        field("ports", json!([{"containerPort": "{{ n }}"}])),
        Ok(json!([{"containerPort": 8}]))
    );
    assert_eq!(
        field("resources", json!({"limits": "{{ limits }}"})),
        Ok(json!({"limits": {"cpu": 2}}))
    );
}

#[test]
fn a_problem_names_its_place_and_what_was_meant() {
    for (name, value, problem) in [
        (
            "comand",
            json!([]),
            ".comand: unknown field `comand`; did you mean `command`?",
        ),
        (
            "args",
            json!(["sleep", 5]),
            ".args[1]: expected text, found 5; write it in quotes",
        ),
        (
            "args",
            json!("ls"),
            ".args: expected a list, found the text \"ls\"",
        ),
        (
            "env",
            json!([{"value": "x"}]),
            ".env[0]: missing field `name`",
        ),
        (
            "image",
            json!("{{ ration }}"),
            ".image: unknown name `ration`; did you mean `ratio`?",
        ),
        (
            "image",
            json!("{{ ration + 1 }}"),
            ".image: unknown name `ration`; did you mean `ratio`?",
        ),
        (
            "image",
            json!("{{ services.mydb.host }}"),
            "did you mean `my-db`?",
        ),
        ("image", json!("{{ flags[7] }}"), "has no value"),
        ("image", json!("{{ n"), "is never closed"),
        ("image", json!("{{.State}}"), "for the braces themselves"),
        (
            "image",
            json!("{{ 'a' * 99999999 }}"),
            "may hold only numbers",
        ),
        (
            "image",
            json!("{{ word * 99999999 }}"),
            "may hold only numbers",
        ),
    ] {
        let found = field(name, value).unwrap_err();
        assert!(
            found.starts_with("spec.containers[0]") && found.contains(problem),
            "{found}"
        );
    }
}

#[test]
fn a_parameter_cannot_nest_a_manifest_deeper_than_a_record_can_hold() {
    let nest = |levels, value| (0..levels).fold(value, |inner, _| json!({"a": inner}));
    let manifest = nest(60, json!("{{ deep }}"));
    let with = |levels| [("deep".to_owned(), nest(levels, json!(1)))].into();
    let rendered = |levels| {
        render_manifest(
            manifest.as_object().unwrap(),
            &with(levels),
            &Meter::for_template(),
        )
    };
    assert!(rendered(40).is_ok());
    assert!(rendered(41).unwrap_err().to_string().contains("100 levels"));
}
