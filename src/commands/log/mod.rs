//! `benchfold log`: looks after a log.

mod export;
mod import;

use benchfold_core::{Entry, Position, Time};
use serde::Serialize;

use crate::failure::Failure;
use crate::source::SourceArgument;
use crate::terminal::output;
use crate::terminal::output::OutputFlag;
use benchfold_replay::Gaps;
use benchfold_report::Exit;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold log check ./log
  benchfold log export ./log > incident.jsonl")]
pub(crate) struct Log {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a log as an event file, with all text but names hidden
    Export(export::Export),
    /// Make a log of another log, an event file or recordings
    Import(import::Import),
    /// Print the JSON Schema of an event file's lines
    #[command(after_help = "Example:
  benchfold log schema > event-file.schema.json")]
    Schema,
    /// Read every record, and say whether the log is whole
    #[command(after_help = "Example:
  benchfold log check ./log")]
    Check {
        #[command(flatten)]
        source: SourceArgument,
        #[command(flatten)]
        output: OutputFlag,
    },
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Contents<'a> {
    world: &'a str,
    /// Earlier records were trimmed.
    start: Position,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    hidden: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<&'a str>,
    records: u64,
    /// A file that does not say where it ends may have been cut between two batches.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    may_be_cut: bool,
    decisions: usize,
    starts: u64,
    first_time: Option<Time>,
    last_time: Option<Time>,
}

impl Log {
    pub(crate) fn execute(self) -> Result<Exit, Failure> {
        let (source, output) = match self.command {
            Command::Export(command) => return command.execute(),
            Command::Import(command) => return command.execute(),
            Command::Schema => {
                return output::print_json(&benchfold_files::schema()).map(|()| Exit::Success);
            }
            Command::Check { source, output } => (source, output),
        };
        let source = source.open()?;
        let mut contents = Contents {
            world: source.world(),
            hidden: &source.header().hidden,
            run: source.header().run.as_deref(),
            may_be_cut: source.may_be_cut(),
            ..Contents::default()
        };
        let (mut ends_a_batch, mut gaps) = (true, Gaps::default());
        for record in source.records() {
            let record = record?;
            ends_a_batch = matches!(record.entry, Entry::Planned(_));
            if let Entry::Trimmed(trimmed) = &record.entry {
                contents.start = trimmed.start;
            }
            if record.position < contents.start {
                continue;
            }
            contents.records += 1;
            if !source.header().untimed {
                contents.first_time.get_or_insert(record.at);
                contents.last_time = Some(record.at);
            }
            gaps.read(&record);
            match record.entry {
                Entry::Started { .. } => contents.starts += 1,
                Entry::Planned(decisions) => contents.decisions += decisions.len(),
                Entry::Trimmed(_) | Entry::Event(_) | Entry::Reply { .. } => {}
            }
        }
        if source.has_warned() || !gaps.is_empty() || !ends_a_batch && source.world() != "recording"
        {
            return Err(Failure::failed(format!(
                "it is not whole; `replay` reads its {} sound records",
                contents.records
            )));
        }
        if output.is_json() {
            output::print_json(&contents)?;
        } else {
            output::print(describe(&contents))?;
        }
        Ok(Exit::Success)
    }
}

fn describe(contents: &Contents) -> String {
    let finding = match contents.may_be_cut {
        false => "The log is whole.",
        true => {
            "Every record is sound. The file does not say where it ends, so it may lack later ones."
        }
    };
    let mut lines = vec![
        finding.to_owned(),
        format!("Records:    {}", contents.records),
        format!("Decisions:  {}", contents.decisions),
        format!("Starts:     {}", contents.starts),
        format!("Made on:    {}", benchfold_text::safe_line(contents.world)),
    ];
    lines.extend(contents.first_time.map(|at| format!("From:       {at:?}")));
    lines.extend(contents.last_time.map(|at| format!("To:         {at:?}")));
    lines.extend(
        contents
            .run
            .map(|run| format!("Cut to:     Run {}", benchfold_text::safe_line(run))),
    );
    if !contents.hidden.is_empty() {
        lines.push(format!(
            "Hidden:     {}",
            benchfold_text::safe_line(contents.hidden.join(", "))
        ));
    }
    lines.join("\n")
}
