//! `benchfold replay`: folds a log, and shows the objects as they were at its end.

use std::path::{Path, PathBuf};

use benchfold_core::{Position, Time};
use benchfold_files::Record;
use benchfold_replay::{
    Change, DryRun, EditTracker, Expectation, Gaps, Item, Pass, SavedAnswer, Segment, Verification,
};
use benchfold_report::Exit;
use benchfold_text::safe;
use itertools::Itertools;
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::flags::log_point::{LogPoint, LogPointArg, checkpoints_before};
use crate::input;
use crate::source::{RecordSource, SourceArgs, first_record, history_start, log_records};
use crate::terminal::output::{self, OutputFlag};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold replay ./log --until 2026-03-01T02:15:00Z
  benchfold replay incident.jsonl --verify
  benchfold replay jobs.json pods.json --expect expected.json")]
pub(crate) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Stop after this record (the first is 0), or at a time such as 02:15:00 or
    /// 2026-03-01T02:15:00Z; a time without a zone is in UTC
    #[arg(long, value_name = "POSITION|TIME")]
    until: Option<LogPointArg>,
    /// Show what changed after this point, up to --until or the end
    #[arg(long, value_name = "POSITION|TIME")]
    since: Option<LogPointArg>,
    /// Also show deleted objects, as they were last seen
    #[arg(long)]
    all: bool,
    /// Make every decision again, and name the first that differs from the log
    #[arg(long)]
    verify: bool,
    /// Compare with an answer that was saved with `-o json`, and exit with 1 if they differ
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Serialize)]
struct ReplayResult {
    position: Option<Position>,
    time: Option<Time>,
    items: Vec<Item>,
    /// What a controller would do next. Only a recording has this.
    #[serde(flatten)]
    dry_run: Option<DryRun>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Vec<Change>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verification: Option<Verification>,
    #[serde(skip_serializing_if = "Gaps::is_empty")]
    gaps: Gaps,
    #[serde(skip_serializing_if = "Option::is_none")]
    expectation: Option<Expectation>,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let saved = self.expect.as_deref().map(read_saved).transpose()?;
        let source = self.source.open()?;
        let mut result = self.replay(&source)?;
        result.expectation = saved.map(|saved| saved.compare(&serde_json::json!(result)));
        let mut findings = Vec::new();
        findings.extend((result.expectation.as_ref()).map(|it| (it.to_string(), it.exit())));
        findings.extend((result.verification.as_ref()).map(|it| (it.to_string(), it.exit())));
        let gaps = Some(&result.gaps).filter(|gaps| !gaps.is_empty());
        findings.extend(gaps.map(|it| (it.to_string(), it.exit())));

