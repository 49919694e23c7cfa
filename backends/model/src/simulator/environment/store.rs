//! A model of the results store. It raises alerts at random, and makes its baselines up.

use std::collections::BTreeSet;

use benchfold_core::Input;
use benchfold_events::{
    AlertList, AlertState, AlertSummary, Event, Outcome, RunRecord, Scope, SeriesBaseline,
    SeriesChange, StoreRequest, Subscription, Uid,
};

use super::output::SPEED;
use super::requests::{Request, unknown};
use crate::simulator::{Fault, Pid, SimEvent, World};

#[derive(Default)]
pub(crate) struct Store {
    pub(crate) runs: BTreeSet<Uid>,
    /// Oldest first.
    pub(crate) alerts: Vec<Alert>,
    /// The requests that wait for [`Fault::HungStore`] to end.
    held: Vec<Request>,
}

pub(crate) struct Alert {
    scope: Scope,
    summary: AlertSummary,
    pub(crate) is_accepted: bool,
    /// Each recipient, with a message that it has sent.
    sent_to: BTreeSet<(String, String)>,
}

/// A process's watch on the alerts of one Scenario.
pub(crate) struct AlertWatch {
    subscription: Subscription,
    /// The list as it was when the watch began.
    pub(crate) first: AlertList,
    reported: Option<AlertList>,
}

/// The level of every series of a scope. Only two testbeds have a history, and only on `main`.
pub(crate) fn level_of(scope: &Scope) -> Option<f64> {
    match (&*scope.branch, &*scope.testbed) {
        ("main", "fast") => Some(100.0),
        ("main", "slow") => Some(50.0),
        _ => None,
    }
}

impl Store {
    pub(crate) fn is_investigated(&self, alert: &str) -> bool {
        (self.alerts.iter()).any(|it| it.summary.id == alert && it.summary.investigation.is_some())
    }

    pub(crate) fn list(&self, Subscription { scope, recipient }: &Subscription) -> AlertList {
        let open = (self.alerts.iter().rev()).filter(|it| it.scope == *scope && !it.is_accepted);
        let has_sent = |alert: &Alert, id: String| alert.sent_to.contains(&(recipient.clone(), id));
        let open = open.filter(|it| {
            it.summary.state != AlertState::NotReproduced
                || has_sent(it, it.summary.id.clone()) && !has_sent(it, it.summary.message_id())
        });
        let summary = |alert: &Alert| AlertSummary {
            sent: has_sent(alert, alert.summary.message_id()),
            ..alert.summary.clone()
        };
        AlertList {
            scope: scope.clone(),
            alerts: open.take(AlertSummary::MAX_LISTED).map(summary).collect(),
            stale_series: 0,
        }
    }
}

impl World {
    pub(crate) fn is_store_down(&self) -> bool {
        self.is_active(Fault::StoreOutage, "") || self.is_active(Fault::HungStore, "")
    }

    pub(crate) fn serve_store(&mut self, request: &StoreRequest) -> Outcome {
        // A fresh list does not show what the store has answered.
        self.history.last_unlisted_event = self.now;
        match request {
            _ if self.is_store_down() => return unknown("connection refused", None),
            StoreRequest::Write(record) if self.store.runs.insert(record.uid) => {
                self.maybe_raise_alert(record);
            }
            StoreRequest::Write(_) => self.history.cover("repeated record"),
            StoreRequest::ReadBaselines(request) => {
                let level = level_of(&request.scope).into_iter();
                let points = level.flat_map(|it| (0..10).map(move |n| it + f64::from(n) / 100.0));
                let baseline = SeriesBaseline {
                    points: points.collect(),
                    sample_std_dev: 0.03,
                    samples_per_point: 3,
                    ..SeriesBaseline::default()
                };
                return Outcome::Baselines(vec![baseline; request.series.len()]);
            }
            StoreRequest::WatchAlerts(..) => {}
            StoreRequest::WriteInvestigation(scope, id, found) => {
                let alerts = self.store.alerts.iter_mut();
                for alert in alerts.filter(|it| it.summary.id == *id && it.scope == *scope) {
                    alert.summary.state = found.state().unwrap_or_default();
                    alert.summary.investigation = Some(found.clone());
                }
            }
            StoreRequest::MarkSent(Subscription { recipient, .. }, id) => {
                let alerts = self.store.alerts.iter_mut();
                for alert in alerts.filter(|it| id.split('/').next() == Some(&it.summary.id)) {
                    alert.sent_to.insert((recipient.clone(), id.clone()));
                }
            }
        }
        self.poll_alerts();
        Outcome::Accepted
    }

