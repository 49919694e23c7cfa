//! Writes everything as JSON lines, and reads that back into any store.
//!
//! Each line stands alone, and names commits by name and time, so an import may join a store that
//! has a history of its own.

use std::io::{self, BufRead, Write};

use benchfold_events::{AlertState, Alerting, Better, Investigation, Scope, Time, Unit};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::error::{Result, StoreError};
use crate::model::{
    Added, Digest, Filter, Measurement, NewSeries, Origin, Position, ScopeId, Series, ShiftVerdict,
    StoredRun,
};
use crate::reader::Reader;
use crate::rows::{AlertRow, Edges, SeriesRow, ShiftCause, ShiftRow, is_settled};
use crate::writer::Writer;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Line {
    /// The first line, with the version of the format.
    BenchfoldHistory(u32),
    Run(Scope, Commit, StoredRun),
    Alert(Scope, ExportedAlert),
    Series(Scope, ExportedSeries),
    /// The last line, with the number of those before it.
    End(usize),
}

/// A commit's name and its exact time.
type Commit = (String, Time);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ExportedAlert {
    id: String,
    state: AlertState,
    verdict: ShiftVerdict,
    edges: Edges<Commit>,
    gradual: bool,
    note: Option<String>,
    raised_at: Time,
    settled_at: Option<Time>,
    sent_by: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    investigation: Option<Box<Investigation>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ExportedSeries {
    pub(crate) name: String,
    unit: Unit,
    better: Option<Better>,
    threshold: Option<f64>,
    control: bool,
    resolution: f64,
    reported_at: Time,
    measurements: Vec<ExportedMeasurement>,
    shifts: Vec<ExportedShift>,
}

#[derive(Serialize, Deserialize)]
struct ExportedMeasurement {
    commit: Commit,
    samples: Vec<f64>,
    /// As text, since many readers of JSON round large numbers.
    digest: String,
    #[serde(flatten)]
    origin: Origin,
}

#[derive(Serialize, Deserialize)]
struct ExportedShift {
    alert: Option<String>,
    edges: Edges<Commit>,
    before: f64,
    after: f64,
    gradual: bool,
    recovered: bool,
    cause: ShiftCause,
}

impl Reader<'_> {
    /// Writes all of the selected scopes. The inner error is that of `output`.
    pub fn export(
        &self,
        filter: &Filter,
        now: Time,
        mut output: impl Write,
    ) -> Result<io::Result<()>> {
        let (mut count, mut written) = (0, Ok(()));
        let mut write = |line: Line| {
            if written.is_ok() {
                let json = serde_json::to_writer(&mut output, &line).map_err(io::Error::from);
                written = json.and_then(|()| output.write_all(b"\n"));
            }
            count += 1;
            count
        };
        let mut lines = write(Line::BenchfoldHistory(VERSION));
        for (scope, id) in self.scopes(filter)? {
            for (commit, run) in self.exported_runs(id)? {
                lines = write(Line::Run(scope.clone(), commit, run));
            }
            for alert in AlertRow::of_scope(self.database, id)? {
                lines = write(Line::Alert(scope.clone(), self.exported_alert(alert)?));
            }
            for series in self.series(&scope.clone().into(), "*", now)? {
                lines = write(Line::Series(scope.clone(), self.exported_series(&series)?));
            }
        }
        write(Line::End(lines));
        Ok(written.and_then(|()| output.flush()))
    }

    fn exported_edges(&self, scope_id: i64, edges: Edges) -> Result<Edges<Commit>> {
        edges.try_map(|it| Ok((self.commit_name(scope_id, it)?, it.exact_time())))
    }

    pub(crate) fn exported_runs(&self, scope_id: i64) -> Result<Vec<(Commit, StoredRun)>> {
        let commits = self.commits(ScopeId(scope_id))?.into_iter();
        Ok(Vec::from_iter(commits.flat_map(|it| {
            let commit = (it.name, it.position.exact_time());
            it.runs.into_iter().map(move |run| (commit.clone(), run))
        })))
    }

    pub(crate) fn exported_alert(&self, row: AlertRow) -> Result<ExportedAlert> {
        let sent_by = "SELECT recipient FROM benchfold_deliveries WHERE alert_id = $1";
        let sent_by: Vec<String> = self.database.query(sent_by, &[&row.id], |it| it.get(0))?;
        Ok(ExportedAlert {
            edges: self.exported_edges(row.scope_id, row.edges)?,
            id: row.id,
            state: row.state,
            verdict: row.verdict,
            gradual: row.gradual,
            note: row.note,
            raised_at: Position(row.raised_at).exact_time(),
            settled_at: row.settled_at.map(|it| Position(it).exact_time()),
            investigation: row.investigation.map(Box::new),
            sent_by: sent_by.into_iter().sorted().collect(),
        })
    }

    pub(crate) fn exported_series(&self, series: &Series) -> Result<ExportedSeries> {
        let (id, scope_id) = (series.id, series.scope_id);
        let row = SeriesRow::find(self.database, scope_id, &series.name)?.unwrap_or_default();
        let measurement = |(commit, it): (String, Measurement)| ExportedMeasurement {
            commit: (commit, it.position.exact_time()),
            samples: it.samples,
            digest: format!("{:x}", it.digest.0),
            origin: Origin::clone(&it.origin),
        };
        let shift = |it: ShiftRow| {
            Ok(ExportedShift {
                edges: self.exported_edges(scope_id, it.edges)?,
                alert: it.alert,
                before: it.before,
                after: it.after,
                gradual: it.gradual,
                recovered: it.recovered,
                cause: it.cause,
            })
        };
        let measurements = self.measurements(scope_id, id, [i64::MIN, i64::MAX])?;
        let shifts = ShiftRow::of_one_series(self.database, id)?;
        Ok(ExportedSeries {
            name: row.name,
            unit: row.unit,
            better: row.better,
            threshold: row.threshold,
            control: row.control,
            resolution: row.resolution,
            reported_at: Position(row.reported_at).exact_time(),
            measurements: measurements.into_iter().map(measurement).collect(),
            shifts: shifts.into_iter().map(shift).collect::<Result<_>>()?,
        })
    }
}

