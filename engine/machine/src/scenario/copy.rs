//! The spec of a Run that copies a Scenario in the cluster, and that the Scenario does not own.

use std::sync::Arc;

use benchfold_events::{RunRequest, Scenario, ScenarioSpec};

use super::request;

/// The Scenario's spec, with the builds that its triggers last gave. `Err` says why it has none.
pub fn spec_to_copy(scenario: &Scenario) -> Result<Arc<ScenarioSpec>, String> {
    let spec = scenario.spec.get()?;
    let last = scenario.status.as_ref().and_then(|it| it.request.as_ref());
    let request = RunRequest {
        builds: last.map(|it| it.builds.clone()).unwrap_or_default(),
        ..RunRequest::default()
    };
    match request.builds.is_empty() && !spec.triggers.is_empty() {
        true => Err("its triggers have not given a build yet".to_owned()),
        false => Ok(request::spec_for(&scenario.meta, &request, spec)),
    }
}
