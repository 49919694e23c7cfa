//! `history`, `alerts` and `run --store`.

mod checkout;
mod in_git;
mod kills;
mod postgres;

use std::fmt::Write;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::{Ran, Sandbox};

/// A wide CSV of `load/qps`, a night for each row, under noise of about 1%.
pub(crate) fn nights(levels: &[(f64, usize)]) -> String {
    let mut text = "commit,date,load/qps\n".to_owned();
    let exact = levels.iter().flat_map(|&(level, count)| vec![level; count]);
    for (at, level) in exact.enumerate() {
        let day =
            chrono::NaiveDate::from_ymd_opt(2025, 1, 1).unwrap() + chrono::Days::new(at as u64);
        let value = level * (0.985 + ((at * at * 7 + at * 3) % 31) as f64 / 1000.0);
        writeln!(text, "c{at},{day},{value:.1}").unwrap();
    }
    text
}

/// The Scenario `cache`, whose step gives its parameter `qps`, and fails if that is 0.
fn scenario(sandbox: &Sandbox, more: Value) {
    let script = r#"test {{ qps }} != 0 && echo '{"qps": {{ qps }}}'"#;
    let container = json!({"name": "main", "image": "none", "command": ["sh", "-c", script]});
    let step = json!({"name": "load", "results": {"parser": "json"}, "template": {"spec": {"containers": [container]}}});
    let mut spec = json!({"parameters": {"qps": 1000}, "repetitions": 2, "steps": [step]});
    spec.as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    let metadata = json!({"name": "cache"});
    let manifest = json!({"apiVersion": "benchfold.dev/v1alpha1", "kind": "Scenario", "metadata": metadata, "spec": spec});
    sandbox.write("cache.yaml", manifest.to_string());
}

impl Sandbox {
    /// Runs a command line whose words have no spaces.
    pub(crate) fn line(&self, line: &str) -> Ran {
        self.run(&Vec::from_iter(line.split(' ')))
    }

