//! Prints an explanation for a terminal.

use std::fmt::{self, Display, Formatter};

use benchfold_events::Span;
use benchfold_report::{Table, wrap_lines};
use benchfold_text::{safe, safe_line};
use console::{measure_text_width, style};
use itertools::{Itertools, chain};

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
        let (summary, namespace) = (&self.summary, &self.namespace);
        let phase = phase_text(summary, ": ");
        let title = format!("{} {namespace}/{}{phase}", summary.kind, summary.name);
        write!(f, "{}", style(safe_line(title)).bold())?;
        for line in wrap(&summary.message, LINE_WIDTH) {
            write!(f, "\n{line}")?;
        }
        match summary.deleted {
            Some(time) => write!(f, "\nIt was deleted at {}.", time.format("%F %T UTC"))?,
            None if summary.is_deleted => write!(f, "\nIt was deleted.")?,
            None => {}
        }
        if let count @ 1.. = self.earlier_runs.len() {
            write!(
                f,
                "\n\nEarlier Runs ({count}; `explain run/NAME` tells of each):"
            )?;
            for run in self.earlier_runs.iter().tail(MAX_LISTED_RUNS) {
                let line = format!("{}{}", run.name, phase_text(run, "  "));
                write!(f, "\n  {}", safe_line(line))?;
            }
        }
        writeln!(f)?;
        if let Some(first) = self.timeline.iter().find_map(|line| line.entry.time) {
            write!(f, "\nOn {}:", first.date_naive())?;
        }
        write!(f, "\n{}", timeline_table(&self.timeline))?;
        let (shown, others): (Vec<_>, Vec<_>) = self.jobs.iter().partition(|job| job.in_timeline);
        if let count @ 1.. = others.len() {
            write!(f, "\n({count} more jobs are left out; --all shows them.)")?;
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
    let text = summary.phase.map(|it| phase_and_reason(it, summary.reason));
    text.map_or(String::new(), |text| format!("{separator}{text}"))
}

fn timeline_table(lines: &[TimelineRow]) -> Table {
    let mut table = Table::new(["RECORD", "UTC", "ABOUT", "BECAUSE", "WHAT"]).right([0]);
    let about_widths = lines.iter().map(|line| measure_text_width(&line.about));
    let last = (lines.last()).map_or(0, |it| it.entry.position.to_string().len());
    let taken =
        FIXED_WIDTH + about_widths.fold("ABOUT".len(), usize::max) + 2 * last.saturating_sub(4);
    let width = LINE_WIDTH.saturating_sub(taken).max(MIN_TEXT_WIDTH);
    let mut day = None;
    for line in lines {
        let entry = &line.entry;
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
        if line.count > 1 {
            what += &format!(" ({} times)", line.count);
        }
        let mut rows = wrap(&what, width).into_iter();
        table.row([
            entry.position.to_string(),
            (entry.time).map_or(UNKNOWN.to_owned(), |time| time.format("%T").to_string()),
            line.about.clone(),
            because,
            format!("{verb} {}", rows.next().unwrap_or_default()),
        ]);
        rows.for_each(|row| table.row(["", "", "", "", &format!("    {row}")]));
    }
    table
}

/// Sanitises and wraps text. A word that is too long stays whole, so that a name can be copied.
fn wrap(text: &str, width: usize) -> Vec<String> {
    match safe_line(text).split_whitespace().join(" ") {
        text if text.is_empty() => Vec::new(),
        text => wrap_lines(&text, width, ""),
    }
}

fn durations_table(shown: &[&JobSummary], others: &[&JobSummary]) -> Table {
    let headings = [
        "TIME OF",
        "QUEUED",
        "STARTING",
        "RUNNING",
        "COLLECTING",
        "END",
    ];
    let mut table = Table::new(headings).right(1..5);
    for job in shown {
        let (parts, end) = (job.seconds.parts(), phase_text(&job.summary, ""));
        table.row(chain!([job.about.clone()], parts.map(duration), [end]));
    }
    if !others.is_empty() {
        let sum = |part: usize| duration(others.iter().map(|it| it.seconds.parts()[part]).sum());
        table.row(chain!(
            [format!("{} others", others.len())],
            (0..4).map(sum)
        ));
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
