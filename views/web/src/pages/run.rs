//! The page of a Run.

use benchfold_events::Kind;
use benchfold_report::history::MAX_EARLIER_RUNS;
use benchfold_report::html::{RenderOptions, article};
use benchfold_report::{Report, Statistic, View};
use benchfold_text::safe_line;
use maud::{Markup, html};

use super::layout::{PageContext, link};
use crate::frame::{Page, Sources, address};

const MAX_ROWS: usize = 200;
pub(super) const MAX_PLOTS: usize = 24;
const DOWNLOADS: [(&str, &str); 6] = [
    ("HTML", "html"),
    ("Markdown", "md"),
    ("CSV", "csv"),
    ("Summary CSV", "summary.csv"),
    ("JUnit", "xml"),
    ("JSON", "json"),
];

/// With the part of the query that does not fit it, if any.
pub(super) fn report(context: &PageContext) -> Option<(Report, Option<String>)> {
    let mut report = context
        .state
        .report(context.find(Kind::Run)?, MAX_EARLIER_RUNS)?;
    let given = |text: &String| Some(text.clone()).filter(|it| !it.is_empty());
    let view = View {
        metrics: Vec::from_iter(given(&context.query.metric)),
        statistic: context.query.statistic,
        columns: given(&context.query.columns),
    };
    let misfit = report.select(&view).err();
    Some((report, misfit))
}

pub(super) fn page(context: &PageContext) -> Option<Page> {
    let (history, (report, misfit)) = (context.find(Kind::Run)?.summary, report(context)?);
    let (query, scenario) = (
        &context.query,
        format!("{}/{}", history.namespace, history.scenario),
    );
    let (at, statistic) = (
        query.at.map(|it| it.to_string()).unwrap_or_default(),
        query.statistic.name(),
    );
    let view = [
        ("id", context.id()),
        ("at", &at),
        ("metric", &query.metric),
        ("statistic", statistic),
        ("columns", &query.columns),
    ];
    let links = html! {
        nav aria-label="This Run" {
            a href=(context.link("scenario", &scenario)) { "Scenario " (safe_line(&history.scenario)) }
            @if context.sources == Sources::Both {
                a href=(address("compare.html", &[("run", context.id())])) { "Against another Run" }
            }
            a href=(context.link("object", &history.uid.to_string())) { "Manifest" }
            @if let Some((first, last)) = context.state.span(history.uid) {
                a href=(link("events", "", Some(first))) { "First event" }
                a href=(link("events", "", Some(last))) { "Last event" }
            }
            span.muted { "Download" }
            @for (name, extension) in DOWNLOADS {
                a href=(address(&format!("report.{extension}"), &view)) { (name) }
            }
        }
        (view_form(context, &report))
        @if let Some(it) = misfit { p.card.doubtful { (safe_line(it)) } }
    };
    let options = RenderOptions {
        max_rows: MAX_ROWS,
        max_plots: MAX_PLOTS,
        now: context.state.time(),
    };
    Some(Page::new(&report.title(), article(&report, options, links)))
}

fn view_form(context: &PageContext, report: &Report) -> Markup {
    let query = &context.query;
    html! {
        details #view {
            summary { "Choose what it shows" }
            form.controls action="run" {
                input type="hidden" name="id" value=(context.id());
                @if let Some(at) = query.at { input type="hidden" name="at" value=(at); }
                label.wide { "Metric, with * for any text" input name="metric" value=(query.metric); }
                label { "Statistic" select name="statistic" { @for it in Statistic::ALL {
                    option selected[it == query.statistic] { (it.name()) }
                } } }
                label { "Columns" select name="columns" {
                    option value="" { "none" }
                    @for it in report.column_choices() { option value=(it) selected[it == query.columns] { (it) } }
                } }
                button { "Show" }
            }
        }
    }
}
