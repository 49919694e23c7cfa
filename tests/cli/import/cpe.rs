//! CPE's Benchmarks.

use super::*;

const VERSION: &str = "cpe.cogadvisor.io/v1";
const PLAIN: &str = "template: {spec: {containers: [{name: main, image: tool}]}}";

fn benchmark(template: &str, mut spec: Value) -> Value {
    (spec["benchmarkOperator"], spec["benchmarkSpec"]) = (json!({"name": "none"}), template.into());
    object(VERSION, "Benchmark", "demo", spec)
}

fn with_axes(template: &str, axes: Value) -> Ran {
    import(&[benchmark(
        template,
        json!({"iterationSpec": {"iterations": axes}}),
    )])
}

fn each(jobs: &[Value], pointer: &str) -> Value {
    jobs.iter()
        .map(|job| job.pointer(pointer).cloned())
        .collect()
}

#[test]
fn every_cell_gets_the_pod_that_cpe_renders_in_its_order() {
    let template = r#"template:
  spec:
    {{- if eq .mode "pinned" }}
    nodeSelector: {pool: bench}
    {{- end }}
    containers:
    - name: main
      image: tool
      ports: [{containerPort: {{ index .pair 1 }}}]
      resources: {limits: {cpu: "{{ index .pair 1 }}"}}
      args:
      - {{ index .pair 0 }}{{ if ne .mode "free" }}-p{{ else }}-f{{ end }}
      {{ if ne (index .pair 1) "1" -}}
      - "{{ "{{" }} {{ .pair }}"
      {{ end -}}
"#;
    let axes = json!([{"name": "pair", "values": ["a;1", "b;2"]}, {"name": "mode", "values": ["free", "pinned", "free"]}]);
    let pod = |port: u32, args: Value, is_pinned: bool| {
        let container = json!({
            "name": "main", "image": "tool", "args": args,
            "ports": [{"containerPort": port}], "resources": {"limits": {"cpu": port.to_string()}},
        });
        let mut pod = json!({
            "containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 2,
        });
        if is_pinned {
            pod["nodeSelector"] = json!({"pool": "bench"});
        }
        pod
    };
    let pods = [
        pod(1, json!(["a-f"]), false),
        pod(2, json!(["b-f", "{{ [b 2]"]), false),
        pod(1, json!(["a-p"]), true),
        pod(2, json!(["b-p", "{{ [b 2]"]), true),
    ];
    assert_eq!(
        each(
            &with_axes(template, axes.clone()).planned(),
            "/template/spec"
        ),
        json!(pods)
    );

    // Where the cells have one structure, the expressions stay.
    let fixed = template
        .replace(r#"eq .mode "pinned""#, "true")
        .replace(r#"ne (index .pair 1) "1""#, "false");
    let ran = with_axes(&fixed, axes).prints("{{ pair[0] }}{{ '-p' if mode != 'free' else '-f' }}");
    assert_eq!(ran.specs()[0]["parameters"], Value::Null);
    assert_eq!(
        each(
            &ran.planned(),
            "/template/spec/containers/0/resources/limits/cpu"
        ),
        json!(["1", "2", "1", "2"])
    );
}

#[test]
fn odd_values_and_names_arrive_as_under_cpe() {
    for (name, action, values, expected) in [
        (
            "v",
            r#""{{ .v }}""#,
            json!(["007", "1.10", "true", "-3", "", "{{ v }}"]),
            json!(["007", "1.10", "true", "-3", "", "{{ v }}"]),
        ),
        (
            "v",
            "{{ .v }}",
            json!(["'a b'", "c # d"]),
            json!(["a b", "c"]),
        ),
        (
            "v",
            r#""{{ .v }}""#,
            json!(["1", "a;b"]),
            json!(["1", "[a b]"]),
        ),
        (
            "v",
            r#"'{ {{- .v -}} }'"#,
            json!(["1", "2"]),
            json!(["{1}", "{2}"]),
        ),
        (
            "v",
            "x{{ range .v }}-{{ . }}{{ end }}",
            json!(["1;2", "3;4;5"]),
            json!(["x-1-2", "x-3-4-5"]),
        ),
        ("in", "x{{ .in }}", json!(["1", "2"]), json!(["x1", "x2"])),
        (
            "a-b",
            r#"{{ index . "a-b" | printf "%s!" }}"#,
            json!(["p", "q"]),
            json!(["p!", "q!"]),
        ),
    ] {
        let template =
            format!("template:\n  spec:\n    containers:\n    - name: main\n      image: {action}");
        let jobs = with_axes(&template, json!([{"name": name, "values": values}])).planned();
        assert_eq!(
            each(&jobs, "/template/spec/containers/0/image"),
            expected,
            "{action}"
        );
    }
}

#[test]
fn the_settings_of_a_benchmark_and_its_job_carry_over() {
    let template = "parallelism: 2\ncompletions: 4\nbackoffLimit: 3\nactiveDeadlineSeconds: 90\nttlSecondsAfterFinished: 5\n\
        template: {spec: {restartPolicy: OnFailure, containers: [{name: main, image: tool, nodeSelector: {}}]}}";
    let ran = import(&[benchmark(
        template,
        json!({
            "repetition": 2, "interval": 30, "parserKey": "time",
            "iterationSpec": {
                "iterations": [{"name": "size", "values": ["1G"]}],
                "configurations": [{"name": "threads", "values": ["1", "2", "4"]}],
                "minimize": true,
            },
        }),
    )]);
    let step = json!({
        "name": "benchmark", "replicas": 2, "completions": 4, "retries": 3, "timeout": "1m30s", "results": {"parser": "time"},
        "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "tool"}]}},
    });
    assert_eq!(
        ran.specs(),
        [json!({
            "matrix": [{"name": "threads", "values": [1, 2, 4], "optimize": true}, {"name": "size", "values": ["1G"]}],
            "repetitions": 2, "pause": "30s", "parallelism": 5, "steps": [step],
            "best": {"step": "benchmark", "metric": "real", "better": "lower"},
        })]
    );
    ran.says("`ttlSecondsAfterFinished` is left out")
        .says("`restartPolicy` becomes Never")
        .says("no field `spec.containers[0].nodeSelector`");
}

#[test]
fn each_parser_key_gives_a_parser_or_a_warning() {
    let import = |key| {
        let axes = json!({"configurations": [{"name": "a", "values": ["1"]}]});
        import(&[benchmark(
            PLAIN,
            json!({"parserKey": key, "iterationSpec": axes}),
        )])
    };
    for key in [
        "coremark", "sysbench", "iperf3", "fio", "stress", "time", "osu", "gromacs", "linpack",
        "mlperf",
    ] {
        let (ran, parser) = (import(key), key.replace("stress", "stress-ng"));
        let spec = &ran.specs()[0];
        assert_eq!(spec["steps"][0]["results"]["parser"], parser);
        assert_eq!(
            spec["best"].is_null(),
            ran.stderr.contains("no best is chosen")
        );
    }
    for key in ["gloo", "tpcc", "fmwork", "fmtrain", "megatron"] {
        let ran = import(key);
        let spec = &ran.specs()[0];
        assert_eq!(spec["steps"][0]["results"]["parser"], "regex");
        assert_eq!(spec["best"].is_null(), key == "gloo");
        assert_eq!(ran.planned().len(), 1);
    }
    import("codait").exits(0).says("no parser for `codait`");
}

#[test]
fn a_template_that_cannot_be_rendered_is_an_error_that_names_the_cell() {
    let axes = json!([{"name": "v", "values": ["a;b;c", "d;e"]}]);
    with_axes("a: {{ index .v 2 }}", axes.clone())
        .exits(2)
        .says("spec.benchmarkSpec: index out of range")
        .says("(with v=d;e)");
    with_axes("a: {{ if .v }}", axes.clone())
        .exits(2)
        .says("spec.benchmarkSpec: template:");
    with_axes("a: b{{ end }}", axes.clone())
        .exits(2)
        .says("spec.benchmarkSpec: template:");
    with_axes("a: b", axes.clone())
        .exits(2)
        .says("renders no `template`");
    with_axes("a: [", axes.clone())
        .exits(2)
        .says("not valid YAML");
    with_axes(&PLAIN.replace("tool", "{{ .typo }}"), axes)
        .exits(0)
        .says("`<no value>`");
    let values: Vec<_> = (0..101).map(|number| number.to_string()).collect();
    let axes = json!([{"name": "a", "values": values}, {"name": "b", "values": values}]);
    with_axes(PLAIN, axes).exits(2).says("limit of 10000");
}

#[test]
fn each_adaptor_gives_the_rules_of_its_operator() {
    let axes = json!({"iterationSpec": {"iterations": [{"name": "n", "values": ["1", "2"]}]}});
    let mut user = benchmark(r#"{replicas: {{ .n }}, label: "{{ .n }}"}"#, axes);
    user["spec"]["benchmarkOperator"]["name"] = "other".into();
    for (version, kind, adaptor, pointer, expected) in [
        (
            "a.example/v1",
            "Load",
            "ripsaw",
            "/preset",
            "BenchmarkOperator",
        ),
        (
            "ripsaw.cloudbulldozer.io/v1alpha1",
            "Benchmark",
            "",
            "/preset",
            "BenchmarkOperator",
        ),
        ("kubeflow.org/v2beta1", "MPIJob", "mpi", "/preset", "MPIJob"),
        (
            "trainer.kubeflow.org/v1alpha1",
            "TrainJob",
            "kubeflow",
            "/preset",
            "TrainJob",
        ),
        (
            "kubeflow.org/v1alpha2",
            "MPIJob",
            "mpi",
            "/pods/mpi_role_type",
            "launcher",
        ),
        (
            "kubeflow.org/v1",
            "PyTorchJob",
            "kubeflow",
            "/preset",
            "Kubeflow",
        ),
        (
            "a.example/v1",
            "Load",
            "default",
            "/succeeded/condition",
            "Complete",
        ),
    ] {
        let spec = json!({"apiVersion": version, "kind": kind, "adaptor": adaptor, "deploySpec": {"helm": {"password": "canary"}}});
        let ran = import(&[
            user.clone(),
            object(VERSION, "BenchmarkOperator", "other", spec),
        ])
        .says("does not install operators");
        let resource = &ran.specs()[0]["steps"][0]["resource"];
        assert_eq!(
            [
                &resource["manifest"]["kind"],
                resource.pointer(pointer).unwrap()
            ],
            [kind, expected]
        );
        let planned = ran.planned();
        let written = planned
            .iter()
            .map(|it| json!([it["replicas"], it["label"]]));
        assert_eq!(Vec::from_iter(written), [json!([1, "1"]), json!([2, "2"])]);
        assert!(!(ran.stdout + &ran.stderr).contains("canary"));
    }
    import(&[user])
        .exits(2)
        .says("the BenchmarkOperator `other` of the namespace `default` is in none of the files");
}

#[test]
fn a_job_whose_counts_differ_between_cells_keeps_them() {
    let ran = with_axes(
        &format!("parallelism: {{{{ .n }}}}\n{PLAIN}"),
        json!([{"name": "n", "values": ["1", "3"]}]),
    );
    assert_eq!(each(&ran.planned(), "/parallelism"), json!([1, 3]));
}

#[test]
fn node_selection_becomes_tuning_and_tracked_builds_become_triggers() {
    let selector = json!({
        "matchLabels": {"pool": "bench"},
        "matchExpressions": [{"key": "a.b/c", "operator": "In", "values": ["d"]}, {"key": "gpu", "operator": "Exists"}],
    });
    let nodes = json!({"location": ".template.spec.nodeSelector", "values": ["default", "auto-tuned", "fast"], "selector": selector});
    let builds = json!([{"name": "tool"}, {"name": "base", "namespace": "ci"}]);
    let ran = import(&[benchmark(
        PLAIN,
        json!({"iterationSpec": {"nodeSelection": nodes}, "trackBuildConfigs": builds}),
    )]);
    let (spec, labels) = (&ran.specs()[0], json!({"pool": "bench", "a.b/c": "d"}));
    assert_eq!(
        spec["tuning"],
        json!({"axis": "profile", "nodeSelector": labels})
    );
    assert_eq!(spec["matrix"][0]["values"], json!(["default", "fast"]));
    assert_eq!(spec["steps"][0]["template"]["spec"]["nodeSelector"], labels);
    assert_eq!(
        each(spec["triggers"].as_array().unwrap(), "/name"),
        json!(["tool", "base"])
    );
    assert_eq!(spec["parallelism"], Value::Null);
    ran.says("node-tuning-search-space")
        .says("the expression on `gpu`")
        .says("move the Scenario to `ci`");
}

#[test]
fn the_pod_templates_of_another_kind_are_mended_too() {
    let template =
        "roles: [{pod: {spec: {size: 1, containers: [{name: a, image: b, args: [2, {{ .n }}]}]}}}]";
    let axes = json!({"iterationSpec": {"iterations": [{"name": "n", "values": ["1", "3"]}]}});
    let operator = object(
        VERSION,
        "BenchmarkOperator",
        "none",
        json!({"apiVersion": "a.example/v1", "kind": "Load"}),
    );
    let ran = import(&[benchmark(template, axes), operator]).prints(r#"["2", "{{ n }}"]"#);
    assert_eq!(
        each(&ran.planned(), "/roles/0/pod/spec/containers/0/args"),
        json!([["2", "1"], ["2", "3"]])
    );
    ran.says("no field `spec.size`")
        .says("--allow-kind loads.a.example");
}

#[test]
fn auto_tuning_becomes_a_search_among_the_profiles_and_configurations() {
    let axis = |name| json!([{"name": name, "values": ["1", "2"]}]);
    let nodes =
        json!({"location": ".template.spec.nodeSelector", "values": ["auto-tuned", "a", "b"]});
    let axes =
        json!({"iterations": axis("n"), "configurations": axis("m"), "nodeSelection": nodes});
    let template = format!("parallelism: {{{{ .n }}}}{{{{ .m }}}}\n{PLAIN}");
    let ran = import(&[benchmark(
        &template,
        json!({"iterationSpec": axes, "parserKey": "coremark"}),
    )]);
    assert_eq!(ran.specs()[0]["search"], json!({"trials": 202}));
    assert_eq!(ran.planned().len(), 3);
    ran.says("becomes a search")
        .says("make a profile of each setting");
}
