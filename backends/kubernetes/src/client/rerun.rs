//! A request for a rerun: one write to the Scenario, with a rerun value that no one else uses. The
//! controller copies a digest of that value into the status, which tells us which Run is ours.

use benchfold_events::{
    ConditionKind, ConditionStatus, Fingerprint, History, HistoryOverrides, Kind, Object, Reason,
    Scenario, Target, Version, keys,
};
use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::tracker::Tracker;
use super::write::{self, MAX_CONFLICTS, is_conflict};
use super::{CONTROLLER_TIMEOUT, RunError, RunUpdate, no_controller};
use crate::Cluster;
use crate::api::{self, ApiError, ApiResult, ErrorKind, ResourceUrl};

pub(super) struct Rerun<'a> {
    cluster: &'a Cluster,
    /// The Scenario's annotations as we found them.
    annotations: Value,
    /// The Scenario as we wrote it.
    written: Scenario,
}

impl<'a> Rerun<'a> {
    pub(super) async fn send(
        cluster: &'a Cluster,
        namespace: &str,
        name: &str,
        history: &History,
    ) -> Result<Self, RunError> {
        let now = Utc::now().to_rfc3339_opts(SecondsFormat::Nanos, true);
        let request = HistoryOverrides {
            rerun: format!("{now} {}", std::process::id()),
            history: history.clone(),
        };
        let annotate = |before: Option<Value>| {
            let mut manifest = before.ok_or_else(|| no_scenario(namespace, name))?;
            let annotations = &mut manifest["metadata"]["annotations"];
            annotations[keys::RERUN] = json!(request.rerun);
            if request.history != History::default() {
                annotations[keys::HISTORY] = json!(request).to_string().into();
            }
            Ok(manifest)
        };
        let written = write::update(cluster, Kind::Scenario, namespace, name, annotate);
        let (before, written) = written.await?;
        Ok(Self {
            cluster,
            annotations: before.unwrap_or_default()["metadata"]["annotations"].take(),
            written: scenario(&written)?,
        })
    }

    pub(super) async fn wait_for_run(
        &self,
        report: &mut impl FnMut(RunUpdate),
    ) -> Result<Target, RunError> {
        let meta = &self.written.meta;
        let failed = |what: &str| RunError::Failed(format!("Scenario {} {what}", meta.name));
        let mut tracker = Tracker::start(self.cluster, &meta.target(Kind::Scenario));
        let deadline = Instant::now() + CONTROLLER_TIMEOUT;
        let (mut number, mut is_interrupted, mut last_note) = (None, false, String::new());
        loop {
            let change = tokio::select! {
                change = tracker.next() => change,
                () = sleep_until(deadline), if number.is_none() => {
                    number = self.withdraw(no_controller(&meta.namespace)).await.map(Some)?;
                    continue;
                }
                () = self.cluster.interrupted(1), if !is_interrupted => {
                    is_interrupted = true;
                    if number.is_none() {
                        let early = RunError::Failed("cancelled before a Run started".to_owned());
                        number = self.withdraw(early).await.map(Some)?;
                    }
                    report(RunUpdate::Note("the Run will be cancelled once it exists; interrupt again to leave it"));
                    continue;
                }
            };
            let Some(Object::Scenario(scenario)) = change.filter(|it| it.meta().deleting.is_none())
            else {
                return Err(failed("was deleted before its Run started"));
            };
            // Plain requests that come together get one Run.
            let has_joined =
                self.is_same_spec(&scenario) && is_plain(&self.written) && is_plain(&scenario);
            let of_other = || run_number(&scenario, &scenario).filter(|_| has_joined);
            number = run_number(&self.written, &scenario)
                .or(number)
                .or_else(of_other);
            let status = scenario.status.clone().unwrap_or_default();
            let is_ours =
                |it: u64| number.is_some_and(|ours| it == ours || has_joined && it > ours);
            if let Some(run) = status.latest_run.filter(|run| is_ours(run.number)) {
                return Ok(Target {
                    kind: Kind::Run,
                    namespace: meta.namespace.clone(),
                    name: run.name,
                    uid: run.uid,
                    version: Version::default(),
                });
            }
            if !self.is_unchanged(&scenario)
                && !has_joined
                && !status.request.is_some_and(|it| is_ours(it.number))
            {
                let what = "was edited or rerun by someone else before this Run started";
                return Err(failed(what));
            }
            let common = status.common;
            let is_invalid = common.conditions.iter().any(|it| {
                (it.kind, it.status) == (ConditionKind::Available, ConditionStatus::False)
                    && it.observed_generation >= meta.generation
            });
            if is_invalid {
                let invalid =
                    RunError::BadInput(format!("Scenario {}: {}", meta.name, common.message));
                number = self.withdraw(invalid).await.map(Some)?;
            } else if number.is_some()
                && common.reason != Some(Reason::Starting)
                && common.message != last_note
            {
                report(RunUpdate::Note(&common.message));
                last_note = common.message;
            }
        }
    }

