//! What the administrator allows.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AgentKind, BenchmarkJobSpec, CustomResource, FieldError, FieldPath, ScenarioSpec, TriggerKind,
    is_default,
};

/// What the administrator allows. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Policy {
    /// The kinds that triggers may read.
    pub triggers: BTreeSet<TriggerKind>,
    /// The kinds that steps may create, as `PLURAL.GROUP`, or `PLURAL` in the core group.
    pub kinds: BTreeSet<String>,
    /// Whether nodes may be labelled.
    pub node_tuning: bool,
    /// Whether there is a results store, to which every Run is written.
    #[serde(skip_serializing_if = "is_default")]
    pub store: bool,
    /// Where the backend runs the agent, if it can.
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Option<AgentKind>,
    /// The folder or S3 prefix in which the output and files of every attempt are kept.
    #[serde(skip_serializing_if = "is_default")]
    pub artifacts: Option<String>,
}

impl Policy {
    /// Rejects a spec that needs something that is not allowed.
    pub fn check(&self, spec: &ScenarioSpec) -> Result<(), FieldError> {
        let path = FieldPath::spec();
        if spec.tuning.is_some() && !self.node_tuning {
            return refuse(&path.field("tuning"), "node tuning", "--node-tuning");
        }
        let no_store =
            "needs a results store; an administrator can start the controller with --store";
        if spec.history.iter().any(|it| it.against.is_some()) && !self.store {
            return Err(path.field("history").field("against").error(no_store));
        }
        if spec.investigate.is_some() && !self.store {
            return Err(path.field("investigate").error(no_store));
        }
        for (index, trigger) in spec.triggers.iter().enumerate() {
            if !self.triggers.contains(&trigger.kind) {
                let path = path.field("triggers").item(index);
                let flag = format!("--triggers {}", trigger.kind.flag());
                return refuse(&path, "this source", &flag);
            }
        }
        for (step, path) in spec.all_steps() {
            let mut custom = step.resource.iter();
            custom.try_for_each(|it| self.check_kind(it, &path.field("resource")))?;
            self.check_agent(&step.into(), &path)?;
        }
        Ok(())
    }

    /// Rejects the step at `path` if it needs the agent, and there is none.
    pub fn check_agent(&self, step: &BenchmarkJobSpec, path: &FieldPath) -> Result<(), FieldError> {
        let Some(field) = step.field_for_agent(self.artifacts.is_some()) else {
            return Ok(());
        };
        let cause = "needs the agent; an administrator can start the controller with --agent-image";
        let path = field
            .split('.')
            .fold(path.clone(), |path, it| path.field(it));
        self.agent.map(drop).ok_or_else(|| path.error(cause))
    }

    /// Rejects the custom resource at `path` if its kind is not allowed.
    pub fn check_kind(
        &self,
        resource: &CustomResource,
        path: &FieldPath,
    ) -> Result<(), FieldError> {
        let kind = resource.kind(path)?;
        if self.kinds.contains(&kind.to_string()) {
            return Ok(());
        }
        let flag = format!("--allow-kind {kind}");
        refuse(path, &format!("the kind {}", kind.kind), &flag)
    }
}

fn refuse(path: &FieldPath, what: &str, flag: &str) -> Result<(), FieldError> {
    let advice = "an administrator can start the controller with";
    Err(path.error(format!("{what} is not allowed; {advice} {flag}")))
}
