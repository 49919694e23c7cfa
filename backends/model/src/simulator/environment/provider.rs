//! The simulated metrics provider.

use benchfold_events::{Answer, Outcome, ProviderApi, ProviderSpec, Query, Span};
use serde_json::{Value, json};

use crate::random::Random;
use crate::simulator::{Fault, World};

/// A value from 1 to 11 that differs for each query text and window.
pub(crate) fn query_value(query: &Query) -> f64 {
    let window = (query.from.timestamp_millis() << 20) ^ query.to.timestamp_millis();
    let mix = |seed: u64, byte: u8| Random::new(seed ^ u64::from(byte)).next();
    let hash = query.text.bytes().fold(window.cast_unsigned(), mix);
    1.0 + (hash >> 24) as f64 / (1u64 << 40) as f64 * 10.0
}

/// How long after a window's end the provider has all of its data. These are the manual's figures,
/// stated again so that the machine's defaults are checked and not just echoed.
pub(crate) fn ingestion_delay(provider: &ProviderSpec) -> Span {
    provider.ingestion_delay.unwrap_or(match provider.api {
        ProviderApi::Prometheus | ProviderApi::Elasticsearch => Span::seconds(30),
        ProviderApi::Datadog => Span::seconds(60),
        ProviderApi::Dynatrace | ProviderApi::Dql => Span::seconds(120),
    })
}

impl World {
    pub(crate) fn answer_query(&mut self, query: &Query) -> Outcome {
        if self.is_active(Fault::ProviderOutage, "") {
            let (cause, retry_after) = ("connection refused".to_owned(), None);
            return Outcome::Unknown { cause, retry_after };
        }
        if self.maybe_inject(Fault::EmptyAnswer) {
            self.history.last_unlisted_event = self.now;
            return Outcome::Answered(Answer::NoData("no series".to_owned()));
        }
        let value = query_value(query);
        self.history.answers.insert(value.to_bits(), query.clone());
        Outcome::Answered(Answer::Value(value))
    }
}

pub(crate) fn provider_spec() -> Value {
    json!({"type": "prometheus", "url": "http://provider.invalid"})
}
