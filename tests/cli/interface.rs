//! What the user docs show, against its snapshot. All of it is asked of the built binary, the chart
//! and the documented crates, so moving code changes nothing here.

mod rust;

use std::fs;

use serde_json::{Value, json};

use crate::Sandbox;
use crate::fixture::Fixture;
use crate::snapshot::Facts;
use crate::web::Ui;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn add_command(facts: &mut Facts, command: &[&str]) {
    let help = Sandbox::new().run(&[command, &["-h"]].concat()).exits(0);
    let (subject, mut section) = ([&["benchfold"], command].concat().join(" "), "");
    for line in help.stdout.lines() {
        let Some(entry) = line.strip_prefix("  ").map(str::trim) else {
            section = line;
            continue;
        };
        let (name, about) = entry.split_once("  ").unwrap_or((entry, ""));
        // The first page groups its commands under several headings.
        let is_group = command.is_empty() && !name.starts_with('-');
        if (section == "Commands:" || is_group) && name != "help" {
            facts.add(&subject, name);
            add_command(facts, &[command, &[name]].concat());
        } else if section == "Arguments:" || name.starts_with('-') {
            let (names, value) = name.split_once(['<', '[']).unwrap_or((name, ""));
            let names = Vec::from_iter(names.split([',', ' ']).filter(|it| !it.is_empty()));
            let subject = format!("{subject} {}", names.last().unwrap_or(&"ARGUMENT"));
            facts.add(&subject, if value.is_empty() { "switch" } else { "value" });
            (names.iter().rev().skip(1)).for_each(|short| facts.add(&subject, short));
            let note = |label| Some(about.split_once(label)?.1.split_once(']')?.0);
            for value in note("[possible values: ")
                .iter()
                .flat_map(|it| it.split(", "))
            {
                facts.add(&subject, format!("={value}"));
            }
            // A default of several words is prose, which may be reworded.
            for (label, word) in [("[default: ", "default"), ("[env: ", "env")] {
                if let Some(value) = note(label).filter(|it| !it.contains(' ')) {
                    facts.add(&subject, format!("{word}={value}"));
                }
            }
        }
    }
}

#[test]
fn commands_and_flags_stay() {
    let mut facts = Facts::default();
    add_command(&mut facts, &[]);
    let faults = Sandbox::new().run(&["simulate", "--list-faults", "-o", "json"]);
    for fault in faults.json()["items"].as_array().unwrap() {
        for name in [&fault["name"], &fault["group"]] {
            facts.add("benchfold simulate --faults", format!("={}", text(name)));
        }
    }
    facts.assert_keep("commands");
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds each field with its type and values, and whether it may be left out.
fn add_schema(facts: &mut Facts, subject: &str, schema: &Value) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let (mut path, mut inner, mut kind) = (name.clone(), field, String::new());
        loop {
            kind += inner["type"].as_str().unwrap_or("any");
            (path, inner) = match (&inner["items"], &inner["additionalProperties"]) {
                (item @ Value::Object(_), _) => (path + "[]", item),
                (_, value @ Value::Object(_)) => (path + ".*", value),
                _ => break,
            };
            kind += "/";
        }
        facts.add(subject, format!("{name}={kind}"));
        for value in list(&inner["enum"]).iter().filter_map(Value::as_str) {
            facts.add(&format!("{subject}.{path}"), format!("={value}"));
        }
        add_schema(facts, &format!("{subject}.{path}"), inner);
    }
    if schema["properties"].is_object() {
        // One word, so that one more required field is a change too.
        let mut required = Vec::from_iter(list(&schema["required"]).iter().map(text));
        required.sort_unstable();
        facts.add(subject, format!("requires({})", required.join(",")));
    }
}

#[test]
fn the_fields_of_the_crds_stay() {
    let mut facts = Facts::default();
    let crds = Sandbox::new().run(&["manifests", "--crds"]).exits(0).stdout;
    for crd in serde_saphyr::from_multiple::<Value>(&crds).unwrap() {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        for version in list(&spec["versions"])
            .iter()
            .filter(|it| it["served"] == true)
        {
            let subject = format!("{}/{}", text(&version["name"]), text(&names["kind"]));
            let aliases = list(&names["shortNames"])
                .iter()
                .chain(list(&names["categories"]));
            for name in aliases.chain([&crd["metadata"]["name"], &spec["scope"]]) {
                facts.add(&format!("{subject} is"), text(name));
            }
            for column in list(&version["additionalPrinterColumns"]) {
                facts.add(&format!("{subject} shows"), text(&column["name"]));
            }
            add_schema(&mut facts, &subject, &version["schema"]["openAPIV3Schema"]);
        }
    }
    facts.assert_keep("crds");
}

#[test]
fn the_values_of_the_chart_stay() {
    let read = |name| fs::read_to_string(format!("{ROOT}/deploy/{name}")).unwrap();
    let mut facts = Facts::default();
    let schema = serde_json::from_str(&read("values.schema.json")).unwrap();
    add_schema(&mut facts, "values", &schema);
    let defaults: Value = serde_saphyr::from_str(&read("values.yaml")).unwrap();
    let mut rest = vec![("defaults".to_owned(), &defaults)];
    while let Some((subject, values)) = rest.pop() {
        for (name, value) in values.as_object().unwrap() {
            match value.is_object() {
                true => rest.push((format!("{subject}.{name}"), value)),
                false => facts.add(&subject, format!("{name}={value}")),
            }
        }
    }
    facts.assert_keep("chart");
}