    /// Each point of what `history show` selects, as `BRANCH COMMIT SAMPLES`.
    fn points(&self, selection: &str) -> Vec<String> {
        let shown = self
            .line(&format!("history show -o json {selection}"))
            .exits(0)
            .json();
        let of_series = |series: &Value| {
            let text = |it: &Value| it.as_str().unwrap().to_owned();
            let line = |it: &Value| {
                format!(
                    "{} {} {}",
                    text(&series["branch"]),
                    text(&it["commit"]),
                    it["samples"]
                )
            };
            Vec::from_iter(series["points"].as_array().unwrap().iter().map(line))
        };
        shown["series"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(of_series)
            .collect()
    }
}

#[test]
fn runs_go_on_with_an_imported_history_and_a_drop_is_one_alert_until_it_is_accepted() {
    let sandbox = Sandbox::new();
    scenario(&sandbox, json!({}));
    sandbox
        .line("alerts")
        .exits(2)
        .says("there is no store benchfold.db");
    sandbox.write("nights.csv", nights(&[(1000.0, 90)]));
    let add = "history add nights.csv --suite cache --better higher -o json";
    assert_eq!(sandbox.line(add).exits(0).json()["added"], 90);
    assert_eq!(sandbox.line(add).exits(0).json()["added"], 0);
    sandbox
        .line("alerts")
        .exits(0)
        .prints("No open alerts.")
        .prints("Stale in suite cache");

    let night = |at, qps| {
        sandbox.line(&format!(
            "run cache.yaml --store benchfold.db --commit n{at} --set qps={qps}"
        ))
    };
    for (at, qps) in [1003, 400, 998, 1001, 921, 0, 918, 923, 919, 920, 922, 917]
        .into_iter()
        .enumerate()
    {
        night(at, qps).exits(if qps == 0 { 3 } else { 0 });
    }
    let found = sandbox.line("alerts -o json").exits(1).json();
    let [alert] = &found["alerts"].as_array().unwrap()[..] else {
        panic!("{found}")
    };
    assert_eq!(
        [&alert["state"], &alert["lastGood"], &alert["firstBad"]],
        ["Open", "n3", "n4"]
    );
    assert_eq!(alert["series"][0]["name"], "load/qps");
    assert!((alert["series"][0]["change"].as_f64().unwrap() + 0.08).abs() < 0.005);
    assert_eq!(
        (&alert["environment"][0]["name"], &found["stale"]),
        (&json!("spec"), &json!([]))
    );

    let shown = sandbox
        .line("history show load/qps -o json")
        .exits(0)
        .json();
    let (point, gap) = (&shown["series"][0]["points"][90], &shown["gaps"][0]);
    assert_eq!(
        (&point["commit"], &point["samples"]),
        (&json!("n0"), &json!([1003.0, 1003.0]))
    );
    assert!(
        point["runs"][0]
            .as_str()
            .unwrap()
            .starts_with("default/cache-1-")
    );
    assert!(point["environment"]["kernel"].is_string(), "{point}");
    assert_eq!([&gap["commit"], &gap["reason"]], ["n5", "Error"]);
    sandbox
        .line("history show qps")
        .exits(0)
        .prints("×")
        .prints("These are the last 10.")
        .prints("exited with code 1");

    let id = alert["id"].as_str().unwrap();
    sandbox
        .line("alerts accept 0000")
        .exits(2)
        .says("no alert `0000`");
    sandbox
        .run(&["alerts", "accept", id, "--note", "a new\x1b[2J checksum"])
        .exits(0);
    night(12, 919).exits(0);
    assert_eq!(
        sandbox.line("alerts -o json").exits(0).json()["alerts"],
        json!([])
    );
    let all = sandbox
        .line("alerts --all")
        .exits(0)
        .prints("Accepted")
        .prints("checksum");
    assert!(!all.stdout.contains('\x1b'));
}

#[test]
fn a_gate_judges_by_main_and_leaves_it_alone() {
    let sandbox = Sandbox::new();
    let objective = json!({"name": "qps", "better": "higher", "regression": {}});
    scenario(&sandbox, json!({"analysis": {"objectives": [objective]}}));
    sandbox.write("nights.csv", nights(&[(1000.0, 40)]));
    sandbox
        .line("history add nights.csv --suite cache --better higher")
        .exits(0);
    // The same file feeds main.
    sandbox
        .line("run cache.yaml --store benchfold.db")
        .exits(0)
        .says("judging against main");
    let main = sandbox.points("--branch main");
    sandbox
        .line("run cache.yaml --against main")
        .exits(2)
        .says("give --store");
    sandbox
        .line("run cache.yaml --store benchfold.db --backend kubernetes")
        .exits(2)
        .says("only the controller writes");
    for (flags, qps, exit, told) in [
        (
            "--branch pr-1",
            900,
            1,
            "against the branch's last 30 points",
        ),
        ("--branch pr-2", 995, 0, "Pass"),
        (
            "--testbed other",
            1000,
            4,
            "no points of it on this testbed",
        ),
    ] {
        let run =
            format!("run cache.yaml --store benchfold.db --against main {flags} --set qps={qps}");
        sandbox.line(&run).exits(exit).prints(told);
        sandbox.write("out.json", json!({"load/qps": qps}).to_string());
        let add = format!(
            "history add out.json --parser json --suite cache --commit p --against main {flags} -o json"
        );
        let compared = sandbox.line(&add).exits(exit).json()["comparisons"].take();
        assert_eq!(
            compared[0]["verdict"].as_str(),
            [Some("Unchanged"), Some("Regression")]
                .get(exit as usize)
                .copied()
                .flatten()
        );
    }
    assert_eq!(sandbox.points("--branch main"), main);
    sandbox
        .line("history add nights.csv --against main")
        .exits(2)
        .says("one commit");
}

#[test]
fn builds_go_to_their_own_commits_and_a_saved_run_is_stored_once() {
    let sandbox = Sandbox::new();
    let build = |name, qps| json!({"name": name, "commit": "{{ build }}-{{ qps }}", "parameters": {"qps": qps}});
    scenario(
        &sandbox,
        json!({"builds": [build("old", 5), build("new", 7)], "history": {"branch": "next"}}),
    );
    let saved = sandbox.line("run cache.yaml -o json").exits(0).stdout;
    sandbox.write("run.json", saved);
    for added in [4, 0] {
        assert_eq!(
            sandbox.line("history add run.json -o json").exits(0).json()["added"],
            added
        );
    }
    assert_eq!(
        sandbox.points("load/qps"),
        ["next old-5 [5.0,5.0]", "next new-7 [7.0,7.0]"]
    );
}

#[test]
fn each_kind_of_file_gives_its_points_in_order() {
    let entry = |id: &str, day: u32, value| {
        let commit = json!({"id": id, "timestamp": format!("2025-01-0{day}T00:00:00Z")});
        json!({"commit": commit, "date": 1, "tool": "go", "benches": [{"name": "a", "value": value, "unit": "ms/op"}]})
    };
    let data = json!({"entries": {"Go": [entry("y", 2, 2), entry("x", 1, 1)]}});
    for (text, flags, expected) in [
        (
            "commit,date,name,value,unit\ny,2025-01-02,a,2,ms\nx,2025-01-01,a,1,ms\ny,2025-01-02,a,3,ms\n",
            "",
            &["x [0.001]", "y [0.002,0.003]"][..],
        ),
        (
            "commit,date,a\nx,2025-01-01,1\nx,2025-01-02,1\n",
            "",
            &["x [1.0,1.0]"],
        ),
        (
            "commit,name,value\nz,a,1\ny,b,9\ny,a,2\nx,a,3\n",
            " --metric a",
            &["z [1.0]", "y [2.0]", "x [3.0]"],
        ),
        ("a\n1\n2\n", " --commit x", &["x [1.0,2.0]"]),
        (
            &format!("window.BENCHMARK_DATA = {data}"),
            "",
            &["x [0.001]", "y [0.002]"],
        ),
        (
            r#"{"a": {"latency": {"value": 5000000}}}"#,
            " --commit x",
            &["x [0.005]"],
        ),
        (
            "a=7\n",
            r" --commit x --parser regex --pattern a=(?<a>\d+) --unit ms",
            &["x [0.007]"],
        ),
        (
            "BenchmarkA-8 100 5 ns/op\nBenchmarkA-8 100 7 ns/op\n",
            " --commit x --parser go-bench",
            &["x [5e-9,7e-9]"],
        ),
    ] {
        let sandbox = Sandbox::new();
        for _ in 0..2 {
            sandbox
                .write("file", text)
                .line(&format!("history add file{flags}"))
                .exits(0);
        }
        let expected = Vec::from_iter(expected.iter().map(|it| format!("main {it}")));
        assert_eq!(sandbox.points("*"), expected, "{text}");
    }
}

#[test]
fn a_file_without_dates_may_grow_at_both_ends() {
    let sandbox = Sandbox::new();
    for text in [
        "commit,a\nm,3\nk,4\n",
        "commit,a\nz,1\nq,2\nm,3\nk,4\nb,5\n",
    ] {
        sandbox
            .write("a.csv", text)
            .line("history add a.csv")
            .exits(0);
    }
    let commits = Vec::from_iter(sandbox.points("a").iter().map(|it| it[5..6].to_owned()));
    assert_eq!(commits.concat(), "zqmkb");
}

#[test]
fn a_commit_whose_rows_grow_gets_only_the_new_samples() {
    let sandbox = Sandbox::new();
    for rows in ["b,2\nb,3\n", "b,2\nb,3\nb,2\n", "b,2\nb,3\nb,2\n"] {
        sandbox
            .write("a.csv", format!("commit,x\na,1\n{rows}"))
            .line("history add a.csv")
            .exits(0);
    }
    sandbox.line("history export all.jsonl").exits(0);
    sandbox
        .line("history import all.jsonl --store copy.db")
        .exits(0);
    for store in ["benchfold.db", "copy.db"] {
        assert_eq!(
            sandbox.points(&format!("--store {store}")),
            ["main a [1.0]", "main b [2.0,3.0,2.0]"]
        );
    }
}

#[test]
fn rows_go_to_the_branch_that_they_name_and_our_own_csv_reads_back() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "commit,Branch,q\na,main,1\nb,feat,20\nc,main,2\n");
    sandbox
        .line("history add a.csv --branch main --suite cache")
        .exits(0);
    let expected = ["feat b [20.0]", "main a [1.0]", "main c [2.0]"];
    assert_eq!(sandbox.points("q"), expected);
    sandbox.write("all.csv", sandbox.line("history show -o csv").stdout);
    sandbox.line("history add all.csv --store copy.db").exits(0);
    assert_eq!(sandbox.points("q --store copy.db --suite cache"), expected);
}

