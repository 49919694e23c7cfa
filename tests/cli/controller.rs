//! `manifests`, and what the commands that use a cluster say before they have one.

use crate::Sandbox;

#[test]
fn the_published_crds_are_those_of_the_types() {
    let printed = Sandbox::new().run(&["manifests", "--crds"]).exits(0).stdout;
    assert!(
        printed == include_str!("../../deploy/crds.yaml"),
        "run `cargo run -- manifests --crds > deploy/crds.yaml`"
    );
}

#[test]
fn a_cluster_that_cannot_be_found_is_named_and_no_log_is_begun() {
    let sandbox = Sandbox::new();
    let controller =
        |flags: &[&str]| sandbox.run(&[&["controller", "--log", "log"], flags].concat());
    controller(&[])
        .exits(3)
        .says("no cluster to use")
        .says("kubeconfig");
    controller(&["-n", "Perf"]).exits(2).says("lower-case");
    sandbox.write("kubeconfig", "contexts: []");
    controller(&["--context", "prod"])
        .exits(3)
        .says("no context `prod`");
    sandbox.write("kubeconfig", "users: [{name: a, user: {token: hunter2}}\n}");
    assert!(!controller(&[]).exits(3).stderr.contains("hunter2"));
    assert!(!sandbox.path("log").exists());
}

#[test]
fn no_command_prints_the_password_of_a_url_that_it_cannot_use() {
    let sandbox = Sandbox::new();
    for url in [
        "postgres://ann:hunter2@db/perf?sslmode=maybe",
        "postgres://ann:a@hunter2@db/perf",
        "postgress://ann:hunter2@db/perf",
        "host=db password=hunter2",
    ] {
        for line in ["controller --log", "replay", "log import - --log"] {
            let words: Vec<_> = line.split(' ').chain([url]).collect();
            let said = sandbox.run(&words).exits(2).stderr;
            assert!(said.contains("URL") && !said.contains("hunter2"), "{said}");
        }
    }
}

#[test]
fn an_installation_that_could_not_work_is_refused() {
    let sandbox = Sandbox::new();
    for (flags, complaint) in [
        ("--replicas 2", "need --postgres-secret"),
        ("--namespaced", "--namespace <NAME>"),
        ("--namespaced -n a --node-tuning", "cannot be used with"),
        ("--allow-kind *.apps", "PLURAL.GROUP"),
        ("--allow-kind secrets", "never create secrets"),
        ("--allow-kind serviceaccounts", "they grant rights"),
        (
            "--allow-kind roles.rbac.authorization.k8s.io",
            "they grant rights",
        ),
        ("--allow-kind configmap", "did you mean `configmaps`"),
        ("--triggers secret", "configmap"),
        ("--shard a,b", "lower-case"),
        ("--allow-destination https://a", "*.DOMAIN"),
        ("--image a;b", "expected an image"),
    ] {
        let words: Vec<_> = ["manifests"].into_iter().chain(flags.split(' ')).collect();
        sandbox.run(&words).exits(2).says(complaint);
    }
}

#[test]
fn flags_that_would_be_ignored_are_refused() {
    let sandbox = Sandbox::new();
    for (line, complaint) in [
        ("run a.yaml -n perf", "need --backend kubernetes"),
        (
            "run a.yaml --backend kubernetes --log log",
            "--log is for local runs",
        ),
        ("run a.yaml --log postgres://db", "--log is a folder"),
        ("run scenario/a --backend local", "needs a file"),
    ] {
        sandbox
            .run(&line.split(' ').collect::<Vec<_>>())
            .exits(2)
            .says(complaint);
    }
}
