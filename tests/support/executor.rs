//! What users do with any executor. The tests of the binary and of the SSH example include this file.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

/// The image that `tests/executors` gives each engine.
pub(crate) const IMAGE: &str = "benchfold.test/busybox:1";

/// A program with `run` and `bisect`, its executor's flags, and a working folder.
pub(crate) struct Program {
    path: &'static str,
    pub(crate) flags: Vec<String>,
    pub(crate) folder: TempDir,
}

#[track_caller]
pub(crate) fn json_of(output: Output, code: i32) -> Value {
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert_eq!(output.status.code(), Some(code), "{stdout}{stderr}");
    serde_json::from_str(&stdout).unwrap()
}

/// The samples of `metric`, for each build and cell.
pub(crate) fn samples(run: &Value, metric: &str) -> Value {
    let results = run["status"]["results"].as_array().unwrap().iter();
    let wanted = results.filter(|result| result["metric"] == metric);
    wanted.map(|result| result["samples"].clone()).collect()
}

impl Program {
    pub(crate) fn new(path: &'static str, flags: &[&str]) -> Self {
        Self {
            path,
            flags: flags.iter().map(|it| it.to_string()).collect(),
            folder: TempDir::new().unwrap(),
        }
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.path);
        command.args(arguments).args(&self.flags);
        command
            .current_dir(&self.folder)
            .env_remove("BENCHFOLD_STORE");
        command
    }

    pub(crate) fn write(&self, spec: Value) {
        let (version, metadata) = ("benchfold.dev/v1alpha1", json!({"name": "test"}));
        let manifest =
            json!({"apiVersion": version, "kind": "Scenario", "metadata": metadata, "spec": spec});
        fs::write(self.folder.path().join("test.json"), manifest.to_string()).unwrap();
    }

    #[track_caller]
    pub(crate) fn run(&self, spec: Value, code: i32) -> Value {
        self.write(spec);
        let mut command = self.command(&["run", "test.json", "-o", "json"]);
        json_of(command.output().unwrap(), code)
    }

    pub(crate) fn runs_the_quickstart(&self, root: &Path) {
        let file = fs::canonicalize(root.join("examples/quickstart.yaml")).unwrap();
        let image = format!("--set=image={IMAGE}");
        let mut command = self.command(&["run", "-o", "json", "--repetitions=2", &image]);
        let run = json_of(command.arg(file).output().unwrap(), 0);
        let rates: [[f64; 2]; 4] = serde_json::from_value(samples(&run, "MB/s")).unwrap();
        assert!(rates.as_flattened().iter().any(|it| *it > 0.0), "{rates:?}");
    }

    /// Gates the second of these containers, which must cost more, against the first. Gives the Run.
    pub(crate) fn gates(&self, [base, head]: [Value; 2]) -> Value {
        let mut container = json!({"name": "main"});
        for field in base.as_object().unwrap().keys() {
            container[field] = format!("{{{{ {field} }}}}").into();
        }
        let objective = json!({"name": "cost", "metric": "cost", "regression": {"threshold": "5%"}, "better": "lower"});
        let run = self.run(
            json!({
                "builds": [{"name": "base", "parameters": base}, {"name": "head", "parameters": head}],
                "repetitions": 5,
                "steps": [{"name": "load", "template": {"spec": {"containers": [container]}}, "results": {"parser": "json"}}],
                "analysis": {"objectives": [objective]},
            }),
            1,
        );
        assert_eq!(samples(&run, "cost"), json!([vec![10.0; 5], vec![15.0; 5]]));
        run
    }

    /// A setup step builds each commit in its checkout, and the trials use what it has made.
    pub(crate) fn bisects_checkouts(&self) {
        let git = |line: &str| {
            let mut git = Command::new("git");
            git.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]);
            let output = git.args(line.split(' ')).current_dir(&self.folder).output();
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        git("init -q");
        for cost in [10, 10, 15, 15] {
            fs::write(
                self.folder.path().join("source"),
                format!("{{\"cost\": {cost}}}"),
            )
            .unwrap();
            git("add source");
            git("commit -q --allow-empty -m change");
        }
        let template = |command: &[&str]| {
            let container = json!({"name": "main", "image": IMAGE, "workingDir": "{{ checkout }}", "command": command, "securityContext": {"runAsUser": 7}});
            json!({"spec": {"containers": [container]}})
        };
        self.write(json!({
            "setup": [{"name": "build", "forEach": ["build"], "template": template(&["cp", "source", "built"])}],
            "steps": [{"name": "load", "template": template(&["cat", "built"]), "results": {"parser": "json"}}],
        }));
        let line = "bisect test.json --good=@~3 --bad=@ --metric=cost --better=lower -o json";
        let output = self.command(&Vec::from_iter(line.split(' '))).output();
        let culprit = git("rev-parse @~1");
        assert_eq!(
            json_of(output.unwrap(), 1)["culprits"],
            json!([culprit.trim()])
        );
    }
}
