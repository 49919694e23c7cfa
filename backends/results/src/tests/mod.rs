//! One suite for both kinds of store. `tests/run postgres` starts the server for the second.

mod alerts;
mod browse;
mod investigations;
mod machines;
mod moves;
mod points;

use std::sync::atomic::{AtomicU32, Ordering};

use benchfold_events::{AlertState, Better, History, Scope, Time};
use chrono::TimeDelta;
use tempfile::TempDir;

use crate::database::Database;
use crate::*;

/// Makes two tests of each function, which takes the place for a store.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $test() {
                super::$test(super::Place::file());
            })+
        }

        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $test() {
                super::$test(super::Place::schema());
            })+
        }
    };
}
use on_both;

struct Place {
    location: Location,
    _folder: Option<TempDir>,
}

impl Place {
    fn file() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            location: Location::File(folder.path().join("store.db")),
            _folder: Some(folder),
        }
    }

    fn schema() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let server = std::env::var("BENCHFOLD_TEST_POSTGRES").expect("run `tests/run postgres`");
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let schema = format!("results_{}_{number}", std::process::id());
        let url = format!("{server}?options=-csearch_path%3D{schema}");
        let place = Self {
            location: Location::parse(url.as_ref()).unwrap(),
            _folder: None,
        };
        let create = format!("CREATE SCHEMA {schema}");
        place.database().script(&create).unwrap();
        place
    }

    fn database(&self) -> Database {
        match &self.location {
            Location::File(path) => Database::sqlite(path).unwrap(),
            Location::Postgres(url) => Database::postgres(url).unwrap(),
            Location::Git(_) => unreachable!("the command-line tests cover it"),
        }
    }

    fn store(&self) -> Store {
        Store::create(&self.location).unwrap()
    }
}

fn main_scope() -> Scope {
    Scope::of(&History::default())
}

fn day(number: usize) -> Time {
    Time::from_timestamp(1_700_000_000, 0).unwrap() + TimeDelta::days(number as i64)
}

/// Normal noise of a given size about 1, the same for the same seed.
fn noise(seed: usize, at: usize, size: f64) -> f64 {
    let uniform = |draw: usize| {
        let bits = ((seed << 32 | at << 4 | draw) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    };
    1.0 + size * ((0..12).map(uniform).sum::<f64>() - 6.0)
}

/// Levels, each for so many commits, under noise of 1%.
fn levels(seed: usize, levels: &[(f64, usize)]) -> Vec<f64> {
    let exact = levels.iter().flat_map(|&(level, count)| vec![level; count]);
    exact
        .enumerate()
        .map(|(at, level)| level * noise(seed, at, 0.01))
        .collect()
}

impl Store {
    /// Writes the values at these indexes in one transaction. Index N is commit `cN`, on day N.
    fn put(
        &mut self,
        series: &[(&str, &[f64])],
        indexes: impl IntoIterator<Item = usize>,
    ) -> Added {
        let work = |writer: &mut Writer| {
            let commit = |at| {
                Ok((
                    at,
                    writer.commit(&main_scope(), &format!("c{at}"), day(at))?,
                ))
            };
            let commits = indexes
                .into_iter()
                .map(commit)
                .collect::<Result<Vec<_>, StoreError>>()?;
            let new = series.iter().map(|(name, values)| NewSeries {
                name: (*name).to_owned(),
                default_better: Some(Better::Lower),
                reported_at: day(commits.iter().map(|it| it.0).max().unwrap()),
                measurements: Vec::from_iter(commits.iter().map(|&(at, position)| Measurement {
                    position,
                    digest: Digest::default().and_samples(&[values[at]]),
                    samples: vec![values[at]],
                    ..Measurement::default()
                })),
                ..NewSeries::default()
            });
            writer.add(&main_scope(), new)
        };
        self.write(day(0), work).unwrap()
    }

    fn all_alerts(&mut self) -> Vec<Alert> {
        let mut all = self.read(|it| it.alerts(&Filter::default(), true)).unwrap();
        all.reverse();
        all
    }

    /// As in `Open Regression c39 c40`, oldest first.
    fn summary(&mut self) -> Vec<String> {
        let line = |it: Alert| {
            format!(
                "{} {} {} {}",
                it.state, it.verdict, it.last_good, it.first_bad
            )
        };
        self.all_alerts().into_iter().map(line).collect()
    }

    fn settle(&mut self, id: &str, state: AlertState, note: &str) {
        self.write(day(0), |it| it.settle(id, state, Some(note)))
            .unwrap();
    }

    fn series(&mut self, pattern: &str) -> Vec<Series> {
        self.read(|it| it.series(&Filter::default(), pattern, day(0)))
            .unwrap()
    }

    fn points(&mut self, name: &str) -> Vec<Point> {
        let [series] = &self.series(name)[..] else {
            panic!("not one series `{name}`");
        };
        self.read(|it| it.points(series, None)).unwrap()
    }

    fn exported(&mut self) -> String {
        let mut bytes = Vec::new();
        let written = self.read(|it| it.export(&Filter::default(), day(0), &mut bytes));
        written.unwrap().unwrap();
        String::from_utf8(bytes).unwrap()
    }
}
