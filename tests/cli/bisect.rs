//! `benchfold bisect`, on real git repositories and on lists of candidates.

use std::fs;

use serde_json::{Value, json};

use crate::run::{manifest, measuring, step};
use crate::{Ran, Sandbox, git};

/// Each trial notes its candidate, and is off by up to 1%.
const MEASURE: &str = r#"echo {{ commit }} >>trials; cost=`cat {{ checkout }}/cost`
    test $cost != crash && echo "{\"ms\": $((cost * 100 + `wc -l <trials` * 7 % 11 * cost / 10))}""#;

impl Sandbox {
    /// Makes this folder a repository with a commit for each content of the file `cost`.
    pub(crate) fn repository(&self, costs: &[&str]) -> Vec<String> {
        git(self, "init -b main", 1);
        costs.iter().map(|cost| self.commit("cost", cost)).collect()
    }

    fn commit(&self, file: &str, content: &str) -> String {
        self.write(file, content);
        git(self, &format!("add {file}"), 1);
        git(
            self,
            "commit --allow-empty --no-gpg-sign -m <b>$(x)\x1b[2J{{a}}",
            1,
        );
        git(self, "rev-parse HEAD", 1)
    }

    fn bisect(&self, spec: &Value, flags: &str) -> Ran {
        self.write("test.json", manifest("Scenario", spec.clone()));
        self.line(format!("bisect test.json {flags}").trim())
    }

    fn lines(&self, file: &str) -> Vec<String> {
        self.text(file).lines().map(str::to_owned).collect()
    }
}

fn of_checkouts() -> Value {
    let mut build = step(
        "build",
        "echo {{ commit }} >>builds; ! grep broken {{ checkout }}/cost",
    );
    build["forEach"] = json!(["build"]);
    let objective = json!({"name": "ms", "better": "lower", "regression": {}});
    json!({"setup": [build], "steps": [measuring("load", MEASURE)], "analysis": {"objectives": [objective]}})
}

/// Of the versions 1 to 40 in the file `versions`, each gives the `qps` that this expression does.
fn of_versions(sandbox: &Sandbox, qps: &str) -> Value {
    sandbox.write(
        "versions",
        String::from_iter((1..=40).map(|it| format!("c{it}\r\n"))),
    );
    let script = format!(
        r#"echo {{{{ commit }}}} >>trials; v={{{{ commit }}}}; v=${{v#c}}
        echo "{{\"qps\": $(({qps} + `wc -l <trials` * 7 % 11)), \"same\": 1}}""#
    );
    json!({"steps": [measuring("load", &script)]})
}

const BY_QPS: &str = "--candidates versions --metric qps --better higher";

