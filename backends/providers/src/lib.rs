//! Sends Benchfold's queries to metrics providers, and its news to webhooks.
//!
//! [`run_query`] tries once. The machine decides whether and when to ask again.

mod api;
mod client;
mod credentials;
mod destination;
mod error;
mod series;
mod webhook;

use std::time::Duration;

use benchfold_events::{Answer, Outcome, Query};

pub use credentials::Credentials;
pub use destination::{Destination, restrict_to};
use error::ProviderError;
pub use webhook::post_webhook;

/// For all of a query's requests together.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Gives `Answered` if asking again would change nothing, and otherwise `Refused` or `Unknown`.
/// No message holds any of the `credentials`.
pub async fn run_query(query: &Query, credentials: &Credentials) -> Outcome {
    run_query_within(TIMEOUT, query, credentials).await
}

/// [`run_query`], for a thread without a runtime.
pub fn ask_blocking(query: &Query, credentials: &Credentials) -> Outcome {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    match builder.enable_all().build() {
        Ok(runtime) => {
            let outcome = runtime.block_on(run_query(query, credentials));
            // A name lookup cannot be cancelled.
            runtime.shutdown_background();
            outcome
        }
        Err(error) => ProviderError::unavailable(format!("not sent: {error}")).outcome(credentials),
    }
}

async fn run_query_within(timeout: Duration, query: &Query, credentials: &Credentials) -> Outcome {
    let timed_out = |_| {
        let seconds = timeout.as_secs_f64();
        Err(ProviderError::unavailable(format!(
            "no answer in {seconds} s"
        )))
    };
    let fetched = tokio::time::timeout(timeout, api::fetch(query, credentials)).await;
    let value = fetched
        .unwrap_or_else(timed_out)
        .and_then(|all| series::reduce_to_value(&all, query.reduce));
    match value {
        Ok(value) => Outcome::Answered(Answer::Value(value)),
        Err(error) => error.outcome(credentials),
    }
}

#[cfg(test)]
mod tests;
