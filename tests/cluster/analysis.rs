//! Queries to a real Prometheus, from Analyses, Runs and Profiles.

use serde_json::{Value, json};

use crate::support::prometheus::{PASSWORD, PAST, Prometheus};
use crate::support::{BUSYBOX, Lab, Object, Process, With, benchfold};

const RISING: &str = r#"depth{queue="a"}"#;

/// A running Prometheus, and a MetricsProvider of the same name.
fn provider(lab: &Lab, name: &str) -> Prometheus {
    let mut prometheus = Prometheus::new(lab, name);
    prometheus.start();
    lab.apply(&lab.manifest("MetricsProvider", name, prometheus.spec("http")));
    prometheus
}

fn objective(name: &str, query: &str, reduce: &str) -> Value {
    json!({"name": name, "provider": "main", "query": query, "reduce": reduce})
        .with("/target/failure/lessThan/fixedValue", 0)
}

/// Over the first minute of the known past.
fn analysis(lab: &Lab, name: &str, objectives: &[Value]) -> Value {
    let spec = json!({"from": PAST, "to": "2024-01-01T00:01:00Z", "objectives": objectives});
    lab.manifest("Analysis", name, spec)
}

fn finished(lab: &Lab, name: &str) -> Value {
    lab.wait_for("analyses", |it| it.name() == name && it.is_final())
}

fn values(analysis: &Value) -> Vec<Option<f64>> {
    let queries = analysis.items("/status/queries").iter();
    queries.map(|query| query["value"].as_f64()).collect()
}

