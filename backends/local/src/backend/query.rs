//! Sends a query on a thread of its own, so that no provider holds up the engine.

use benchfold_events::{Answer, Outcome, Query};
use benchfold_providers::{Credentials, run_query_blocking};

/// Calls `reply` once. The machine bounds how many queries are under way.
pub(crate) fn send(query: Query, reply: impl Fn(Outcome) + Clone + Send + 'static) {
    let on_thread = reply.clone();
    if let Err(error) = std::thread::Builder::new().spawn(move || on_thread(ask(&query))) {
        reply(Outcome::Unknown {
            cause: format!("not sent: {error}"),
            retry_after: None,
        });
    }
}

fn ask(query: &Query) -> Outcome {
    let secret = query.provider.secret_name.as_deref();
    match secret.map(Credentials::from_environment).transpose() {
        Ok(credentials) => run_query_blocking(query, &credentials.unwrap_or_default()),
        // Our environment will not change, so there is nothing to wait for.
        Err(cause) => Outcome::Answered(Answer::NoData(cause)),
    }
}
