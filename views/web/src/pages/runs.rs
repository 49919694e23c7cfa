//! The pages of all Scenarios, of one, and of a Run.

use std::collections::BTreeMap;

use benchfold_events::{Kind, Phase, Run};
use benchfold_report::history::MAX_EARLIER_RUNS;
use benchfold_report::html::{RenderOptions, article, history, time};
use benchfold_report::jobs::reason_and_message;
use benchfold_report::plot::sparkline;
use benchfold_report::quantity::Quantity;
use benchfold_report::{Badge, Report};
use benchfold_text::safe_line;
use itertools::Itertools;
use maud::{Markup, html};

use super::layout::{Page, PageContext, link, table};
use crate::log_index::{ObjectHistory, ObjectState};

const MAX_TREND_RUNS: usize = 30;
const MAX_ROWS: usize = 200;
const MAX_PLOTS: usize = 24;
const DOWNLOADS: [(&str, &str); 5] = [
    ("HTML", "html"),
    ("Markdown", "md"),
    ("CSV", "csv"),
    ("JUnit", "xml"),
    ("JSON", "json"),
];

/// The Scenario of one name, and all Runs under that name. Either may be missing.
#[derive(Default)]
struct ScenarioRuns<'a> {
    scenario: Option<ObjectState<'a>>,
    /// Oldest first.
    runs: Vec<ObjectState<'a>>,
}

type RunsByScenario<'a> = BTreeMap<(&'a str, &'a str), ScenarioRuns<'a>>;

fn group_by_scenario<'a>(
    context: &PageContext<'a>,
    is_wanted: impl Fn(&ObjectHistory) -> bool,
) -> RunsByScenario<'a> {
    let mut scenarios = RunsByScenario::new();
    let is_member =
        |it: &ObjectHistory| matches!(it.kind, Kind::Scenario | Kind::Run) && is_wanted(it);
    for it in context.state.objects(is_member) {
        let group = scenarios.entry((&it.history.namespace, &it.history.scenario));
        match it.history.kind {
            Kind::Run => group.or_default().runs.push(it),
            _ => group.or_default().scenario = Some(it),
        }
    }
    scenarios
}

impl ScenarioRuns<'_> {
    fn last_runs(&self, limit: usize) -> Vec<Run> {
        let last = self.runs.iter().tail(limit);
        last.filter_map(|it| it.run()).collect()
    }

    /// Why the Scenario, or else its latest Run, is waiting or has failed.
    fn explanation(&self) -> Option<String> {
        let object = self.scenario.or(self.runs.last().copied())?.object()?;
        let status = object.common()?;
        status.reason.map(|_| safe_line(reason_and_message(status)))
    }

    fn deleted_note(&self, context: &PageContext) -> Markup {
        let is_deleted =
            !context.state.is_local() && self.scenario.is_some_and(ObjectState::is_deleted);
        html! { @if is_deleted { " " span.muted { "deleted" } } }
    }
}

/// The report of the last Run that ended with results, or else of the last Run.
fn last_measured(mut runs: Vec<Run>) -> Option<Report> {
    let has_ended = |run: &Run| {
        let mut status = run.status.iter();
        status.any(|it| it.common.phase.is_final() && !it.summary.results.is_empty())
    };
    let last = runs.iter().rposition(has_ended);
    runs.truncate(last.map_or(runs.len(), |it| it + 1));
    Some(Report::from_run(runs.pop()?, Vec::new(), runs))
}

fn status_cells(run: &Run) -> Markup {
    let status = run.status.as_ref();
    html! {
        td { (Badge::from(status.map_or(Phase::Pending, |it| it.common.phase))) }
        td { @if let Some(it) = status.and_then(|it| it.judgement.verdict) { (Badge::from(it)) } }
        td.number { @if let Some(status) = status { (safe_line(&status.progress.jobs)) } }
    }
}

