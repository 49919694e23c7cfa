//! Adds samples to the store, within one transaction.

use std::collections::{BTreeMap, HashMap};

use benchfold_events::{AlertState, History, Scope, Time};
use benchfold_statistics::CompareOptions;

use crate::alerts::{delivery, unknown_alert};
use crate::analysis::analyse;
use crate::database::Database;
use crate::error::{Result, StoreError};
use crate::grouping::Changes;
use crate::measurements::{NewRows, earlier_measurements};
use crate::model::{Added, NewSeries, Position};
use crate::naming::{find_series, inherit_directions};
use crate::reader::Reader;
use crate::rows::{AlertRow, SeriesRow, ShiftRow, median};
use crate::windows::Change;

/// So many series, or measurements, are in memory at once.
const CHUNK_SERIES: usize = 250;
const CHUNK_MEASUREMENTS: usize = 20_000;
/// Commits of the same time get the next free microsecond within this many.
const MAX_TIES: i64 = 500_000;

/// A transaction that writes. Nobody else writes meanwhile.
pub struct Writer<'a> {
    pub(crate) database: &'a Database,
    pub(crate) now: Time,
    scopes: BTreeMap<Scope, ScopeState>,
}

pub(crate) struct ScopeState {
    pub(crate) id: i64,
    pub(crate) changes: Changes,
    /// By the id of the series. They are analysed at the end, when all that they share is written.
    pub(crate) changed: BTreeMap<i64, Change>,
    commits: HashMap<String, Position>,
}

/// A series that a write changes.
pub(crate) struct Changed {
    pub(crate) series: SeriesRow,
    pub(crate) is_new: bool,
    pub(crate) change: Change,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(database: &'a Database, now: Time) -> Self {
        let scopes = BTreeMap::new();
        Self {
            database,
            now,
            scopes,
        }
    }

