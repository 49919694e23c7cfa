//! Turns each action into API requests. Nothing here makes decisions or retries.

use benchfold_events::{
    Action, Kind, KubernetesEvent, ListRequest, Listing, Meta, New, Outcome, Status, Target, keys,
};
use benchfold_providers::{Credentials, post_alert, post_webhook, run_query};
use chrono::{SecondsFormat, Utc};
use serde::Serialize;
use serde_json::{Value, json};

use super::agent::PodOptions;
use super::output::{self, FollowedLogs};
use crate::api::{
    Api, ApiError, ApiResult, CLIENT_NAME, ErrorKind, Resource, ResourceUrl, object, preconditions,
    tolerate,
};

/// `followed` is what was seen of the logs that the action reads, while their containers ran.
pub(crate) async fn execute(
    api: Api,
    action: Action,
    options: PodOptions,
    mut followed: FollowedLogs,
) -> ApiResult<Outcome> {
    let api = &api;
    match action {
        Action::CreateRun(new) => create(api, Kind::Run, &new).await,
        Action::CreateBenchmarkJob(new) => create(api, Kind::BenchmarkJob, &new).await,
        Action::CreateJob(new) => {
            let url = ResourceUrl::namespaced(Kind::Job, &new.namespace);
            post(api, Kind::Job, url, &options.job_manifest(&new).await?).await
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
        Action::Announce(event) => create_event(api, &event).await,
        Action::Post(post) => {
            let credentials = read_secret(api, &post.namespace, &post.secret_name).await?;
            Ok(post_webhook(&post, &credentials).await)
        }
        Action::PostAlert(post) => {
            let credentials = read_secret(api, &post.namespace, &post.webhook.secret_name).await?;
            Ok(post_alert(&post, &credentials).await)
        }
        Action::Store(_) => Err(ApiError::unknown("there is no results store")),
        Action::Look(_) => Err(ApiError::unknown("a look is run by the prober")),
        Action::Query(query) => {
            let credentials = match &query.provider.secret_name {
                Some(name) => read_secret(api, &query.namespace, name).await?,
                None => Credentials::default(),
            };
            Ok(run_query(&query, &credentials).await)
        }
        Action::WriteStatus(target, status) => write_status(api, &target, status).await,
        Action::Stop(target, stop) => {
            let mut change = json!({"metadata": {"annotations": {keys::STOP: stop.as_str()}}});
            if target.kind == Kind::Pod {
                change["spec"] = json!({"activeDeadlineSeconds": 1});
            }
            patch(api, &target, change).await
        }
        Action::StartAt(target, time) => {
            let annotations = json!({keys::START_AT: time.timestamp_millis().to_string()});
            patch(
                api,
                &target,
                json!({"metadata": {"annotations": annotations}}),
            )
            .await
        }
        Action::SetFinalizers(target, all) => {
            patch(api, &target, json!({"metadata": {"finalizers": all}})).await
        }
        Action::Delete(ref target, grace_seconds) => {
            let preconditions = match action.requires_version() {
                true => preconditions(target),
                false => json!({"uid": target.uid}),
            };
            delete(api, target, grace_seconds, preconditions).await
        }
        Action::Get(target) => {
            object(target.kind, &api.get(&ResourceUrl::of(&target)).await?).map(Outcome::Done)
        }
        Action::Survey(request) => Ok(Outcome::Surveyed {
            jobs: list_owned(api, Kind::Job, &request).await?,
            pods: list_owned(api, Kind::Pod, &request).await?,
        }),
        Action::ReadOutput(request) => {
            let followed = followed.remove(&request.pod.uid);
            output::read(api, &request, followed)
                .await
                .map(Outcome::Output)
        }
        Action::SaveArtifacts(request) => options.save(api, *request, followed).await,
    }
}

fn write_outcome(target: &Target, manifest: &Value) -> ApiResult<Outcome> {
    let object = object(target.kind, manifest)?;
    // A write that removes the last finalizer is answered with the object that it has just deleted.
    let is_gone = object.meta().deleting.is_some() && !is_deletion_pending(object.meta());
    Ok(match is_gone {
        true => Outcome::Absent,
        false => Outcome::Done(object),
    })
}

async fn create<S: Serialize>(api: &Api, kind: Kind, new: &New<S>) -> ApiResult<Outcome> {
    let url = ResourceUrl::namespaced(kind, &new.namespace);
    post(api, kind, url, &new.manifest(kind)).await
}

async fn post(api: &Api, kind: Kind, url: ResourceUrl, manifest: &Value) -> ApiResult<Outcome> {
    let error = match api.create(&url, manifest).await {
        Ok(created) => return object(kind, &created).map(Outcome::Done),
        Err(error) => match error.kind {
            ErrorKind::NotFound | ErrorKind::Conflict => {
                return Err(ApiError::unknown(error.message));
            }
            ErrorKind::Unknown => return Err(error),
            _ => error,
        },
    };
    // Admission runs before the name is checked, so a repeated create can be refused by a quota that
    // the first attempt filled. So check whether the object exists.
    let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
    match api.get(&url.named(name)).await {
        Ok(existing) => object(kind, &existing).map(Outcome::Exists),
        Err(read_error) if read_error.kind == ErrorKind::Unknown => Err(read_error),
        Err(_) => Err(error),
    }
}

async fn create_event(api: &Api, event: &KubernetesEvent) -> ApiResult<Outcome> {
    let subject = &event.subject;
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
    let manifest = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": event.name},
        "involvedObject": {
            "apiVersion": subject.kind.api_version(), "kind": subject.kind,
            "namespace": subject.namespace, "name": subject.name, "uid": subject.uid,
        },
        "type": if event.warning { "Warning" } else { "Normal" },
        "reason": event.cause.reason,
        "message": event.cause.message,
        "source": {"component": CLIENT_NAME},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let url = ResourceUrl::all(Resource::EVENTS, Some(&subject.namespace));
    let created = api.create(&url, &manifest).await;
    tolerate(&[ErrorKind::AlreadyExists], created).map(|_| Outcome::Accepted)
}

async fn write_status(api: &Api, target: &Target, status: Status) -> ApiResult<Outcome> {
    let mut manifest = json!({
        "apiVersion": target.kind.api_version(),
        "kind": target.kind,
        "metadata": preconditions(target),
        "status": status.to_manifest(),
    });
    manifest["metadata"]["name"] = json!(target.name);
    let url = ResourceUrl::of(target).named("status");
    write_outcome(target, &api.replace(&url, &manifest).await?)
}

/// Sends a merge patch that holds only for this version of the object.
async fn patch(api: &Api, target: &Target, mut patch: Value) -> ApiResult<Outcome> {
    for (field, value) in preconditions(target).as_object().into_iter().flatten() {
        patch["metadata"][field] = value.clone();
    }
    write_outcome(target, &api.patch(&ResourceUrl::of(target), &patch).await?)
}

async fn delete(
    api: &Api,
    target: &Target,
    grace_seconds: Option<u32>,
    preconditions: Value,
) -> ApiResult<Outcome> {
    let options = json!({
        "propagationPolicy": "Background",
        "gracePeriodSeconds": grace_seconds,
        "preconditions": preconditions,
    });
    // The reply may be a Status or the object, whether or not the object is gone yet.
    let answer = api.delete(&ResourceUrl::of(target), &options).await?;
    let remaining = object(target.kind, &answer).ok();
    let remaining = remaining.filter(|it| is_deletion_pending(it.meta()));
    Ok(remaining.map_or(Outcome::Absent, Outcome::Done))
}

/// Whether finalizers or a grace period keep a deleted object in place for now.
fn is_deletion_pending(meta: &Meta) -> bool {
    !meta.finalizers.is_empty() || meta.grace_seconds.is_some_and(|seconds| seconds > 0)
}

async fn list_owned(api: &Api, kind: Kind, request: &ListRequest) -> ApiResult<Listing> {
    let selector = format!("{}={}", keys::OWNER_UID, request.owner);
    let url = ResourceUrl::namespaced(kind, &request.namespace).with_labels(&selector);
    api.list_objects(&url, kind).await
}

async fn read_secret(api: &Api, namespace: &str, name: &str) -> ApiResult<Credentials> {
    // An empty name, or one of dots, would be the address of something else.
    if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        let message = format!("{name:?} is no name of a Secret");
        return Err(ApiError::forbidden(message));
    }
    let url = ResourceUrl::all(Resource::SECRETS, Some(namespace)).named(name);
    let secret = api.get(&url).await.map_err(|error| {
        let message = format!("cannot read the Secret {name}: {error}");
        match error.kind {
            ErrorKind::NotFound => ApiError::forbidden(format!("there is no Secret {name}")),
            ErrorKind::Unknown => ApiError { message, ..error },
            _ => ApiError::forbidden(message),
        }
    })?;
    Ok(Credentials::from_secret(name, &secret))
}
