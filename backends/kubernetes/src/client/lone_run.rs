//! A Run that no Scenario owns. The command creates it, and keeps it alive while it waits.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use benchfold_events::{Heartbeat, Kind, Object, Phase, Reason, Run, StopReason, Target, keys};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::tracker::Tracker;
use super::{CONTROLLER_TIMEOUT, RunError, RunUpdate, follow, no_controller};
use crate::Cluster;
use crate::api::{self, ApiError, ApiResult, ErrorKind, ResourceUrl, retry, tolerate};

/// Leaves room for a random suffix within a label's value.
const MAX_STEM_BYTES: usize = 50;

/// A Run to create.
#[derive(Clone, Debug)]
pub struct LoneRun {
    /// The name of the Scenario that it is a copy of.
    pub scenario: String,
    /// That Scenario's labels.
    pub labels: BTreeMap<String, String>,
    /// The Scenario's spec, as this Run has it.
    pub spec: Value,
    /// The branch of the code at hand, if that is known.
    pub branch: Option<String>,
    /// Whether it, the first Run, takes the place of an earlier one of its Scenario, the second.
    pub replaces: fn(&Run, &Run) -> bool,
}

pub(super) async fn run(
    cluster: &Cluster,
    namespace: &str,
    new: &LoneRun,
    report: &mut impl FnMut(RunUpdate),
) -> Result<(), RunError> {
    let all = ResourceUrl::namespaced(Kind::Run, namespace);
    // They are listed first, so that two calls cannot cancel each other.
    let label = format!("{}={}", keys::SCENARIO, keys::label_value(&new.scenario));
    let siblings = all.clone().with_labels(&label);
    let earlier = cluster.api.list_objects(&siblings, Kind::Run).await;
    let earlier = earlier.map_err(|it| RunError::Failed(format!("{}: {it}", cluster.server())))?;
    let run = create(cluster, &all, new).await?;
    let target = run.meta.target(Kind::Run);
    let work = async {
        await_admission(cluster, &target).await?;
        for other in earlier.objects.iter().filter(|it| is_under_way(it)) {
            if matches!(other, Object::Run(other) if (new.replaces)(&run, other)) {
                let (other, why) = (other.meta().target(Kind::Run), StopReason::Replaced);
                let stop = || annotate(cluster, &other, keys::STOP, why.as_str().into());
                tolerate(&[ErrorKind::NotFound], retry(cluster.server(), stop).await)?;
                report(RunUpdate::Note(&format!("replacing Run {}", other.name)));
            }
        }
        follow::follow_run(cluster, &target, report).await
    };
    let ended = tokio::select! {
        ended = work => ended,
        never = beat(cluster, &target) => match never {},
    };
    // This lets it be pruned at once, and not only once we would count as gone.
    if ended.is_ok() {
        let _ = annotate(cluster, &target, keys::HEARTBEAT, Value::Null).await;
    }
    ended
}

async fn create(cluster: &Cluster, all: &ResourceUrl, new: &LoneRun) -> Result<Run, RunError> {
    let stem = &new.scenario[..new.scenario.floor_char_boundary(MAX_STEM_BYTES)];
    let suffix = uuid::Uuid::new_v4().simple().to_string();
    let name = format!("{}-{suffix:.8}", stem.trim_end_matches(['-', '.']));
    let mut manifest = json!({
        "apiVersion": keys::API_VERSION,
        "kind": Kind::Run,
        "metadata": {"name": name, "labels": new.labels, "annotations": {keys::HEARTBEAT: "0"}},
        "spec": {
            "scenario": new.spec,
            "copyOf": new.scenario,
            "oneOff": true,
            "cause": "`benchfold run` asked for it",
        },
    });
    manifest["metadata"]["labels"][keys::SCENARIO] = json!(keys::label_value(&new.scenario));
    if let Some(branch) = &new.branch {
        manifest["metadata"]["annotations"][keys::BRANCH] = json!(branch);
    }
    // The name is ours alone, so a repeat finds what the first try made.
    let created = match retry(cluster.server(), || cluster.api.create(all, &manifest)).await {
        Err(error) if error.kind == ErrorKind::AlreadyExists => {
            cluster.api.get(&all.clone().named(&name)).await
        }
        answer => answer,
    };
    match api::object(Kind::Run, &created?)? {
        Object::Run(run) => Ok(*run),
        it => Err(ApiError::unknown(format!("a {} is no Run", it.kind())).into()),
    }
}

/// Waits for the Run's first status. A Run that no controller takes up is deleted, or one that
/// starts later would run it for nobody.
async fn await_admission(cluster: &Cluster, run: &Target) -> Result<(), RunError> {
    let mut tracker = Tracker::start(cluster, run);
    let first_status = async {
        loop {
            if let Some(common) = tracker.next().await?.common() {
                return Some(common.clone());
            }
        }
    };
    let error = tokio::select! {
        status = timeout(CONTROLLER_TIMEOUT, first_status) => match status {
            Ok(Some(it)) if (it.phase, it.reason) == (Phase::Failed, Some(Reason::InvalidSpec)) => {
                return Err(RunError::BadInput(format!("Run {}: {}", run.name, it.message)));
            }
            Ok(_) => return Ok(()),
            Err(_) => no_controller(&run.namespace),
        },
        () = cluster.interrupted(1) => RunError::Failed("cancelled before the Run started".to_owned()),
    };
    let options = json!({"preconditions": {"uid": run.uid}});
    let deleted = cluster.api.delete(&ResourceUrl::of(run), &options).await;
    Err(match tolerate(&[ErrorKind::NotFound], deleted) {
        Ok(_) => error,
        Err(cause) => {
            let name = &run.name;
            RunError::Failed(format!("{error}\nRun {name} could not be deleted: {cause}"))
        }
    })
}

fn is_under_way(run: &Object) -> bool {
    run.common().is_none_or(|it| !it.phase.is_final())
        && run.meta().annotation(keys::STOP).is_none()
}

/// Shows the controller that we still wait. A beat that fails or hangs is left to the next.
async fn beat(cluster: &Cluster, run: &Target) -> Infallible {
    let interval = Duration::from_millis(Heartbeat::INTERVAL.as_millis());
    let (mut count, mut has_warned) = (0_u64, false);
    loop {
        sleep(interval).await;
        count += 1;
        let write = annotate(cluster, run, keys::HEARTBEAT, count.to_string().into());
        if let Ok(Err(error)) = timeout(interval, write).await
            && matches!(error.kind, ErrorKind::Refused(_))
            && !std::mem::replace(&mut has_warned, true)
        {
            tracing::warn!(
                "Run {} will be cancelled, as we may not patch it: {error}",
                run.name
            );
        }
    }
}

/// A UID cannot be changed, so this fails on another Run with the same name.
async fn annotate(cluster: &Cluster, run: &Target, key: &str, value: Value) -> ApiResult<Value> {
    let patch = json!({"metadata": {"uid": run.uid, "annotations": {key: value}}});
    cluster.api.patch(&ResourceUrl::of(run), &patch).await
}
