use benchfold_events::FieldPath;
use serde_json::json;

use super::*;

const HEAD: &str = "apiVersion: benchfold.dev/v1alpha1\nkind: Scenario\nmetadata: {name: a}\n";

fn read(bytes: impl AsRef<[u8]>) -> ManifestFile {
    ManifestFile::read(bytes.as_ref()).unwrap()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    let error = ManifestFile::read(bytes.as_ref()).unwrap_err();
    format!("{}: {error}", error.position.unwrap())
}

fn value(text: &str) -> Value {
    yaml::documents(text).unwrap()[0].value()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let spec = json!({"script": "é 😀\n/b\n"});
    let yaml = format!("{HEAD}spec:\n  script: |\n    é 😀\n    /b\n");
    let json = serde_json::to_string_pretty(&value(&yaml)).unwrap();
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    };
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    for bytes in [
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        windows.into(),
        yaml.trim_end().into(),
        format!("---\n# nothing\n---\n{yaml}...\n---\n").into(),
        json.replace("  ", "\t").into(),
        json.replace('😀', r"\ud83d\ude00")
            .replace('/', r"\/")
            .into(),
        format!("{{\"kind\":\"Pod\",\"apiVersion\":\"v1\"}}\n{json}\n").into(),
        format!("{{\"kind\":\"List\",\"items\":[{json}]}}").into(),
    ] {
        let specs: Vec<_> = read(&bytes).manifests.into_iter().map(|m| m.spec).collect();
        assert_eq!(
            specs,
            *std::slice::from_ref(&spec),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

/// The values are those that `kubectl annotate --local -o json` prints.
#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    for (yaml, meaning) in [
        (
            "[Yes, NO, Off, yEs, ~]",
            json!([true, false, false, "yEs", null]),
        ),
        ("[010, 08, 0o17, -0x1F, 0b11]", json!([8, 8, 15, -31, 3])),
        (
            "[+12, 1_000, 1e3, 1.0, -0.0]",
            json!([12, 1000, 1000, 1, 0]),
        ),
        ("[1.10, .5, 5., 1e21]", json!([1.1, 0.5, 5, 1e21])),
        (
            "[1e999, 0x, _1, inf, +]",
            json!(["1e999", "0x", "_1", "inf", "+"]),
        ),
        ("[.5_0, .5_]", json!([0.5, ".5_"])),
        ("{\"a\": \"\u{7f}\u{85}\"}", json!({"a": "\u{7f}\u{85}"})),
        ("[1:30, 2024-01-02]", json!(["1:30", "2024-01-02"])),
        ("['1', !!str 1, !!int '1']", json!(["1", "1", 1])),
        ("{8: a, n: y}", json!({"8": "a", "n": "y"})),
        ("[&a {k: 1}, *a]", json!([{"k": 1}, {"k": 1}])),
        (
            "{<<: [{a: 1, b: 1}, {a: 2}], b: 3}",
            json!({"a": 1, "b": 3}),
        ),
    ] {
        assert_eq!(value(yaml), meaning, "{yaml}");
    }
}

#[test]
fn written_yaml_reads_back_the_same() {
    let long = "a  long line, ".repeat(12);
    let texts = json!([
        "y",
        "n",
        "on",
        "010",
        "08",
        "0X1f",
        "1_000",
        "1__0",
        "1_",
        "1e3",
        "5.",
        "~",
        "",
        "<<",
        ".inf",
        "{{ a }}",
        "a: b",
        " a\nb\n\n",
        "a\r\nb",
        "\u{1b}[0m",
        "a\n\u{1b}",
        "a\u{2028}b",
        long
    ]);
    let all = json!({"n": texts, "<<": 1.5, "010": {}, "on": [1e21, null, true]});
    assert_eq!(value(&to_yaml(&all).unwrap()), all);
}

#[test]
fn what_kubectl_get_adds_is_ignored() {
    let file = read(
        "apiVersion: v1
kind: List
metadata: {resourceVersion: ''}
items:
- apiVersion: benchfold.dev/v1alpha1
  kind: Scenario
  metadata:
    annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}', note: kept}
    creationTimestamp: 2026-01-02T03:04:05Z
    generation: 2
    labels: {team: db}
    name: a
    namespace: perf
  spec: {setup: null, parameters: {kept: null}}
  status: {phase: Succeeded}
- {apiVersion: benchfold.dev/v1alpha1, kind: Run, metadata: {name: a-1}}
- apiVersion: benchfold.dev/v1alpha1
  kind: BenchmarkJob
  metadata: {name: a-1-0, ownerReferences: [{kind: Run}]}
",
    );
    let [manifest] = &file.manifests[..] else {
        panic!("{file:?}")
    };
    assert_eq!(manifest.namespace.as_deref(), Some("perf"));
    assert_eq!(json!(manifest.labels), json!({"team": "db"}));
    assert_eq!(json!(manifest.annotations), json!({"note": "kept"}));
    assert_eq!(manifest.spec, json!({"parameters": {"kept": null}}));
    let others: Vec<_> = file.skipped_objects.iter().map(|(_, name)| name).collect();
    assert_eq!(others, ["Run/a-1", "BenchmarkJob/a-1-0"]);
}

