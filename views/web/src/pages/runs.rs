//! The pages of all Scenarios, of one, and of a Run.

use std::collections::BTreeMap;

use benchfold_events::{Kind, Phase, Run};
use benchfold_report::history::MOST_RUNS;
use benchfold_report::html::{Extent, article, history, time};
use benchfold_report::jobs::explain;
use benchfold_report::plot::spark;
use benchfold_report::quantity::Quantity;
use benchfold_report::{Mark, Report};
use benchfold_text::safe_line;
use maud::{Markup, html};

use super::layout::{Page, Visit, link, table};
use crate::log_index::{Life, Sighting};

const RUNS_IN_A_TREND: usize = 30;
const MOST_ROWS: usize = 200;
const MOST_PLOTS: usize = 24;
const DOWNLOADS: [(&str, &str); 5] = [
    ("HTML", "html"),
    ("Markdown", "md"),
    ("CSV", "csv"),
    ("JUnit", "xml"),
    ("JSON", "json"),
];

/// The Scenario of one name, and all Runs under that name. Either may be missing.
#[derive(Default)]
struct Family<'a> {
    scenario: Option<Sighting<'a>>,
    /// Oldest first.
    runs: Vec<Sighting<'a>>,
}

type Families<'a> = BTreeMap<(&'a str, &'a str), Family<'a>>;

fn families<'a>(visit: &Visit<'a>, is_wanted: impl Fn(&Life) -> bool) -> Families<'a> {
    let mut families = Families::new();
    let is_member = |it: &Life| matches!(it.kind, Kind::Scenario | Kind::Run) && is_wanted(it);
    for it in visit.moment.objects(is_member) {
        let family = families.entry((&it.life.namespace, &it.life.family));
        match it.life.kind {
            Kind::Run => family.or_default().runs.push(it),
            _ => family.or_default().scenario = Some(it),
        }
    }
    families
}

impl Family<'_> {
    fn last_runs(&self, most: usize) -> Vec<Run> {
        let last = &self.runs[self.runs.len().saturating_sub(most)..];
        last.iter().filter_map(|it| it.run()).collect()
    }

    /// Why it waits or has failed.
    fn trouble(&self) -> Option<String> {
        let object = self.scenario.or(self.runs.last().copied())?.object()?;
        let status = object.standing()?;
        status.reason.map(|_| safe_line(explain(status)))
    }

    fn deletion(&self, visit: &Visit) -> Markup {
        let is_deleted = !visit.moment.is_local() && self.scenario.is_some_and(Sighting::is_gone);
        html! { @if is_deleted { " " span.muted { "deleted" } } }
    }
}

/// Of the last of `runs` that has ended with results, or else of the last.
fn last_measured(mut runs: Vec<Run>) -> Option<Report> {
    let has_ended = |run: &Run| {
        let mut status = run.status.iter();
        status.any(|it| it.standing.phase.is_final() && !it.summary.results.is_empty())
    };
    runs.truncate(
        runs.iter()
            .rposition(has_ended)
            .map_or(runs.len(), |it| it + 1),
    );
    Some(Report::of_run(runs.pop()?, Vec::new(), runs))
}

/// Its phase, its verdict and its jobs.
fn standing_cells(run: &Run) -> Markup {
    let status = run.status.as_ref();
    html! {
        td { (Mark::from(status.map_or(Phase::Pending, |it| it.standing.phase))) }
        td { @if let Some(it) = status.and_then(|it| it.judgement.verdict) { (Mark::from(it)) } }
        td.number { @if let Some(status) = status { (safe_line(&status.progress.jobs)) } }
    }
}

