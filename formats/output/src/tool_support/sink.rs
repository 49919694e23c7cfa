//! Where a tool's parser writes what it finds. The rules for several runs, for failures and for
//! incomplete output are here, the same for every tool.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{Metric, Unit};

use super::case_run::{self, CaseRun, RepeatKind};
use super::metric_kind::{self, MetricKind};
use crate::case::{Case, Qualifier, fit_name};
use crate::{Limits, Measured, NoResult};

pub(crate) struct MetricSink {
    case_runs: Vec<CaseRun>,
    /// The latest record of each case.
    latest: BTreeMap<Case, usize>,
    /// Where each of this run's entries stands among those of its case.
    positions: BTreeMap<Case, BTreeMap<String, usize>>,
    current: Option<usize>,
    /// How many of `case_runs` came before the first run boundary, if one was seen.
    first_start: Option<usize>,
    /// How many came before the latest one.
    last_start: usize,
    /// Why the last run has no result so far.
    unfinished: Option<NoResult>,
    failure: Option<NoResult>,
    crossed_threshold: Option<NoResult>,
    values: usize,
    limits: Limits,
}

impl MetricSink {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            case_runs: Vec::new(),
            latest: BTreeMap::new(),
            positions: BTreeMap::new(),
            current: None,
            first_start: None,
            last_start: 0,
            unfinished: None,
            failure: None,
            crossed_threshold: None,
            values: 0,
            limits,
        }
    }

    /// A line that comes before all of a run's result. From here on, nothing is lost to rotation,
    /// and there is no result until [`Self::end_run`].
    pub(crate) fn start_run(&mut self) {
        self.mark_run_boundary();
        self.mark_incomplete();
    }

    /// Like [`Self::start_run`], for a line that no result need follow.
    pub(crate) fn mark_run_boundary(&mut self) {
        self.last_start = self.case_runs.len();
        self.first_start.get_or_insert(self.last_start);
        self.positions.clear();
        self.current = None;
    }

    /// Forgets what was written since the last start.
    pub(crate) fn discard_run(&mut self) {
        self.case_runs.truncate(self.last_start);
        self.latest.retain(|_, index| *index < self.case_runs.len());
        self.current = None;
        self.mark_incomplete();
    }

    /// There is no result until [`Self::end_run`].
    pub(crate) fn mark_incomplete(&mut self) {
        self.fail_run(
            "the output ends before the result of the tool's last run is complete",
            "",
        );
    }

    /// A failure that a later run makes good, as when a client tries until its server is up.
    pub(crate) fn fail_run(&mut self, cause: &str, line: &str) {
        self.unfinished = Some(NoResult::new(cause).quoting(line));
    }

    pub(crate) fn end_run(&mut self) {
        self.unfinished = None;
    }

    /// A run that did no work has not measured a speed of 0.
    pub(crate) fn end_run_if_positive(&mut self, name: &str, cause: &str) {
        if self.get(name) > Some(0.0) {
            self.end_run()
        } else {
            self.fail_run(cause, "")
        }
    }

    /// The output gives no measurement, whatever else it holds.
    pub(crate) fn fail(&mut self, cause: &str, line: &str) {
        self.failure
            .get_or_insert_with(|| NoResult::new(cause).quoting(line));
    }

    /// The tool has measured well, and says that the values fail a threshold of its own.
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

    /// What follows is of this case. If the case came before, that was another run.
    pub(crate) fn open_case(&mut self, case: impl Into<Case>) {
        self.select(case.into(), RepeatKind::AnotherRun, usize::MAX);
    }

    /// Like [`Self::open_case`], for a case whose metrics may come in several places of one run.
    pub(crate) fn resume_case(&mut self, case: Case) {
        self.select(case, RepeatKind::AnotherRun, self.last_start);
    }

    /// What follows is of one of the case's workers in this run, which combine as pods do. Its
    /// means count by the `work` that it did.
    pub(crate) fn open_worker(&mut self, case: &str, work: Option<f64>) {
        self.select(case.into(), RepeatKind::Worker, self.last_start);
        if let Some(index) = self.current.filter(|_| self.try_reserve()) {
            self.case_runs[index].weights.extend(work);
        }
    }

    /// What follows is one of the case's repetitions, which are averaged.
    pub(crate) fn open_repetition(&mut self, case: impl Into<Case>) {
        let first = self.first_start.unwrap_or(0);
        self.select(case.into(), RepeatKind::Repetition, first);
    }

    /// Numbers the entries of this run that nothing but `entry` tells apart.
    pub(crate) fn with_position(&mut self, case: Case, entry: &str) -> Case {
        if !self.try_reserve() {
            return case;
        }
        let entries = self.positions.entry(case.clone()).or_default();
        let next = entries.len() + 1;
        let position = *entries.entry(fit_name(entry)).or_insert(next);
        case.with(Qualifier::Position, &position.to_string())
    }

    /// For what a tool knows only at the end of its output.
    pub(crate) fn case_runs_mut(&mut self) -> &mut [CaseRun] {
        &mut self.case_runs
    }

    /// The repetitions behind the value that the tool gave for `name`.
    pub(crate) fn set_samples(&mut self, name: &str, samples: Vec<f64>) {
        self.values += samples.len();
        if let Some(known) = self.find(name).filter(|_| samples.len() > 1) {
            known.samples = samples;
        }
    }

    /// Says that `name` only sums up the case's repetitions, if the tool lists those.
    pub(crate) fn mark_summary(&mut self, name: &str) {
        if let Some(known) = self.find(name) {
            known.is_summary = true;
        }
    }

    fn find(&mut self, name: &str) -> Option<&mut Measured> {
        let mut metrics = self.case_runs[self.current?].metrics.iter_mut();
        metrics.find(|it| it.metric.name == name)
    }

    fn select(&mut self, case: Case, repeats: RepeatKind, reuse_from: usize) {
        let known = self.latest.get(&case).copied();
        self.current = known.filter(|index| *index >= reuse_from);
        if self.current.is_none() && self.try_reserve() {
            self.current = Some(self.case_runs.len());
            self.latest.insert(case.clone(), self.case_runs.len());
            self.case_runs.push(CaseRun::new(case, repeats));
        }
    }

    /// Whether one more thing may be kept, here or by the tool's parser.
    pub(crate) fn try_reserve(&mut self) -> bool {
        self.values += 1;
        let limit = self.limits.values;
        if self.values > limit {
            self.fail(&format!("the output holds more than {limit} values"), "");
        }
        self.values <= limit
    }

    /// How many things were kept.
    pub(crate) fn value_count(&self) -> usize {
        self.values
    }

    /// Writes down a value in base units, if there is one.
    pub(crate) fn put(&mut self, name: &str, value: Option<f64>, kind: MetricKind) {
        let Some(value) = value.filter(|value| value.is_finite()) else {
            return;
        };
        let name = fit_name(name);
        match self.current.map(|index| &self.case_runs[index]) {
            None => self.open_case(""),
            Some(current)
                if current.repeats == RepeatKind::AnotherRun && self.get(&name).is_some() =>
            {
                self.open_case(current.case.clone());
            }
            Some(_) => {}
        }
        let Some(index) = self.current.filter(|_| self.try_reserve()) else {
            return;
        };
        let metrics = &mut self.case_runs[index].metrics;
        let is_full = metrics.len() == Metric::MOST;
        match metrics.iter_mut().find(|it| it.metric.name == name) {
            Some(known) if known.metric.unit.0 == kind.unit => known.samples.push(value),
            Some(_) => self.fail("one name stands for values of different units", &name),
            None if is_full => {
                let cause = format!("one case has more than {} numbers", Metric::MOST);
                self.fail(&cause, &name);
            }
            None => metrics.push(Measured::from(Metric {
                name,
                value,
                unit: Unit(fit_name(&kind.unit)),
                better: kind.better,
                combine: kind.combine,
            })),
        }
    }

    /// Writes down a statistic of latencies, such as `avg` or `99.00`.
    pub(crate) fn put_latency(&mut self, word: &str, seconds: Option<f64>) {
        if let Some((name, kind)) =
            metric_kind::latency_statistic(word).filter(|_| seconds.is_some())
        {
            self.put(&name, seconds, kind);
            self.mark_summary(&name);
            if let Some(index) = self.current {
                self.case_runs[index].has_latencies = true;
            }
        }
    }

    /// A value of the open case.
    pub(crate) fn get(&self, name: &str) -> Option<f64> {
        let mut metrics = self.case_runs[self.current?].metrics.iter();
        metrics
            .find(|it| it.metric.name == name)
            .map(|it| it.metric.value)
    }

    pub(crate) fn finish(
        mut self,
        whole: bool,
        looks_for: &str,
        order: &str,
    ) -> Result<Vec<Measured>, NoResult> {
        match (
            self.crossed_threshold.take(),
            self.measure(whole, looks_for, order),
        ) {
            (None, measured) => measured,
            (Some(why), measured) => Err(NoResult {
                measured: measured.unwrap_or_default(),
                ..why
            }),
        }
    }

    fn measure(
        mut self,
        whole: bool,
        looks_for: &str,
        order: &str,
    ) -> Result<Vec<Measured>, NoResult> {
        if let Some(why) = self.failure.or(self.unfinished) {
            return Err(why);
        }
        if !whole {
            let kept = self.first_start.unwrap_or(self.case_runs.len());
            let rest = self.case_runs.split_off(kept);
            let names = BTreeSet::from_iter(rest.iter().map(|it| &it.case.name));
            if !self
                .case_runs
                .iter()
                .all(|it| names.contains(&it.case.name))
            {
                return Err(NoResult::rotated("some cases may be lost with it"));
            }
            self.case_runs = rest;
        }
        self.case_runs
            .retain(|case_run| !case_run.metrics.is_empty());
        if self.case_runs.is_empty() {
            return Err(if whole {
                NoResult::new(format!("looked for {looks_for}, and the output has none"))
            } else {
                NoResult::rotated("the rest holds no result that is known to be entire")
            });
        }
        Ok(case_run::into_metrics(
            self.case_runs,
            order,
            self.limits.metrics,
        ))
    }
}