#[test]
fn errors_say_where_and_what_was_meant() {
    let with = |rest: &str| format!("{HEAD}{rest}");
    let edit = |old, new| HEAD.replace(old, new);
    for (text, start, end) in [
        (
            with("spec:\n  a: 1\n  a: 2"),
            "6:3: spec.a: duplicate key",
            "line 5",
        ),
        (with("sepc: {}"), "4:1: sepc: unknown field", "`spec`?"),
        (edit("name", "nmae"), "3:12: metadata.nmae:", "`name`?"),
        (edit("kind", "Kind"), "2:1: Kind:", "`kind`?"),
        (edit("Scenario", "Senario"), "2:1: kind:", "`Scenario`?"),
        (
            edit("v1alpha1", "v1"),
            "1:1: apiVersion:",
            "not `benchfold.dev/v1`",
        ),
        (
            edit("benchfold.dev", "batch"),
            "1:1: apiVersion:",
            "not `batch/v1alpha1`",
        ),
        (
            edit("a}", "A_b}"),
            "3:12: metadata.name:",
            "hyphens or dots",
        ),
        (
            edit("a}", "a, labels: {v: 1.10}}"),
            "3:30: metadata.labels.v:",
            "\"1.10\"",
        ),
        (
            edit("name: a", ""),
            "3:1: metadata:",
            "missing field `name`",
        ),
        (
            with("spec:\n  a: {{ x }}"),
            "5:7: spec.a:",
            "\"{{ name }}\"",
        ),
        (with("spec:\n  a: {{ x }}:1"), "5:", "\"{{ name }}\""),
        (with("spec:\n  a: [-n={{ x }}]"), "5:", "\"{{ name }}\""),
        (
            with("spec: {no: 1}"),
            "4:8: spec: kubectl reads the key `no` as false",
            "\"no\"",
        ),
        (
            with("spec: {a: 1, <<: {a: 2}}"),
            "4:14: spec.<<:",
            "to the top",
        ),
        (with("spec: .inf"), "4:7: spec: `.inf`", "if it is text"),
        (with("spec: &a [*a]"), "4:11: spec[0]:", "its own anchor"),
        (
            with(&format!("---\n{HEAD}")),
            "7:12: metadata.name: duplicate",
            "line 1",
        ),
        (
            "{\"kind\":\"List\",\"items\":[]}\n {\"a\":1,\"a\":2}".into(),
            "2:9: a:",
            "line 2",
        ),
        (
            edit("apiVersion: ", "apiVersion:\u{a0}"),
            "2:5:",
            "a plain one must",
        ),
        (with("spec:\n\u{a0}\u{a0}a: 1"), "5:1:", "a plain one must"),
        (format!("```yaml\n{HEAD}"), "1:1:", "Markdown fence"),
        (format!("// mine\n{HEAD}"), "2:11:", "YAML has `#`"),
        (
            edit("Scenario", "Ｓｃｅｎａｒｉｏ"),
            "2:1:",
            "AnalysisDefinition, Analysis, MetricsProvider, Profile",
        ),
        ("// mine\n{\n  \"a\": 1\n}".into(), "3:6:", "YAML has `#`"),
        ("hello".into(), "1:1: expected a manifest", "spec"),
    ] {
        let message = refusal(&text);
        assert!(
            message.starts_with(start) && message.ends_with(end),
            "{text}\n{message}"
        );
    }
    assert!(refusal(b"a: 1\nb: caf\xe9").starts_with("2:7: this is not UTF-8"));
}

#[test]
fn what_does_not_decode_is_refused_at_its_position() {
    for (bytes, start) in [
        (&b"\xef\xbb\xbfa: \xe9"[..], "1:4: this is not UTF-8"),
        (b"\xff\xfea\0\n\0\0\xd8b\0", "2:1: this is not UTF-8"),
        (b"\xff\xfea\0b", "1:2: this is not UTF-8"),
        (b"a\0:\0", "1:1: this is not UTF-8, nor UTF-16 with a"),
    ] {
        assert!(refusal(bytes).starts_with(start), "{}", refusal(bytes));
    }
    assert_eq!(read_document("\u{fffd}".as_bytes()).unwrap(), "\u{fffd}");
}

#[test]
fn a_problem_is_located_at_the_deepest_part_of_its_place_that_exists() {
    let file = read(format!("{HEAD}spec:\n  steps:\n    - a\n    - name: b\n"));
    let step = FieldPath::spec().field("steps").item(1);
    for place in [step.field("name"), step.field("absent").item(0)] {
        let error = file.manifests[0].locate(&place.error("bad"));
        assert_eq!(error.position.unwrap().to_string(), "7:7");
    }
}

