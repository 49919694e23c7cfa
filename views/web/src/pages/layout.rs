//! What all pages share: the query, links, the menu and the slider.

use benchfold_core::Position;
use benchfold_events::Kind;
use benchfold_report::html::{document, time};
use benchfold_text::safe_line;
use maud::{Markup, html};
use serde::Deserialize;

use crate::log_index::{LogIndex, LogState, ObjectHistory, ObjectState};

const MENU: [(&str, &[&str]); 3] = [
    ("Scenarios", &["./", "scenario", "run"]),
    ("Profiles", &["profiles", "profile"]),
    ("Event log", &["events", "object"]),
];

#[derive(Deserialize)]
pub(super) struct PageQuery {
    /// `NAMESPACE/NAME`, or a UID.
    id: Option<String>,
    /// The record at which to show the state. Without it, the page follows the log's end.
    at: Option<Position>,
}

pub(super) struct PageContext<'a> {
    pub(super) state: LogState<'a>,
    end: Position,
    query: PageQuery,
}

pub(super) struct Page {
    pub(super) title: String,
    pub(super) content: Markup,
}

impl<'a> PageContext<'a> {
    pub(super) fn new(index: &'a LogIndex, query: PageQuery) -> Self {
        Self {
            state: index.at(query.at),
            end: index.end(),
            query,
        }
    }

    pub(super) fn id(&self) -> &str {
        self.query.id.as_deref().unwrap_or_default()
    }

    pub(super) fn id_is(&self, namespace: &str, name: &str) -> bool {
        self.id().split_once('/') == Some((namespace, name))
    }

    /// The latest object of `kind` that the query's `id` names.
    pub(super) fn find(&self, kind: Kind) -> Option<ObjectState<'a>> {
        let is_it = |it: &ObjectHistory| it.kind == kind && self.id_is(&it.namespace, &it.name);
        self.state.objects(is_it).pop()
    }

    /// The URL of another page, at the same record.
    pub(super) fn link(&self, path: &str, id: &str) -> String {
        link(path, id, self.query.at)
    }

    pub(super) fn anchor(&self, history: &ObjectHistory) -> Markup {
        let name = format!("{}/{}", history.namespace, history.name);
        let href = match history.kind {
            Kind::Scenario => self.link("scenario", &name),
            Kind::Run => self.link("run", &name),
            Kind::Profile => self.link("profile", &name),
            _ => self.link("object", &history.uid.to_string()),
        };
        html! { a href=(href) { (safe_line(&history.name)) } }
    }

    pub(super) fn not_found(&self) -> Page {
        let content = html! {
            h1 { "Not in the log" }
            p { "Up to this record, the log knows nothing of “" (safe_line(self.id())) "”." }
        };
        Page::new("Not in the log", content)
    }

    pub(super) fn render(&self, path: &str, page: Page, is_live: bool) -> Markup {
        let head = html! {
            link rel="stylesheet" href="style.css";
            link rel="icon" href="icon.svg";
            script type="module" src="page.js" {}
        };
        let body = html! {
            header {
                nav #menu aria-label="Pages" {
                    b { "Benchfold" }
                    @for (name, paths) in MENU {
                        @let current = paths.contains(&path).then_some("page");
                        a href=(self.link(paths[0], "")) aria-current=[current] { (name) }
                    }
                }
                (self.slider(path, is_live))
            }
            main #content data-end=[is_live.then_some(self.end)] {
                @if let Some(at) = self.query.at.filter(|at| Some(*at) != self.state.position()) {
                    p.card.doubtful { "The log does not hold record " (at) ". This is the nearest." }
                }
                (page.content)
            }
        };
        document(&page.title, head, body)
    }

    fn slider(&self, path: &str, is_live: bool) -> Markup {
        let (first, last) = self.state.bounds().unwrap_or_default();
        let position = self.state.position().unwrap_or_default();
        html! {
            form #travel action=(path) {
                label.muted for="at" { "Time travel" }
                @if let Some(id) = &self.query.id { input type="hidden" name="id" value=(id); }
                input #at type="range" name="at" min=(first) max=(last) value=(position)
                    autocomplete="off";
                noscript { button { "Go" } }
                span #moment {
                    @match self.state.summary() {
                        Some(it) => {
                            "Record " b { (position) } " of " (last)
                            @if let Some(at) = it.at { " · " (time(at)) }
                        }
                        None => "The log is empty",
                    }
                    " · "
                    @if self.query.at.is_some() {
                        a href=(link(path, self.id(), None)) { "To the end" }
                    } @else {
                        @if is_live { b { "Live" } " · " }
                        a href=(link(path, self.id(), Some(position))) { "Permalink" }
                    }
                }
            }
        }
    }
}

impl Page {
    pub(super) fn new(title: &str, content: Markup) -> Self {
        let title = title.to_owned();
        Self { title, content }
    }
}

pub(super) fn link(path: &str, id: &str, at: Option<Position>) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs((!id.is_empty()).then_some(("id", id)));
    query.extend_pairs(at.map(|at| ("at", at.to_string())));
    match query.finish().replace("%2F", "/") {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

/// A table. A heading that starts with `>` marks a column of numbers.
pub(super) fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.table { table {
            thead { tr { @for heading in headings {
                th.number[heading.starts_with('>')] { (heading.trim_start_matches('>')) }
            } } }
            tbody { (rows) }
        } }
    }
}