#[test]
#[ignore = "needs a cluster"]
fn an_analysis_outlasts_an_outage_and_a_restart_and_fetches_only_what_is_missing() {
    let lab = Lab::new();
    let (steady, mut shaky) = (provider(&lab, "main"), provider(&lab, "shaky"));
    shaky.kill();
    let objectives = [
        objective("mean", RISING, "mean"),
        objective("peak", r#"depth{queue="{{ queue }}"}"#, "max")
            .with("/provider", "shaky")
            .with("/target/warning/greaterThan/fixedValue", 59),
    ];
    lab.apply(&lab.manifest(
        "AnalysisDefinition",
        "depth",
        json!({"objectives": objectives}),
    ));
    let spec = analysis(&lab, "demo", &[]).with("/spec/definition", "depth");
    lab.apply(&spec.with("/spec/args/queue", "a"));
    let waiting = lab.wait_for("analyses", |it| {
        values(it) == [Some(30.5), None] && it.message().contains("shaky: cannot connect")
    });
    assert_eq!(waiting.standing().1, "Unavailable");

    // Without its log, all that the next controller knows is in the status.
    lab.kill_controller();
    std::fs::remove_dir_all(lab.file("log")).unwrap();
    lab.start_controller();
    lab.wait_until("another try", || {
        lab.controller_output().matches("ready").count() >= 2
    });
    shaky.start();

    let done = finished(&lab, "demo");
    assert_eq!(values(&done), [Some(30.5), Some(60.0)]);
    assert_eq!(done.standing().0, "Succeeded");
    assert_eq!(done.text("/status/verdict"), "Warning");
    assert_eq!((steady.queries(), shaky.queries()), (1, 1));
}

#[test]
#[ignore = "needs a cluster"]
fn windows_of_any_length_include_their_end_and_missing_data_says_why() {
    let lab = Lab::new();
    let _prometheus = provider(&lab, "main");
    for (name, from) in [
        ("blink", "2024-01-01T00:00:59.900Z"),
        ("weeks", "2023-11-01T00:00:00Z"),
    ] {
        let spec = analysis(&lab, name, &[objective("end", RISING, "last")]);
        lab.apply(&spec.with("/spec/from", from));
        assert_eq!(values(&finished(&lab, name)), [Some(60.0)], "{name}");
    }
    let gaps = [
        ("none", "nothing", "matches no series"),
        ("several", "depth", r#"depth{queue="a"}, depth{queue="b"}"#),
        ("nan", "vector(0) / 0", "NaN at 60 of 60 points"),
        ("wrong", "sum(depth", "parse error"),
    ];
    lab.apply(&analysis(
        &lab,
        "gaps",
        &gaps.map(|(name, query, _)| objective(name, query, "mean")),
    ));
    let done = finished(&lab, "gaps");
    assert_eq!(done.text("/status/verdict"), "Inconclusive");
    for (index, (.., cause)) in gaps.into_iter().enumerate() {
        let said = done.text(&format!("/status/queries/{index}/noData"));
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_secret_and_a_ca_are_waited_for_and_the_password_shows_nowhere() {
    let lab = Lab::new();
    let mut prometheus = Prometheus::new(&lab, "main");
    let ca = prometheus.guard();
    prometheus.start();
    let spec = prometheus.spec("https").with("/secretName", "login");
    lab.apply(&lab.manifest("MetricsProvider", "main", spec));
    lab.apply(&analysis(&lab, "demo", &[objective("low", RISING, "min")]));
    let says = |words: &str| lab.wait_for("analyses", |it| it.message().contains(words));
    let set_password = |password: &str| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}});
        lab.apply(&secret.with(
            "/stringData",
            json!({"username": "ann", "password": password}),
        ));
    };

    says("there is no Secret login");
    set_password(&format!("{PASSWORD}-old"));
    says("its certificate is not trusted");
    lab.patch(
        "metricsproviders",
        "main",
        &json!({"spec": {"caBundle": ca}}),
    );
    says("401 Unauthorized");
    set_password(&format!("{PASSWORD}\n"));
    assert_eq!(values(&finished(&lab, "demo")), [Some(1.0)]);

    lab.stop_controller();
    let records = benchfold()
        .args(["log", "export", "--keep-secrets"])
        .arg(lab.file("log"))
        .output();
    let records = String::from_utf8(records.unwrap().stdout).unwrap();
    let objects = lab.kubectl(&["get", "analyses,metricsproviders,events", "-o", "json"]);
    for text in [records, objects, lab.controller_output()] {
        assert!(text.contains("login"), "{text}");
        // Also in base64: as the Secret has it, and as the header has it.
        for canary in [PASSWORD, "Y2FuYXJ5LTRmOWQy", "YW5uOmNhbmFyeS00"] {
            assert!(!text.contains(canary), "{text}");
        }
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_is_judged_by_a_query_over_each_trial() {
    let lab = Lab::new();
    let _prometheus = provider(&lab, "main");
    let clock = objective("clock", "vector(time())", "last")
        .with("/target/failure", json!({"greaterThan": {"fixedValue": 1}}));
    let spec = json!({
        "repetitions": 2,
        "steps": [lab.measured_step("load", r#"echo '{"qps": 5}'"#)],
        "analysis": {"ingestionDelay": "1s", "objectives": [clock]},
    });
    lab.apply(&lab.manifest("Scenario", "demo", spec));
    assert_eq!(lab.finished_run("demo", 1).text("/status/verdict"), "Fail");
    let analysis = lab.only("analyses");
    let ends = analysis.items("/status/queries").iter().map(|query| {
        let end = chrono::DateTime::parse_from_rfc3339(query.text("/to")).unwrap();
        Some(end.timestamp_millis() as f64 / 1000.0)
    });
    let ends: Vec<_> = ends.collect();
    assert!(ends.len() == 2 && ends[0] < ends[1], "{ends:?}");
    assert_eq!(values(&analysis), ends);
}

#[test]
#[ignore = "needs a cluster"]
fn a_local_run_takes_its_credentials_from_the_environment() {
    let lab = Lab::without_controller();
    let mut prometheus = Prometheus::new(&lab, "main");
    let spec = prometheus
        .spec("https")
        .with("/caBundle", prometheus.guard());
    prometheus.start();
    let container = json!({"name": "main", "image": BUSYBOX, "command": ["true"]});
    let scenario = json!({
        "steps": [{"name": "load", "template": {"spec": {"containers": [container]}}}],
        "analysis": {"ingestionDelay": "0s", "objectives": [objective("one", "vector(1)", "last")]},
    });
    let provider = lab.manifest(
        "MetricsProvider",
        "main",
        spec.with("/secretName", "my-login"),
    );
    let file = format!("{provider}\n{}", lab.manifest("Scenario", "demo", scenario));
    std::fs::write(lab.file("demo.json"), file).unwrap();
    let mut command = benchfold();
    command.args(["run", "demo.json"]).current_dir(lab.file(""));

    let mut without = Process::start(&mut command, &lab.file("without"));
    assert_eq!(without.exit_code(), Some(4), "{}", without.stderr());
    assert!(
        without.stdout().contains("BENCHFOLD_SECRET_MY_LOGIN_"),
        "{}",
        without.stdout()
    );
    command.env("BENCHFOLD_SECRET_MY_LOGIN_USERNAME", "ann");
    command.env("BENCHFOLD_SECRET_MY_LOGIN_PASSWORD", PASSWORD);
    let mut with = Process::start(&mut command, &lab.file("with"));
    assert_eq!(with.exit_code(), Some(0), "{}", with.stderr());
    assert_eq!(prometheus.queries(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_profile_polls_its_query_and_goes_stale_in_an_outage() {
    let lab = Lab::new();
    let mut prometheus = provider(&lab, "main");
    let indicator = json!({
        "name": "load", "provider": "main", "query": "vector(7)", "interval": "1s",
        "better": "lower", "ideal": 5, "broken": 10,
    });
    lab.apply(&lab.manifest("Profile", "web", json!({"indicators": [indicator]})));
    let polled = lab.wait_for("profiles", |it| {
        it.items("/status/indicators/0/history").len() >= 2
    });
    assert_eq!(
        polled["status"]["indicators"][0]["current"].as_f64(),
        Some(7.0)
    );
    assert_eq!(polled.text("/status/indicators/0/level"), "Degraded");

    let is_stale = |profile: &Value| profile["status"]["indicators"][0]["stale"] == true;
    let is_down = |it: &Value| {
        it.text("/status/indicators/0/message")
            .contains("cannot connect")
    };
    prometheus.kill();
    lab.wait_for("profiles", |it| is_stale(it) && is_down(it));
    prometheus.start();
    lab.wait_for("profiles", |it| !is_stale(it) && !is_down(it));
}

#[test]
#[ignore = "needs a cluster"]
fn a_deployment_opts_in_and_out_of_its_profile() {
    let lab = Lab::without_controller();
    lab.start_controller_with(&["--watch-workloads"]);
    lab.kubectl(&[
        "create",
        "deployment",
        "web",
        "--image",
        BUSYBOX,
        "--replicas=0",
    ]);
    let annotate = |annotation| lab.kubectl(&["annotate", "deployment/web", annotation]);
    annotate(r#"benchfold.dev/indicators=[{"name": "p99", "better": "lower", "broken": "250ms"}]"#);
    annotate("benchfold.dev/profile=true");
    let profile = lab.wait_for("profiles", |it| {
        it["status"]["indicators"][0]["broken"] == 0.25
    });
    assert_eq!(
        (profile.name(), profile.text("/spec/targetRef/name")),
        ("web-deployment", "web")
    );

    annotate("benchfold.dev/profile-");
    lab.wait_until("the Profile to go", || lab.list("profiles").is_empty());
    annotate("benchfold.dev/profile=true");
    lab.wait_for("profiles", |it| it.uid() != profile.uid());
    lab.kubectl(&["delete", "deployment/web"]);
    lab.wait_until("the Profile to go with it", || {
        lab.list("profiles").is_empty()
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_provider_that_the_administrator_has_not_listed_gets_no_query() {
    let lab = Lab::without_controller();
    let (listed, other) = (provider(&lab, "main"), provider(&lab, "other"));
    let url = listed.spec("http");
    let address = url.text("/url").trim_start_matches("http://");
    lab.start_controller_with(&["--allow-destination", address]);
    let objectives = [
        objective("mean", RISING, "mean"),
        objective("peak", RISING, "max").with("/provider", "other"),
    ];
    lab.apply(&analysis(&lab, "demo", &objectives));
    lab.wait_for("analyses", |it| {
        values(it) == [Some(30.5), None] && it.message().contains("--allow-destination")
    });
    assert_eq!((listed.queries(), other.queries()), (1, 0));
}
