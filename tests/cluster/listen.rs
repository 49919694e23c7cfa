//! The log of a running controller, through its URL.

use serde_json::{Value, json};

use crate::support::{Lab, Object, Process, benchfold};

#[test]
#[ignore = "needs a cluster"]
fn a_running_controller_is_followed_replayed_and_trimmed() {
    let lab = Lab::without_controller();
    let start = |name: &str, flags: &[&str]| {
        let mut command = lab.benchfold(&["controller", "--log", name]);
        let controller = Process::start(command.args(flags), &lab.file(name));
        lab.wait_until("a controller", || controller.stderr().contains("ready"));
        let said = controller.stderr();
        let url = said
            .split_whitespace()
            .find(|word| word.starts_with("http://127.0.0.1:"));
        let url = url.map(str::to_owned);
        (controller, url)
    };
    let run = |arguments: &[&str]| {
        let output = benchfold().args(arguments).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        (output.status.code(), output.stdout, said)
    };

    // Two controllers share the default port without a quarrel.
    let others = [start("one", &[]), start("two", &[])];
    assert!(others.iter().all(|(_, url)| url.is_some()) && others[0].1 != others[1].1);
    assert_eq!(start("three", &["--listen", "off"]).1, None);
    drop(others);

    let (mut controller, url) = start("log", &["--listen", "127.0.0.1:0", "--log-max-age", "4s"]);
    let url = url.unwrap();
    let (origin, token) = url.split_once("/?token=").unwrap();
    let (code, _, said) = run(&["replay", origin]);
    assert!(code == Some(3) && said.contains("token"), "{said}");
    let mut with_variable = benchfold();
    with_variable
        .args(["replay", origin])
        .env("BENCHFOLD_TOKEN", token);
    assert!(with_variable.output().unwrap().status.success());
    let mut follow = benchfold();
    follow.args(["log", "export", "--follow", &url]);
    let mut follower = Process::start(&mut follow, &lab.file("follower"));
    lab.wait_until("the header", || !follower.stdout().is_empty());
    let mut step = lab.measured_step("one", r#"echo '{"qps": 5}'"#);
    step["template"]["spec"]["containers"][0]["env"] = json!([{"name": "A", "value": "canary-7"}]);
    lab.apply_steps("live", &[step]);
    let uid = lab.finished_run("live", 1).uid().to_owned();
    lab.wait_until("the follower to see the Run", || {
        follower.stdout().contains(&uid)
    });

    let (code, _, said) = run(&["replay", lab.file("log").to_str().unwrap()]);
    assert!(code == Some(3) && said.contains(&url), "{said}");

    lab.kubectl(&["delete", "scenario", "live"]);
    lab.wait_until("the Run to be gone", || lab.list("runs").is_empty());
    let items = |flags: &[&str]| {
        let (code, answer, said) = run(&[&["replay", &url, "-o", "json"], flags].concat());
        // Trimming can overtake a reader, or leave no decision.
        let excuses = ["trimmed while it was being read", "no decision to check"];
        assert!(
            code == Some(0) || excuses.iter().any(|it| said.contains(it)),
            "{said}"
        );
        serde_json::from_slice::<Value>(&answer).unwrap_or_default()
    };
    lab.wait_until("only the Run to be left", || {
        let answer = items(&["--all", "--verify"]);
        let left = answer.items("/items");
        left.len() == 1 && left[0].uid() == uid && left[0].samples("qps") == [5.0]
    });

    controller.signal("TERM");
    assert_eq!(controller.exit_code(), Some(0));
    assert!(!follower.stdout().contains("canary-7"));
    assert_eq!(follower.exit_code(), Some(3));
    assert!(follower.stderr().contains("the controller has stopped"));
}