#[test]
fn a_series_keeps_its_settings_and_a_gate_uses_them() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "commit,idle_s,y\na,100,5\nb,100,5\nc,100,5\n");
    sandbox.line("history add a.csv").exits(0);
    sandbox.line("history export old.jsonl").exits(0);
    sandbox
        .line("history set idle_s --better higher --threshold 2%")
        .exits(0);
    sandbox.line("history import old.jsonl").exits(0);
    sandbox.line("history add a.csv --better y=lower").exits(0);
    sandbox.write("b.csv", "idle_s,y\n97,5.1\n");
    let gate = "history add b.csv --commit p --against main";
    sandbox.line(gate).exits(1).prints("each series' own");
    sandbox.line(&format!("{gate} --threshold 5%")).exits(0);
}

#[test]
fn bad_input_stores_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .write("good.csv", nights(&[(1.0, 3)]))
        .write("bad.csv", "commit,a\nx,1\ny,about 2\n");
    sandbox.write("plain.csv", "a\n1\n2\n");
    for (line, exit, cause) in [
        ("good.csv bad.csv", 2, "bad.csv:3"),
        ("good.csv plain.csv", 2, "plain.csv: it names no commit"),
        ("good.csv --commit x", 2, "names its own commits"),
        ("good.csv --time yesterday", 2, "expected a time"),
        (
            "good.csv --store mysql://ann:hunter@db",
            2,
            "a store is a file",
        ),
        (
            "good.csv --store plain.csv",
            3,
            "the store plain.csv: file is not a database",
        ),
    ] {
        let ran = sandbox
            .line(&format!("history add {line}"))
            .exits(exit)
            .says(cause);
        assert!(!ran.stderr.contains("hunter") && !sandbox.path("benchfold.db").exists());
    }
}

