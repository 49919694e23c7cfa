//! Sends a query to a MetricsProvider.

use std::sync::Arc;

use benchfold_events::{
    Action, Answer, Kind, Object, ProviderSpec, Query, Reason, Reduce, Span, Time,
};

use crate::planner::Planner;
use crate::query;
use crate::state::{Backoff, RequestKey};
use crate::status::Report;
use crate::template::Variables;
use crate::validation::valid_spec;

pub(crate) struct QueryRequest<'a> {
    pub(crate) id: String,
    pub(crate) provider: &'a str,
    pub(crate) text: &'a str,
    pub(crate) names: Variables,
    pub(crate) window: (Time, Time),
    pub(crate) reduce: Reduce,
}

impl QueryRequest<'_> {
    /// `Ok` is the final answer for a query that does not render. `Err` holds any obstacle.
    pub(crate) fn send(
        self,
        planner: &mut Planner,
        namespace: &str,
    ) -> Result<Answer, Option<Report>> {
        let name = self.provider;
        let missing = |message| Some(Report::waiting(Reason::MissingReference, message));
        let Some(Object::MetricsProvider(provider)) =
            planner.state.named(Kind::MetricsProvider, namespace, name)
        else {
            return Err(missing(format!("there is no MetricsProvider {name}")));
        };
        let spec = valid_spec(provider, ProviderSpec::check)
            .map_err(|cause| missing(format!("MetricsProvider {name} is invalid: {cause}")))?;
        let (from, to) = self.window;
        let window = Span::between(from, to);
        let text = match query::render(self.text, &self.names, window, Some(spec.api)) {
            Ok(text) => text,
            Err(cause) => return Ok(Answer::NoData(cause)),
        };
        let backoff = planner.backoff(&RequestKey::Query(self.id.clone()));
        planner.act(Action::Query(Box::new(Query {
            id: self.id,
            namespace: namespace.to_owned(),
            provider: Arc::clone(spec),
            text,
            from,
            to,
            reduce: self.reduce,
        })));
        Err(backoff.map(|backoff| failure_report(name, backoff)))
    }
}

pub(crate) fn failure_report(provider: &str, backoff: &Backoff) -> Report {
    Report::retrying(&format!("MetricsProvider {provider}"), backoff)
}
