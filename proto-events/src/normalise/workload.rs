//! Reads Jobs and pods.

use serde_json::Value;

use super::{time, uid};
use crate::json::{items, text};
use crate::{
    AgentTask, Cause, Container, ContainerState, Exit, ImageDigest, Job, JobEnd, Kind, Meta, Pod,
    PodPhase,
};

const JOB_UID_LABEL: &str = "batch.kubernetes.io/controller-uid";
const INDEX_ANNOTATION: &str = "batch.kubernetes.io/job-completion-index";
const ROLE_LABEL: &str = "benchmark-operator-role";
/// The kubelet's messages for exceeding the storage limit of a container, a pod or an emptyDir.
/// Only the message identifies them: all evictions have the same reason, and neither these nor a
/// rejection by a full node set a condition.
const STORAGE_LIMITS: [&str; 3] = [
    "exceeded its local ephemeral storage limit",
    "ephemeral local storage usage exceeds the total limit",
    "Usage of EmptyDir volume",
];

pub(super) fn job(meta: Meta, manifest: &Value) -> Job {
    let status = &manifest["status"];
    let either = |last, first| condition(status, last, "True").or(condition(status, first, "True"));
    let failed = either("Failed", "FailureTarget");
    let complete = either("Complete", "SuccessCriteriaMet");
    Job {
        meta,
        suspended: manifest["spec"]["suspend"] == true,
        started: time(&status["startTime"]),
        ready: status["ready"].as_u64() > Some(0),
        end: (failed.map(|it| JobEnd::Failed(Cause::read(it))))
            .or(complete.map(|_| JobEnd::Complete)),
        ended: (failed.or(complete))
            .and_then(|it| time(&it["lastTransitionTime"]).or(time(&status["completionTime"]))),
        failed: (text(&status["failedIndexes"]).to_owned().try_into()).unwrap_or_default(),
        ..Job::default()
    }
}

pub(super) fn pod(meta: Meta, manifest: &Value) -> Pod {
    let [metadata, spec, status] = ["metadata", "spec", "status"].map(|part| &manifest[part]);
    let non_empty = |value| Some(text(value).to_owned()).filter(|text| !text.is_empty());
    let init = items(&status["initContainerStatuses"])
        .map(|status| container(status, &spec["initContainers"], true));
    let ordinary = items(&status["containerStatuses"])
        .map(|status| container(status, &spec["containers"], false));
    let containers: Vec<_> = init.chain(ordinary).collect();
    let first_status = containers.iter().find(|it| !it.init);
    let first_container = non_empty(&spec["containers"][0]["name"])
        .filter(|name| first_status.is_some_and(|it| it.name != *name));
    let disruption = condition(status, "DisruptionTarget", "True");
    Pod {
        job: meta
            .owned_by(Kind::Job)
            .or_else(|| uid(&metadata["labels"][JOB_UID_LABEL])),
        meta,
        index: text(&metadata["annotations"][INDEX_ANNOTATION])
            .parse()
            .unwrap_or(0),
        phase: match text(&status["phase"]) {
            "Running" => PodPhase::Running,
            "Succeeded" => PodPhase::Succeeded,
            "Failed" => PodPhase::Failed,
            _ => PodPhase::Pending,
        },
        cause: Some(Cause::read(status)).filter(|cause| *cause != Cause::default()),
        over_storage_limit: status["reason"] == "Evicted"
            && (STORAGE_LIMITS.iter()).any(|words| text(&status["message"]).contains(words)),
        unscheduled: condition(status, "PodScheduled", "False").map(Cause::read),
        scheduled: (items(&status["conditions"]).find(|it| it["type"] == "PodScheduled"))
            .and_then(|it| time(&it["lastTransitionTime"]))
            .or(time(&status["startTime"])),
        restarted: items(&status["containerStatuses"])
            .any(|it| it["restartCount"].as_u64() > Some(0)),
        disruption: disruption.map(Cause::read),
        disrupted: disruption.and_then(|it| time(&it["lastTransitionTime"])),
        node: non_empty(&spec["nodeName"]),
        address: non_empty(&status["podIP"]),
        ready: condition(status, "Ready", "True").is_some(),
        containers,
        first_container,
        server: metadata["labels"][ROLE_LABEL] == "server",
        claims: items(&spec["volumes"])
            .filter_map(|it| non_empty(&it["persistentVolumeClaim"]["claimName"]))
            .collect(),
    }
}

pub(super) fn condition<'a>(status: &'a Value, kind: &str, value: &str) -> Option<&'a Value> {
    items(&status["conditions"]).find(|it| it["type"] == kind && it["status"] == value)
}

fn container(status: &Value, declared: &Value, is_init: bool) -> Container {
    let spec = items(declared).find(|it| it["name"] == status["name"]);
    let spec = spec.unwrap_or(&Value::Null);
    let sidecar = is_init && spec["restartPolicy"] == "Always";
    let state = &status["state"];
    let state = if state["terminated"].is_object() {
        ContainerState::Exited(exit(&state["terminated"]))
    } else if let Some(started) = time(&state["running"]["startedAt"]) {
        ContainerState::Running(started)
    } else {
        ContainerState::Waiting(Cause::read(&state["waiting"]))
    };
    let last = &status["lastState"]["terminated"];
    Container {
        name: text(&status["name"]).to_owned(),
        init: is_init && !sidecar,
        sidecar,
        image: text(&status["imageID"]).to_owned(),
        // An upgrade of the controller is no change of what is measured.
        digest: ImageDigest::of(text(&spec["image"]), text(&status["imageID"]))
            .filter(|_| status["name"] != AgentTask::NAME),
        state,
        last_exit: last.is_object().then(|| exit(last)),
    }
}

/// `image` without its tag. A colon before a slash begins the registry's port instead.
pub(super) fn untagged(image: &str) -> &str {
    let parts = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    parts.map_or(image, |(repository, _)| repository)
}

impl ImageDigest {
    /// What the name `image` stands for, by the runtime's ID. `None` if the name has a digest already.
    ///
    /// The `id` of a pulled image is `REPOSITORY@DIGEST`. That of a loaded one is a bare digest, or
    /// has a repository that the runtime made up.
    pub fn of(image: &str, id: &str) -> Option<Self> {
        fn short(repository: &str) -> &str {
            let name = repository.strip_prefix("docker.io/").unwrap_or(repository);
            name.strip_prefix("library/").unwrap_or(name)
        }
        if image.is_empty() || image.contains('@') {
            return None;
        }
        let (source, digest) = id.split_at(id.rfind("sha256:")?);
        let wanted = short(untagged(image));
        // A runtime may put a scheme or a default registry in front.
        let front = (source.strip_suffix('@')).and_then(|it| short(it).strip_suffix(wanted));
        Some(Self {
            image: image.to_owned(),
            digest: digest.to_owned(),
            pullable: front.is_some_and(|it| it.is_empty() || it.ends_with('/')),
        })
    }
}

fn exit(terminated: &Value) -> Exit {
    let mut cause = Cause::read(terminated);
    // Some runtimes give a start time to a container that could not be started.
    let never_ran = ["StartError", "ContainerCannotRun"].contains(&cause.reason.as_str());
    let started = time(&terminated["startedAt"]).filter(|_| !never_ran);
    if started.is_some() {
        cause.message.clear();
    }
    // A code that cannot be read must not pass for success.
    let code = terminated["exitCode"].as_i64();
    Exit {
        code: code.and_then(|code| code.try_into().ok()).unwrap_or(-1),
        cause,
        started,
        finished: time(&terminated["finishedAt"]),
    }
}
