//! Shows the alerts of a Scenario's history in its status, and sends each once.
//!
//! An alert is announced as an Event, then posted to the webhook. Then the store is told that it was
//! sent, so that neither a lost log nor a Scenario that is created again repeats it.

use benchfold_events::notes::Delivery;
use benchfold_events::{
    Action, AlertList, AlertPost, AlertSummary, Scenario, ScenarioSpec, ScenarioStatus,
    StoreRequest, Subscription,
};

use super::events::announce;
use crate::history::Destination;
use crate::names;
use crate::planner::Planner;
use crate::state::RequestKey;
use crate::status::{truncate_message, truncate_to};

/// Bounds a status, since a series' name holds its cell's values.
const MAX_TEXT_BYTES: usize = 200;

/// Returns the alerts, once the store has answered.
pub(super) fn follow<'a>(
    planner: &mut Planner<'a>,
    scenario: &Scenario,
    spec: &ScenarioSpec,
    status: &mut ScenarioStatus,
) -> Option<&'a AlertList> {
    let meta = &scenario.meta;
    let destination = planner.state.policy.store;
    let destination = destination.then(|| Destination::of(spec, meta, Some(&meta.name)));
    let Some(Ok(Destination { scope, .. })) = destination else {
        (status.alerts, status.stale_series) = Default::default();
        return None;
    };
    let subscription = || Subscription {
        scope: scope.clone(),
        recipient: format!("{}/{}", meta.namespace, meta.name),
    };
    let ask = |planner: &mut Planner, request| planner.act(Action::Store(Box::new(request)));
    let notes = &planner.state.notes(meta.uid).history;
    if notes.watched.as_ref() != Some(&scope) {
        ask(planner, StoreRequest::WatchAlerts(meta.uid, subscription()));
        return None;
    }
    // Until the store answers, the status keeps what it last said.
    let list = notes.alerts.as_ref().filter(|it| it.scope == scope)?;
    let listed = list.alerts.iter().take(AlertSummary::MAX_LISTED);
    (status.alerts, status.stale_series) = (listed.map(bounded).collect(), list.stale_series);
    for alert in status.alerts.iter_mut().rev().filter(|it| !it.sent) {
        let id = alert.message_id();
        match (notes.deliveries.get(&id), &spec.notify) {
            (None, _) => planner.act(announce(meta, names::ALERT, &id, &alert.to_string())),
            (Some(Delivery::Marked), _) => {}
            (Some(Delivery::Announced), Some(webhook)) => {
                planner.act(Action::PostAlert(Box::new(AlertPost {
                    namespace: meta.namespace.clone(),
                    scenario: meta.name.clone(),
                    webhook: webhook.clone(),
                    scope: scope.clone(),
                    alert: alert.clone(),
                })));
                if let Some(backoff) = planner.backoff(&RequestKey::Post) {
                    alert.message = truncate_message(backoff.message.clone());
                }
            }
            _ => ask(planner, StoreRequest::MarkSent(subscription(), id)),
        }
    }
    Some(list)
}

fn bounded(alert: &AlertSummary) -> AlertSummary {
    let mut alert = alert.clone();
    let cut = |text: &mut String| *text = truncate_to(std::mem::take(text), MAX_TEXT_BYTES);
    alert.series_names_mut().for_each(cut);
    let values = alert.environment.iter_mut();
    values
        .flat_map(|it| [&mut it.before, &mut it.after])
        .for_each(cut);
    alert
}
