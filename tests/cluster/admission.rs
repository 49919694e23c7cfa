//! Meshes, queueing systems, policies and webhooks, which change or refuse what we create.

use serde_json::{Value, json};

use crate::support::{BUSYBOX, Lab, Object, With, cluster};

/// An admission object for this namespace alone. It shares the namespace's name.
fn rule(lab: &Lab, version: &str, kind: &str) -> Value {
    let version = format!("admissionregistration.k8s.io/{version}");
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": lab.namespace}})
}

fn creations(lab: &Lab, rules_field: &str, resource: &str) -> Value {
    json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
        rules_field: [{
            "apiGroups": ["", "batch"],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": [resource],
        }],
    })
}

/// Waits until a trial creation, or its refusal, shows `mark`.
fn wait_for_effect(lab: &Lab, verb: &[&str], mark: &str) {
    let probe = [
        verb,
        &[
            "probe",
            "--image",
            BUSYBOX,
            "--dry-run=server",
            "-o",
            "json",
        ],
    ]
    .concat();
    lab.wait_until("the rule to take effect", || {
        let (Ok(said) | Err(said)) = lab.try_kubectl(&probe, "");
        said.contains(mark)
    });
}

fn lacks_mutating_policies() -> bool {
    let is_older = cluster::minor_version() < 34;
    if is_older {
        crate::skip::skip("it needs the mutating policies of Kubernetes 1.34");
    }
    is_older
}

fn mutate(lab: &Lab, resource: &str, patch: &str) {
    let spec = json!({
        "matchConstraints": creations(lab, "resourceRules", resource),
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    });
    lab.apply(&rule(lab, "v1beta1", "MutatingAdmissionPolicy").with("/spec", spec));
    let binding = rule(lab, "v1beta1", "MutatingAdmissionPolicyBinding");
    lab.apply(&binding.with("/spec/policyName", &*lab.namespace));
}

#[test]
#[ignore = "needs a cluster"]
fn a_step_ends_with_its_measured_container_although_an_injected_sidecar_lives_on() {
    if lacks_mutating_policies() {
        return;
    }
    let lab = Lab::new();
    // In first place, where some meshes put theirs. The image's own command never ends.
    let sidecar = format!("Object.spec.containers{{name: 'mesh', image: '{BUSYBOX}'}}");
    let patch = format!("[JSONPatch{{op: 'add', path: '/spec/containers/0', value: {sidecar}}}]");
    mutate(&lab, "pods", &patch);
    wait_for_effect(&lab, &["run"], r#""name": "mesh""#);

    let step = lab.measured_step("one", r#"hold go; echo '{"qps": 4}'"#);
    lab.apply_steps("meshed", &[step]);
    lab.wait_until("both containers", || lab.running_containers() == 2);
    lab.release("go");
    let run = lab.finished_run("meshed", 1);
    assert_eq!(run.standing(), ("Succeeded", ""));
    assert_eq!(run.samples("qps"), [4.0]);
    assert_eq!(lab.running_containers(), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_a_queue_suspends_is_waited_for_past_its_start_timeout() {
    if lacks_mutating_policies() {
        return;
    }
    let lab = Lab::new();
    let patch = "[JSONPatch{op: 'add', path: '/spec/suspend', value: true}]";
    mutate(&lab, "jobs", patch);
    wait_for_effect(&lab, &["create", "job"], r#""suspend": true"#);

    let step = lab.measured_step("one", r#"echo '{"qps": 4}'"#);
    lab.apply_steps("queued", &[step.with("/startTimeout", "30s")]);
    lab.wait_for("scenarios", |it| it.standing() == ("Pending", "Suspended"));
    // The time in the queue is what is tested.
    std::thread::sleep(std::time::Duration::from_secs(32));
    assert_eq!(lab.only("scenarios").standing(), ("Pending", "Suspended"));
    let job = lab.only("jobs");
    assert_eq!(job["metadata"]["generation"], 1);

    lab.patch("job", job.name(), &json!({"spec": {"suspend": false}}));
    assert_eq!(lab.finished_run("queued", 1).samples("qps"), [4.0]);
    assert_eq!(lab.created("jobs"), [job.name()]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_a_queue_takes_back_while_it_runs_is_waited_for_and_counts_once() {
    let lab = Lab::new();
    let script = r#"hold go; echo "{\"try\": $(wc -l </shared/starts)}""#;
    lab.apply_steps("queued", &[lab.measured_step("one", script)]);
    lab.wait_for("scenarios", |it| it.standing() == ("Running", ""));
    lab.wait_for_starts(1);
    let job = lab.only("jobs");

    lab.patch("job", job.name(), &json!({"spec": {"suspend": true}}));
    lab.wait_until("its pod to go", || lab.list("pods").is_empty());
    lab.wait_for("scenarios", |it| it.standing().1 == "Suspended");
    lab.release("go");
    lab.patch("job", job.name(), &json!({"spec": {"suspend": false}}));
    assert_eq!(lab.finished_run("queued", 1).samples("try"), [2.0]);
    assert_eq!(lab.created("jobs"), [job.name()]);
}

/// The refusal is shown, and the Run goes on once the `kind` of rule is deleted.
#[track_caller]
fn refused_until_lifted(lab: &Lab, kind: &str, mark: &str) {
    wait_for_effect(lab, &["create", "job"], mark);
    lab.apply_steps("barred", &[lab.step("one", "true")]);
    let scenario = lab.wait_for("scenarios", |it| it.message().contains(mark));
    assert_eq!(scenario.standing().0, "Pending");

    lab.kubectl(&["delete", kind, &lab.namespace]);
    assert_eq!(lab.finished_run("barred", 1).standing(), ("Succeeded", ""));
    assert_eq!(lab.only("benchmarkjobs").endings(), [""]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_refusing_policy_is_shown_and_waited_out() {
    let lab = Lab::new();
    let spec = json!({
        "matchConstraints": creations(&lab, "resourceRules", "jobs"),
        "validations": [{"expression": "false", "message": "frozen for the release"}],
    });
    lab.apply(&rule(&lab, "v1", "ValidatingAdmissionPolicy").with("/spec", spec));
    let kind = "ValidatingAdmissionPolicyBinding";
    let binding = json!({"policyName": lab.namespace, "validationActions": ["Deny"]});
    lab.apply(&rule(&lab, "v1", kind).with("/spec", binding));
    refused_until_lifted(&lab, kind, "frozen for the release");
}

#[test]
#[ignore = "needs a cluster"]
fn a_webhook_that_refuses_by_being_down_is_shown_and_waited_out() {
    let lab = Lab::new();
    let service = json!({"namespace": lab.namespace, "name": "absent"});
    let webhook = creations(&lab, "rules", "jobs")
        .with("/name", "guard.benchfold.test")
        .with("/clientConfig/service", service)
        .with("/sideEffects", "None")
        .with("/admissionReviewVersions", ["v1"]);
    let kind = "ValidatingWebhookConfiguration";
    lab.apply(&rule(&lab, "v1", kind).with("/webhooks", [webhook]));
    refused_until_lifted(&lab, kind, "guard.benchfold.test");
}
