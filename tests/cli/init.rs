//! `init`, and what it writes.

use std::fs;

use serde_json::{Value, json};

use crate::{Sandbox, git};

const WORKFLOW: &str = ".github/workflows/benchfold.yaml";

fn project(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    git(&sandbox, "init -q -b trunk", 1);
    for (name, text) in files {
        fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
        sandbox.write(name, text);
    }
    sandbox
}

fn yaml(sandbox: &Sandbox, file: &str) -> Value {
    serde_saphyr::from_str(&sandbox.text(file)).unwrap()
}

#[test]
fn each_kind_of_project_gets_a_valid_scenario() {
    let kinds = [
        ("Cargo.toml", "", "criterion", "cargo bench"),
        ("go.mod", "", "go-bench", "go test"),
        ("pyproject.toml", "", "pytest-benchmark", "python -m pytest"),
        (
            "pom.xml",
            "<artifactId>jmh-core</artifactId>",
            "jmh",
            "benchmarks.jar",
        ),
        (
            "build.gradle.kts",
            "id(\"me.champeau.jmh\")",
            "jmh",
            "*-jmh.jar",
        ),
    ];
    for (file, text, parser, command) in kinds {
        let sandbox = project(&[(file, text)]);
        sandbox
            .line("init")
            .exits(0)
            .prints("replace YOUR_ORG/benchfold");
        assert!(
            !sandbox
                .line("plan benchfold.yaml")
                .exits(0)
                .stderr
                .contains("warning")
        );
        let spec = &yaml(&sandbox, "benchfold.yaml")["spec"];
        assert_eq!(spec["steps"][0]["results"]["parser"], parser);
        let words = &spec["steps"][0]["template"]["spec"]["containers"][0]["command"];
        let words: Vec<String> = serde_json::from_value(words.clone()).unwrap();
        assert!(words.join(" ").contains(command), "{words:?}");
        assert_eq!(spec["history"]["against"], "trunk");
        assert!(sandbox.text(WORKFLOW).contains(r#"{branches: ["trunk"]}"#));
    }
    let unknown = project(&[("pom.xml", "<project/>")]);
    unknown
        .line("init")
        .exits(2)
        .says("benchfold init -- COMMAND");
}

#[test]
fn a_command_stays_as_it_was_typed_also_in_a_subfolder() {
    let sandbox = project(&[("My {{ App }}/keep", "")]);
    let words = [
        "{{ x }}",
        "$$",
        "$(HOME)",
        "$HOME",
        "a \"b\"\n# c: d",
        "1.10",
    ];
    let script = r#"printf '%s\0' "$@" >seen"#;
    let mut init =
        sandbox.command(&[&["init", "--", "sh", "-c", script, "sh"][..], &words].concat());
    let inside = init.current_dir(sandbox.path("My {{ App }}")).output();
    crate::Ran::from(inside.unwrap())
        .exits(0)
        .prints("Wrote ../benchfold.yaml");
    assert_eq!(
        yaml(&sandbox, "benchfold.yaml")["metadata"]["name"],
        "my-app"
    );
    sandbox
        .line("ci --branch trunk --commit c --repetitions 1")
        .exits(0);
    assert_eq!(sandbox.text("My {{ App }}/seen"), words.join("\0") + "\0");
}

#[test]
fn it_replaces_no_file_unasked() {
    let sandbox = project(&[(WORKFLOW, "mine")]);
    sandbox
        .line("init -- true")
        .exits(2)
        .says("benchfold.yaml exists, so nothing was written");
    assert!(!sandbox.path("benchfold.yaml").exists());
    sandbox
        .line("init --force --repository https://github.com/team/tools.git -- true")
        .exits(0);
    assert!(sandbox.text(WORKFLOW).contains("uses: team/tools@main"));
    sandbox
        .line("init --repository https://me:secret@example.com/a/b -- true")
        .exits(2);

    let elsewhere =
        sandbox.line("init --force --repository https://example.com/team/tools -- true");
    elsewhere.exits(2).says("only from GitHub");

    let on_gitlab = project(&[(".gitlab-ci.yml", "mine")]);
    on_gitlab
        .line("init --force -- true")
        .exits(0)
        .prints("In .gitlab-ci.yml, add");
    assert_eq!(on_gitlab.text(".gitlab-ci.yml"), "mine");
    let fresh = project(&[]);
    fresh.line("init --ci gitlab -- true").exits(0);
    assert_eq!(
        yaml(&fresh, ".gitlab-ci.yml"),
        json!({"include": [{"local": ".gitlab/benchfold.yml"}]})
    );
}

mod alone {
    use std::process::Command;

    use super::*;
    use crate::Ran;

    fn has(tool: &str) -> bool {
        let is_there = Command::new(tool).arg("--help").output().is_ok();
        if !is_there {
            crate::skip::skip(&format!(
                "there is no {tool}, which `tests/run manual` fetches"
            ));
        }
        is_there
    }

    /// Makes the project's `COUNT` ten times as large, which the gate must find with no history.
    fn assert_gates(files: &[(&str, &str)]) {
        let sandbox = project(files);
        let write = |count| {
            for (name, text) in files {
                sandbox.write(name, text.replace("COUNT", count));
            }
        };
        write("20000");
        sandbox.line("init --ci none").exits(0);
        git(&sandbox, "add .", 1);
        git(&sandbox, "commit -q --no-gpg-sign -m m", 1);
        write("200000");
        let mut ci = sandbox.command(&["ci", "-o", "json"]);
        // A user's shared folder of builds must not mix the two commits up.
        ci.env("CARGO_TARGET_DIR", sandbox.path("shared"))
            .env("RUSTC_BOOTSTRAP", "1");
        ci.env("GOFLAGS", "-benchtime=50ms")
            .env("PYTEST_ADDOPTS", "--benchmark-max-time=0.05");
        let run = Ran::from(ci.output().unwrap()).exits(1).json();
        let check = &run["status"]["objectives"][0];
        assert!(
            check["build"] == "head" && check["change"].as_f64().unwrap() > 2.0,
            "{check}"
        );
    }

    #[test]
    #[ignore = "it takes real times; run `tests/run manual`"]
    fn a_cargo_project_is_gated() {
        let code = "#![feature(test)] extern crate test;
            #[bench] fn sum(b: &mut test::Bencher) { b.iter(|| (0..COUNTu64).map(test::black_box).sum::<u64>()) }";
        let manifest = "[package]\nname = 'a'\nedition = '2021'\n[workspace]";
        assert_gates(&[("Cargo.toml", manifest), ("src/lib.rs", code)]);
    }

    #[test]
    #[ignore = "it takes real times; run `tests/run manual`"]
    fn a_go_module_is_gated() {
        let code = "package a\nimport \"testing\"\nvar sum int
            func BenchmarkSum(b *testing.B) { for range b.N { for i := range COUNT { sum += i } } }";
        if has("go") {
            assert_gates(&[("go.mod", "module a\ngo 1.22"), ("a_test.go", code)]);
        }
    }

    #[test]
    #[ignore = "it takes real times; run `tests/run manual`"]
    fn a_python_project_is_gated() {
        let test = "import work\ndef test_sum(benchmark): benchmark(work.total)";
        if has("pytest-benchmark") {
            let code = "def total(): return sum(range(COUNT))";
            assert_gates(&[
                ("pyproject.toml", ""),
                ("src/work.py", code),
                ("test_a.py", test),
            ]);
        }
    }

    #[test]
    #[ignore = "it needs linters; run `tests/run manual`"]
    fn the_recipes_the_action_and_our_workflows_pass_their_linters() {
        if !has("actionlint") || !has("check-jsonschema") {
            return;
        }
        let lint = |folder: std::path::PathBuf, line: &str| {
            let mut words = line.split(' ');
            let mut linter = Command::new(words.next().unwrap());
            Ran::from(linter.args(words).current_dir(folder).output().unwrap()).exits(0);
        };
        let root = || env!("CARGO_MANIFEST_DIR").into();
        lint(root(), "actionlint");
        lint(
            root(),
            "check-jsonschema --builtin-schema github-actions action.yml",
        );
        for tool in ["cargo", "go", "pytest", "jmh"] {
            let sandbox = project(&[("action.yml", include_str!("../../action.yml"))]);
            sandbox.line(&format!("init --tool {tool}")).exits(0);
            // As a local action, its inputs and outputs are checked too.
            sandbox.write(
                WORKFLOW,
                sandbox
                    .text(WORKFLOW)
                    .replace("YOUR_ORG/benchfold@main", "./"),
            );
            lint(sandbox.path(""), "actionlint");
            sandbox
                .line(&format!("init --tool {tool} --ci gitlab --force"))
                .exits(0);
            lint(
                sandbox.path(""),
                "check-jsonschema --builtin-schema gitlab-ci .gitlab/benchfold.yml",
            );
        }
    }
}
