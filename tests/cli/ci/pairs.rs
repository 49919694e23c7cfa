//! When a gate measures again in turns with the base commit, and what that decides.

use serde_json::json;

use super::{Project, assert_has};

#[test]
fn the_first_pull_request_is_gated_by_its_base_commit() {
    let project = Project::new();
    project.pull_request("1200").ci("").exits(1);
    assert_has(
        &project.comment(),
        &["❌ Fail", "cannot settle it. Measuring in turns"],
    );
    project.pull_request("1000").ci("").exits(0);
    assert_eq!(project.store(), "");
}

#[test]
fn neither_a_slow_runner_nor_a_slow_commit_on_main_is_blamed_on_a_pull_request() {
    let project = Project::new().with_history();
    let job = project.pull_request("997").with(&[("SLOWNESS", "2")]);
    job.ci("").exits(0);
    assert_has(
        &project.comment(),
        &["✅ Pass", "the cause is this machine or an earlier commit"],
    );
    project.commit("main", "1500");
    project
        .merge_of_topic()
        .ci("")
        .exits(0)
        .says("an earlier commit");
}

#[test]
fn what_the_pairs_cannot_tell_does_not_pass() {
    let project = Project::new().with_history();
    project.commit("main", "broken +");
    project.pull_request("1200").ci("").exits(1);
    assert_has(
        &project.comment(),
        &["❌ Fail", "failed or lacked a metric"],
    );
    project.pull_request("( broken").ci("").exits(3);
    assert_has(&project.comment(), &["**Failed:**"]);

    // Nor does a missed target get a second chance.
    let job = project.pull_request("1000");
    let target = json!({"failure": {"greaterThan": {"fixedValue": 900}}});
    job.edit(|spec| spec["analysis"]["objectives"][0]["target"] = target);
    assert!(!job.ci("").exits(1).stderr.contains("beside"));
}

#[test]
fn a_target_that_is_met_does_not_keep_it_from_measuring_again() {
    let project = Project::new().with_history();
    let job = project.pull_request("997").with(&[("SLOWNESS", "2")]);
    let target = json!({"failure": {"greaterThan": {"fixedValue": 9000}}});
    job.edit(|spec| spec["analysis"]["objectives"][0]["target"] = target);
    job.ci("").exits(0).says("the cause is this machine");
}

#[test]
fn a_history_that_could_hide_a_regression_does_not_pass_it() {
    let project = Project::new();
    for ms in ["1040", "1000", "1060", "1020", "1050"] {
        project.push(ms).ci("").exits(0);
    }
    project.commit("main", "1000");
    project.pull_request("1070").ci("").exits(1);
    assert_has(
        &project.comment(),
        &["❌ Fail", "cannot rule out a regression"],
    );
    project.pull_request("1030").ci("").exits(0);

    let noisy = project.pull_request("1030");
    let script = r#"set -- 0 100 -75 75 -100; shift $(({{ repetition }} % 5)); ms=$(cat ms)
        [ "$ms" = 1000 ] && echo '{"ms": 1000}' || echo "{\"ms\": $((1030 + $1))}""#;
    noisy.edit(|spec| {
        spec["steps"][0]["template"]["spec"]["containers"][0]["command"][2] = json!(script);
    });
    let ran = noisy.ci("").exits(4);
    ran.says("passes it, but").says("leaves it in doubt too");

    let adding = project.pull_request("1030");
    let script = r#"ms=$(cat ms); more=; [ $ms = 1000 ] || more=', "more": 5'
        echo "{\"ms\": $((ms + {{ repetition }}))$more}""#;
    adding.edit(|spec| {
        spec["steps"][0]["template"]["spec"]["containers"][0]["command"][2] = json!(script);
        spec["analysis"]["objectives"][0]["metric"] = json!("m*");
    });
    adding.ci("").exits(0).says("cannot rule out a regression");
}

#[test]
fn a_pass_that_cannot_be_checked_again_says_so() {
    let project = Project::new().with_history();
    let gate = |max_calls: usize, remark: &str| {
        let job = project.pull_request("1000");
        let script = format!(
            r#"echo >>"$0.calls"; [ $(wc -l <"$0.calls") -le {max_calls} ] && git upload-pack "$1""#
        );
        job.temp.write("remote", script);
        let command = format!("sh {}", job.temp.path("remote").display());
        let job = job.with(&[
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "remote.origin.uploadpack"),
            ("GIT_CONFIG_VALUE_0", &command),
        ]);
        job.ci("").exits(0).says(remark);
        job.temp.text("remote.calls").lines().count()
    };
    // The second look at the history is the last call to the remote.
    let calls = gate(100, "was the base");
    gate(calls - 1, "cannot be read again");
}

#[test]
fn undoing_the_latest_improvement_fails() {
    let project = Project::new()
        .with_history()
        .with_history()
        .with_history()
        .with_history();
    project.commit("main", "700");
    let on_main = project.github_job("push", "refs/heads/main", json!({}));
    on_main.ci("").exits(0);
    project.pull_request("1000").ci("").exits(1);
    assert_has(
        &project.comment(),
        &["❌ Fail", "its latest commit was faster"],
    );
}

#[test]
fn pairs_that_would_share_a_build_do_not_overturn_the_history() {
    let project = Project::new().with_history();
    let job = project.pull_request("1200");
    job.edit(|spec| {
        spec["setup"] = json!([{"name": "make", "template": spec["steps"][0]["template"]}])
    });
    job.ci("")
        .exits(1)
        .says("the setup step make needs forEach: [build]");
}

#[test]
fn a_cold_build_beside_a_cached_one_is_no_change() {
    let project = Project::new();
    let job = project.pull_request("1000");
    job.checkout.write("built", "");
    job.edit(|spec| {
        let mut template = spec["steps"][0]["template"].clone();
        template["spec"]["containers"][0]["command"][2] =
            json!("test -e built || seq 5000000 | gzip >built");
        spec["setup"] = json!([{"name": "make", "forEach": ["build"], "template": template}]);
    });
    let ran = job.ci("").exits(0);
    let (_, table) = ran.stdout.split_once("Step make").unwrap();
    let (table, _) = table.split_once("Step load").unwrap();
    assert!(table.contains("head") && !table.contains('%'), "{table}");
    let comment = project.comment();
    assert!(!comment.contains("What changed in step make"), "{comment}");
}
