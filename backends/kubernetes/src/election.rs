//! Leader election with a Lease.
//!
//! As in client-go, no two clocks are compared: a Lease has expired once a candidate has seen it
//! unchanged for its duration, and the leader pauses before then. kube has no election, and the
//! crates that add one compare the leader's `renewTime` with the local clock.
//!
//! The Lease only keeps replicas from working at once. Safety rests on the log's fencing.

use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until};

use crate::Cluster;
use crate::api::{
    Api, ApiResult, Backoff, ErrorKind, Resource, ResourceUrl, tolerate, with_timeout,
};

const LEASE_DURATION: Duration = Duration::from_secs(15);
/// A leader that has not renewed for this long pauses, well before another may begin.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_INTERVAL: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// A process that wants a Lease.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The Lease's namespace.
    pub namespace: String,
    /// The Lease's name.
    pub lease: String,
    /// The holder identity, which must be unique among running processes.
    pub identity: String,
}

/// A Lease that is being renewed. Dropping it hands the Lease over.
pub struct Leadership<'a> {
    cluster: &'a Cluster,
    lease: LeaseClient,
    state: watch::Receiver<LeaseState>,
    renewal: JoinHandle<()>,
}

enum LeaseState {
    /// Holds the time at which the last successful renewal began.
    Held(Instant),
    LostTo(String),
}

#[derive(Clone)]
struct LeaseClient {
    api: Api,
    candidate: Candidate,
}

impl Candidate {
    /// Waits for the Lease, and calls `on_standby` whenever another is seen to hold it. Gives
    /// `None` if it is interrupted meanwhile.
    pub fn campaign(self, cluster: &Cluster, on_standby: impl Fn()) -> Option<Leadership<'_>> {
        let lease = LeaseClient {
            api: cluster.api.clone(),
            candidate: self,
        };
        let since = cluster.run_until_interrupted(lease.acquire(on_standby))?;
        let (sender, state) = watch::channel(LeaseState::Held(since));
        Some(Leadership {
            cluster,
            renewal: cluster.runtime.spawn(lease.clone().keep_renewed(sender)),
            lease,
            state,
        })
    }
}

impl Leadership<'_> {
    /// Whether we still lead. Blocks while a renewal is overdue, and is false after an interrupt.
    pub fn confirm(&self) -> bool {
        let mut state = self.state.clone();
        let settled = async {
            let is_settled = |state: &LeaseState| match state {
                LeaseState::Held(since) => since.elapsed() < RENEW_DEADLINE,
                LeaseState::LostTo(_) => true,
            };
            let state = state.wait_for(is_settled).await;
            state.is_ok_and(|it| matches!(*it, LeaseState::Held(_)))
        };
        self.cluster.run_until_interrupted(settled) == Some(true)
    }

    /// Who has taken the Lease, if anyone has.
    pub fn successor(&self) -> Option<String> {
        match &*self.state.borrow() {
            LeaseState::Held(_) => None,
            LeaseState::LostTo(successor) => Some(successor.clone()),
        }
    }

    /// Calls `callback` on another thread if the Lease is lost.
    pub fn on_loss(&self, callback: impl FnOnce() + Send + 'static) {
        let mut state = self.state.clone();
        self.cluster.runtime.spawn(async move {
            let is_lost = |state: &LeaseState| matches!(state, LeaseState::LostTo(_));
            if state.wait_for(is_lost).await.is_ok() {
                callback();
            }
        });
    }
}

impl Drop for Leadership<'_> {
    fn drop(&mut self) {
        self.renewal.abort();
        let release = with_timeout(REQUEST_TIMEOUT, self.lease.release());
        if let Err(error) = self.cluster.runtime.block_on(release) {
            tracing::warn!("the Lease is not handed over, and will run out: {error}");
        }
    }
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

impl LeaseClient {
    async fn acquire(&self, on_standby: impl Fn()) -> Instant {
        let mut backoff = Backoff::new(format!("the Lease {}", self.candidate.lease));
        let mut seen = (Value::Null, Instant::now());
        loop {
            let began = Instant::now();
            let attempt = async {
                let lease = self.read().await?;
                if lease["spec"] != seen.0["spec"] {
                    if self.is_held_by_other(&lease) && holder(&lease) != holder(&seen.0) {
                        tracing::info!("standing by: {:?} leads", holder(&lease));
                    }
                    seen = (lease.clone(), Instant::now());
                }
                let seconds = lease["spec"]["leaseDurationSeconds"].as_u64();
                let duration = seconds.map_or(LEASE_DURATION, Duration::from_secs);
                if self.is_held_by_other(&lease) && seen.1.elapsed() < duration {
                    on_standby();
                    return Ok(false);
                }
                self.take_or_renew(lease).await
            };
            match attempt.await {
                Ok(true) => return began,
                Ok(false) => {
                    backoff.recovered();
                    sleep_until(began + POLL_INTERVAL).await;
                }
                Err(error) => backoff.wait(&error).await,
            }
        }
    }

