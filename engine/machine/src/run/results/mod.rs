//! Summarises a Run's samples: in full, or within the size limit of its status.

mod best;
pub(super) mod retention;

use benchfold_events::{BenchmarkJob, CellCapacity, MetricResult, Reason, Run, RunStatus, Summary};

use crate::experiment::Experiment;
use crate::inspect::job_index;
use crate::planner::Planner;
use crate::samples::Samples;
use crate::state::RequestKey;
use crate::status::{STATUS_BUDGET_BYTES, json_size};
use crate::strategy::Adaptive;

/// A larger Run is summarised only at its end, or the cost would be quadratic in its size.
const MAX_JOBS_SUMMARISED_LIVE: u32 = 200;
const MIN_BEST_BYTES: usize = 48 * 1024;

/// All that a Run has measured, with the detail that a large Run's status leaves out. If samples
/// have gone with their BenchmarkJobs, it is what the status says, with `results_truncated`.
pub fn summarise<'a>(run: &'a Run, jobs: impl IntoIterator<Item = &'a BenchmarkJob>) -> Summary {
    let Some(status) = &run.status else {
        return Summary::default();
    };
    let unedited = status.frozen_spec.as_ref() == Some(&run.fingerprint);
    let spec = run.spec.get().ok().filter(|_| unedited);
    let Some(experiment) = spec.and_then(|spec| Experiment::check_structure(&spec.scenario).ok())
    else {
        return status.summary.clone();
    };
    let experiment = experiment.for_run(run);
    let jobs = jobs
        .into_iter()
        .filter_map(|job| job_index(job).zip(job.status.as_ref()));
    let samples = Samples::among(&experiment, status, Vec::from_iter(jobs).into_iter());
    if status.summary.results_truncated && !samples.is_complete() {
        return status.summary.clone();
    }
    Summary {
        results: all_results(&experiment, &samples).collect(),
        capacity: capacities(&experiment),
        best: best::choose(&experiment, status, &samples),
        ..Summary::default()
    }
}

/// `status` still holds the stored summary.
pub(super) fn for_status(
    planner: &Planner,
    run: &Run,
    experiment: &Experiment,
    status: &RunStatus,
) -> Summary {
    // The outcomes of the last trials are not in the stored status yet.
    let updated = experiment
        .spec
        .is_adaptive()
        .then(|| experiment.with_progress(&status.progress));
    let experiment = updated.as_ref().unwrap_or(experiment);
    let (state, uid, capacity) = (planner.state, run.meta.uid, capacities(experiment));
    let mut rest = json_size(&(&status.common, &status.progress, &status.judgement));
    rest += capacity.iter().map(json_size).sum::<usize>();
    let mut room = match planner.backoff(&RequestKey::WriteStatus) {
        // With its spec, the object is too large for the API server.
        Some(backoff) if backoff.reason == Reason::InvalidSpec => 0,
        _ => STATUS_BUDGET_BYTES.saturating_sub(rest),
    };
    let truncated = |room| Summary {
        results_truncated: true,
        capacity: capacity.clone(),
        kept_samples: retention::samples_to_keep(state, uid, experiment, status, room),
        ..Summary::default()
    };
    if experiment.job_count() > MAX_JOBS_SUMMARISED_LIVE && !status.common.phase.is_final() {
        return truncated(room);
    }
    let samples = Samples::of(state, uid, experiment, status);
    let best = best::choose(experiment, status, &samples);
    let (mut results, mut used) = (Vec::new(), json_size(&best));
    for result in all_results(experiment, &samples) {
        used += json_size(&result);
        if used > room {
            break;
        }
        results.push(result);
    }
    // While a sample is missing, the status must go on saying that it is not whole.
    if used <= room && samples.is_complete() {
        return Summary {
            results,
            best,
            capacity,
            ..Summary::default()
        };
    }
    // Not everything fits. The best cells get room first, then the results without their samples.
    // A search's choices may have taken that room, but they are worth nothing without its result.
    let best = match experiment.spec.search {
        Some(_) => within(&mut room.max(MIN_BEST_BYTES), best.into_iter()),
        None => within(&mut room.clone(), best.into_iter()),
    };
    room = room.saturating_sub(best.iter().map(json_size).sum());
    let summary = truncated(room);
    room = room.saturating_sub(json_size(&summary));
    let bare = all_results(experiment, &samples).map(|result| MetricResult {
        samples: Vec::new(),
        jobs: Default::default(),
        ..result
    });
    Summary {
        best,
        results: within(&mut room, bare),
        ..summary
    }
}

fn all_results(experiment: &Experiment, samples: &Samples) -> impl Iterator<Item = MetricResult> {
    let adaptive = experiment.strategy.as_adaptive().into_iter();
    (adaptive.flat_map(Adaptive::capacity_results)).chain(samples.results(|_, _| true))
}

fn capacities(experiment: &Experiment) -> Vec<CellCapacity> {
    (experiment.strategy.as_adaptive()).map_or(Vec::new(), Adaptive::capacities)
}

/// The first of `items` that fit into `room`, which they use up.
fn within<T: serde::Serialize>(room: &mut usize, items: impl Iterator<Item = T>) -> Vec<T> {
    let fits = |item: &T| {
        let left = room.checked_sub(json_size(item));
        left.inspect(|left| *room = *left).is_some()
    };
    items.take_while(fits).collect()
}
