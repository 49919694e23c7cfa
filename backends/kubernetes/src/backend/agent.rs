//! Adds the agent to Jobs, and saves what their pods wrote.

use std::time::Duration;

use benchfold_agent::{Collected, add_to_pod};
use benchfold_artifacts::Storage;
use benchfold_events::{ArtifactRequest, JobSpec, New, Outcome};
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::output::{self, FollowedLogs};
use crate::api::{Api, ApiError, ApiResult, ErrorKind};

/// Signing needs no request, unless the keys must be fetched first.
const SIGN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_READS: usize = 8;

/// What a backend needs to measure inside pods, and to keep their artifacts.
#[derive(Clone, Default)]
pub struct PodOptions {
    /// An image that has `benchfold-agent` in its PATH.
    pub agent_image: Option<String>,
    /// Where artifacts are kept.
    pub artifacts: Option<Storage>,
}

impl PodOptions {
    /// The signed addresses are added only here, so that they never enter the log.
    pub(super) async fn job_manifest(&self, new: &New<JobSpec>) -> ApiResult<Value> {
        let mut manifest = new.job_manifest();
        let Some((task, owner)) = new.spec.agent.as_ref().zip(new.owner.as_ref()) else {
            return Ok(manifest);
        };
        let no_image = || ApiError::forbidden("the controller has no --agent-image");
        let image = self.agent_image.as_ref().ok_or_else(no_image)?;
        let mut uploads = Vec::new();
        if let Some(storage) = self
            .artifacts
            .clone()
            .filter(|_| !task.artifacts.is_empty())
        {
            let [namespace, run, job] = [&new.namespace, &task.run, &new.name].map(String::clone);
            let pods = new.spec.completions.unwrap_or(1);
            let signed = spawn_blocking(move || storage.upload_urls(&namespace, &run, &job, pods));
            match tokio::time::timeout(SIGN_TIMEOUT, signed).await {
                Ok(Ok(Ok(urls))) => uploads = urls,
                _ => tracing::warn!(
                    "cannot sign addresses for Job {}, so it keeps no large files",
                    new.name
                ),
            }
        }
        add_to_pod(
            &mut manifest["spec"]["template"]["spec"],
            task,
            owner.uid,
            image,
            &uploads,
        );
        Ok(manifest)
    }

    pub(super) async fn save(
        &self,
        api: &Api,
        request: ArtifactRequest,
        mut followed: FollowedLogs,
    ) -> ApiResult<Outcome> {
        let no_storage = || ApiError::forbidden("the controller has no --artifacts");
        let storage = self.artifacts.clone().ok_or_else(no_storage)?;
        let reads = request
            .pods
            .iter()
            .map(|(_, it)| output::collect(api, it, followed.remove(&it.pod.uid)));
        let reads: Vec<_> = stream::iter(reads.collect::<Vec<_>>())
            .buffered(MAX_READS)
            .collect()
            .await;
        // A node that is down must not cost the other pods' artifacts.
        let is_retried = reads.iter().all(Result::is_err);
        let mut pods = Vec::new();
        for ((number, _), read) in request.pods.iter().zip(reads) {
            let collected = match read {
                Ok(collected) => collected,
                Err(error) if error.kind == ErrorKind::NotFound => {
                    Collected::missing("it went before it was saved")
                }
                Err(error) if is_retried => return Err(error),
                Err(error) => Collected::missing(&error.to_string()),
            };
            pods.push((*number, collected));
        }
        let saved = spawn_blocking(move || storage.save(&request.attempt, &pods)).await;
        saved.map_err(|error| ApiError::unknown(error.to_string()))
    }
}
