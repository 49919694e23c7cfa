//! Turns each action into API requests. Nothing here makes decisions or retries.

use benchfold_events::{
    Action, Kind, KubernetesEvent, ListRequest, Listing, Meta, New, Outcome, Status, Target, keys,
};
use chrono::{SecondsFormat, Utc};
use serde::Serialize;
use serde_json::{Value, json};

use super::output::{self, FollowedLog};
use super::providers;
use crate::api::{
    Api, ApiError, ApiResult, CLIENT_NAME, ErrorKind, Resource, ResourceUrl, object, preconditions,
};

/// `followed` is for `ReadOutput`: what was seen of the log while its container ran.
pub(crate) async fn execute(
    api: Api,
    action: Action,
    followed: Option<FollowedLog>,
) -> ApiResult<Outcome> {
    let api = &api;
    match action {
        Action::CreateRun(new) => create(api, Kind::Run, &new).await,
        Action::CreateBenchmarkJob(new) => create(api, Kind::BenchmarkJob, &new).await,
        Action::CreateJob(new) => {
            let url = ResourceUrl::namespaced(Kind::Job, &new.namespace);
            post(api, Kind::Job, url, &new.job_manifest()).await
        }
        Action::CreateAnalysis(new) => create(api, Kind::Analysis, &new).await,
        Action::CreateProfile(new) => create(api, Kind::Profile, &new).await,
        Action::CreateLock(new) => {
            let mut manifest = new.manifest(Kind::Lease);
            manifest["spec"] = json!({"holderIdentity": new.spec});
            let url = ResourceUrl::namespaced(Kind::Lease, &new.namespace);
            post(api, Kind::Lease, url, &manifest).await
        }
        Action::CreateCustom(new) => {
            let url = ResourceUrl::custom(&new.spec.kind, Some(&new.namespace));
            post(api, Kind::Job, url, &new.custom_manifest()).await
        }
        Action::DeleteCustom(kind, target) => {
            let url = ResourceUrl::custom(&kind, Some(&target.namespace)).named(&target.name);
            let options =
                json!({"propagationPolicy": "Foreground", "preconditions": {"uid": target.uid}});
            api.delete(&url, &options).await.map(|_| Outcome::Accepted)
        }
        Action::Mark(target, marks) => {
            let metadata = json!({"labels": marks.labels(), "annotations": marks.annotations()});
            patch(api, &target, json!({"metadata": metadata})).await
        }
        Action::Announce(notice) => create_event(api, &notice).await,
        Action::Post(post) => providers::post_webhook(api, &post).await,
        Action::Look(_) => Err(ApiError::unknown("a look is run by the prober")),
        Action::Query(query) => providers::query(api, &query).await,
        Action::WriteStatus(target, status) => write_status(api, &target, status).await,
        Action::Stop(target, stop) => {
            let mut change = json!({"metadata": {"annotations": {keys::STOP: stop.as_str()}}});
            if target.kind == Kind::Pod {
                change["spec"] = json!({"activeDeadlineSeconds": 1});
            }
            patch(api, &target, change).await
        }
        Action::SetFinalizers(target, all) => {
            patch(api, &target, json!({"metadata": {"finalizers": all}})).await
        }
        Action::Delete(target, grace_seconds) => delete(api, &target, grace_seconds).await,
        Action::Get(target) => {
            object(target.kind, &api.get(&ResourceUrl::of(&target)).await?).map(Outcome::Done)
        }
        Action::Survey(survey) => Ok(Outcome::Surveyed {
            jobs: list_owned(api, Kind::Job, &survey).await?,
            pods: list_owned(api, Kind::Pod, &survey).await?,
        }),
        Action::ReadOutput(request) => output::read(api, &request, followed)
            .await
            .map(Outcome::Output),
    }
}

fn write_outcome(target: &Target, manifest: &Value) -> ApiResult<Outcome> {
    let object = object(target.kind, manifest)?;
    // A write that removes the last finalizer is answered with the object that it has just deleted.
    let is_gone = object.meta().deleting.is_some() && !is_deletion_pending(object.meta());
    Ok(if is_gone {
        Outcome::Absent
    } else {
        Outcome::Done(object)
    })
}