    /// Reads the store, with the points of this transaction but not yet their shifts and alerts.
    pub fn reader(&self) -> Reader<'a> {
        Reader {
            database: self.database,
        }
    }

    pub(crate) fn finish(self) -> Result {
        let now = self.now.timestamp_micros();
        self.scopes.into_iter().try_for_each(|(scope, mut it)| {
            analyse(self.database, it.id, &it.changed, &mut it.changes)?;
            it.changes.apply(self.database, &scope, it.id, now)
        })
    }

    /// Creates the scope if need be.
    pub(crate) fn scope(&mut self, scope: &Scope) -> Result<&mut ScopeState> {
        if !self.scopes.contains_key(scope) {
            let Scope {
                suite,
                branch,
                testbed,
            } = scope;
            for (what, name) in [("suite", suite), ("branch", branch), ("testbed", testbed)] {
                check_name(what, name)?;
            }
            let id = match self.reader().scope_id(scope)? {
                Some(id) => id,
                None => {
                    let id = self.next_id("benchfold_scopes")?;
                    self.database.insert(
                        "benchfold_scopes",
                        &[[&id, suite, branch, testbed]],
                        "",
                    )?;
                    id
                }
            };
            let (changes, changed, commits) = Default::default();
            self.scopes.insert(
                scope.clone(),
                ScopeState {
                    id,
                    changes,
                    changed,
                    commits,
                },
            );
        }
        Ok(self
            .scopes
            .get_mut(scope)
            .expect("it has just been inserted"))
    }

    fn next_id(&self, table: &str) -> Result<i64> {
        let last = self
            .database
            .value(&format!("SELECT max(id) FROM {table}"), &[])?;
        Ok(last.unwrap_or(0_i64) + 1)
    }

    /// The place of a commit in its scope. A commit that is known keeps the time that it first had.
    /// A new one comes after others of the same time.
    pub fn commit(&mut self, scope: &Scope, name: &str, time: Time) -> Result<Position> {
        let database = self.database;
        let state = self.scope(scope)?;
        if let Some(known) = state.commits.get(name) {
            return Ok(*known);
        }
        check_name("commit", name)?;
        let position = match (Reader { database }).commit_position(state.id, name)? {
            Some(Position(known)) => known,
            None => {
                let mut time = time.timestamp_micros();
                let last = "SELECT max(time) FROM benchfold_commits
                    WHERE scope_id = $1 AND time >= $2 AND time <= $3";
                let last_within = |from: i64, span: i64| {
                    let to = from + span;
                    database.value::<i64>(last, &[&state.id, &from, &to])
                };
                while last_within(time, 0)?.is_some() {
                    time = last_within(time, MAX_TIES)?.unwrap_or(time) + 1;
                }
                database.insert("benchfold_commits", &[[&state.id, &time, &name]], "")?;
                time
            }
        };
        state.commits.insert(name.to_owned(), Position(position));
        Ok(Position(position))
    }

    /// Adds the measurements that the store lacks, and looks for shifts around them. No two of
    /// `series` should have the same name.
    pub fn add(
        &mut self,
        scope: &Scope,
        series: impl IntoIterator<Item = NewSeries>,
    ) -> Result<Added> {
        let (mut added, mut chunk, mut size) = (Added::default(), Vec::<NewSeries>::new(), 0);
        for mut new in series {
            new.normalise();
            let is_full = chunk.len() == CHUNK_SERIES || size >= CHUNK_MEASUREMENTS;
            if is_full || chunk.iter().any(|it| it.name == new.name) {
                self.add_chunk(scope, std::mem::take(&mut chunk), &mut added)?;
                size = 0;
            }
            size += new.measurements.len();
            chunk.extend(Some(new).filter(|it| !it.measurements.is_empty()));
        }
        self.add_chunk(scope, chunk, &mut added)?;
        Ok(added)
    }

    fn add_chunk(&mut self, scope: &Scope, mut chunk: Vec<NewSeries>, added: &mut Added) -> Result {
        let (changed, rows) = self.find_new(scope, &mut chunk, added)?;
        self.save(scope, changed, &rows)
    }

    pub(crate) fn save(&mut self, scope: &Scope, changed: Vec<Changed>, rows: &NewRows) -> Result {
        rows.insert(self.database)?;
        SeriesRow::save_all(
            self.database,
            &Vec::from_iter(changed.iter().map(|it| &it.series)),
        )?;
        let all = &mut self.scope(scope)?.changed;
        for Changed { series, change, .. } in changed {
            let known = all.entry(series.id).or_insert(change);
            *known = known.and(change);
        }
        Ok(())
    }

    /// The series that `chunk` changes, and the measurements that the store lacks.
    pub(crate) fn find_new<'b>(
        &mut self,
        scope: &Scope,
        chunk: &'b mut [NewSeries],
        added: &mut Added,
    ) -> Result<(Vec<Changed>, NewRows<'b>)> {
        let (database, scope_id) = (self.database, self.scope(scope)?.id);
        let rows = find_series(database, scope_id, chunk, &mut added.notes)?;
        inherit_directions(database, scope, chunk, &rows)?;
        let earlier = earlier_measurements(database, chunk, &rows)?;
        let mut next_id = self.next_id("benchfold_series")?..;
        let (mut changed, mut rows_to_add) = (Vec::new(), NewRows::default());
        for ((new, row), mut earlier) in chunk.iter().zip(rows).zip(earlier) {
            let mut series = row.clone().unwrap_or_else(|| SeriesRow {
                id: next_id.next().unwrap_or_default(),
                scope_id,
                name: new.name.clone(),
                threshold: Some(CompareOptions::THRESHOLD),
                ..SeriesRow::default()
            });
            new.apply_settings(&mut series);
            let are_settings_new = row.as_ref().is_some_and(|it| *it != series);
            let (mut change, before) = (None::<Change>, added.measurements);
            for given in new.measurements.chunk_by(|a, b| a.position == b.position) {
                let position = given[0].position;
                let mut point = earlier.remove(&position).unwrap_or_default();
                series.points += i64::from(point.count == 0);
                let count = point.count;
                for measurement in given {
                    let samples = point.add(measurement);
                    if !samples.is_empty() {
                        rows_to_add.measurement(
                            series.id,
                            point.count - 1,
                            measurement,
                            &samples,
                        )?;
                        added.measurements += 1;
                        added.samples += samples.len() as u64;
                    }
                }
                // With another threshold or direction, the same points may hold other shifts.
                if point.count > count || are_settings_new {
                    let value = median(&point.samples);
                    rows_to_add.point(series.id, position, value, count > 0);
                    if series.points == 1 || position.0 >= series.last_time {
                        (series.last_time, series.last_value) = (position.0, value);
                    }
                    let own = Change::at(position);
                    change = Some(change.map_or(own, |it| it.and(own)));
                }
            }
            if added.measurements > before {
                added.series.insert(series.id);
                series.reported_at = series.reported_at.max(new.reported_at.timestamp_micros());
            }
            if are_settings_new {
                let shifts = ShiftRow::of_one_series(database, series.id)?;
                self.scope(scope)?.changes.touch(&shifts);
            }
            changed.extend(change.map(|change| Changed {
                series,
                is_new: row.is_none(),
                change,
            }));
        }
        Ok((changed, rows_to_add))
    }

    /// Records a person's decision. Without a `note`, an earlier one stays.
    pub fn settle(&mut self, id: &str, state: AlertState, note: Option<&str>) -> Result {
        let rows = AlertRow::with_id(self.database, id)?;
        if rows.is_empty() {
            return Err(unknown_alert(id));
        }
        for mut alert in rows {
            if alert.state != state {
                (alert.state, alert.settled_at) = (state, Some(self.now.timestamp_micros()));
            }
            alert.note = note.map(str::to_owned).or(alert.note);
            alert.save(self.database)?;
        }
        Ok(())
    }

    /// Records that a Scenario has sent the message with this id.
    pub fn mark_sent(&mut self, message_id: &str, recipient: &str) -> Result {
        let (id, recipient) = delivery(message_id, recipient);
        (self.database).insert(
            "benchfold_deliveries",
            &[[&id, &recipient]],
            "ON CONFLICT DO NOTHING",
        )
    }
}

fn check_name(what: &str, name: &str) -> Result {
    let wrong = |cause| {
        StoreError::BadInput(format!(
            "the {what} `{:.60}` {cause}",
            name.escape_debug().to_string()
        ))
    };
    History::check_name(name).map_err(wrong)
}
