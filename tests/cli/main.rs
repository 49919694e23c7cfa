//! The binary as a user runs it, with no server.

mod analyses;
mod bad_input;
mod bisect;
mod browser;
mod changes;
mod ci;
mod compare;
mod conformance;
mod controller;
mod costs;
#[path = "../../benches/performance/counts.rs"]
mod counts;
mod event_files;
mod examples;
mod executors;
mod explain;
#[path = "../support/fixture.rs"]
mod fixture;
mod gates;
mod history;
mod import;
mod init;
mod interface;
mod layout;
#[path = "../support/log.rs"]
mod log;
mod manual;
#[path = "../../benches/performance/model.rs"]
mod model;
#[path = "../support/page.rs"]
mod page;
mod parse;
mod plan;
#[path = "../support/executor.rs"]
mod program;
mod recordings;
mod reference;
mod releases;
mod replay;
mod report;
mod retention;
mod run;
mod segments;
mod simulate;
mod site;
#[path = "../support/skip.rs"]
mod skip;
#[path = "../support/snapshot.rs"]
mod snapshot;
mod verdicts;
mod web;

use std::fs;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// An empty working folder, removed at the end of the test.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// The binary in this folder, cut off from the user's own cluster and settings.
    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_benchfold"));
        command
            .args(args)
            .current_dir(self.0.path())
            .env("KUBECONFIG", self.path("kubeconfig"))
            .env_remove("KUBERNETES_SERVICE_HOST")
            .env_remove("BENCHFOLD_LOG")
            .env_remove("CLICOLOR_FORCE");
        // Those of a store, and of the CI job that runs these tests.
        let prefixes = [
            "BENCHFOLD_STORE",
            "BENCHFOLD_ARTIFACTS",
            "BENCHFOLD_COMMIT_URL",
            "GITHUB_",
            "GITLAB_",
            "GIT_",
            "CI_",
        ];
        let names = std::env::vars_os().map(|(name, _)| name);
        for name in names.filter(|it| prefixes.iter().any(|p| it.to_string_lossy().starts_with(p)))
        {
            command.env_remove(name);
        }
        command
    }

    fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        self.command(args).stdin(file).output().unwrap().into()
    }
}

/// Runs git in the sandbox, on this day of January 2025. The line's words have no spaces.
fn git(sandbox: &Sandbox, line: &str, day: u32) -> String {
    let mut command = Command::new("git");
    command
        .args(["-c", "user.name=a", "-c", "user.email=a@example.com"])
        .args(line.split(' '));
    command.env(
        "GIT_COMMITTER_DATE",
        format!("2025-01-0{day}T12:00:00+02:00"),
    );
    let output = command.current_dir(sandbox.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// A command that has ended.
#[derive(Debug)]
struct Ran {
    /// Absent if a signal ended it.
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output holds `text`.
    #[track_caller]
    fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no {text:?} in\n{}",
            self.stdout
        );
        self
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in\n{}",
            self.stderr
        );
        self
    }

    /// Standard output, which must be one JSON document.
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[test]
fn help_lists_the_exit_codes_and_bad_usage_gives_2() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--help"]).exits(0).prints("Exit codes:");
    sandbox.run(&["--nonsense"]).exits(2).says("--nonsense");
}