#[test]
fn series_are_exported_renamed_merged_and_dropped() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.csv", "commit,a,=b\nx,1,3\ny,2,4\n")
        .line("history add a.csv")
        .exits(0);
    sandbox
        .line("history show =b -o csv")
        .exits(0)
        .prints("default,main,default,'=b,x,");
    sandbox.line("history export all.jsonl").exits(0);
    sandbox
        .line("history export benchfold.db")
        .exits(2)
        .says("exists");
    sandbox
        .line("history add all.jsonl")
        .exits(2)
        .says("`history import` reads it");
    sandbox
        .line("history import all.jsonl --store copy.db")
        .exits(0)
        .prints("Added 4 measurements");
    assert_eq!(sandbox.points("--store copy.db"), sandbox.points("*"));

    sandbox
        .line("history rename * load/* --to-suite cache")
        .exits(0)
        .prints("Renamed 2 series.");
    sandbox
        .line("history rename load/a load/=b")
        .exits(2)
        .says("`history merge`");
    sandbox
        .line("history drop load/*")
        .exits(2)
        .says("2 series with 4 points");
    sandbox.line("history drop load/aa").exits(2).says("load/a");
    sandbox.line("history merge load/a load/=b").exits(0);
    assert_eq!(
        sandbox.points("--suite cache"),
        ["main x [3.0,1.0]", "main y [4.0,2.0]"]
    );
    sandbox.line("history drop load/=b").exits(0);
    sandbox.line("history show").exits(0).prints("No series.");
}

