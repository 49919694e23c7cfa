//! `benchfold import`.

mod cpe;
mod keptn;
mod samples;
mod vald;

use benchfold_manifest::UnstructuredFile;
use serde_json::{Value, json};

use crate::{Ran, Sandbox};

fn object(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn import(objects: &[Value]) -> Ran {
    let stream: String = objects.iter().map(|it| format!("{it:#}\n")).collect();
    Sandbox::new().run_with_input(&["import", "-"], stream)
}

fn documents(yaml: &str) -> Vec<Value> {
    let file = UnstructuredFile::read(yaml.as_bytes()).unwrap();
    file.documents.into_iter().map(|it| it.value).collect()
}

impl Ran {
    /// The specs that an import has printed, none of which needs an edit.
    #[track_caller]
    fn specs(&self) -> Vec<Value> {
        assert!(
            self.code == Some(0) && !self.stderr.contains("InvalidSpec"),
            "{}",
            self.stderr
        );
        documents(&self.stdout)
            .iter()
            .map(|it| it["spec"].clone())
            .collect()
    }

    /// The specs of the Jobs or other objects that its output would create, in order.
    #[track_caller]
    fn planned(&self) -> Vec<Value> {
        let plan = Sandbox::new().run_with_input(&["plan", "-", "-o", "json"], &self.stdout);
        let plan = plan.exits(0).json();
        plan["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["spec"].clone())
            .collect()
    }
}

const DESCRIPTOR: &str = "\
apiVersion: workload.katalyst.kubewharf.io/v1alpha1
kind: ServiceProfileDescriptor
metadata:
  name: web
  namespace: shop
  labels: {team: till}
  annotations: {spd.katalyst.kubewharf.io/config.hash: 0a1b2c}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  baselinePercent: 20
  businessIndicator:
    - name: RPCLatency
      indicators:
        - {indicatorLevel: UpperBound, value: 80}
        - {indicatorLevel: LowerBound, value: 12.5}
        - {indicatorLevel: Middle, value: 30}
  systemIndicator:
    - {name: cpi, indicators: [{indicatorLevel: UpperBound, value: 1.4}]}
  extendedIndicator: [{name: ResourcePortrait}]
  systemIndicators: []
status: {businessStatus: [{name: RPCLatency, current: 9}]}
";

const PROFILE: &str = "\
apiVersion: benchfold.dev/v1alpha1
kind: Profile
metadata: {name: web, namespace: shop, labels: {team: till}}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  indicators:
    - {name: RPCLatency, better: lower, ideal: 12.5, broken: 80}
    - {name: cpi, better: lower, broken: 1.4}
";

#[test]
fn a_descriptor_becomes_a_profile_and_all_that_is_left_out_is_named_at_its_place() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "old.yaml",
        format!("{DESCRIPTOR}---\nkind: Service\nmetadata: {{name: web}}\n"),
    );
    let ran = (sandbox.run(&["import", "old.yaml"]).exits(0))
        .says("warning: old.yaml:10:3: spec.baselinePercent: is left out")
        .says("the `Middle` 30 of `RPCLatency` is left out")
        .says("`ResourcePortrait` configures a plugin")
        .says("old.yaml:20:3: spec.systemIndicators: the unknown field")
        .says("note: old.yaml:21:1: status: is left out")
        .says("note: old.yaml:23:1: skipping Service/web");
    assert_eq!(ran.stdout, PROFILE);
}

#[test]
fn a_file_imports_alike_however_it_was_saved() {
    let windows = format!("\u{feff}{}", DESCRIPTOR.replace('\n', "\r\n"));
    let list = json!({"kind": "List", "items": documents(DESCRIPTOR)}).to_string();
    for bytes in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        list.into_bytes(),
        DESCRIPTOR
            .replace("  name: web\n", "  name: old\n  name: web\n")
            .into_bytes(),
        format!("{DESCRIPTOR}---\n{DESCRIPTOR}").into_bytes(),
    ] {
        assert_eq!(
            Sandbox::new()
                .run_with_input(&["import", "-"], bytes)
                .exits(0)
                .stdout,
            PROFILE
        );
    }
}

#[test]
fn namesakes_both_survive_and_what_needs_an_edit_is_named() {
    let both = format!("{DESCRIPTOR}---\n{}", DESCRIPTOR.replace("12.5", "90"));
    (Sandbox::new().run_with_input(&["import", "-"], both).exits(0))
        .prints("{name: web,")
        .prints("{name: web-2,")
        .says("<stdin>:1:1 has this name too")
        .says("edit the Profile `web-2` in the output, or it will be InvalidSpec: spec.indicators[0].ideal");
}

#[test]
fn thousands_of_namesakes_are_numbered() {
    let provider = |index| {
        let spec = json!({"type": "prometheus", "targetServer": format!("http://host{index}")});
        object("metrics.keptn.sh/v1", "KeptnMetricsProvider", "main", spec)
    };
    import(&Vec::from_iter((0..3000).map(provider)))
        .exits(0)
        .prints("name: main-3000");
}

#[test]
fn bad_input_is_named_at_its_place_and_nothing_is_printed() {
    for (old, new, error) in [
        (
            "value: 80",
            "value: high",
            "14:40: spec.businessIndicator[0].indicators[0].value: expected",
        ),
        ("  targetRef", "  target", "missing field `targetRef`"),
        ("  name: web\n", "", "metadata.name: missing"),
        (
            "  name: web\n",
            "  name: Web\n",
            "`Web` is not a valid name",
        ),
        ("20", "[20", "not valid YAML"),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("good.yaml", DESCRIPTOR)
            .write("bad.yaml", DESCRIPTOR.replace(old, new));
        let ran = sandbox.run(&["import", "good.yaml", "bad.yaml"]).exits(2);
        assert_eq!(ran.says("error: bad.yaml:").says(error).stdout, "");
    }
    import(&[json!({"kind": "Service"})])
        .exits(2)
        .says("found no object");
    Sandbox::new()
        .run(&["import", "absent.yaml"])
        .exits(2)
        .says("absent.yaml");
}