impl Writer<'_> {
    /// Adds what an export has and the store lacks. `name` stands for the input in errors.
    pub fn import(&mut self, name: &str, input: impl BufRead) -> Result<Added> {
        let bad = |cause: &dyn std::fmt::Display| StoreError::BadInput(format!("{name}: {cause}"));
        let mut lines = serde_json::Deserializer::from_reader(input).into_iter();
        match lines.next() {
            Some(Ok(Line::BenchfoldHistory(VERSION))) => {}
            Some(Ok(Line::BenchfoldHistory(version))) => {
                return Err(bad(&format_args!(
                    "this export has version {version}, and this Benchfold reads {VERSION}"
                )));
            }
            Some(Err(error)) if error.is_io() => return Err(bad(&error)),
            _ => {
                return Err(bad(
                    &"`history export` did not write this; `history add` reads other files",
                ));
            }
        }
        let (mut added, mut count, mut is_complete) = (Added::default(), 1, false);
        for line in lines {
            is_complete = false;
            match line.map_err(|error| bad(&error))? {
                // Several exports may follow one another.
                Line::BenchfoldHistory(VERSION) if count == 0 => {}
                Line::End(lines) if lines == count => (is_complete, count) = (true, usize::MAX),
                Line::BenchfoldHistory(_) | Line::End(_) => break,
                line => self.import_line(line, &mut added)?,
            }
            count = count.wrapping_add(1);
        }
        match is_complete {
            true => Ok(added),
            false => Err(bad(
                &"the export is incomplete: it is cut off, or lacks some lines",
            )),
        }
    }

    pub(crate) fn import_line(&mut self, line: Line, added: &mut Added) -> Result {
        match line {
            Line::Run(scope, (commit, time), run) => {
                let position = self.commit(&scope, &commit, time)?;
                self.insert_run(&scope, position, &run)
            }
            Line::Alert(scope, alert) => self.import_alert(&scope, alert),
            Line::Series(scope, series) => self.import_series(&scope, series, added),
            Line::BenchfoldHistory(_) | Line::End(_) => Ok(()),
        }
    }

    fn imported_edges(&mut self, scope: &Scope, edges: Edges<Commit>) -> Result<Edges> {
        edges.try_map(|(commit, time)| self.commit(scope, &commit, time))
    }

    /// An alert that the store has stays as it is, unless only the import has settled or investigated it.
    fn import_alert(&mut self, scope: &Scope, alert: ExportedAlert) -> Result {
        let (database, state) = (self.database, self.scope(scope)?);
        let scope_id = state.id;
        state.changes.touched.insert(alert.id.clone());
        let known = AlertRow::find(database, scope_id, &alert.id)?;
        for recipient in &alert.sent_by {
            self.mark_sent(&alert.id, recipient)?;
        }
        let investigation = (known.as_ref().and_then(|it| it.investigation.clone()))
            .or(alert.investigation.map(|it| *it));
        if let Some(mut known) = known.filter(|it| is_settled(it.state) || !is_settled(alert.state))
        {
            investigation
                .into_iter()
                .for_each(|it| known.set_investigation(it));
            return known.save(database);
        }
        let row = AlertRow {
            scope_id,
            edges: self.imported_edges(scope, alert.edges)?,
            id: alert.id,
            state: alert.state,
            verdict: alert.verdict,
            gradual: alert.gradual,
            note: alert.note,
            raised_at: alert.raised_at.timestamp_micros(),
            settled_at: alert.settled_at.map(|it| it.timestamp_micros()),
            investigation,
        };
        row.save(database)
    }

    /// A new series is copied exactly. One that joins another is analysed anew.
    fn import_series(
        &mut self,
        scope: &Scope,
        series: ExportedSeries,
        added: &mut Added,
    ) -> Result {
        let mut measurements = Vec::new();
        for ExportedMeasurement {
            commit: (commit, time),
            samples,
            digest,
            origin,
        } in series.measurements
        {
            let digest = u64::from_str_radix(&digest, 16).map_err(|_| {
                StoreError::BadInput(format!(
                    "series `{}` has a digest that is not hexadecimal",
                    series.name
                ))
            })?;
            measurements.push(Measurement {
                position: self.commit(scope, &commit, time)?,
                digest: Digest(digest.cast_signed()),
                samples,
                origin: origin.into(),
            });
        }
        let mut new = NewSeries {
            name: series.name,
            unit: series.unit,
            better: None,
            default_better: series.better,
            alerting: series.threshold.map_or(Alerting::Off, Alerting::Threshold),
            resolution: series.resolution,
            reported_at: series.reported_at,
            measurements,
        };
        new.tidy();
        let (database, scope_id) = (self.database, self.scope(scope)?.id);
        let existing = SeriesRow::find(database, scope_id, &new.name)?;
        if let Some(own) = &existing {
            (new.alerting, new.resolution) = (Alerting::Unchanged, own.resolution);
        }
        let mut chunk = [new];
        let (mut changed, rows) = self.find_new(scope, &mut chunk, added)?;

        let Some(id) = changed
            .first()
            .map(|it| it.series.id)
            .or(existing.map(|it| it.id))
        else {
            return Ok(());
        };
        let mut shifts = ShiftRow::of_one_series(database, id)?;
        let own = shifts.len();
        for it in series.shifts {
            let alert = it
                .alert
                .as_ref()
                .map(|id| AlertRow::find(database, scope_id, id));
            let shift = ShiftRow {
                state: alert.transpose()?.flatten().map(|it| it.state),
                edges: self.imported_edges(scope, it.edges)?,
                alert: it.alert,
                before: it.before,
                after: it.after,
                gradual: it.gradual,
                recovered: it.recovered,
                cause: it.cause,
            };
            let is_same =
                |it: &ShiftRow| it.is_rise() == shift.is_rise() && it.edges.overlaps(&shift.edges);
            match shifts[..own].iter().position(is_same) {
                Some(at) if shifts[at].is_settled() || !shift.is_settled() => {}
                Some(at) => {
                    let replaced = std::mem::replace(&mut shifts[at], shift);
                    self.scope(scope)?.changes.touch(&[replaced]);
                }
                None => shifts.push(shift),
            }
        }
        database.execute("DELETE FROM benchfold_shifts WHERE series_id = $1", &[&id])?;
        ShiftRow::insert_all(
            database,
            scope_id,
            &shifts.into_iter().map(|it| (id, it)).collect_vec(),
        )?;
        for it in changed.iter_mut().filter(|it| it.is_new) {
            it.series.control = series.control;
            it.change.is_copy = true;
        }
        self.save(scope, changed, &rows)
    }
}
