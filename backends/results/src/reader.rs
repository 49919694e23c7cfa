//! Reads series, their points and their gaps.

use std::collections::HashMap;

use benchfold_events::{MIN_HASH_DIGITS, Scope, Span, Time, glob_matches, is_same_commit};
use itertools::Itertools;

use crate::database::{Database, Row};
use crate::error::Result;
use crate::model::{
    Digest, Filter, Gap, Measurement, Origin, Point, Position, Series, joined_environment,
};
use crate::rows::{SeriesRow, median};

/// A series with fewer points has no rhythm to miss.
const STALE_MIN_POINTS: i64 = 5;
/// A series is stale after twice its longest recent pause, if this much time has passed too, or
/// this many commits.
const STALE_MIN_SILENCE: Span = Span::seconds(3 * 86_400);
const STALE_MIN_COMMITS: i64 = 5;

/// What [`read_measurement`] reads.
pub(crate) const MEASUREMENT_COLUMNS: &str = "m.time, m.digest, m.samples, m.run, e.facts";

/// A transaction that reads.
pub struct Reader<'a> {
    pub(crate) database: &'a Database,
}

impl Reader<'_> {
    /// A number that every write raises.
    pub(crate) fn revision(&self) -> Result<Option<i64>> {
        self.database
            .value("SELECT revision FROM benchfold_store", &[])
    }

    pub(crate) fn scope_id(&self, scope: &Scope) -> Result<Option<i64>> {
        let sql =
            "SELECT id FROM benchfold_scopes WHERE suite = $1 AND branch = $2 AND testbed = $3";
        self.database
            .value(sql, &[&scope.suite, &scope.branch, &scope.testbed])
    }

    /// In the order of their names.
    pub(crate) fn scopes(&self, filter: &Filter) -> Result<Vec<(Scope, i64)>> {
        let mut all = self
            .database
            .query("SELECT * FROM benchfold_scopes", &[], |row| {
                let (suite, branch, testbed) = (row.get(1)?, row.get(2)?, row.get(3)?);
                Ok((
                    Scope {
                        suite,
                        branch,
                        testbed,
                    },
                    row.get(0)?,
                ))
            })?;
        all.retain(|(scope, _)| filter.selects(scope));
        all.sort();
        Ok(all)
    }

    /// Whether anything was ever stored in a scope that `filter` selects.
    pub fn has_any(&self, filter: &Filter) -> Result<bool> {
        Ok(!self.scopes(filter)?.is_empty())
    }

    /// A hash and its abbreviation are the same commit.
    pub(crate) fn commit_position(&self, scope_id: i64, name: &str) -> Result<Option<Position>> {
        let is_hash =
            name.len() >= MIN_HASH_DIGITS && name.bytes().all(|it| it.is_ascii_hexdigit());
        let (from, to) = match is_hash {
            true => (
                &name[..MIN_HASH_DIGITS],
                format!("{}z", &name[..MIN_HASH_DIGITS]),
            ),
            false => (name, name.to_owned()),
        };
        let sql = "SELECT name, time FROM benchfold_commits WHERE scope_id = $1 AND name >= $2 AND name <= $3";
        let near: Vec<(String, i64)> =
            self.database.query(sql, &[&scope_id, &from, &to], |it| {
                Ok((it.get(0)?, it.get(1)?))
            })?;
        let same = near.iter().filter(|(it, _)| is_same_commit(it, name));
        Ok(same
            .max_by_key(|(it, _)| it == name)
            .map(|(_, time)| Position(*time)))
    }

    /// The time of a commit that the scope has.
    pub fn commit_time(&self, scope: &Scope, name: &str) -> Result<Option<Time>> {
        let position = self
            .scope_id(scope)?
            .map(|id| self.commit_position(id, name));
        Ok(position.transpose()?.flatten().map(Position::exact_time))
    }

    pub(crate) fn commit_name(&self, scope_id: i64, position: Position) -> Result<String> {
        let sql = "SELECT name FROM benchfold_commits WHERE scope_id = $1 AND time = $2";
        Ok(self
            .database
            .value(sql, &[&scope_id, &position.0])?
            .unwrap_or_default())
    }

    /// The series that are called `pattern`, or else those that it matches, with `*` for any text.
    pub fn series(&self, filter: &Filter, pattern: &str, now: Time) -> Result<Vec<Series>> {
        let named = format!("{} WHERE name = $1", SeriesRow::SELECT);
        let scopes = self.scopes(filter)?;
        let mut exact = self.database.query(&named, &[&pattern], SeriesRow::read)?;
        exact.retain(|row| scopes.iter().any(|(_, id)| *id == row.scope_id));
        let mut all = Vec::new();
        for (scope, id) in scopes {
            let mut rows = Vec::from_iter(exact.iter().filter(|it| it.scope_id == id).cloned());
            if pattern.contains('*') && (exact.is_empty() || pattern == "*") {
                rows = SeriesRow::of_scope(self.database, id)?;
                rows.retain(|it| glob_matches(pattern, &it.name));
                rows.sort_by(|a, b| a.name.cmp(&b.name));
            }
            let newest = "SELECT time FROM benchfold_commits WHERE scope_id = $1
                ORDER BY time DESC LIMIT $2";
            let newest = match rows.is_empty() {
                true => continue,
                false => self
                    .database
                    .query(newest, &[&id, &STALE_MIN_COMMITS], |it| it.get(0))?,
            };
            all.extend(rows.into_iter().map(|row| Series {
                stale: is_stale(&row, &newest, now),
                id: row.id,
                scope_id: id,
                scope: scope.clone(),
                name: row.name,
                unit: row.unit,
                better: row.better,
                threshold: row.threshold,
                control: row.control,
                point_count: row.points as u64,
                reported_at: Position(row.reported_at).time(),
            }));
        }
        Ok(all)
    }

    /// A series' `last` points, or all, oldest first and without their artifacts.
    pub fn points(&self, series: &Series, last: Option<u32>) -> Result<Vec<Point>> {
        let first = "SELECT time FROM benchfold_points WHERE series_id = $1
            ORDER BY time DESC LIMIT 1 OFFSET $2";
        let from = match last {
            Some(0) => return Ok(Vec::new()),
            Some(last) => self
                .database
                .value(first, &[&series.id, &i64::from(last - 1)])?,
            None => None,
        };
        let span = [from.unwrap_or(i64::MIN), i64::MAX];
        let all = self.measurements(series.scope_id, series.id, span)?;
        let point = |of_commit: &[(String, Measurement)]| {
            let each = || of_commit.iter().map(|(_, it)| it);
            let samples = Vec::from_iter(each().flat_map(|it| it.samples.iter().copied()));
            let (commit, first) = &of_commit[0];
            Point {
                position: first.position,
                commit: commit.clone(),
                time: first.position.time(),
                value: median(&samples),
                samples,
                runs: each().filter_map(|it| it.origin.run.clone()).collect(),
                artifacts: Vec::new(),
                environment: joined_environment(each()),
            }
        };
        Ok(all.chunk_by(|a, b| a.0 == b.0).map(point).collect())
    }

    /// A series' measurements between two positions, both included, each with its commit.
    pub(crate) fn measurements(
        &self,
        scope_id: i64,
        series_id: i64,
        [from, to]: [i64; 2],
    ) -> Result<Vec<(String, Measurement)>> {
        let sql = format!(
            "SELECT {MEASUREMENT_COLUMNS}, c.name FROM benchfold_measurements m
            JOIN benchfold_commits c ON c.scope_id = $1 AND c.time = m.time
            LEFT JOIN benchfold_environments e ON e.id = m.environment_id
            WHERE m.series_id = $2 AND m.time >= $3 AND m.time <= $4 ORDER BY m.time, m.number"
        );
        self.database
            .query(&sql, &[&scope_id, &series_id, &from, &to], |row| {
                Ok((row.get(5)?, read_measurement(&row)?))
            })
    }

    /// Where each Run of a scope keeps its artifacts.
    pub(crate) fn artifacts(&self, scope_id: i64) -> Result<HashMap<String, String>> {
        let sql = "SELECT name, artifacts FROM benchfold_runs WHERE scope_id = $1 AND artifacts IS NOT NULL";
        let places = self
            .database
            .query(sql, &[&scope_id], |row| Ok((row.get(0)?, row.get(1)?)));
        places.map(HashMap::from_iter)
    }

    /// The Runs that gave no result or not all, by scope and then oldest first.
    pub(crate) fn gaps(&self, filter: &Filter) -> Result<Vec<Gap>> {
        let sql =
            "SELECT c.name, r.time, r.name, r.reason, r.message, r.artifacts FROM benchfold_runs r
            JOIN benchfold_commits c ON c.scope_id = r.scope_id AND c.time = r.time
            WHERE r.scope_id = $1 AND r.reason IS NOT NULL ORDER BY r.time, r.uid";
        let of_scope = |(scope, id): (Scope, i64)| {
            self.database.query(sql, &[&id], |row| {
                Ok(Gap {
                    scope: scope.clone(),
                    commit: row.get(0)?,
                    time: Position(row.get(1)?).time(),
                    run: row.get(2)?,
                    reason: row.get(3)?,
                    message: row.get(4)?,
                    artifacts: row.get(5)?,
                })
            })
        };
        self.scopes(filter)?
            .into_iter()
            .map(of_scope)
            .flatten_ok()
            .collect()
    }
}

/// `newest` has the times of the scope's last commits, newest first.
fn is_stale(series: &SeriesRow, newest: &[i64], now: Time) -> bool {
    let usual = series.longest_pause.saturating_mul(2);
    let silence = now.timestamp_micros().saturating_sub(series.reported_at);
    let missed = newest
        .iter()
        .filter(|time| **time > series.last_time)
        .count() as i64;
    series.points >= STALE_MIN_POINTS
        && (silence > usual.max(STALE_MIN_SILENCE.as_millis() as i64 * 1000)
            || missed == STALE_MIN_COMMITS && newest[0].saturating_sub(series.last_time) > usual)
}

pub(crate) fn read_measurement(row: &Row) -> Result<Measurement> {
    let facts = row
        .get::<Option<String>>(4)?
        .map(|it| serde_json::from_str(&it));
    let origin = Origin {
        run: row.get(3)?,
        environment: facts.transpose()?.unwrap_or_default(),
    };
    Ok(Measurement {
        position: Position(row.get(0)?),
        digest: Digest(row.get(1)?),
        samples: serde_json::from_str(&row.get::<String>(2)?)?,
        origin: origin.into(),
    })
}