    async fn keep_renewed(self, state: watch::Sender<LeaseState>) {
        let mut was_renewed = true;
        loop {
            sleep(RENEW_INTERVAL).await;
            let began = Instant::now();
            let renewed = match self.read().await {
                Ok(lease) if self.is_held_by_other(&lease) => {
                    state.send_replace(LeaseState::LostTo(holder(&lease).to_owned()));
                    return;
                }
                Ok(lease) => self.take_or_renew(lease).await,
                Err(error) => Err(error),
            };
            match &renewed {
                Ok(true) => drop(state.send_replace(LeaseState::Held(began))),
                Err(error) if was_renewed => tracing::warn!("cannot renew the Lease: {error}"),
                _ => {}
            }
            was_renewed = renewed.is_ok();
        }
    }

    async fn release(&self) -> ApiResult<()> {
        // A renewal that was under way can still get in between.
        loop {
            let mut lease = self.read().await?;
            if holder(&lease) != self.candidate.identity {
                return Ok(());
            }
            lease["spec"]["holderIdentity"] = Value::Null;
            if self.store(&lease).await? {
                return Ok(());
            }
        }
    }

    fn is_held_by_other(&self, lease: &Value) -> bool {
        !["", &self.candidate.identity].contains(&holder(lease))
    }

    fn leases(&self) -> ResourceUrl {
        ResourceUrl::namespaced(benchfold_events::Kind::Lease, &self.candidate.namespace)
    }

    fn url(&self) -> ResourceUrl {
        self.leases().named(&self.candidate.lease)
    }

    /// A missing Lease is returned as an empty one, without a resource version.
    async fn read(&self) -> ApiResult<Value> {
        match with_timeout(REQUEST_TIMEOUT, self.api.get(&self.url())).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(json!({
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": {"name": self.candidate.lease},
            })),
            answer => answer,
        }
    }

    async fn take_or_renew(&self, mut lease: Value) -> ApiResult<bool> {
        let is_new = holder(&lease) != self.candidate.identity;
        if is_new
            && lease["metadata"]["ownerReferences"].is_null()
            && let Some(owner) = self.service_account().await
        {
            lease["metadata"]["ownerReferences"] = json!([owner]);
        }
        let now = json!(Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true));
        let spec = &mut lease["spec"];
        if is_new {
            let earlier = spec["leaseTransitions"].as_u64();
            spec["leaseTransitions"] = json!(earlier.map_or(0, |count| count + 1));
            spec["holderIdentity"] = json!(self.candidate.identity);
            spec["acquireTime"] = now.clone();
        }
        spec["leaseDurationSeconds"] = json!(LEASE_DURATION.as_secs());
        spec["renewTime"] = now;
        self.store(&lease).await
    }

    /// An owner reference to our service account, if that is in the Lease's namespace, so that an
    /// uninstall deletes the Lease. The chart cannot contain the Lease, as Argo CD skips that kind.
    async fn service_account(&self) -> Option<Value> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let url = ResourceUrl::all(Resource::SELF_SUBJECT_REVIEWS, None);
        let request = self.api.create(&url, &review);
        let answer = with_timeout(REQUEST_TIMEOUT, request).await.ok()?;
        let user = &answer["status"]["userInfo"];
        let prefix = format!("system:serviceaccount:{}:", self.candidate.namespace);
        let name = user["username"].as_str()?.strip_prefix(&prefix)?;
        let uid = user["uid"].as_str()?;
        Some(json!({"apiVersion": "v1", "kind": "ServiceAccount", "name": name, "uid": uid}))
    }

    /// Creates or updates the Lease. Returns false if someone else has written it since the read.
    async fn store(&self, lease: &Value) -> ApiResult<bool> {
        let write = async {
            match lease["metadata"]["resourceVersion"].is_string() {
                true => self.api.replace(&self.url(), lease).await,
                false => self.api.create(&self.leases(), lease).await,
            }
        };
        let written = with_timeout(REQUEST_TIMEOUT, write).await;
        Ok(tolerate(&[ErrorKind::Conflict, ErrorKind::AlreadyExists], written)?.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standby_follows_within_20_seconds_and_never_while_the_leader_trusts_its_lease() {
        // One poll to see the last renewal, and one to see that it has expired.
        assert!(LEASE_DURATION + 2 * POLL_INTERVAL < Duration::from_secs(20));
        assert!(
            RENEW_INTERVAL + REQUEST_TIMEOUT < RENEW_DEADLINE && RENEW_DEADLINE < LEASE_DURATION
        );
    }
}
