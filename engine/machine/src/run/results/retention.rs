//! Keeps a Run's samples when their BenchmarkJobs are deleted, and reports those that are lost.
//!
//! The log remembers the sample of a deleted BenchmarkJob. The status takes it over, as far as it
//! has room, so that losing the log loses no sample.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{Kind, Progress, Reason, Run, RunStatus, SampleTable, Stage, Uid};

use crate::experiment::Experiment;
use crate::names;
use crate::planner::Planner;
use crate::samples::{Sample, Samples};
use crate::state::{RequestKey, State};
use crate::status::{Report, json_size};

/// How much of a Run's status the kept samples may take. The rest is for its results.
const BUDGET_BYTES: usize = 160 * 1024;
/// The bytes that one job adds to its table's list of indexes.
const INDEX_BYTES: usize = 6;
const MAX_READS_AT_ONCE: usize = 64;

/// The samples to keep where the results have no room: first those that only the status holds,
/// then those of deleted BenchmarkJobs, then those that the strategy needs to choose trials.
pub(super) fn samples_to_keep(
    state: &State,
    run: Uid,
    experiment: &Experiment,
    status: &RunStatus,
    room: usize,
) -> Vec<SampleTable> {
    let in_job = |index| Sample::of(state.job_status(run, index)?);
    let (also_in_job, alone): (Vec<_>, Vec<_>) = Sample::stored_in(&status.summary)
        .into_iter()
        .partition(|(index, own)| in_job(*index).is_some_and(|it| it.metrics == own.metrics));
    let deleted = state.deleted_jobs_from(run, 0);
    let deleted = deleted.filter_map(|(index, last)| Some((index, Sample::of(last)?)));
    let progress = &status.progress;
    let existing = progress.succeeded.iter().chain(progress.measured.iter());
    let existing = existing.filter_map(|index| Some((index, in_job(index)?)));
    let is_choosing = experiment.strategy.needs_samples() && !status.common.phase.is_final();
    let spare = is_choosing.then(|| also_in_job.into_iter().chain(existing));
    let candidates = alone
        .into_iter()
        .chain(deleted)
        .chain(spare.into_iter().flatten());

    let mut tables: Vec<(SampleTable, BTreeMap<u32, Vec<f64>>)> = Vec::new();
    let (mut seen, mut used) = (BTreeSet::new(), 0);
    for (index, sample) in candidates {
        let is_warm_up = experiment
            .slot(index)
            .is_none_or(|it| it.stage == Stage::Warmup);
        if !progress.is_measured(index) || is_warm_up || !seen.insert(index) {
            continue;
        }
        let empty = SampleTable {
            columns: sample.metrics.columns().clone(),
            nodes: sample.nodes.to_vec(),
            images: sample.images.to_vec(),
            ..SampleTable::default()
        };
        let known = tables.iter().position(|(table, _)| *table == empty);
        used += known.map_or_else(|| json_size(&empty), |_| 0);
        used += json_size(&sample.metrics.values()) + INDEX_BYTES;
        if used > room.min(BUDGET_BYTES) {
            break;
        }
        let at = known.unwrap_or_else(|| {
            tables.push((empty, BTreeMap::new()));
            tables.len() - 1
        });
        tables[at].1.insert(index, sample.metrics.values().to_vec());
    }
    // In an order that does not depend on where a sample came from.
    tables.sort_by_key(|(_, rows)| rows.keys().next().copied());
    let filled = |(mut table, rows): (SampleTable, BTreeMap<u32, _>)| {
        rows.keys().for_each(|it| table.jobs.insert(*it, *it));
        table.rows.extend(rows.into_values());
        table
    };
    tables.into_iter().map(filled).collect()
}

/// Waits until each sample has been found, or is known to be lost.
pub(in crate::run) fn await_samples(
    planner: &mut Planner,
    run: &Run,
    experiment: &Experiment,
    progress: &mut Progress,
) -> Result<(), Report> {
    let stored = run.status.as_ref();
    let Some(stored) = stored.filter(|it| it.summary.results_truncated) else {
        return Ok(());
    };
    let state = planner.state;
    let missing = Samples::of(state, run.meta.uid, experiment, stored).missing;
    if missing.is_empty() {
        return Ok(());
    }
    let mut report = Report::running("looking for the BenchmarkJobs that hold its samples");
    // The watch of BenchmarkJobs may be behind, so only a direct read shows that one is gone.
    let mut reads = 0;
    for slot in missing {
        let name = slot.name_in(&run.meta);
        let uid = names::placeholder_uid(&format!("{} {name}", run.meta.uid));
        if state.is_removed(uid) {
            progress.lost.insert(slot.index, slot.index);
            continue;
        }
        if let Some(backoff) = planner.backoff(&RequestKey::Get(uid)) {
            report.message = format!("cannot read BenchmarkJob {name}: {}", backoff.message);
            report.reason = Some(backoff.reason);
        }
        planner.get(Kind::BenchmarkJob, &run.meta.namespace, &name, uid);
        reads += 1;
        if reads == MAX_READS_AT_ONCE {
            break;
        }
    }
    let is_first = progress.failed.count() == 0 || progress.failure.is_none();
    if let Some(loss) = loss_message(progress).filter(|_| is_first) {
        (progress.failure, progress.failure_message) = (Some(Reason::Lost), loss);
    }
    // The Analysis reads the failure from the stored status.
    match reads == 0 && progress.failure_message == stored.progress.failure_message {
        true => Ok(()),
        false => Err(report),
    }
}

pub(in crate::run) fn loss_message(progress: &Progress) -> Option<String> {
    match progress.lost.count() {
        0 => None,
        1 => Some("the sample of 1 job is lost, as its BenchmarkJob was deleted".to_owned()),
        count => Some(format!(
            "the samples of {count} jobs are lost, as their BenchmarkJobs were deleted"
        )),
    }
}
