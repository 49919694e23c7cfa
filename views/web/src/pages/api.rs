//! The read-only JSON routes of the results store. They answer as `-o json` does.

use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use benchfold_results::{Filter, Reader, StoreError};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::store::ServedStore;

/// An answer is held in memory.
const MAX_POINTS: u64 = 200_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    suite: Option<String>,
    branch: Option<String>,
    testbed: Option<String>,
    pattern: Option<String>,
    last: Option<u32>,
    all: Option<String>,
}

type Answer = Result<Vec<u8>, StoreError>;

pub(super) fn routes<S>(store: Option<ServedStore>) -> Router<S> {
    Router::new()
        .route(
            "/api/history",
            get(async |state, query| answer(state, query, history).await),
        )
        .route(
            "/api/alerts",
            get(async |state, query| answer(state, query, alerts).await),
        )
        .with_state(store)
}

fn history(reader: &Reader, filter: &Filter, asked: &Parameters) -> Answer {
    let history = reader.history(filter, asked.pattern.as_deref(), asked.last, Utc::now())?;
    let last = asked.last.map_or(u64::MAX, u64::from);
    match history
        .series
        .all
        .iter()
        .map(|it| it.point_count.min(last))
        .sum()
    {
        0..=MAX_POINTS => to_json(&history),
        count => Err(StoreError::BadInput(format!(
            "that is {count} points, and the limit is {MAX_POINTS}; narrow it with `pattern` or `last`"
        ))),
    }
}

fn alerts(reader: &Reader, filter: &Filter, asked: &Parameters) -> Answer {
    let all = asked
        .all
        .as_deref()
        .is_some_and(|it| !["false", "0"].contains(&it));
    to_json(&reader.alerts_and_stale_series(filter, all, Utc::now())?)
}

fn to_json(value: &impl Serialize) -> Answer {
    serde_json::to_vec(value).map_err(|error| StoreError::Unusable(error.to_string()))
}

async fn answer(
    State(store): State<Option<ServedStore>>,
    query: Result<Query<Parameters>, QueryRejection>,
    read: fn(&Reader, &Filter, &Parameters) -> Answer,
) -> Response {
    let respond =
        |status, body| (status, [(header::CONTENT_TYPE, "application/json")], body).into_response();
    let refuse =
        |status, cause: String| respond(status, json!({ "error": cause }).to_string().into_bytes());
    let (store, asked) = match (store, query) {
        (Some(store), Ok(Query(asked))) => (store, asked),
        (None, _) => {
            return refuse(
                StatusCode::NOT_FOUND,
                "this server has no --store".to_owned(),
            );
        }
        (_, Err(rejection)) => return refuse(StatusCode::BAD_REQUEST, rejection.body_text()),
    };
    let filter = Filter {
        suite: asked.suite.clone(),
        branch: asked.branch.clone(),
        testbed: asked.testbed.clone(),
    };
    match store
        .read(move |reader| read(reader, &filter, &asked))
        .await
    {
        Ok(body) => respond(StatusCode::OK, body),
        Err(StoreError::BadInput(cause)) => refuse(StatusCode::BAD_REQUEST, cause),
        Err(StoreError::Unusable(cause)) => refuse(StatusCode::SERVICE_UNAVAILABLE, cause),
    }
}
