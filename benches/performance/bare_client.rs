//! The baseline for throughput: a client that repeats a log's writes, with no watches and no
//! decisions.

use std::collections::BTreeMap;

use benchfold_core::Log;
use benchfold_events::{Action, Kind};
use futures::future::join_all;
use http::Method;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::api::Api;
use crate::counts::actions;

/// The controller's limit of concurrent requests in one namespace.
const MAX_IN_FLIGHT: usize = 32;

/// As many Scenarios as the controller is given at once.
const SCENARIO_BATCH_SIZE: usize = 200;

/// Each Scenario's writes, in order.
pub(crate) struct RecordedWrites(BTreeMap<String, Vec<Write>>);

struct Write {
    kind: Kind,
    name: String,
    /// A manifest with a status is a status write. Any other is a create.
    manifest: Value,
}

impl RecordedWrites {
    /// Groups the writes by the first word of each name, so a Scenario's name must have no hyphen.
    /// Kubernetes Events are left out.
    pub(crate) fn from_log(scenarios: &[Value], log: &impl Log) -> Self {
        let applied = scenarios.iter().map(|it| (Kind::Scenario, it.clone()));
        let decided = actions(log).filter_map(|action| match action {
            Action::CreateRun(new) => Some((Kind::Run, new.manifest(Kind::Run))),
            Action::CreateBenchmarkJob(new) => {
                Some((Kind::BenchmarkJob, new.manifest(Kind::BenchmarkJob)))
            }
            Action::CreateJob(new) => Some((Kind::Job, new.manifest(Kind::Job))),
            Action::WriteStatus(target, status) => {
                let manifest = json!({
                    "apiVersion": target.kind.api_version(),
                    "kind": target.kind,
                    "metadata": {"name": target.name},
                    "status": status.to_manifest(),
                });
                Some((target.kind, manifest))
            }
            _ => None,
        });
        let mut recorded = BTreeMap::<_, Vec<_>>::new();
        for (kind, manifest) in applied.chain(decided) {
            let name = manifest["metadata"]["name"].as_str().unwrap().to_owned();
            let scenario = name.split('-').next().unwrap().to_owned();
            recorded.entry(scenario).or_default().push(Write {
                kind,
                name,
                manifest,
            });
        }
        Self(recorded)
    }

    pub(crate) async fn replay(self, api: &Api) {
        let permits = Semaphore::new(MAX_IN_FLIGHT);
        let replay = async |writes: Vec<Write>| {
            let mut versions = BTreeMap::<String, Value>::new();
            for mut write in writes {
                let mut request = (Method::POST, write.kind.plural().to_owned());
                if write.manifest.get("status").is_some() {
                    request = (Method::PUT, format!("{}/{}/status", request.1, write.name));
                    write.manifest["metadata"]["resourceVersion"] = versions[&write.name].clone();
                }
                let path = request.1 + "?fieldValidation=Strict";
                let _permit = permits.acquire().await;
                let mut stored = api.send(request.0, &path, &write.manifest).await;
                versions.insert(write.name, stored["metadata"]["resourceVersion"].take());
            }
        };
        let mut scenarios = self.0.into_values().peekable();
        while scenarios.peek().is_some() {
            join_all(scenarios.by_ref().take(SCENARIO_BATCH_SIZE).map(&replay)).await;
        }
    }
}
