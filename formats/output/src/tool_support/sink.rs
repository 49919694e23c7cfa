//! Collects the values and failures that a tool's parser finds. The rules for several runs, for
//! failures and for incomplete output are here, the same for every tool.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{Histogram, Metric, Unit};

use super::case_run::{self, CaseRun, RepeatKind};
use super::metric_kind::{MetricKind, latency_statistic};
use crate::case::{Case, Qualifier, fit_name};
use crate::distribution::{MAX_BUCKETS, Tally};
use crate::{Limits, NoResult, ParseResult, ParsedMetric};

/// A parser calls [`Self::start_run`], then [`Self::open_case`] and [`Self::put`] for each case,
/// and then [`Self::end_run`]. Here a run is one execution of the tool, not the resource.
#[derive(Default)]
pub(crate) struct MetricSink {
    /// A parser may correct these at the end of the output.
    pub(crate) case_runs: Vec<CaseRun>,
    /// The index in `case_runs` of each case's latest run.
    latest: BTreeMap<Case, usize>,
    /// The positions that [`Self::with_position`] has given out in this run.
    positions: BTreeMap<Case, BTreeMap<String, usize>>,
    /// The index of the case run that values go to.
    current: Option<usize>,
    /// How many of `case_runs` came before the first run boundary, if one was seen.
    first_start: Option<usize>,
    /// The same for the latest boundary.
    last_start: usize,
    /// Why the last run has no result so far.
    unfinished: Option<NoResult>,
    failure: Option<NoResult>,
    crossed_threshold: Option<NoResult>,
    /// How many items [`Self::try_reserve`] has counted.
    pub(super) values: usize,
    /// The size of the histograms in `case_runs`.
    buckets: usize,
    limits: Limits,
}

