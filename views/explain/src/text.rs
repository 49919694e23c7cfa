//! Prints an explanation for a terminal.

use std::fmt::{self, Display, Formatter};

use benchfold_events::Span;
use benchfold_report::{Table, wrap_lines};
use benchfold_text::{safe, safe_line};
use console::{measure_text_width, style};

use crate::condense::TimelineRow;
use crate::describe::phase_and_reason;
use crate::explanation::{Explanation, JobSummary, ObjectSummary};
use crate::history::Cause;
use crate::output_tails::OutputTail;

const MAX_LISTED_RUNS: usize = 5;
const LINE_WIDTH: usize = 100;
/// The width of all columns except ABOUT and the text, for records up to 9,999.
const FIXED_WIDTH: usize = "RECORD  00:00:00    BECAUSE  saw ".len();
const MIN_TEXT_WIDTH: usize = 40;
const UNKNOWN: &str = "-";

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ObjectSummary {
            kind,
            name,
            message,
            is_deleted,
            deleted,
            ..
        } = &self.summary;
        let title = format!(
            "{kind} {}/{name}{}",
            self.namespace,
            phase_text(&self.summary, ": ")
        );
        write!(f, "{}", style(safe_line(title)).bold())?;
        for line in wrap(message, LINE_WIDTH) {
            write!(f, "\n{line}")?;
        }
        match deleted {
            Some(time) => write!(f, "\nIt was deleted at {}.", time.format("%F %T UTC"))?,
            None if *is_deleted => write!(f, "\nIt was deleted.")?,
            None => {}
        }
        if !self.earlier_runs.is_empty() {
            write!(
                f,
                "\n\nEarlier Runs ({}; `explain run/NAME` tells of each):",
                self.earlier_runs.len()
            )?;
            for run in &self.earlier_runs[self.earlier_runs.len().saturating_sub(MAX_LISTED_RUNS)..]
            {
                write!(
                    f,
                    "\n  {}",
                    safe_line(format!("{}{}", run.name, phase_text(run, "  ")))
                )?;
            }
        }
        writeln!(f)?;
        if let Some(first) = self.timeline.iter().find_map(|line| line.entry.time) {
            write!(f, "\nOn {}:", first.date_naive())?;
        }
        write!(f, "\n{}", timeline_table(&self.timeline))?;
        let (shown, others): (Vec<_>, Vec<_>) = self.jobs.iter().partition(|job| job.in_timeline);
        if !others.is_empty() {
            write!(
                f,
                "\n({} more jobs are left out; --all shows them.)",
                others.len()
            )?;
        }
        if !self.jobs.is_empty() {
            write!(f, "\n\n{}", durations_table(&shown, &others))?;
        }
        let mut seconds = self.jobs.iter().flat_map(|job| job.seconds.parts());
        if seconds.any(|it| it.is_none()) || self.timeline.iter().any(|it| it.entry.time.is_none())
        {
            write!(f, "\n({UNKNOWN} is a time that was not recorded.)")?;
        }
        for job in shown {
            for OutputTail { attempt, tail } in &job.outputs {
                let attempt = attempt.filter(|_| job.attempts > 1);
                let attempt = attempt.map(|number| format!(" in attempt {number}"));
                let (about, attempt) = (safe_line(&job.about), attempt.unwrap_or_default());
                write!(f, "\n\nThe output of {about}{attempt} ended with:")?;
                (safe(tail).lines()).try_for_each(|line| write!(f, "\n  | {line}"))?;
            }
        }
        if !self.gaps.is_empty() {
            write!(f, "\n\n{}", self.gaps)?;
        }
        Ok(())
    }
}

fn phase_text(summary: &ObjectSummary, separator: &str) -> String {
    summary
        .phase
        .map(|phase| separator.to_owned() + &phase_and_reason(phase, summary.reason))
        .unwrap_or_default()
}

fn timeline_table(lines: &[TimelineRow]) -> Table {
    let mut table = Table::new(["RECORD", "UTC", "ABOUT", "BECAUSE", "WHAT"]).right([0]);
    let about_widths = lines.iter().map(|line| measure_text_width(&line.about));
    let last = lines
        .last()
        .map_or(0, |line| line.entry.position.to_string().len());
    let taken =
        FIXED_WIDTH + about_widths.fold("ABOUT".len(), usize::max) + 2 * last.saturating_sub(4);
    let width = LINE_WIDTH.saturating_sub(taken).max(MIN_TEXT_WIDTH);
    let mut day = None;
    for TimelineRow {
        about,
        entry,
        count,
        ..
    } in lines
    {
        if let Some(date) = entry.time.map(|time| time.date_naive())
            && day.replace(date).is_some_and(|before| before != date)
        {
            table.row(["", "", "", "", &format!("On {date}:")]);
        }
        let (because, verb) = match entry.cause {
            None => (String::new(), "saw"),
            Some(Cause::Timer) => ("timer".to_owned(), "did"),
            Some(Cause::Record(position)) => (format!("of {position}"), "did"),
        };
        let mut what = entry.text.clone();
        what.extend(entry.outcome.iter().map(|outcome| format!(" -> {outcome}")));
        if *count > 1 {
            what += &format!(" ({count} times)");
        }
        let mut rows = wrap(&what, width).into_iter();
        table.row([
            entry.position.to_string(),
            (entry.time).map_or(UNKNOWN.to_owned(), |time| time.format("%T").to_string()),
            about.clone(),
            because,
            format!("{verb} {}", rows.next().unwrap_or_default()),
        ]);
        rows.for_each(|row| table.row(["", "", "", "", &format!("    {row}")]));
    }
    table
}

/// Sanitises and wraps text. A word that is too long stays whole, so that a name can be copied.
fn wrap(text: &str, width: usize) -> Vec<String> {
    match Vec::from_iter(safe_line(text).split_whitespace()).join(" ") {
        text if text.is_empty() => Vec::new(),
        text => wrap_lines(&text, width, ""),
    }
}

fn durations_table(shown: &[&JobSummary], others: &[&JobSummary]) -> Table {
    let mut table = Table::new([
        "TIME OF",
        "QUEUED",
        "STARTING",
        "RUNNING",
        "COLLECTING",
        "END",
    ])
    .right(1..5);
    let mut row = |about: String, parts: [Option<f64>; 4], end: String| {
        table.row([about].into_iter().chain(parts.map(duration)).chain([end]));
    };
    for job in shown {
        row(
            job.about.clone(),
            job.seconds.parts(),
            phase_text(&job.summary, ""),
        );
    }
    if !others.is_empty() {
        let sum = |part: usize| others.iter().map(|job| job.seconds.parts()[part]).sum();
        row(
            format!("{} others", others.len()),
            [0, 1, 2, 3].map(sum),
            String::new(),
        );
    }
    table
}

fn duration(seconds: Option<f64>) -> String {
    match seconds {
        None => UNKNOWN.to_owned(),
        Some(seconds @ ..60.0) => format!("{seconds:.1}s"),
        Some(seconds) => Span::seconds(seconds.round() as u64).to_string(),
    }
}