#[test]
fn limits_are_refused_without_expanding_anything() {
    let endless = ManifestFile::read(std::io::repeat(b'#')).unwrap_err();
    assert!(endless.cause.contains("4 MiB"));

    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(yaml::documents(&nested(64)).is_ok());
    let through_alias = format!("- &a {}\n- [*a]", nested(63));
    for text in [
        nested(65),
        nested(100_000),
        "- ".repeat(100_000),
        through_alias,
    ] {
        assert!(refusal(text).contains("64 levels"));
    }

    assert!(refusal(format!("? {}", "k".repeat(1025))).contains("1024 bytes"));

    let laughs = |seed: &str| {
        let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(9));
        format!("- &a0 {seed}\n{}", (0..20).map(level).collect::<String>())
    };
    assert!(refusal(laughs("x")).contains("500000 keys and values"));
    assert!(refusal(laughs(&"x".repeat(1000))).contains("8 MiB of text"));
}

#[test]
fn a_setting_keeps_its_type_only_where_that_loses_nothing() {
    let set = |text: String| {
        let mut file = read(format!("{HEAD}spec: {{parameters: {{p: [1]}}}}"));
        assert_eq!(file.set(&text.parse().unwrap()), Ok(None));
        file.manifests[0].spec["parameters"]["p"].take()
    };
    for typed in [
        json!(8),
        json!(-3),
        json!(0.25),
        json!(true),
        json!([2, "a"]),
    ] {
        assert_eq!(set(format!("p={typed}")), typed);
    }
    let huge = "99999999999999999999";
    for text in [
        "1.10", "007", "1.0", "1e3", "+1", "-0", "yes", "null", "", "a=b", huge,
    ] {
        assert_eq!(set(format!("p={text}")), text);
    }
}

#[test]
fn a_setting_that_would_do_nothing_says_so() {
    let mut file = read(format!(
        "{HEAD}spec:
  parameters: {{clients: 1}}
  matrix: [{{name: size}}]
  steps: [{{name: load, parameters: {{clients: 2}}}}]"
    ));
    let mut set = |text: &str| file.set(&text.parse().unwrap());
    assert!(
        set("cleints=2")
            .unwrap_err()
            .ends_with("did you mean `clients`?")
    );
    assert!(set("size=2").unwrap_err().contains("belongs to the matrix"));
    assert!(
        set("clients=3")
            .unwrap()
            .unwrap()
            .starts_with("`load` in spec.steps")
    );
}

#[test]
fn a_parameter_is_printed_as_it_was_typed_and_computed_with_as_a_number() {
    let file = |value: &str, text: &str| {
        let spec = format!(
            "spec:\n  parameters: {{v: {value}}}\n  matrix: [{{name: v, values: [{value}]}}]\n  \
             exclude: [{{v: {value}}}]\n  builds: [{{parameters: {{v: {value}}}}}]\n  \
             steps: [{{template: \"{text}\"}}]"
        );
        ManifestFile::read(format!("{HEAD}{spec}").as_bytes())
    };
    for (value, text, expected) in [
        ("1.10", "app:{{ v }}", json!("1.10")),
        ("1.0", "{{ 'app:' ~ v }}", json!("1.0")),
        (
            "{a-b: 1.20, n: 1.0}",
            "{{ v.a-b }} {{ v.n * 2 }}",
            json!({"a-b": "1.20", "n": 1}),
        ),
        ("0123456", "{{ v if 1 > 0 else 'a' }}", json!("0123456")),
        ("off", "{{ v | upper }}", json!("off")),
        ("{tag: 3.20}", "{{ v.tag }}", json!({"tag": "3.20"})),
        ("1.1", "{{ v }} {{ v * 2 }}", json!(1.1)),
        ("1.50", "{{ v * 2 }}", json!(1.5)),
        ("no", "{{ 'a-b' if v else 'v' }}", json!(false)),
    ] {
        let file = file(value, text).unwrap();
        let spec = &file.manifests[0].spec;
        for place in [
            "/parameters/v",
            "/matrix/0/values/0",
            "/exclude/0/v",
            "/builds/0/parameters/v",
        ] {
            assert_eq!(spec.pointer(place), Some(&expected), "{value} in {text}");
        }
        let is_text = expected.is_string() || expected.is_object();
        assert_eq!(file.warnings.len(), if is_text { 4 } else { 0 });
    }
    for (value, text, written) in [
        ("1.10", "{{ v }} {{ v + 1 }}", "1.10"),
        ("1.10", "{{ v or 'latest' }}", "1.10"),
        ("[1.10]", "{{ v }}", "1.10"),
        ("1234e56", "{{ v }}", "1234e56"),
        ("1_000", "{{ v }}", "1_000"),
    ] {
        let cause = file(value, text).unwrap_err().cause;
        assert!(
            cause.contains(&format!("\"{written}\" to keep the text")),
            "{cause}"
        );
    }
    let handed_on = "spec:\n  parameters: {v: no}\n  builds: [{parameters: {x: '{{ v }}'}}]\n  steps: ['{{ not x }}']";
    assert!(ManifestFile::read(format!("{HEAD}{handed_on}").as_bytes()).is_err());
    let mut tested = file("true", "{{ 1 if v else 0 }}").unwrap();
    tested.set(&"v=no".parse().unwrap()).unwrap();
    assert_eq!(tested.manifests[0].spec["parameters"]["v"], false);
}