pub(super) fn overview(context: &PageContext) -> Option<Page> {
    let scenarios = group_by_scenario(context, |_| true);
    let row = |(namespace, name): (&str, &str), group: &ScenarioRuns| {
        let runs = group.last_runs(MAX_TREND_RUNS);
        let latest = group.runs.last().zip(runs.last());
        let latest = latest.map(|(object, run)| (object.history, status_cells(run)));
        let report = last_measured(runs);
        let href = context.link("scenario", &format!("{namespace}/{name}"));
        html! {
            tr {
                td {
                    a href=(href) { b { (safe_line(name)) } } (group.deleted_note(context))
                    div.muted { (safe_line(namespace)) }
                }
                @match latest {
                    Some((history, cells)) => {
                        td { (context.anchor(history)) div.muted { (time(history.created)) } }
                        (cells)
                    }
                    None => td.muted colspan="4" { "None yet" },
                }
                @match report.as_ref().and_then(Report::trend) {
                    Some((name, result, means)) => {
                        td.number {
                            (safe_line(Quantity::new(result.mean, &result.unit)))
                            div.muted { (safe_line(name)) }
                        }
                        td { @if means.len() > 1 { (sparkline(&means)) } }
                    }
                    None => td colspan="2" {},
                }
            }
            @if let Some(explanation) = group.explanation() {
                tr.more { td {} td.muted colspan="6" { (explanation) } }
            }
        }
    };
    let headings = [
        "Scenario",
        "Latest Run",
        "Phase",
        "Verdict",
        ">Jobs",
        ">Result",
        "Trend",
    ];
    let content = html! {
        h1 { "Scenarios" }
        @if scenarios.is_empty() {
            p.card {
                "No Scenario so far. Apply one to the cluster, or keep a local Run with "
                code { "benchfold run FILE --log DIR" } "."
            }
        } @else {
            (table(&headings, html! { @for (id, group) in &scenarios { (row(*id, group)) } }))
        }
    };
    Some(Page::new("Scenarios", content))
}

pub(super) fn scenario(context: &PageContext) -> Option<Page> {
    let mut scenarios = group_by_scenario(context, |it| context.id_is(&it.namespace, &it.scenario));
    let ((namespace, name), group) = scenarios.pop_first()?;
    let runs = group.last_runs(MAX_EARLIER_RUNS + 1);
    let rows = html! {
        @for (object, run) in group.runs.iter().rev().zip(runs.iter().rev()) {
            tr {
                td.name { (context.anchor(object.history)) }
                td { (time(run.meta.created)) }
                (status_cells(run))
                td { @if let Some(status) = &run.status {
                    @match status.common.reason {
                        Some(_) => (safe_line(reason_and_message(&status.common))),
                        None => (safe_line(&status.judgement.verdict_cause)),
                    }
                } }
            }
        }
    };
    let count = runs.len();
    let history = last_measured(runs).and_then(|it| history(&it));
    let content = html! {
        h1 { "Scenario " (safe_line(name)) (group.deleted_note(context)) }
        p.muted { "In namespace " (safe_line(namespace)) "." }
        @if let Some(it) = group.scenario {
            nav { a href=(context.link("object", &it.history.uid.to_string())) { "Manifest" } }
        }
        @if let Some(explanation) = group.explanation() { p.card.doubtful { (explanation) } }
        @if let Some(history) = history { (history) }
        @if count > 0 {
            h2 { "Runs" @if count < group.runs.len() { " (the last " (count) ")" } }
            (table(&["Run", "Created", "Phase", "Verdict", ">Jobs", "Cause"], rows))
        }
    };
    Some(Page::new(&format!("Scenario {name}"), content))
}

pub(super) fn report(context: &PageContext) -> Option<Report> {
    let run = context.find(Kind::Run)?;
    context.state.report(run, MAX_EARLIER_RUNS)
}

pub(super) fn run(context: &PageContext) -> Option<Page> {
    let (history, report) = (context.find(Kind::Run)?.history, report(context)?);
    let (first, last) = history.span()?;
    let scenario = format!("{}/{}", history.namespace, history.scenario);
    let links = html! {
        nav aria-label="This Run" {
            a href=(context.link("scenario", &scenario)) { "Scenario " (safe_line(&history.scenario)) }
            a href=(context.link("object", &history.uid.to_string())) { "Manifest" }
            a href=(link("events", "", Some(first))) { "First event" }
            a href=(link("events", "", Some(last))) { "Last event" }
            span.muted { "Download" }
            @for (name, extension) in DOWNLOADS {
                a href=(context.link(&format!("report.{extension}"), context.id())) { (name) }
            }
        }
    };
    let options = RenderOptions {
        max_rows: MAX_ROWS,
        max_plots: MAX_PLOTS,
        now: context.state.summary().and_then(|it| it.at),
    };
    Some(Page::new(&report.title(), article(&report, options, links)))
}
