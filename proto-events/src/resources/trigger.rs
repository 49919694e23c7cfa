//! Triggers: objects that start a Run when they offer a new build.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Build, Time, is_default};

/// An object in the Scenario's namespace that is watched for new builds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    /// Its kind.
    pub kind: TriggerKind,
    /// Its name.
    pub name: String,
    /// For a ConfigMap: the key to read. Default: the parameter's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// For a Deployment or StatefulSet: the container whose image is used. Default: the first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub container: Option<String>,
    /// The parameter that gets the build's image. Default: image.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameter: Option<String>,
}

impl Trigger {
    /// The parameter that gets the build's image.
    pub fn parameter(&self) -> &str {
        self.parameter.as_deref().unwrap_or("image")
    }
}

/// The kinds of objects that a trigger can watch.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum TriggerKind {
    /// The value of a key.
    ConfigMap,
    /// Its image, once that has rolled out.
    Deployment,
    /// Its image, once that has rolled out.
    StatefulSet,
    /// The image of its latest completed Build, in OpenShift.
    BuildConfig,
}

impl TriggerKind {
    /// All of them.
    pub const ALL: [Self; 4] = [
        Self::ConfigMap,
        Self::Deployment,
        Self::StatefulSet,
        Self::BuildConfig,
    ];

    /// What the controller's `--triggers` calls it.
    pub fn flag(self) -> &'static str {
        match self {
            Self::ConfigMap => "configmap",
            Self::Deployment => "deployment",
            Self::StatefulSet => "statefulset",
            Self::BuildConfig => "build",
        }
    }
}

/// The latest build of one trigger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LatestBuild {
    /// The kind and name of its source.
    pub source: String,
    /// The build's name and its parameter.
    pub build: Build,
    /// When the build was completed, if the source says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time: Option<Time>,
}

display_as_serialised!(TriggerKind);
