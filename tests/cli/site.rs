//! `benchfold site`, as far as it needs no browser.

use crate::Sandbox;
use crate::history::nights;

#[test]
fn a_site_hides_commands_replaces_only_its_own_files_and_takes_a_filter() {
    let sandbox = Sandbox::new();
    sandbox
        .line("site public")
        .exits(2)
        .says("there is no store");
    let secret = nights(&[(1.0, 20), (2.0, 20)]).replace("load/qps", "curl -u me:CANARY/time");
    sandbox
        .write("a.csv", secret)
        .write("b.csv", nights(&[(1.0, 5)]));
    sandbox.line("history add a.csv --better lower").exits(0);
    sandbox
        .line("history add b.csv --better lower --suite other")
        .exits(0);
    sandbox.write("c.txt", "Benchmark 1: mysql bench CANARY\n  Time (abs ≡):  1.0 ms  [User: 0.5 ms, System: 0.5 ms]\n");
    sandbox
        .line("history add c.txt --parser hyperfine --commit c40")
        .exits(0);
    let all_text = || {
        let files = std::fs::read_dir(sandbox.path("public")).unwrap();
        String::from_iter(files.map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap()))
    };
    sandbox
        .line("site public")
        .exits(0)
        .prints("Wrote 5 series");
    assert!(all_text().contains("curl hidden-") && !all_text().contains("CANARY"));
    sandbox.line("site public --keep-secrets").exits(0);
    assert!(all_text().contains("CANARY"));

    sandbox.write("public/alert-policy.html", "mine");
    sandbox
        .line("site public --suite other")
        .exits(0)
        .prints("Wrote 1 series");
    assert!(all_text().contains("mine") && !all_text().contains("curl"));
    sandbox.write("public/index.html", "mine too");
    sandbox
        .line("site public")
        .exits(2)
        .says("would be overwritten");
    assert_eq!(sandbox.text("public/index.html"), "mine too");
    sandbox
        .line("site a.csv")
        .exits(2)
        .says("cannot use the folder a.csv");
    for url in ["javascript:alert(1)", "https://me:secret@example.com/"] {
        sandbox.run(&["site", "new", "--commit-url", url]).exits(2);
    }
}

#[test]
fn a_main_line_of_any_name_is_watched_among_many_branches() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", nights(&[(5.0, 10)]));
    sandbox.line("history add a.csv --branch trunk").exits(0);
    let branches = String::from_iter((0..12).map(|it| format!("p{it},pr-{it},5\n")));
    sandbox.write("b.csv", format!("commit,branch,load/qps\n{branches}"));
    sandbox.line("history add b.csv").exits(0);
    sandbox.line("site .").exits(0);
    assert!(
        sandbox
            .text("index.html")
            .contains("Needs attention: 1 silent suite")
    );
}