pub(super) fn overview(visit: &Visit) -> Option<Page> {
    let families = families(visit, |_| true);
    let row = |(namespace, name): (&str, &str), family: &Family| {
        let runs = family.last_runs(RUNS_IN_A_TREND);
        let latest = family.runs.last().zip(runs.last());
        let latest = latest.map(|(seen, run)| (seen.life, standing_cells(run)));
        let report = last_measured(runs);
        let href = visit.link("scenario", &format!("{namespace}/{name}"));
        html! {
            tr {
                td {
                    a href=(href) { b { (safe_line(name)) } } (family.deletion(visit))
                    div.muted { (safe_line(namespace)) }
                }
                @match latest {
                    Some((life, cells)) => {
                        td { (visit.anchor(life)) div.muted { (time(life.created)) } }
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
                        td { @if means.len() > 1 { (spark(&means)) } }
                    }
                    None => td colspan="2" {},
                }
            }
            @if let Some(trouble) = family.trouble() {
                tr.more { td {} td.muted colspan="6" { (trouble) } }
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
        @if families.is_empty() {
            p.card {
                "No Scenario so far. Apply one to the cluster, or keep a local Run with "
                code { "benchfold run FILE --log DIR" } "."
            }
        } @else {
            (table(&headings, html! { @for (id, family) in &families { (row(*id, family)) } }))
        }
    };
    Some(Page::new("Scenarios", content))
}

pub(super) fn scenario(visit: &Visit) -> Option<Page> {
    let mut families = families(visit, |it| visit.names(&it.namespace, &it.family));
    let ((namespace, name), family) = families.pop_first()?;
    let runs = family.last_runs(MOST_RUNS + 1);
    let rows = html! {
        @for (seen, run) in family.runs.iter().rev().zip(runs.iter().rev()) {
            tr {
                td.name { (visit.anchor(seen.life)) }
                td { (time(run.meta.created)) }
                (standing_cells(run))
                td { @if let Some(status) = &run.status {
                    @match status.standing.reason {
                        Some(_) => (safe_line(explain(&status.standing))),
                        None => (safe_line(&status.judgement.verdict_cause)),
                    }
                } }
            }
        }
    };
    let count = runs.len();
    let history = last_measured(runs).and_then(|it| history(&it));
    let content = html! {
        h1 { "Scenario " (safe_line(name)) (family.deletion(visit)) }
        p.muted { "In namespace " (safe_line(namespace)) "." }
        @if let Some(it) = family.scenario {
            nav { a href=(visit.link("object", &it.life.uid.to_string())) { "Manifest" } }
        }
        @if let Some(trouble) = family.trouble() { p.card.doubtful { (trouble) } }
        @if let Some(history) = history { (history) }
        @if count > 0 {
            h2 { "Runs" @if count < family.runs.len() { " (the last " (count) ")" } }
            (table(&["Run", "Created", "Phase", "Verdict", ">Jobs", "Cause"], rows))
        }
    };
    Some(Page::new(&format!("Scenario {name}"), content))
}

pub(super) fn report(visit: &Visit) -> Option<Report> {
    visit.moment.report(visit.named(Kind::Run)?, MOST_RUNS)
}

pub(super) fn run(visit: &Visit) -> Option<Page> {
    let (life, report) = (visit.named(Kind::Run)?.life, report(visit)?);
    let (first, last) = life.span()?;
    let scenario = format!("{}/{}", life.namespace, life.family);
    let links = html! {
        nav aria-label="This Run" {
            a href=(visit.link("scenario", &scenario)) { "Scenario " (safe_line(&life.family)) }
            a href=(visit.link("object", &life.uid.to_string())) { "Manifest" }
            a href=(link("events", "", Some(first))) { "First event" }
            a href=(link("events", "", Some(last))) { "Last event" }
            span.muted { "Download" }
            @for (name, extension) in DOWNLOADS {
                a href=(visit.link(&format!("report.{extension}"), visit.id())) { (name) }
            }
        }
    };
    let extent = Extent {
        rows: MOST_ROWS,
        plots: MOST_PLOTS,
        now: visit.moment.telling().and_then(|it| it.at),
    };
    Some(Page::new(&report.title(), article(&report, extent, links)))
}
