//! What the pages of a log share: the query, links and the slider.

use benchfold_core::Position;
use benchfold_events::Kind;
use benchfold_machine::ObjectSummary;
use benchfold_report::Statistic;
use benchfold_report::html::time;
use benchfold_text::safe_line;
use maud::{Markup, html};
use serde::Deserialize;

use crate::frame::{Page, Sources, Surroundings, address};
use crate::log_index::{LogState, ObjectState};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PageQuery {
    /// `NAMESPACE/NAME`, or a UID.
    id: Option<String>,
    /// The record at which to show the state. Without it, the page follows the log's end.
    pub(super) at: Option<Position>,
    /// The rest says what a Run's report shows.
    pub(super) metric: String,
    pub(super) statistic: Statistic,
    pub(super) columns: String,
}

pub(super) struct PageContext<'a> {
    pub(super) state: &'a LogState<'a>,
    pub(super) query: &'a PageQuery,
    pub(super) sources: Sources,
}

impl<'a> PageContext<'a> {
    pub(super) fn id(&self) -> &str {
        self.query.id.as_deref().unwrap_or_default()
    }

    pub(super) fn id_is(&self, namespace: &str, name: &str) -> bool {
        self.id().split_once('/') == Some((namespace, name))
    }

    /// The latest object of `kind` that the query's `id` names.
    pub(super) fn find(&self, kind: Kind) -> Option<ObjectState<'a>> {
        let is_it = |it: &ObjectSummary| it.kind == kind && self.id_is(&it.namespace, &it.name);
        self.state.objects(is_it).pop()
    }

    /// The URL of another page, at the same record.
    pub(super) fn link(&self, path: &str, id: &str) -> String {
        link(path, id, self.query.at)
    }

    pub(super) fn anchor(&self, history: &ObjectSummary) -> Markup {
        let name = format!("{}/{}", history.namespace, history.name);
        let href = match history.kind {
            Kind::Scenario => self.link("scenario", &name),
            Kind::Run => self.link("run", &name),
            Kind::Profile => self.link("profile", &name),
            _ => self.link("object", &history.uid.to_string()),
        };
        html! { a href=(href) { (safe_line(&history.name)) } }
    }

    pub(super) fn not_found(&self, path: &str) -> Page {
        let cause = format!(
            "Up to this record, the log knows nothing of “{}”.",
            self.id()
        );
        let page = Page::error("Not in the log", &cause);
        let content = html! {
            (page.content)
            @if path == "run" && self.sources == Sources::Both {
                p {
                    "A log is trimmed, but "
                    a href=(address("compare.html", &[("run", self.id())])) { "the history keeps a Run's results" } "."
                }
            }
        };
        Page { content, ..page }
    }

    pub(super) fn render(&self, path: &str, page: Page, is_live: bool) -> String {
        let content = html! {
            @if let Some(at) = self.query.at.filter(|at| Some(*at) != self.state.position()) {
                p.card.doubtful { "The log does not hold record " (at) ". This is the nearest." }
            }
            @if let Some(caveat) = self.state.caveat() { p.card.doubtful { (safe_line(caveat)) } }
            (page.content)
        };
        let around = Surroundings {
            root: String::new(),
            moment: self.link("", ""),
            slider: self.slider(path, is_live),
            live_end: is_live.then_some(self.state.end().0),
        };
        Page {
            content,
            scripts: &["travel.js"],
            ..page
        }
        .render(self.sources, &around)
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
                    @match self.state.position() {
                        Some(_) => {
                            "Record " b { (position) } " of " (last)
                            @if let Some(at) = self.state.time() { " · " (time(at)) }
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

pub(super) fn link(path: &str, id: &str, at: Option<Position>) -> String {
    let at = at.map(|it| it.to_string()).unwrap_or_default();
    address(path, &[("id", id), ("at", &at)])
}
