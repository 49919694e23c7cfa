//! The pages of all Scenarios, and of one.

use std::collections::BTreeMap;

use benchfold_events::{Kind, Phase, Run};
use benchfold_machine::ObjectSummary;
use benchfold_report::history::MAX_EARLIER_RUNS;
use benchfold_report::html::{history, time};
use benchfold_report::jobs::{job_counts, reason_and_message};
use benchfold_report::plot::sparkline;
use benchfold_report::quantity::Quantity;
use benchfold_report::{Badge, Report};
use benchfold_text::safe_line;
use itertools::Itertools;
use maud::{Markup, html};

use super::layout::PageContext;
use super::run::MAX_PLOTS;
use crate::frame::{Page, table};
use crate::log_index::ObjectState;

const MAX_TREND_RUNS: usize = 30;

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
    is_wanted: impl Fn(&ObjectSummary) -> bool,
) -> RunsByScenario<'a> {
    let mut scenarios = RunsByScenario::new();
    let is_member =
        |it: &ObjectSummary| matches!(it.kind, Kind::Scenario | Kind::Run) && is_wanted(it);
    for it in context.state.objects(is_member) {
        let group = scenarios.entry((&it.summary.namespace, &it.summary.scenario));
        match it.summary.kind {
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

/// The `bisect` command's Runs have their Scenario's name, but no verdict and no results to follow.
fn is_bisection(run: &Run) -> bool {
    run.spec.get().is_ok_and(|it| it.scenario.bisect.is_some())
}

/// The report of the last Run that ended with results, or else of the last Run.
fn last_measured(mut runs: Vec<Run>) -> Option<Report> {
    runs.retain(|it| !is_bisection(it));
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
        td { @if let Some(status) = status { (job_counts(status)) } }
    }
}

pub(super) fn all(context: &PageContext) -> Option<Page> {
    Some(Page::new(
        "Scenarios",
        html! { h1 { "Scenarios" } (list(context)) },
    ))
}

pub(super) fn list(context: &PageContext) -> Markup {
    let scenarios = group_by_scenario(context, |_| true);
    let headings = [
        "Scenario", "Run", "Phase", "Verdict", "Jobs", ">Result", "Trend",
    ];
    html! {
        @if scenarios.is_empty() {
            p.card {
                "No Scenario so far. Apply one to the cluster, or keep a local Run with "
                code { "benchfold run FILE --log DIR" } "."
            }
        } @else {
            (table(&headings, html! { @for (id, group) in &scenarios { (rows(context, *id, group)) } }))
        }
    }
}

/// A row for the last Run that came to an outcome, and one for the latest if that is another. Each
/// holds the facts of its own Run alone.
fn rows(context: &PageContext, (namespace, name): (&str, &str), group: &ScenarioRuns) -> Markup {
    let has_outcome = |it: &ObjectState| {
        matches!(it.summary.phase, Phase::Succeeded | Phase::Failed)
            && !it.run().as_ref().is_some_and(is_bisection)
    };
    let latest = group.runs.len().checked_sub(1);
    let shown = group
        .runs
        .iter()
        .rposition(has_outcome)
        .into_iter()
        .chain(latest)
        .dedup();
    let mut cells = shown.filter_map(|index| run_cells(context, &group.runs[..=index]));
    html! {
        tr {
            td.first {
                a href=(context.link("scenario", &format!("{namespace}/{name}"))) { b { (safe_line(name)) } }
                (group.deleted_note(context))
                div.muted { (safe_line(namespace)) }
            }
            (cells.next().unwrap_or(html! { td.muted colspan="6" { "None yet" } }))
        }
        @for cells in cells { tr.more { td {} (cells) } }
        @if let Some(explanation) = group.explanation() {
            tr.more { td {} td.muted colspan="6" { (explanation) } }
        }
    }
}

/// Of the last of `runs`.
fn run_cells(context: &PageContext, runs: &[ObjectState]) -> Option<Markup> {
    let (object, earlier) = runs.split_last()?;
    let run = object.run()?;
    let (status, is_final) = (status_cells(&run), object.summary.phase.is_final());
    let earlier = earlier
        .iter()
        .tail(MAX_TREND_RUNS - 1)
        .filter_map(|it| it.run());
    let report = is_final.then(|| Report::from_run(run, Vec::new(), earlier.collect()));
    Some(html! {
        td { (context.anchor(object.summary)) div.muted { (time(object.summary.created)) } }
        (status)
        @match report.as_ref().and_then(Report::trend) {
            Some((name, result, means)) => {
                td.number {
                    (safe_line(Quantity::new(result.mean, &result.unit)))
                    div.muted.metric { (safe_line(name)) }
                }
                td { (sparkline(&means)) }
            }
            None => td colspan="2" {},
        }
    })
}

pub(super) fn one(context: &PageContext) -> Option<Page> {
    let mut scenarios = group_by_scenario(context, |it| context.id_is(&it.namespace, &it.scenario));
    let ((namespace, name), group) = scenarios.pop_first()?;
    let runs = group.last_runs(MAX_EARLIER_RUNS + 1);
    let rows = html! {
        @for (object, run) in group.runs.iter().rev().zip(runs.iter().rev()) {
            tr {
                td.name { (context.anchor(object.summary)) }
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
    let history = last_measured(runs).and_then(|it| history(&it, MAX_PLOTS));
    let content = html! {
        h1 { "Scenario " (safe_line(name)) (group.deleted_note(context)) }
        p.muted { "In namespace " (safe_line(namespace)) "." }
        @if let Some(it) = group.scenario {
            nav { a href=(context.link("object", &it.summary.uid.to_string())) { "Manifest" } }
        }
        @if let Some(explanation) = group.explanation() { p.card.doubtful { (explanation) } }
        @if let Some(history) = history { (history) }
        @if count > 0 {
            h2 { "Runs" @if count < group.runs.len() { " (the last " (count) ")" } }
            (table(&["Run", "Created", "Phase", "Verdict", "Jobs", "Cause"], rows))
        }
    };
    Some(Page::new(&format!("Scenario {name}"), content))
}