#[test]
fn changes_and_alerts_agree() {
    let sandbox = Sandbox::new();
    let creep = Vec::from_iter((0..60).map(|at| (1200.0 + 2.0 * f64::from(at), 1)));
    sandbox.write(
        "a.csv",
        nights(&[&[(1000.0, 30), (1200.0, 30)], &creep[..]].concat()),
    );
    let changes = sandbox.line("changes a.csv -o json").exits(4).json();
    sandbox
        .line("history add a.csv")
        .exits(0)
        .says("good direction");
    let alerts = sandbox.line("alerts -o json").exits(4).json()["alerts"].take();
    assert_eq!(alerts.as_array().unwrap().len(), 2);
    for (change, alert) in [
        (&changes["changes"][0], &alerts[1]),
        (&changes["creeps"][0], &alerts[0]),
    ] {
        // The label of `changes` has the date too.
        let commit = |it: &Value| {
            it.as_str()
                .unwrap()
                .split([' ', ','])
                .next()
                .unwrap()
                .to_owned()
        };
        assert_eq!(
            ["lastGood", "firstBad"].map(|it| commit(&change[it])),
            ["lastGood", "firstBad"].map(|it| commit(&alert[it]))
        );
        assert_eq!(change["change"], alert["series"][0]["change"]);
    }
    // A direction that comes later settles what kind of alerts they are.
    sandbox.line("history add a.csv --better higher").exits(0);
    sandbox.line("alerts").exits(0).prints("No open alerts.");
}

#[test]
fn a_lower_threshold_finds_old_shifts_and_a_muted_series_none() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", nights(&[(1000.0, 40), (965.0, 200)]));
    sandbox.line("history add a.csv").exits(0);
    sandbox.line("alerts").exits(0);
    sandbox.line("history set load/qps").exits(2);
    sandbox
        .line("history set load/* --threshold 2% --better higher")
        .exits(0);
    sandbox.line("history set load/* --no-alerts").exits(0);
    sandbox.write("a.csv", nights(&[(1000.0, 40), (965.0, 200), (500.0, 20)]));
    sandbox.line("history add a.csv").exits(0);
    let alerts = sandbox.line("alerts -o json").exits(1).json()["alerts"].take();
    assert_eq!(
        (&alerts[0]["firstBad"], &alerts[1]),
        (&json!("c40"), &Value::Null)
    );
}

#[test]
fn ui_serves_the_same_json_to_those_with_its_token() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", nights(&[(1000.0, 20), (900.0, 20)]));
    sandbox.line("history add a.csv --better higher").exits(0);
    let mut command =
        sandbox.command(&["ui", "--store", "benchfold.db", "--listen", "127.0.0.1:0"]);
    let mut ui = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let url = BufReader::new(ui.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let (address, token) = url
        .trim_start_matches("http://")
        .split_once("/?token=")
        .unwrap();
    let ask = |request: &str, token: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        let head = format!(
            "{request} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n"
        );
        std::io::Write::write_all(&mut stream, head.as_bytes()).unwrap();
        let reply = std::io::read_to_string(stream).unwrap();
        let body = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1);
        (reply[9..12].to_owned(), body.unwrap_or(Value::Null))
    };
    let answers = [
        ask("GET /api/history?pattern=qps&last=3", token),
        ask("GET /api/alerts?all&branch=main", token),
        ask("GET /api/history?last=x", token),
        ask("POST /api/alerts", token),
        ask("GET /api/alerts", "wrong"),
    ];
    ui.kill().and_then(|()| ui.wait()).unwrap();
    assert_eq!(
        answers.each_ref().map(|it| &*it.0),
        ["200", "200", "400", "405", "403"]
    );
    assert_eq!(
        answers[0].1,
        sandbox.line("history show qps --last 3 -o json").json()
    );
    assert_eq!(
        answers[1].1,
        sandbox.line("alerts --all -o json").exits(1).json()
    );
}
