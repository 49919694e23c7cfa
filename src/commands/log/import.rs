//! `benchfold log import`: copies any SOURCE into a new log.

use std::path::{Path, PathBuf};

use benchfold_core::{Entry, Importer, Log, Position};
use benchfold_files::Header;
use benchfold_log::{PostgresLog, SledLog};
use benchfold_report::Exit;

use crate::failure::{Failure, Result};
use crate::log_location::LogLocation;
use crate::source::{IMPORTED_HEADER, RecordSource, SourceArgs};
use crate::terminal::output;

const APPEND_RECORDS: usize = 1000;

#[derive(clap::Args)]
#[command(after_help = "Example:
  benchfold log import incident.jsonl --log ./copy")]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The log to make: a new or empty folder, or a PostgreSQL URL
    #[arg(long, value_name = "DIR|URL")]
    log: PathBuf,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit> {
        let location = LogLocation::parse(&self.log)?;
        if self.log.is_file() || self.log.read_dir().is_ok_and(|mut it| it.next().is_some()) {
            let cause = format!("{location} is there already; import into a new or empty folder");
            return Err(Failure::bad_input(cause));
        }
        let source = self.source.open()?;
        // Read the whole source before writing: a partial import would look like a complete log.
        let first = first_position(&source)?;
        if source.is_truncated() {
            let cause = "the file is not whole, so nothing was imported; `replay`, `explain` and \
                         `ui` read what it holds";
            return Err(Failure::bad_input(cause));
        }
        let world = &source.header.world;
        let end = match &location {
            LogLocation::Folder(folder) => {
                copy_records(create_folder_log(folder, &source, first)?, &source)?
            }
            LogLocation::Postgres(url) if source.header.is_complete() => {
                copy_records(PostgresLog::create(url, world, first)?, &source)?
            }
            LogLocation::Postgres(_) => {
                let cause = "PostgreSQL takes only a whole log; export it with --keep-secrets";
                return Err(Failure::bad_input(cause));
            }
        };
        let count = end.0 - first.0;
        let text = format!("Imported {count} records into {location}.");
        output::print(benchfold_text::safe(text))?;
        Ok(Exit::Success)
    }
}

fn create_folder_log(folder: &Path, source: &RecordSource, first: Position) -> Result<SledLog> {
    let mut header = source.header.clone();
    // A log records its own end, and may grow.
    header.end = None;
    let mut log = match header.is_complete() {
        true => SledLog::open(folder, &header.world)?,
        // A controller must not resume from redacted values. It refuses a log of another world.
        false => SledLog::open(folder, &format!("an export of {}", header.world))?,
    };
    if header != Header::new(&header.world) {
        let path = folder.join(IMPORTED_HEADER);
        std::fs::write(&path, serde_json::json!(header).to_string())
            .map_err(|error| Failure::failed(format!("{}: {error}", path.display())))?;
    }
    log.begin_at(first)?;
    Ok(log)
}

fn copy_records(log: impl Log, source: &RecordSource) -> Result<Position> {
    let (mut pending, mut next, mut importer) = (Vec::new(), log.end(), Importer::new(log));
    // A log has no gaps, so the records of a `--run` export are renumbered. A decision's cause is
    // in the same batch, so only that batch's old and new positions are kept.
    let mut batch = Vec::new();
    for record in source.records() {
        let mut record = record?;
        batch.push((record.position, next));
        (record.position, next) = (next, next.next());
        if let Entry::Planned(decisions) = &mut record.entry {
            for decision in decisions.iter_mut().filter(|_| source.header.run.is_some()) {
                let moved = batch.iter().find(|(old, _)| *old >= decision.cause);
                decision.cause = moved.map_or(decision.cause, |(_, new)| *new);
            }
            batch.clear();
        }
        pending.push(record);
        if batch.is_empty() && pending.len() >= APPEND_RECORDS {
            importer.append(&std::mem::take(&mut pending))?;
        }
    }
    importer.append(&pending)?;
    Ok(next)
}

/// The position for the first record, found by reading all of `source`. The snapshot that opens a
/// trimmed log must end exactly at the log's start, even if `--run` left some of it out.
fn first_position(source: &RecordSource) -> Result<Position> {
    let (mut start, mut opening) = (Position::default(), 0);
    for record in source.records() {
        let record = record?;
        if let Entry::Trimmed(trimmed) = &record.entry {
            start = trimmed.start;
        }
        opening += u64::from(record.position < start);
    }
    Ok(Position(start.0.saturating_sub(opening)))
}
