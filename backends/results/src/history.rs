//! The answer of `history show`, and of its route.

use std::collections::HashMap;

use benchfold_events::Time;
use itertools::Itertools;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use crate::error::Result;
use crate::model::{Filter, Gap, Point, Series};
use crate::reader::Reader;

/// Some series and the gaps of their scopes. Its JSON has the points too, which are read one series
/// at a time as it is written.
#[derive(Serialize)]
pub struct History<'a> {
    /// The series.
    pub series: SeriesList<'a>,
    /// The gaps.
    pub gaps: Vec<Gap>,
}

/// Series, with the means to read their points.
pub struct SeriesList<'a> {
    /// The series, in the order of their scopes and names.
    pub all: Vec<Series>,
    reader: &'a Reader<'a>,
    last: Option<u32>,
    /// The place of each Run's artifacts.
    artifacts: HashMap<String, String>,
}

impl<'a> Reader<'a> {
    /// The series that `pattern` names, or else those that contain it, each with its `last` points
    /// or all.
    pub fn history(
        &'a self,
        filter: &Filter,
        pattern: Option<&str>,
        last: Option<u32>,
        now: Time,
    ) -> Result<History<'a>> {
        let mut all = self.series(filter, pattern.unwrap_or("*"), now)?;
        if let Some(part) = pattern.filter(|it| all.is_empty() && !it.contains('*')) {
            all = self.series(filter, &format!("*{part}*"), now)?;
        }
        let mut gaps = self.gaps(filter)?;
        gaps.retain(|gap| pattern.is_none() || all.iter().any(|it| it.scope == gap.scope));
        let scopes = all.iter().map(|it| it.scope_id).dedup();
        let artifacts = scopes
            .map(|it| self.artifacts(it))
            .flatten_ok()
            .try_collect()?;
        Ok(History {
            series: SeriesList {
                all,
                reader: self,
                last,
                artifacts,
            },
            gaps,
        })
    }
}

impl SeriesList<'_> {
    /// The selected points of one of the series.
    pub fn points(&self, series: &Series) -> Result<Vec<Point>> {
        let mut points = self.reader.points(series, self.last)?;
        for point in &mut points {
            let places = point.runs.iter().filter_map(|it| self.artifacts.get(it));
            point.artifacts = places.cloned().collect();
        }
        Ok(points)
    }
}

impl Serialize for SeriesList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct WithPoints<'a> {
            #[serde(flatten)]
            series: &'a Series,
            points: Vec<Point>,
        }
        let mut list = serializer.serialize_seq(Some(self.all.len()))?;
        for series in &self.all {
            let points = self.points(series).map_err(S::Error::custom)?;
            list.serialize_element(&WithPoints { series, points })?;
        }
        list.end()
    }
}
