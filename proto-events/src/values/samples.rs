//! Samples, kept small: a Run may hold millions of values, under a few hundred names.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Better, Combine, Indexes, Metric, Unit, is_default};

/// A metric without its value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Column {
    /// The metric's name.
    pub name: String,
    /// The base unit; empty if it is unknown or there is none.
    #[serde(default)]
    pub unit: Unit,
    /// Whether lower or higher values are better, if that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// How the values from several pods are combined into one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub combine: Combine,
}

/// The metrics of one job. Jobs that give the same metrics share the names and units in memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Vec<Metric>", into = "Vec<Metric>")]
#[schemars(inline)]
pub struct Metrics {
    columns: Arc<[Column]>,
    values: Arc<[f64]>,
}

impl Metrics {
    /// Its metrics without their values.
    pub fn columns(&self) -> &Arc<[Column]> {
        &self.columns
    }

    /// The value of each column.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Each metric with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&Column, f64)> {
        self.columns.iter().zip(self.values.iter().copied())
    }

    /// The value of the metric with this name.
    pub fn get(&self, name: &str) -> Option<f64> {
        let found = self.iter().find(|(column, _)| column.name == name);
        found.map(|(_, value)| value)
    }

    /// Whether there is no metric.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }
}

impl FromIterator<(Column, f64)> for Metrics {
    fn from_iter<T: IntoIterator<Item = (Column, f64)>>(metrics: T) -> Self {
        let (columns, values): (Vec<_>, Vec<_>) = metrics.into_iter().unzip();
        Self {
            columns: intern(columns),
            values: values.into(),
        }
    }
}

impl From<Vec<Metric>> for Metrics {
    fn from(metrics: Vec<Metric>) -> Self {
        let split = |metric: Metric| {
            let column = Column {
                name: metric.name,
                unit: metric.unit,
                better: metric.better,
                combine: metric.combine,
            };
            (column, metric.value)
        };
        metrics.into_iter().map(split).collect()
    }
}

impl From<Metrics> for Vec<Metric> {
    fn from(metrics: Metrics) -> Self {
        let join = |(column, value): (&Column, f64)| Metric {
            name: column.name.clone(),
            value,
            unit: column.unit.clone(),
            better: column.better,
            combine: column.combine,
        };
        metrics.iter().map(join).collect()
    }
}

/// Gives the copy of `columns` that is already in use, if there is one.
fn intern(columns: Vec<Column>) -> Arc<[Column]> {
    thread_local! {
        static IN_USE: RefCell<HashSet<Arc<[Column]>>> = RefCell::default();
    }
    IN_USE.with_borrow_mut(|in_use| super::intern::intern(in_use, columns))
}

/// The samples of jobs that gave the same metrics, on the same nodes and images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SampleTable {
    /// The indexes of the jobs.
    pub jobs: Indexes,
    /// The metrics that each of the jobs reported.
    pub columns: Arc<[Column]>,
    /// For each job, in order, the value of each metric.
    pub rows: Vec<Vec<f64>>,
    /// The nodes that the jobs ran on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// The digests of the images that the jobs ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

impl SampleTable {
    /// Each job's index, with its metrics.
    pub fn iter(&self) -> impl Iterator<Item = (u32, Metrics)> {
        let rows = self.rows.iter().map(|row| Metrics {
            columns: Arc::clone(&self.columns),
            values: row.as_slice().into(),
        });
        self.jobs.iter().zip(rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metrics_that_are_read_apart_share_their_names_and_are_written_as_they_were() {
        let json = |value| format!(r#"[{{"name":"p99","value":{value},"unit":"s"}}]"#);
        let [one, other] = [1.5, 2.5].map(|it| serde_json::from_str::<Metrics>(&json(it)).unwrap());
        assert!(Arc::ptr_eq(one.columns(), other.columns()));
        assert_eq!((one.get("p99"), one.get("p9")), (Some(1.5), None));
        assert_eq!(serde_json::to_string(&other).unwrap(), json(2.5));
    }
}
