//! Converts Vald's benchmark scenarios and jobs.
//!
//! Vald's job image reads a configuration file, and then overrides it with its own
//! ValdBenchmarkJob. If there is no such object it only warns, so a converted job has all its
//! settings in the file.

use benchfold_events::{FieldError, FieldPath, Kind, escape_template};
use benchfold_manifest::to_pretty_yaml;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Result;
use crate::input_object::{InputObject, spec_field};
use crate::json::{set_opt, set_pod_counts};
use crate::output::OutputObject;
use crate::unique_names::UniqueNames;

const IMAGE: &str = "vdaas/vald-benchmark-job:v1.8.0";
/// The pod's annotation that is mounted as the configuration file.
const CONFIG: &str = "vald.vdaas.org/config";
/// The job types that do not start without their block of settings.
const CONFIGURED_TYPES: [&str; 5] = ["insert", "update", "upsert", "search", "remove"];
const OTHER_TYPES: [&str; 2] = ["getobject", "exists"];

/// Settings that go into the file as they are.
type Block = Option<Map<String, Value>>;

#[derive(Deserialize)]
struct Scenario {
    target: Block,
    dataset: Block,
    jobs: Vec<Job>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    job_type: String,
    target: Block,
    dataset: Block,
    repetition: u32,
    replica: u32,
    rps: u32,
    concurrency_limit: u32,
    ttl_seconds_after_finished: u32,
    insert_config: Block,
    update_config: Block,
    upsert_config: Block,
    search_config: Block,
    remove_config: Block,
    object_config: Block,
    client_config: Block,
    server_config: Block,
    global_config: Block,
    rules: Vec<Value>,
}

pub(crate) fn scenario(input: &InputObject) -> Result<OutputObject<'_>> {
    let scenario: Scenario = input.spec()?;
    let mut shared = json!({"image": IMAGE});
    set_opt(&mut shared, "target", scenario.target.clone());
    set_opt(&mut shared, "dataset", scenario.dataset.clone());
    let mut names = UniqueNames::default();
    let mut steps: Vec<Value> = Vec::new();
    for (index, mut job) in scenario.jobs.into_iter().enumerate() {
        job.target = job.target.or_else(|| scenario.target.clone());
        job.dataset = job.dataset.or_else(|| scenario.dataset.clone());
        let (mut step, mut own) = step(input, &job, &spec_field("jobs").item(index))?;
        step["name"] = names.claim(&job.job_type).into();
        own.retain(|name, value| {
            if shared[name].is_null() {
                shared[name] = value.clone();
            }
            shared[name] != *value
        });
        if !own.is_empty() {
            step["parameters"] = own.into();
        }
        steps.push(step);
    }
    let spec = json!({"parameters": shared, "steps": steps});
    Ok(OutputObject::new(input, Kind::Scenario, spec))
}

pub(crate) fn standalone_job(input: &InputObject) -> Result<OutputObject<'_>> {
    let (mut spec, parameters) = step(input, &input.spec()?, &FieldPath::spec())?;
    spec["parameters"] = parameters.into();
    Ok(OutputObject::new(input, Kind::BenchmarkJob, spec))
}

/// A step without a name, and the parameters that it reads.
fn step(input: &InputObject, job: &Job, path: &FieldPath) -> Result<(Value, Map<String, Value>)> {
    let types = CONFIGURED_TYPES.into_iter().chain(OTHER_TYPES);
    if !types.clone().any(|known| known == job.job_type) {
        let cause = FieldError::unknown("type", &job.job_type, types);
        return Err(input.error(&path.field("job_type"), cause));
    }
    let mut parameters = Map::from_iter([("image".to_owned(), IMAGE.into())]);
    for (name, block) in [("target", &job.target), ("dataset", &job.dataset)] {
        let cause = "missing; Vald's job cannot start without it";
        let missing = || input.error(&path.field(name), cause);
        parameters.insert(name.to_owned(), block.clone().ok_or_else(missing)?.into());
    }
    let mut client = default_client();
    merge_non_zero(&mut client, &json!(job.client_config));
    parameters.insert("client_config".to_owned(), client);
    report_differences(input, job, path);

    let file = json!({"path": "config.yaml", "fieldRef": {"fieldPath": format!("metadata.annotations['{CONFIG}']")}});
    let container = json!({
        "name": "job",
        "image": "{{ image }}",
        "volumeMounts": [{"name": "config", "mountPath": "/etc/server"}],
    });
    let mut step = json!({"template": {
        "metadata": {"annotations": {CONFIG: config_file(input, job, path)}},
        "spec": {"containers": [container], "volumes": [{"name": "config", "downwardAPI": {"items": [file]}}]},
    }});
    let above_one = |count: u32| Some(count).filter(|count| *count > 1);
    set_pod_counts(&mut step, above_one(job.replica), above_one(job.repetition));
    Ok((step, parameters))
}

