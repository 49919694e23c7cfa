//! Changes an object that the controller writes too.

use benchfold_events::Kind;
use serde_json::Value;

use super::RunError;
use crate::Cluster;
use crate::api::{ApiError, ErrorKind, ResourceUrl, tolerate};

pub(super) const MAX_CONFLICTS: u32 = 10;

pub(super) async fn read(
    cluster: &Cluster,
    kind: Kind,
    namespace: &str,
    name: &str,
) -> Result<Option<Value>, RunError> {
    let url = ResourceUrl::namespaced(kind, namespace).named(name);
    tolerate(&[ErrorKind::NotFound], cluster.api.get(&url).await)
        .map_err(|error| RunError::Failed(format!("{}: {error}", cluster.server())))
}

/// Creates or updates the object. Returns its manifest before, if it existed, and after.
pub(super) async fn update(
    cluster: &Cluster,
    kind: Kind,
    namespace: &str,
    name: &str,
    change: impl Fn(Option<Value>) -> Result<Value, RunError>,
) -> Result<(Option<Value>, Value), RunError> {
    let all = ResourceUrl::namespaced(kind, namespace);
    let mut conflicts = 0;
    loop {
        let before = read(cluster, kind, namespace, name).await?;
        let manifest = change(before.clone())?;
        let answer = match before {
            Some(_) => {
                cluster
                    .api
                    .replace(&all.clone().named(name), &manifest)
                    .await
            }
            None => cluster.api.create(&all, &manifest).await,
        };
        match answer {
            Err(error) if is_conflict(&error) && conflicts < MAX_CONFLICTS => conflicts += 1,
            Err(error) if error.kind == ErrorKind::Unknown => {
                let message = format!("{kind} {name} may or may not have been applied: {error}");
                return Err(RunError::Failed(message));
            }
            answer => return Ok((before, answer?)),
        }
    }
}

pub(super) fn is_conflict(error: &ApiError) -> bool {
    use ErrorKind::{AlreadyExists, Conflict, NotFound};
    matches!(error.kind, Conflict | AlreadyExists | NotFound)
}
