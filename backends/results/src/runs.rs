//! Stores Runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::{EnvironmentKey, RecordedResult, RunRecord, Scope, Time};
use benchfold_files::safe_prefix;
use itertools::Itertools;

use crate::database::Parameter;
use crate::error::Result;
use crate::model::{
    Added, Digest, Environment, Measurement, NewSeries, Origin, Position, StoredRun, join_facts,
};
use crate::writer::Writer;

/// What only the backend can tell about a Run.
#[derive(Default)]
pub struct RunContext {
    /// The environment of each of its nodes.
    pub nodes: BTreeMap<String, Environment>,
    /// The times of those of its commits that are known.
    pub commit_times: BTreeMap<String, Time>,
}

impl Writer<'_> {
    /// Stores a Run's samples and its gap, unless the store has a Run with its UID.
    pub fn add_run(&mut self, record: &RunRecord, context: &RunContext) -> Result<Added> {
        let known = "SELECT uid FROM benchfold_runs WHERE uid = $1";
        if self
            .database
            .value::<String>(known, &[&record.uid.to_string()])?
            .is_some()
        {
            let notes = vec![format!("Run {} is in the store already", record.run)];
            return Ok(Added {
                notes,
                ..Added::default()
            });
        }
        let own_time = |commit| context.commit_times.get(commit).copied();
        let last = record.commits.last();
        let default =
            (record.commit_time.or(last.and_then(own_time))).unwrap_or(record.completion_time);
        let mut positions = Vec::new();
        for commit in &record.commits {
            let time = own_time(commit)
                .filter(|_| Some(commit) != last)
                .unwrap_or(default);
            positions.push(self.commit(&record.scope, commit, time)?);
        }
        let run = StoredRun {
            uid: record.uid.to_string(),
            name: record.run.clone(),
            reason: record
                .failure
                .as_ref()
                .map(|(reason, _)| reason.to_string()),
            // A store is shared more widely than the output that a message may quote.
            message: record
                .failure
                .as_ref()
                .map_or("", |(_, it)| safe_prefix(it))
                .to_owned(),
            artifacts: record.artifacts.clone(),
            completed_at: Some(record.completion_time),
        };
        self.insert_run(
            &record.scope,
            positions.last().copied().unwrap_or_default(),
            &run,
        )?;
        let by_series = record
            .results
            .iter()
            .into_group_map_by(|it| (it.series.to_string(), &it.series.unit.0));
        let series =
            by_series
                .into_iter()
                .sorted_by(|a, b| a.0.cmp(&b.0))
                .map(|((name, _), results)| {
                    let measurement = |it: &&RecordedResult| {
                        Some(Measurement {
                            position: *positions.get(it.commit)?,
                            digest: Digest::default().and(record.uid.to_string()),
                            samples: it.samples.clone(),
                            origin: Arc::new(origin(record, it, context)),
                        })
                    };
                    let last = results[results.len() - 1];
                    NewSeries {
                        name,
                        unit: last.series.unit.clone(),
                        better: last.better,
                        default_better: None,
                        alerting: last.alerting,
                        resolution: last.resolution,
                        reported_at: record.completion_time,
                        measurements: results.iter().filter_map(measurement).collect(),
                    }
                });
        self.add(&record.scope, series)
    }

    pub(crate) fn insert_run(
        &mut self,
        scope: &Scope,
        position: Position,
        run: &StoredRun,
    ) -> Result {
        let scope_id = self.scope(scope)?.id;
        let row = [
            &run.uid as &dyn Parameter,
            &scope_id,
            &position.0,
            &run.name,
            &run.reason,
            &run.message,
            &run.artifacts,
            &run.completed_at.map(|it| it.timestamp_micros()),
        ];
        self.database
            .insert("benchfold_runs", &[row], "ON CONFLICT DO NOTHING")
    }
}

fn origin(record: &RunRecord, result: &RecordedResult, context: &RunContext) -> Origin {
    let of_node = |name: &String| {
        let mut facts = context.nodes.get(name).cloned().unwrap_or_default();
        facts.entry(EnvironmentKey::Node).or_insert(name.clone());
        facts
    };
    let images = result
        .images
        .iter()
        .map(|it| (EnvironmentKey::Images, it.clone()));
    let facts = (result.nodes.iter().flat_map(of_node).chain(images))
        .chain([(EnvironmentKey::Spec, record.spec.clone())]);
    Origin {
        run: Some(record.run.clone()),
        environment: join_facts(facts),
    }
}
