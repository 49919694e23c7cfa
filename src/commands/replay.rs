//! `benchfold replay`: folds a log, and shows the objects as they were at its end.

mod changes;
mod items;
mod offline;
mod plain;
mod verification;

use std::str::FromStr;

use benchfold_core::{Entry, Position, Time};
use serde::Serialize;

use crate::exit::{Exit, Failure};
use crate::output::{self, OutputFlag};
use crate::source::SourceArgument;
use items::{Item, Seen};
use offline::Outlook;
use verification::Verification;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold replay ./log --until 2026-03-01T02:15:00Z
  benchfold replay incident.jsonl --verify")]
pub(crate) struct Replay {
    #[command(flatten)]
    source: SourceArgument,
    /// Stop after this record (the first is 0), or at a time such as 2026-03-01T02:15:00Z
    #[arg(long, value_name = "POSITION|TIME")]
    until: Option<Point>,
    /// Show what changed after this point, up to --until or the end
    #[arg(long, value_name = "POSITION|TIME")]
    since: Option<Point>,
    /// Also show deleted objects, as they were last seen
    #[arg(long)]
    all: bool,
    /// Make every decision again, and name the first that differs from the log
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Clone, Copy)]
enum Point {
    Position(Position),
    Time(Time),
}

impl Point {
    fn is_before(self, record: &crate::source::Record) -> bool {
        match self {
            Self::Position(position) => position < record.position,
            Self::Time(time) => time < record.at,
        }
    }

    /// Whether it lies before the state with which a trimmed log begins.
    fn precedes(self, start: Position, at: Time) -> bool {
        match self {
            Self::Position(until) => until.next() < start,
            Self::Time(until) => until < at,
        }
    }
}

impl FromStr for Point {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let position = text.parse().map(|number| Self::Position(Position(number)));
        position.or_else(|_| text.parse().map(Self::Time)).or(Err(
            "expected a record's position, such as 120, or a time with its zone, such as \
             2026-03-01T02:15:00Z",
        ))
    }
}

#[derive(Serialize)]
struct Answer {
    /// Of the last record that was folded.
    position: Option<Position>,
    time: Option<Time>,
    items: Vec<Item>,
    /// For a recording.
    #[serde(flatten)]
    outlook: Option<Outlook>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Vec<changes::Change>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verification: Option<Verification>,
}

impl Replay {
    pub(crate) fn execute(self) -> Result<Exit, Failure> {
        let answer = self.answer()?;
        if self.output.is_json() {
            output::print_json(&answer)?;
        } else {
            print(&answer, self.all)?;
        }
        let Some(verification) = &answer.verification else {
            return Ok(Exit::Success);
        };
        if self.output.is_json() {
            output::note(verification);
        } else {
            output::print(output::safe(format_args!("\n{verification}")))?;
        }
        Ok(verification.exit())
    }

    fn answer(&self) -> Result<Answer, Failure> {
        let source = self.source.open()?;
        let mut replay = benchfold_core::Replay::default();
        let mut seen = Seen::new(self.all);
        let mut verification = self.verify.then(Verification::default);
        let (mut position, mut time) = (None, None);
        let mut earlier = None;
        for record in source.records() {
            let record = record?;
            if let (Entry::Trimmed(trimmed), Some(until)) = (&record.entry, self.until)
                && until.precedes(trimmed.start, record.at)
            {
                return Err(Failure::bad_input(
                    "--until names a part of the log that was trimmed",
                ));
            }
            if self.until.is_some_and(|until| until.is_before(&record)) {
                break;
            }
            if earlier.is_none() && self.since.is_some_and(|since| since.is_before(&record)) {
                earlier = Some(seen.items(replay.driver().machine()));
            }
            match &mut verification {
                Some(verification) => verification.check(&mut replay, &record, source.header()),
                None => replay.fold(&record),
            }
            seen.remember(&record, replay.driver().machine());
            (position, time) = (Some(record.position), Some(record.at));
            // The next record is not even read, since it may be damaged.
            if matches!(self.until, Some(Point::Position(until)) if record.position == until) {
                break;
            }
        }
        let mut items = seen.items(replay.driver().machine());
        let changes =
            (self.since).map(|_| changes::between(earlier.as_ref().unwrap_or(&items), &items));
        let outlook = time.filter(|_| source.header().is_recording());
        let outlook =
            outlook.map(|now| Outlook::new(replay.into_driver(), now, seen.kinds(), &mut items));
        Ok(Answer {
            position,
            time,
            items,
            outlook,
            changes,
            verification,
        })
    }
}

fn print(answer: &Answer, all: bool) -> Result<(), Failure> {
    let Some((position, time)) = answer.position.zip(answer.time) else {
        return output::print("The log has no records up to there.");
    };
    output::print(format_args!("As of record {position}, at {time:?}:"))?;
    match answer.changes.as_deref() {
        Some([]) => return output::print("Nothing changed."),
        Some(changes) => return changes.iter().try_for_each(output::print),
        None => {}
    }
    match (answer.items.is_empty(), all) {
        (false, _) => output::print(items::table(&answer.items)),
        (true, false) => output::print("No objects. --all shows deleted ones too."),
        (true, true) => output::print("No objects."),
    }?;
    answer.outlook.iter().try_for_each(Outlook::print)
}
