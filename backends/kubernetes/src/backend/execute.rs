//! Carries out actions. Nothing here chooses or tries again.

use benchfold_events::{
    Action, Kind, Listing, Meta, New, Notice, Outcome, Status, Survey, Target, keys,
};
use chrono::{SecondsFormat, Utc};
use http::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::output::{self, Seen};
use super::providers;
use crate::api::{AGENT, Address, Api, Fault, Meaning, Resource, object, preconditions};

/// `seen` is what is known of an output that is to be read.
pub(crate) async fn execute(
    api: Api,
    action: Action,
    seen: Option<Seen>,
) -> Result<Outcome, Fault> {
    let api = &api;
    match action {
        Action::CreateRun(new) => create(api, Kind::Run, &new).await,
        Action::CreateBenchmarkJob(new) => create(api, Kind::BenchmarkJob, &new).await,
        Action::CreateJob(new) => {
            let address = Address::within(Kind::Job, &new.namespace);
            post(api, Kind::Job, address, &new.job_manifest()).await
        }
        Action::CreateAnalysis(new) => create(api, Kind::Analysis, &new).await,
        Action::CreateProfile(new) => create(api, Kind::Profile, &new).await,
        Action::CreateLock(new) => {
            let mut manifest = new.manifest(Kind::Lease);
            manifest["spec"] = json!({"holderIdentity": new.spec});
            let address = Address::within(Kind::Lease, &new.namespace);
            post(api, Kind::Lease, address, &manifest).await
        }
        Action::CreateCustom(new) => {
            let address = Address::custom(&new.spec.kind, Some(&new.namespace));
            post(api, Kind::Job, address, &new.custom_manifest()).await
        }
        Action::DeleteCustom(kind, target) => {
            let address = Address::custom(&kind, Some(&target.namespace)).named(&target.name);
            let options =
                json!({"propagationPolicy": "Foreground", "preconditions": {"uid": target.uid}});
            api.delete(&address, &options)
                .await
                .map(|_| Outcome::Accepted)
        }
        Action::Mark(target, marks) => {
            let metadata = json!({"labels": marks.labels(), "annotations": marks.annotations()});
            patch(api, &target, json!({"metadata": metadata})).await
        }
        Action::Announce(notice) => announce(api, &notice).await,
        Action::Post(post) => providers::tell(api, &post).await,
        Action::Look(_) => Err(Fault::unknown("a look needs a lookout")),
        Action::Query(question) => providers::ask(api, &question).await,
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
            object(target.kind, &api.get(&Address::of(&target)).await?).map(Outcome::Done)
        }
        Action::Survey(survey) => Ok(Outcome::Surveyed {
            jobs: owned(api, Kind::Job, &survey).await?,
            pods: owned(api, Kind::Pod, &survey).await?,
        }),
        Action::ReadOutput(request) => output::read(api, &request, seen).await.map(Outcome::Output),
    }
}

fn written(target: &Target, manifest: &Value) -> Result<Outcome, Fault> {
    let object = object(target.kind, manifest)?;
    // A write that removes the last finalizer is answered with the object that it has just ended.
    let is_gone = object.meta().deleting.is_some() && !lingers(object.meta());
    Ok(if is_gone {
        Outcome::Absent
    } else {
        Outcome::Done(object)
    })
}

async fn create<S: Serialize>(api: &Api, kind: Kind, new: &New<S>) -> Result<Outcome, Fault> {
    let address = Address::within(kind, &new.namespace);
    post(api, kind, address, &new.manifest(kind)).await
}

async fn post(api: &Api, kind: Kind, address: Address, manifest: &Value) -> Result<Outcome, Fault> {
    let fault = match api.write(Method::POST, address.clone(), manifest).await {
        Ok(created) => return object(kind, &created).map(Outcome::Done),
        Err(fault) => fault,
    };
    if matches!(fault.meaning, Meaning::Absent | Meaning::Conflict) {
        return Err(Fault::unknown(fault.message));
    }
    if fault.meaning == Meaning::Unknown {
        return Err(fault);
    }
    // Admission comes before storage, so a quota that our own earlier create filled refuses its
    // repeat too. A refusal must not hide that the object is there.
    let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
    match api.get(&address.named(name)).await {
        Ok(holder) => object(kind, &holder).map(Outcome::Exists),
        Err(unread) if unread.meaning == Meaning::Unknown => Err(unread),
        Err(_) => Err(fault),
    }
}

async fn announce(api: &Api, notice: &Notice) -> Result<Outcome, Fault> {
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
        "source": {"component": AGENT},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let address = Address::all(Resource::EVENTS, Some(namespace));
    match api.write(Method::POST, address, &event).await {
        Err(fault) if fault.meaning != Meaning::Exists => Err(fault),
        _ => Ok(Outcome::Accepted),
    }
}

async fn write_status(api: &Api, target: &Target, status: Status) -> Result<Outcome, Fault> {
    let mut manifest = json!({
        "apiVersion": target.kind.api_version(),
        "kind": target.kind,
        "metadata": preconditions(target),
        "status": status.to_manifest(),
    });
    manifest["metadata"]["name"] = json!(target.name);
    let address = Address::of(target).subresource("status");
    written(target, &api.write(Method::PUT, address, &manifest).await?)
}

/// Sends a merge patch that holds only for this version of the object.
async fn patch(api: &Api, target: &Target, mut patch: Value) -> Result<Outcome, Fault> {
    for (field, value) in preconditions(target).as_object().into_iter().flatten() {
        patch["metadata"][field] = value.clone();
    }
    written(
        target,
        &api.write(Method::PATCH, Address::of(target), &patch)
            .await?,
    )
}

async fn delete(api: &Api, target: &Target, grace_seconds: Option<u32>) -> Result<Outcome, Fault> {
    let options = json!({
        "propagationPolicy": "Background",
        "gracePeriodSeconds": grace_seconds,
        "preconditions": preconditions(target),
    });
    // The answer is a Status or the object, for one that is gone as for one that lingers.
    let answer = api.delete(&Address::of(target), &options).await?;
    let lingering = object(target.kind, &answer)
        .ok()
        .filter(|it| lingers(it.meta()));
    Ok(lingering.map_or(Outcome::Absent, Outcome::Done))
}

/// Whether a deletion leaves it in place for now.
fn lingers(meta: &Meta) -> bool {
    !meta.finalizers.is_empty() || meta.grace_seconds.is_some_and(|seconds| seconds > 0)
}

async fn owned(api: &Api, kind: Kind, survey: &Survey) -> Result<Listing, Fault> {
    let selector = format!("{}={}", keys::OWNER_UID, survey.owner);
    let address = Address::within(kind, &survey.namespace).with("labelSelector", selector);
    api.list_objects(&address, kind).await
}
