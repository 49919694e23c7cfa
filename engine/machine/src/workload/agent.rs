//! Decides whether a step gets the agent, and what the agent is to do.

use benchfold_events::json::items;
use benchfold_events::{
    AgentKind, AgentTask, FieldError, FieldPath, FilePattern, JobSpec, Kind, Policy, keys,
};
use serde_json::{Map, Value};

use super::WorkloadSpec;
use crate::rules;

impl WorkloadSpec<'_> {
    pub(super) fn check_agent_fields(self, path: &FieldPath) -> Result<(), FieldError> {
        let spec = self.spec;
        FilePattern::check_all(&spec.artifacts, &path.field("artifacts"))?;
        let Some(field) = spec.field_for_agent(true) else {
            return Ok(());
        };
        let (path, field) = match field.split_once('.') {
            Some((parent, field)) => (path.field(parent), field),
            None => (path.clone(), field),
        };
        let rules = [
            (
                spec.agent == Some(false),
                field,
                "needs the agent, which `agent: false` turns off",
            ),
            (
                spec.resource.is_some(),
                field,
                "needs the agent, which runs only in the pods of a `template`",
            ),
            (
                spec.service,
                field,
                "needs the agent, which reports when the command ends; a service is stopped instead",
            ),
            (
                spec.start_together && self.completions() > self.replicas(),
                field,
                "with `startTogether`, all pods run at once; leave out `completions`",
            ),
        ];
        rules::check(&path, rules)
    }

    /// Only a registry could tell an image's entry point.
    pub(super) fn check_command(
        self,
        pod: &Map<String, Value>,
        container: &str,
        path: &FieldPath,
    ) -> Result<(), FieldError> {
        match self.spec.field_for_agent(true) {
            Some(field) if !has_command(pod, container) => {
                let path = path.field("template").field("spec").field("containers");
                Err(path.error(format!(
                    "container {container} needs a `command`, such as its image's entry point, \
                     since the agent starts it for `{field}`"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The name of its Run or, without one, its own.
    pub(crate) fn run_name(&self) -> &str {
        let run = self.meta.owner.as_ref().filter(|it| it.kind == Kind::Run);
        run.map_or(&self.meta.name, |it| &it.name)
    }

    /// Adds the agent to a rendered Job if the step needs it, and marks the output that is kept.
    pub(crate) fn equip(self, job: &mut JobSpec, policy: &Policy) {
        let (spec, is_kept) = (self.spec, policy.artifacts.is_some());
        let is_needed = spec.field_for_agent(is_kept).is_some();
        let is_timed = spec.placement.iter().any(|it| it.timed) && spec.agent.is_none();
        if !is_needed && !is_timed && !is_kept {
            return;
        }
        let (container, mut pod) = (self.container(), job.template.fields());
        let has_agent = is_needed
            || is_timed && policy.agent == Some(AgentKind::InPod) && has_command(&pod, &container);
        let annotations = [(keys::AGENT, has_agent), (keys::PARSED_CONTAINER, is_kept)];
        for (key, _) in annotations.into_iter().filter(|it| it.1) {
            pod.entry("metadata").or_insert(Value::Null)["annotations"][key] =
                container.clone().into();
        }
        job.template = pod.into();
        // They are kept so that they can be parsed again.
        let result_files = spec.results.files().iter();
        let result_files = result_files.filter(|_| spec.results.captures());
        let kept = result_files.chain(&spec.artifacts).filter(|_| is_kept);
        let task = has_agent.then(|| AgentTask {
            run: self.run_name().to_owned(),
            container,
            results: spec.results.clone(),
            artifacts: kept.cloned().collect(),
            timeout: self.timeout(),
            grace: self.grace(),
            start_together: spec.start_together,
        });
        job.agent = task.map(Box::new);
    }
}

fn has_command(pod: &Map<String, Value>, container: &str) -> bool {
    let mut containers = pod
        .get("spec")
        .into_iter()
        .flat_map(|it| items(&it["containers"]));
    containers.any(|it| it["name"] == container && items(&it["command"]).next().is_some())
}
