//! How a command is started, and how its end is told.

use serde_json::json;

use crate::case::{Case, samples, with};

pub(crate) fn exit_codes_and_signals_are_reported(case: &Case) {
    // Runtimes and ssh use 125 and 255 for failures of their own. `$$$$` expands to `$$`.
    for (script, code) in [
        ("exit 3", 3),
        ("exit 125", 125),
        ("exit 255", 255),
        ("kill -SEGV $$$$", 139),
        ("kill -KILL $$$$", 137),
    ] {
        let run = case.run(json!({"steps": [case.step("load", script)]}), 3);
        let message = run["status"]["message"].as_str().unwrap_or_default();
        assert_eq!(run["status"]["reason"], "Error", "{message}");
        assert!(
            message.ends_with(&format!("exited with code {code}")),
            "{message}"
        );
    }
}

pub(crate) fn a_missing_command_is_named(case: &Case) {
    let mut step = case.step("load", "");
    step["template"]["spec"]["containers"][0]["command"] = json!(["no-such-tool"]);
    let status = &case.run(json!({"steps": [step]}), 3)["status"];
    assert_eq!(status["reason"], "Error", "{status}");
    assert!(
        status["message"].to_string().contains("no-such-tool"),
        "{status}"
    );
}

pub(crate) fn text_stays_text(case: &Case) {
    let words = [
        "", "a  b", "it's", "\"", "\\", "$HOME", "`id`", "*", "; exit 9", "-n", "x\ny", "é→",
    ];
    let (text, folder) = (words.concat(), "it's \"a\", $b;c");
    let script = r#"printf '[%s]' "$@" "$TEXT" "${PWD##*/}""#;
    let mut step = case.step("load", script);
    let container = &mut step["template"]["spec"]["containers"][0];
    container["args"] = ["sh"].into_iter().chain(words).collect();
    container["env"] = json!([{"name": "TEXT", "value": text}]);
    container["volumeMounts"][0]["subPath"] = json!(folder);
    container["workingDir"] = json!(format!("/data/{folder}"));
    let run = case.run(json!({"steps": [step]}), 0);
    let expected = words.into_iter().chain([&*text, folder]);
    let expected = String::from_iter(expected.map(|it| format!("[{it}]")));
    assert_eq!(case.printed(&run), expected);
}

pub(crate) fn a_duration_covers_its_command(case: &Case) {
    let run = case.run(json!({"steps": [case.step("load", "sleep 0.25")]}), 0);
    let durations = samples(&run, "duration");
    assert!(matches!(durations[..], [it] if it >= 0.25), "{durations:?}");
}

pub(crate) fn replicas_start_together(case: &Case) {
    let step = case.step("load", r#"echo "{\"index\": $JOB_COMPLETION_INDEX}""#);
    let results = json!({"parser": "json", "combine": {"index": "sum"}});
    let step = with(
        step,
        json!({"replicas": 3, "startTogether": true, "results": results}),
    );
    let run = case.run(json!({"steps": [step]}), 0);
    assert_eq!(samples(&run, "index"), [3.0]);
}
