//! Leader election with a Lease.
//!
//! No two clocks are compared: a Lease has run out once a candidate has seen it unchanged for its
//! duration. It only keeps replicas from working at once. Safety never rests on it.

use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use http::Method;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until};

use crate::Cluster;
use crate::api::{Address, Api, Fault, Meaning, Outage, Resource, within};

const DURATION: Duration = Duration::from_secs(15);
/// A leader that has not renewed for this long pauses, well before another may begin.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
const RENEW_INTERVAL: Duration = Duration::from_secs(2);
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// A process that wants a Lease.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The Lease's namespace.
    pub namespace: String,
    /// The Lease's name.
    pub lease: String,
    /// What no other running process is called.
    pub identity: String,
}

/// A Lease that is being renewed. Dropping it hands the Lease over.
pub struct Leadership<'a> {
    cluster: &'a Cluster,
    lease: Lease,
    tenure: watch::Receiver<Tenure>,
    renewal: JoinHandle<()>,
}

enum Tenure {
    /// Since just before the last renewal.
    Held(Instant),
    LostTo(String),
}

#[derive(Clone)]
struct Lease {
    api: Api,
    candidate: Candidate,
}

impl Candidate {
    /// Waits for the Lease, and calls `standing_by` whenever another is seen to hold it. Gives
    /// `None` if it is interrupted meanwhile.
    pub fn campaign(self, cluster: &Cluster, standing_by: impl Fn()) -> Option<Leadership<'_>> {
        let lease = Lease {
            api: cluster.api.clone(),
            candidate: self,
        };
        let since = cluster.unless_interrupted(lease.acquire(standing_by))?;
        let (sender, tenure) = watch::channel(Tenure::Held(since));
        Some(Leadership {
            cluster,
            renewal: cluster.runtime.spawn(lease.clone().keep(sender)),
            lease,
            tenure,
        })
    }
}

impl Leadership<'_> {
    /// Waits while it is in doubt whether we lead. Says whether we do; after an interrupt, no.
    pub fn confirm(&self) -> bool {
        let mut tenure = self.tenure.clone();
        let settled = async {
            let is_settled = |tenure: &Tenure| match tenure {
                Tenure::Held(since) => since.elapsed() < TRUSTED_FOR,
                Tenure::LostTo(_) => true,
            };
            let tenure = tenure.wait_for(is_settled).await;
            tenure.is_ok_and(|it| matches!(*it, Tenure::Held(_)))
        };
        self.cluster.unless_interrupted(settled) == Some(true)
    }

    /// Who has taken the Lease, if anyone has.
    pub fn successor(&self) -> Option<String> {
        match &*self.tenure.borrow() {
            Tenure::Held(_) => None,
            Tenure::LostTo(successor) => Some(successor.clone()),
        }
    }

    /// Calls `react` on another thread if the Lease is lost.
    pub fn on_loss(&self, react: impl FnOnce() + Send + 'static) {
        let mut tenure = self.tenure.clone();
        self.cluster.runtime.spawn(async move {
            let is_lost = |tenure: &Tenure| matches!(tenure, Tenure::LostTo(_));
            if tenure.wait_for(is_lost).await.is_ok() {
                react();
            }
        });
    }
}

impl Drop for Leadership<'_> {
    fn drop(&mut self) {
        self.renewal.abort();
        let release = within(REQUEST_TIMEOUT, self.lease.release());
        if let Err(fault) = self.cluster.runtime.block_on(release) {
            tracing::warn!("the Lease is not handed over, and will run out: {fault}");
        }
    }
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

impl Lease {
    async fn acquire(&self, standing_by: impl Fn()) -> Instant {
        let mut outage = Outage::new(format!("the Lease {}", self.candidate.lease));
        let mut seen = (Value::Null, Instant::now());
        loop {
            let began = Instant::now();
            let attempt = async {
                let lease = self.read().await?;
                if lease["spec"] != seen.0["spec"] {
                    if self.is_anothers(&lease) && holder(&lease) != holder(&seen.0) {
                        tracing::info!("standing by: {:?} leads", holder(&lease));
                    }
                    seen = (lease.clone(), Instant::now());
                }
                let seconds = lease["spec"]["leaseDurationSeconds"].as_u64();
                let duration = seconds.map_or(DURATION, Duration::from_secs);
                if self.is_anothers(&lease) && seen.1.elapsed() < duration {
                    standing_by();
                    return Ok(false);
                }
                self.claim(lease).await
            };
            match attempt.await {
                Ok(true) => return began,
                Ok(false) => {
                    outage.end();
                    sleep_until(began + LOOK_INTERVAL).await;
                }
                Err(fault) => outage.sit_out(&fault).await,
            }
        }
    }

