//! Converts Kubernetes' JSON to our types, which keep only what the machine uses, and back.
//!
//! Only an object's identity is required. Any other missing field counts as unset, so that a newer
//! or older API server changes nothing.

mod meta;
mod probes;
#[cfg(test)]
mod tests;
mod workload;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::json::{children, text};
use crate::{
    Application, Cause, FieldPath, Kind, Lock, Meta, Node, Object, Resource, Spec, Time, Uid,
    Warning, decode, truncate, with_resource,
};

/// JSON is read to a depth of 128, and an object must still be readable inside a record.
const MAX_DEPTH: usize = 100;

impl Object {
    /// Converts an object as the API server gives it. The caller names the kind, since the items of
    /// a list do not. Only an unidentifiable object fails; a bad spec or status is
    /// [`Spec::Invalid`].
    pub fn from_manifest(kind: Kind, manifest: &Value) -> Result<Self, String> {
        let meta = meta::read(&manifest["metadata"])?;
        Ok(Self::read(kind, meta, manifest))
    }

    /// An object with `spec` as a manifest holds it, and no status.
    pub fn from_spec(kind: Kind, meta: Meta, spec: &Value) -> Self {
        Self::read(kind, meta, &json!({"spec": spec}))
    }

    fn read(kind: Kind, meta: Meta, manifest: &Value) -> Self {
        match kind {
            Kind::Scenario => Self::Scenario(resource(meta, manifest)),
            Kind::Run => Self::Run(resource(meta, manifest)),
            Kind::BenchmarkJob => Self::BenchmarkJob(resource(meta, manifest)),
            Kind::Job => Self::Job(Box::new(workload::job(meta, manifest))),
            Kind::Pod => Self::Pod(Box::new(workload::pod(meta, manifest))),

            Kind::AnalysisDefinition => Self::AnalysisDefinition(resource(meta, manifest)),
            Kind::Analysis => Self::Analysis(resource(meta, manifest)),
            Kind::MetricsProvider => Self::MetricsProvider(resource(meta, manifest)),
            Kind::Profile => Self::Profile(resource(meta, manifest)),
            Kind::Lease => Self::Lock(Box::new(Lock { meta })),
            Kind::Node => {
                let labels = meta::entries(&manifest["metadata"]["labels"], "");
                let meta = Meta { labels, ..meta };
                Self::Node(Box::new(Node { meta }))
            }
            Kind::Deployment | Kind::StatefulSet => {
                Self::Application(Box::new(Application { kind, meta }))
            }
        }
    }

    /// The object as a manifest. Only our own kinds get a `spec` and a `status`.
    pub fn to_manifest(&self) -> Value {
        let mut manifest = json!({
            "apiVersion": self.kind().api_version(),
            "kind": self.kind(),
            "metadata": meta::write(self.meta()),
        });
        with_resource!(self, it => add_body(&mut manifest, it), _other => {});
        manifest
    }
}

impl Warning {
    /// The Event reasons that the machine uses, each with the kind of object that it is about.
    pub const REASONS: [(&str, Kind); 2] =
        [("FailedCreate", Kind::Job), ("FailedMount", Kind::Pod)];

    /// Converts a `v1` Event, if it has one of [`REASONS`](Self::REASONS).
    pub fn from_manifest(event: &Value) -> Option<Self> {
        let subject = &event["involvedObject"];
        let reason = (text(&event["reason"]), kind_of(subject)?);
        (event["type"] == "Warning" && Self::REASONS.contains(&reason)).then_some(())?;
        let (uid, version) = (uid(&subject["uid"])?, meta::version(&event["metadata"])?);
        Some(Self::new(uid, version, Cause::read(event)))
    }
}

impl Cause {
    fn read(holder: &Value) -> Self {
        Self::bounded(text(&holder["reason"]), text(&holder["message"]))
    }
}

fn resource<S: DeserializeOwned, T: DeserializeOwned>(
    meta: Meta,
    manifest: &Value,
) -> Box<Resource<S, T>> {
    let is_too_deep = |field| is_deeper(&manifest[field], MAX_DEPTH);
    if ["spec", "status"].into_iter().any(is_too_deep) {
        let mut resource = Resource::from_manifest(meta, &Value::Null);
        resource.spec = Spec::Invalid(format!("it is nested more than {MAX_DEPTH} levels deep"));
        resource.status = decode(&manifest["status"], &FieldPath::default())
            .ok()
            .filter(|_| !is_too_deep("status"));
        return Box::new(resource);
    }
    // A Profile needs no spec.
    let spec = Some(&manifest["spec"]).filter(|spec| !spec.is_null());
    let mut resource = Resource::from_manifest(meta, spec.unwrap_or(&json!({})));
    match decode(&manifest["status"], &FieldPath::default().field("status")) {
        Ok(status) => resource.status = status,
        Err(error) => resource.spec = Spec::Invalid(error.to_string()),
    }
    // The cause quotes the bad value, which can be of any length.
    if let Spec::Invalid(cause) = &mut resource.spec {
        *cause = truncate(cause);
    }
    Box::new(resource)
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    children(value).any(|inner| levels == 0 || is_deeper(inner, levels - 1))
}

fn add_body<S: Serialize, T: Serialize>(manifest: &mut Value, resource: &Resource<S, T>) {
    if let Spec::Decoded(spec) = &resource.spec {
        manifest["spec"] = json!(spec);
    }
    if let Some(status) = &resource.status {
        manifest["status"] = json!(status);
    }
}

/// The kind that a reference names. Other groups have Runs and Jobs too.
fn kind_of(reference: &Value) -> Option<Kind> {
    let (name, version) = (text(&reference["kind"]), text(&reference["apiVersion"]));
    let is_named = |kind: &Kind| name == kind.to_string() && kind.is_in_group_of(version);
    Kind::ALL.into_iter().find(is_named)
}

fn uid(value: &Value) -> Option<Uid> {
    Uid::parse(text(value))
}

/// Go's zero time and the epoch both stand for "never".
fn time(value: &Value) -> Option<Time> {
    let time: Time = text(value).parse().ok()?;
    (time > Time::UNIX_EPOCH).then_some(time)
}
