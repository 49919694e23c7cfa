//! A marker in any place for free text is not in the export.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use benchfold_events::Fingerprint;
use serde_json::{Value, json};

use super::{export, verify};
use crate::Sandbox;

/// The fields that an export may show: names, and what Benchfold makes of names and numbers.
const SHOWN: &str = "apiVersion axis completionMode container cron definition doubt expect
    fingerprint frozenSpec id job jobs kind kinds locks metric name namespace node nodes objective
    of parameter plural profile provider rerun revision run scenario source step timeZone tuned unit
    accepted create firstContainer lostJob queryId seen surveyed
    against branch claims commit copyOf forEach markSent openAlert recipient suite testbed
    alert limitedBy listedBy saveArtifacts writeInvestigation";

struct Random(u64, u64);

impl Random {
    /// Sixteen hexadecimal digits.
    fn marker(&mut self) -> String {
        self.1 += 1;
        Fingerprint::of(&format!("{} {}", self.0, self.1)).to_string()
    }

    fn below(&mut self, limit: u64) -> u64 {
        u64::from_str_radix(&self.marker()[..12], 16).unwrap() % limit
    }
}

/// Makes up records from the schema, so a new field gets its marker without anyone's doing.
struct Maker<'a> {
    schema: &'a Value,
    random: Random,
    /// With the field of each.
    markers: BTreeMap<String, String>,
}

impl Maker<'_> {
    fn marker(&mut self, field: &str) -> String {
        let marker = self.random.marker();
        self.markers.insert(marker.clone(), field.to_owned());
        marker
    }

    fn make(&mut self, schema: &Value, field: &str) -> Value {
        let list = |keyword: &str| schema[keyword].as_array();
        if let Some(to) = schema["$ref"].as_str() {
            return match to.rsplit('/').next().unwrap() {
                "Duration" => json!("1s"),
                "Indexes" | "Quantity" => json!("1"),
                "Reduce" => json!("max"),
                "Parameters" => json!({"size": self.make(&json!(true), "parameters")}),
                _ => self.make(self.schema.pointer(&to[1..]).unwrap(), field),
            };
        }
        if let Some(all) = list("oneOf").or(list("enum")) {
            let one = &all[self.random.below(all.len() as u64) as usize];
            return match one.is_object() {
                true => self.make(one, field),
                false => one.clone(),
            };
        }
        if let Some(all) = list("anyOf") {
            return self.make(&all[0], field);
        }
        let kind = list("type").map_or(&schema["type"], |all| &all[0]);
        match (kind.as_str(), schema["format"].as_str()) {
            _ if schema.get("const").is_some() => schema["const"].clone(),
            (_, Some("date-time")) => json!("2030-01-01T00:00:00Z"),
            (_, Some("uuid")) => json!(self.random.marker().repeat(2)),
            (Some("string"), _) => json!(self.marker(field)),
            (Some("integer" | "number"), _) => json!(1),
            (Some("boolean"), _) => json!(true),
            (Some("array"), _) => match list("prefixItems") {
                Some(all) => all.iter().map(|it| self.make(it, field)).collect(),
                None => json!([self.make(&schema["items"], field)]),
            },
            (Some("object"), _) => match schema["properties"].as_object() {
                Some(all) => (all.iter().map(|(name, it)| (name, self.make(it, name)))).collect(),
                None => {
                    let (key, value) = match (field, schema["patternProperties"].as_object()) {
                        (_, Some(by_index)) => ("1".to_owned(), by_index.values().next().unwrap()),
                        ("reads" | "readings", _) => (
                            self.random.marker().repeat(2),
                            &schema["additionalProperties"],
                        ),
                        ("answers" | "deliveries", _) => {
                            (self.marker("id"), &schema["additionalProperties"])
                        }
                        _ => (self.marker("key"), &schema["additionalProperties"]),
                    };
                    json!({key: self.make(value, field)})
                }
            },
            _ => {
                let number = 100_000_000_000_000 + self.random.below(1 << 46);
                self.markers.insert(number.to_string(), field.to_owned());
                let text = self.marker(field);
                let all = [json!(number), json!(text), json!({&text: [number]})];
                all[self.random.below(3) as usize].clone()
            }
        }
    }
}