fn costs(runs: &[(&'static str, usize)]) -> Vec<&'static str> {
    runs.iter().flat_map(|it| vec![it.0; it.1]).collect()
}

#[test]
fn the_example_finds_the_commit_that_slowed_a_real_program_and_touches_nothing() {
    let sandbox = Sandbox::new();
    git(&sandbox, "init -b main", 1);
    let commit = |at: usize| {
        let (rounds, end) = (
            if at < 13 { 10 } else { 40 },
            if at == 10 { "" } else { ";" },
        );
        let source = format!(
            "int main(void) {{ volatile long sum = {at}; for (long i = 0; i < {rounds}000000; i++) sum += i{end} }}"
        );
        sandbox.commit("main.c", &source)
    };
    let commits = Vec::from_iter((0..=20).map(commit));
    sandbox
        .write("main.c", "work in progress")
        .write("staged", "");
    git(&sandbox, "add staged", 1);
    let state = || {
        let said = [
            "for-each-ref",
            "worktree list",
            "reflog",
            "--no-optional-locks status --short",
        ];
        let files = ["main.c", ".git/index"].map(|it| fs::read(sandbox.path(it)).unwrap());
        (said.map(|it| git(&sandbox, it, 1)), files)
    };
    let before = state();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/bisect.yaml");
    // Other tests keep this machine busy, so lesser changes are noise.
    let flags = [
        "--good",
        "main~20",
        "--bad",
        "main",
        "--threshold=50%",
        "-ojson",
    ];
    let found = sandbox
        .run(&[&["bisect", example], &flags[..]].concat())
        .exits(1)
        .json();
    assert_eq!(
        (&found["outcome"], &found["culprits"]),
        (&json!("Found"), &json!([commits[13]]))
    );
    assert_eq!(state(), before);
}

#[test]
fn each_candidate_is_built_once_and_the_evidence_stays() {
    let sandbox = Sandbox::new();
    let commits = sandbox.repository(&costs(&[("100", 9), ("broken", 6), ("100", 2), ("120", 8)]));
    let flags = "--good @~24 --bad main --log log --report r.html --report r.md --report r.xml";
    let ran = sandbox.bisect(&of_checkouts(), flags).exits(1);
    let [culprit, parent] = [17, 16].map(|at| &commits[at][..12]);
    assert!(!ran.stdout.contains('\x1b'), "{ran:?}");
    let ran = ran.prints(&format!("{culprit} made a change of +"));
    let ran = ran
        .prints(&format!("against its parent {parent}; 99%"))
        .prints("<b>$(x)");
    ran.says("the change is in 24 candidates from")
        .says(&format!("the change is in {culprit} "));

    let (mut builds, trials) = (sandbox.lines("builds"), sandbox.lines("trials"));
    let has_broken = |all: &[String]| commits[9..15].iter().any(|it| all.contains(it));
    assert!(has_broken(&builds) && !has_broken(&trials));
    assert_eq!(trials[..4], [0, 24, 24, 0].map(|at| &*commits[at]));
    builds.sort();
    assert!(
        builds.len() < 16 && builds.windows(2).all(|it| it[0] != it[1]),
        "{builds:?}"
    );
    for (file, evidence) in [
        ("r.html", "<svg"),
        ("r.md", "skipped"),
        ("r.xml", "<failure"),
    ] {
        let text = sandbox.text(file);
        assert!(text.contains(evidence) && text.contains(culprit), "{text}");
    }
    sandbox.line("replay log --verify").exits(0);
    let run = sandbox.line("replay log -o json").json()["items"][1]["metadata"]["name"].take();
    let why = format!("{culprit} beside {parent}, its parent, to check it on fresh samples");
    let explain = format!("explain run/{} log", run.as_str().unwrap());
    let told = Vec::from_iter(sandbox.line(&explain).exits(0).stdout.split_whitespace()).join(" ");
    assert!(
        told.contains("as that tells the most") && told.contains(&why),
        "{told}"
    );
    sandbox.write(
        "events.jsonl",
        sandbox.line("log export log").exits(0).stdout,
    );
    sandbox.line("replay events.jsonl --verify").exits(0);
}

#[test]
fn a_step_beside_commits_that_do_not_run_is_only_narrowed() {
    let sandbox = Sandbox::new();
    let commits = sandbox.repository(&costs(&[
        ("100", 3),
        ("broken", 1),
        ("crash", 1),
        ("150", 4),
    ]));
    let found = sandbox
        .bisect(&of_checkouts(), "--good @~8 --bad @ -o json")
        .exits(4)
        .json();
    assert_eq!(
        (&found["outcome"], &found["culprits"]),
        (&json!("Narrowed"), &json!(commits[3..6]))
    );
    assert_eq!(found["skipped"], json!(commits[3..5]));
    assert_eq!(found["trials"], sandbox.lines("trials").len());
    let ran = sandbox
        .bisect(&of_checkouts(), "--good @~5 --bad @")
        .exits(3);
    ran.prints("step build").prints(&commits[3][..12]);
}

#[test]
fn a_merge_is_blamed_as_a_whole_with_the_way_into_its_branch() {
    let sandbox = Sandbox::new();
    let base = sandbox.repository(&["100", "100"]).remove(1);
    git(&sandbox, "checkout -b topic", 1);
    let branch = ["100", "130", "130"].map(|it| sandbox.commit("cost", it));
    git(&sandbox, "checkout main", 1);
    sandbox.commit("other", "");
    git(&sandbox, "merge --no-ff --no-gpg-sign -m merge topic", 1);
    let advice = format!("--good {} --bad {}", &base[..12], &branch[2][..12]);
    sandbox
        .bisect(&of_checkouts(), "--good @~3 --bad @")
        .exits(1)
        .prints(&advice);
    let found = sandbox
        .bisect(&of_checkouts(), &format!("{advice} -o json"))
        .exits(1)
        .json();
    assert_eq!(found["culprits"], json!([branch[1]]));
}

#[test]
fn a_good_commit_on_a_merged_branch_gets_no_innocent_blamed() {
    let sandbox = Sandbox::new();
    let main = sandbox.repository(&["100", "100", "100", "130", "130"]);
    git(&sandbox, "checkout -b release @~3", 1);
    let (release, faster) = (sandbox.commit("other", ""), sandbox.commit("cost", "70"));
    git(&sandbox, "checkout main", 1);
    git(&sandbox, "merge -s ours --no-gpg-sign -m merge release", 1);
    let from = |good| {
        sandbox.bisect(
            &of_checkouts(),
            &format!("--good {good} --bad main -o json"),
        )
    };
    assert_eq!(from(release).exits(1).json()["culprits"], json!([main[3]]));
    let found = from(faster).exits(4).json();
    assert_eq!(
        (&found["culprits"], &found["incomplete"]),
        (&json!([main[1], main[3]]), &json!(true))
    );
}

#[test]
fn a_partial_clone_fetches_what_it_lacks_into_the_checkouts() {
    let sandbox = Sandbox::new();
    let commits = sandbox.repository(&["100", "101", "130", "131"]);
    git(&sandbox, "config uploadpack.allowFilter true", 1);
    git(
        &sandbox,
        &format!(
            "clone --filter=blob:none file://{} partial",
            sandbox.path("").display()
        ),
        1,
    );
    let found = sandbox.bisect(&of_checkouts(), "--repo partial --good @~3 --bad @ -o json");
    assert_eq!(found.exits(1).json()["culprits"], json!([commits[2]]));
}

#[test]
fn trials_that_fail_by_chance_condemn_no_candidate() {
    for period in [7, 9, 11] {
        let sandbox = Sandbox::new();
        let qps = format!("(v < 23 ? 1000 : 800) / (`wc -l <trials` % {period} > 2)");
        let found = sandbox.bisect(&of_versions(&sandbox, &qps), &format!("{BY_QPS} -o json"));
        assert_eq!(found.exits(1).json()["culprits"], json!(["c23"]));
    }
}

#[test]
fn a_candidates_name_stays_text() {
    let (sandbox, name) = (Sandbox::new(), "<i>{{ 6 * 7 }}</i>");
    sandbox.write("versions", format!("good\n{name}\nbad\n"));
    let script =
        r#"echo '{{ commit }}' >>trials; echo '{"qps": {{ 9 if commit == "good" else 5 }} }'"#;
    let spec = json!({"steps": [measuring("load", script)]});
    let found = sandbox
        .bisect(&spec, &format!("{BY_QPS} -o json --report r.html"))
        .exits(1)
        .json();
    assert_eq!(found["culprits"], json!([name]));
    assert!(sandbox.lines("trials").iter().any(|it| it == name));
    let page = sandbox.text("r.html");
    assert!(
        page.contains("&lt;i&gt;{{ 6 * 7 }}") && !page.contains("<i>{{"),
        "{page}"
    );
}

#[test]
fn each_shape_of_history_has_its_outcome() {
    for (qps, code, outcome, culprits) in [
        ("1000", 0, "NotReproduced", json!([])),
        ("(v < 9 ? 1000 : 1500)", 0, "NotReproduced", json!([])),
        ("(v < 2 ? 1000 : 900)", 1, "Found", json!(["c2"])),
        (
            "(v < 7 ? 1000 : v < 40 ? 800 : 600)",
            1,
            "Found",
            json!(["c7", "c40"]),
        ),
    ] {
        let sandbox = Sandbox::new();
        let spec = of_versions(&sandbox, qps);
        let found = sandbox
            .bisect(&spec, &format!("{BY_QPS} -o json"))
            .exits(code)
            .json();
        assert_eq!(
            (&found["outcome"], &found["culprits"]),
            (&json!(outcome), &culprits),
            "{qps}"
        );
    }
    let sandbox = Sandbox::new();
    let slope = of_versions(&sandbox, "1000 - 8 * v");
    sandbox
        .bisect(&slope, BY_QPS)
        .exits(4)
        .prints("came gradually");
}

#[test]
fn of_several_cells_and_metrics_it_follows_the_one_that_got_worse() {
    let sandbox = Sandbox::new();
    let mut spec = of_versions(&sandbox, "(v >= 30 && {{ size }} == 2 ? 750 : 1000)");
    (spec["matrix"], spec["warmup"]) = (json!([{"name": "size", "values": [1, 2, 3]}]), json!(1));
    let flags = "--candidates versions --metric * --better higher -o json";
    let found = sandbox.bisect(&spec, flags).exits(1).json();
    assert_eq!(
        (&found["series"], &found["culprits"]),
        (&json!("load/size=2/qps"), &json!(["c30"]))
    );
    assert!(
        (found["change"].as_f64().unwrap() + 0.25).abs() < 0.01,
        "{found}"
    );
    assert_eq!(found["trials"], sandbox.lines("trials").len());
}

#[test]
fn with_a_store_it_goes_on_from_the_samples_that_it_had() {
    let sandbox = Sandbox::new();
    let mut spec = of_versions(&sandbox, "(v < 23 ? 1000 : 900)");
    let flags = format!("{BY_QPS} --store s.db -o json");
    let first = sandbox
        .bisect(&spec, &format!("{flags} --max-trials 14"))
        .exits(4)
        .json();
    assert!(
        first["culprits"]
            .as_array()
            .unwrap()
            .contains(&json!("c23")),
        "{first}"
    );
    let found = sandbox
        .bisect(&spec, &flags)
        .exits(1)
        .says("going on from the 14 trials")
        .json();
    assert_eq!(found["culprits"], json!(["c23"]));
    assert_eq!(found["trials"], sandbox.lines("trials").len());

    // Neither a finished bisection's samples count, nor those of other steps.
    for pause in ["1ms", "2ms"] {
        let again = sandbox
            .bisect(&spec, &format!("{flags} --max-trials 14"))
            .exits(4);
        assert!(!again.stderr.contains("going on"), "{again:?}");
        spec["pause"] = json!(pause);
    }
}

#[test]
fn an_alert_gets_the_outcome() {
    for (qps, code, state, culprits) in [
        ("(v < 22 ? 1000 : 800)", 1, "Confirmed", json!(["c22"])),
        ("1000", 0, "NotReproduced", json!([])),
    ] {
        let sandbox = Sandbox::new();
        let spec = of_versions(&sandbox, qps);
        // The history has only some of the candidates.
        let nights = crate::history::nights(&[(1000.0, 21), (800.0, 20)]);
        let is_kept = |(row, _): &(usize, &str)| !(22..=25).contains(row);
        let rows = nights.split_inclusive('\n').enumerate().filter(is_kept);
        sandbox.write("nights.csv", String::from_iter(rows.map(|it| it.1)));
        sandbox
            .line("history add nights.csv --better higher")
            .exits(0);
        let id = sandbox.line("alerts -o json").exits(1).json()["alerts"][0]["id"].take();
        let flags = format!(
            "--candidates versions --store benchfold.db --alert {}",
            id.as_str().unwrap()
        );
        // Nothing follows for it from other commits.
        sandbox
            .bisect(&spec, &format!("{flags} --good c1 --bad c9"))
            .exits(0);
        sandbox.line("alerts").exits(1);
        sandbox
            .bisect(&spec, &flags)
            .exits(code)
            .says("between c20 and c25");
        sandbox.line("alerts").exits(code);
        let alert = sandbox.line("alerts --all -o json").json()["alerts"][0].take();
        assert_eq!(
            (&alert["id"], &alert["state"], &alert["culprits"]),
            (&id, &json!(state), &culprits)
        );
    }
}

#[test]
fn what_cannot_be_bisected_is_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    let (spec, versions) = (of_checkouts(), of_versions(&sandbox, "1"));
    sandbox
        .bisect(&spec, "--good a --bad b")
        .exits(2)
        .says("not a git repository");
    sandbox.repository(&["1", "2", "3"]);
    git(&sandbox, "checkout -b side @~2", 1);
    sandbox.commit("other", "");
    git(
        &sandbox,
        &format!(
            "clone --depth 1 -b main file://{} shallow",
            sandbox.path("").display()
        ),
        1,
    );
    sandbox.write("twice", "a\nb\n\na\n").write("one", "a\n");
    let constant = json!({"steps": [step("load", "true")]});
    let mut shared = of_checkouts();
    shared["setup"][0]["forEach"].take();
    for (spec, flags, cause) in [
        (
            &spec,
            "--good v9 --bad main",
            "unknown revision `v9` for the good commit",
        ),
        (&spec, "--good=--all --bad main", "unknown revision `--all`"),
        (
            &spec,
            "--good side --bad main",
            "`side` is no ancestor of the bad one",
        ),
        (&spec, "--good main --bad main~2", "swap them"),
        (&spec, "--good main --bad main", "the same commit"),
        (
            &spec,
            "--repo shallow --good @~2 --bad @",
            "git fetch --unshallow",
        ),
        (
            &spec,
            "--good main~2 --bad main --backend kubernetes",
            "pods cannot see a `checkout`",
        ),
        (&spec, "--alert 12345678", "needs the --store"),
        (
            &shared,
            "--good main~2 --bad main",
            "add `build` to the step's `forEach`",
        ),
        (
            &constant,
            "--candidates versions",
            "every candidate would measure the same",
        ),
        (&versions, "--candidates versions", "give --metric"),
        (
            &versions,
            "--candidates twice --metric qps",
            "twice:4: the candidate `a` is on line 1 too",
        ),
        (
            &versions,
            "--candidates one --metric qps",
            "needs a good candidate and another",
        ),
        (
            &versions,
            "--candidates versions --metric qps --good c9 --bad c2",
            "list the oldest first",
        ),
        (
            &versions,
            "--candidates versions --metric qp",
            "did you mean `qps`",
        ),
        (
            &versions,
            "--candidates versions --metric same",
            "give --better",
        ),
    ] {
        let ran = sandbox.bisect(spec, &format!("{flags} -o json"));
        ran.exits(2).says(cause);
    }
}
