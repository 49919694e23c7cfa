//! An object's metadata, and references to objects.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Kind, Labels, Time, is_default};

/// An object's UID. It differs between objects that had the same name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Uid(pub uuid::Uuid);

/// The order of its bytes, without a call of `memcmp`: most of the machine's lookups are by UID.
impl Ord for Uid {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.as_u128().cmp(&other.0.as_u128())
    }
}

impl PartialOrd for Uid {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Uid {
    /// The least UID, to bound a range.
    pub const MIN: Self = Self(uuid::Uuid::nil());
    /// The greatest UID, to bound a range.
    pub const MAX: Self = Self(uuid::Uuid::max());

    /// Reads the usual hyphenated form.
    pub fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Self)
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A resource version. Comparable only within one [`Kind`].
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct Version(pub u64);

/// The metadata that the machine uses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: Uid,
    /// Its resource version.
    pub version: Version,
    /// Rises with each edit of the spec, and when deletion begins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generation: u64,
    /// When it was created.
    pub created: Time,
    /// When its deletion was asked for: `deletionTimestamp` less the grace period.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleting: Option<Time>,
    /// The grace period of that deletion.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grace_seconds: Option<u32>,
    /// All of its finalizers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// Its controlling owner, if that is of a kind that we follow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner: Option<Owner>,
    /// Only the keys that start with [`keys::PREFIX`](crate::keys::PREFIX).
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub labels: Labels,
    /// Only the keys that start with [`keys::PREFIX`](crate::keys::PREFIX).
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub annotations: Labels,
}

impl Meta {
    /// When it was created. A hand-written object may not say.
    pub fn creation_time(&self) -> Option<Time> {
        Some(self.created).filter(|time| *time != Time::UNIX_EPOCH)
    }

    /// A label's value.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key)
    }

    /// An annotation's value.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key)
    }

    /// Its owner's UID, if the owner is a `kind`.
    pub fn owned_by(&self, kind: Kind) -> Option<Uid> {
        let owner = self.owner.as_ref()?;
        (owner.kind == kind).then_some(owner.uid)
    }

    /// For a Run, the name of its Scenario. It groups Runs into one history even if that is recreated.
    pub fn scenario_name(&self) -> &str {
        let owner = self.owner.as_ref().filter(|it| it.kind == Kind::Scenario);
        let name = owner.map(|owner| owner.name.as_str());
        name.or(self.label(crate::keys::SCENARIO))
            .unwrap_or(&self.name)
    }

    /// A reference to exactly this version of the object.
    pub fn target(&self, kind: Kind) -> Target {
        Target {
            kind,
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            uid: self.uid,
            version: self.version,
        }
    }

    /// An owner reference to it, for its children.
    pub fn as_owner(&self, kind: Kind) -> Owner {
        Owner {
            kind,
            name: self.name.clone(),
            uid: self.uid,
        }
    }
}

/// A controlling owner reference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    /// The owner's kind.
    pub kind: Kind,
    /// The owner's name.
    pub name: String,
    /// The owner's UID.
    pub uid: Uid,
}

/// The object of an action. A write carries the UID and the version as preconditions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    /// Its kind.
    pub kind: Kind,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: Uid,
    /// The version that the action was planned on.
    pub version: Version,
}

impl Owner {
    /// As an entry of `metadata.ownerReferences`.
    pub(crate) fn to_reference(&self) -> Value {
        json!({
            "apiVersion": self.kind.api_version(),
            "kind": self.kind,
            "name": self.name,
            "uid": self.uid,
            "controller": true,
        })
    }
}
