//! `benchfold log`: the subcommands that export, import and check a log.

mod check;
mod export;
mod import;

use benchfold_files::schema;
use benchfold_report::Exit;

use crate::failure::Result;
use crate::terminal::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold log check ./log
  benchfold log export ./log > incident.jsonl")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a log as an event file, with all text but names hidden
    Export(export::Args),
    /// Make a log of another log, an event file or recordings
    Import(import::Args),
    /// Print the JSON Schema of an event file's lines
    #[command(after_help = "Example:
  benchfold log schema > event-file.schema.json")]
    Schema,
    /// Read every record, and say whether the log is whole
    Check(check::Args),
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        match self.command {
            Command::Export(command) => command.execute(),
            Command::Import(command) => command.execute(),
            Command::Schema => output::print_json(&schema()).map(|()| Exit::Success),
            Command::Check(command) => command.execute(),
        }
    }
}