impl MetricSink {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            limits,
            ..Self::default()
        }
    }

    /// Call this at a line that precedes all of a run's result. Log rotation has then lost nothing
    /// of the run, and the output has no result until [`Self::end_run`].
    pub(crate) fn start_run(&mut self) {
        self.mark_run_boundary();
        self.mark_incomplete();
    }

    /// Like [`Self::start_run`], for a line that need not be followed by a result.
    pub(crate) fn mark_run_boundary(&mut self) {
        self.last_start = self.case_runs.len();
        self.first_start.get_or_insert(self.last_start);
        self.positions.clear();
        self.current = None;
        // The last run matters most, so earlier ones make room for it.
        if self.buckets > MAX_BUCKETS / 2 {
            self.buckets = 0;
            for run in &mut self.case_runs {
                run.histogram = Histogram::default();
            }
        }
    }

    /// Forgets the values of the current run.
    pub(crate) fn discard_run(&mut self) {
        self.case_runs.truncate(self.last_start);
        self.latest.retain(|_, index| *index < self.case_runs.len());
        self.current = None;
        self.mark_incomplete();
    }

    /// There is no result until [`Self::end_run`].
    pub(crate) fn mark_incomplete(&mut self) {
        let cause = "the output ends before the result of the tool's last run is complete";
        self.fail_run(cause, "");
    }

    /// Fails only this run. A later run may still succeed, as when a client waits for its server.
    pub(crate) fn fail_run(&mut self, cause: &str, line: &str) {
        self.unfinished = Some(NoResult::new(cause).quoting(line));
    }

    pub(crate) fn end_run(&mut self) {
        self.unfinished = None;
    }

    /// Ends the run if the metric `name` is positive, else fails it: an idle run measured nothing.
    pub(crate) fn end_run_if_positive(&mut self, name: &str, cause: &str) {
        let is_positive = self.get(name) > Some(0.0);
        self.unfinished = (!is_positive).then(|| NoResult::new(cause));
    }

    /// Fails the whole output, whatever else it holds.
    pub(crate) fn fail(&mut self, cause: &str, line: &str) {
        self.failure
            .get_or_insert_with(|| NoResult::new(cause).quoting(line));
    }

    /// Fails the output but keeps its metrics: they are valid, and cross a threshold of the tool's.
    pub(crate) fn fail_threshold(&mut self, cause: &str, line: &str) {
        self.crossed_threshold
            .get_or_insert_with(|| NoResult::new(cause).quoting(line));
    }

    pub(crate) fn merge_failures(&mut self, other: Self) {
        self.crossed_threshold = self.crossed_threshold.take().or(other.crossed_threshold);
        self.failure = self.failure.take().or(other.failure);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.case_runs.is_empty() && self.failure.is_none() && self.unfinished.is_none()
    }

    /// The following values belong to `case`. If the case came before, this is another run of it.
    pub(crate) fn open_case(&mut self, case: impl Into<Case>) {
        self.select(case.into(), RepeatKind::AnotherRun, usize::MAX);
    }

    /// Like [`Self::open_case`], for a case whose metrics may come in several places of one run.
    pub(crate) fn resume_case(&mut self, case: Case) {
        self.select(case, RepeatKind::AnotherRun, self.last_start);
    }

    /// Goes back to the last run of `case`, and returns whether there is one.
    pub(crate) fn reopen_case(&mut self, case: &str) -> bool {
        self.current = self.latest.get(&case.into()).copied();
        self.current.is_some()
    }

    /// The following values belong to one of the case's parallel workers in this run. Workers
    /// combine as pods do, and their means are weighted by the `work` that each did.
    pub(crate) fn open_worker(&mut self, case: &str, work: Option<f64>) {
        self.select(case.into(), RepeatKind::Worker, self.last_start);
        if let Some(index) = self.current.filter(|_| self.try_reserve()) {
            self.case_runs[index].weights.extend(work);
            self.case_runs[index].workers += 1;
        }
    }

    /// The following values are one of the case's repetitions, which are averaged.
    pub(crate) fn open_repetition(&mut self, case: impl Into<Case>) {
        let first = self.first_start.unwrap_or(0);
        self.select(case.into(), RepeatKind::Repetition, first);
    }

    /// Adds a position to `case`, for cases of this run that differ only in the key `entry`.
    pub(crate) fn with_position(&mut self, case: Case, entry: &str) -> Case {
        if !self.try_reserve() {
            return case;
        }
        let entries = self.positions.entry(case.clone()).or_default();
        let next = entries.len() + 1;
        let position = *entries.entry(fit_name(entry)).or_insert(next);
        case.with(Qualifier::Position, &position.to_string())
    }

    /// Sets the repetitions behind the value that the tool gave for `name`.
    pub(crate) fn set_samples(&mut self, name: &str, samples: Vec<f64>) {
        self.values += samples.len();
        if let Some(known) = self.find(name).filter(|_| samples.len() > 1) {
            known.samples = samples;
        }
    }

    /// Marks `name` as a mere summary of the case's repetitions, if the tool lists those.
    pub(crate) fn mark_summary(&mut self, name: &str) {
        if let Some(known) = self.find(name) {
            known.is_summary = true;
        }
    }

    fn find(&mut self, name: &str) -> Option<&mut ParsedMetric> {
        let mut metrics = self.case_runs[self.current?].metrics.iter_mut();
        metrics.find(|it| it.metric.name == name)
    }

    fn select(&mut self, case: Case, repeats: RepeatKind, reuse_from: usize) {
        let known = self.latest.get(&case).copied();
        self.current = known.filter(|index| *index >= reuse_from);
        if self.current.is_none() && self.try_reserve() {
            self.current = Some(self.case_runs.len());
            self.latest.insert(case.clone(), self.case_runs.len());
            self.case_runs.push(CaseRun {
                case,
                repeats,
                ..CaseRun::default()
            });
        }
    }

    /// Counts one more stored item, of the sink or a parser. Past the limit, it fails the output.
    pub(crate) fn try_reserve(&mut self) -> bool {
        self.values += 1;
        let limit = self.limits.values;
        if self.values > limit {
            self.fail(&format!("the output holds more than {limit} values"), "");
        }
        self.values <= limit
    }

    /// Records a value in base units. `None`, NaN and infinities are ignored.
    pub(crate) fn put(&mut self, name: &str, value: Option<f64>, kind: MetricKind) {
        let Some(value) = value.filter(|value| value.is_finite()) else {
            return;
        };
        let name = fit_name(name);
        match self.current.map(|index| &self.case_runs[index]) {
            None => self.open_case(""),
            Some(run) if run.repeats == RepeatKind::AnotherRun && self.get(&name).is_some() => {
                self.open_case(run.case.clone());
            }
            Some(_) => {}
        }
        let Some(index) = self.current.filter(|_| self.try_reserve()) else {
            return;
        };
        let metrics = &mut self.case_runs[index].metrics;
        let is_full = metrics.len() == Metric::MAX_PER_STEP;
        match metrics.iter_mut().find(|it| it.metric.name == name) {
            Some(known) if known.metric.unit.0 == kind.unit => known.samples.push(value),
            Some(_) => self.fail("one name stands for values of different units", &name),
            None if is_full => {
                let cause = format!("one case has more than {} numbers", Metric::MAX_PER_STEP);
                self.fail(&cause, &name);
            }
            None => metrics.push(ParsedMetric::from(Metric {
                name,
                value,
                unit: Unit(fit_name(&kind.unit)),
                better: kind.better,
                combine: kind.combine,
            })),
        }
    }

    /// Records a latency under the tool's word for the statistic, such as `avg` or `99.00`.
    pub(crate) fn put_latency(&mut self, word: &str, seconds: Option<f64>) {
        if let Some((name, kind)) = latency_statistic(word).filter(|_| seconds.is_some()) {
            self.put(&name, seconds, kind);
            self.mark_summary(&name);
            if let Some(index) = self.current {
                self.case_runs[index].has_latencies = true;
            }
        }
    }

    /// Records the values behind the mean and the percentiles of the current case or worker.
    pub(crate) fn put_histogram(&mut self, histogram: &Histogram) {
        let has_room = self.buckets + histogram.bucket_count() <= MAX_BUCKETS;
        if let Some(index) = self.current.filter(|_| has_room) {
            let run = &mut self.case_runs[index];
            let before = run.histogram.bucket_count();
            run.histogram.merge(histogram);
            run.histograms += 1;
            self.buckets += run.histogram.bucket_count() - before;
        }
    }

    /// Records the histogram of `seconds`, and those of its statistics that the case lacks.
    pub(crate) fn put_latencies(&mut self, seconds: &Tally) {
        for (word, value) in seconds.statistics() {
            if let Some((name, kind)) = latency_statistic(word)
                && self.get(&name).is_none()
            {
                self.put(&name, Some(value), kind);
            }
        }
        self.put_histogram(&seconds.histogram);
    }

    /// The metrics of the current case, named without it.
    pub(crate) fn metrics(&self) -> impl Iterator<Item = &Metric> {
        let run = self.current.map(|index| &self.case_runs[index]);
        run.into_iter()
            .flat_map(|it| &it.metrics)
            .map(|it| &it.metric)
    }

    /// A value of the current case.
    pub(crate) fn get(&self, name: &str) -> Option<f64> {
        Some(self.metrics().find(|it| it.name == name)?.value)
    }

    pub(crate) fn finish(mut self, whole: bool, looks_for: &str, order: &str) -> ParseResult {
        let Some(mut why) = self.crossed_threshold.take() else {
            return self.measure(whole, looks_for, order);
        };
        why.measured = self.measure(whole, looks_for, order).unwrap_or_default();
        Err(why)
    }

    fn measure(self, whole: bool, looks_for: &str, order: &str) -> ParseResult {
        if let Some(why) = self.failure.or(self.unfinished) {
            return Err(why);
        }
        let mut runs = self.case_runs;
        if !whole {
            let rest = runs.split_off(self.first_start.unwrap_or(runs.len()));
            let names = BTreeSet::from_iter(rest.iter().map(|it| &it.case.name));
            if !runs.iter().all(|it| names.contains(&it.case.name)) {
                return Err(NoResult::rotated("some cases may be lost with it"));
            }
            runs = rest;
        }
        runs.retain(|it| !it.metrics.is_empty());
        if runs.is_empty() {
            return Err(match whole {
                true => NoResult::not_found(looks_for),
                false => NoResult::rotated("the rest holds no result that is known to be entire"),
            });
        }
        Ok(case_run::into_metrics(runs, order, self.limits.metrics))
    }
}