#[test]
fn only_names_are_left_of_records_with_a_marker_in_every_place() {
    let sandbox = Sandbox::new();
    let schema = sandbox.run(&["log", "schema"]).json();
    let mut maker = Maker {
        schema: &schema,
        random: Random(1, 0),
        markers: BTreeMap::new(),
    };
    let mut file = json!({"benchfold": "events", "format": 1, "world": "local"}).to_string();
    for position in 0..1500 {
        let mut make = |name: &str| maker.make(&schema["$defs"][name], "");
        let entry = match position % 4 {
            0 => json!({"event": make("Event")}),
            1 => json!({"event": {"observed": make("Object")}}),
            2 => json!({"reply": {"to": 1, "outcome": make("Outcome")}}),
            _ => json!({"planned": [make("Decision")]}),
        };
        let record = json!({"position": position, "at": "2030-01-01T00:00:00Z", "entry": entry});
        file += &format!("\n{record}");
    }
    sandbox.write("file", file + "\n");
    let fields_in = |flags: &[&str]| {
        let ran = sandbox.run(&[&["log", "export", "file"], flags].concat());
        let text = ran.exits(0).stdout;
        let words = text.split(|c: char| !c.is_ascii_hexdigit());
        let mut fields: Vec<_> = words.filter_map(|it| maker.markers.get(it)).collect();
        fields.retain(|field| SHOWN.split_whitespace().all(|it| it != *field));
        fields.sort();
        fields.dedup();
        fields
    };
    assert!(fields_in(&["--keep-secrets"]).len() > 40);
    assert_eq!(fields_in(&[]), [""; 0]);
}

/// Each `TEXT` is a marker of its own, and each `NUMBER` one of digits.
const SCENARIO: &str = r#"
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata: {name: marked}
spec:
  parameters: {plain: TEXT, pin: NUMBER, deep: {TEXT: [TEXT]}, tool: /TEXT, box: main, rates: {a: 5}, which: a}
  matrix:
    - {name: cell, values: ["TEXT\"\\é%2F&, x=TEXT", NUMBER]}
  builds: [{name: TEXT, parameters: {key: TEXT}}]
  profile: marked
  analysis:
    objectives: [{name: qps, step: parsed, target: {failure: {lessThan: {fixedValue: 9}}}}]
  steps:
    - name: parsed
      container: main
      results: {parser: regex, patterns: [{pattern: 'TEXT|qps=(?<qps>\d+)'}]}
      template:
        metadata: {labels: {kTEXT: vTEXT}, annotations: {TEXT: "{{ deep }}"}}
        spec:
          nodeSelector: {kTEXT: vTEXT}
          containers:
            - name: "{{ box }}"
              image: TEXT
              command: [sh, -c, 'echo "$0 $A" | base64; echo qps={{ rates[which] }} # TEXT', "{{ plain | upper }}"]
              args: [TEXT, "{{ pin + 1 }}", "{{ cell }}", "https://example.com/TEXT?a=TEXT"]
              env: [{name: A, value: "{{ key }}{{ plain | lower }}"}, {name: kTEXT, value: "{{ 'TEXT' }}"}]
  teardown:
    - name: last
      LAST
"#;

const LAST_STEPS: [(&str, &str); 5] = [
    ("{}", r#"["{{ tool }}"]"#),
    ("{}", "[sh, -c, 'echo TEXT >&2; exit 1']"),
    ("{parser: json}", r#"[echo, '{"TEXT": oops}']"#),
    (
        "{parser: json, paths: [{path: TEXT}]}",
        "[echo, '{}', TEXT]",
    ),
    (
        "{parser: regex, patterns: [{pattern: 'TEXT(?<a>.)'}]}",
        "[echo, TEXT]",
    ),
];

fn mark(text: &str, random: &mut Random) -> (String, Vec<String>) {
    let (mut text, mut markers) = (text.to_owned(), Vec::new());
    while let Some(slot) = ["TEXT", "NUMBER"].into_iter().find(|it| text.contains(it)) {
        let marker = match slot {
            "TEXT" => format!("x{}", random.marker()),
            _ => (100_000_000_000_000 + random.below(1 << 46)).to_string(),
        };
        text = text.replacen(slot, &marker, 1);
        markers.push(marker);
    }
    (text, markers)
}

/// The markers of which a piece is in `file`, in any case or in Base64.
fn found<'a>(file: &str, markers: &'a [String]) -> Vec<&'a String> {
    let file = file.to_lowercase();
    let holds = |piece: &[u8]| {
        let forms = [
            piece.escape_ascii().to_string(),
            BASE64_STANDARD.encode(piece),
        ];
        forms.iter().any(|it| file.contains(&it.to_lowercase()))
    };
    (markers
        .iter()
        .filter(|it| it.as_bytes().windows(9).any(holds)))
    .collect()
}

#[test]
fn no_marker_of_a_real_run_is_in_its_export_which_verifies() {
    for (seed, (results, command)) in (0..).zip(LAST_STEPS) {
        let template = format!("{{spec: {{containers: [{{name: main, command: {command}}}]}}}}");
        let last = format!("results: {results}\n      template: {template}");
        let (scenario, markers) = mark(&SCENARIO.replace("LAST", &last), &mut Random(seed, 0));
        let sandbox = Sandbox::new();
        let ran = sandbox.run_with_input(&["run", "-", "--log", "log"], scenario);
        ran.exits(3);
        let kept = export(&sandbox, &["log", "--keep-secrets"]);
        assert_eq!(found(&kept, &markers).len(), markers.len());
        let hidden = export(&sandbox, &["log"]);
        assert_eq!(found(&hidden, &markers), [""; 0]);
        verify(&sandbox, &hidden);
    }
}

