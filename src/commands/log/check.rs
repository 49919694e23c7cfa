//! `benchfold log check`: reads every record, and says whether the log is complete.

use benchfold_core::{Entry, Position, Time};
use benchfold_replay::Gaps;
use benchfold_report::Exit;
use benchfold_text::safe_line;
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::source::SourceArgs;
use crate::terminal::output::OutputFlag;

#[derive(clap::Args)]
#[command(after_help = "Example:
  benchfold log check ./log")]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct LogSummary<'a> {
    world: &'a str,
    /// The first position. Earlier records were trimmed.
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

impl Args {
    pub(super) fn execute(self) -> Result<Exit> {
        let source = self.source.open()?;
        let mut summary = LogSummary {
            world: &source.header.world,
            hidden: &source.header.hidden,
            run: source.header.run.as_deref(),
            may_be_cut: source.may_be_cut(),
            ..LogSummary::default()
        };
        let (mut ends_a_batch, mut gaps) = (true, Gaps::default());
        for record in source.records() {
            let record = record?;
            ends_a_batch = matches!(record.entry, Entry::Planned(_));
            if let Entry::Trimmed(trimmed) = &record.entry {
                summary.start = trimmed.start;
            }
            if record.position < summary.start {
                continue;
            }
            summary.records += 1;
            if !source.header.untimed {
                summary.first_time.get_or_insert(record.at);
                summary.last_time = Some(record.at);
            }
            gaps.read(&record);
            match record.entry {
                Entry::Started { .. } => summary.starts += 1,
                Entry::Planned(decisions) => summary.decisions += decisions.len(),
                Entry::Trimmed(_) | Entry::Event(_) | Entry::Reply { .. } => {}
            }
        }
        let ends_early = !ends_a_batch && summary.world != "recording";
        if source.has_warned() || !gaps.is_empty() || ends_early {
            return Err(Failure::failed(format!(
                "it is not whole; `replay` reads its {} sound records",
                summary.records
            )));
        }
        self.output.print(&summary, describe(&summary))?;
        Ok(Exit::Success)
    }
}

fn describe(summary: &LogSummary) -> String {
    let finding = match summary.may_be_cut {
        false => "The log is whole.",
        true => {
            "Every record is sound. The file does not say where it ends, so it may lack later ones."
        }
    };
    let mut lines = vec![
        finding.to_owned(),
        format!("Records:    {}", summary.records),
        format!("Decisions:  {}", summary.decisions),
        format!("Starts:     {}", summary.starts),
        format!("Made on:    {}", safe_line(summary.world)),
    ];
    lines.extend(summary.first_time.map(|at| format!("From:       {at:?}")));
    lines.extend(summary.last_time.map(|at| format!("To:         {at:?}")));
    let run = summary.run.map(safe_line);
    lines.extend(run.map(|run| format!("Cut to:     Run {run}")));
    if !summary.hidden.is_empty() {
        let hidden = safe_line(summary.hidden.join(", "));
        lines.push(format!("Hidden:     {hidden}"));
    }
    lines.join("\n")
}
