//! Reads a container's output, and finds out whether it is all there.

mod follow;
mod followers;
mod rotation;
mod split_lines;
mod throttle;
mod timestamps;

use std::time::Duration;

use benchfold_agent::Collected;
use benchfold_events::{
    ContainerState, Kind, Object, Output, OutputRequest, RefusalReason, Target,
};
use serde_json::Value;

use crate::api::{self, Api, ApiError, ApiResult, ErrorKind, ResourceUrl};
use follow::Reading;
use followers::FollowedLog;
pub(crate) use followers::{FollowedLogs, Followers};
use timestamps::{LogExtent, TimestampStripper};

const READ_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub(crate) async fn read(
    api: &Api,
    request: &OutputRequest,
    log: Option<FollowedLog>,
) -> ApiResult<Output> {
    let (output, _) = read_instance(api, request, log, Purpose::Parse, false).await?;
    Ok(output.for_request(request))
}

/// Reads all of the output, and the files in it, for the artifact storage.
pub(crate) async fn collect(
    api: &Api,
    request: &OutputRequest,
    log: Option<FollowedLog>,
) -> ApiResult<Collected> {
    Ok(read_instance(api, request, log, Purpose::Keep, false)
        .await?
        .1)
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Parse,
    Keep,
}

/// If a container was restarted, the previous instance is the one that is measured.
async fn read_instance(
    api: &Api,
    request: &OutputRequest,
    log: Option<FollowedLog>,
    purpose: Purpose,
    is_previous: bool,
) -> ApiResult<(Output, Collected)> {
    let is_kept = purpose == Purpose::Keep;
    let needs_all = is_kept || request.results.is_in_output();
    let all = url(&request.pod, &request.container).with("previous", is_previous);
    let wanted = match needs_all {
        true => all.clone(),
        // No line is shorter than a byte, so this is more than is kept.
        false => all.clone().with("tailLines", Output::MAX_TEXT_BYTES + 1),
    };
    let (agent, unparsed) = (request.agent, request.results.without_parser());
    let mut reader =
        Reading { agent, is_kept }.reader(if is_kept { &unparsed } else { &request.results });
    let reading = stream(api, &wanted, |bytes| reader.feed(bytes));
    let extent = api::with_timeout(READ_TIMEOUT, reading).await?;

    // Logs are asked for by name. If the pod has that name now, it had it all along.
    let manifest = api.get(&ResourceUrl::of(&request.pod)).await?;
    let pod = match api::object(Kind::Pod, &manifest)? {
        Object::Pod(pod) if pod.meta.uid == request.pod.uid => pod,
        _ => return Err(ApiError::not_found("another pod has its name")),
    };
    let container = (pod.containers.into_iter()).find(|it| it.name == request.container);
    let may_restart = manifest["spec"]["restartPolicy"] != "Never"
        || container.as_ref().is_some_and(|it| it.sidecar);
    let (state, last_exit) = container.map(|it| (it.state, it.last_exit)).unzip();
    let last_exit = last_exit.flatten();
    // A kubelet serves the next run's output before it reports the restart, so ask it for a
    // previous run. That comes second, or a restart between the two reads would go unseen.
    let may_have_run_before = (last_exit.as_ref()).map_or(may_restart, |it| it.started.is_some());
    if may_have_run_before && !is_previous {
        match Box::pin(read_instance(api, request, log.clone(), purpose, true)).await {
            Err(error) if error.kind == ErrorKind::NotFound && last_exit.is_none() => {}
            previous => return previous,
        }
    }
    let last_exit = last_exit.filter(|it| it.started.is_some());
    let state_field = match last_exit {
        Some(_) => "lastState",
        None => "state",
    };
    let message = termination_message(&manifest, &request.container, state_field);
    let lists = ["containers", "initContainers", "ephemeralContainers"];
    let lists = lists.map(|it| manifest["spec"][it].as_array().map_or(0, Vec::len));
    reader.feed_termination_message(message.unwrap_or_default().as_bytes(), lists.iter().sum());
    let state = last_exit.map(ContainerState::Exited).or(state);
    let has_exited = matches!(state, Some(ContainerState::Exited(_)));
    let started = match state {
        Some(ContainerState::Running(started)) => Some(started),
        Some(ContainerState::Exited(exit)) => {
            // When the API server loses the node midway, it ends its answer as if all were well.
            let last_line = stream(api, &all.with("tailLines", 1), |_| {}).await?;
            if !extent.ends_with(&last_line) {
                return Err(ApiError::unknown("the output broke off before its end"));
            }
            exit.started
        }
        _ => None,
    };
    let first_line = log.as_ref().and_then(|it| it.first_line.get().copied());
    let has_rotated = rotation::has_rotated(&extent, started, first_line);
    let followed = match log.filter(|_| has_rotated && needs_all && (has_exited || !is_kept)) {
        Some(log) => complete_output(log, request, &extent).await,
        None => None,
    };
    Ok(followed.unwrap_or_else(|| reader.finish(!has_rotated)))
}

/// The output that was parsed while the container ran, if it reaches the end of the `newest` file.
async fn complete_output(
    log: FollowedLog,
    request: &OutputRequest,
    newest: &LogExtent,
) -> Option<(Output, Collected)> {
    let followed = tokio::time::timeout(api::REQUEST_TIMEOUT, log.followed);
    let followed = followed.await.ok()??;
    let is_complete = followed.results == request.results
        && newest.first == Some(followed.last_file)
        && followed.extent.ends_with(newest);
    is_complete.then_some((followed.output, followed.collected))
}

fn termination_message<'a>(pod: &'a Value, container: &str, state: &str) -> Option<&'a str> {
    let statuses = pod["status"]["containerStatuses"].as_array()?;
    let status = statuses.iter().find(|status| status["name"] == container)?;
    status[state]["terminated"]["message"].as_str()
}

fn url(pod: &Target, container: &str) -> ResourceUrl {
    ResourceUrl::of(pod)
        .named("log")
        .with("container", container)
        .with("timestamps", true)
}

async fn stream(api: &Api, url: &ResourceUrl, mut feed: impl FnMut(&[u8])) -> ApiResult<LogExtent> {
    let stream = api.stream(url, api::REQUEST_TIMEOUT).await;
    let mut stream = stream.map_err(|error| match error.kind {
        // The container never ran, or the node has forgotten it.
        ErrorKind::Refused(RefusalReason::Invalid) => ApiError::not_found(error.message),
        _ => error,
    })?;
    let mut lines = TimestampStripper::default();
    while let Some(chunk) = stream.next().await? {
        feed(&lines.strip(&chunk));
    }
    lines.finish()
}
