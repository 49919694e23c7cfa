//! The commit, branch and time that results get by default.

use crate::{Sandbox, git};

fn commit(sandbox: &Sandbox, day: u32) -> String {
    git(sandbox, "commit --allow-empty --no-gpg-sign -m m", day);
    git(sandbox, "rev-parse HEAD", day)
}

#[test]
fn git_tells_them_and_an_old_commit_falls_into_place() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "a\n1\n");
    git(&sandbox, "init -b main", 1);
    let [first, second, third] = [1, 2, 3].map(|day| commit(&sandbox, day));
    let add = |flags: &str| sandbox.line(&format!("history add a.csv{flags}")).exits(0);
    add("");
    add(&format!(" --commit {first}"));
    git(&sandbox, &format!("checkout {second}"), 4);
    add("");
    let detached = commit(&sandbox, 4);
    add("");
    git(&sandbox, "checkout -b topic", 4);
    add("");
    let places = [
        ("detached", &detached),
        ("main", &first),
        ("main", &second),
        ("main", &third),
        ("topic", &detached),
    ];
    assert_eq!(
        sandbox.points("a"),
        places.map(|(branch, commit)| format!("{branch} {commit} [1.0]"))
    );
    let shown = sandbox.line("history show --branch main -o json").json();
    assert_eq!(
        shown["series"][0]["points"][0]["time"],
        "2025-01-01T10:00:00Z"
    );

    // Neither another branch's commit nor an experiment counts for main.
    git(&sandbox, "checkout main", 4);
    sandbox.write("c.csv", "c\n1\n");
    git(&sandbox, "add c.csv", 4);
    sandbox.line("history add c.csv --against main").exits(4);
    sandbox
        .line(&format!("history add c.csv --commit {detached}"))
        .exits(0);
    sandbox.line("history add c.csv --commit HEAD~1").exits(0);
    let places = [
        ("detached", &detached),
        ("main", &second),
        ("uncommitted", &third),
    ];
    assert_eq!(
        sandbox.points("c"),
        places.map(|(branch, commit)| format!("{branch} {commit} [1.0]"))
    );

    // A file that names commits and no dates is put in git's order.
    sandbox.write("b.csv", format!("commit,b\n{third},3\n{first},1\n"));
    sandbox
        .line("history add b.csv --suite other --branch main")
        .exits(0);
    assert_eq!(
        sandbox.points("b"),
        [format!("main {first} [1.0]"), format!("main {third} [3.0]")]
    );
}

#[test]
fn a_ci_job_tells_them_and_no_pull_request_is_taken_for_main() {
    for (variables, expected) in [
        (
            "GITHUB_SHA=abc GITHUB_REF_NAME=main GITHUB_HEAD_REF=",
            "main abc",
        ),
        (
            "GITHUB_SHA=abc GITHUB_REF_NAME=7/merge GITHUB_HEAD_REF=fix GITHUB_BASE_REF=main",
            "fix abc",
        ),
        (
            "GITHUB_SHA=abc GITHUB_REF_NAME=7/merge GITHUB_HEAD_REF=main GITHUB_BASE_REF=main",
            "pull-request/main abc",
        ),
        ("CI_COMMIT_SHA=abc CI_COMMIT_REF_NAME=topic", "topic abc"),
        ("GIT_COMMIT=abc GIT_BRANCH=origin/topic", "topic abc"),
    ] {
        let sandbox = Sandbox::new();
        let mut command = sandbox
            .write("a.csv", "a\n1\n")
            .command(&["history", "add", "a.csv"]);
        command.envs(variables.split(' ').map(|it| it.split_once('=').unwrap()));
        assert!(command.output().unwrap().status.success());
        assert_eq!(sandbox.points("a"), [format!("{expected} [1.0]")]);
    }
}
