//! Applies the flags of `history add` to what its files hold.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use benchfold_agent::Facts;
use benchfold_events::{
    Alerting, Better, History, RecordedResult, Run, RunRecord, Scope, Spec, Time,
};
use benchfold_machine::{literal_history, record_of_saved_run};
use benchfold_results::{Digest, Origin, RunContext};
use benchfold_samples::Series;
use itertools::Itertools;

use super::input::Content;
use super::table::{Metric, Table};
use super::timeline::Timeline;
use crate::checkout;
use crate::failure::{Failure, Result};
use crate::flags::series::MetricFlags;

/// A part of a file, ready to be written.
pub(super) enum Batch {
    Run(Box<RunRecord>, RunContext),
    Table(Box<Table>),
}

impl Batch {
    pub(super) fn scope(&self) -> &Scope {
        match self {
            Self::Run(record, _) => &record.scope,
            Self::Table(table) => &table.scope,
        }
    }
}

/// A Run's result, as a file's series would be.
pub(super) fn series_of(result: &RecordedResult) -> Series {
    Series {
        name: result.series.to_string(),
        unit: result.series.unit.clone(),
        better: result.better,
        values: result.samples.clone(),
        ..Series::default()
    }
}

pub(super) struct Settings<'a> {
    pub(super) given: History,
    pub(super) metrics: &'a MetricFlags,
    pub(super) threshold: Option<f64>,
    pub(super) now: Time,
}

impl Settings<'_> {
    pub(super) fn batches(&self, files: Vec<(String, Content)>) -> Result<Vec<Batch>> {
        // The flags say where a file goes, unless it tells apart several places itself.
        let places = files.iter().filter_map(|(file, content)| match content {
            Content::Table { names, .. } => Some((file.clone(), names.clone())),
            Content::Run(_) => None,
        });
        let places = places.into_group_map();
        let (mut batches, mut defaults) = (Vec::new(), [None, None]);
        for (file, content) in files {
            batches.push(match content {
                Content::Run(run) => self.run(&file, *run)?,
                Content::Table {
                    names,
                    series,
                    summaries,
                } => {
                    let mut given = self.given.clone();
                    let differ = |name: fn(&History) -> &Option<String>| {
                        !places[&file].iter().map(name).all_equal()
                    };
                    given
                        .suite
                        .take_if(|_| names.suite.is_some() && differ(|it| &it.suite));
                    given
                        .branch
                        .take_if(|_| names.branch.is_some() && differ(|it| &it.branch));
                    given
                        .testbed
                        .take_if(|_| names.testbed.is_some() && differ(|it| &it.testbed));
                    self.table(&file, given.or(names), series, &summaries, &mut defaults)?
                }
            });
        }
        self.select(&mut batches)?;
        Ok(batches)
    }

    /// `defaults` keeps what the checkout said for a history, and for a file that names no commit.
    fn table(
        &self,
        file: &str,
        given: History,
        all: Vec<Series>,
        summaries: &BTreeSet<String>,
        defaults: &mut [Option<History>; 2],
    ) -> Result<Batch> {
        let mut timeline = Timeline::of(file, &all)?;
        let is_unnamed = timeline.commits.is_empty();
        let defaults = defaults[usize::from(is_unnamed)].get_or_insert_with(|| {
            let commit = self
                .given
                .commit
                .clone()
                .or((!is_unnamed).then(String::new));
            checkout::defaults(
                &History {
                    commit,
                    ..self.given.clone()
                },
                self.given.against.as_deref(),
            )
        });
        let place = given.or(defaults.clone());
        timeline.name_commit(file, &self.given, &place)?;
        let and = |digest: Digest, it: &Series| digest.and(&it.name).and_samples(&it.values);
        let digest = is_unnamed.then(|| all.iter().fold(Digest::default(), and));
        let metrics = all.into_iter().map(|series| Metric {
            // A maximum or a deviation is too noisy to be worth an alert.
            alerting: match summaries.contains(&series.name) && self.metrics.metric.is_empty() {
                true => Alerting::Off,
                false => self
                    .threshold
                    .map_or(Alerting::Unchanged, Alerting::Threshold),
            },
            stated_better: None,
            series,
        });
        Ok(Batch::Table(Box::new(Table {
            scope: Scope::of(&place),
            metrics: metrics.collect(),
            timeline,
            digest,
            origin: Arc::new(Origin {
                run: None,
                environment: digest
                    .map(|_| Facts::of_this_host().into_environment())
                    .unwrap_or_default(),
            }),
            time: self.given.time.unwrap_or(self.now),
        })))
    }

    fn run(&self, file: &str, mut run: Run) -> Result<Batch> {
        if let Spec::Decoded(spec) = &mut run.spec {
            let history = &mut Arc::make_mut(&mut Arc::make_mut(spec).scenario).history;
            let own = literal_history(&self.given).or(history.take().unwrap_or_default());
            let defaults = checkout::defaults(&own, self.given.against.as_deref());
            *history = Some(own.or(literal_history(&defaults)));
        }
        let bad = |cause| Failure::bad_input(format!("{file}: Run {}: {cause}", run.meta.name));
        let mut record = record_of_saved_run(&run).map_err(bad)?;
        for result in record
            .results
            .iter_mut()
            .filter(|it| it.alerting != Alerting::Off)
        {
            result.alerting = self.threshold.map_or(result.alerting, Alerting::Threshold);
        }
        let context = RunContext {
            commit_times: checkout::times(record.commits.iter().map(String::as_str)),
            ..RunContext::default()
        };
        Ok(Batch::Run(Box::new(record), context))
    }

    /// Applies `--metric` and `--better`, which may name a metric that only one of the files has.
    fn select(&self, batches: &mut [Batch]) -> Result<()> {
        let without_values = |it: &Series| Series {
            name: it.name.clone(),
            unit: it.unit.clone(),
            better: it.better,
            ..Series::default()
        };
        let all = batches.iter().flat_map(|batch| match batch {
            Batch::Run(record, _) => record.results.iter().map(series_of).collect_vec(),
            Batch::Table(table) => table
                .metrics
                .iter()
                .map(|it| without_values(&it.series))
                .collect(),
        });
        let selected = self.metrics.select(all.collect())?.into_iter();
        let directions: HashMap<String, Option<Better>> =
            selected.map(|it| (it.name, it.better)).collect();
        for batch in batches {
            match batch {
                Batch::Run(record, _) => record.results.retain_mut(|it| {
                    let selected = directions.get(&it.series.to_string());
                    selected.inspect(|better| it.better = **better).is_some()
                }),
                Batch::Table(table) => table.metrics.retain_mut(
                    |Metric {
                         series,
                         stated_better,
                         ..
                     }| {
                        let selected = directions.get(&series.name);
                        series.better = selected.copied().flatten();
                        *stated_better = series
                            .better
                            .filter(|it| self.metrics.states(&series.name, *it));
                        selected.is_some()
                    },
                ),
            }
        }
        Ok(())
    }
}
