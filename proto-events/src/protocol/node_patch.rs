//! The labels and the annotation that a Run sets on a node to tune it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Claim, Meta, keys};

/// A patch of the labels and the annotation that Benchfold owns on a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodePatch {
    /// The label [`keys::TUNING_PROFILE`].
    pub profile: Option<String>,
    /// The annotation [`keys::CLAIM`], and with it the label [`keys::HOLDER`].
    pub claim: Option<Claim>,
}

impl NodePatch {
    /// The labels. One without a value is to be removed.
    pub fn labels(&self) -> BTreeMap<&'static str, Option<String>> {
        let holder = self.claim.as_ref().map(|claim| claim.uid.to_string());
        let profile = self.profile.clone();
        [(keys::TUNING_PROFILE, profile), (keys::HOLDER, holder)].into()
    }

    /// The annotations. One without a value is to be removed.
    pub fn annotations(&self) -> BTreeMap<&'static str, Option<String>> {
        let claim = self.claim.as_ref().map(|it| json!(it).to_string());
        [(keys::CLAIM, claim)].into()
    }

    /// Changes `meta` as the API server would for this merge patch.
    pub fn apply_to(&self, meta: &mut Meta) {
        for (key, value) in self.labels() {
            meta.labels.set(key, value.as_deref());
        }
        for (key, value) in self.annotations() {
            meta.annotations.set(key, value.as_deref());
        }
    }
}
