//! Imported manifests on the real API server.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::prometheus::{PAST, Prometheus};
use crate::support::{BUSYBOX, Lab, Object, Process, With, benchfold};

fn import(lab: &Lab, name: &str, files: &[PathBuf]) -> String {
    let mut import = Process::start(benchfold().arg("import").args(files), &lab.file(name));
    assert_eq!(import.exit_code(), Some(0), "{}", import.stderr());
    import.stdout()
}

fn import_objects(lab: &Lab, version: &str, objects: &[(&str, &str, Value)]) -> String {
    let manifest = |(kind, name, spec): &(_, _, Value)| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let list = json!({"kind": "List", "items": objects.iter().map(manifest).collect::<Value>()});
    fs::write(lab.file("old.json"), list.to_string()).unwrap();
    import(lab, "import", &[lab.file("old.json")])
}

fn apply(lab: &Lab, yaml: &str) {
    lab.try_kubectl(&["apply", "--validate=strict", "-f", "-"], yaml)
        .unwrap();
}

#[test]
#[ignore = "needs a cluster"]
fn every_sample_passes_strict_validation() {
    let Some(data) = crate::skip::conformance_data() else {
        return;
    };
    let lab = Lab::without_controller();
    for (project, count) in [("vald", 2), ("cpe", 5), ("keptn", 4)] {
        let folder = fs::read_dir(data.join("manifests").join(project)).unwrap();
        let files: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
        let yaml = import(&lab, project, &files);
        // The samples name namespaces of their own.
        let mut objects = benchfold_manifest::UnstructuredFile::read(yaml.as_bytes())
            .unwrap()
            .documents;
        assert_eq!(objects.len(), count, "{yaml}");
        let here = objects
            .iter_mut()
            .filter_map(|it| it.value["metadata"]["namespace"].as_str());
        let yaml = here.fold(yaml.clone(), |yaml, theirs| {
            yaml.replace(
                &format!("namespace: {theirs}"),
                &format!("namespace: {}", lab.namespace),
            )
        });
        let stored = lab
            .try_kubectl(
                &[
                    "create",
                    "--validate=strict",
                    "-f",
                    "-",
                    "-o",
                    "jsonpath={.spec}{'\\n'}",
                ],
                &yaml,
            )
            .unwrap();
        let stored: Vec<Value> = stored
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        assert_eq!(
            stored,
            objects
                .iter()
                .map(|it| it.value["spec"].clone())
                .collect::<Vec<_>>()
        );
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_keptn_analysis_reaches_keptns_verdict_on_prometheus() {
    let lab = Lab::new();
    let mut prometheus = Prometheus::new(&lab, "main");
    prometheus.start();
    let template = |query: &str| json!({"provider": {"name": "main"}, "query": query});
    let above = |limit: &str| json!({"greaterThanOrEqual": {"fixedValue": limit}});
    let objective = |name: &str| json!({"analysisValueTemplateRef": {"name": name}});
    let definition = json!({
        "objectives": [
            objective("scaled").with("/weight", 2).with("/target", json!({"warning": above("14"), "failure": above("21")})),
            objective("scaled").with("/keyObjective", true).with("/target/failure/lessThan/fixedValue", "700m"),
            objective("level"),
        ],
        "totalScore": {"passPercentage": 90, "warningPercentage": 75},
    });
    let mut objects = vec![
        (
            "KeptnMetricsProvider",
            "main",
            json!({"type": "prometheus", "targetServer": prometheus.spec("http")["url"]}),
        ),
        (
            "AnalysisValueTemplate",
            "scaled",
            template("depth{queue='{{.queue}}'} * {{ .factor }}"),
        ),
        (
            "AnalysisValueTemplate",
            "level",
            template("depth{queue='b'}"),
        ),
        ("AnalysisDefinition", "gate", definition),
    ];
    // The series is 7 throughout. By Keptn's rules the scores are out of 4.
    let cases = [
        ("good", "1", 4.0, "Pass"),
        ("halved", "2", 3.0, "Warning"),
        ("spliced", "(1 + 2)", 2.0, "Fail"),
        ("vetoed", "0", 3.0, "Fail"),
    ];
    objects.extend(cases.map(|(name, factor, ..)| {
        let window = json!({"from": PAST, "to": "2024-01-01T00:01:00Z"});
        let args = json!({"queue": "b", "factor": factor});
        (
            "Analysis",
            name,
            json!({"analysisDefinition": {"name": "gate"}, "timeframe": window, "args": args}),
        )
    }));
    apply(&lab, &import_objects(&lab, "metrics.keptn.sh/v1", &objects));
    for (name, _, score, verdict) in cases {
        let done = lab.wait_for("analyses", |it| it.name() == name && it.is_final());
        assert_eq!(
            (
                done["status"]["score"].as_f64(),
                done.text("/status/verdict")
            ),
            (Some(score), verdict),
            "{done}"
        );
    }
}

/// Vald's image is out of reach, so busybox shows the file that it would read.
#[test]
#[ignore = "needs a cluster"]
fn a_vald_job_finds_its_settings_in_its_configuration_file() {
    let lab = Lab::new();
    let spec = json!({"job_type": "exists", "target": {"host": "gateway", "port": 8081}, "dataset": {"name": "fashion-mnist"}});
    let yaml = import_objects(
        &lab,
        "vald.vdaas.org/v1",
        &[("ValdBenchmarkJob", "demo", spec)],
    );
    let job = benchfold_manifest::read_document(yaml.as_bytes()).unwrap();
    let mut job = job.with("/spec/parameters/image", BUSYBOX);
    job["spec"]["template"]["spec"]["containers"][0]["command"] =
        json!(["cat", "/etc/server/config.yaml"]);
    apply(&lab, &job.to_string());
    assert_eq!(
        lab.wait_for("benchmarkjobs", Object::is_final).standing().0,
        "Succeeded"
    );
    let printed = lab.kubectl(&["logs", lab.only("pods").name()]);
    let file = benchfold_manifest::read_document(printed.as_bytes()).unwrap();
    assert_eq!(
        file["job"]["target"],
        json!({"host": "gateway", "port": 8081})
    );
    assert_eq!(file["job"]["job_type"], "exists");
}
