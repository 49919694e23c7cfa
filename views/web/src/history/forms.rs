//! The pages that a script fills by their address.

use benchfold_events::Scope;
use benchfold_report::plot::HistoryChart;
use benchfold_results::ScopeId;
use itertools::Itertools;
use maud::{Markup, html};
use serde::Serialize;

use super::context::{CommitUrl, Context, is_main};
use super::data::TREND_POINTS;
use super::parts::scope_name;
use crate::frame::{Page, table};

/// `Store` in `types.d.ts`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Store<'a> {
    scopes: Vec<ListedScope<'a>>,
    has_log: bool,
    commit_url: &'a Option<CommitUrl>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedScope<'a> {
    id: ScopeId,
    #[serde(flatten)]
    scope: &'a Scope,
    label: String,
    is_main: bool,
}

fn page(context: &Context, title: &str, scripts: &'static [&'static str], form: Markup) -> Page {
    let scopes = context.scopes.iter().map(|it| ListedScope {
        id: it.id,
        scope: &it.scope,
        label: scope_name(&it.scope),
        is_main: is_main(&it.scope),
    });
    let store = Store {
        scopes: scopes.collect(),
        has_log: context.sources.has_log(),
        commit_url: &context.options.commit_url,
    };
    let content = html! {
        h1 #title { (title) }
        noscript { p.card.doubtful { "This page needs JavaScript." } }
        p #problem .card.doubtful role="alert" hidden {}
        div #store data-json=(serde_json::json!(store)) aria-busy="true" { (form) }
    };
    Page {
        scripts,
        ..Page::new(title, content)
    }
}

pub(super) fn search(context: &Context) -> Page {
    let filter = |name: &str, label: &str, of: fn(&Scope) -> &String| {
        html! { label { (label) select name=(name) {
            option value="" { "All" }
            @for value in context.scopes.iter().map(|it| of(&it.scope)).unique() { option value=(value) { (value) } }
        } } }
    };
    let form = html! {
        form #filter .controls role="search" {
            label.wide { "Name" input name="q" type="search" placeholder="Parts of it, as in: load p99" autocomplete="off"; }
            (filter("suite", "Suite", |it| &it.suite))
            (filter("branch", "Branch", |it| &it.branch))
            (filter("testbed", "Testbed", |it| &it.testbed))
            label { "State" select name="state" {
                option value="" { "All" }
                option value="alert" { "With an open alert" }
                option value="silent" { "Silent" }
            } }
        }
        p #count .muted role="status" {}
        div #found { (table(&["Series", "State", ">Latest", &format!("Last {TREND_POINTS} points"), ">Points"], html! {})) }
        button #more type="button" hidden { "Show more" }
    };
    page(context, "Series", &["store.js", "search.js"], form)
}

pub(super) fn plot(context: &Context) -> Page {
    let moves = [
        ("in", "Zoom in"),
        ("out", "Zoom out"),
        ("earlier", "Earlier"),
        ("later", "Later"),
        ("all", "All"),
    ];
    let form = html! {
        p #about .muted {}
        div.controls {
            div #moves .buttons { @for (name, text) in moves { button type="button" name=(name) { (text) } } }
            label.inline { input #zero type="checkbox"; "From zero" }
            form #overlay .buttons {
                select #other aria-label="A branch or testbed to lay over it" {}
                button { "Overlay" }
            }
        }
        figure {
            div #chart .plot tabindex="0" role="application" aria-label="The plot" aria-describedby="help" {
                (HistoryChart::frame())
            }
            div #readout aria-live="polite" {}
            div #legend {}
        }
        p #help .muted { "Drag to zoom, and click a point to keep it. By keyboard: the arrows go from commit to commit, + and - zoom, and Enter opens the commit." }
        h2 { "What happened in this range" }
        ul #notes .notes {}
    };
    page(context, "Plot", &["store.js", "chart.js", "plot.js"], form)
}

pub(super) fn compare(context: &Context) -> Page {
    let side = |name: &str, label: &str| {
        html! { fieldset.card {
            legend { (label) }
            div.controls {
                label { "Suite and branch" select id={ (name) "-scope" } {} }
                label.wide { "Commit or Run" input id={ (name) "-name" } list={ (name) "-names" } autocomplete="off"; }
            }
            datalist id={ (name) "-names" } {}
            div id={ (name) "-facts" } {}
        } }
    };
    let form = html! {
        form #sides { div.gallery { (side("base", "Base")) (side("head", "Head")) } button { "Compare" } }
        div #between {}
        h2 { "Series" }
        div.controls { label.wide { "Name" input #filter type="search" autocomplete="off"; } }
        p #count .muted role="status" {}
        div #found { (table(&["Series", ">Base", ">Head", ">Change", "Direction"], html! {})) }
        button #more type="button" hidden { "Show more" }
        p.muted {
            "A value is the median, with the range and the number of its samples. A change has a direction if it reaches "
            "the series' threshold, the ranges do not overlap, and the testbed is the same. It may still be noise: only an alert says that it lasts."
        }
    };
    page(context, "Compare", &["store.js", "compare.js"], form)
}
