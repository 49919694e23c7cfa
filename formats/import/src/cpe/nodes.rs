//! Converts a Benchmark's `nodeSelection` to an axis, a node selector and `tuning`.

use std::collections::BTreeMap;

use benchfold_events::{FieldPath, Tuning, keys};
use serde::Deserialize;
use serde_json::{Value, json};

use super::location::map_at;
use super::matrix::Axis;
use super::render::RenderedCell;
use crate::Result;
use crate::input_object::InputObject;

const AXIS: &str = "profile";
const AUTO_TUNED: &str = "auto-tuned";

#[derive(Deserialize)]
pub(super) struct NodeSelection {
    location: String,
    #[serde(default)]
    values: Vec<String>,
    #[serde(default)]
    selector: Selector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize)]
struct Requirement {
    key: String,
    operator: String,
    #[serde(default)]
    values: Vec<String>,
}

fn path() -> FieldPath {
    super::iteration_spec().field("nodeSelection")
}

impl NodeSelection {
    pub(super) fn is_auto_tuned(&self) -> bool {
        self.values.iter().any(|it| it == AUTO_TUNED)
    }

    pub(super) fn axis(&self, input: &InputObject) -> Axis {
        let mut profiles = self.values.clone();
        profiles.retain(|it| it != AUTO_TUNED);
        if self.is_auto_tuned() {
            input.warn(&path().field("values"), "a search chooses among Tuned profiles that exist, and writes none, so `auto-tuned` and the settings in the ConfigMap node-tuning-search-space are left out; make a profile of each setting to try, and list those in the axis `profile`");
        }
        if profiles.is_empty() {
            profiles.push(Tuning::DEFAULT_PROFILE.to_owned());
        }
        Axis::new(AXIS, profiles, true)
    }

    /// Puts the selector's labels into each cell's spec, as CPE does.
    pub(super) fn add_node_selector(
        &self,
        input: &InputObject,
        cells: &mut [RenderedCell],
    ) -> Result<()> {
        let labels = self.labels(input);
        for cell in cells.iter_mut().filter(|_| !labels.is_empty()) {
            let cause = "leads to no map in the `benchmarkSpec`";
            let missing = || input.error(&path().field("location"), cause);
            let selector = map_at(&mut cell.spec, &self.location).ok_or_else(missing)?;
            selector.extend(labels.iter().map(|(key, it)| (key.clone(), json!(it))));
        }
        Ok(())
    }

    pub(super) fn tuning(&self, input: &InputObject) -> Option<Value> {
        let profiles = self.axis(input).values;
        (self.is_auto_tuned() || profiles.iter().any(|it| it != Tuning::DEFAULT_PROFILE))
            .then_some(())?;
        input.warn(&path().field("values"), format!("nodes get the label `{}` in place of `profile`; match it in your Tuned objects, and start the controller with --node-tuning", keys::TUNING_PROFILE));
        let mut labels = self.labels(input);
        if labels.is_empty() {
            let message =
                "without a selector, every Linux node is tuned; narrow `tuning.nodeSelector`";
            input.warn(&path(), message);
            labels.insert("kubernetes.io/os".to_owned(), "linux".to_owned());
        }
        Some(json!({"axis": AXIS, "nodeSelector": labels}))
    }

    fn labels(&self, input: &InputObject) -> BTreeMap<String, String> {
        let mut labels = self.selector.match_labels.clone();
        for requirement in &self.selector.match_expressions {
            let key = &requirement.key;
            match (requirement.operator.as_str(), &requirement.values[..]) {
                ("In", [only]) => labels.extend([(key.clone(), only.clone())]),
                _ => input.warn(&path().field("selector"), format!("the expression on `{key}` is left out, so more nodes match; give the right ones a label, and select by that")),
            }
        }
        labels
    }
}
