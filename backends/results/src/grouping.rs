//! Gathers the shifts of a scope's series into alerts, one for each commit at which any moved.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{AlertState, Fingerprint, Scope};
use itertools::Itertools;

use crate::database::Database;
use crate::error::Result;
use crate::model::ShiftVerdict;
use crate::rows::{AlertRow, Edges, SeriesRow, ShiftRow, is_settled};

/// A settled alert takes in a series whose change is at most this many times its own largest.
const SETTLED_MARGIN: f64 = 2.0;

/// What a write has changed in one scope.
#[derive(Default)]
pub(crate) struct Changes {
    /// The shifts that need an alert, each with its series.
    pub(crate) raised: Vec<(ShiftRow, SeriesRow)>,
    /// The alerts whose shifts have changed.
    pub(crate) touched: BTreeSet<String>,
}

impl Changes {
    pub(crate) fn touch(&mut self, shifts: &[ShiftRow]) {
        self.touched
            .extend(shifts.iter().filter_map(|it| it.alert.clone()));
    }

    /// Gives each new shift an alert, and brings the alerts up to date with their shifts.
    pub(crate) fn apply(
        mut self,
        database: &Database,
        scope: &Scope,
        scope_id: i64,
        now: i64,
    ) -> Result {
        if self.raised.is_empty() && self.touched.is_empty() {
            return Ok(());
        }
        self.raise_strays(database, scope_id)?;
        let mut alerts = AlertRow::of_scope(database, scope_id)?;
        // Noise scatters the series around the true commit, so alerts begin where most agree.
        let votes = self
            .raised
            .iter()
            .map(|(it, _)| it.edges.first_bad)
            .counts();
        let rank = |edges: Edges| (Reverse(votes[&edges.first_bad]), edges.first_bad);
        self.raised.sort_by_key(|(it, _)| rank(it.edges));
        let (mut shifts, mut settled_sizes) = (Vec::new(), BTreeMap::new());
        for (mut shift, series) in self.raised {
            let verdict = shift.verdict(series.better);
            let mut fitting = Vec::new();
            let is_same_place = |it: &&AlertRow| match [it.gradual, shift.gradual] {
                [true, true] => it.edges.overlaps(&shift.edges),
                [false, false] => {
                    shift.edges.allows(it.edges.first_bad) || it.edges.allows(shift.edges.first_bad)
                }
                _ => false,
            };
            for alert in alerts.iter().filter(is_same_place) {
                if is_settled(alert.state) && !settled_sizes.contains_key(&alert.id) {
                    settled_sizes.insert(alert.id.clone(), worst_change(database, alert)?);
                }
                // A person's decision covers a series that shows later, unless that is far worse.
                let is_covered = |size: &f64| {
                    verdict == ShiftVerdict::Improvement
                        || shift.change().abs() <= SETTLED_MARGIN * size
                };
                fitting.extend(
                    settled_sizes
                        .get(&alert.id)
                        .is_none_or(is_covered)
                        .then_some(alert),
                );
            }
            let distance = |it: &&AlertRow| it.edges.first_bad.0.abs_diff(shift.edges.first_bad.0);
            let id = match fitting.into_iter().min_by_key(distance) {
                Some(alert) => alert.id.clone(),
                None => {
                    let id = new_id(
                        database,
                        &format!("{scope} {} {}", series.name, shift.edges.first_bad.0),
                        &alerts,
                    )?;
                    alerts.push(AlertRow {
                        scope_id,
                        id: id.clone(),
                        state: AlertState::Open,
                        verdict,
                        edges: shift.edges,
                        gradual: shift.gradual,
                        note: None,
                        raised_at: now,
                        settled_at: None,
                        investigation: None,
                    });
                    id
                }
            };
            self.touched.insert(id.clone());
            shift.alert = Some(id);
            shifts.push((series.id, shift));
        }
        ShiftRow::insert_all(database, scope_id, &shifts)?;
        for alert in alerts
            .into_iter()
            .filter(|it| self.touched.contains(&it.id))
        {
            refresh(database, alert)?;
        }
        merge_duplicates(database, scope_id, &self.touched)
    }

    /// Takes a step out of an open alert once more points show that it is of another commit.
    fn raise_strays(&mut self, database: &Database, scope_id: i64) -> Result {
        let alerts = AlertRow::of_scope(database, scope_id)?.into_iter();
        for alert in alerts.filter(|it| self.touched.contains(&it.id) && !is_settled(it.state)) {
            let mut steps = alert.shifts(database)?;
            steps.retain(|(it, _)| !it.gradual);
            let agreed = agreed_edges(&steps.iter().map(|(it, _)| it.edges).collect_vec());
            steps.retain(|(it, _)| {
                !it.recovered && agreed.is_some_and(|all| !it.edges.overlaps(&all))
            });
            for (shift, series) in steps {
                let sql = "DELETE FROM benchfold_shifts
                    WHERE series_id = $1 AND alert_id = $2 AND first_bad = $3";
                database.execute(sql, &[&series.id, &alert.id, &shift.edges.first_bad.0])?;
                self.raised.push((shift, series));
            }
            refresh(database, alert)?;
        }
        Ok(())
    }
}