/// Each is run with `-o json`, in a folder of the files below and of the fixture `analysis`.
const ANSWERS: &str = "\
run pass.json
run pass.json --set qps=1
run pass.json --set code=1
run pass.json --set unknown=1
run job.json
plan pass.json
plan pass.json --job 0
simulate pass.json --faults eviction
simulate --list-faults
parse --parser regex --pattern (?<time>[0-9]+) --unit ms --better lower base.csv
parse --parser fio base.csv
analyze pass.json --values values.json
compare base.csv base.csv
compare base.csv head.csv
compare base.csv noisy.csv
changes base.csv head.csv --better lower
changes noisy.csv
history add base.csv head.csv
history add noisy.csv --commit c --against main
history show --last 1
alerts
bisect pass.json --candidates rates --parameter qps --metric qps --better higher
bisect pass.json --candidates rates --parameter qps --metric qps --better lower
run pass.json --store benchfold.db
report log
replay log --verify
replay log --since 100
replay altered.jsonl --verify
replay other-logic.jsonl --verify
replay pass.json
replay missing
explain scenario/gate log
what-if scenario/gate log --analysis pass.json
log check log";

fn inputs() -> Sandbox {
    let (sandbox, fixture) = (Sandbox::new(), Fixture::unpack("0.1.0-logic-1/analysis"));
    fs::rename(fixture.path("log"), sandbox.path("log")).unwrap();
    let manifest = |kind: &str, spec: Value| {
        let metadata = json!({"name": "demo"});
        json!({"apiVersion": "benchfold.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}).to_string()
    };
    let template = |script: &str| {
        let container =
            json!({"name": "main", "image": "busybox", "command": ["sh", "-c", script]});
        json!({"spec": {"containers": [container]}})
    };
    let script = r#"[ {{ code }} = 0 ] || exit {{ code }}; echo '{"qps": {{ qps }} }'"#;
    let scenario = json!({
        "parameters": {"qps": 20, "code": 0},
        "repetitions": 2,
        "steps": [{"name": "load", "results": {"parser": "json"}, "template": template(script)}],
        "analysis": {"objectives": [{"name": "qps", "target": {"failure": {"lessThan": {"fixedValue": 10}}}}]},
    });
    let samples = |level: u32| {
        let rows = (0..15).map(|row| format!("c{level}-{row},{}\n", level + row % 3));
        format!("commit,latency_ms\n{}", String::from_iter(rows))
    };
    sandbox
        .write("pass.json", manifest("Scenario", scenario))
        .write(
            "job.json",
            manifest("BenchmarkJob", json!({"template": template("true")})),
        )
        .write("values.json", r#"{"qps": 20}"#)
        .write("rates", "20\n10\n")
        .write("base.csv", samples(100))
        .write("head.csv", samples(200))
        .write("noisy.csv", "latency_ms\n60\n101\n170\n");

    // Only a log of this version's logic can diverge.
    sandbox.run(&["run", "job.json", "--log", "new"]).exits(0);
    let export = sandbox
        .run(&["log", "export", "--keep-secrets", "new"])
        .stdout;
    let altered = export.replacen(r#""backoffLimit":0"#, r#""backoffLimit":1"#, 1);
    let other_logic = altered.replacen(r#""logic":"#, r#""logic":100"#, 1);
    sandbox
        .write("altered.jsonl", altered)
        .write("other-logic.jsonl", other_logic);
    sandbox
}

#[test]
fn exit_codes_and_the_keys_of_json_answers_stay() {
    let (sandbox, mut facts) = (inputs(), Facts::default());
    for command in ANSWERS.lines() {
        let arguments = Vec::from_iter(command.split(' ').chain(["-o", "json"]));
        let ran = sandbox.run(&arguments);
        facts.add(command, format!("exit={}", ran.code.unwrap()));
        // The CRDs and the fixtures hold what these have.
        let mut opaque = vec![
            "spec",
            "action",
            "annotations",
            "conditions",
            "before",
            "after",
            "environment",
        ];
        opaque.extend(command.starts_with("replay").then_some("status"));
        let answer = serde_json::from_str(&ran.stdout).unwrap_or_default();
        facts.add_json(&format!("{command} $"), &answer, &opaque);
    }
    let csv = sandbox.run(&["report", "log", "-o", "csv"]).stdout;
    for (index, column) in csv.lines().next().unwrap().split(',').enumerate() {
        facts.add("report log -o csv", format!("{index}={column}"));
    }
    facts.assert_keep("answers");
}

#[test]
fn the_routes_of_the_web_page_stay() {
    let fixture = Fixture::unpack("0.1.0-logic-1/analysis");
    let items = fixture.answer("log")["items"].take();
    let run = &list(&items).iter().find(|it| it["kind"] == "Run").unwrap()["metadata"];
    let (uid, run) = (
        text(&run["uid"]),
        format!("analysis/{}", text(&run["name"])),
    );
    let pages = format!(
        "/ /scenarios /scenario?id=analysis/gate /run?id={run} /run?id={run}&at=300 /run?id={run}&at=0 \
         /profiles /profile?id=analysis/gate /events /object?id={uid}"
    );
    let reports = ["html", "md", "csv", "xml", "json", "txt", "summary.csv"]
        .map(|it| format!("/report.{it}?id={run}"));
    let ui = Ui::start(&Sandbox::new(), fixture.path("log").to_str().unwrap());
    let mut facts = Facts::default();
    for path in pages.split(' ').chain(reports.iter().map(String::as_str)) {
        let response = ui.request(&format!("GET {path}"), "localhost");
        facts.add(&format!("GET {path}"), response.split(' ').nth(1).unwrap());
    }
    facts.assert_keep("routes");
}
