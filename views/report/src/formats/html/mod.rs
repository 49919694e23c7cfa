//! A report as HTML: a file of its own, or a part of the web page. The templates escape all text.

mod adaptive;
mod figures;
mod timeline;
mod trends;

use base64::prelude::{BASE64_STANDARD, Engine};
use benchfold_events::Time;
use benchfold_text::safe_line;
use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, Render, html};
use ring::digest::{SHA256, digest};

use crate::data::results::{StepResults, most_important_first};
use crate::data::view::Statistic;
use crate::data::{Report, verdict};
use crate::values::badge::Badge;
use crate::values::grid::{Cell, Grid, Heading};
use figures::{OPEN_PLOTS, folded_gallery, shown_note};
pub use trends::history;

/// The style sheet of the report and the web page.
pub const STYLE: &str = concat!(
    include_str!("style.css"),
    include_str!("../../plot/style.css")
);
/// A file starts with so many rows and plots for each step, and halves them until it fits.
const MAX_ROWS: usize = 4000;
const MAX_PLOTS: usize = 100;
const MAX_FAILURES: usize = 50;
const MAX_BYTES: usize = 4_000_000;

/// How much of a report is rendered.
#[derive(Clone, Copy)]
pub struct RenderOptions {
    /// The most rows in a table or list.
    pub max_rows: usize,
    /// The most plots for a step.
    pub max_plots: usize,
    /// Where the bars of unfinished jobs end.
    pub now: Option<Time>,
}

pub(crate) fn file(reports: &[Report]) -> Markup {
    let hash = BASE64_STANDARD.encode(digest(&SHA256, STYLE.as_bytes()));
    let policy = format!("default-src 'none'; style-src 'sha256-{hash}'; base-uri 'none'");
    let head = html! {
        meta http-equiv="Content-Security-Policy" content=(policy);
        style { (PreEscaped(STYLE)) }
    };
    let title = reports.iter().map(Report::title).join(", ");
    let steps = Vec::from_iter(reports.iter().map(Report::steps));
    let (mut max_rows, mut max_plots) = (MAX_ROWS, MAX_PLOTS);
    loop {
        let options = RenderOptions {
            max_rows,
            max_plots,
            now: None,
        };
        let body = html! {
            main { @for (it, steps) in reports.iter().zip(&steps) { (sections(it, steps, options, html! {})) } }
            footer.muted { "Made by Benchfold " (env!("CARGO_PKG_VERSION")) "." }
        };
        let file = document(&title, head.clone(), body);
        if file.0.len() <= MAX_BYTES || max_rows == 0 {
            return file;
        }
        // A plot may be as large as a thousand rows, so plots go first.
        if max_plots <= OPEN_PLOTS {
            max_rows /= 2;
        }
        if max_plots > OPEN_PLOTS || max_rows < MAX_FAILURES {
            max_plots /= 2;
        }
    }
}

/// A whole HTML document.
pub fn document(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (safe_line(title)) " · Benchfold" }
                (head)
            }
            body { (body) }
        }
    }
}

/// One report, with `links` under its title.
pub fn article(report: &Report, options: RenderOptions, links: Markup) -> Markup {
    sections(report, &report.steps(), options, links)
}

fn sections(
    report: &Report,
    steps: &[StepResults],
    options: RenderOptions,
    links: Markup,
) -> Markup {
    let (history, provenance) = (
        trends::plots(report, steps, options.max_plots),
        report.provenance(),
    );
    let are_failures_expected = report.expects_failures();
    html! {
        article {
            h1 { (safe_line(report.title())) " " (report.badge()) }
            p.muted {
                (safe_line(report.outcome("Its work"))) " Created " (time(report.meta().created))
                " in namespace " (safe_line(&report.meta().namespace)) "."
            }
            (links)
            @for caveat in report.caveats() { p.card.doubtful { (safe_line(caveat)) } }
            @if let Some(it) = report.artifacts() { p { "Artifacts: " (link(it, it)) } }
            (judgement(report, options))
            @if let Some(it) = report.bisection() {
                section.card.(report.badge().tone.class()) { p { (safe_line(it.conclusion())) } }
                (figures::bisection(&it))
                (it.grid())
            }
            @if !are_failures_expected { (failures(report, options)) }
            @if let Some((title, lines)) = report.findings() {
                section.card.best {
                    h2 { (safe_line(title)) }
                    ul { @for line in lines.iter().take(options.max_rows) { li { (safe_line(line)) } } }
                    @if lines.len() > options.max_rows { p.muted { "And " (lines.len() - options.max_rows) " more." } }
                }
            }
            (adaptive::plots(report, options.max_plots))
            @if are_failures_expected { (failures(report, options)) }
            @if let Some(changes) = figures::changes(steps) { (changes) }
            @for it in steps { (step(report, it, options)) }
            @if let Some(history) = history { h2 { "History" } (history) }
            @if !provenance.is_empty() {
                h2 { "Nodes, images and disruptions" }
                ul { @for line in provenance.iter().take(options.max_rows) { li { (safe_line(line)) } } }
            }
            (jobs(report, options))
        }
    }
}

