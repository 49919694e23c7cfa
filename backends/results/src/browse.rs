//! What the history's pages read: a whole scope, one commit of all its series, and a series' shifts.

use benchfold_events::{Reason, Scope, Time};
use itertools::Itertools;

use crate::database::Parameter;
use crate::error::Result;
use crate::model::{Filter, Measurement, Position, ScopeId, Series, SeriesId, StoredRun};
use crate::reader::{MEASUREMENT_COLUMNS, Reader, read_measurement};
use crate::rows::{ShiftCause, ShiftRow};

/// How far back [`Reader::failures`] looks.
const MAX_RECENT_RUNS: i64 = 100;

/// A scope that has commits.
#[derive(Clone, Debug)]
pub struct ScopeSummary {
    /// Its id in this store.
    pub id: ScopeId,
    /// Its suite, branch and testbed.
    pub scope: Scope,
    /// How many commits it has.
    pub commits: u64,
    /// The last of them.
    pub latest: String,
    /// That one's position.
    pub position: Position,
}

/// A commit of a scope.
#[derive(Clone, Debug)]
pub struct Commit {
    /// Its position.
    pub position: Position,
    /// Its name.
    pub name: String,
    /// The Runs whose own commit it is, oldest first.
    pub runs: Vec<StoredRun>,
}

/// A lasting change of one series.
#[derive(Clone, Debug)]
pub struct Shift {
    /// The last commit before it.
    pub last_good: Position,
    /// The first commit after it.
    pub first_bad: Position,
    /// If it crept in: the commit at which it had reached the level after.
    pub crept_until: Option<Position>,
    /// The level before.
    pub before: f64,
    /// The level after.
    pub after: f64,
    /// Its alert. The machine's shifts have none, nor has one that only undoes another.
    pub alert: Option<String>,
    /// Whether the series has since gone back.
    pub recovered: bool,
    /// Whether a control shares it.
    pub is_machine: bool,
}

impl Reader<'_> {
    /// The scopes that `filter` selects, or `only` one of them, in the order of their names.
    pub fn scope_summaries(
        &self,
        filter: &Filter,
        only: Option<ScopeId>,
    ) -> Result<Vec<ScopeSummary>> {
        let sql = "SELECT (SELECT COUNT(*) FROM benchfold_commits WHERE scope_id = $1), name, time
            FROM benchfold_commits WHERE scope_id = $1 ORDER BY time DESC LIMIT 1";
        let (mut scopes, mut all) = (self.scopes(filter)?, Vec::new());
        scopes.retain(|(_, id)| only.is_none_or(|it| it.0 == *id));
        let sets = Vec::from_iter(scopes.iter().map(|(_, id)| [id as &dyn Parameter]));
        self.database.query_each(sql, &sets, |at, row| {
            all.push(ScopeSummary {
                id: ScopeId(scopes[at].1),
                scope: scopes[at].0.clone(),
                commits: row.get::<i64>(0)? as u64,
                latest: row.get(1)?,
                position: Position(row.get(2)?),
            });
            Ok(())
        })?;
        Ok(all)
    }

    /// Oldest first.
    pub fn commits(&self, scope: ScopeId) -> Result<Vec<Commit>> {
        let mut runs = self
            .latest_runs(scope, i64::MAX)?
            .into_iter()
            .rev()
            .into_group_map();
        let sql = "SELECT time, name FROM benchfold_commits WHERE scope_id = $1 ORDER BY time";
        self.database.query(sql, &[&scope.0], |row| {
            let position = Position(row.get(0)?);
            Ok(Commit {
                position,
                name: row.get(1)?,
                runs: runs.remove(&position).unwrap_or_default(),
            })
        })
    }

    /// Newest first.
    fn latest_runs(&self, scope: ScopeId, limit: i64) -> Result<Vec<(Position, StoredRun)>> {
        let sql = "SELECT time, uid, name, reason, message, artifacts, completed_at FROM benchfold_runs
            WHERE scope_id = $1 ORDER BY time DESC, COALESCE(completed_at, 0) DESC, uid DESC LIMIT $2";
        self.database.query(sql, &[&scope.0, &limit], |row| {
            let run = StoredRun {
                uid: row.get(1)?,
                name: row.get(2)?,
                reason: row.get(3)?,
                message: row.get(4)?,
                artifacts: row.get(5)?,
                completed_at: row
                    .get::<Option<i64>>(6)?
                    .and_then(Time::from_timestamp_micros),
            };
            Ok((Position(row.get(0)?), run))
        })
    }

    /// The Runs that have failed since the last whole result, newest first and with their commits. One
    /// that was only stopped tells nothing.
    pub fn failures(&self, scope: ScopeId) -> Result<Vec<(Position, StoredRun)>> {
        let imported = "SELECT time FROM benchfold_commits c WHERE scope_id = $1 AND NOT EXISTS
                (SELECT 1 FROM benchfold_runs r WHERE r.scope_id = c.scope_id AND r.time = c.time)
            ORDER BY time DESC LIMIT 1";
        let imported = self.database.value(imported, &[&scope.0])?.map(Position);
        let stops = Reason::STOPS.map(|it| Some(it.to_string()));
        let runs = self.latest_runs(scope, MAX_RECENT_RUNS)?.into_iter();
        let gaps = runs.take_while(|(at, it)| Some(*at) > imported && it.reason.is_some());
        Ok(gaps.filter(|it| !stops.contains(&it.1.reason)).collect())
    }

    /// Oldest first.
    pub fn shifts(&self, series: &Series) -> Result<Vec<Shift>> {
        let rows = ShiftRow::of_one_series(self.database, series.id)?.into_iter();
        Ok(Vec::from_iter(rows.map(|it| Shift {
            last_good: it.edges.last_good,
            first_bad: it.edges.first_bad,
            crept_until: it.gradual.then(|| it.end()),
            before: it.before,
            after: it.after,
            recovered: it.recovered,
            is_machine: it.cause == ShiftCause::Machine,
            alert: it.alert,
        })))
    }

    /// The values of each series' last `count` points, oldest first.
    pub fn latest_values(&self, series: &[Series], count: u32) -> Result<Vec<Vec<f64>>> {
        let sql = format!(
            "SELECT value FROM benchfold_points WHERE series_id = $1 ORDER BY time DESC LIMIT {count}"
        );
        let sets = Vec::from_iter(series.iter().map(|it| [&it.id as &dyn Parameter]));
        let mut all = vec![Vec::new(); series.len()];
        (self.database).query_each(&sql, &sets, |at, row| row.get(0).map(|it| all[at].push(it)))?;
        all.iter_mut().for_each(|it| it.reverse());
        Ok(all)
    }

    /// The measurements of all of a scope's series at one commit, by series.
    pub fn measurements_at(
        &self,
        scope: ScopeId,
        commit: Position,
    ) -> Result<Vec<(SeriesId, Measurement)>> {
        let sql = format!(
            "SELECT {MEASUREMENT_COLUMNS}, m.series_id FROM benchfold_measurements m
            LEFT JOIN benchfold_environments e ON e.id = m.environment_id
            WHERE m.series_id IN (SELECT id FROM benchfold_series WHERE scope_id = $1) AND m.time = $2
            ORDER BY m.series_id, m.number"
        );
        self.database.query(&sql, &[&scope.0, &commit.0], |row| {
            Ok((SeriesId(row.get(5)?), read_measurement(&row)?))
        })
    }
}
