//! Retries with exponential backoff while the API server is unavailable.

use std::time::Duration;

use tokio::time::Instant;

use super::error::{ApiError, ApiResult, ErrorKind};

const INITIAL_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(8);
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

/// Repeats `request` until the server gives a definite answer. Not for the machine's actions.
pub(crate) async fn retry<T>(
    server: &str,
    request: impl AsyncFn() -> ApiResult<T>,
) -> ApiResult<T> {
    let mut backoff = Backoff::new(server.to_owned());
    loop {
        match request().await {
            Err(error) if matches!(error.kind, ErrorKind::Unknown | ErrorKind::Expired) => {
                backoff.wait(&error).await
            }
            answer => {
                backoff.recovered();
                return answer;
            }
        }
    }
}

/// Backs off while something cannot be read, and logs each distinct error at most once a minute.
pub(crate) struct Backoff {
    what: String,
    delay: Duration,
    last_error: Instant,
    was_expired: bool,
    last_warning: Option<(String, Instant)>,
}

impl Backoff {
    pub(crate) fn new(what: String) -> Self {
        Self {
            what,
            delay: INITIAL_DELAY,
            last_error: Instant::now(),
            was_expired: false,
            last_warning: None,
        }
    }

    pub(crate) async fn wait(&mut self, error: &ApiError) {
        let is_repeat = |(message, at): &(String, Instant)| {
            *message == error.message && at.elapsed() < REMINDER_INTERVAL
        };
        let is_expired = error.kind == ErrorKind::Expired;
        let was_expired = std::mem::replace(&mut self.was_expired, is_expired);
        if is_expired {
            tracing::debug!("listing {} again: {error}", self.what);
            // A server that has just come back answers like this, so the delay starts over.
            if !was_expired {
                self.delay = INITIAL_DELAY;
            }
        } else if !self.last_warning.as_ref().is_some_and(is_repeat) {
            tracing::warn!("waiting for {}: {error}", self.what);
            self.last_warning = Some((error.message.clone(), Instant::now()));
        }
        // A mere success does not reset the delay: a watch can open and then fail, again and again.
        if self.last_error.elapsed() > 2 * MAX_DELAY {
            self.delay = INITIAL_DELAY;
        }
        let retry_after = Duration::from_millis(error.retry_after.unwrap_or_default().as_millis());
        tokio::time::sleep(self.delay.max(retry_after)).await;
        self.delay = (self.delay * 2).min(MAX_DELAY);
        self.last_error = Instant::now();
    }

    pub(crate) fn recovered(&mut self) {
        if self.last_warning.take().is_some() {
            tracing::info!("no longer waiting for {}", self.what);
        }
    }
}
