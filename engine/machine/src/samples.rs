//! Gathers a Run's samples, and groups them into results.
//!
//! A sample is in its BenchmarkJob, in the Run's status, or in the state's note of a deleted
//! BenchmarkJob. The Run's status wins, since a late write can create a stray with a job's index.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    BenchmarkJobStatus, Column, Combine, Indexes, Metric, MetricResult, Metrics, Objective,
    Progress, RunStatus, Stage, Summary, Uid, Unit, glob_matches,
};

use crate::experiment::{Experiment, JobSlot};
use crate::judge::objective::metric_of;
use crate::metric::with_summary;
use crate::state::State;
use crate::strategy::Trial;

const MAX_NAMES_LISTED: usize = 10;

#[derive(Clone)]
pub(crate) struct Sample<'a> {
    pub(crate) metrics: Metrics,
    pub(crate) nodes: &'a [String],
    pub(crate) images: &'a [String],
}

impl<'a> Sample<'a> {
    fn new(metrics: Metrics, nodes: &'a [String], images: &'a [String]) -> Self {
        Self {
            metrics,
            nodes,
            images,
        }
    }

    pub(crate) fn of(status: &'a BenchmarkJobStatus) -> Option<Self> {
        (status.common.phase.is_final() && !status.metrics.is_empty())
            .then(|| Self::new(status.metrics.clone(), &status.nodes, &status.images))
    }

    pub(crate) fn stored_in(summary: &'a Summary) -> BTreeMap<u32, Self> {
        let mut jobs: BTreeMap<u32, (Vec<_>, &MetricResult)> = BTreeMap::new();
        for result in &summary.results {
            let column = Column {
                name: result.metric.clone(),
                unit: result.unit.clone(),
                better: result.better,
                combine: result.combined.unwrap_or_default(),
            };
            for (index, value) in result.jobs.iter().zip(&result.samples) {
                let (metrics, _) = jobs.entry(index).or_insert((Vec::new(), result));
                metrics.push((column.clone(), *value));
            }
        }
        let of_results = jobs.into_iter().map(|(index, (metrics, first))| {
            let metrics = metrics.into_iter().collect();
            (index, Self::new(metrics, &first.nodes, &first.images))
        });
        let of_tables = summary.kept_samples.iter().flat_map(|table| {
            let rows = table.iter();
            rows.map(|(index, metrics)| (index, Self::new(metrics, &table.nodes, &table.images)))
        });
        of_results.chain(of_tables).collect()
    }
}

/// Orders results by step, cell or setting, and build. Metrics keep the order of the output.
type Group = (u32, u32, u32);

/// The samples that count, of the jobs that a status has recorded.
pub(crate) struct Samples<'a> {
    experiment: &'a Experiment,
    groups: BTreeMap<Group, Vec<(JobSlot<'a>, Sample<'a>)>>,
    /// The jobs whose samples count, are nowhere to be seen, and are not yet known to be lost.
    pub(crate) missing: Vec<JobSlot<'a>>,
}

impl<'a> Samples<'a> {
    pub(crate) fn of(
        state: &'a State,
        run: Uid,
        experiment: &'a Experiment,
        status: &'a RunStatus,
    ) -> Self {
        let existing = state.job_statuses_from(run, 0);
        let jobs = state.deleted_jobs_from(run, 0).chain(existing);
        Self::among(experiment, status, jobs)
    }

    pub(crate) fn among(
        experiment: &'a Experiment,
        status: &'a RunStatus,
        jobs: impl Iterator<Item = (u32, &'a BenchmarkJobStatus)>,
    ) -> Self {
        let mut known = Sample::stored_in(&status.summary);
        for (index, sample) in jobs.filter_map(|(index, it)| Some((index, Sample::of(it)?))) {
            known.entry(index).or_insert(sample);
        }
        let (mut groups, mut missing) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for slot in counted(experiment, &status.progress) {
            match known.remove(&slot.index) {
                Some(sample) => {
                    let group = groups.entry(group_of(experiment, &slot)).or_default();
                    group.push((slot, sample));
                }
                None if status.progress.lost.contains(slot.index) => {}
                None => missing.push(slot),
            }
        }
        Self {
            experiment,
            groups,
            missing,
        }
    }

    /// Only the samples of some trials.
    pub(crate) fn among_trials(&self, is_wanted: impl Fn(Trial) -> bool) -> Self {
        let own = |(group, jobs): (&Group, &Vec<(JobSlot<'a>, Sample<'a>)>)| {
            let jobs = jobs.iter().filter(|it| it.0.trial.is_some_and(&is_wanted));
            Some((*group, Vec::from_iter(jobs.cloned()))).filter(|it| !it.1.is_empty())
        };
        Self {
            experiment: self.experiment,
            groups: self.groups.iter().filter_map(own).collect(),
            missing: Vec::new(),
        }
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.missing.is_empty()
    }

    /// They are built lazily, since there can be millions.
    pub(crate) fn results(
        &self,
        wanted: impl Fn(&JobSlot, &str) -> bool,
    ) -> impl Iterator<Item = MetricResult> {
        self.groups.values().flat_map(move |jobs| {
            let (mut rows, mut positions) = (Vec::new(), BTreeMap::new());
            let mut units = BTreeMap::new();
            for (slot, sample) in jobs {
                for (column, value) in sample.metrics.iter() {
                    let name = name_of(column, units.entry(&column.name).or_insert(&column.unit));
                    let position = positions.entry(name).or_insert_with_key(|name| {
                        wanted(slot, &column.name).then(|| {
                            rows.push(Row::new(self.experiment, slot, name, column));
                            rows.len() - 1
                        })
                    });
                    if let Some(at) = *position {
                        rows[at].add(slot.index, value, sample);
                        // One trial without histograms makes a percentile the worst pod's.
                        if column.combine == Combine::Max {
                            rows[at].result.combined.get_or_insert(Combine::Max);
                        }
                    }
                }
            }
            rows.into_iter().filter_map(Row::finish)
        })
    }

    /// All results of a finished Run. If samples have gone since it ended, its status knows better.
    pub(crate) fn final_results(&self, status: &RunStatus) -> impl Iterator<Item = MetricResult> {
        let (stored, gathered) = match self.is_complete() {
            true => (&[][..], Some(self.results(|_, _| true))),
            false => (&status.summary.results[..], None),
        };
        stored.iter().cloned().chain(gathered.into_iter().flatten())
    }

    /// The results that `objectives` read. It adds all durations, which show how many trials there
    /// were, and all of the first cell, which shows which metrics exist.
    pub(crate) fn results_for(&self, objectives: &[Objective]) -> Vec<MetricResult> {
        let wanted = |slot: &JobSlot, metric: &str| {
            slot.variant.cell == 0
                || metric == Metric::DURATION
                || objectives
                    .iter()
                    .any(|it| glob_matches(metric_of(it), metric))
        };
        self.results(wanted).collect()
    }
}

/// A sample whose unit differs from the `first` of its build and cell counts as another metric.
fn name_of<'a>(column: &'a Column, first: &Unit) -> Cow<'a, str> {
    match column.unit.0.as_str() {
        _ if column.unit == *first => Cow::from(&column.name),
        "" => format!("{} (no unit)", column.name).into(),
        unit => format!("{} ({unit})", column.name).into(),
    }
}