    fn is_same_spec(&self, scenario: &Scenario) -> bool {
        scenario.meta.uid == self.written.meta.uid
            && scenario.fingerprint == self.written.fingerprint
    }

    fn is_unchanged(&self, scenario: &Scenario) -> bool {
        self.is_same_spec(scenario)
            && scenario.meta.annotation(keys::RERUN) == self.written.meta.annotation(keys::RERUN)
    }

    /// Reverts our write, and fails with `reason`. If the controller has accepted the request
    /// meanwhile, it is too late for that, and this returns the Run's number.
    async fn withdraw(&self, reason: RunError) -> Result<u64, RunError> {
        let mut conflicts = 0;
        loop {
            match self.undo().await {
                Ok(number) => return number.ok_or(reason),
                Err(error) if error.kind == ErrorKind::NotFound => return Err(reason),
                Err(error) if is_conflict(&error) && conflicts < MAX_CONFLICTS => conflicts += 1,
                Err(error) => {
                    let name = &self.written.meta.name;
                    return Err(RunError::Failed(format!(
                        "{reason}\nScenario {name} could not be put back, and may yet run: {error}"
                    )));
                }
            }
        }
    }

    async fn undo(&self) -> ApiResult<Option<u64>> {
        let api = &self.cluster.api;
        let url = ResourceUrl::of(&self.written.meta.target(Kind::Scenario));
        let mut manifest = api.get(&url).await?;
        let current = scenario(&manifest)?;
        let number = run_number(&self.written, &current);
        if number.is_some() || !self.is_unchanged(&current) {
            return Ok(number);
        }
        manifest["metadata"]["annotations"] = self.annotations.clone();
        api.replace(&url, &manifest).await?;
        Ok(None)
    }
}

/// The number of the Run that `asking` asked for, if the controller has accepted that in `scenario`.
fn run_number(asking: &Scenario, scenario: &Scenario) -> Option<u64> {
    let request = scenario.status.as_ref()?.request.as_ref()?;
    let rerun = asking.meta.annotation(keys::RERUN).map(Fingerprint::of);
    (request.rerun == rerun && request.revision == asking.fingerprint).then_some(request.number)
}

/// Whether its rerun comes without parameters or a history of its own.
fn is_plain(scenario: &Scenario) -> bool {
    let own = [keys::SET, keys::HISTORY].map(|key| scenario.meta.annotation(key));
    let mut own = own
        .into_iter()
        .flatten()
        .flat_map(serde_json::from_str::<Value>);
    (scenario.meta.annotation(keys::RERUN)).is_some_and(|rerun| own.all(|it| it["rerun"] != rerun))
}

pub(super) fn no_scenario(namespace: &str, name: &str) -> RunError {
    RunError::BadInput(format!("namespace {namespace} has no Scenario `{name}`"))
}

pub(super) fn scenario(manifest: &Value) -> ApiResult<Scenario> {
    match api::object(Kind::Scenario, manifest)? {
        Object::Scenario(scenario) => Ok(*scenario),
        it => Err(ApiError::unknown(format!("a {} is no Scenario", it.kind()))),
    }
}
