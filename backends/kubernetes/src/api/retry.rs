//! Waiting for a server that is away.

use std::time::Duration;

use tokio::time::Instant;

use super::error::{Fault, Meaning};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(8);
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

/// Repeats `request` until the server gives a definite answer. Not for the machine's actions.
pub(crate) async fn insist<T, F>(server: &str, request: impl Fn() -> F) -> Result<T, Fault>
where
    F: Future<Output = Result<T, Fault>>,
{
    let mut outage = Outage::new(server.to_owned());
    loop {
        match request().await {
            Err(fault) if matches!(fault.meaning, Meaning::Unknown | Meaning::Expired) => {
                outage.sit_out(&fault).await
            }
            answer => {
                outage.end();
                return answer;
            }
        }
    }
}

/// Backs off while something cannot be read, and says so without flooding the output.
pub(crate) struct Outage {
    what: String,
    delay: Duration,
    last_fault: Instant,
    was_expired: bool,
    said: Option<(String, Instant)>,
}

impl Outage {
    pub(crate) fn new(what: String) -> Self {
        Self {
            what,
            delay: FIRST_DELAY,
            last_fault: Instant::now(),
            was_expired: false,
            said: None,
        }
    }

    pub(crate) async fn sit_out(&mut self, fault: &Fault) {
        let is_repeat = |(message, at): &(String, Instant)| {
            *message == fault.message && at.elapsed() < REMINDER_INTERVAL
        };
        let is_expired = fault.meaning == Meaning::Expired;
        let was_expired = std::mem::replace(&mut self.was_expired, is_expired);
        if is_expired {
            tracing::debug!("listing {} again: {fault}", self.what);
            // This is how a server answers that is back. The delay that its absence built up is void.
            if !was_expired {
                self.delay = FIRST_DELAY;
            }
        } else if !self.said.as_ref().is_some_and(is_repeat) {
            tracing::warn!("waiting for {}: {fault}", self.what);
            self.said = Some((fault.message.clone(), Instant::now()));
        }
        // A mere success does not reset the delay: a watch can open and then fail, again and again.
        if self.last_fault.elapsed() > 2 * LONGEST_DELAY {
            self.delay = FIRST_DELAY;
        }
        let asked = Duration::from_millis(fault.retry_after.unwrap_or_default().as_millis());
        tokio::time::sleep(self.delay.max(asked)).await;
        self.delay = (self.delay * 2).min(LONGEST_DELAY);
        self.last_fault = Instant::now();
    }

    pub(crate) fn end(&mut self) {
        if self.said.take().is_some() {
            tracing::info!("no longer waiting for {}", self.what);
        }
    }
}
