//! Every command's `--help` has an example, and every example is a valid command line.

use clap::{Command, CommandFactory, Parser};

use crate::Cli;

fn check(command: &Command, path: &str) {
    let help = command.get_after_long_help().or(command.get_after_help());
    let help = help.map(ToString::to_string).unwrap_or_default();
    let lines = help.lines().filter(|line| line.starts_with("  "));
    let stages = lines.flat_map(|line| line.split(['|', '>', '&']).map(str::trim));
    let examples = Vec::from_iter(stages.filter(|stage| stage.starts_with(path)));
    assert!(!examples.is_empty(), "`{path} --help` has no example");
    for example in examples {
        let words = example.split_whitespace().take_while(|word| *word != "#");
        if let Err(error) = Cli::try_parse_from(words) {
            panic!("`{example}` is refused: {error}");
        }
    }
    for inner in command.get_subcommands() {
        check(inner, &format!("{path} {}", inner.get_name()));
    }
}

#[test]
fn every_command_has_an_example_that_it_accepts() {
    for command in Cli::command().get_subcommands() {
        if !command.is_hide_set() {
            check(command, &format!("benchfold {}", command.get_name()));
        }
    }
}