async fn create<S: Serialize>(api: &Api, kind: Kind, new: &New<S>) -> ApiResult<Outcome> {
    let url = ResourceUrl::namespaced(kind, &new.namespace);
    post(api, kind, url, &new.manifest(kind)).await
}

async fn post(api: &Api, kind: Kind, url: ResourceUrl, manifest: &Value) -> ApiResult<Outcome> {
    let error = match api.create(&url, manifest).await {
        Ok(created) => return object(kind, &created).map(Outcome::Done),
        Err(error) => error,
    };
    if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Conflict) {
        return Err(ApiError::unknown(error.message));
    }
    if error.kind == ErrorKind::Unknown {
        return Err(error);
    }
    // Admission runs before the name is checked, so a repeated create can be refused by a quota that
    // the first attempt filled. So check whether the object exists.
    let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
    match api.get(&url.named(name)).await {
        Ok(existing) => object(kind, &existing).map(Outcome::Exists),
        Err(read_error) if read_error.kind == ErrorKind::Unknown => Err(read_error),
        Err(_) => Err(error),
    }
}

async fn create_event(api: &Api, notice: &KubernetesEvent) -> ApiResult<Outcome> {
    let Target {
        kind,
        namespace,
        name,
        uid,
        ..
    } = &notice.subject;
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": notice.name},
        "involvedObject": {
            "apiVersion": kind.api_version(), "kind": kind, "namespace": namespace, "name": name, "uid": uid,
        },
        "type": if notice.warning { "Warning" } else { "Normal" },
        "reason": notice.cause.reason,
        "message": notice.cause.message,
        "source": {"component": CLIENT_NAME},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let url = ResourceUrl::all(Resource::EVENTS, Some(namespace));
    match api.create(&url, &event).await {
        Err(error) if error.kind != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(Outcome::Accepted),
    }
}

async fn write_status(api: &Api, target: &Target, status: Status) -> ApiResult<Outcome> {
    let mut manifest = json!({
        "apiVersion": target.kind.api_version(),
        "kind": target.kind,
        "metadata": preconditions(target),
        "status": status.to_manifest(),
    });
    manifest["metadata"]["name"] = json!(target.name);
    let url = ResourceUrl::of(target).subresource("status");
    write_outcome(target, &api.replace(&url, &manifest).await?)
}

/// Sends a merge patch that holds only for this version of the object.
async fn patch(api: &Api, target: &Target, mut patch: Value) -> ApiResult<Outcome> {
    for (field, value) in preconditions(target).as_object().into_iter().flatten() {
        patch["metadata"][field] = value.clone();
    }
    write_outcome(target, &api.patch(&ResourceUrl::of(target), &patch).await?)
}

async fn delete(api: &Api, target: &Target, grace_seconds: Option<u32>) -> ApiResult<Outcome> {
    let options = json!({
        "propagationPolicy": "Background",
        "gracePeriodSeconds": grace_seconds,
        "preconditions": preconditions(target),
    });
    // The reply may be a Status or the object, whether or not the object is gone yet.
    let answer = api.delete(&ResourceUrl::of(target), &options).await?;
    let remaining = object(target.kind, &answer)
        .ok()
        .filter(|it| is_deletion_pending(it.meta()));
    Ok(remaining.map_or(Outcome::Absent, Outcome::Done))
}

/// Whether finalizers or a grace period keep a deleted object in place for now.
fn is_deletion_pending(meta: &Meta) -> bool {
    !meta.finalizers.is_empty() || meta.grace_seconds.is_some_and(|seconds| seconds > 0)
}

async fn list_owned(api: &Api, kind: Kind, survey: &ListRequest) -> ApiResult<Listing> {
    let selector = format!("{}={}", keys::OWNER_UID, survey.owner);
    let url = ResourceUrl::namespaced(kind, &survey.namespace).with_labels(&selector);
    api.list_objects(&url, kind).await
}
