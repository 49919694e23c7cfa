//! The page of all alerts, and that of one.

use benchfold_events::{AlertState, Investigation, MeasuredChange, short_commit};
use benchfold_report::html::time;
use benchfold_report::plot::gallery;
use benchfold_report::quantity::{Quantity, change, interval, percent};
use benchfold_report::{Badge, Tone};
use benchfold_results::{Alert, MovedSeries, ShiftVerdict};
use benchfold_text::safe_line;
use maud::{Markup, html};

use super::context::{Context, Result, ScopeHistory};
use super::file::File;
use super::parts::{
    alert_link, badge, blame, commit_link, day, headline, run_link, scope_name, tone,
};
use super::series::SeriesHistory;
use crate::frame::{Page, table};

const MAX_PLOTS: usize = 5;
/// The series after these are folded away.
const OPEN_ROWS: usize = 20;

pub(super) fn all(context: &Context) -> Result<Page> {
    let alerts = context.alerts(&context.options.filter, true)?;
    let (open, others): (Vec<_>, Vec<_>) = alerts.iter().partition(|it| it.needs_a_person());
    let content = html! {
        h1 { "Alerts" }
        @if open.is_empty() { p.card.good { "No alert needs a person." } } @else { (list(&open)) }
        @if !others.is_empty() { h2 { "Settled ones, and improvements" } (list(&others)) }
    };
    Ok(Page::new("Alerts", content))
}

fn list(alerts: &[&Alert]) -> Markup {
    let rows = html! { @for it in alerts { tr {
        td { (badge(it)) }
        td { (alert_link(it, &headline(it))) }
        td { (scope_name(&it.scope)) }
        td.name { (commit_link(&it.scope, &it.first_bad)) " " (day(it.time)) }
        td {
            @if let Some(blame) = blame(it) { (blame) " " }
            @if let Some(note) = &it.note { q { (safe_line(note)) } }
        }
    } } };
    table(
        &[
            "State",
            "Change",
            "Suite and branch",
            "First seen at",
            "Outcome",
        ],
        rows,
    )
}

pub(super) fn one(context: &Context, id: &str) -> Result<Option<Page>> {
    let mut articles = Vec::new();
    for scope in context.reader.scopes_of_alert(id)? {
        let Some(summary) = context.summary(&scope) else {
            continue;
        };
        let history = context.history(summary)?;
        for alert in history.alerts.iter().filter(|it| it.id == id) {
            articles.push(article(context, &history, alert)?);
        }
    }
    let content = html! { @for article in &articles { (article) } };
    Ok((!articles.is_empty()).then(|| Page::new(&format!("Alert {id}"), content)))
}

/// The plots of an alert's worst series.
pub(super) fn plots(
    context: &Context,
    history: &ScopeHistory,
    alert: &Alert,
    limit: usize,
) -> Result<Markup> {
    let moved = alert.series.iter().take(limit);
    let series = moved.filter_map(|moved| history.series.iter().find(|it| it.name == moved.name));
    let figures = series.map(|it| Ok(SeriesHistory::read(context, history, it)?.figure(alert)));
    Ok(gallery(figures.collect::<Result<Vec<_>>>()?))
}

fn article(context: &Context, history: &ScopeHistory, alert: &Alert) -> Result<Markup> {
    let (open, folded) = alert.series.split_at(alert.series.len().min(OPEN_ROWS));
    Ok(html! {
        article {
            h1 { (headline(alert)) " " (badge(alert)) }
            p.muted {
                "Alert " (safe_line(&alert.id)) ": " (alert.kind()) " in "
                a href=(File::Search.of(&alert.scope, &[])) { (scope_name(&alert.scope)) }
                ", raised " (time(alert.raised_at)) "."
            }
            @if let Some(at) = alert.settled_at {
                p.card.neutral {
                    (alert.state) " " (time(at))
                    @if let Some(note) = &alert.note { ": " q { (safe_line(note)) } }
                }
            }
            @if let Some(found) = &alert.investigation { (evidence(context, alert, found)) }
            (commits(context, alert))
            (plots(context, history, alert, MAX_PLOTS)?)
            h2 { "Series that moved " span.muted { "by the medians of the points near the change" } }
            (moved(alert, open))
            @if !folded.is_empty() { details { summary { "And " (folded.len()) " more" } (moved(alert, folded)) } }
            h2 { "Environment" }
            (environment(alert))
            @match alert.needs_a_person() {
                true => { h2 { "Settle it" } (commands(alert)) }
                false => details { summary { "Settle it otherwise" } (commands(alert)) },
            }
        }
    })
}

/// A candidate need not be in the store, so it leads to the repository.
fn candidate(context: &Context, name: &str) -> Markup {
    let text = html! { code { (safe_line(short_commit(name))) } };
    html! { @match &context.options.commit_url {
        Some(url) => a href=(url.of(name)) { (text) },
        None => (text),
    } }
}

