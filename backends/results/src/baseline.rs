//! Chooses the recent points of a branch that a gate judges by.

use benchfold_events::{AlertState, Better, Scope, SeriesBaseline, Unit};
use benchfold_statistics::{SampleStats, Shift};
use itertools::{Itertools, izip};

use crate::database::Parameter;
use crate::error::Result;
use crate::model::{Position, ShiftVerdict};
use crate::naming::{fits, name_with_unit, stored_as};
use crate::reader::Reader;
use crate::rows::{SeriesRow, ShiftRow, median};
use crate::windows::{Keep, Span, read_points};

const MAX_POINTS: usize = 30;
/// The last points, whose samples tell how noisy a single one is.
const NOISE_POINTS: usize = 5;

impl Reader<'_> {
    /// The baseline of each series, given by its name, the unit that its values are wanted in, and
    /// the value that is to be judged. It leaves out the commit `without`.
    pub fn baselines(
        &self,
        scope: &Scope,
        wanted: &[(String, Unit, f64)],
        without: Option<&str>,
    ) -> Result<Vec<SeriesBaseline>> {
        let Some(scope_id) = self.scope_id(scope)? else {
            return Ok(vec![SeriesBaseline::default(); wanted.len()]);
        };
        let without = self.commit_position(scope_id, without.unwrap_or(""))?;
        let chunks = wanted
            .chunks(500)
            .map(|it| self.baselines_of(scope_id, it, without));
        chunks.flatten_ok().collect()
    }

    fn baselines_of(
        &self,
        scope_id: i64,
        wanted: &[(String, Unit, f64)],
        without: Option<Position>,
    ) -> Result<Vec<SeriesBaseline>> {
        let stored = Vec::from_iter(wanted.iter().map(|(name, unit, _)| stored_as(name, unit)));
        let named = |names: Vec<String>| {
            SeriesRow::named(
                self.database,
                scope_id,
                &names.iter().map(|it| &**it).collect_vec(),
            )
        };
        let plain = named(stored.iter().map(|(name, ..)| name.clone()).collect())?;
        let by_unit = named(
            stored
                .iter()
                .map(|(name, unit, _)| name_with_unit(name, unit))
                .collect(),
        )?;
        let candidates = izip!(wanted, &stored, plain, by_unit);
        let rows = Vec::from_iter(candidates.map(
            |((.., value), (_, unit, factor), plain, by_unit)| {
                let plain = plain.filter(|it| fits(it, unit, value * factor));
                plain.or(by_unit).unwrap_or_default()
            },
        ));
        let shifts =
            ShiftRow::of_series(self.database, &rows.iter().map(|it| it.id).collect_vec())?;
        let levels = Vec::from_iter(
            rows.iter()
                .zip(&shifts)
                .map(|(row, it)| Level::of(it, row.better)),
        );
        let spans = Vec::from_iter(rows.iter().zip(&levels).map(|(row, level)| {
            Some(Span {
                series_id: row.id,
                from: level.from,
                before: level.before,
                limit: MAX_POINTS as i64 + 1,
            })
        }));
        let mut points = read_points(self.database, &spans, Keep::Newest)?;
        for (points, shifts, level) in izip!(&mut points, &shifts, &levels) {
            let detours = shifts
                .iter()
                .filter(|it| it.recovered && it.edges.first_bad.0 >= level.from);
            detours.for_each(|it| leave_out_detour(points, it));
            points.retain(|(position, _)| Some(*position) != without);
            points.drain(..points.len().saturating_sub(MAX_POINTS));
        }
        let noise = self.sample_noise(&rows, &points)?;
        let all = izip!(stored, rows, levels, points, noise);
        let baselines =
            all.map(
                |((.., factor), row, level, points, (std_dev, count))| SeriesBaseline {
                    points: points
                        .into_iter()
                        .map(|(_, value)| value / factor)
                        .collect(),
                    sample_std_dev: std_dev / factor,
                    samples_per_point: count,
                    better: row.better,
                    open_alert: level.open_alert,
                },
            );
        Ok(baselines.collect())
    }

    /// For each series, the usual standard deviation and number of a point's samples.
    fn sample_noise(
        &self,
        rows: &[SeriesRow],
        points: &[Vec<(Position, f64)>],
    ) -> Result<Vec<(f64, u32)>> {
        let bounds = Vec::from_iter(points.iter().map(|all| {
            let last = &all[all.len().saturating_sub(NOISE_POINTS)..];
            last.first()
                .zip(last.last())
                .map_or((1, 0), |(first, last)| (first.0.0, last.0.0))
        }));
        let sets = rows
            .iter()
            .zip(&bounds)
            .map(|(row, (from, to))| [&row.id as &dyn Parameter, from, to]);
        let sql = "SELECT samples FROM benchfold_measurements
            WHERE series_id = $1 AND time >= $2 AND time <= $3";
        let mut all = vec![(Vec::new(), Vec::new()); rows.len()];
        self.database
            .query_each(sql, &sets.collect_vec(), |at, row| {
                let samples: Vec<f64> = serde_json::from_str(&row.get::<String>(0)?)?;
                all[at]
                    .0
                    .extend(SampleStats::of(&samples).and_then(|it| it.std_dev));
                all[at].1.push(samples.len() as f64);
                Ok(())
            })?;
        Ok(all
            .iter()
            .map(|(std_devs, counts)| (median(std_devs), median(counts) as u32))
            .collect())
    }
}

/// A brief detour has no shift back, at which the level would begin anew.
fn leave_out_detour(points: &mut Vec<(Position, f64)>, shift: &ShiftRow) {
    let start = points.partition_point(|(position, _)| *position < shift.edges.first_bad);
    let is_off =
        |(_, value): &&(_, f64)| (value - shift.after).abs() < (value - shift.before).abs();
    let count = points[start..].iter().take_while(is_off).count();
    // More of them are a level that a later shift has led to.
    if count < Shift::MIN_RUNS && count < points.len() {
        points.drain(start..start + count);
    }
}

/// The part of a series that is its baseline.
struct Level {
    from: i64,
    before: i64,
    open_alert: Option<String>,
}

impl Level {
    /// It is the latest level. But a regression moves it only once a person has settled that.
    fn of(shifts: &[ShiftRow], better: Option<Better>) -> Self {
        let unsettled = shifts
            .iter()
            .rposition(|it| it.is_settled() && it.state != Some(AlertState::NotReproduced))
            .map_or(0, |at| at + 1);
        let is_open = |it: &ShiftRow| {
            it.alert.is_some()
                && !it.is_settled()
                && !it.recovered
                && it.verdict(better) != ShiftVerdict::Improvement
        };
        let open = shifts[unsettled..]
            .iter()
            .position(is_open)
            .map(|at| unsettled + at);
        let (earlier, open) = (
            &shifts[..open.unwrap_or(shifts.len())],
            open.map(|at| &shifts[at]),
        );
        let before = open.map_or(i64::MAX, |it| it.edges.last_good.0 + 1);
        let starts = earlier
            .iter()
            .filter(|it| !it.recovered)
            .map(|it| it.end().0);
        Self {
            from: starts.filter(|it| *it < before).max().unwrap_or(i64::MIN),
            before,
            open_alert: open.and_then(|it| it.alert.clone()),
        }
    }
}
