//! Sends a query or a webhook's message, with credentials read from its Secret just before.

use benchfold_events::{Outcome, Query, RefusalReason, WebhookRequest};
use benchfold_providers::Credentials;

use crate::api::{Api, ApiError, ApiResult, ErrorKind, Resource, ResourceUrl};

pub(crate) async fn query(api: &Api, query: &Query) -> ApiResult<Outcome> {
    let credentials = match &query.provider.secret_name {
        Some(name) => read_secret(api, &query.namespace, name).await?,
        None => Credentials::default(),
    };
    Ok(benchfold_providers::run_query(query, &credentials).await)
}

pub(crate) async fn post_webhook(api: &Api, post: &WebhookRequest) -> ApiResult<Outcome> {
    let credentials = read_secret(api, &post.namespace, &post.secret_name).await?;
    Ok(benchfold_providers::post_webhook(post, &credentials).await)
}

async fn read_secret(api: &Api, namespace: &str, name: &str) -> ApiResult<Credentials> {
    let refused = |message| ApiError::new(ErrorKind::Refused(RefusalReason::Forbidden), message);
    // An empty name, or one of dots, would be the address of something else.
    if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return Err(refused(format!("{name:?} is no name of a Secret")));
    }
    let url = ResourceUrl::all(Resource::SECRETS, Some(namespace)).named(name);
    let secret = api.get(&url).await.map_err(|error| {
        let message = format!("cannot read the Secret {name}: {error}");
        match error.kind {
            ErrorKind::NotFound => refused(format!("there is no Secret {name}")),
            ErrorKind::Unknown => ApiError { message, ..error },
            _ => refused(message),
        }
    })?;
    Ok(Credentials::from_secret(name, &secret))
}