/// The file's template. A parameter that is a map is rendered as JSON, which is valid YAML.
fn config_file(input: &InputObject, job: &Job, path: &FieldPath) -> String {
    let mut global = json!({"logging": {"logger": "glg", "level": "info", "format": "raw"}});
    merge_non_zero(&mut global, &json!(job.global_config));
    // The version of the file's format, which the image checks.
    global["version"] = "v0.0.0".into();
    global["server_config"] = json!({"tls": {"enabled": false}});
    let or = |count, default| if count == 0 { default } else { count };
    let mut own = json!({
        "job_type": job.job_type,
        "rps": or(job.rps, 1000),
        "concurrency_limit": or(job.concurrency_limit, 200),
    });
    for (name, block) in [
        ("insert_config", &job.insert_config),
        ("update_config", &job.update_config),
        ("upsert_config", &job.upsert_config),
        ("search_config", &job.search_config),
        ("remove_config", &job.remove_config),
        ("object_config", &job.object_config),
    ] {
        set_opt(&mut own, name, block.clone());
    }
    let needed = format!("{}_config", job.job_type);
    if CONFIGURED_TYPES.contains(&job.job_type.as_str()) && own[&needed].is_null() {
        let message = format!(
            "has no `{needed}`, without which Vald's job does not start; it gets an empty one"
        );
        input.warn(path, message);
        own[needed] = json!({});
    }
    let (balance, balanced) = ("/disable_balance_update", "`disable_balanced_update`");
    let hosts = "a list `target` of hosts and ports";
    for (field, pointer, advice) in [
        ("update_config", balance, balanced),
        ("upsert_config", balance, balanced),
        ("object_config", "/filter_config/host", hosts),
        ("object_config", "/filter_config/targets", "`target`"),
    ] {
        if own[field].pointer(pointer).is_some_and(|it| *it != false) {
            let name = pointer.rsplit('/').next().unwrap_or_default();
            let message =
                format!("Vald's job does not read `{name}`; for it to take effect, write {advice}");
            input.warn(&path.field(field), message);
        }
    }
    let shared =
        ["target", "dataset", "client_config"].map(|name| format!("{name}: {{{{ {name} }}}}\n"));
    let job = escape_template(&to_pretty_yaml(&own)) + &shared.concat();
    let indented: String = job.lines().map(|line| format!("  {line}\n")).collect();
    escape_template(&to_pretty_yaml(&global)) + "job:\n" + &indented
}

fn report_differences(input: &InputObject, job: &Job, path: &FieldPath) {
    let root = FieldPath::default();
    input.warn(&root, "Vald's job prints no results, so the only metric is `duration`, which includes the download of the dataset; for latencies, add `observability` to the configuration file");
    input.note(&root, "the image and the client's defaults are those of Vald's chart, and a failed pod is not repeated; see `parameters` and `retries`");
    let has = |block: &Block, key: &str| block.as_ref().is_some_and(|it| it.contains_key(key));
    if has(&job.target, "meta") {
        input.warn(&root, "`target.meta` is in plain text, in the pods and in Benchfold's log; limit who can read them if it holds a token");
    }
    if job.ttl_seconds_after_finished > 0 {
        let message =
            "is left out: Jobs stay as long as their owner, and `historyLimit` prunes Runs";
        input.note(&path.field("ttl_seconds_after_finished"), message);
    }
    if !job.rules.is_empty() {
        let message = "Vald never used them, and they are left out; write objectives in `analysis`";
        input.warn(&path.field("rules"), message);
    }
    for name in [
        "wait_for_ready",
        "max_recv_msg_size",
        "max_send_msg_size",
        "max_retry_rpc_buffer_size",
    ] {
        if has(&job.client_config, name) {
            input.warn(&path.field("client_config").field(name), format!("Vald's job reads `{name}` only below `call_option`; move it there for it to take effect"));
        }
    }
    if job.server_config.is_some() {
        input.warn(&path.field("server_config"), "is left out, and the job opens no port; add any that you need to the configuration file");
    }
    if job.global_config.is_some() {
        let message = "had no effect under Vald; now all of it has, but for `version`";
        input.note(&path.field("global_config"), message);
    }
}

/// What the operator's chart gives every job.
fn default_client() -> Value {
    json!({
        "health_check_duration": "1s",
        "connection_pool": {
            "size": 3, "enable_dns_resolver": true, "enable_rebalance": true,
            "rebalance_duration": "30m", "old_conn_close_duration": "2m",
        },
        "backoff": {
            "retry_count": 100, "initial_duration": "5ms", "maximum_duration": "5s", "backoff_time_limit": "5s",
            "jitter_limit": "100ms", "backoff_factor": 1.1, "enable_error_log": true,
        },
        "circuit_breaker": {
            "closed_error_rate": 0.7, "half_open_error_rate": 0.5, "min_samples": 1000,
            "open_timeout": "1s", "closed_refresh_timeout": "10s",
        },
        "call_option": {"wait_for_ready": true},
        "dial_option": {
            "insecure": true, "backoff_max_delay": "120s",
            "keepalive": {"time": "120s", "timeout": "30s", "permit_without_stream": true},
        },
    })
}

/// Merges as Vald does: a zero value overrides nothing.
fn merge_non_zero(base: &mut Value, over: &Value) {
    match over {
        Value::Object(fields) if base.is_object() => {
            for (name, field) in fields {
                match base.get_mut(name) {
                    Some(below) => merge_non_zero(below, field),
                    None => base[name] = field.clone(),
                }
            }
        }
        _ if over.is_null() || *over == false || *over == "" || over.as_f64() == Some(0.0) => {}
        _ => *base = over.clone(),
    }
}
