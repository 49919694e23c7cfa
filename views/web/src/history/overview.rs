//! The front page: what needs a person, and which suites there are.

use std::collections::HashMap;

use benchfold_report::html::time;
use benchfold_report::{Badge, Tone};
use benchfold_results::{Alert, Position, ScopeSummary, Series, StoredRun};
use benchfold_text::safe_line;
use itertools::Itertools;
use maud::{Markup, html};

use super::alert::plots;
use super::context::{Context, Result, is_main};
use super::file::File;
use super::parts::{alert_line, commit_link, day, failure, run_link, scope_name, tone};
use crate::frame::{Sources, table};

const MAX_ALERTS: usize = 10;
const MAX_PLOTS: usize = 2;
/// Of the branches other than the main ones.
const MAX_BRANCHES: usize = 10;
const MAX_NAMES: usize = 3;

struct Suite<'a> {
    summary: &'a ScopeSummary,
    series: Vec<Series>,
    failures: Vec<(Position, StoredRun)>,
    /// Other branches end all the time, so they may fail and fall silent.
    is_watched: bool,
}

pub(crate) fn overview(context: &Context) -> Result<Markup> {
    let alerts = context.alerts(&context.options.filter, false)?;
    // A project may call its main line anything.
    let by_suite = context
        .scopes
        .iter()
        .into_group_map_by(|it| &it.scope.suite);
    let lines = HashMap::<_, _>::from_iter(by_suite.into_iter().filter_map(|(suite, all)| {
        let line = all
            .into_iter()
            .max_by_key(|it| (is_main(&it.scope), it.commits))?;
        Some((suite, &line.scope.branch))
    }));
    let is_watched =
        |it: &&ScopeSummary| is_main(&it.scope) || *lines[&it.scope.suite] == it.scope.branch;
    let (main, others): (Vec<_>, Vec<_>) = context.scopes.iter().partition(is_watched);
    let suites = main
        .into_iter()
        .chain(others.into_iter().take(MAX_BRANCHES))
        .map(|summary| {
            Ok(Suite {
                summary,
                series: context.series(&summary.scope)?,
                failures: context.reader.failures(summary.id)?,
                is_watched: is_watched(&summary),
            })
        });
    let suites = suites.collect::<Result<Vec<_>>>()?;
    let watched = || suites.iter().filter(|it| it.is_watched);
    let failing = Vec::from_iter(watched().filter_map(|it| failing(context, it)));
    let silent = Vec::from_iter(watched().filter_map(silent));
    let counts = [
        (alerts.len(), "open alert"),
        (failing.len(), "failing suite"),
        (silent.len(), "silent suite"),
    ];
    let counts = counts.iter().filter(|it| it.0 > 0);
    let counts = counts
        .map(|(count, what)| format!("{count} {what}{}", if *count == 1 { "" } else { "s" }))
        .join(", ");
    Ok(html! {
        @if suites.is_empty() {
            h1 { "No results so far" }
            p { "Store some with " code { "benchfold history add" } " or " code { "benchfold run --store" } "." }
        } @else {
            @if counts.is_empty() { h1 { "Nothing needs attention" } } @else { h1 { "Needs attention: " (counts) } }
            @for card in failing.iter().chain(&silent) { (card) }
            @for (number, alert) in alerts.iter().take(MAX_ALERTS).enumerate() {
                (alert_card(context, alert, number < MAX_PLOTS)?)
            }
            @if alerts.len() > MAX_ALERTS { p { a href=(File::Alerts) { "All " (alerts.len()) " open alerts" } } }
            h2 { "Suites" }
            (table(&["Suite and branch", "State", ">Series", ">Commits", "Latest commit"], rows(&suites, &alerts)))
            @if let more @ 1.. = context.scopes.len() - suites.len() {
                p.muted { a href=(File::Search) { "Series" } " has the older branches too: " (more) "." }
            }
        }
        @if context.sources == Sources::Files { p.muted { "As of " (time(context.now)) "." } }
    })
}

fn alert_card(context: &Context, alert: &Alert, with_plot: bool) -> Result<Markup> {
    let summary = context.summary(&alert.scope).filter(|_| with_plot);
    Ok(html! {
        section.card.(tone(alert).class()) {
            p { (alert_line(alert)) }
            p.muted {
                (scope_name(&alert.scope)) ": " (alert.kind()) " between "
                (commit_link(&alert.scope, &alert.last_good)) " and "
                (commit_link(&alert.scope, &alert.first_bad)) ", of " (day(alert.time))
            }
            @if let Some(it) = summary { (plots(context, &*context.history(it)?, alert, 1)?) }
        }
    })
}

fn failing(context: &Context, suite: &Suite) -> Option<Markup> {
    let (scope, (_, last)) = (&suite.summary.scope, suite.failures.first()?);
    Some(html! {
        section.card.bad {
            p {
                (Badge::new("Failing", Tone::Bad)) " " a href=(File::Search.of(scope, &[])) { (scope_name(scope)) }
                @if suite.failures.len() > 1 { ", since the commit of " (day(suite.failures.last()?.0.time())) }
            }
            p.muted { (run_link(context.sources, scope, &last.name)) ": " (failure(last)?) }
        }
    })
}

fn silent(suite: &Suite) -> Option<Markup> {
    let stale = Vec::from_iter(suite.series.iter().filter(|it| it.stale));
    let (scope, since) = (
        &suite.summary.scope,
        stale.iter().map(|it| it.reported_at).max()?,
    );
    Some(html! {
        section.card.doubtful {
            p {
                (Badge::new("Silent", Tone::Warning)) " "
                a href=(File::Search.of(scope, &[("state", "silent")])) { (scope_name(scope)) }
                ": no result after " (day(since)) " in " (stale.len()) " of " (suite.series.len()) " series"
            }
            p.muted {
                (safe_line(stale.iter().take(MAX_NAMES).map(|it| &it.name).join(", ")))
                @if stale.len() > MAX_NAMES { ", …" }
            }
        }
    })
}

fn rows(suites: &[Suite], alerts: &[Alert]) -> Markup {
    html! { @for Suite { summary, series, failures, is_watched } in suites {
        @let open = Vec::from_iter(alerts.iter().filter(|it| it.scope == summary.scope));
        tr {
            td { a href=(File::Search.of(&summary.scope, &[])) { (scope_name(&summary.scope)) } }
            td {
                @if let Some(worst) = open.iter().max_by_key(|it| it.verdict) {
                    (Badge::new(&format!("{} open", open.len()), tone(worst))) " "
                }
                @if !failures.is_empty() { (Badge::new("Failing", Tone::Bad)) " " }
                @if *is_watched && series.iter().any(|it| it.stale) { (Badge::new("Silent", Tone::Warning)) }
            }
            td.number data-label="Series" { (series.len()) }
            td.number data-label="Commits" { (summary.commits) }
            td.name data-label="Latest" { (commit_link(&summary.scope, &summary.latest)) " " (day(summary.position.time())) }
        }
    } }
}
