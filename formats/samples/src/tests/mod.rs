mod order;
mod profiles;
mod roles;
mod saving;
mod units;

use super::*;

fn read(text: impl AsRef<[u8]>) -> Result<SeriesSet, SeriesError> {
    SeriesSet::read(text.as_ref(), None)
}

/// Each series as `name=[values]`.
#[track_caller]
fn shown(runs: Result<SeriesSet, SeriesError>) -> String {
    let series = runs.unwrap().series.into_iter();
    let series = series.map(|it| format!("{}={:?}", it.name, it.values));
    series.collect::<Vec<_>>().join(" ")
}

fn texts(series: &Series) -> Vec<&str> {
    series.labels.iter().map(|it| &*it.text).collect()
}
