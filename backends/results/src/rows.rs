//! The rows of series, shifts and alerts, and the statements that load and save them.

use std::str::FromStr;

use benchfold_events::{AlertState, Alerting, Better, Investigation, Unit};
use benchfold_statistics::{SampleStats, relative_change};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::database::{Database, Parameter, Row};
use crate::error::{Result, StoreError};
use crate::model::{Position, ShiftVerdict};

pub(crate) fn median(values: &[f64]) -> f64 {
    match values {
        [only] => *only,
        _ => SampleStats::of(values).map_or(0.0, |it| it.median),
    }
}

fn parse<T: FromStr>(text: String) -> Result<T> {
    let unknown = |_| StoreError::Unusable(format!("a row has the unknown value `{text}`"));
    text.parse().map_err(unknown)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SeriesRow {
    pub(crate) id: i64,
    pub(crate) scope_id: i64,
    pub(crate) name: String,
    pub(crate) unit: Unit,
    pub(crate) better: Option<Better>,
    pub(crate) threshold: Option<f64>,
    pub(crate) resolution: f64,
    pub(crate) points: i64,
    pub(crate) last_time: i64,
    pub(crate) last_value: f64,
    pub(crate) reported_at: i64,
    pub(crate) longest_pause: i64,
    pub(crate) control: bool,
}

impl SeriesRow {
    pub(crate) const SELECT: &str = "SELECT * FROM benchfold_series";

    pub(crate) fn read(row: Row) -> Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            scope_id: row.get(1)?,
            name: row.get(2)?,
            unit: Unit(row.get(3)?),
            better: better(row.get(4)?),
            threshold: row.get(5)?,
            resolution: row.get(6)?,
            points: row.get(7)?,
            last_time: row.get(8)?,
            last_value: row.get(9)?,
            reported_at: row.get(10)?,
            longest_pause: row.get(11)?,
            control: row.get(12)?,
        })
    }

    pub(crate) fn configure(&mut self, better: Option<Better>, alerting: Alerting) {
        self.better = better.or(self.better);
        self.threshold = match alerting {
            Alerting::Unchanged => self.threshold,
            Alerting::Threshold(threshold) => Some(threshold),
            Alerting::Off => None,
        };
    }

    /// The series of a scope that has each of `names`, if there is one.
    pub(crate) fn named(
        database: &Database,
        scope_id: i64,
        names: &[&str],
    ) -> Result<Vec<Option<Self>>> {
        let sql = format!("{} WHERE scope_id = $1 AND name = $2", Self::SELECT);
        let sets = Vec::from_iter(names.iter().map(|name| [&scope_id as &dyn Parameter, name]));
        let mut found = vec![None; names.len()];
        database.query_each(&sql, &sets, |at, row| {
            Self::read(row).map(|it| found[at] = Some(it))
        })?;
        Ok(found)
    }

    pub(crate) fn of_scope(database: &Database, scope_id: i64) -> Result<Vec<Self>> {
        let sql = format!("{} WHERE scope_id = $1", Self::SELECT);
        database.query(&sql, &[&scope_id], Self::read)
    }

    pub(crate) fn find(database: &Database, scope_id: i64, name: &str) -> Result<Option<Self>> {
        Ok(Self::named(database, scope_id, &[name])?.pop().flatten())
    }

    pub(crate) fn save_all(database: &Database, all: &[&Self]) -> Result {
        let directions = Vec::from_iter(all.iter().map(|it| {
            it.better.map(|better| match better {
                Better::Lower => "lower",
                Better::Higher => "higher",
            })
        }));
        let rows = Vec::from_iter(all.iter().zip(&directions).map(|(it, better)| {
            [
                &it.id as &dyn Parameter,
                &it.scope_id,
                &it.name,
                &it.unit.0,
                better,
                &it.threshold,
                &it.resolution,
                &it.points,
                &it.last_time,
                &it.last_value,
                &it.reported_at,
                &it.longest_pause,
                &it.control,
            ]
        }));
        let columns = "unit better threshold resolution points last_time last_value reported_at \
                       longest_pause control";
        let updates = columns
            .split(' ')
            .map(|it| format!("{it} = excluded.{it}"))
            .join(", ");
        database.insert(
            "benchfold_series",
            &rows,
            &format!("ON CONFLICT (id) DO UPDATE SET {updates}"),
        )
    }
}

pub(crate) fn better(text: Option<String>) -> Option<Better> {
    match text?.as_str() {
        "lower" => Some(Better::Lower),
        "higher" => Some(Better::Higher),
        _ => None,
    }
}

/// Where a change lies. `P` stands for a commit: its position, or in an export its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Edges<P = Position> {
    /// The noise allows the first bad commit to be any after this one, up to `surely_bad`.
    pub(crate) surely_good: P,
    pub(crate) last_good: P,
    pub(crate) first_bad: P,
    pub(crate) surely_bad: P,
}

