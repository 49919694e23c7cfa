//! Checks that pods run at the same time only where their plan and their locks allow it.

use std::collections::BTreeSet;

use benchfold_events::{Stage, Uid};

use super::about;
use crate::simulator::history::PodRecord;
use crate::simulator::{CheckResult, Invariant, World};

impl World {
    /// Checks which pods ran at the same time, among the Jobs that a status has adopted.
    pub(super) fn check_overlaps(&self) -> CheckResult {
        let history = &self.history;
        let mut records = Vec::from_iter(history.pods.values().filter(|it| {
            it.started.is_some()
                && history.adopted_jobs.contains(&it.job)
                && !history.is_abandoned(it.uid)
        }));
        records.sort_by_key(|record| record.started);
        let mut running: Vec<&PodRecord> = Vec::new();
        for record in records {
            running.retain(|earlier| earlier.ended.is_none() || earlier.ended > record.started);
            // Once a pod's owner is deleted, only the pod watch shows it, and that may be behind.
            let visible = running.iter().filter(|earlier| {
                !history.was_deleted(earlier.benchmark_job)
                    || record.disturbed_until < earlier.created
            });
            if !history.was_deleted(record.benchmark_job)
                && let Some(job) = history.object(record.job)
            {
                self.check_concurrent_pods(record, &Vec::from_iter(visible.copied()))
                    .map_err(about(job))?;
            }
            running.push(record);
        }
        Ok(())
    }

    fn check_concurrent_pods(&self, record: &PodRecord, others: &[&PodRecord]) -> CheckResult {
        let history = &self.history;
        let run = history.owner(record.benchmark_job);
        let scenario = |run: Option<Uid>| run.and_then(|run| history.owner(run));
        let trial_of = |record: &PodRecord| record.placement().map(|it| (it.stage, it.trial));
        let outlasts_locks = |record: &PodRecord| {
            let spec = history
                .owner(record.benchmark_job)
                .and_then(|it| history.scenario_of(it));
            record.spec.service
                && trial_of(record) == Some((Stage::Setup, 0))
                && spec.is_some_and(|it| it.bisect.is_some())
        };
        let mut trials = BTreeSet::from_iter(trial_of(record).map(|(_, trial)| trial));
        for &other in others.iter().filter(|other| other.job != record.job) {
            let other_run = history.owner(other.benchmark_job);
            // A suspended service starts again while later steps run, so the plan's order counts.
            let index = |record: &PodRecord| record.placement().map(|it| it.index);
            let (first, second) = match index(other) < index(record) {
                true => (other, record),
                false => (record, other),
            };
            let apart = match (trial_of(second), trial_of(first)) {
                _ if other.benchmark_job == record.benchmark_job => false,
                // A bisection's services stay while it gives its locks up.
                _ if run != other_run && (outlasts_locks(record) || outlasts_locks(other)) => true,
                (Some((Stage::Setup, _)), Some((Stage::Setup, _))) if outlasts_locks(second) => {
                    true
                }
                (Some(_), Some(_)) if run != other_run => {
                    let runs = run.zip(other_run);
                    (scenario(run).is_none() || scenario(run) != scenario(other_run))
                        && !runs.is_some_and(|(one, other)| history.share_a_lock(one, other))
                }
                (Some(own), Some(theirs)) if own == theirs => first.spec.service,
                (Some((_, one @ 1..)), Some((_, another @ 1..))) => {
                    trials.extend([one, another]);
                    true
                }
                (Some((_, 1..)), Some((Stage::Setup, _))) => first.spec.service,
                (Some(_), Some(_)) => false,
                _ => true,
            };
            let name = history.object(other.job).map_or("", |job| &job.meta().name);
            Invariant::Planned.require(apart, format_args!("runs while {name} does"))?;
        }
        let max = run.and_then(|run| history.scenario_of(run)?.parallelism);
        let fits = trials.len() <= max.unwrap_or(1) as usize;
        Invariant::Planned.require(fits, "is one trial too many")
    }
}
