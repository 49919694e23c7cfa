//! The Scenarios that make the load.

use benchfold_events::keys;
use futures::StreamExt;
use serde_json::{Value, json};

use crate::api::{Api, text};
use crate::model::pod_template;

pub(crate) struct ScenarioShape {
    pub(crate) steps: usize,
    pub(crate) repetitions: usize,
    pub(crate) parallelism: usize,
}

impl ScenarioShape {
    /// Without a kubelet there is no output, so its steps have no parser.
    pub(crate) fn manifest(&self, name: &str) -> Value {
        let step = |number| json!({"name": format!("step-{number}"), "template": pod_template()});
        json!({
            "apiVersion": keys::API_VERSION,
            "kind": "Scenario",
            "metadata": {"name": name},
            "spec": {
                "parameters": {"threads": 4},
                "repetitions": self.repetitions,
                "parallelism": self.parallelism,
                "steps": Vec::from_iter((0..self.steps).map(step)),
            },
        })
    }
}

/// Creates the Scenarios, and returns once they all have a phase that is `awaited`.
pub(crate) async fn run(api: &Api, scenarios: &[Value], awaited: fn(&str) -> bool) {
    let mut left = Vec::from_iter(scenarios.iter().map(|it| &it["metadata"]["name"]));
    let mut changes = api.watch("scenarios").await;
    let create = async {
        for scenario in scenarios {
            api.create("scenarios", scenario).await;
        }
    };
    let wait = async {
        while !left.is_empty() {
            let (_, scenario) = changes.next().await.unwrap();
            let phase = text(&scenario["status"]["phase"]);
            assert_ne!(phase, "Failed", "{}", scenario["status"]);
            left.retain(|name| !(awaited(phase) && **name == scenario["metadata"]["name"]));
        }
    };
    tokio::join!(create, wait);
}

pub(crate) fn succeeded(phase: &str) -> bool {
    phase == "Succeeded"
}
