//! The routes of the read-only web page, and the pages of a log.
//!
//! The server renders those whole, and `travel.js` only reloads parts. Each is a function of the log up
//! to one record, so a link with `at` always shows the same. All addresses are relative and on one
//! level, so that a proxy may serve them below a path.

mod api;
mod events;
mod layout;
mod profiles;
mod run;
mod scenarios;
mod site;
mod store;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::middleware::map_response;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use benchfold_report::{Format, Secrets};
use benchfold_text::safe_line;
use maud::{Markup, html};

use crate::assets;
use crate::frame::{Page, Section, Sources, Surroundings};
use crate::history::{File, overview};
use layout::{PageContext, PageQuery};
pub use site::{Freshness, Site};
pub use store::ServedStore;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
                      img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// After this, the front page shows the log without the store.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);

const LOG_PAGES: [(&str, Section, Content); 7] = [
    ("scenarios", Section::Scenarios, scenarios::all),
    ("scenario", Section::Scenarios, scenarios::one),
    ("run", Section::Scenarios, run::page),
    ("profiles", Section::Profiles, profiles::all),
    ("profile", Section::Profiles, profiles::one),
    ("events", Section::Events, events::log),
    ("object", Section::Events, events::object),
];

type Content = fn(&PageContext) -> Option<Page>;
type ParsedQuery = Result<Query<PageQuery>, QueryRejection>;

#[derive(Clone)]
struct Shared {
    site: Option<Arc<Site>>,
    store: Option<ServedStore>,
    sources: Sources,
}

/// The routes of all pages, downloads and files, for a log, a store or both.
pub fn routes<S>(site: Option<Arc<Site>>, store: Option<ServedStore>) -> Router<S> {
    let sources = match (&site, &store) {
        (None, _) => Sources::Store,
        (_, None) => Sources::Log,
        _ => Sources::Both,
    };
    let mut router = Router::new().route("/", get(front_page));
    if sources.has_log() {
        for (path, section, content) in LOG_PAGES {
            let show = async move |State(shared): State<Shared>, query| {
                shared.show_log((path, section), query, content).await
            };
            router = router.route(&format!("/{path}"), get(show));
        }
        router = router
            .route("/report.{extension}", get(download))
            .route("/end", get(end));
    }
    router
        .merge(api::routes(store.clone()))
        .fallback(get(file))
        .layer(map_response(add_security_headers))
        .with_state(Shared {
            site,
            store,
            sources,
        })
}

async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
        // The history's data comes as scripts, which any other site could otherwise include.
        (
            HeaderName::from_static("cross-origin-resource-policy"),
            "same-origin",
        ),
    ] {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}

fn unreadable(query: &QueryRejection) -> String {
    let cause = std::error::Error::source(query).map(ToString::to_string);
    format!("The address cannot be read: {}.", cause.unwrap_or_default())
}

impl Shared {
    fn error(&self, status: StatusCode, cause: &str, around: &Surroundings) -> Response {
        let page = Page::error(status.canonical_reason().unwrap_or_default(), cause);
        (status, Html(page.render(self.sources, around))).into_response()
    }

