//! Writing manifests, and reading objects.

use serde_json::{Value, json};

use super::Lab;

/// The image that every test cluster has.
pub(crate) const BUSYBOX: &str = "benchfold.test/busybox:1";

/// Comes before each script. `hold NAME` waits for [`Lab::release`].
const PRELUDE: &str =
    "trap 'exit 143' TERM; hold() { until [ -e /shared/$1 ]; do sleep 0.3; done; }";

impl Lab {
    /// A step that runs a shell script, and notes each of its starts for [`Lab::starts`].
    pub(crate) fn step(&self, name: &str, script: &str) -> Value {
        let script = format!("{PRELUDE}\necho {name} >>/shared/starts\n{script}");
        json!({"name": name, "template": {"spec": {
            "automountServiceAccountToken": false,
            "volumes": [{"name": "shared", "hostPath": {"path": self.file("shared")}}],
            "containers": [{
                "name": "main",
                "image": BUSYBOX,
                "command": ["sh", "-c", script],
                "volumeMounts": [{"name": "shared", "mountPath": "/shared"}],
            }],
        }}})
    }

    /// The same, with the `json` parser.
    pub(crate) fn measured_step(&self, name: &str, script: &str) -> Value {
        self.step(name, script).with("/results/parser", "json")
    }

    /// The names of the steps whose scripts have started, in order: the workload's own account.
    pub(crate) fn starts(&self) -> Vec<String> {
        let starts = std::fs::read_to_string(self.file("shared/starts")).unwrap_or_default();
        starts.lines().map(str::to_owned).collect()
    }

    /// Waits until so many scripts have started.
    #[track_caller]
    pub(crate) fn wait_for_starts(&self, count: usize) {
        self.wait_until(&format!("{count} starts"), || self.starts().len() >= count);
    }

    /// Lets scripts pass `hold GATE`, now and from now on.
    pub(crate) fn release(&self, gate: &str) {
        std::fs::write(self.file("shared").join(gate), "").unwrap();
    }

    /// One of our objects, in this namespace.
    pub(crate) fn manifest(&self, kind: &str, name: &str, spec: Value) -> Value {
        json!({
            "apiVersion": "benchfold.dev/v1alpha1",
            "kind": kind,
            "metadata": {"name": name, "namespace": self.namespace},
            "spec": spec,
        })
    }

    /// Applies a Scenario of these steps.
    pub(crate) fn apply_steps(&self, name: &str, steps: &[Value]) {
        self.apply(&self.manifest("Scenario", name, json!({"steps": steps})));
    }

    /// Applies a step as a BenchmarkJob of its own.
    pub(crate) fn apply_alone(&self, mut step: Value) {
        let name = step.as_object_mut().unwrap().remove("name").unwrap();
        self.apply(&self.manifest("BenchmarkJob", name.as_str().unwrap(), step));
    }
}

/// Edits a manifest.
pub(crate) trait With {
    /// Sets what a JSON pointer names, and makes the maps that lead there.
    fn with(self, pointer: &str, value: impl Into<Value>) -> Self;

    /// Sets a field of a step's first container.
    fn with_container(self, field: &str, value: impl Into<Value>) -> Self;
}

impl With for Value {
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        let keys = pointer.split('/').skip(1);
        *keys.fold(&mut self, |place, key| match key.parse::<usize>() {
            Ok(index) => &mut place[index],
            Err(_) => &mut place[key],
        }) = value.into();
        self
    }

    fn with_container(self, field: &str, value: impl Into<Value>) -> Self {
        self.with(&format!("/template/spec/containers/0/{field}"), value)
    }
}

/// Reads an object. What is absent reads as empty.
pub(crate) trait Object {
    fn text(&self, pointer: &str) -> &str;

    fn items(&self, pointer: &str) -> &[Value];

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    /// Its phase and reason.
    fn standing(&self) -> (&str, &str) {
        (self.text("/status/phase"), self.text("/status/reason"))
    }

    fn message(&self) -> &str {
        self.text("/status/message")
    }

    fn is_final(&self) -> bool {
        matches!(self.standing().0, "Succeeded" | "Failed" | "Cancelled")
    }

    /// How a BenchmarkJob's attempts ended: the reason, or nothing for a success.
    fn endings(&self) -> Vec<&str> {
        let attempts = self.items("/status/attempts").iter();
        attempts.map(|each| each.text("/end/reason")).collect()
    }

    /// A Run's samples of a metric, through all steps and cells.
    fn samples(&self, metric: &str) -> Vec<f64> {
        let results = self.items("/status/results").iter();
        results
            .filter(|result| result["metric"] == metric)
            .flat_map(|result| result.items("/samples"))
            .map(|sample| sample.as_f64().unwrap())
            .collect()
    }
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or("")
    }

    fn items(&self, pointer: &str) -> &[Value] {
        let items = self.pointer(pointer).and_then(Value::as_array);
        items.map_or(&[], Vec::as_slice)
    }
}
