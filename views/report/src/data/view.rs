//! The reader's choice of what a report shows.

use std::collections::BTreeSet;

use benchfold_events::{FieldError, MetricResult, glob_matches};
use clap::ValueEnum;
use serde::Deserialize;

use super::Report;

/// What `--columns` calls the builds.
const BUILD: &str = "build";

/// What a report shows. It changes no verdict.
#[derive(Clone, Default, clap::Args)]
pub struct View {
    /// Show only this metric, as NAME or STEP/NAME, with * for any text; may be repeated
    #[arg(long = "metric", value_name = "PATTERN")]
    pub metrics: Vec<String>,
    /// What stands for the samples of a cell
    #[arg(long, value_enum, default_value_t)]
    pub statistic: Statistic,
    /// Give each value of this axis a column in the tables, or with `build` each build
    #[arg(long, value_name = "AXIS")]
    pub columns: Option<String>,
}

/// What stands for the samples of a cell.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "--help would list a comment on each")]
pub enum Statistic {
    #[default]
    Mean,
    Median,
    Min,
    Max,
}

impl Statistic {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Mean, Self::Median, Self::Min, Self::Max];

    /// As in `median`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Median => "median",
            Self::Min => "min",
            Self::Max => "max",
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Mean => "Mean",
            Self::Median => "Median",
            Self::Min => "Min",
            Self::Max => "Max",
        }
    }

    pub(crate) fn of(self, result: &MetricResult) -> f64 {
        match self {
            Self::Mean => result.mean,
            Self::Median => result.median,
            Self::Min => result.min,
            Self::Max => result.max,
        }
    }

    /// Only the mean has one.
    pub(crate) fn interval(self, result: &MetricResult) -> Option<(f64, f64)> {
        (result.mean_low.zip(result.mean_high)).filter(|_| self == Self::Mean)
    }
}

/// A [`View`] of one report.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    /// By their places among the results, since hiding secrets changes their names. Empty for all.
    shown: Vec<bool>,
    pub(crate) statistic: Statistic,
    pub(crate) columns: Option<Columns>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Columns {
    Builds,
    Axis(String),
}

impl Selection {
    pub(crate) fn of<'a>(&self, all: &'a [MetricResult]) -> impl Iterator<Item = &'a MetricResult> {
        let shown = all.iter().enumerate();
        shown.filter_map(|(at, it)| (self.shown.get(at) != Some(&false)).then_some(it))
    }

    pub(crate) fn leaves_out(&self) -> bool {
        self.shown.contains(&false)
    }
}

impl Report {
    pub(crate) fn shown_results(&self) -> impl Iterator<Item = &MetricResult> {
        self.selection.of(&self.status.summary.results)
    }

    /// What [`View::columns`] may be.
    pub fn column_choices(&self) -> Vec<&str> {
        let axes = self.spec.cell_names().map(String::as_str);
        let builds = (!self.spec.builds.is_empty()).then_some(BUILD);
        axes.chain(builds).collect()
    }

    /// Shows what `view` asks for. A part that the Run lacks is an error, and the rest still applies.
    pub fn select(&mut self, view: &View) -> Result<(), String> {
        self.selection.statistic = view.statistic;
        let metrics = self.select_metrics(&view.metrics);
        let Some(name) = &view.columns else {
            return metrics;
        };
        let choices = self.column_choices();
        if !choices.contains(&&**name) {
            return Err(format!(
                "--columns: {}",
                FieldError::unknown("axis", name, choices)
            ));
        }
        self.selection.columns = Some(match self.spec.cell_names().any(|it| it == name) {
            true => Columns::Axis(name.clone()),
            false => Columns::Builds,
        });
        metrics
    }

    fn select_metrics(&mut self, patterns: &[String]) -> Result<(), String> {
        let results = &self.status.summary.results;
        let matches = |pattern: &String, it: &MetricResult| {
            glob_matches(pattern, &it.metric)
                || glob_matches(pattern, &format!("{}/{}", it.step, it.metric))
        };
        let shown = results
            .iter()
            .map(|it| patterns.iter().any(|p| matches(p, it)));
        self.selection.shown = Some(shown.collect::<Vec<_>>())
            .filter(|it| it.contains(&true))
            .unwrap_or_default();
        // A Run that has measured nothing has worse to tell.
        let is_unknown =
            |it: &&String| !results.is_empty() && !results.iter().any(|r| matches(it, r));
        patterns.iter().find(is_unknown).map_or(Ok(()), |pattern| {
            let known = BTreeSet::from_iter(results.iter().map(|it| &*it.metric));
            Err(format!(
                "--metric: {}",
                FieldError::unknown("metric", pattern, known)
            ))
        })
    }
}
