//! Runs git, to read a repository.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// What git prints when it is run in `folder`, or what it says went wrong.
pub(crate) fn run(folder: &Path, arguments: &[&str], input: &str) -> Result<String, String> {
    let mut command = Command::new("git");
    // It takes no lock, and a partial clone fetches nothing.
    command
        .arg("--no-optional-locks")
        .arg("-C")
        .arg(folder)
        .args(arguments)
        .env("GIT_NO_LAZY_FETCH", "1");
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let output = command.spawn().and_then(|mut child| {
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.map(|mut it| it.write_all(input.as_bytes())));
            child.wait_with_output()
        })
    });
    let output = output.map_err(|error| format!("cannot run git: {error}"))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    match output.status.success() {
        true => Ok(text(&output.stdout)),
        false => Err(text(&output.stderr)
            .trim_start_matches("fatal: ")
            .to_owned()),
    }
}
