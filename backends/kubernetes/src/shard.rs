//! Divides objects between controllers, by a label.

use benchfold_events::{Action, Kind, Object, Outcome, keys};
use serde_json::{Value, json};

use crate::api::{ApiError, ApiResult, Resource, ResourceUrl};

const LABEL: &str = "benchfold.dev/shard";

/// Which objects a controller handles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shard {
    /// Those of every shard.
    All,
    /// Those without the label.
    Unlabelled,
    /// Those whose label has this value.
    Named(String),
}

fn is_sharded(kind: Kind) -> bool {
    kind.is_ours() || matches!(kind, Kind::Job | Kind::Pod)
}

impl Shard {
    /// Adds a label selector that leaves out the objects of other shards.
    pub(crate) fn add_selector(&self, url: ResourceUrl) -> ResourceUrl {
        let is_it = |kind| is_sharded(kind) && Resource::of(kind) == url.resource;
        match self {
            _ if !Kind::ALL.into_iter().any(is_it) => url,
            Self::All => url,
            Self::Unlabelled => url.with_labels(&format!("!{LABEL}")),
            Self::Named(name) => url.with_labels(&format!("{LABEL}={name}")),
        }
    }

    /// Executes `action`, labelling what it creates with this shard. An object of another shard is
    /// never returned: the machine would plan for it, but never see its changes.
    pub(crate) async fn execute_within<F: Future<Output = ApiResult<Outcome>>>(
        self,
        mut action: Action,
        execute: impl FnOnce(Action) -> F,
    ) -> ApiResult<Outcome> {
        if let Self::Named(name) = &self {
            label(&mut action, name);
        }
        let is_read = matches!(action, Action::Get(_));
        match execute(action).await? {
            Outcome::Done(object) if is_read && !self.contains(&object) => Ok(Outcome::Absent),
            Outcome::Exists(object) if !self.contains(&object) => {
                let (kind, name) = (object.kind(), &object.meta().name);
                let message = format!("{kind} {name} is in another shard; see its label {LABEL}");
                Err(ApiError::forbidden(message))
            }
            outcome => Ok(outcome),
        }
    }

    fn contains(&self, object: &Object) -> bool {
        let label = object.meta().label(LABEL);
        match self {
            _ if !is_sharded(object.kind()) => true,
            Self::All => true,
            Self::Unlabelled => label.is_none(),
            Self::Named(name) => label == Some(name),
        }
    }
}

fn label(action: &mut Action, shard: &str) {
    let labels = match action {
        Action::CreateRun(new) => &mut new.labels,
        Action::CreateBenchmarkJob(new) => &mut new.labels,
        Action::CreateAnalysis(new) => &mut new.labels,
        Action::CreateProfile(new) => &mut new.labels,
        Action::CreateJob(new) => {
            let mut template = new.spec.template.fields();
            template.entry("metadata").or_insert(json!({}))["labels"][LABEL] = json!(shard);
            new.spec.template = template.into();
            &mut new.labels
        }
        Action::CreateCustom(new) => {
            let fields = new.spec.manifest.values_mut();
            fields.for_each(|it| label_pods(it, shard));
            &mut new.labels
        }
        _ => return,
    };
    labels.insert(LABEL.to_owned(), shard.to_owned());
}

/// Labels the pod templates in a custom manifest, which are found by the machine's owner label.
fn label_pods(value: &mut Value, shard: &str) {
    match value {
        Value::Object(labels) if labels.contains_key(keys::OWNER_UID) => {
            labels.insert(LABEL.to_owned(), json!(shard));
        }
        Value::Object(fields) => fields.values_mut().for_each(|it| label_pods(it, shard)),
        Value::Array(items) => items.iter_mut().for_each(|it| label_pods(it, shard)),
        _ => {}
    }
}
