//! What our own kinds have in common.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{FieldPath, Fingerprint, Meta, decode};

/// An object of one of our kinds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Resource_{S}")]
pub struct Resource<S, T> {
    /// Its metadata.
    pub meta: Meta,
    /// A digest of its spec. It is taken before the object is logged, so a record whose values were
    /// hidden on export still replays.
    pub fingerprint: Fingerprint,
    /// Its spec.
    pub spec: Spec<S>,
    /// Its status, once one has been written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<T>,
}

/// A spec, or why it does not decode. Each object is decoded alone, so a bad one stops nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Spec_{S}")]
pub enum Spec<S> {
    /// The spec decodes. It may still fail validation.
    Decoded(Arc<S>),
    /// The field that does not decode, and why.
    Invalid(String),
}

impl<S> Spec<S> {
    /// The spec, or why it does not decode.
    pub fn get(&self) -> Result<&Arc<S>, &str> {
        match self {
            Self::Decoded(spec) => Ok(spec),
            Self::Invalid(cause) => Err(cause),
        }
    }
}

impl<S: DeserializeOwned, T> Resource<S, T> {
    /// A resource with `spec` as a manifest holds it, and no status.
    pub fn from_manifest(meta: Meta, spec: &Value) -> Self {
        Self {
            meta,
            fingerprint: fingerprint(spec),
            spec: match decode(spec, &FieldPath::spec()) {
                Ok(spec) => Spec::Decoded(Arc::new(spec)),
                Err(error) => Spec::Invalid(error.to_string()),
            },
            status: None,
        }
    }
}

/// The fields that a fingerprint leaves out, because editing them does not change what runs.
const IGNORED_FIELDS: [&str; 6] = [
    "cancel",
    "historyLimit",
    "schedule",
    "suspend",
    "notify",
    "investigate",
];

fn fingerprint(spec: &Value) -> Fingerprint {
    let mut spec = spec.clone();
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|name, _| !IGNORED_FIELDS.contains(&name.as_str()));
    }
    spec.sort_all_objects();
    Fingerprint::of(&spec.to_string())
}