#[test]
fn an_invalid_spec_stays_invalid_and_is_not_quoted() {
    let step = |container: &str| {
        format!("steps: [{{name: a, template: {{spec: {{containers: [{container}]}}}}}}]")
    };
    let query = "objectives: [{name: a, provider: p, reduce: max, query: '{{ TEXT }}'}]";
    let specs = [
        ("Scenario", "steps: TEXT".to_owned()),
        ("Scenario", "TEXT: 1".to_owned()),
        ("Scenario", step("{name: a, TEXT: 1}")),
        ("Scenario", step("{name: a, args: [NUMBER]}")),
        ("Scenario", step("{name: a, image: '{{ TEXT }}'}")),
        ("Scenario", step("{name: a}") + ", schedule: {cron: TEXT}"),
        (
            "Run",
            format!("scenario: {{{}}}", step("{name: a, ports: TEXT}")),
        ),
        ("BenchmarkJob", "template: {TEXT: 1}".to_owned()),
        (
            "BenchmarkJob",
            "resource: {manifest: {kind: TEXT}}".to_owned(),
        ),
        (
            "MetricsProvider",
            "type: dql, url: 'http://a:TEXT@b'".to_owned(),
        ),
        ("Analysis", format!("recent: 1m, {query}")),
    ];
    let object = |(index, (kind, spec)): (usize, &(&str, String))| {
        let head = format!("apiVersion: benchfold.dev/v1alpha1\nkind: {kind}");
        format!("---\n{head}\nmetadata: {{name: o{index}}}\nspec: {{{spec}}}\n")
    };
    let recording: String = specs.iter().enumerate().map(object).collect();
    let (recording, markers) = mark(&recording, &mut Random(1, 0));
    let sandbox = Sandbox::new();
    sandbox.write("recording.yaml", recording);
    let hidden = export(&sandbox, &["recording.yaml"]);
    assert_eq!(found(&hidden, &markers), [""; 0]);
    let replay = sandbox.run_with_input(&["replay", "-", "-o", "json"], &hidden);
    let answer = replay.exits(0).prints("spec.steps[0].template").json();
    let actions = answer["actions"].as_array().unwrap().iter();
    let refusals = actions.filter(|it| it.to_string().contains(r#""reason":"InvalidSpec","#));
    let refusals = refusals.filter(|it| it.to_string().contains("writeStatus"));
    assert_eq!(refusals.count(), specs.len());
}

#[test]
fn a_command_in_a_metrics_name_or_a_url_in_its_unit_is_hidden_and_the_export_verifies() {
    let script = "echo 'zap -u bob:TEXT http://TEXT/time 3 s'; echo 'zap -k TEXT/time 2 s'; \
                  echo 'pool/size 3 pg://bob:TEXT@h'";
    let (script, markers) = mark(script, &mut Random(1, 0));
    let mut step = crate::run::step("load", &script);
    let pattern = r"^(?<case>.+)/\w+ (?<time>\d+) (?<unit>\S+)$";
    step["results"] = json!({"parser": "regex", "patterns": [{"pattern": pattern}]});
    let target = json!({"failure": {"greaterThan": {"fixedValue": 1}}});
    let analysis = json!({"objectives": [{"name": "all", "metric": "*/time", "target": target}]});
    let spec = json!({"steps": [step], "analysis": analysis, "profile": "p"});
    let sandbox = Sandbox::new();
    sandbox
        .run_scenario(spec.clone(), &["--log", "log"])
        .exits(1);
    let hidden = export(&sandbox, &["log"]);
    assert_eq!(found(&hidden, &markers), [""; 0]);
    assert!(hidden.contains("\"pool/time\"") && hidden.contains("\"zap hidden-"));
    verify(&sandbox, &hidden);

    // It can still tell a corrected pattern from the recorded one.
    sandbox.write("hidden.jsonl", hidden);
    let what_if = |spec: &Value| {
        sandbox.write("again.json", crate::run::manifest("Scenario", spec.clone()));
        sandbox.run(&[
            "what-if",
            "scenario/test",
            "hidden.jsonl",
            "--analysis",
            "again.json",
        ])
    };
    let mut spec = spec;
    spec["steps"][0]["results"]["expect"] = json!(["pool/time"]);
    assert_eq!(what_if(&spec).exits(1).stderr, "");
    spec["steps"][0]["results"]["patterns"][0]["pattern"] = "(?<time>2)".into();
    what_if(&spec).exits(2).says("--keep-secrets");
}
