//! The history in Profiles, as `kubectl get profile -o json` or `-o yaml` prints them.

use std::collections::BTreeSet;

use benchfold_events::{Better, Place, Unit, decode};
use serde::Deserialize;
use serde_json::Value;

use super::{Runs, RunsError, Series, quoted};

/// Only what is needed, so that a newer controller's Profile reads too.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    indicators: Vec<Indicator>,
}

#[derive(Deserialize)]
struct Indicator {
    name: String,
    better: Option<Better>,
    #[serde(default)]
    unit: Unit,
    #[serde(default)]
    history: Vec<Point>,
}

#[derive(Deserialize)]
struct Point {
    value: f64,
    run: Option<String>,
    time: Option<String>,
}

pub(super) fn read(documents: &[Value]) -> Result<Runs, RunsError> {
    let objects = documents
        .iter()
        .flat_map(|it| match it["items"].as_array() {
            Some(items) => &items[..],
            None => std::slice::from_ref(it),
        });
    let profiles: Vec<_> = objects.filter(|it| it["kind"] == "Profile").collect();
    if profiles.is_empty() {
        return Err(RunsError::new(
            "this is neither CSV nor a Profile; for a tool's output, give --parser",
        ));
    }
    let (mut runs, mut names) = (Runs::default(), BTreeSet::new());
    for profile in &profiles {
        let status: Option<Status> = decode(&profile["status"], &Place::default().field("status"))
            .map_err(RunsError::new)?;
        for indicator in status.unwrap_or_default().indicators {
            let name = match profile["metadata"]["name"].as_str() {
                // No cluster allows a longer name, and each indicator repeats it.
                Some(owner) if profiles.len() > 1 => format!("{owner:.253}/{}", indicator.name),
                _ => indicator.name,
            };
            if !names.insert(name.clone()) {
                return Err(RunsError::new(format!(
                    "two indicators are named {}",
                    quoted(&name)
                )));
            }
            let label = |point: &Point| point.run.clone().or_else(|| point.time.clone());
            let points = || indicator.history.iter();
            runs.series.push(Series {
                name,
                unit: indicator.unit,
                better: indicator.better,
                values: points().map(|point| point.value).collect(),
                labels: points()
                    .map(|it| label(it).unwrap_or_default().into())
                    .collect(),
            });
        }
    }
    if runs.series.is_empty() {
        return Err(RunsError::new(
            "the Profile has no indicators in its status yet",
        ));
    }
    Ok(runs)
}
