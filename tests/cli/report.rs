//! `benchfold report`, and the same reports from `run`. Real parsers read each format back.

mod content;
mod secrets;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use super::Sandbox;
use super::run::{manifest, measuring, step};

/// As a name, it is markup in every format, and a formula.
pub(crate) const MARKUP: &str = "=<img/src=x>|`*a*`\\|[l](u) @team &lt; </svg>]]>\u{ffff}";

/// Head is a fifth slower in the last of three cells.
pub(crate) fn gate() -> Value {
    let script = r#"echo '{"noise": 1,
        "latency": {{ size * 100 + size // 3 * loss * 60 + benchfold.repetition }} }'"#;
    json!({
        "matrix": [{"name": "size", "values": [1, 2, 3]}],
        "builds": [
            {"name": "base", "parameters": {"loss": 0}},
            {"name": "head", "parameters": {"loss": 1}},
        ],
        "repetitions": 3,
        "steps": [measuring("load", script)],
        "analysis": {"objectives": [
            {"name": "speed", "metric": "latency", "better": "lower", "regression": {}},
        ]},
    })
}

/// [`MARKUP`] names a build, a cell and a metric, and ends a failed step's output.
pub(crate) fn hostile(sandbox: &Sandbox) -> Value {
    sandbox.write("result", json!({ MARKUP: 5 }).to_string());
    sandbox.write("output", format!("\x1b[2J\x01```\n{MARKUP}\n"));
    json!({
        "matrix": [{"name": "value", "values": [MARKUP, -1, "+cmd"], "optimize": true}],
        "builds": [{"name": "base"}, {"name": MARKUP}],
        "repetitions": 2,
        "steps": [measuring("load", "cat result")],
        "teardown": [step("clean", "cat output; exit 1")],
        "best": {"step": "load", "metric": MARKUP, "better": "higher"},
        "analysis": {"objectives": [
            {"name": "bound", "metric": "*", "target": {"failure": {"greaterThan": {"fixedValue": 4}}}},
        ]},
    })
}

fn csv_rows(text: &str) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).from_reader(text.as_bytes());
    reader.into_deserialize().map(Result::unwrap).collect()
}

/// Each case's name, with the element that says how it went.
fn junit_cases(text: &str) -> Vec<(String, String)> {
    let document = roxmltree::Document::parse(text).unwrap();
    let cases = document.descendants();
    let cases = cases
        .filter(|node| node.has_tag_name("testcase"))
        .map(|case| {
            let outcome = case.first_element_child().unwrap().tag_name().name();
            (case.attribute("name").unwrap().into(), outcome.into())
        });
    cases.collect()
}

#[test]
fn run_writes_each_format_and_report_gives_the_same_from_the_log() {
    let sandbox = Sandbox::new();
    let files = [
        ("html", "a.html"),
        ("markdown", "a.md"),
        ("csv", "a.csv"),
        ("junit", "a.xml"),
        ("json", "a.json"),
        ("text", "text=summary"),
    ];
    let mut flags = vec!["--log", "log"];
    flags.extend(files.iter().flat_map(|(_, file)| ["--report", file]));
    let ran = sandbox.run_scenario(gate(), &flags).exits(1);
    for (format, file) in files {
        let reported = sandbox.run(&["report", "log", "-o", format]).exits(1);
        let file = file.trim_start_matches("text=");
        match format {
            // The file hides the spec.
            "json" => {
                let written: Value = sandbox.text(file).parse().unwrap();
                assert_eq!(reported.json()["status"], written["status"]);
            }
            _ => assert_eq!(reported.stdout, sandbox.text(file), "{format}"),
        }
    }
    assert_eq!(ran.stdout, sandbox.text("summary"));

    let words = Vec::from_iter(ran.stdout.split_whitespace()).join(" ");
    // The columns on noise give way if the rows of `duration` happen to be wide.
    let words = words.replace(" NOISE DETECTS", "");
    assert!(words.contains("INTERVAL latency 1 base 3 102"), "{words}");
    assert!(
        words.contains("3 head 3 362 ± 2 +19.9% +19.8% to +20.0% Regression"),
        "{words}"
    );
    assert!(ran.stdout.lines().all(|line| line.chars().count() <= 100));

    let rows = csv_rows(&sandbox.text("a.csv"));
    assert_eq!(
        rows[0].join(","),
        "run,step,build,size,repetition,metric,value,unit,node,better,created,combined"
    );
    assert_eq!(rows.len(), 1 + 3 * 2 * 3 * 3);
    let sample = ["load", "head", "3", "2", "latency", "362"];
    assert!(rows.iter().any(|row| row[1..7] == sample), "{rows:?}");

    let mut failed = junit_cases(&sandbox.text("a.xml"));
    failed.retain(|(_, outcome)| outcome != "system-out");
    let failure = |name: &str| (name.to_owned(), "failure".to_owned());
    assert_eq!(
        failed,
        [
            failure("speed load latency size=3, head"),
            failure("verdict")
        ]
    );

    let comment = sandbox.text("a.md");
    let (open, folded) = comment.split_once("<details>").unwrap();
    assert!(open.starts_with("### ❌ Fail: Run test-1-"), "{comment}");
    assert!(
        open.contains("| +19.9% | +19.8% to +20.0% | ❌ Regression |"),
        "{comment}"
    );
    assert!(!open.contains("| noise |") && folded.contains("| noise |"));
}

