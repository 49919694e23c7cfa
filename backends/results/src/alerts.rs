//! Reads alerts.

use benchfold_events::{
    AlertList, AlertState, AlertSummary, BisectOutcome, EnvironmentChange, Scope, SeriesChange,
    Subscription, Time,
};
use serde::Serialize;

use crate::error::{Result, StoreError};
use crate::model::{
    Alert, Filter, MovedSeries, Position, Series, ShiftVerdict, joined_environment,
};
use crate::reader::Reader;
use crate::rows::{AlertRow, Edges, SeriesRow, ShiftCause, ShiftRow};

/// The answer of `alerts`, and of its route.
#[derive(Serialize)]
pub struct Alerts {
    /// The alerts. Those of later commits come first.
    pub alerts: Vec<Alert>,
    /// The series that have stopped reporting.
    pub stale: Vec<Series>,
}

impl Reader<'_> {
    /// What needs a person or, with `all`, everything. Other branches than the main one end all the
    /// time, so their stale series count only if the branch is asked for.
    pub fn alerts_and_stale_series(&self, filter: &Filter, all: bool, now: Time) -> Result<Alerts> {
        let mut stale = Vec::new();
        for (scope, _) in self.scopes(filter)? {
            if all || filter.branch.is_some() || Scope::MAIN_BRANCHES.contains(&&*scope.branch) {
                stale.extend(
                    self.series(&scope.into(), "*", now)?
                        .into_iter()
                        .filter(|it| it.stale),
                );
            }
        }
        Ok(Alerts {
            alerts: self.alerts(filter, all)?,
            stale,
        })
    }

    /// The alerts that need a person or, with `all`, every one. Those of later commits come first.
    pub fn alerts(&self, filter: &Filter, all: bool) -> Result<Vec<Alert>> {
        let mut alerts = Vec::new();
        for (scope, id) in self.scopes(filter)? {
            let rows = AlertRow::of_scope(self.database, id)?.into_iter();
            for row in rows.filter(|it| all || it.needs_a_person()) {
                alerts.push(self.alert(&scope, row)?);
            }
        }
        alerts.sort_by_key(|it| std::cmp::Reverse(it.time));
        Ok(alerts)
    }

    fn alert(&self, scope: &Scope, row: AlertRow) -> Result<Alert> {
        let mut shifts = row.shifts(self.database)?;
        let rank = |(it, series): &(ShiftRow, SeriesRow)| {
            (!it.recovered, it.verdict(series.better), it.change().abs())
        };
        shifts.sort_by(|a, b| {
            let worse = rank(b)
                .partial_cmp(&rank(a))
                .unwrap_or(std::cmp::Ordering::Equal);
            worse.then(a.1.name.cmp(&b.1.name))
        });
        let commit = |position| self.commit_name(row.scope_id, position);
        Ok(Alert {
            last_good: commit(row.edges.last_good)?,
            first_bad: commit(row.edges.first_bad)?,
            environment: self.environment_changes(&row, &shifts)?,
            shared: shifts.iter().any(|(it, _)| it.cause == ShiftCause::Shared),
            series: Vec::from_iter(shifts.into_iter().map(|(shift, series)| MovedSeries {
                change: shift.change(),
                before: shift.before,
                after: shift.after,
                verdict: shift.verdict(series.better),
                recovered: shift.recovered,
                name: series.name,
                unit: series.unit,
            })),
            scope: scope.clone(),
            time: row.edges.first_bad.time(),
            culprits: row
                .investigation
                .iter()
                .flat_map(|it| it.blamed())
                .cloned()
                .collect(),
            investigation: row.investigation,
            raised_at: Position(row.raised_at).time(),
            settled_at: row.settled_at.map(|it| Position(it).time()),
            id: row.id,
            state: row.state,
            verdict: row.verdict,
            gradual: row.gradual,
            note: row.note,
        })
    }

    /// They are those of the worst series that has the alert's own edges. What is not known at both
    /// commits is no change.
    fn environment_changes(
        &self,
        alert: &AlertRow,
        shifts: &[(ShiftRow, SeriesRow)],
    ) -> Result<Vec<EnvironmentChange>> {
        let ends = |it: &Edges| [it.last_good, it.first_bad];
        let Some((_, series)) = shifts
            .iter()
            .find(|(it, _)| ends(&it.edges) == ends(&alert.edges))
        else {
            return Ok(Vec::new());
        };
        let [before, after] = ends(&alert.edges).map(|Position(time)| {
            let all = self.measurements(alert.scope_id, series.id, [time, time]);
            all.map(|all| joined_environment(all.iter().map(|(_, it)| it)))
        });
        let mut after = after?;
        let changes = before?.into_iter().filter_map(|(name, before)| {
            let after = after.remove(&name).filter(|it| *it != before)?;
            Some(EnvironmentChange {
                name,
                before,
                after,
            })
        });
        Ok(changes.collect())
    }

    /// An alert whose series were moved to several scopes has a row in each.
    fn rows_with_id(&self, id: &str) -> Result<Vec<(Scope, AlertRow)>> {
        let rows = AlertRow::with_id(self.database, id)?;
        let scopes = self.scopes(&Filter::default())?.into_iter();
        Ok(Vec::from_iter(scopes.filter_map(|(scope, scope_id)| {
            Some((
                scope,
                rows.iter().find(|it| it.scope_id == scope_id)?.clone(),
            ))
        })))
    }

    /// The scopes that have the alert with this id.
    pub fn scopes_of_alert(&self, id: &str) -> Result<Vec<Scope>> {
        Ok(self.rows_with_id(id)?.into_iter().map(|it| it.0).collect())
    }

    /// The alert with this id, in each of those.
    pub fn alerts_with_id(&self, id: &str) -> Result<Vec<Alert>> {
        let rows = self.rows_with_id(id)?.into_iter();
        rows.map(|(scope, row)| self.alert(&scope, row)).collect()
    }

    /// The alert with this id, as a Scenario's status would show it.
    pub fn alert_summary(&self, id: &str) -> Result<(Scope, AlertSummary)> {
        let first = self
            .rows_with_id(id)?
            .into_iter()
            .min_by_key(|it| it.1.scope_id);
        let (scope, row) = first.ok_or_else(|| unknown_alert(id))?;
        self.summary(&scope, row).map(|it| (scope, it))
    }

    fn summary(&self, scope: &Scope, row: AlertRow) -> Result<AlertSummary> {
        let other =
            |sure: Position, likely| (sure != likely).then(|| self.commit_name(row.scope_id, sure));
        let surely_good = other(row.edges.surely_good, row.edges.last_good).transpose()?;
        let surely_bad = other(row.edges.surely_bad, row.edges.first_bad).transpose()?;
        let alert = self.alert(scope, row)?;
        let worse = (alert.series.iter()).filter(|it| it.verdict != ShiftVerdict::Improvement);
        let series = Vec::from_iter(worse.take(AlertSummary::MAX_SERIES).map(|it| SeriesChange {
            name: it.name.clone(),
            change: it.change,
        }));
        let investigation = alert.investigation.map(|it| Box::new(it.abridged()));
        Ok(AlertSummary {
            more_series: (alert.series.len() - series.len()) as u32,
            series,
            id: alert.id,
            state: alert.state,
            last_good: alert.last_good,
            first_bad: alert.first_bad,
            surely_good: surely_good.filter(|it| !it.is_empty()),
            surely_bad: surely_bad.filter(|it| !it.is_empty()),
            gradual: alert.gradual,
            shared: alert.shared,
            environment: alert.environment,
            culprits: investigation
                .iter()
                .flat_map(|it| it.blamed())
                .cloned()
                .collect(),
            investigation,
            sent: false,
            message: String::new(),
        })
    }

    /// What a Scenario's status shows: the alerts that need a person, and those of which it has yet
    /// to take back what it said.
    pub(crate) fn alert_list(&self, subscription: &Subscription, now: Time) -> Result<AlertList> {
        let Subscription { scope, recipient } = subscription;
        let rows = match self.scope_id(scope)? {
            Some(id) => AlertRow::of_scope(self.database, id)?,
            None => Vec::new(),
        };
        let is_sent = |message_id: &str| {
            let sql =
                "SELECT alert_id FROM benchfold_deliveries WHERE alert_id = $1 AND recipient = $2";
            let (id, recipient) = delivery(message_id, recipient);
            (self.database.value::<String>(sql, &[&id, &recipient])).map(|it| it.is_some())
        };
        let mut alerts = Vec::new();
        for row in rows {
            let is_withdrawn = row.state == AlertState::NotReproduced
                && is_sent(&row.id)?
                && !is_sent(&format!("{}/{}", row.id, BisectOutcome::NotReproduced))?;
            if alerts.len() < AlertSummary::MAX_LISTED && (row.needs_a_person() || is_withdrawn) {
                let summary = self.summary(scope, row)?;
                alerts.push(AlertSummary {
                    sent: is_sent(&summary.message_id())?,
                    ..summary
                });
            }
        }
        let series = self.series(&scope.clone().into(), "*", now)?;
        Ok(AlertList {
            scope: scope.clone(),
            alerts,
            stale_series: series.iter().filter(|it| it.stale).count() as u32,
        })
    }
}

/// The row of a message's delivery. An outcome goes with the recipient, so that the row follows its
/// alert through merges and exports.
pub(crate) fn delivery<'a>(message_id: &'a str, recipient: &str) -> (&'a str, String) {
    match message_id.split_once('/') {
        Some((id, outcome)) => (id, format!("{recipient}/{outcome}")),
        None => (message_id, recipient.to_owned()),
    }
}

pub(crate) fn unknown_alert(id: &str) -> StoreError {
    StoreError::BadInput(format!(
        "there is no alert `{id}`; `benchfold alerts --all` lists them"
    ))
}
