//! Puts the agent into a pod: an init container copies it to a volume, from which it runs.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs, io};

use benchfold_events::json::items;
use benchfold_events::{AgentTask, Uid, keys};
use serde_json::{Map, Value, json};

use crate::config::{Config, upload_variable};

const FOLDER: &str = "/.benchfold/bin";
const START_FOLDER: &str = "/.benchfold/start";
const START_VOLUME: &str = "benchfold-start";
/// The CA certificates, beside the program. The measured image need not have any.
pub(crate) const CERTIFICATES: &str = "ca-certificates.crt";

/// Adds the agent from `image` to a pod's `spec`. `uploads` has a signed address for each pod of the
/// Job, or none.
pub fn add_to_pod(spec: &mut Value, task: &AgentTask, owner: Uid, image: &str, uploads: &[String]) {
    let containers = spec["containers"].as_array_mut().into_iter().flatten();
    let Some(measured) = containers
        .into_iter()
        .find(|it| it["name"] == *task.container)
    else {
        return;
    };
    let message = measured["terminationMessagePath"].as_str();
    let config = Config {
        task: task.clone(),
        owner,
        start_file: Path::new(START_FOLDER).join("time"),
        termination_message: Some(message.unwrap_or("/dev/termination-log").into()),
        mounts: None,
        archive: None,
    };
    let uploads = uploads.iter().enumerate();
    let uploads = uploads.map(|(index, url)| (upload_variable(index), url.clone()));
    let variables = uploads.chain([config.to_variable()]);
    let variables = variables.map(|(name, value)| json!({"name": name, "value": value}));
    prepend(&mut measured["env"], variables);
    let program = format!("{FOLDER}/{}", AgentTask::NAME);
    prepend(&mut measured["command"], [json!(program), json!("run")]);
    let mount = |name, path| json!({"name": name, "mountPath": path, "readOnly": true});
    prepend(
        &mut measured["volumeMounts"],
        [mount(AgentTask::NAME, FOLDER)],
    );
    let mut volumes = vec![json!({"name": AgentTask::NAME, "emptyDir": {}})];
    if task.start_together {
        let field = format!("metadata.annotations['{}']", keys::START_AT);
        let items = json!([{"path": "time", "fieldRef": {"fieldPath": field}}]);
        volumes.push(json!({"name": START_VOLUME, "downwardAPI": {"items": items}}));
        prepend(
            &mut measured["volumeMounts"],
            [mount(START_VOLUME, START_FOLDER)],
        );
    }
    let installer = installer(measured, image);
    prepend(&mut spec["initContainers"], [installer]);
    prepend(&mut spec["volumes"], volumes);
}

/// With the measured container's user and resources, it passes the same policies and quotas, and
/// changes neither the pod's size nor its class of service.
fn installer(measured: &Value, image: &str) -> Value {
    let only = |from: &Value, names: &[&str]| {
        let fields = names
            .iter()
            .filter_map(|it| Some((it.to_string(), from.get(it)?.clone())));
        Map::from_iter(fields)
    };
    let resources = |kind| {
        only(
            &measured["resources"][kind],
            &["cpu", "memory", "ephemeral-storage"],
        )
    };
    let identity = [
        "runAsUser",
        "runAsGroup",
        "runAsNonRoot",
        "seLinuxOptions",
        "seccompProfile",
    ];
    let mut security = only(&measured["securityContext"], &identity);
    security.extend([
        ("allowPrivilegeEscalation".to_owned(), json!(false)),
        ("readOnlyRootFilesystem".to_owned(), json!(true)),
        ("capabilities".to_owned(), json!({"drop": ["ALL"]})),
    ]);
    json!({
        "name": AgentTask::NAME,
        "image": image,
        "command": [AgentTask::NAME, "install", FOLDER],
        "volumeMounts": [{"name": AgentTask::NAME, "mountPath": FOLDER}],
        "resources": {"requests": resources("requests"), "limits": resources("limits")},
        "securityContext": security,
    })
}

fn prepend(list: &mut Value, new: impl IntoIterator<Item = Value>) {
    *list = new.into_iter().chain(items(list).cloned()).collect();
}

/// Copies this program, and the CA certificates of its image, into `folder`.
pub(crate) fn install(folder: &Path) -> io::Result<()> {
    let program = folder.join(AgentTask::NAME);
    fs::copy(env::current_exe()?, &program)?;
    // The command may run as another user.
    fs::set_permissions(program, fs::Permissions::from_mode(0o755))?;
    // Only an upload over HTTPS misses them.
    fs::copy(
        Path::new("/etc/ssl/certs").join(CERTIFICATES),
        folder.join(CERTIFICATES),
    )
    .ok();
    Ok(())
}