        let text = findings.iter().map(|(text, _)| safe(text)).join("\n\n");
        match (self.output.is_json(), &self.expect) {
            (true, _) => {
                output::print_json(&result)?;
                findings.iter().for_each(|(text, _)| output::note(text));
            }
            (false, Some(_)) => output::print(text)?,
            (false, None) => {
                print(&result, self.all, source.header.untimed)?;
                if !findings.is_empty() {
                    output::print(format_args!("\n{text}"))?;
                }
            }
        }
        let exits = findings.into_iter().map(|(_, exit)| exit);
        Ok(exits.fold(Exit::Success, Exit::worst))
    }

    fn replay(&self, source: &RecordSource) -> Result<ReplayResult> {
        let since = self.since.as_ref().map(|it| it.start(source)).transpose()?;
        let until = self.until.as_ref().map(|it| it.end(source)).transpose()?;
        let is_reversed = |until| since.is_some_and(|since| since.is_after(until));
        let reversed = || Failure::bad_input("--since names a later point than --until; swap them");
        if until.is_some_and(is_reversed) {
            return Err(reversed());
        }
        let is_trimmed = |point: Option<LogPoint>, record: &Record| {
            let found = point.zip(history_start(record));
            found.is_some_and(|(point, (start, at))| point.was_trimmed(start, at))
        };
        let trimmed = || Failure::bad_input("--until names a part of the log that was trimmed");
        let mut pass = Pass::new(&source.header, self.all, self.verify);
        let (mut earlier, mut edit_tracker, mut edits) = (None, EditTracker::default(), Vec::new());
        let log = source.log()?;
        let segments = log.as_ref().map_or(Ok(Vec::new()), |it| Segment::all(it))?;
        if let Some(log) = &log {
            let first = first_record(log);
            if first.iter().any(|it| is_trimmed(until, it)) {
                return Err(trimmed());
            }
            if !first.iter().any(|it| is_trimmed(since, it)) {
                let points = since.into_iter().chain(until);
                let checkpoints = checkpoints_before(points, log, &segments)?;
                pass = pass.fast_forward(log, &checkpoints, since.or(until).is_none());
                let driver = pass.replay.driver();
                let skipped = segments.partition_point(|it| it.range.start < driver.end());
                edit_tracker = EditTracker::after(log, &segments[..skipped], driver.machine());
            }
        }
        let records: Box<dyn Iterator<Item = _>> = match &log {
            Some(log) => Box::new(log_records(log, pass.replay.driver().end())),
            None => Box::new(source.records()),
        };
        for record in records {
            let record = record?;
            if is_trimmed(until, &record) {
                return Err(trimmed());
            }
            if until.is_some_and(|until| until.is_before(&record)) {
                if matches!(since, Some(LogPoint::Position(since)) if since >= record.position) {
                    return Err(reversed());
                }
                break;
            }
            if earlier.is_none() && since.is_some_and(|since| since.is_before(&record)) {
                earlier = Some(pass.tracker.items(pass.replay.driver().machine()));
            }
            pass.read(&record);
            if since.is_some() {
                let edit = edit_tracker.edit(&record, pass.replay.driver().machine())?;
                edits.extend(edit.filter(|_| earlier.is_some()));
            }
            // The next record is not even read, since it may be damaged.
            if matches!(until, Some(LogPoint::Position(until)) if record.position == until) {
                if is_reversed(LogPoint::Time(record.at)) {
                    return Err(reversed());
                }
                break;
            }
        }
        let Pass {
            replay,
            tracker,
            verification,
            gaps,
            last,
            ..
        } = pass;
        let (position, time) = last.unzip();
        let mut items = tracker.items(replay.driver().machine());
        let earlier = earlier.as_ref().unwrap_or(&items);
        let changes = since.map(|_| benchfold_replay::changes_between(earlier, &items, edits));
        let dry_run = time.filter(|_| source.header.is_recording());
        let dry_run =
            dry_run.map(|now| DryRun::new(replay.into_driver(), now, tracker.kinds(), &mut items));
        Ok(ReplayResult {
            position,
            time,
            items,
            dry_run,
            changes,
            verification,
            gaps,
            expectation: None,
        })
    }
}

fn print(result: &ReplayResult, all: bool, is_untimed: bool) -> Result<()> {
    let Some((position, time)) = result.position.zip(result.time) else {
        return output::print("The log has no records up to there.");
    };
    let when = match is_untimed {
        true if time == Time::UNIX_EPOCH => String::new(),
        true => format!(", at {time:?} or later"),
        false => format!(", at {time:?}"),
    };
    output::print(format_args!("As of record {position}{when}:"))?;
    match result.changes.as_deref() {
        Some([]) => return output::print("Nothing changed."),
        Some(changes) => return changes.iter().try_for_each(output::print),
        None => {}
    }
    match (result.items.is_empty(), all) {
        (false, _) => output::print(benchfold_replay::item_table(&result.items)),
        (true, false) => output::print("No objects. --all shows deleted ones too."),
        (true, true) => output::print("No objects."),
    }?;
    let dry_run = result.dry_run.as_ref();
    let Some((dry_run, actions)) = dry_run.and_then(|it| Some((it, it.actions()?))) else {
        return Ok(());
    };
    output::print(
        "\nA controller would do this next; the statuses above are those it would write:",
    )?;
    output::print(actions)?;
    if !dry_run.missing_kinds.is_empty() {
        let kinds = dry_run.missing_kinds.join(" or ");
        output::note(format_args!(
            "note: the recording holds no {kinds}, so the machine takes there to be none"
        ));
    }
    Ok(())
}

fn read_saved(path: &Path) -> Result<SavedAnswer> {
    let (file, input) = input::open(path)?;
    SavedAnswer::read(&file, input).map_err(|cause| {
        Failure::bad_input(format!(
            "{file}: {cause}; save one with `benchfold replay SOURCE -o json > FILE`"
        ))
    })
}