fn evidence(context: &Context, alert: &Alert, found: &Investigation) -> Markup {
    let row = |what: &str, [from, to]: [&String; 2], change: &MeasuredChange| {
        html! { tr {
            td { (what) }
            td data-label="From" { (candidate(context, from)) }
            td data-label="To" { (candidate(context, to)) }
            td.number data-label="Change" { (change.change.map_or("from zero".to_owned(), percent)) }
            td.number data-label="90% interval" {
                @if let Some(it) = change.change_low.zip(change.change_high) { (interval(it)) }
            }
        } }
    };
    let rows = html! {
        @for it in &found.steps { (row("The culprit against its parent", [&it.parent, &it.candidate], &it.change)) }
        (row("The whole range", [&found.good, &found.bad], &found.finding.change))
    };
    let names = |all: &[String]| html! { @for name in all { " " (candidate(context, name)) } };
    html! {
        section.card.(tone(alert).class()) {
            h2 { "Measured again" @if let Some(blame) = blame(alert) { ": " (blame) } }
            p { (safe_line(found)) "." }
            @if found.finding.outcome.is_some() { (table(&["Compared", "From", "To", ">Change", ">90% interval"], rows)) }
            @if found.steps.is_empty() && !alert.culprits.is_empty() { p { "Suspects:" (names(&alert.culprits)) } }
            @if !found.skipped.is_empty() { p { "Could not be run:" (names(&found.skipped)) } }
            p.muted {
                @if !found.series.is_empty() { "It followed " (safe_line(&found.series)) ". " }
                "Its Run is "
                // The store does not keep a bisection's Run.
                @match context.sources.has_log() {
                    true => (run_link(context.sources, &alert.scope, &found.run)),
                    false => (safe_line(&found.run)),
                }
                "."
            }
        }
    }
}

fn commits(context: &Context, alert: &Alert) -> Markup {
    let commit = |name: &str| {
        html! {
            (commit_link(&alert.scope, name))
            @if let Some(url) = &context.options.commit_url { " (" a href=(url.of(name)) { "source" } ")" }
        }
    };
    // Creep goes on after its first commit, so it is compared with the latest.
    let both = [
        ("commit", if alert.gradual { "" } else { &alert.first_bad }),
        ("base-commit", &alert.last_good),
    ];
    html! {
        p {
            @if alert.gradual { "It began between " } @else { "In the history, it came between " }
            (commit(&alert.last_good)) " and " (commit(&alert.first_bad)) ", of " (day(alert.time))
            @if alert.gradual { ", and crept on from there. " } @else { ". " }
            a href=(File::Compare.of(&alert.scope, &both)) {
                @if alert.gradual { "Compare with the latest commit" } @else { "Compare the two" }
            }
        }
        @if alert.shared { p.card.doubtful { "Nearly all series moved together, so it may be the machine." } }
    }
}

fn moved(alert: &Alert, series: &[MovedSeries]) -> Markup {
    let rows = html! { @for it in series { tr {
        td { a href=(File::Plot.of(&alert.scope, &[("series", &it.name), ("at", &alert.first_bad)])) { (safe_line(&it.name)) } }
        td.number data-label="Before" { (safe_line(Quantity::new(it.before, &it.unit))) }
        td.number data-label="After" { (safe_line(Quantity::new(it.after, &it.unit))) }
        td.number data-label="Change" { (change(it.before, it.after)) }
        td { (match it.verdict {
            _ if it.recovered => Badge::new("Recovered", Tone::Neutral),
            ShiftVerdict::Regression => Badge::new("Regression", Tone::Bad),
            ShiftVerdict::Improvement => Badge::new("Improvement", Tone::Good),
            ShiftVerdict::Inconclusive => Badge::new("Direction unknown", Tone::Warning),
        }) }
    } } };
    table(&["Series", ">Before", ">After", ">Change", "Verdict"], rows)
}

fn environment(alert: &Alert) -> Markup {
    let rows = html! { @for it in &alert.environment { tr {
        td { (it.name) }
        td data-label="Before" { (safe_line(&it.before)) }
        td data-label="After" { (safe_line(&it.after)) }
    } } };
    html! {
        @match alert.environment.is_empty() {
            true => p { "Nothing that is known of both commits differs." },
            false => (table(&["What changed", "Before", "After"], rows)),
        }
    }
}

fn commands(alert: &Alert) -> Markup {
    let id = match alert.id.chars().all(|it| it.is_ascii_alphanumeric()) {
        true => alert.id.clone(),
        false => format!("'{}'", safe_line(&alert.id).replace('\'', r"'\''")),
    };
    let bisect = (alert.state == AlertState::Open && alert.verdict != ShiftVerdict::Improvement)
        .then(|| {
            (
                "Measure again, and find the commit:",
                format!("bisect SCENARIO.yaml --store \"$BENCHFOLD_STORE\" --alert {id}"),
            )
        });
    let settle = [
        (
            "The change is meant:",
            format!("alerts accept {id} --note 'why'"),
        ),
        (
            "It is not the program's:",
            format!("alerts dismiss {id} --note 'why'"),
        ),
    ];
    html! {
        p { "These pages only read. Set " code { "BENCHFOLD_STORE" } " to the store, or run these in the controller's pod." }
        @for (purpose, command) in bisect.into_iter().chain(settle) {
            p.muted { (purpose) }
            pre.command tabindex="0" { "benchfold " (command) }
        }
    }
}