    fn maybe_raise_alert(&mut self, record: &RunRecord) {
        let spec = self.history.scenario_of(record.uid);
        let is_triggered =
            spec.is_some_and(|it| !it.triggers.is_empty()) && record.commits.len() > 1;
        let speed = record
            .results
            .iter()
            .rfind(|it| is_triggered && it.series.metric == SPEED);
        let chance = if speed.is_some() { 90 } else { 50 };
        let Some(result) = speed
            .or(record.results.last())
            .filter(|_| self.random.percent(chance))
        else {
            return;
        };
        let index = self.store.alerts.len();
        let (name, change) = (result.series.to_string(), -0.5);
        self.store.alerts.push(Alert {
            scope: record.scope.clone(),
            summary: AlertSummary {
                id: format!("a{index}"),
                last_good: speed
                    .filter(|it| record.commits[it.commit] != record.commits[0])
                    .map_or("earlier", |_| &record.commits[0])
                    .to_owned(),
                first_bad: record.commits[result.commit].clone(),
                series: vec![SeriesChange { name, change }],
                ..AlertSummary::default()
            },
            is_accepted: false,
            sent_to: BTreeSet::new(),
        });
        if self.random.percent(if speed.is_some() { 15 } else { 40 }) {
            let delay = self.random.delay(300);
            self.after(delay, SimEvent::AcceptAlert(index));
        }
    }

    pub(crate) fn accept_alert(&mut self, index: usize) {
        self.trace(|| format!("accept   alert a{index}"));
        self.store.alerts[index].is_accepted = true;
        self.poll_alerts();
    }

    /// A watch needs no I/O, so it begins even while the store is down.
    pub(crate) fn watch_alerts(&mut self, pid: Pid, scenario: Uid, subscription: &Subscription) {
        let watch = AlertWatch {
            subscription: subscription.clone(),
            first: self.store.list(subscription),
            reported: None,
        };
        if let Some(process) = self.processes.get_mut(&pid) {
            process.alert_watches.insert(scenario, watch);
        }
        self.poll_alerts();
    }

    fn poll_alerts(&mut self) {
        for pid in Vec::from_iter(self.processes.keys().copied()) {
            self.processes.entry(pid).and_modify(|it| it.in_flight += 1);
            let delay = self.latency();
            self.after(delay, SimEvent::ReportAlerts(pid));
        }
    }

    pub(crate) fn report_alerts(&mut self, pid: Pid) {
        let is_up = !self.is_store_down();
        let Some(process) = self.processes.get_mut(&pid) else {
            return;
        };
        process.in_flight -= 1;
        let mut events = Vec::new();
        for (scenario, watch) in process.alert_watches.iter_mut().filter(|_| is_up) {
            let list = self.store.list(&watch.subscription);
            if watch.reported.replace(list.clone()).as_ref() != Some(&list) {
                events.push(Input::Event(Event::Alerts(*scenario, Box::new(list))));
            }
        }
        if !events.is_empty() {
            self.history.last_unlisted_event = self.now;
            self.send_inputs(pid, events);
        }
    }

    /// The request does not count as in flight, so every other deadline must still hold.
    pub(crate) fn hold(&mut self, request: Request) {
        self.count_in_flight(&request, -1);
        self.store.held.push(request);
    }

    pub(crate) fn resume_store(&mut self) {
        for request in std::mem::take(&mut self.store.held) {
            self.count_in_flight(&request, 1);
            self.after_random(1, 10, SimEvent::Arrive(Box::new(request)));
        }
        self.history.last_unlisted_event = self.now;
        self.poll_alerts();
    }

    fn count_in_flight(&mut self, request: &Request, change: isize) {
        if let (Some(process), Some(_)) =
            (self.processes.get_mut(&request.sender), request.reply_to)
        {
            process.in_flight = process.in_flight.saturating_add_signed(change);
        }
    }
}
