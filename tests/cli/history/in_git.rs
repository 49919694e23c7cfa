//! A store in a git remote.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::nights;
use crate::{Sandbox, git};

/// A clone, whose `origin` is the bare repository of `remote`.
fn clone_of(remote: &Sandbox) -> Sandbox {
    let clone = Sandbox::new();
    git(
        &clone,
        &format!("clone -q {} .", remote.path("").display()),
        1,
    );
    clone
}

fn remote() -> Sandbox {
    let remote = Sandbox::new();
    git(&remote, "init -q --bare", 1);
    remote
}

#[test]
fn clones_share_its_points_and_alerts_and_keep_their_own_refs() {
    let remote = remote();
    let (one, other) = (clone_of(&remote), clone_of(&remote));
    other
        .line("alerts --store git:origin")
        .exits(2)
        .says("there is no store git:origin");
    one.write("a.csv", nights(&[(1000.0, 20), (800.0, 10)]));
    one.line("history add a.csv --better higher --branch main --store git:origin")
        .exits(0);

    let open = other
        .line("alerts --store git:origin -o json")
        .exits(1)
        .json();
    let id = open["alerts"][0]["id"].as_str().unwrap();
    other
        .line(&format!(
            "alerts accept {id} --note meant --store git:origin"
        ))
        .exits(0);
    one.line("alerts --all --store git:origin")
        .exits(0)
        .prints("note: meant");
    assert_eq!(git(&remote, "rev-list --all --count", 1), "1");
    assert_eq!(
        git(&other, "for-each-ref", 1) + &git(&other, "status --porcelain", 1),
        ""
    );
}

#[test]
fn a_write_that_another_overtakes_is_refused_and_loses_nothing() {
    let remote = remote();
    let (slow, fast) = (clone_of(&remote), clone_of(&remote));
    let add =
        |name: &str| format!("history add {name}.csv --commit c --branch main --store git:origin");
    slow.write("a.csv", "a\n1\n").line(&add("a")).exits(0);
    slow.write("b.csv", "b\n1\n");
    fast.write("c.csv", "c\n1\n");
    // Git starts this between the slow writer's read and its push.
    let overtake = format!(
        "#!/bin/sh\n(cd {} && {} {}) >&2 </dev/null\nexec git receive-pack \"$@\"\n",
        fast.path("").display(),
        env!("CARGO_BIN_EXE_benchfold"),
        add("c"),
    );
    slow.write("overtake", overtake);
    fs::set_permissions(slow.path("overtake"), fs::Permissions::from_mode(0o755)).unwrap();
    let program = slow.path("overtake");
    git(
        &slow,
        &format!("config remote.origin.receivepack {}", program.display()),
        1,
    );
    slow.line(&add("b")).exits(3).says("repeat this write");

    git(&slow, "config --unset remote.origin.receivepack", 1);
    slow.line(&add("b")).exits(0);
    let shown = fast.line("history show --store git:origin -o json").json();
    let names = Vec::from_iter(
        shown["series"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["name"]),
    );
    assert_eq!(names, ["a", "b", "c"]);
}

#[test]
fn a_token_in_its_url_is_not_shown_and_a_controller_refuses_it() {
    let clone = clone_of(&remote());
    let ran = clone
        .line("alerts --store git:file://me:secret@localhost/nowhere")
        .exits(3);
    assert!(
        !ran.says("git:file://localhost/nowhere")
            .stderr
            .contains("secret")
    );
    clone
        .line("alerts --store git://host/repo")
        .exits(2)
        .says("git:REMOTE");
    let ran = clone.line("controller --log log --store git:origin");
    ran.exits(2).says("cannot be in git");
}