    async fn keep(self, tenure: watch::Sender<Tenure>) {
        let mut was_renewed = true;
        loop {
            sleep(RENEW_INTERVAL).await;
            let began = Instant::now();
            let renewed = match self.read().await {
                Ok(lease) if self.is_anothers(&lease) => {
                    tenure.send_replace(Tenure::LostTo(holder(&lease).to_owned()));
                    return;
                }
                Ok(lease) => self.claim(lease).await,
                Err(fault) => Err(fault),
            };
            match &renewed {
                Ok(true) => drop(tenure.send_replace(Tenure::Held(began))),
                Err(fault) if was_renewed => tracing::warn!("cannot renew the Lease: {fault}"),
                _ => {}
            }
            was_renewed = renewed.is_ok();
        }
    }

    async fn release(&self) -> Result<(), Fault> {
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

    fn is_anothers(&self, lease: &Value) -> bool {
        !["", &self.candidate.identity].contains(&holder(lease))
    }

    fn all(&self) -> Address {
        Address::within(benchfold_events::Kind::Lease, &self.candidate.namespace)
    }

    /// One that is not there reads as a new one.
    async fn read(&self) -> Result<Value, Fault> {
        let name = &self.candidate.lease;
        match within(REQUEST_TIMEOUT, self.api.get(&self.all().named(name))).await {
            Err(fault) if fault.meaning == Meaning::Absent => Ok(json!({
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": {"name": name},
            })),
            answer => answer,
        }
    }

    async fn claim(&self, mut lease: Value) -> Result<bool, Fault> {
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
        spec["leaseDurationSeconds"] = json!(DURATION.as_secs());
        spec["renewTime"] = now;
        self.store(&lease).await
    }

    /// The service account that we run as, if it is in the Lease's namespace. As its owner, it takes
    /// the Lease along at an uninstall. An installation cannot list it: Argo CD applies no Lease.
    async fn service_account(&self) -> Option<Value> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let address = Address::all(Resource::SELF_SUBJECT_REVIEWS, None);
        let asking = self.api.write(Method::POST, address, &review);
        let answer = within(REQUEST_TIMEOUT, asking).await.ok()?;
        let user = &answer["status"]["userInfo"];
        let prefix = format!("system:serviceaccount:{}:", self.candidate.namespace);
        let name = user["username"].as_str()?.strip_prefix(&prefix)?;
        let uid = user["uid"].as_str()?;
        Some(json!({"apiVersion": "v1", "kind": "ServiceAccount", "name": name, "uid": uid}))
    }

    /// Says whether it was stored, which it is not if another has written since it was read.
    async fn store(&self, lease: &Value) -> Result<bool, Fault> {
        let (method, address) = match lease["metadata"]["resourceVersion"].is_string() {
            true => (Method::PUT, self.all().named(&self.candidate.lease)),
            false => (Method::POST, self.all()),
        };
        match within(REQUEST_TIMEOUT, self.api.write(method, address, lease)).await {
            Ok(_) => Ok(true),
            Err(fault) if matches!(fault.meaning, Meaning::Conflict | Meaning::Exists) => Ok(false),
            Err(fault) => Err(fault),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standby_follows_within_20_seconds_and_never_while_the_leader_trusts_its_lease() {
        // One look to see the last renewal, and one to see that it has run out.
        assert!(DURATION + 2 * LOOK_INTERVAL < Duration::from_secs(20));
        assert!(RENEW_INTERVAL + REQUEST_TIMEOUT < TRUSTED_FOR && TRUSTED_FOR < DURATION);
    }
}
