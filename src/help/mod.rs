//! The list of commands in `--help`, grouped by job.

#[cfg(test)]
mod examples;
#[cfg(test)]
mod reference;

use std::fmt::Write;

use clap::Subcommand;
use clap::builder::{StyledStr, Styles};

use crate::commands::Command;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Start", &["init", "example", "import", "completions"]),
    ("Measure", &["run", "ci", "plan", "simulate"]),
    ("Follow the history", &["history", "alerts", "bisect"]),
    ("Look at results", &["report", "ui", "site", "artifacts"]),
    (
        "Judge files that you have",
        &["parse", "compare", "changes", "analyze"],
    ),
    ("Run it in a cluster", &["manifests", "controller", "drain"]),
    ("Debug", &["explain", "replay", "what-if", "record", "log"]),
];

/// clap has one heading for all commands, so the template lists them itself.
pub(crate) fn template() -> StyledStr {
    let (all, styles) = (commands(), Styles::default());
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut text = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in GROUPS {
        let _ = write!(text, "\n{header}{title}:{header:#}\n");
        for command in names.iter().filter_map(|it| all.find_subcommand(it)) {
            let (name, about) = (command.get_name(), command.get_about().cloned());
            let _ = writeln!(
                text,
                "  {literal}{name:12}{literal:#} {}",
                about.unwrap_or_default()
            );
        }
    }
    format!("{text}\n{header}Options:{header:#}\n{{options}}{{after-help}}").into()
}

fn commands() -> clap::Command {
    Command::augment_subcommands(clap::Command::new("benchfold"))
}

#[test]
fn each_command_is_in_one_group() {
    use itertools::Itertools;

    let grouped = GROUPS.iter().flat_map(|it| it.1).copied().sorted();
    let all = commands();
    itertools::assert_equal(
        grouped,
        all.get_subcommands().map(|it| it.get_name()).sorted(),
    );
}