    /// `content` gives `None` if the log has no such thing up to that record.
    async fn show_log(
        self,
        (path, section): (&'static str, Section),
        query: ParsedQuery,
        content: impl Fn(&PageContext) -> Option<Page> + Send + 'static,
    ) -> Response {
        let query = match query {
            Ok(Query(query)) => query,
            Err(it) => {
                return self.error(
                    StatusCode::BAD_REQUEST,
                    &unreadable(&it),
                    &Surroundings::default(),
                );
            }
        };
        let Some(site) = self.site else {
            return StatusCode::NOT_FOUND.into_response();
        };
        let (is_live, sources, patience) = (site.is_live(), self.sources, site.patience);
        let show = site.read(query.at, patience, move |state| {
            let context = PageContext {
                state,
                query: &query,
                sources,
            };
            let (status, page) = match content(&context) {
                Some(page) => (
                    StatusCode::OK,
                    Page {
                        section: Some(section),
                        ..page
                    },
                ),
                None => (StatusCode::NOT_FOUND, context.not_found(path)),
            };
            (status, Html(context.render(path, page, is_live))).into_response()
        });
        show.await.unwrap_or_else(unavailable)
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")).into_response()
}

/// What needs attention in the store, and then the log's Scenarios. The store has no past to travel to.
async fn front_page(State(shared): State<Shared>, query: ParsedQuery) -> Response {
    if !shared.sources.has_log() {
        return file(State(shared), Uri::from_static("/index.html")).await;
    }
    let is_present = query.as_ref().is_ok_and(|it| it.at.is_none());
    let Some(store) = shared.store.as_ref().filter(|_| is_present) else {
        return shared
            .show_log(("./", Section::Scenarios), query, scenarios::all)
            .await;
    };
    let read =
        tokio::time::timeout(STORE_TIMEOUT, store.show(shared.sources, None, overview)).await;
    let read = read.map_or(Err("it does not answer".to_owned()), |it| {
        it.map_err(|it| it.to_string())
    });
    let history: Markup = read.unwrap_or_else(
        |it| html! { p.card.doubtful { "The history cannot be read: " (safe_line(it)) } },
    );
    let content = move |context: &PageContext| {
        let content = html! { (history) h2 { "Scenarios" } (scenarios::list(context)) };
        Some(Page::new("Overview", content))
    };
    shared
        .show_log(("./", Section::Overview), query, content)
        .await
}

/// A file of the history or of `assets`.
async fn file(State(shared): State<Shared>, uri: Uri) -> Response {
    let name = uri.path().strip_prefix('/').unwrap_or_default();
    let root = "../".repeat(name.matches('/').count());
    let around = Surroundings {
        root,
        ..Surroundings::default()
    };
    let missing = |cause| shared.error(StatusCode::NOT_FOUND, cause, &around);
    let found = match (File::parse(name), &shared.store) {
        (Some(file), Some(store)) => {
            store
                .show(shared.sources, file.scope(), move |it| it.render(&file))
                .await
        }
        (Some(_), None) => {
            return missing("This is a page of the history, and this server has no --store.");
        }
        (None, _) => Ok(assets::get(name)),
    };
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    match found {
        Ok(Some(text)) => ([(header::CONTENT_TYPE, kind)], text).into_response(),
        Ok(None) => missing("There is nothing at this address."),
        Err(it) => shared.error(
            StatusCode::SERVICE_UNAVAILABLE,
            &format!("The history cannot be read: {it}"),
            &around,
        ),
    }
}

/// `GET /end`: the log's end, which `travel.js` polls to know when to reload.
async fn end(State(shared): State<Shared>) -> Response {
    let end = shared.site.map(|it| it.end()).transpose();
    end.map_or_else(unavailable, |it| {
        it.unwrap_or_default().to_string().into_response()
    })
}

async fn download(
    State(shared): State<Shared>,
    Path(extension): Path<String>,
    query: ParsedQuery,
) -> Response {
    let (site, sources) = (shared.site.clone(), shared.sources);
    let refuse = move |status, cause: &str| shared.error(status, cause, &Surroundings::default());
    let (site, query) = match (site, query) {
        (Some(site), Ok(Query(query))) => (site, query),
        (None, _) => return StatusCode::NOT_FOUND.into_response(),
        (_, Err(it)) => return refuse(StatusCode::BAD_REQUEST, &unreadable(&it)),
    };
    // A file cannot say that it lacks earlier Runs, so it waits for them.
    let write = site.read(query.at, Duration::MAX, move |state| {
        if let Some(caveat) = state.caveat() {
            return refuse(StatusCode::INTERNAL_SERVER_ERROR, &caveat);
        }
        let report = run::report(&PageContext {
            state,
            query: &query,
            sources,
        });
        let Some((format, (report, _))) = Format::from_extension(&extension).zip(report) else {
            return refuse(StatusCode::NOT_FOUND, "There is no such report.");
        };
        let name = &report.meta().name;
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let disposition = format!("attachment; filename=\"{name}.{extension}\"");
        match format.render(&[report], false, Secrets::default()) {
            Ok(bytes) => ([(header::CONTENT_DISPOSITION, disposition)], bytes).into_response(),
            Err(error) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
        }
    });
    write.await.unwrap_or_else(unavailable)
}
