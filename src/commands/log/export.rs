//! `benchfold log export`: writes a log as an event file.

use benchfold_core::Position;
use benchfold_files::{EventWriter, Export, ExportBuilder, ExportOptions};
use benchfold_report::Exit;

use crate::failure::{Failure, Result};
use crate::source::{RecordSource, SourceArgs};
use crate::terminal::output;

#[derive(clap::Args)]
#[command(after_help = "Example:
  benchfold log export ./log --run nightly-7-3f9a2 > incident.jsonl")]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Keep only this Run and what it made
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    run: Option<String>,
    /// Hide nothing: keep commands, env values, parameters, queries, messages and output
    #[arg(long)]
    keep_secrets: bool,
    /// Go on with each new record of a running controller, until Ctrl-C
    #[arg(long)]
    follow: bool,
}

#[derive(Default)]
struct ReadExtent {
    count: usize,
    end: Position,
    /// What stopped the reading early.
    failure: Option<Failure>,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit> {
        let source = self.source.open()?;
        if self.follow && !source.is_live() {
            return Err(Failure::bad_input(
                "--follow needs the URL of a running controller, which it prints as it starts",
            ));
        }
        let (mut export, extent) = self.prepare(&source)?;
        let end = match self.run {
            _ if self.follow => None,
            Some(_) => Some(self.end_of_run(&source)?),
            None => Some(extent.end),
        };
        let mut header = export.header().clone();
        (header.end, header.truncated) = (end, extent.failure.is_some() || source.is_truncated());
        let (count, mut failure) = (extent.count, extent.failure);
        output::to_stdout(|out| {
            let mut writer = EventWriter::new(out, &header)?;
            let wanted = if self.follow { usize::MAX } else { count };
            for record in source.read(self.follow).take(wanted) {
                if let Some(record) = record.as_ref().ok().filter(|_| self.follow) {
                    export.prepare(record);
                }
                match record.and_then(|record| export.convert(record).map_err(Failure::failed)) {
                    Ok(record) => record.iter().try_for_each(|record| writer.write(record))?,
                    Err(error) => {
                        failure = Some(error);
                        break;
                    }
                }
                if self.follow {
                    writer.get_mut().flush()?;
                }
            }
            Ok(())
        })?;
        if let Some(position) = export.first_unverifiable() {
            output::note(format_args!(
                "warning: this export will not verify at record {position}, whose decision rests \
                 on something that was left out; a whole export with --keep-secrets will"
            ));
        }
        if !self.keep_secrets {
            output::note(
                "note: all text is hidden but the names of objects, steps, containers, nodes, \
                 parameters and plain metrics",
            );
        }
        failure.map_or(Ok(Exit::Success), Err)
    }

    fn prepare(&self, source: &RecordSource) -> Result<(Export, ReadExtent)> {
        let (redact, run) = (!self.keep_secrets, self.run.clone());
        let mut builder = ExportBuilder::new(&source.header, ExportOptions { redact, run });
        // Keep the readable part of a damaged log, which is useful in a bug report.
        let mut extent = ReadExtent::default();
        for record in source.records() {
            match record {
                Ok(record) => {
                    builder.read(&record);
                    (extent.count, extent.end) = (extent.count + 1, record.position.next());
                }
                Err(damage) if extent.count == 0 => return Err(damage),
                Err(damage) => {
                    extent.failure = Some(damage);
                    break;
                }
            }
        }
        match builder.finish() {
            Ok(export) => Ok((export, extent)),
            Err(cause) => Err(extent.failure.unwrap_or(Failure::bad_input(cause))),
        }
    }

    /// The header is written first and must state the end, so finding it takes a dry run.
    fn end_of_run(&self, source: &RecordSource) -> Result<Position> {
        let (mut export, extent) = self.prepare(source)?;
        let mut end = Position::default();
        for record in source.records().take(extent.count) {
            let kept = export.convert(record?).map_err(Failure::failed)?;
            end = kept.map_or(end, |it| it.position.next());
        }
        Ok(end)
    }
}