#[test]
fn colours_never_reach_a_file() {
    let sandbox = Sandbox::new();
    let spec = json!({"steps": [step("load", "true")]});
    sandbox.write("test.json", manifest("Scenario", spec));
    let mut forced =
        sandbox.command(&["run", "test.json", "--report", "a.txt", "--report", "a.xml"]);
    let forced = forced.env("CLICOLOR_FORCE", "1").output().unwrap();
    assert!(forced.stdout.contains(&0x1b));
    assert!(!(sandbox.text("a.txt") + &sandbox.text("a.xml")).contains('\x1b'));
}

#[test]
#[cfg(target_os = "linux")]
fn no_color_turns_the_colours_of_a_terminal_off() {
    let log = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/cli/golden/format-1/whole.jsonl"
    );
    let on_a_terminal = |setting: &str| {
        let line = format!(
            "{setting} '{}' report '{log}'",
            env!("CARGO_BIN_EXE_benchfold")
        );
        let mut script = std::process::Command::new("script");
        script.args(["-qc", &line, "/dev/null"]).env_clear();
        let output = script.env("TERM", "xterm").output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let (coloured, plain) = (on_a_terminal(""), on_a_terminal("NO_COLOR=1"));
    assert!(
        coloured.contains('\x1b') && plain.contains("METRIC"),
        "{coloured}"
    );
    assert_eq!(console::strip_ansi_codes(&coloured), plain);
}

#[test]
fn names_and_output_stay_text_in_every_format() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run_scenario(hostile(&sandbox), &["--log", "log"]);
    let summary = ran.exits(3).stdout;
    assert!(
        summary
            .lines()
            .all(|it| console::measure_text_width(it) <= 100),
        "{summary}"
    );
    let report = |format| {
        sandbox
            .run(&["report", "log", "-o", format, "--keep-secrets"])
            .exits(3)
            .stdout
    };

    let rows = csv_rows(&report("csv"));
    assert_eq!(rows[0][3], "matrix.value");
    let cells = std::collections::BTreeSet::from_iter(rows.iter().flatten().map(String::as_str));
    assert!(cells.contains(&*format!("'{MARKUP}")) && cells.contains("'+cmd"));
    let formulas = cells
        .iter()
        .filter(|it| it.starts_with(['=', '+', '-', '@']));
    assert_eq!(Vec::from_iter(formulas), [&"-1"]);

    let cases = junit_cases(&report("junit"));
    let legal = MARKUP.replace('\u{ffff}', "\u{fffd}");
    assert!(
        cases.iter().any(|(name, _)| name.ends_with(&legal)),
        "{cases:?}"
    );
    assert!(cases.contains(&("clean".into(), "error".into())));

    let (comment, mut text, mut is_code) = (report("markdown"), String::new(), false);
    for event in Parser::new_ext(&comment, Options::all()) {
        match event {
            Event::Text(it) if !is_code => {
                assert!(!it.contains('@'), "a mention in {it}");
                text += &it;
            }
            Event::Text(it) | Event::Code(it) => text += &it.replace('\u{200b}', ""),
            Event::Start(Tag::TableCell) => text += "¦",
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(_) => is_code = false,
            Event::Html(it) => assert!(it.contains("details>"), "{it}"),
            Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Emphasis) => {
                panic!("{event:?} in\n{comment}")
            }
            _ => {}
        }
    }
    assert!(
        text.contains(&format!("¦{MARKUP}¦{MARKUP}¦base¦2¦")),
        "{text}"
    );
    assert!(text.contains(&format!("```\n{MARKUP}\n")), "{text}");
}