/// The size of an alert's largest change that is no improvement.
fn worst_change(database: &Database, alert: &AlertRow) -> Result<f64> {
    let all = alert.shifts(database)?;
    let worse = all
        .iter()
        .filter(|(it, series)| it.verdict(series.better) != ShiftVerdict::Improvement);
    Ok(worse.map(|(it, _)| it.change().abs()).fold(0.0, f64::max))
}

/// Two alerts that nobody has settled become the older one, once more points show that they are
/// of the same commit.
fn merge_duplicates(database: &Database, scope_id: i64, touched: &BTreeSet<String>) -> Result {
    let mut alerts = AlertRow::of_scope(database, scope_id)?;
    alerts.retain(|it| !is_settled(it.state) && !it.gradual);
    alerts.sort_by_key(|it| it.raised_at);
    while let Some(newer) = alerts.pop() {
        if !touched.contains(&newer.id) {
            continue;
        }
        let own = newer.shifts(database)?;
        let is_same = |older: &AlertRow| {
            2 * own
                .iter()
                .filter(|(it, _)| it.edges.allows(older.edges.first_bad))
                .count()
                > own.len()
        };
        if let Some(older) = alerts.iter_mut().find(|it| is_same(it)) {
            let sql =
                "UPDATE benchfold_shifts SET alert_id = $1 WHERE scope_id = $2 AND alert_id = $3";
            database.execute(sql, &[&older.id, &scope_id, &newer.id])?;
            let sql =
                "INSERT INTO benchfold_deliveries SELECT $1, recipient FROM benchfold_deliveries
                WHERE alert_id = $2 ON CONFLICT DO NOTHING";
            database.execute(sql, &[&older.id, &newer.id])?;
            newer.delete(database)?;
            if let (None, Some(found)) = (&older.investigation, newer.investigation) {
                older.set_investigation(found);
            }
            refresh(database, older.clone())?;
        }
    }
    Ok(())
}

/// It derives from the alert's place, so that no other store gives it to another alert: a webhook
/// takes it as the idempotency key.
fn new_id(database: &Database, place: &str, new: &[AlertRow]) -> Result<String> {
    let mut attempt = 0;
    loop {
        let id = format!("{:.8}", Fingerprint::of(&format!("{place} {attempt}")));
        if new.iter().all(|it| it.id != id) && AlertRow::with_id(database, &id)?.is_empty() {
            return Ok(id);
        }
        attempt += 1;
    }
}

/// Derives an alert's verdict, state and edges from its shifts. A person's decision stays.
fn refresh(database: &Database, mut alert: AlertRow) -> Result {
    let all = alert.shifts(database)?;
    let all = Vec::from_iter(
        all.iter()
            .map(|(it, series)| (it, it.verdict(series.better))),
    );
    let is_harmless = all.iter().all(|(_, it)| *it == ShiftVerdict::Improvement);
    let deciding = all
        .iter()
        .filter(|(_, it)| is_harmless || *it != ShiftVerdict::Improvement);
    let Some(&(worst, verdict)) = deciding
        .clone()
        .max_by_key(|(it, verdict)| (!it.recovered, *verdict))
    else {
        // Its series have been dropped or moved, and only a note is worth keeping.
        return match alert.note {
            Some(_) => Ok(()),
            None => alert.delete(database),
        };
    };
    if !is_settled(alert.state) {
        alert.state = match worst.recovered {
            true => AlertState::Recovered,
            false => alert.found_state(),
        };
    }
    alert.verdict = verdict;
    alert.gradual = deciding.clone().all(|(it, _)| it.gradual);
    let placing = deciding.filter(|(it, _)| it.gradual == alert.gradual);
    alert.edges =
        agreed_edges(&placing.map(|(it, _)| it.edges).collect_vec()).unwrap_or(alert.edges);
    alert.save(database)
}

/// The edges that the most shifts allow, narrowed to what all of those allow.
fn agreed_edges(all: &[Edges]) -> Option<Edges> {
    let votes = all.iter().map(|it| (it.first_bad, it.last_good)).counts();
    let allowing = |first_bad| all.iter().filter(move |it| it.allows(first_bad));
    let support = |&((first_bad, last_good), votes): &((_, _), usize)| {
        (
            allowing(first_bad).count(),
            votes,
            Reverse(first_bad),
            last_good,
        )
    };
    let ((first_bad, last_good), _) = votes.into_iter().max_by_key(support)?;
    Some(Edges {
        surely_good: allowing(first_bad)
            .map(|it| it.surely_good)
            .max()?
            .min(last_good),
        last_good,
        first_bad,
        surely_bad: allowing(first_bad).map(|it| it.surely_bad).min()?,
    })
}