fn counted<'a>(
    experiment: &'a Experiment,
    progress: &Progress,
) -> impl Iterator<Item = JobSlot<'a>> {
    // A sample is worthless if the service that it measured died.
    let suspect = last_trials_before_shared_service_died(experiment, progress);
    let has_failures = progress.failed.count() > 0;
    let is_invalid = move |slot: &JobSlot| {
        let mut services = experiment.services_for(slot).into_iter();
        services.any(|it| it.group == slot.group && progress.failed.contains(it.index))
            || slot.trial.is_some_and(|it| suspect.contains(&it.number))
    };
    (0..experiment.job_count())
        .filter(|index| progress.is_measured(*index))
        .filter_map(|index| experiment.slot(index))
        .filter(move |slot| slot.stage != Stage::Warmup && !(has_failures && is_invalid(slot)))
}

/// A client can be seen to end before its server is seen to die, so the last trials that measured
/// anything, as many as run at once, may have measured a dying server.
fn last_trials_before_shared_service_died(
    experiment: &Experiment,
    progress: &Progress,
) -> BTreeSet<u32> {
    let failed = experiment.failed_setup(progress);
    let dead = BTreeSet::from_iter(failed.filter(|it| it.step.service).map(|it| it.index));
    if dead.is_empty() {
        return BTreeSet::new();
    }
    // The trials among `jobs` that used each dead service.
    let clients = |jobs: &Indexes| {
        let mut clients = BTreeMap::<_, BTreeSet<_>>::new();
        let slots = jobs.iter().filter_map(|index| experiment.slot(index));
        for (trial, variant) in slots.filter_map(|it| Some((it.trial?, it.variant))) {
            for service in experiment.setup_for(variant).filter(|it| dead.contains(it)) {
                clients.entry(service).or_default().insert(trial.number);
            }
        }
        clients
    };
    let (mut succeeded, mut failed) = (clients(&progress.succeeded), clients(&progress.measured));
    let at_once = experiment.spec.parallelism.unwrap_or(1) as usize;
    let mut suspect = BTreeSet::new();
    for service in &dead {
        let trials = succeeded.remove(service).unwrap_or_default();
        let last = Vec::from_iter(trials.into_iter().rev().take(at_once));
        // A client that failed after them may have done so for the same cause.
        let first = last.last().copied().unwrap_or_default();
        suspect.extend(failed.remove(service).unwrap_or_default().split_off(&first));
        suspect.extend(last);
    }
    suspect
}

fn group_of(experiment: &Experiment, slot: &JobSlot) -> Group {
    match slot.trial {
        Some(trial) => (
            experiment.trials().start + slot.index - slot.group.start,
            experiment.setting_of(trial),
            trial.build,
        ),
        None => (slot.index, 0, 0),
    }
}

#[derive(Default)]
struct Row<'a> {
    result: MetricResult,
    nodes: BTreeSet<&'a String>,
    images: BTreeSet<&'a String>,
}

impl<'a> Row<'a> {
    fn new(experiment: &Experiment, slot: &JobSlot, name: &str, column: &Column) -> Self {
        let result = MetricResult {
            step: slot.step.name.clone(),
            build: experiment.build_of(slot).map(|build| build.name.clone()),
            parameters: experiment.cell_of(slot),
            metric: name.to_owned(),
            unit: column.unit.clone(),
            better: column.better,
            combined: Some(column.combine).filter(|combine| *combine != Combine::Unknown),
            ..MetricResult::default()
        };
        Self {
            result,
            ..Self::default()
        }
    }

    fn add(&mut self, index: u32, value: f64, sample: &Sample<'a>) {
        self.result.jobs.insert(index, index);
        self.result.samples.push(value);
        self.nodes.extend(sample.nodes);
        self.images.extend(sample.images);
    }

    fn finish(mut self) -> Option<MetricResult> {
        self.result.samples.shrink_to_fit();
        let listed =
            |all: BTreeSet<&String>| all.into_iter().take(MAX_NAMES_LISTED).cloned().collect();
        with_summary(MetricResult {
            nodes: listed(self.nodes),
            images: listed(self.images),
            ..self.result
        })
    }
}