impl<P> Edges<P> {
    pub(crate) fn try_map<Q>(self, mut convert: impl FnMut(P) -> Result<Q>) -> Result<Edges<Q>> {
        Ok(Edges {
            surely_good: convert(self.surely_good)?,
            last_good: convert(self.last_good)?,
            first_bad: convert(self.first_bad)?,
            surely_bad: convert(self.surely_bad)?,
        })
    }
}

impl Edges {
    fn read(row: &Row, first: usize) -> Result<Self> {
        let columns = Edges {
            surely_good: first,
            last_good: first + 1,
            first_bad: first + 2,
            surely_bad: first + 3,
        };
        columns.try_map(|column| row.get(column).map(Position))
    }

    /// Whether some commit could be the first bad one of both.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.surely_good < other.surely_bad && other.surely_good < self.surely_bad
    }

    pub(crate) fn allows(&self, first_bad: Position) -> bool {
        self.surely_good < first_bad && first_bad <= self.surely_bad
    }
}

/// Whose change a shift is, as [`Cause`](benchfold_statistics::Cause) tells. A later one is more
/// surely the machine's.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    PartialOrd,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
pub(crate) enum ShiftCause {
    #[default]
    Own,
    Shared,
    Machine,
}

/// A lasting change of one series.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ShiftRow {
    pub(crate) alert: Option<String>,
    pub(crate) edges: Edges,
    pub(crate) before: f64,
    pub(crate) after: f64,
    pub(crate) gradual: bool,
    pub(crate) recovered: bool,
    pub(crate) cause: ShiftCause,
    /// Its alert's state. It is not saved from here.
    pub(crate) state: Option<AlertState>,
}

impl ShiftRow {
    pub(crate) const COLUMNS: &str = "f.alert_id, f.surely_good, f.last_good, f.first_bad,
        f.surely_bad, f.level_before, f.level_after, f.gradual, f.recovered, f.cause";

    pub(crate) fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            alert: row.get(0)?,
            edges: Edges::read(row, 1)?,
            before: row.get(5)?,
            after: row.get(6)?,
            gradual: row.get(7)?,
            recovered: row.get(8)?,
            cause: parse(row.get(9)?)?,
            state: None,
        })
    }

    /// The shifts of each series, oldest first.
    pub(crate) fn of_series(database: &Database, ids: &[i64]) -> Result<Vec<Vec<Self>>> {
        let sql = format!(
            "SELECT {}, a.state FROM benchfold_shifts f
            LEFT JOIN benchfold_alerts a ON a.scope_id = f.scope_id AND a.id = f.alert_id
            WHERE f.series_id = $1 ORDER BY f.first_bad",
            Self::COLUMNS
        );
        let sets = Vec::from_iter(ids.iter().map(|id| [id as &dyn Parameter]));
        let mut all = vec![Vec::new(); ids.len()];
        database.query_each(&sql, &sets, |at, row| {
            let state = row.get::<Option<String>>(10)?.map(parse).transpose()?;
            Self::read(&row).map(|it| all[at].push(Self { state, ..it }))
        })?;
        Ok(all)
    }

    pub(crate) fn of_one_series(database: &Database, id: i64) -> Result<Vec<Self>> {
        Ok(Self::of_series(database, &[id])?.concat())
    }

    /// Each comes with the id of its series.
    pub(crate) fn insert_all(database: &Database, scope_id: i64, all: &[(i64, Self)]) -> Result {
        let causes = Vec::from_iter(all.iter().map(|(_, it)| it.cause.to_string()));
        let rows = Vec::from_iter(all.iter().zip(&causes).map(|((series_id, it), cause)| {
            [
                series_id as &dyn Parameter,
                &scope_id,
                &it.alert,
                &it.edges.surely_good.0,
                &it.edges.last_good.0,
                &it.edges.first_bad.0,
                &it.edges.surely_bad.0,
                &it.before,
                &it.after,
                &it.gradual,
                &it.recovered,
                cause,
            ]
        }));
        database.insert("benchfold_shifts", &rows, "")
    }

    pub(crate) fn change(&self) -> f64 {
        relative_change(self.before, self.after)
    }

    pub(crate) fn is_rise(&self) -> bool {
        self.after > self.before
    }

    pub(crate) fn verdict(&self, better: Option<Better>) -> ShiftVerdict {
        ShiftVerdict::of(self.change(), better)
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.state.is_some_and(is_settled)
    }

    /// The first commit of the level that it led to.
    pub(crate) fn end(&self) -> Position {
        match self.gradual {
            true => self.edges.surely_bad,
            false => self.edges.first_bad,
        }
    }
}

