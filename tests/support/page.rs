//! Plays a page of the manual, as a reader who pastes each of its commands into one shell.
//!
//! | Block | Is |
//! |---|---|
//! | `yaml title=FILE` | Saved as that file |
//! | `sh` | Run |
//! | `console` | Run, by the lines that begin with `$ `. The first line shown for each must be printed, but for its figures. |
//! | `sh build` | Left out: it builds or tests this tree, as `tests/run` and `tests/release` do. |
//!
//! A command must exit with 0, or as its comment `# exits with 1 or 4` says.

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

struct Step {
    command: String,
    first_line: Option<String>,
}

/// The words after each block's fence, and its text.
pub(crate) fn blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap();
    let events = Vec::from_iter(Parser::new(&text));
    let block = |pair: &[Event]| match pair {
        [
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))),
            Event::Text(text),
        ] => Some((info.to_string(), text.to_string())),
        _ => None,
    };
    events.windows(2).filter_map(block).collect()
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    let step = |command: &str| Step {
        command: command.to_owned(),
        first_line: None,
    };
    for (info, text) in blocks(page) {
        match &*info {
            "sh" => steps.extend(text.replace("\\\n", "").lines().map(step)),
            "console" => {
                for line in text.lines().filter(|it| !["", "…"].contains(it)) {
                    match line.strip_prefix("$ ") {
                        Some(command) => steps.push(step(command)),
                        None => {
                            _ = steps
                                .last_mut()
                                .unwrap()
                                .first_line
                                .get_or_insert(line.into())
                        }
                    }
                }
            }
            "sh build" | "yaml" | "text" | "json" => {}
            other => {
                let file = other.strip_prefix("yaml title=").expect(other);
                steps.push(step(&format!("cat >{file} <<'END'\n{text}END")));
            }
        }
    }
    steps
}

/// Without its figures, hashes and column widths.
fn shape(text: &str) -> String {
    let figures = Regex::new(r"[0-9a-f]*[0-9][0-9a-f.]*|\b[a-f]{5}\b").unwrap();
    let text = figures.replace_all(text, "#");
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// `variables` are those that the page tells its reader to set.
pub(crate) fn play(page: &str, variables: &[(&str, &str)]) {
    let (steps, folder) = (steps(page), tempfile::tempdir().unwrap());
    let place = |name: &str| folder.path().join(name);
    assert!(!steps.is_empty(), "{page} has no commands");
    let mut script = "set -o pipefail\n".to_owned();
    let codes = Regex::new(r"# exits with ([0-9](?: or [0-9])*)").unwrap();
    for (at, Step { command, .. }) in steps.iter().enumerate() {
        let allowed = codes
            .captures(command)
            .map_or("0".to_owned(), |it| it[1].replace(" or ", "|"));
        let output = place(&at.to_string());
        let check = format!("case $? in {allowed}) ;; *) echo \"exit code $?\"; exit 1 ;; esac");
        writeln!(
            script,
            "{{ {command}\n}} >'{}' 2>&1\n{check}",
            output.display()
        )
        .unwrap();
    }
    fs::create_dir(place("home")).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_benchfold")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-c", &script]).current_dir(place("home"));
    // A clean machine has no settings of git or Benchfold, and is no CI job.
    shell
        .env_clear()
        .envs([("HOME", place("home")), ("TMPDIR", place(""))]);
    shell.env(
        "PATH",
        format!("{}:{}", programs.display(), env::var("PATH").unwrap()),
    );
    let ended = shell
        .envs(variables.iter().copied())
        .stdin(Stdio::null())
        .output()
        .unwrap();

    let printed = |at: usize| fs::read_to_string(place(&at.to_string())).ok();
    let outputs = Vec::from_iter((0..steps.len()).map_while(printed));
    let played = steps.iter().zip(&outputs);
    let transcript = String::from_iter(
        played
            .clone()
            .map(|it| format!("$ {}\n{}", it.0.command, it.1)),
    );
    println!("{transcript}");
    assert!(
        ended.status.success(),
        "{page}: the last command failed: {ended:?}"
    );
    for (step, output) in played {
        let shown = step.first_line.as_deref().unwrap_or_default();
        let is_printed = shape(output).contains(&shape(shown.trim_end_matches('…')));
        assert!(
            is_printed,
            "{page}: `{}` did not print {shown:?}",
            step.command
        );
    }
}
