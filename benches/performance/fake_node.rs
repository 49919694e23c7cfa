//! Stands in for the Job controller, the kubelet and the garbage collector, with four writes a Job.
//!
//! A pod ends only once its BenchmarkJob says that it runs, so no stage of a job is skipped.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use chrono::{SecondsFormat, Utc};
use futures::StreamExt;
use http::Method;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::task::{AbortHandle, JoinSet};

use crate::api::{Api, text};

pub(crate) struct FakeNode {
    ended_jobs: watch::Receiver<Vec<JobTimes>>,
    task: AbortHandle,
}

/// When a Job was created, and when it ended.
#[derive(Clone)]
pub(crate) struct JobTimes {
    pub(crate) name: String,
    /// When the watch reported the Job.
    pub(crate) created: Instant,
    /// When its pod's last status had been written.
    pub(crate) ended: Instant,
}

impl FakeNode {
    pub(crate) async fn start(api: &Api) -> Self {
        let (ended, ended_jobs) = watch::channel(Vec::new());
        let mut jobs = api.watch("jobs").await;
        let mut benchmark_jobs = api.watch("benchmarkjobs").await;
        let api = api.clone();
        let task = tokio::spawn(async move {
            let mut may_end = BTreeMap::<String, Arc<Notify>>::new();
            let mut gate = |job: &Value| may_end.entry(text(job).to_owned()).or_default().clone();
            let mut pods = JoinSet::new();
            loop {
                tokio::select! {
                    change = jobs.next() => {
                        let (change, job) = change.unwrap();
                        let (api, gate) = (api.clone(), gate(&job["metadata"]["name"]));
                        match text(&change) {
                            "ADDED" => drop(pods.spawn(run_job(api, job, gate, ended.clone()))),
                            "DELETED" => drop(pods.spawn(delete_pod(api, job))),
                            _ => {}
                        }
                    }
                    change = benchmark_jobs.next() => {
                        let status = &change.unwrap().1["status"];
                        if status["phase"] == "Running" {
                            gate(&status["attempts"][0]["job"]).notify_one();
                        }
                    }
                    Some(done) = pods.join_next() => done.unwrap(),
                }
            }
        });
        let task = task.abort_handle();
        Self { ended_jobs, task }
    }

    /// Waits until `count` Jobs have ended, and returns all that have.
    pub(crate) async fn ended_jobs(&mut self, count: usize) -> Vec<JobTimes> {
        let ended_jobs = self
            .ended_jobs
            .wait_for(|ended_jobs| ended_jobs.len() >= count)
            .await;
        ended_jobs.unwrap().clone()
    }
}

impl Drop for FakeNode {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn run_job(
    api: Api,
    job: Value,
    may_end: Arc<Notify>,
    ended_jobs: watch::Sender<Vec<JobTimes>>,
) {
    let (created, name) = (Instant::now(), text(&job["metadata"]["name"]));
    let mut pod = job["spec"]["template"].clone();
    pod["spec"]["nodeName"] = json!("node");
    pod["metadata"]["name"] = json!(name);
    pod["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job["metadata"]["uid"],
        "controller": true,
    }]);
    api.create("pods", &pod).await;

    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
    let report = async |phase, state| {
        let image = format!("example.com/sysbench@sha256:{:064}", 1);
        let main = json!({"name": "main", "image": image, "imageID": image, "state": state});
        let status = json!({"status": {"phase": phase, "containerStatuses": [main]}});
        let path = format!("pods/{name}/status");
        api.send(Method::PATCH, &path, &status).await;
    };
    report("Running", json!({"running": {"startedAt": now}})).await;
    may_end.notified().await;
    let exit = json!({"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now});
    report("Succeeded", json!({"terminated": exit})).await;
    let ended = Instant::now();

    let conditions = ["SuccessCriteriaMet", "Complete"];
    let conditions = conditions.map(|kind| json!({"type": kind, "status": "True"}));
    let status =
        json!({"succeeded": 1, "startTime": now, "completionTime": now, "conditions": conditions});
    let (path, patch) = (format!("jobs/{name}/status"), json!({"status": status}));
    api.try_send(Method::PATCH, &path, &patch).await;
    let name = name.to_owned();
    ended_jobs.send_modify(|ended_jobs| {
        ended_jobs.push(JobTimes {
            name,
            created,
            ended,
        })
    });
}

async fn delete_pod(api: Api, job: Value) {
    let path = format!("pods/{}", text(&job["metadata"]["name"]));
    api.send(Method::DELETE, &path, &Value::Null).await;
}