/// Whether a person has decided on it, or measuring again has shown that it is not the program's.
pub(crate) fn is_settled(state: AlertState) -> bool {
    matches!(
        state,
        AlertState::Accepted | AlertState::Dismissed | AlertState::NotReproduced
    )
}

pub(crate) fn parse_json<T: DeserializeOwned>(text: String) -> Result<T> {
    serde_json::from_str(&text)
        .map_err(|it| StoreError::unusable(format_args!("a row is damaged: {it}")))
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AlertRow {
    pub(crate) scope_id: i64,
    pub(crate) id: String,
    pub(crate) state: AlertState,
    pub(crate) verdict: ShiftVerdict,
    pub(crate) edges: Edges,
    pub(crate) gradual: bool,
    pub(crate) note: Option<String>,
    pub(crate) raised_at: i64,
    pub(crate) settled_at: Option<i64>,
    pub(crate) investigation: Option<Investigation>,
}

impl AlertRow {
    /// Newest first.
    pub(crate) fn of_scope(database: &Database, scope_id: i64) -> Result<Vec<Self>> {
        let sql = "SELECT * FROM benchfold_alerts WHERE scope_id = $1 ORDER BY first_bad DESC, id";
        database.query(sql, &[&scope_id], Self::read)
    }

    /// An alert whose series were moved to several scopes has a row in each.
    pub(crate) fn with_id(database: &Database, id: &str) -> Result<Vec<Self>> {
        database.query(
            "SELECT * FROM benchfold_alerts WHERE id = $1",
            &[&id],
            Self::read,
        )
    }

    pub(crate) fn find(database: &Database, scope_id: i64, id: &str) -> Result<Option<Self>> {
        let mut rows = Self::with_id(database, id)?.into_iter();
        Ok(rows.find(|it| it.scope_id == scope_id))
    }

    fn read(row: Row) -> Result<Self> {
        Ok(Self {
            scope_id: row.get(0)?,
            id: row.get(1)?,
            state: parse(row.get(2)?)?,
            verdict: parse(row.get(3)?)?,
            edges: Edges::read(&row, 4)?,
            gradual: row.get(8)?,
            note: row.get(9)?,
            raised_at: row.get(10)?,
            settled_at: row.get(11)?,
            investigation: row.get::<Option<String>>(12)?.map(parse_json).transpose()?,
        })
    }

    pub(crate) fn needs_a_person(&self) -> bool {
        self.verdict.needs_a_person(self.state)
    }

    /// Its state while its series have not recovered, and no person has settled it.
    pub(crate) fn found_state(&self) -> AlertState {
        self.investigation
            .as_ref()
            .and_then(Investigation::state)
            .unwrap_or_default()
    }

    pub(crate) fn set_investigation(&mut self, found: Investigation) {
        self.investigation = Some(found);
        if self.state.is_unresolved() || self.state == AlertState::NotReproduced {
            self.state = self.found_state();
        }
    }

    pub(crate) fn delete(&self, database: &Database) -> Result {
        let sql = "DELETE FROM benchfold_alerts WHERE scope_id = $1 AND id = $2";
        database.execute(sql, &[&self.scope_id, &self.id])
    }

    pub(crate) fn save(&self, database: &Database) -> Result {
        self.delete(database)?;
        let (state, verdict) = (self.state.to_string(), self.verdict.to_string());
        let investigation = self.investigation.as_ref().map(|it| json!(it).to_string());
        let row = [
            &self.scope_id as &dyn Parameter,
            &self.id,
            &state,
            &verdict,
            &self.edges.surely_good.0,
            &self.edges.last_good.0,
            &self.edges.first_bad.0,
            &self.edges.surely_bad.0,
            &self.gradual,
            &self.note,
            &self.raised_at,
            &self.settled_at,
            &investigation,
        ];
        database.insert("benchfold_alerts", &[row], "")
    }

    /// Its shifts, each with its series.
    pub(crate) fn shifts(&self, database: &Database) -> Result<Vec<(ShiftRow, SeriesRow)>> {
        let sql = format!(
            "SELECT {}, s.id, s.name, s.unit, s.better FROM benchfold_shifts f
            JOIN benchfold_series s ON s.id = f.series_id
            WHERE f.scope_id = $1 AND f.alert_id = $2",
            ShiftRow::COLUMNS
        );
        database.query(&sql, &[&self.scope_id, &self.id], |row| {
            let series = SeriesRow {
                id: row.get(10)?,
                name: row.get(11)?,
                unit: Unit(row.get(12)?),
                better: better(row.get(13)?),
                ..SeriesRow::default()
            };
            Ok((ShiftRow::read(&row)?, series))
        })
    }
}
