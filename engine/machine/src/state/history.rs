//! Folds what the results store says into the state.

use benchfold_events::notes::Delivery;
use benchfold_events::{
    Action, AlertList, AlertSummary, KubernetesEvent, Outcome, StoreRequest, Uid,
};

use super::State;
use crate::names;

/// An alert that is settled before it is marked as sent would otherwise be remembered for ever.
const MAX_DELIVERIES: usize = 1000;

impl State {
    pub(super) fn are_new_alerts(&self, scenario: Uid, list: &AlertList) -> bool {
        self.objects.contains_key(&scenario)
            && self.notes(scenario).history.alerts.as_ref() != Some(list)
    }

    pub(super) fn apply_alerts(&mut self, scenario: Uid, list: &AlertList) {
        let Some(notes) = self.notes_of(scenario).map(|it| &mut it.history) else {
            return;
        };
        for alert in list.alerts.iter().filter(|it| it.sent) {
            notes.deliveries.remove(&alert.message_id());
        }
        if notes.deliveries.len() > MAX_DELIVERIES {
            let is_listed = |id: &String| list.alerts.iter().any(|it| it.message_id() == *id);
            notes.deliveries.retain(|id, _| is_listed(id));
        }
        notes.alerts = Some(list.clone());
    }

    /// The message id of the alert that `event` announces, while that is listed.
    pub(super) fn alert_in(&self, event: &KubernetesEvent) -> Option<String> {
        let list = self.notes(event.subject.uid).history.alerts.as_ref()?;
        let scenario = self.object(event.subject.uid)?.meta();
        let mut ids = list.alerts.iter().map(AlertSummary::message_id);
        ids.find(|id| event.name == names::event(scenario, names::ALERT, id))
    }

    /// Returns whether the outcome is the success of the action.
    pub(super) fn apply_history_outcome(
        &mut self,
        subject: Uid,
        action: &Action,
        outcome: &Outcome,
    ) -> bool {
        let Some(notes) = self.notes_of(subject).map(|it| &mut it.history) else {
            return true;
        };
        match (action, outcome) {
            (Action::PostAlert(post), Outcome::Accepted) => {
                (notes.deliveries).insert(post.alert.message_id(), Delivery::Posted);
            }
            (Action::Store(request), _) => match (&**request, outcome) {
                (
                    StoreRequest::Write(_) | StoreRequest::WriteInvestigation(..),
                    Outcome::Accepted,
                ) => notes.stored = true,
                (StoreRequest::ReadBaselines(request), Outcome::Baselines(found))
                    if found.len() == request.series.len() =>
                {
                    let series = request.series.iter().cloned();
                    notes.baselines = Some(series.zip(found.iter().cloned()).collect());
                }
                (StoreRequest::WatchAlerts(_, it), Outcome::Accepted) => {
                    notes.watched = Some(it.scope.clone());
                }
                (StoreRequest::MarkSent(_, id), Outcome::Accepted) => {
                    notes.deliveries.insert(id.clone(), Delivery::Marked);
                }
                _ => return false,
            },
            _ => return false,
        }
        true
    }
}