fn judgement(report: &Report, options: RenderOptions) -> Markup {
    let judgement = &report.status.judgement;
    let unmet = verdict::unmet(judgement);
    html! {
        @if let Some(found) = judgement.verdict {
            section.card.(Badge::from(found).tone.class()) {
                h2 {
                    "Verdict " (found)
                    @if let Some(score) = verdict::score(judgement) { " " span.muted { (score) } }
                }
                p { (safe_line(&judgement.verdict_cause)) }
                @if let Some(objectives) = verdict::objectives(judgement, &report.objectives) { (objectives) }
                @if verdict::adds_to_cause(&unmet) {
                    details #unmet {
                        summary { "Checks that did not pass: " (unmet.len()) (shown_note(options.max_rows, unmet.len())) }
                        ul {
                            @for check in unmet.iter().take(options.max_rows) {
                                li { (Badge::from(check.result)) " " (safe_line(&check.message)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn failures(report: &Report, options: RenderOptions) -> Markup {
    let (failures, limit) = (report.failures(), options.max_rows.min(MAX_FAILURES));
    html! {
        @for failure in failures.iter().take(limit) {
            section.card.(if report.expects_failures() { "neutral" } else { "bad" }) {
                h2 { "Failed: " (safe_line(failure.title())) }
                p { (safe_line(&failure.cause)) }
                @if !failure.output.is_empty() { pre tabindex="0" { (failure.output) } }
                @if let Some(it) = failure.artifacts { p { "Artifacts: " (link(it, it)) } }
            }
        }
        @if let Some(hidden @ 1..) = failures.len().checked_sub(limit) {
            p { "Kinds of failure not shown: " (hidden) "." }
        }
    }
}

fn step(report: &Report, step: &StepResults, options: RenderOptions) -> Markup {
    let (grid, note) = step.grid(options.max_rows);
    // A single value is not worth a plot.
    // A search's cells lie on no line, and it has plots of its own.
    let metrics = step.metrics().filter(|_| report.spec.search.is_none());
    let mut metrics = Vec::from_iter(metrics.filter(|it| it.len() > 1 || it[0].result.count > 1));
    if metrics.len() > options.max_plots {
        metrics = most_important_first(metrics.into_iter());
    }
    let plots = metrics.iter().map(|rows| figures::metric(report, rows));
    html! {
        h2 {
            "Step " (safe_line(step.name))
            @if !metrics.is_empty() { " " span.muted { @match step.selection.statistic {
                Statistic::Mean => "samples, their mean and its 95% interval",
                other => { "samples and their " (other.name()) }
            } } }
        }
        (folded_gallery(&format!("plots-{}", step.name), plots, options.max_plots))
        @if let Some(note) = note { p.muted { (note) } }
        (grid)
    }
}

fn jobs(report: &Report, options: RenderOptions) -> Markup {
    html! {
        @if let Some(timeline) = timeline::plot(report, options.now) {
            h2 { "Jobs" }
            (timeline)
            details #jobs {
                summary { "Each job" (shown_note(options.max_rows, report.jobs.len())) }
                (report.job_grid(options.max_rows))
            }
        }
    }
}

/// A link to a folder or an S3 prefix. A status could name anything, so no other scheme is linked.
fn link(place: &str, text: &str) -> Markup {
    let escaped = place
        .replace('%', "%25")
        .replace('#', "%23")
        .replace('?', "%3F");
    let address = match place.starts_with("s3://") {
        true => escaped,
        false => format!("file:///{}", escaped.trim_start_matches(['/', '\\'])),
    };
    html! { a href={ (safe_line(address)) "/" } { (safe_line(text)) } }
}

/// A `time` element in UTC. It is empty for the epoch, which means that the time is missing.
pub fn time(time: Time) -> Markup {
    html! {
        @if time != Time::UNIX_EPOCH {
            time datetime=(time.to_rfc3339()) { (time.format("%F %T UTC")) }
        }
    }
}

impl Render for Badge {
    fn render(&self) -> Markup {
        html! { span.mark.(self.tone.class()) { (self.label) } }
    }
}

impl Render for Grid {
    fn render(&self) -> Markup {
        let numeric = Vec::from_iter((0..self.headings.len()).map(|it| self.is_numeric(it)));
        // A phone has no room for columns, so there each cell but the first has its own heading.
        let labels = self.headings.iter().enumerate();
        let labels =
            Vec::from_iter(labels.map(|(at, it)| (at > 0).then(|| safe_line(it.as_str()))));
        html! {
            div.table { table {
                thead { tr {
                    @for (heading, numeric) in self.headings.iter().zip(&numeric) {
                        th.number[*numeric] { (safe_line(heading.as_str())) }
                    }
                } }
                tbody { @for row in &self.rows {
                    // A row whose first cell is empty continues the row above.
                    tr.more[row.first() == Some(&Cell::Empty)] { @for (cell, label, heading) in itertools::izip!(row, &labels, &self.headings) {
                        @match cell {
                            Cell::Badge(badge) => td { (badge) },
                            Cell::Number(number) => td.number.value[matches!(heading, Heading::Value(_))] data-label=[label] { (number) },
                            Cell::Empty => td {},
                            Cell::Artifacts(place) => td { (link(place, "files")) },
                            Cell::Text(text) => td data-label=[label] { (text) },
                        }
                    } }
                } }
            } }
        }
    }
}