#[test]
fn a_run_too_large_for_its_status_is_whole_in_files_and_short_in_a_comment() {
    let sandbox = Sandbox::new();
    let metrics = (0..400).map(|number| (format!("{number:0>90}"), json!(number)));
    sandbox.write("result", Value::from_iter(metrics).to_string());
    let spec = json!({
        "matrix": [{"name": "x", "values": [1, 2, 3]}],
        "steps": [measuring("load", "cat result # {{ x }}")],
    });
    let flags = ["--log", "log", "-o", "csv"];
    let samples = sandbox.run_scenario(spec, &flags).exits(0).stdout;
    assert_eq!(samples.lines().count(), 1 + 3 * 401);
    (sandbox.run(&["log", "export", "log"])).prints(r#""resultsTruncated":true"#);
    let report = |format| sandbox.run(&["report", "log", "-o", format]).exits(0);
    assert_eq!(report("csv").stdout, samples);
    assert!(report("markdown").prints("Rows not shown").stdout.len() < 65_536);

    // Trimming keeps a finished Run, and not its BenchmarkJobs.
    let run = report("json").json()["metadata"]["name"].take();
    let run = format!("run/{}", run.as_str().unwrap());
    let later = json!({"steps": [step("load", "true")]});
    let flags = ["--log", "log", "--log-max-age", "1s"];
    let is_trimmed = |_: &u32| {
        sandbox.run_scenario(later.clone(), &flags).exits(0);
        let csv = sandbox.run(&["report", &run, "log", "-o", "csv"]).exits(0);
        csv.stderr.contains("Some results are missing")
    };
    assert!((0..200).find(is_trimmed).is_some());
    (sandbox.run(&["report", &run, "log"])).prints("Some results are missing");
}

#[test]
fn the_latest_run_is_the_default_and_a_wrong_name_or_file_is_explained() {
    let sandbox = Sandbox::new();
    let name = |words: &[&str]| {
        let ran = sandbox.run(&[words, &["-o", "json"]].concat()).exits(0);
        ran.json()["metadata"]["name"].as_str().unwrap().to_owned()
    };
    let spec = json!({"steps": [step("load", "echo x >> ran")]});
    sandbox.write("test.json", manifest("Scenario", spec));
    for (file, cause) in [("no/a.html", "no folder no"), ("a.pdf", "ends in .html")] {
        let refused = sandbox.run(&["run", "test.json", "--report", file]);
        refused.exits(2).says(cause);
    }
    assert!(!sandbox.path("ran").exists());

    let [first, second] = [(); 2].map(|()| name(&["run", "test.json", "--log", "log"]));
    assert_ne!(first, second);
    assert_eq!(name(&["report", "log"]), second);
    assert_eq!(name(&["report", "scenario/test", "log"]), second);
    assert_eq!(name(&["report", &format!("run/{first}"), "log"]), first);
    for (words, cause) in [
        (&["report", "scenario/tset", "log"][..], "`test`"),
        (&["report", "pod/test", "log"], "a Pod has no report"),
        (&["report", "log", "-n", "other"], "holds no Run"),
        (&["report", "nothing"], "nothing is not a log"),
    ] {
        sandbox.run(words).exits(2).says(cause);
    }
}

#[test]
fn bash_completes_commands_and_formats() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "script",
        sandbox.run(&["completions", "bash"]).exits(0).stdout,
    );
    let complete = |words: &str| {
        let script = format!(
            r#". "$0"; COMP_WORDS=(benchfold {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _benchfold benchfold "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let mut bash = std::process::Command::new("bash");
        let output = bash
            .args(["-c", &script])
            .arg(sandbox.path("script"))
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(complete("rep"), "report replay\n");
    assert_eq!(complete("report -o j"), "junit json\n");
}
