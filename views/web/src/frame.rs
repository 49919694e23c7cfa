//! What all pages share: the document, the menu, tables and addresses.

use benchfold_report::html::document;
use benchfold_text::safe_line;
use maud::{Markup, html};

/// By this, `site` knows a folder that it has written.
pub(crate) const GENERATOR: &str = r#"<meta name="generator" content="Benchfold">"#;
/// Files have no headers. A browser may take each one in a folder for an origin of its own.
const FILE_POLICY: &str = "default-src 'none'; style-src 'self' file:; script-src 'self' file:; \
                           img-src 'self' file:; base-uri 'none'";

/// What is being shown.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sources {
    Log,
    Store,
    Both,
    /// A store, written out by `site`.
    Files,
}

/// An entry of the menu.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Section {
    Overview,
    Series,
    Alerts,
    Compare,
    Scenarios,
    Profiles,
    Events,
}

pub(crate) struct Page {
    pub(crate) title: String,
    pub(crate) content: Markup,
    pub(crate) section: Option<Section>,
    pub(crate) scripts: &'static [&'static str],
}

/// What stands around a page's content.
#[derive(Default)]
pub(crate) struct Surroundings {
    /// Leads from the page's address to that of the front page.
    pub(crate) root: String,
    /// The query that keeps a link to another page of the log at the same record.
    pub(crate) moment: String,
    pub(crate) slider: Markup,
    /// The end of a log that still grows.
    pub(crate) live_end: Option<u64>,
}

impl Sources {
    pub(crate) fn has_log(self) -> bool {
        matches!(self, Self::Log | Self::Both)
    }

    fn home(self) -> &'static str {
        if self == Self::Files {
            "index.html"
        } else {
            "./"
        }
    }

    /// Each entry's section, name and path.
    fn menu(self) -> impl Iterator<Item = (Section, &'static str, &'static str)> {
        let scenarios = if self == Self::Log { "./" } else { "scenarios" };
        let of_store = [
            (Section::Overview, "Overview", self.home()),
            (Section::Series, "Series", "series.html"),
            (Section::Alerts, "Alerts", "alerts.html"),
            (Section::Compare, "Compare", "compare.html"),
        ];
        let of_log = [
            (Section::Scenarios, "Scenarios", scenarios),
            (Section::Profiles, "Profiles", "profiles"),
            (Section::Events, "Event log", "events"),
        ];
        let of_store = of_store.into_iter().filter(move |_| self != Self::Log);
        of_store.chain(of_log.into_iter().filter(move |_| self.has_log()))
    }
}

impl Page {
    pub(crate) fn new(title: &str, content: Markup) -> Self {
        Self {
            title: title.to_owned(),
            content,
            section: None,
            scripts: &[],
        }
    }

    pub(crate) fn error(title: &str, cause: &str) -> Self {
        Self::new(title, html! { h1 { (title) } p { (safe_line(cause)) } })
    }

    pub(crate) fn render(self, sources: Sources, around: &Surroundings) -> String {
        let root = &around.root;
        let head = html! {
            (maud::PreEscaped(GENERATOR))
            @if sources == Sources::Files { meta http-equiv="Content-Security-Policy" content=(FILE_POLICY); }
            link rel="stylesheet" href={ (root) "style.css" };
            link rel="icon" href={ (root) "icon.svg" };
            // A browser loads no modules from a folder.
            @for script in self.scripts { script defer src=(script) {} }
        };
        let body = html! {
            header {
                nav #menu aria-label="Pages" {
                    b { "Benchfold" }
                    @for (section, name, path) in sources.menu() {
                        @let is_of_log = matches!(section, Section::Scenarios | Section::Profiles | Section::Events);
                        a href={ (root) (path) @if is_of_log { (around.moment) } }
                            aria-current=[(self.section == Some(section)).then_some("page")] { (name) }
                    }
                }
                (around.slider)
            }
            main #content data-end=[around.live_end] {
                (self.content)
                @if self.section.is_none() { p { a href={ (root) (sources.home()) } { "Back to the front page" } } }
            }
        };
        document(&self.title, head, body).0
    }
}

/// `path` with those of `parameters` that are not empty.
pub(crate) fn address(path: &str, parameters: &[(&str, &str)]) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(parameters.iter().filter(|it| !it.1.is_empty()));
    match query.finish().replace("%2F", "/") {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

/// A table. A heading that starts with `>` marks a column of numbers.
pub(crate) fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.table { table {
            thead { tr { @for heading in headings {
                th.number[heading.starts_with('>')] { (heading.trim_start_matches('>')) }
            } } }
            tbody { (rows) }
        } }
    }
}
